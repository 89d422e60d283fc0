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
#[derive(Clone, Copy, PartialEq)]
pub struct LockedTree {
    pub files: usize,
    pub digest: Digest,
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
            locked.closures.insert(unit.clone(), paths_in(None, &mut closure.iter()));
        }
        for name in &operator.trees() {
            if operator.is_supplied(&SourcePath::of_tree(name)) {
                continue;
            }
            let files = paths_in(Some(name), &mut survey.files.keys());
            let digest = Digest::of(survey.listing(&files));
            locked.trees.insert((*name).to_owned(), LockedTree { files: files.len(), digest });
        }
        locked.digest = locked.compute_digest(&operator.name);
        locked
    }

    /// The value that `digest` should have, given the other fields.
    pub fn compute_digest(&self, name: &str) -> Digest {
        Digest::of(format!("{name}\n{}", self.digested_text()))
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

/// Those of `paths` that lie in `tree`, or in the package if `tree` is `None`.
fn paths_in(tree: Option<&str>, paths: &mut dyn Iterator<Item = &SourcePath>) -> Vec<SourcePath> {
    let mut inside = Vec::new();
    for path in paths {
        if path.tree() == tree {
            inside.push(path.clone());
        }
    }
    inside
}
