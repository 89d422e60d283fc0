//! The list of the files that opsmith wrote in a folder, so that it never removes any other.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use opsmith::tool::{IoContext, files};
use opsmith::{Digest, Result};

const FILE: &str = "opsmith-files.txt";
const HEADING: &str = "# cargo opsmith wrote these files, and removes no others.\n";

pub struct Inventory {
    pub dir: PathBuf,
    /// Each file's path below the folder, with `/`, and the digest of what opsmith wrote there.
    /// A file without a digest, as in a download, counts as opsmith's whatever it holds now.
    pub files: BTreeMap<String, Option<Digest>>,
}

impl Inventory {
    /// Reads the list in `dir`. A folder without a list gives an empty inventory.
    pub fn load(dir: &Path) -> Result<Self> {
        let (path, mut files) = (dir.join(FILE), BTreeMap::new());
        if files::exists(&path)? {
            let text = files::read_text(&path)?;
            for line in text.strip_prefix(HEADING).ok_or_else(|| files::foreign(&path))?.lines() {
                let (name, digest) = match line.split_once('\t') {
                    Some((name, digest)) => (name, Some(digest.parse().unwrap_or(Digest::of([])))),
                    None => (line, None),
                };
                let is_below = |part| matches!(part, Component::Normal(_));
                if Path::new(name).components().all(is_below) {
                    files.insert(name.to_owned(), digest);
                }
            }
        }
        Ok(Self { dir: dir.to_owned(), files })
    }

    pub fn save(&self) -> Result<()> {
        let mut text = HEADING.to_owned();
        for (name, digest) in &self.files {
            text += &digest.map_or(format!("{name}\n"), |digest| format!("{name}\t{digest}\n"));
        }
        files::update(&self.dir.join(FILE), text).map(drop)
    }

    /// The size of the listed files, in bytes.
    pub fn size(&self) -> u64 {
        let files = self.files.keys().flat_map(|name| self.dir.join(name).symlink_metadata());
        files.map(|file| file.len()).sum()
    }

    /// Lists `name` as it is on disk now.
    pub fn record(&mut self, name: &str) -> Result<()> {
        self.files.insert(name.to_owned(), Some(digest(&self.dir.join(name))?));
        Ok(())
    }

    /// Whether the file `name` is listed, and still holds what opsmith wrote.
    pub fn owns(&self, name: &str) -> Result<bool> {
        let path = self.dir.join(name);
        let is_behind_link = path.parent().and_then(|dir| link_between(&self.dir, dir)).is_some();
        Ok(match self.files.get(name).filter(|_| !is_behind_link) {
            None => false,
            Some(None) => path.symlink_metadata().is_ok_and(|file| !file.is_dir()),
            Some(Some(written)) => {
                !path.is_symlink() && path.is_file() && digest(&path)? == *written
            }
        })
    }

    /// Takes `name` off the list. If opsmith owns the file, this also removes the file and the
    /// folders that become empty.
    pub fn discard(&mut self, name: &str) -> Result<()> {
        if self.owns(name)? {
            let path = self.dir.join(name);
            fs::remove_file(&path).doing("remove", &path)?;
            let mut dirs = path.ancestors().skip(1).take_while(|dir| *dir != self.dir);
            let _ = dirs.try_for_each(fs::remove_dir);
        }
        self.files.remove(name);
        Ok(())
    }

    /// Removes opsmith's files, the list, and then the folder if nothing else is in it.
    pub fn remove(mut self) -> Result<()> {
        while let Some(name) = self.files.keys().next().cloned() {
            self.discard(&name)?;
        }
        fs::remove_file(self.dir.join(FILE)).doing("remove", &self.dir)?;
        let _ = fs::remove_dir(&self.dir);
        Ok(())
    }
}

/// A symbolic link on the way from `top` down to `path`. `path` itself counts, and `top` does not.
pub fn link_between<'a>(top: &Path, path: &'a Path) -> Option<&'a Path> {
    path.ancestors().take_while(|step| *step != top).find(|step| step.is_symlink())
}

/// Line endings are left out, since git may change them in a checkout.
fn digest(path: &Path) -> Result<Digest> {
    files::read_source(path).map(Digest::of)
}
