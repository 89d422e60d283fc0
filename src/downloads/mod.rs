//! What `fetch` keeps in the user's cache: pinned git trees, and bundles.

pub mod git;
pub mod http;

use std::path::PathBuf;

use opsmith::tool::{BUNDLE_EXTENSION, Cache, Env, IoContext, Revision, files};
use opsmith::{Digest, Error, Result};

use crate::inventory::Inventory;

pub enum Download {
    Tree(Inventory),
    Bundle(PathBuf),
}

impl Download {
    /// Everything in the downloads folder that `fetch` put there.
    pub fn all(env: &Env) -> Result<Vec<Self>> {
        let Some(dir) = Cache::downloads_dir(env)? else { return Ok(Vec::new()) };
        let is_tree =
            |dir: &PathBuf| files::name(dir).parse::<Revision>().is_ok() && !dir.is_symlink();
        let trees = files::entries(&dir.join("trees")).into_iter().filter(is_tree);
        let trees =
            trees.flat_map(|dir| Inventory::load(&dir)).filter(|tree| !tree.files.is_empty());
        let is_bundle = |path: &PathBuf| {
            let name = files::name(path);
            let parts = name.trim_end_matches(files::PARTIAL).split_once('.');
            path.is_file()
                && parts.is_some_and(|(hash, extension)| {
                    hash.parse::<Digest>().is_ok() && extension == BUNDLE_EXTENSION
                })
        };
        let bundles = files::entries(&dir.join("bundles")).into_iter().filter(is_bundle);
        Ok(trees.map(Self::Tree).chain(bundles.map(Self::Bundle)).collect())
    }

    /// In bytes.
    pub fn size(&self) -> u64 {
        match self {
            Self::Tree(inventory) => inventory.size(),
            Self::Bundle(path) => path.metadata().map_or(0, |file| file.len()),
        }
    }

    pub fn remove(self) -> Result<()> {
        match self {
            Self::Tree(inventory) => inventory.remove(),
            Self::Bundle(path) => std::fs::remove_file(&path).doing("remove", &path),
        }
    }
}

pub fn no_folder() -> Error {
    Error::new("there is no folder to download into").help("set HOME or OPSMITH_CACHE")
}
