//! `Operators.lock`: the exact files and settings that a plan stands for.

pub mod detour;
mod format;
mod memo;
pub mod revision;
pub mod roots;
pub mod scan;
pub mod supplied;
pub mod survey;
pub mod verify;
pub mod walk;
pub mod write;

use crate::plan::{Operator, SourcePath};
use crate::sys::collections::Map;
use crate::sys::digest::Digest;
use survey::Survey;

pub const FILE: &str = "Operators.lock";

#[derive(Clone, Default, PartialEq)]
pub struct Lock {
    pub operators: Map<String, LockedOperator>,
    /// Sorted.
    pub bundles: Vec<LockedBundle>,
}

impl Lock {
    /// One digest for the whole plan.
    pub fn digest(&self) -> Digest {
        let mut digests = String::new();
        for (_, operator) in &self.operators {
            digests += &operator.digest.to_string();
        }
        Digest::of(digests)
    }
}

#[derive(Clone, PartialEq)]
pub struct LockedOperator {
    /// Covers all the fields below except `bindings`, which is derived from the others.
    pub digest: Digest,
    /// Each setting's value as canonical TOML, by key.
    pub settings: Map<String, String>,
    pub translation_units: Map<SourcePath, Digest>,
    /// The package's files that the operator reaches and does not compile.
    pub headers: Map<SourcePath, Digest>,
    /// The package's files that each unit reaches.
    pub closures: Map<SourcePath, Vec<SourcePath>>,
    pub trees: Map<String, LockedTree>,
    pub bindings: Option<LockedBindings>,
}

/// The files reached in an outside tree.
#[derive(Clone)]
pub struct LockedTree {
    pub files: usize,
    pub digest: Digest,
    /// The hash of each file, with which an error can name the file that changed. No digest covers
    /// this listing. A lock has none for a git tree, and older locks have none at all.
    pub listing: Map<SourcePath, Digest>,
}

impl LockedTree {
    fn new(listing: Map<SourcePath, Digest>) -> Self {
        Self { files: listing.len(), digest: Self::digest_of(&listing), listing }
    }

    /// The digest of what `sha256sum` prints for the files.
    fn digest_of(listing: &Map<SourcePath, Digest>) -> Digest {
        let mut text = String::new();
        for (path, digest) in listing {
            text += &format!("{digest}  {}\n", path.relative());
        }
        Digest::of(text)
    }

    /// Whether the listing holds exactly the files that the digest stands for.
    fn is_listed(&self) -> bool {
        Self::digest_of(&self.listing) == self.digest
    }
}

impl PartialEq for LockedTree {
    fn eq(&self, other: &Self) -> bool {
        (self.files, self.digest) == (other.files, other.digest)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct LockedBindings {
    /// The digest of the headers and settings that the bindings were generated from.
    pub inputs: Digest,
    /// The digest of the operator's part of `Operators.rs`.
    pub digest: Digest,
}

/// A prebuilt bundle.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LockedBundle {
    pub id: String,
    pub operator: String,
    pub sha256: Digest,
    pub path: Option<SourcePath>,
    pub url: Option<String>,
    /// A copy of the manifest as canonical TOML, so that the bundle can be judged without a download.
    pub manifest: String,
}

impl LockedOperator {
    /// The record that locking would write now, without its bindings.
    pub fn of(operator: &Operator, survey: &Survey) -> Self {
        let survey = survey.for_lock();
        let mut locked = Self {
            digest: Digest::of([]),
            settings: operator.settings.clone(),
            translation_units: Map::new(),
            headers: Map::new(),
            closures: Map::new(),
            trees: Map::new(),
            bindings: None,
        };
        for (path, facts) in &survey.files {
            if survey.units.contains_key(path) && path.tree().is_none() {
                locked.translation_units.insert(path.clone(), facts.sha256);
            } else if path.tree().is_none() {
                locked.headers.insert(path.clone(), facts.sha256);
            }
        }
        for (unit, closure) in &survey.units {
            locked.closures.insert(unit.clone(), paths_in_package(closure));
        }
        for name in &operator.trees() {
            if operator.is_supplied(&SourcePath::of_tree(name)) {
                continue;
            }
            let mut listing = Map::new();
            for (path, facts) in &survey.files {
                if path.tree() == Some(name) {
                    listing.insert(path.clone(), facts.sha256);
                }
            }
            locked.trees.insert((*name).to_owned(), LockedTree::new(listing));
        }
        locked.digest = locked.compute_digest(&operator.name);
        locked
    }

    /// The value that `digest` should have, given the other fields.
    pub fn compute_digest(&self, name: &str) -> Digest {
        Digest::of(format!("{name}\n{}", self.to_text(false)))
    }

    /// Every file of the package with its hash.
    pub fn files(&self) -> impl Iterator<Item = (&SourcePath, &Digest)> {
        self.translation_units.iter().chain(&self.headers)
    }

    /// For each file, the units that compile or include it.
    fn users(&self) -> Map<SourcePath, Vec<SourcePath>> {
        let mut users = Map::<_, Vec<_>>::new();
        for (unit, closure) in &self.closures {
            for path in closure {
                users.or_default(path.clone()).push(unit.clone());
            }
            users.or_default(unit.clone()).push(unit.clone());
        }
        users
    }
}

fn paths_in_package(paths: &[SourcePath]) -> Vec<SourcePath> {
    let mut inside = Vec::new();
    for path in paths {
        if path.tree().is_none() {
            inside.push(path.clone());
        }
    }
    inside
}
