//! Compares the plan and the files on disk with the lock, and reports every difference.

use std::fmt;

use super::roots::Roots;
use super::survey::{Survey, Surveyor};
use super::{FILE, Lock, LockedOperator, LockedTree, supplied};
use crate::bindings::{self, Bindings};
use crate::cache::Cache;
use crate::plan::{Operator, Plan, SourcePath};
use crate::sys::collections::{CollectVec, Map, Set};
use crate::sys::digest::Digest;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::text::{count, short_list, strings, words};

/// The most differences that one error lists.
const MOST_SHOWN: usize = 200;

/// A plan whose operators are as they were locked.
pub struct Verified<'a> {
    pub lock: Lock,
    pub bindings: Bindings,
    pub operators: Vec<&'a Operator>,
    /// By operator.
    pub surveys: Map<String, Survey>,
}

words! {
    pub enum Change {
        Changed = "changed",
        Missing = "missing",
        Added = "new",
        Unused = "unused",
        Setting = "setting",
    }
}

pub struct Difference {
    pub change: Change,
    /// A path, a setting's key, or `@tree`.
    pub subject: String,
    pub detail: String,
    /// The units that it affects.
    pub units: Vec<SourcePath>,
}

impl Difference {
    pub fn new(change: Change, subject: &dyn fmt::Display, detail: &str) -> Self {
        Self { change, subject: subject.to_string(), detail: detail.to_owned(), units: Vec::new() }
    }

    pub fn changed(subject: &dyn fmt::Display, locked: Digest, found: Digest) -> Self {
        let detail = format!("locked {}, found {}", locked.short(), found.short());
        Self::new(Change::Changed, subject, &detail)
    }
}

/// Verifies the operators that are `wanted`. Others may lack their files or trees.
pub fn verify<'a>(
    plan: &'a Plan,
    roots: &Roots,
    cache: &Cache,
    wanted: &dyn Fn(&Operator) -> bool,
) -> Result<Verified<'a>> {
    let (lock, bindings) = (Lock::load(plan.root())?, Bindings::load(plan.root())?);
    let mut surveyor = Surveyor::new(plan, roots, cache);
    let (mut errors, mut operators, mut surveys) = (Vec::new(), Vec::new(), Map::new());
    for operator in &plan.operators {
        if !wanted(operator) {
            continue;
        }
        let (name, survey) = (&operator.name, surveyor.survey(operator)?);
        errors.extend_from_slice(&survey.for_lock().problems);
        match lock.operators.get(name) {
            None => errors.push(Error::new(format!("operator `{name}` is not in {FILE}"))),
            Some(locked) => {
                let found = found_on_disk(operator, &survey, locked, &mut surveyor)?;
                let mut differences = compare(locked, &found, &survey, roots);
                if let Some(difference) = compare_bindings(operator, &survey, locked, &bindings) {
                    differences.push(difference);
                }
                if differences.is_empty() && locked.digest != found.digest {
                    let detail = "edited by hand or by a merge";
                    differences.push(Difference::new(Change::Changed, &FILE, detail));
                }
                if !differences.is_empty() {
                    errors.push(report(name, &differences));
                }
            }
        }
        operators.push(operator);
        surveys.insert(name.clone(), survey);
    }
    surveyor.finish();

    for name in lock.operators.keys() {
        if !plan.operators.iter().any(|operator| operator.name == *name) {
            errors.push(Error::new(format!("operator `{name}` is in {FILE} but not in the plan")));
        }
    }
    Error::all(errors).map_err(|error| {
        error
            .help("if you meant these changes, run `cargo opsmith lock`")
            .help(format!("while editing kernels, set OPSMITH_RELOCK={}", plan.package.name))
    })?;
    // Locking again would mend none of these.
    for operator in &operators {
        let survey = &surveys[&operator.name];
        Error::all(survey.problems.clone())?;
        supplied::check_reach(operator, survey)?;
        supplied::check_defines(operator, survey, roots)?;
    }
    Ok(Verified { lock, bindings, operators, surveys })
}

/// What locking would record now. If a tree is absent, nothing will be compiled from it, so the
/// records that depend on the tree are copied from the lock.
fn found_on_disk(
    operator: &Operator,
    survey: &Survey,
    locked: &LockedOperator,
    surveyor: &mut Surveyor,
) -> Result<LockedOperator> {
    let mut found = LockedOperator::of(operator, survey);
    if survey.for_lock().absent_tree.is_some() {
        for path in locked.headers.keys() {
            if let Some(facts) = surveyor.facts(path)? {
                found.headers.insert(path.clone(), facts.sha256);
            }
        }
        (found.trees, found.closures) = (locked.trees.clone(), locked.closures.clone());
        found.digest = found.compute_digest(&operator.name);
    }
    Ok(found)
}

/// How `new`, which was made from `survey`, differs from `old`.
pub fn compare(
    old: &LockedOperator,
    new: &LockedOperator,
    survey: &Survey,
    roots: &Roots,
) -> Vec<Difference> {
    let mut differences = Vec::new();
    let for_all_units = |change, subject: &dyn fmt::Display, detail: String| Difference {
        units: new.closures.keys().cloned().collect_vec(),
        ..Difference::new(change, subject, &detail)
    };
    for key in &differing_keys(&old.settings, &new.settings) {
        let value = |lock: &LockedOperator| match lock.settings.get(key) {
            Some(value) => value.clone(),
            None => "nothing".to_owned(),
        };
        let detail = format!("locked {}, found {}", value(old), value(new));
        differences.push(for_all_units(Change::Setting, key, detail));
    }
    if old.translation_units != new.translation_units || old.headers != new.headers {
        differences.append(&mut compare_files(old, new, roots));
    }
    for name in &differing_keys(&old.trees, &new.trees) {
        if let (Some(was), Some(is)) = (old.trees.get(name), new.trees.get(name))
            && was.is_listed()
            && is.is_listed()
        {
            differences.append(&mut compare_listings(was, is, survey, roots));
            continue;
        }
        let (was, is) = (describe_tree(old.trees.get(name)), describe_tree(new.trees.get(name)));
        let mut detail = format!("locked {was}, found {is}");
        if let Ok(dir) = roots.tree(name) {
            detail += &format!(" in {}", dir.display());
        }
        differences.push(for_all_units(Change::Changed, &SourcePath::of_tree(name), detail));
    }
    if differences.is_empty() {
        // All files are the same, so either the lock was edited or an include finds another of them.
        for unit in &differing_keys(&old.closures, &new.closures) {
            let detail = "reaches other headers than were locked";
            differences.push(Difference::new(Change::Changed, unit, detail));
        }
    }
    differences
}

fn compare_files(old: &LockedOperator, new: &LockedOperator, roots: &Roots) -> Vec<Difference> {
    let all_files = |lock: &LockedOperator| {
        let mut files = lock.headers.clone();
        for (path, digest) in &lock.translation_units {
            files.insert(path.clone(), *digest);
        }
        files
    };
    let (old_files, new_files) = (all_files(old), all_files(new));
    let (old_users, new_users) = (old.users(), new.users());
    let mut differences = Vec::new();
    for path in &differing_keys(&old_files, &new_files) {
        let mut difference = compare_file(path, old_files.get(path), new_files.get(path), roots);
        let users = if new_files.contains_key(path) { &new_users } else { &old_users };
        if let Some(units) = users.get(path) {
            difference.units = units.clone();
        }
        differences.push(difference);
    }
    differences
}

fn compare_listings(
    old: &LockedTree,
    new: &LockedTree,
    survey: &Survey,
    roots: &Roots,
) -> Vec<Difference> {
    let mut differences = Vec::new();
    for path in &differing_keys(&old.listing, &new.listing) {
        let mut difference =
            compare_file(path, old.listing.get(path), new.listing.get(path), roots);
        // A variable or a vendored copy may stand in for the folder that the plan names.
        if let Ok(top) = roots.on_disk(&SourcePath::of_tree(path.tree().unwrap_or_default())) {
            let place = format!("{} in {}", difference.detail, files::normalize(&top).display());
            difference.detail = place.trim_start().to_owned();
        }
        for (unit, closure) in &survey.for_lock().units {
            if unit == path || closure.binary_search(path).is_ok() {
                difference.units.push(unit.clone());
            }
        }
        differences.push(difference);
    }
    differences
}

fn compare_file(
    path: &SourcePath,
    old: Option<&Digest>,
    new: Option<&Digest>,
    roots: &Roots,
) -> Difference {
    match (old, new) {
        (Some(was), Some(is)) => Difference::changed(path, *was, *is),
        (None, _) => Difference::new(Change::Added, path, ""),
        _ => match roots.on_disk(path) {
            Ok(file) if file.exists() => Difference::new(Change::Unused, path, ""),
            _ => Difference::new(Change::Missing, path, ""),
        },
    }
}

/// The keys that only one of the maps has, or whose values differ.
fn differing_keys<K: Ord + Clone, V: PartialEq>(old: &Map<K, V>, new: &Map<K, V>) -> Set<K> {
    let mut keys = Set::new();
    if old != new {
        for key in old.keys().chain(new.keys()) {
            if old.get(key) != new.get(key) {
                keys.insert(key.clone());
            }
        }
    }
    keys
}

fn describe_tree(tree: Option<&LockedTree>) -> String {
    match tree {
        Some(tree) => format!("{} ({})", tree.digest.short(), count(tree.files, "file")),
        None => "nothing".to_owned(),
    }
}

fn compare_bindings(
    operator: &Operator,
    survey: &Survey,
    locked: &LockedOperator,
    bindings: &Bindings,
) -> Option<Difference> {
    operator.bindings.as_ref()?;
    let (change, detail) =
        match (locked.bindings, bindings.sections.get(&operator.name).map(Digest::of)) {
            (None, _) | (_, None) => {
                (Change::Missing, format!("no bindings for `{}`", operator.name))
            }
            (Some(was), Some(is)) if was.digest != is => {
                return Some(Difference::changed(&bindings::FILE, was.digest, is));
            }
            _ if bindings.is_foreign => (Change::Changed, "edited above its first section".into()),
            (Some(was), _)
                if survey.absent_tree.is_none()
                    && was.inputs != Bindings::inputs(operator, survey) =>
            {
                let mut detail = String::from("generated from another version of its header");
                if let Some(path) = survey.bindings.iter().find(|path| operator.is_supplied(path)) {
                    detail += &format!(", or of a supplied file such as {path}");
                }
                (Change::Changed, detail)
            }
            _ => return None,
        };
    Some(Difference::new(change, &bindings::FILE, &detail))
}

/// One aligned line for each difference.
pub fn table(differences: &[Difference]) -> Vec<String> {
    let shown = &differences[..differences.len().min(MOST_SHOWN)];
    let mut width = 0;
    for difference in shown {
        width = width.max(difference.subject.chars().count());
    }
    let mut lines = Vec::new();
    for Difference { change, subject, detail, units } in shown {
        let mut line = format!("{change:7}   {subject:width$}");
        if !detail.is_empty() {
            line += &format!("   {detail}");
        }
        let mut users = strings(units);
        users.retain(|unit| unit != subject);
        if !users.is_empty() {
            line += &format!("   used by {}", short_list(users));
        }
        lines.push(line.trim_end().to_owned());
    }
    if shown.len() < differences.len() {
        lines.push(format!("and {} more", differences.len() - shown.len()));
    }
    lines
}

fn report(operator: &str, differences: &[Difference]) -> Error {
    let mut settings = 0;
    for difference in differences {
        settings += usize::from(difference.change == Change::Setting);
    }
    let what = match (differences.len() - settings, settings) {
        (files, 0) => count(files, "file"),
        (0, settings) => count(settings, "setting"),
        (files, settings) => format!("{} and {}", count(files, "file"), count(settings, "setting")),
    };
    let verb = if differences.len() == 1 { "differs" } else { "differ" };
    Error::new(format!("{what} {verb} from {FILE} (operator `{operator}`)"))
        .details(table(differences))
}
