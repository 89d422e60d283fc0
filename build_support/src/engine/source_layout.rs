//! The facts about a package's files, other than their bytes, that a compiler can observe.
//!
//! A compiler can learn whether a file exists, and whether two paths are the same file. The sandbox
//! reproduces both from a [`SourceLayout`] alone, and the layout's hash is in every unit's key.

use std::path::Path;
use std::time::UNIX_EPOCH;

use crate::lock::roots::Roots;
use crate::lock::survey::Survey;
use crate::plan::{Operator, SourcePath};
use crate::sys::census::{Census, is_build_output};
use crate::sys::collections::Map;
use crate::sys::digest::{Fingerprint, fingerprint};
use crate::sys::files;

/// A system header can include a file whose extension starts with `h` or is in this list.
const HEADER_ENDINGS: [&str; 7] = ["", "cuh", "def", "inc", "inl", "ipp", "tcc"];

pub struct SourceLayout {
    /// The files that are not locked, and that a compiler could still look for.
    pub unlocked: Vec<SourcePath>,
    pub duplicates: Map<SourcePath, Duplicate>,
    /// A hash of the names of all headers in the include folders, locked or not.
    pub searchable_names: Fingerprint,
    /// A hash of the other fields and of the names of the locked headers.
    pub hash: Fingerprint,
}

/// How a header with `#pragma once` relates to the first header with the same bytes.
#[derive(Debug)]
pub enum Duplicate {
    /// A link to the first header. Every compiler treats the two paths as one file.
    SameFile(SourcePath),
    /// A separate file. GCC still treats two files as one if their bytes and modification times are
    /// equal. So copies with equal times get equal numbers, starting from 0.
    Copy(u64),
}

impl SourceLayout {
    pub fn of(operator: &Operator, survey: &Survey, roots: &Roots) -> Self {
        let (mut unlocked, mut links) = (Vec::new(), String::new());
        let mut add = |dir: &SourcePath, is_wanted: &dyn Fn(&SourcePath) -> bool| {
            let Ok(on_disk) = roots.on_disk(dir) else { return String::new() };
            let census = Census::take(&on_disk, &|dir| !is_hidden(dir) && !is_build_output(dir));
            links.push_str(&census.links);
            let mut listing = String::new();
            for name in &census.files {
                if let Some(path) = dir.join(name)
                    && is_wanted(&path)
                {
                    listing.push_str(&format!("{path}\n"));
                    if !survey.files.contains_key(&path) {
                        unlocked.push(path);
                    }
                }
            }
            listing
        };

        // The lock has every file that a locked file includes by name. But a system header can find
        // other headers in the include folders, and an `#include MACRO` can reach any file.
        let mut searchable = String::new();
        for dir in operator.all_include_dirs() {
            searchable += &add(dir, &is_header);
        }
        let mut description = searchable.clone();
        if survey.files.values().any(|facts| facts.computes_names) {
            description += &add(&SourcePath::default(), &may_be_included);
            for tree in operator.trees() {
                description += &add(&SourcePath::of_tree(tree), &may_be_included);
            }
        }

        let duplicates = duplicates(survey, roots);
        for path in survey.files.keys().filter(|path| !survey.units.contains_key(path)) {
            description += &format!("locked {path} {:?}\n", duplicates.get(path));
        }
        Self {
            unlocked,
            duplicates,
            searchable_names: fingerprint(searchable),
            hash: fingerprint(description + &links),
        }
    }
}

fn is_hidden(path: &Path) -> bool {
    files::name(path).starts_with('.')
}

fn is_header(path: &SourcePath) -> bool {
    let ending = path.extension();
    may_be_included(path) && (ending.starts_with('h') || HEADER_ENDINGS.contains(&ending))
}

/// Leaves out the files that come and go as people work on a crate. Listing them would only cost cache hits.
fn may_be_included(path: &SourcePath) -> bool {
    !is_hidden(path.relative().as_ref())
        && !["rs", "toml", "lock", "md", "opsmith"].contains(&path.extension())
        && !path.relative().ends_with(['~', '#'])
        && !path.relative().contains(char::is_control)
}

fn duplicates(survey: &Survey, roots: &Roots) -> Map<SourcePath, Duplicate> {
    let mut by_content = Map::<&[u8], Vec<&SourcePath>>::new();
    for (path, facts) in &survey.files {
        if facts.is_read_once {
            by_content.or_default(facts.fingerprint.as_bytes()).push(path);
        }
    }
    let mut duplicates = Map::new();
    for paths in by_content.values().filter(|paths| paths.len() > 1) {
        let (mut first_by_inode, mut times) = (Map::new(), Vec::new());
        for &path in paths {
            let Ok(on_disk) = roots.on_disk(path) else { continue };
            let Some((inode, time)) = identity(&on_disk) else { continue };
            let number = times.iter().position(|other| *other == time).unwrap_or(times.len());
            if number == times.len() {
                times.push(time);
            }
            let duplicate = match *first_by_inode.or_insert(inode, path) {
                first if first != path => Duplicate::SameFile(first.clone()),
                _ => Duplicate::Copy(number as u64),
            };
            duplicates.insert(path.clone(), duplicate);
        }
    }
    duplicates
}

/// A file's unique identity, and the second in which the file was modified.
fn identity(path: &Path) -> Option<(String, u64)> {
    let metadata = path.metadata().ok()?;
    #[cfg(unix)]
    let inode = {
        use std::os::unix::fs::MetadataExt;
        format!("{} {}", metadata.dev(), metadata.ino())
    };
    #[cfg(not(unix))]
    let inode = dunce::canonicalize(path).ok()?.display().to_string();
    Some((inode, metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs()))
}
