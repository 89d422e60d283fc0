//! A copy of a package, in which its build script may write what it likes.
//!
//! The copy has the package's own path below a scratch folder. The rest of each folder on that
//! path is there as links, so the workspace and paths such as `../include` still work.

use std::fs;
use std::path::{Path, PathBuf};

use opsmith::Result;
use opsmith::tool::{IoContext, SourcePath, files, files_in_reach, symlink};

pub struct Mirror {
    top: PathBuf,
    pub package: PathBuf,
}

impl Mirror {
    pub fn create(package: &Path, top: &Path) -> Result<Self> {
        let inside = |real: &Path| top.join(real.strip_prefix("/").unwrap_or(real));
        copy_dir(package, &inside(package))?;
        for dir in package.ancestors().skip(1) {
            for entry in files::entries(dir) {
                if package.starts_with(&entry) || top.starts_with(&entry) {
                    continue;
                }
                // Cargo may rewrite the workspace's lock.
                if entry.ends_with("Cargo.lock") {
                    fs::copy(&entry, inside(&entry)).doing("copy", &entry)?;
                } else {
                    symlink(&entry, &inside(&entry))?;
                }
            }
        }
        Ok(Self { top: top.to_owned(), package: inside(package) })
    }

    /// The files of the copy that the script has added or changed, relative to the package.
    pub fn written_files(&self) -> Result<Vec<SourcePath>> {
        let is_written = |path: &SourcePath| {
            let copy = self.package.join(path.relative());
            !["Cargo.toml", "Cargo.lock"].contains(&path.relative())
                && fs::read(&copy).ok() != fs::read(self.original(&copy)).ok()
        };
        Ok(files_in_reach(&self.package)?.into_iter().filter(is_written).collect())
    }

    /// The real path that `path` stands for. A path outside the mirror stands for itself.
    pub fn original(&self, path: &Path) -> PathBuf {
        Path::new("/").join(path.strip_prefix(&self.top).unwrap_or(path))
    }
}

fn copy_dir(from: &Path, to: &Path) -> Result<()> {
    files::create_dir(to)?;
    for name in files::list(from)? {
        let (entry, copy) = (from.join(&name), to.join(&name));
        if let Ok(target) = entry.read_link() {
            symlink(&target, &copy)?;
        } else if entry.is_file() {
            fs::copy(&entry, &copy).doing("copy", &entry)?;
        } else if name == ".git" {
            symlink(&entry, &copy)?;
        } else if entry.is_dir() && !is_build_output(&entry) && !to.starts_with(&entry) {
            copy_dir(&entry, &copy)?;
        }
    }
    Ok(())
}

fn is_build_output(dir: &Path) -> bool {
    dir.join("CACHEDIR.TAG").exists()
        || dir.ends_with("target") && dir.with_file_name("Cargo.toml").exists()
}
