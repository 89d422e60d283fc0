//! What a sandbox needs beside the locked bytes, so that a compiler finds in it what it would find
//! in the package.
//!
//! A compiler can learn two more things about files: whether one exists, and whether two paths are
//! the same file. The sandbox reproduces both from this description alone, and the description is
//! in every unit's key.

use std::collections::HashMap;
use std::path::Path;
use std::time::UNIX_EPOCH;

use crate::lock::roots::Roots;
use crate::lock::survey::Survey;
use crate::plan::{Operator, SourcePath};
use crate::sys::census::{Census, is_build_output};
use crate::sys::digest::{Fingerprint, fingerprint};
use crate::sys::files;

/// The endings, beside those that start with `h`, of the files that a system header can ask for.
const HEADER_ENDINGS: [&str; 7] = ["", "cuh", "def", "inc", "inl", "ipp", "tcc"];

pub struct Likeness {
    /// The files that are not locked, and that a compiler could still look for.
    pub unlocked: Vec<SourcePath>,
    pub twins: HashMap<SourcePath, Twin>,
    /// Of the names of all headers in the include folders, locked or not.
    pub searchable_names: Fingerprint,
    /// Of all this, and of the names of the locked headers.
    pub hash: Fingerprint,
}

/// How a header with `#pragma once` relates to the first one that has the same bytes.
#[derive(Debug, PartialEq)]
pub enum Twin {
    /// Every compiler takes the two for one file.
    SameFile(SourcePath),
    /// GCC takes two files for one if their bytes and their times of modification are equal. Twins
    /// with equal times have equal numbers, and the first has 0.
    Copy(u64),
}

impl Likeness {
    pub fn of(operator: &Operator, survey: &Survey, roots: &Roots) -> Self {
        let (mut names, mut links) = (Vec::new(), String::new());
        let mut add = |dir: &SourcePath, is_wanted: &dyn Fn(&SourcePath) -> bool| {
            let Ok(on_disk) = roots.on_disk(dir) else { return String::new() };
            let census = Census::take(&on_disk, &|dir| !is_hidden(dir) && !is_build_output(dir));
            links.push_str(&census.links);
            let mut listing = String::new();
            for path in census.files.iter().filter_map(|name| dir.join(name)).filter(is_wanted) {
                listing.push_str(&format!("{path}\n"));
                names.push(path);
            }
            listing
        };

        // The lock has every file that a locked one names. System headers search the include
        // folders for others, and a name that a macro spells can lead anywhere.
        let mut searchable = String::new();
        for dir in &operator.include_dirs {
            searchable += &add(dir, &is_header);
        }
        let mut description = searchable.clone();
        if survey.files.values().any(|facts| facts.computes_names) {
            description += &add(&SourcePath::default(), &may_be_included);
            for tree in operator.trees() {
                description += &add(&SourcePath::of_tree(tree), &may_be_included);
            }
        }

        let twins = twins(survey, roots);
        for path in survey.files.keys().filter(|path| !survey.units.contains_key(path)) {
            description += &format!("locked {path} {:?}\n", twins.get(path));
        }
        names.retain(|path| !survey.files.contains_key(path));
        Self {
            unlocked: names,
            twins,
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

/// Leaves out what comes and goes as people work on a crate, and would only cost them cache hits.
fn may_be_included(path: &SourcePath) -> bool {
    !is_hidden(path.relative().as_ref())
        && !["rs", "toml", "lock", "md", "opsmith"].contains(&path.extension())
        && !path.relative().ends_with(['~', '#'])
        && !path.relative().contains(char::is_control)
}

fn twins(survey: &Survey, roots: &Roots) -> HashMap<SourcePath, Twin> {
    let mut by_content = HashMap::<_, Vec<_>>::new();
    for (path, facts) in survey.files.iter().filter(|(_, facts)| facts.is_read_once) {
        by_content.entry(facts.fingerprint).or_default().push(path);
    }
    let mut twins = HashMap::new();
    for paths in by_content.values().filter(|paths| paths.len() > 1) {
        let (mut inodes, mut times) = (HashMap::new(), Vec::new());
        for &path in paths {
            let Some((inode, time)) = roots.on_disk(path).ok().and_then(|it| identity(&it)) else {
                continue;
            };
            times.extend((!times.contains(&time)).then_some(time));
            let twin = match *inodes.entry(inode).or_insert(path) {
                first if first != path => Twin::SameFile(SourcePath::clone(first)),
                _ => Twin::Copy(times.iter().take_while(|other| **other != time).count() as u64),
            };
            twins.insert(path.clone(), twin);
        }
    }
    twins
}

/// What tells a file from all others, and the second in which it was modified.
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
