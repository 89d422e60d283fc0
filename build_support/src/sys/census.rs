//! Lists the files below a folder. Which files exist decides what an `#include` finds.

use std::fs;
use std::path::{Path, PathBuf};

use super::files;

#[derive(Default)]
pub struct Census {
    /// Paths relative to the top folder, separated by `/`, in a fixed order.
    pub files: Vec<String>,
    /// The folders that were read, starting with the top folder.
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

    /// `followed` holds the targets of the links that lead to `dir`. Meeting a target again means a cycle.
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
