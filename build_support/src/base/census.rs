//! The names of all files below a folder. Which of them exist decides what an include finds.

use std::fs;
use std::path::{Path, PathBuf};

use super::cache::Cache;
use super::digest::{Fingerprint, Ingredients, fingerprint};
use super::{files, status};

#[derive(Default)]
pub struct Census {
    /// Relative to the top folder, with `/`, in a fixed order.
    pub files: Vec<String>,
    /// The folders that were read, the top one first.
    pub folders: Vec<PathBuf>,
    /// A line for each link to a folder, with its target.
    pub links: String,
}

impl Census {
    /// Follows links, as a compiler does. `enters` says which folders to look in.
    pub fn take(top: &Path, enters: &dyn Fn(&Path) -> bool) -> Self {
        let mut census = Self::default();
        census.read(top, "", &mut vec![], enters);
        census
    }

    /// `followed` holds the targets of the links that lead here, which ends cycles.
    fn read(
        &mut self,
        dir: &Path,
        prefix: &str,
        followed: &mut Vec<PathBuf>,
        enters: &dyn Fn(&Path) -> bool,
    ) {
        self.folders.push(dir.to_owned());
        for name in files::names(dir) {
            let (path, name) = (dir.join(&name), format!("{prefix}{name}"));
            match fs::metadata(&path) {
                Ok(file) if !file.is_dir() => self.files.push(name),
                Ok(_) if enters(&path) => {
                    let depth = followed.len();
                    if let Ok(target) = fs::read_link(&path) {
                        self.links.push_str(&format!("{name} {}\n", target.display()));
                        let real = dunce::canonicalize(&path).unwrap_or(target);
                        if followed.contains(&real) {
                            continue;
                        }
                        followed.push(real);
                    }
                    self.read(&path, &format!("{name}/"), followed, enters);
                    followed.truncate(depth);
                }
                _ => {}
            }
        }
    }
}

/// Whether `dir` is Cargo's target folder, or another tool's cache.
pub fn is_build_output(dir: &Path) -> bool {
    dir.join("CACHEDIR.TAG").exists()
        || (dir.ends_with("target") && dir.with_file_name("Cargo.toml").exists())
}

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
        let key = Ingredients::of("names below").with("folder", top.display()).key();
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
            let parts = [("hash", hash.as_str()), ("status", &status), ("folders", &folders)];
            cache.put(key, parts.map(|(name, text)| (name, text.as_bytes())));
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
