//! A remembered hash of the names below a folder.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Cache, status};
use crate::cache::key::KeyInputs;
use crate::sys::census::Census;
use crate::sys::digest::{Fingerprint, fingerprint};

/// One hash of the names below a large folder that seldom changes, such as `/usr/include`.
#[derive(Clone)]
pub struct NamesBelow {
    pub top: PathBuf,
    pub hash: Fingerprint,
    /// A line for each folder that was read.
    folders: String,
    /// A hash of the status of those folders.
    status: Fingerprint,
}

impl NamesBelow {
    /// Adding, removing or renaming a file changes the status of its folder. So the hash is
    /// remembered for as long as every folder's status stays the same.
    pub fn of(top: &Path, cache: &Cache) -> Self {
        let key = KeyInputs::of("names below").with("folder", top.display()).key();
        let remembered = cache.get(key).and_then(|entry| {
            Some(Self {
                top: top.to_owned(),
                hash: entry.text("hash")?.parse().ok()?,
                folders: entry.text("folders")?.to_owned(),
                status: entry.text("status")?.parse().ok()?,
            })
        });
        if let Some(remembered) = remembered.filter(Self::is_current) {
            return remembered;
        }

        let began = std::time::SystemTime::now();
        let census = Census::take(top, &|_| true);
        let mut folders = String::new();
        for folder in &census.folders {
            folders.push_str(&format!("{}\n", folder.display()));
        }
        let (hash, status) = (fingerprint(census.files.join("\0")), status_of(&folders));
        let is_settled =
            |dir: &PathBuf| dir.metadata().is_ok_and(|it| status::had_settled_at(began, &it));
        if census.folders.iter().all(is_settled) {
            let (hash, status) = (hash.to_hex(), status.to_hex());
            let (hash, status) = (hash.as_bytes(), status.as_bytes());
            cache.put(
                key,
                vec![("hash", hash), ("status", status), ("folders", folders.as_bytes())],
            );
        }
        Self { top: top.to_owned(), hash, folders, status }
    }

    pub fn is_current(&self) -> bool {
        status_of(&self.folders) == self.status
    }
}

fn status_of(folders: &str) -> Fingerprint {
    let mut bytes = Vec::new();
    for folder in folders.lines() {
        if let Ok(metadata) = fs::metadata(folder) {
            status::describe(&metadata, &mut bytes);
        }
    }
    fingerprint(bytes)
}
