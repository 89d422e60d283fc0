//! Finds the files that a glob matches.

use std::path::Path;

use crate::plan::{Pattern, SourcePath};
use crate::sys::census::is_build_output;
use crate::sys::collections::Set;
use crate::sys::error::{Error, Result};
use crate::sys::files;

const MAX_DEPTH: usize = 64;

/// The files that `pattern` matches below `root`, the top of its package or tree. Adds
/// the folders that it looked in to `visited`.
///
/// A folder that cannot be read is an error, since its sources would otherwise leave the lock.
pub fn expand(
    root: &Path,
    pattern: &Pattern,
    visited: &mut Set<SourcePath>,
) -> Result<Vec<SourcePath>> {
    let (top, depth) = pattern.reach();
    // An unusable file is an error if `*.cu` matches it. A bare `*` also matches files that no
    // build needs, so it skips them.
    let asks_by_name = !pattern.to_string().ends_with('*');
    let mut matches = Vec::new();
    let mut pending = vec![(root.join(top.relative()), top, 1)];
    let mut linked_dirs = Set::new();
    while let Some((on_disk, dir, level)) = pending.pop() {
        if level > MAX_DEPTH {
            return Err(Error::new(format!(
                "`{pattern}` reaches more than {MAX_DEPTH} folders deep, at {dir}"
            ))
            .help("use a narrower glob"));
        }
        let in_glob = |error: Error| error.details([format!("the glob `{pattern}` looks there")]);
        for name in files::list(&on_disk).map_err(in_glob)? {
            let (entry, name) = (on_disk.join(&name), name.to_string_lossy());
            let Some(path) = dir.join(&name) else { continue };
            let is_match = pattern.matches(&path);
            let may_hold_matches = level < depth && !name.starts_with('.');
            if !is_match && !may_hold_matches {
                continue;
            }
            let is_utf8 = entry.strip_prefix(root).is_ok_and(|below| below.to_str().is_some());
            match files::metadata(&entry).map_err(in_glob)? {
                Some(file) if file.is_file() && is_match && is_utf8 => {
                    // Parsing refuses the names that a lock cannot hold.
                    matches.push(path.to_string().parse()?);
                }
                Some(file) if file.is_file() && is_match && asks_by_name => {
                    let error = Error::new(format!("the path {path} is not UTF-8"));
                    return Err(in_glob(error.help("rename it")));
                }
                Some(file) if file.is_dir() && may_hold_matches && !is_build_output(&entry) => {
                    // Each link is followed only once, so that a cycle of links ends.
                    let is_new =
                        !entry.is_symlink() || linked_dirs.insert(files::real_path(&entry)?);
                    if is_new {
                        pending.push((entry, path, level + 1));
                    }
                }
                None if is_match && asks_by_name && entry.is_symlink() => {
                    return Err(in_glob(files::broken_link(&entry)));
                }
                _ => {}
            }
        }
        visited.insert(dir);
    }
    Ok(matches)
}
