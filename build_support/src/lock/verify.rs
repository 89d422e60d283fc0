//! Holds the plan and the files on disk against the lock, and reports every difference.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::roots::Roots;
use super::survey::{Survey, Surveyor};
use crate::bindings::{self, Bindings};
use crate::cache::Cache;
use crate::lock::{self, Lock, LockedOperator};
use crate::plan::{Operator, Plan, SourcePath};
use crate::sys::digest::Digest;
use crate::sys::error::{Error, Result};
use crate::sys::text::{count, short_list, words};

/// Beyond this, a list of differences helps nobody.
const MOST_SHOWN: usize = 200;

/// A plan whose operators are as they were locked.
pub struct Verified<'a> {
    pub lock: Lock,
    pub bindings: Bindings,
    pub operators: Vec<&'a Operator>,
    /// By operator.
    pub surveys: BTreeMap<String, Survey>,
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
    pub fn new(change: Change, subject: impl fmt::Display, detail: impl fmt::Display) -> Self {
        Self { change, subject: subject.to_string(), detail: detail.to_string(), units: Vec::new() }
    }

    pub fn changed(subject: impl fmt::Display, locked: Digest, found: Digest) -> Self {
        Self::new(
            Change::Changed,
            subject,
            format!("locked {}, found {}", locked.short(), found.short()),
        )
    }
}

/// Verifies the operators that are `wanted`. Others may lack their files or trees.
pub fn verify<'a>(
    plan: &'a Plan,
    roots: &Roots,
    cache: &Cache,
    wanted: impl Fn(&Operator) -> bool,
) -> Result<Verified<'a>> {
    let (lock, bindings) = (Lock::load(plan.root())?, Bindings::load(plan.root())?);
    let mut surveyor = Surveyor::new(plan, roots, cache);
    let (mut errors, mut surveys) = (Vec::new(), BTreeMap::new());
    let operators: Vec<_> = plan.operators.iter().filter(|operator| wanted(operator)).collect();
    for operator in &operators {
        let survey = surveyor.survey(operator)?;
        errors.extend(survey.problems.iter().cloned());
        match lock.operators.get(&operator.name) {
            None => errors.push(Error::new(format!(
                "operator `{}` is not in {}",
                operator.name,
                lock::FILE
            ))),
            Some(locked) => {
                let found = found_on_disk(operator, &survey, locked, &mut surveyor)?;
                let mut differences = compare(locked, &found, roots);
                differences.extend(compare_bindings(operator, &survey, locked, &bindings));
                if differences.is_empty() && locked.digest != found.digest {
                    differences.push(Difference::new(
                        Change::Changed,
                        lock::FILE,
                        "edited by hand or by a merge",
                    ));
                }
                errors.extend(report(&operator.name, &differences));
            }
        }
        surveys.insert(operator.name.clone(), survey);
    }
    surveyor.finish();

    let dropped = lock
        .operators
        .keys()
        .filter(|name| plan.operators.iter().all(|operator| operator.name != **name));
    errors.extend(dropped.map(|name| {
        Error::new(format!("operator `{name}` is in {} but not in the plan", lock::FILE))
    }));
    Error::all(errors).map_err(|error| {
        error
            .help("if you meant these changes, run `cargo opsmith lock`")
            .help(format!("while editing kernels, set OPSMITH_RELOCK={}", plan.package.name))
    })?;
    Ok(Verified { lock, bindings, operators, surveys })
}

/// What locking would record now. Where a tree is absent, nothing will be compiled from it, and
/// what only it could tell is taken from the lock.
fn found_on_disk(
    operator: &Operator,
    survey: &Survey,
    locked: &LockedOperator,
    surveyor: &mut Surveyor,
) -> Result<LockedOperator> {
    let mut found = LockedOperator::of(operator, survey);
    if survey.absent_tree.is_some() {
        for path in locked.headers.keys() {
            found.headers.extend(surveyor.facts(path)?.map(|facts| (path.clone(), facts.sha256)));
        }
        (found.trees, found.closures) = (locked.trees.clone(), locked.closures.clone());
        found.digest = found.compute_digest(&operator.name);
    }
    Ok(found)
}

/// How `new` differs from `old`.
pub fn compare(old: &LockedOperator, new: &LockedOperator, roots: &Roots) -> Vec<Difference> {
    let everything = || new.translation_units.keys().cloned().collect();
    let mut differences = Vec::new();

    for (key, was, is) in mismatches(&old.settings, &new.settings) {
        let [was, is] = [was, is].map(|value| value.map_or("nothing", String::as_str));
        let detail = format!("locked {was}, found {is}");
        differences.push(Difference {
            units: everything(),
            ..Difference::new(Change::Setting, key, detail)
        });
    }
    let [old_files, new_files] = [old, new].map(|lock| lock.files().collect::<BTreeMap<_, _>>());
    let [old_users, new_users] = [old, new].map(|lock| std::cell::LazyCell::new(|| lock.users()));
    for (path, was, is) in mismatches(&old_files, &new_files) {
        let difference = match (was, is) {
            (Some(was), Some(is)) => Difference::changed(path, **was, **is),
            (None, _) => Difference::new(Change::Added, path, ""),
            _ if roots.on_disk(path).is_ok_and(|file| file.exists()) => {
                Difference::new(Change::Unused, path, "")
            }
            _ => Difference::new(Change::Missing, path, ""),
        };
        let users = if is.is_some() { &new_users } else { &old_users };
        let units = users.get(path).into_iter().flatten().map(|unit| (*unit).clone()).collect();
        differences.push(Difference { units, ..difference });
    }
    for (name, was, is) in mismatches(&old.trees, &new.trees) {
        let [was, is] = [was, is].map(|tree| {
            tree.map_or("nothing".into(), |tree| {
                format!("{} ({})", tree.digest.short(), count(tree.files, "file"))
            })
        });
        let place =
            roots.tree(name).map(|dir| format!(" in {}", dir.display())).unwrap_or_default();
        let detail = format!("locked {was}, found {is}{place}");
        differences.push(Difference {
            units: everything(),
            ..Difference::new(Change::Changed, SourcePath::of_tree(name), detail)
        });
    }
    if differences.is_empty() {
        // With all files the same, a closure differs only if the lock was edited or a file moved in.
        let closures = mismatches(&old.closures, &new.closures);
        differences.extend(closures.map(|(unit, ..)| {
            Difference::new(Change::Changed, unit, "reaches other headers than were locked")
        }));
    }
    differences
}

fn mismatches<'a, K: Ord, V: PartialEq>(
    old: &'a BTreeMap<K, V>,
    new: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = (&'a K, Option<&'a V>, Option<&'a V>)> {
    let keys: BTreeSet<_> =
        if old == new { BTreeSet::new() } else { old.keys().chain(new.keys()).collect() };
    keys.into_iter().map(|key| (key, old.get(key), new.get(key))).filter(|(_, was, is)| was != is)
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
                return Some(Difference::changed(bindings::FILE, was.digest, is));
            }
            _ if bindings.is_foreign => (Change::Changed, "edited above its first section".into()),
            (Some(was), _)
                if survey.absent_tree.is_none()
                    && was.inputs != Bindings::inputs(operator, survey) =>
            {
                (Change::Changed, "generated from another version of its header".into())
            }
            _ => return None,
        };
    Some(Difference::new(change, bindings::FILE, detail))
}

/// One aligned line for each difference.
pub fn table(differences: &[Difference]) -> Vec<String> {
    let shown = &differences[..differences.len().min(MOST_SHOWN)];
    let width =
        shown.iter().map(|difference| difference.subject.chars().count()).max().unwrap_or(0);
    let line = |Difference { change, subject, detail, units }: &Difference| {
        let others: Vec<_> = units.iter().filter(|unit| unit.to_string() != *subject).collect();
        let users = (!others.is_empty()).then(|| format!("used by {}", short_list(others)));
        let columns = [format!("{change:7}"), format!("{subject:width$}"), detail.clone()];
        let columns: Vec<_> =
            columns.into_iter().chain(users).filter(|column| !column.is_empty()).collect();
        columns.join("   ").trim_end().to_owned()
    };
    let hidden = differences.len() - shown.len();
    shown.iter().map(line).chain((hidden > 0).then(|| format!("and {hidden} more"))).collect()
}

fn report(operator: &str, differences: &[Difference]) -> Option<Error> {
    let settings =
        differences.iter().filter(|difference| difference.change == Change::Setting).count();
    let counts = [(differences.len() - settings, "file"), (settings, "setting")];
    let what: Vec<_> = counts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|&(number, noun)| count(number, noun))
        .collect();
    let verb = if differences.len() == 1 { "differs" } else { "differ" };
    let message =
        format!("{} {verb} from {} (operator `{operator}`)", what.join(" and "), lock::FILE);
    (!differences.is_empty()).then(|| Error::new(message).details(table(differences)))
}
