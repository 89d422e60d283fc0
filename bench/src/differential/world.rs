//! A generated package with the machine around it, and how it gets onto the disk.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;

use super::choices::{Area, Choices, Chooser};
use super::machine::{Machine, Tools};
use super::settings::{Output, Settings};
use super::{headers, sources};
use crate::files;

#[derive(Clone, PartialEq)]
pub struct World {
    pub tree: Tree,
    pub sources: Vec<String>,
    pub settings: Settings,
    pub machine: Machine,
    /// opsmith may refuse this world with an error that names one of these.
    pub excuses: Vec<&'static str>,
}

impl World {
    pub fn generate<'a>(choices: &'a RefCell<Choices<'a>>, tools: &Tools, home: &Path) -> Self {
        let chooser = |area| Chooser::new(choices, area);
        let mut tree = Tree::default();
        let needs = headers::write(&chooser(Area::Files), &mut tree);
        let settings = Settings::choose(&chooser(Area::Settings), &tools.toolkit, &needs);
        let sources =
            sources::write(&chooser(Area::Sources), settings.output == Output::Archive, &mut tree);
        let mut machine = Machine::choose(&chooser(Area::Machine), tools, home, &mut tree);
        machine.variables.insert("OPSMITH_ARCH", settings.architectures.into());

        tree.file("package/Cargo.toml", "[package]\nname = \"generated\"\nversion = \"0.0.0\"\n");
        tree.file("package/Operators.toml", settings.plan(&sources, &needs));
        tree.file("caller.c", sources::caller(&sources));
        Self { tree, sources, settings, machine, excuses: needs.excuses }
    }
}

#[derive(Clone, PartialEq)]
pub enum Entry {
    File(String),
    /// A file that is dated long ago, however it is written.
    OldFile(String),
    Script(String),
    Link(&'static str),
}

/// Files by their paths.
#[derive(Clone, Default, PartialEq)]
pub struct Tree(BTreeMap<String, Entry>);

/// How a changed file reaches the disk.
#[derive(Clone, Copy, PartialEq)]
pub enum Writing {
    InPlace,
    /// As a package manager or an archive does it: a new file, with an old date.
    Backdated,
}

impl Tree {
    pub fn add(&mut self, path: &str, entry: Entry) {
        self.0.insert(path.into(), entry);
    }

    pub fn file(&mut self, path: &str, text: impl Into<String>) {
        self.add(path, Entry::File(text.into()));
    }

    pub fn link(&mut self, path: &str, target: &'static str) {
        self.add(path, Entry::Link(target));
    }

    /// Turns the `old` tree in `home` into this one, and returns the paths that changed.
    /// Each file with an old date gets a new one from `old_date`.
    pub fn replace(
        &self,
        old: &Self,
        home: &Path,
        writing: Writing,
        mut old_date: impl FnMut() -> SystemTime,
    ) -> Result<Vec<String>> {
        let mut changed = Vec::new();
        for name in old.0.keys().filter(|name| !self.0.contains_key(*name)) {
            fs::remove_file(home.join(name))?;
            changed.push(name.clone());
        }
        for (name, entry) in self.0.iter().filter(|(name, entry)| old.0.get(*name) != Some(entry)) {
            let path = home.join(name);
            let is_old = writing == Writing::Backdated || matches!(entry, Entry::OldFile(_));
            if old.0.contains_key(name) && (is_old || path.is_symlink()) {
                fs::remove_file(&path)?;
            }
            files::create_parent(&path)?;
            match entry {
                Entry::Link(target) => symlink(target, &path)?,
                Entry::File(text) | Entry::OldFile(text) | Entry::Script(text) => {
                    files::write(&path, text)?;
                    if matches!(entry, Entry::Script(_)) {
                        fs::set_permissions(&path, Permissions::from_mode(0o755))?;
                    }
                    if is_old {
                        File::open(&path)?.set_modified(old_date())?;
                    }
                }
            }
            changed.push(name.clone());
        }
        Ok(changed)
    }
}
