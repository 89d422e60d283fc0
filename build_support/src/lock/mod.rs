//! `Operators.lock`: the exact files and settings that a plan stands for.

pub mod detour;
mod format;
mod memo;
pub mod revision;
pub mod roots;
pub mod scan;
pub mod survey;
pub mod verify;
pub mod walk;
pub mod write;

use std::collections::BTreeMap;

use crate::plan::{Operator, SourcePath};
use crate::sys::digest::Digest;
use survey::Survey;

pub const FILE: &str = "Operators.lock";

#[derive(Clone, Default, PartialEq)]
pub struct Lock {
    pub operators: BTreeMap<String, LockedOperator>,
    /// Sorted.
    pub bundles: Vec<LockedBundle>,
}

impl Lock {
    /// One digest for the whole plan.
    pub fn digest(&self) -> Digest {
        Digest::of(
            self.operators.values().map(|operator| operator.digest.to_string()).collect::<String>(),
        )
    }
}

#[derive(Clone, PartialEq)]
pub struct LockedOperator {
    /// Covers everything below but the bindings, which follow from it.
    pub digest: Digest,
    /// Canonical TOML by key.
    pub settings: BTreeMap<String, String>,
    pub translation_units: BTreeMap<SourcePath, Digest>,
    /// The other files of the package.
    pub headers: BTreeMap<SourcePath, Digest>,
    /// The package's files that each unit reaches.
    pub closures: BTreeMap<SourcePath, Vec<SourcePath>>,
    pub trees: BTreeMap<String, LockedTree>,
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
    /// Of what they were generated from.
    pub inputs: Digest,
    /// Of the operator's part of `Operators.rs`.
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
    /// A copy of its manifest in canonical TOML, so that it can be judged without being downloaded.
    pub manifest: String,
}

impl LockedOperator {
    /// What a lock made now would hold, apart from bindings.
    pub fn of(operator: &Operator, survey: &Survey) -> Self {
        let in_package = |path: &&SourcePath| path.tree().is_none();
        let hashes = survey.files.iter().map(|(path, facts)| (path.clone(), facts.sha256));
        let (translation_units, headers) = hashes
            .filter(|(path, _)| path.tree().is_none())
            .partition(|(path, _)| survey.units.contains_key(path));
        let closures = survey.units.iter().map(|(unit, closure)| {
            (unit.clone(), closure.iter().filter(in_package).cloned().collect())
        });
        let tree = |name: &str| {
            let files: Vec<_> =
                survey.files.keys().filter(|path| path.tree() == Some(name)).collect();
            (
                name.to_owned(),
                LockedTree { files: files.len(), digest: Digest::of(survey.listing(files)) },
            )
        };
        let mut locked = Self {
            digest: Digest::of([]),
            settings: operator.settings.clone(),
            translation_units,
            headers,
            closures: closures.collect(),
            trees: operator.trees().into_iter().map(tree).collect(),
            bindings: None,
        };
        locked.digest = locked.compute_digest(&operator.name);
        locked
    }

    /// The digest that the rest of this record has.
    pub fn compute_digest(&self, name: &str) -> Digest {
        Digest::of(format!("{name}\n{}", self.digested_text()))
    }

    /// Every file of the package with its hash.
    pub fn files(&self) -> impl Iterator<Item = (&SourcePath, &Digest)> {
        self.translation_units.iter().chain(&self.headers)
    }

    /// For each file, the units that are that file or reach it.
    pub fn users(&self) -> BTreeMap<&SourcePath, Vec<&SourcePath>> {
        let mut users = BTreeMap::<_, Vec<_>>::new();
        for (unit, closure) in &self.closures {
            closure.iter().chain([unit]).for_each(|path| users.entry(path).or_default().push(unit));
        }
        users
    }
}
