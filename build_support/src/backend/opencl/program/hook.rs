//! Where a program's files come from: the disk, memory, or several such places.

use std::path::{Path, PathBuf};

use crate::sys::error::Result;
use crate::sys::files;

/// Finds the file that an include names.
pub trait Hook {
    /// The file `name` in the folder `beside` or, without one, in the hook's own folders.
    ///
    /// `#include "name"` asks beside the including file first. `#include <name>` does not.
    fn find(&self, name: &str, beside: Option<&Path>) -> Result<Option<File>>;
}

/// What a [`Hook`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct File {
    /// The file's name in messages. Paths that are equal but for `.` and `..` are one file.
    pub path: PathBuf,
    /// In UTF-8, or any other encoding that extends ASCII.
    pub bytes: Vec<u8>,
}

impl File {
    /// A file that messages call `path`.
    pub fn new(path: PathBuf, bytes: Vec<u8>) -> Self {
        Self { path, bytes }
    }
}

/// Files on disk.
#[derive(Clone, Debug)]
pub struct Files {
    dirs: Vec<PathBuf>,
}

impl Files {
    /// Searches `dirs` in order.
    pub fn new(dirs: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self { dirs: dirs.into_iter().map(Into::into).collect() }
    }
}

impl Hook for Files {
    fn find(&self, name: &str, beside: Option<&Path>) -> Result<Option<File>> {
        let in_dir = |dir: &Path| Some(dir.join(name)).filter(|path| path.is_file());
        let found = match beside {
            Some(dir) => in_dir(dir),
            None => self.dirs.iter().find_map(|dir| in_dir(dir)),
        };
        let Some(path) = found else { return Ok(None) };
        Ok(Some(File { bytes: files::read_source(&path)?, path }))
    }
}

/// Files that exist only in memory, such as generated headers.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    files: Vec<File>,
}

impl Memory {
    /// No files yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file, in place of any earlier one at `path`.
    #[must_use]
    pub fn with(mut self, path: impl AsRef<Path>, text: impl Into<Vec<u8>>) -> Self {
        self.files.push(File { path: files::normalize(path.as_ref()), bytes: text.into() });
        self
    }
}

impl Hook for Memory {
    fn find(&self, name: &str, beside: Option<&Path>) -> Result<Option<File>> {
        let path = files::normalize(&beside.unwrap_or(Path::new("")).join(name));
        Ok(self.files.iter().rfind(|file| file.path == path).cloned())
    }
}

/// Several hooks. A file comes from the first hook that has it.
#[derive(Default)]
pub struct List<'a> {
    hooks: Vec<Box<dyn Hook + 'a>>,
}

impl<'a> List<'a> {
    /// No hooks yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a hook after the others.
    #[must_use]
    pub fn with(mut self, hook: impl Hook + 'a) -> Self {
        self.hooks.push(Box::new(hook));
        self
    }
}

impl Hook for List<'_> {
    fn find(&self, name: &str, beside: Option<&Path>) -> Result<Option<File>> {
        for hook in &self.hooks {
            if let Some(file) = hook.find(name, beside)? {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }
}
