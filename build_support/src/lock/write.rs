//! Making a new lock from a plan and the files on disk.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use super::roots::Roots;
use super::scan::{Directive, scan};
use super::survey::{Survey, Surveyor};
use super::{FILE, Lock, LockedBindings, LockedOperator};
use crate::bindings::items::Items;
use crate::bindings::{self, Bindings, stand_ins};
use crate::cache::Cache;
use crate::plan::{self, Operator, Plan};
use crate::sys::digest::Digest;
use crate::sys::error::{Error, IoContext, Result};
use crate::sys::files;
use crate::sys::text::suggest;

/// A lock and its bindings, worked out but not yet written.
pub struct Draft {
    /// What was there before, as far as it could be read.
    pub old: Lock,
    pub lock: Lock,
    pub bindings: Bindings,
    pub surveys: BTreeMap<String, Survey>,
}

/// When to run bindgen.
#[derive(Clone, Copy, PartialEq)]
pub enum Regenerate {
    /// Only for a header that changed, so that editing kernels needs no libclang.
    Outdated,
    All,
}

impl Draft {
    pub fn new(plan: &Plan, roots: &Roots, cache: &Cache, regenerate: Regenerate) -> Result<Self> {
        let old = Lock::salvage(plan.root())?;
        let old_bindings = Bindings::load(plan.root())?;
        let mut draft = Self {
            old,
            lock: Lock::default(),
            bindings: Bindings::default(),
            surveys: BTreeMap::new(),
        };
        let mut surveyor = Surveyor::new(plan, roots, cache);
        for operator in &plan.operators {
            let survey = surveyor.survey(operator)?;
            Error::all(survey.absent_tree.iter().chain(&survey.problems).cloned())?;
            let mut locked = LockedOperator::of(operator, &survey);
            if let Some(header) = &operator.bindings {
                let inputs = Bindings::inputs(operator, &survey);
                let record = |code: &String| LockedBindings { inputs, digest: Digest::of(code) };
                let old = draft.old.operators.get(&operator.name);
                let code = match (old, old_bindings.sections.get(&operator.name)) {
                    (Some(old), Some(code))
                        if regenerate == Regenerate::Outdated
                            && old.bindings == Some(record(code))
                            && !changes_conditional_defines(operator, old, &locked)
                            && !changes_macro_includes(&survey, roots, old, &locked)? =>
                    {
                        code.clone()
                    }
                    _ => generate(operator, header, &survey, roots)?,
                };
                check_replaced_types(operator, &code)?;
                locked.bindings = Some(record(&code));
                draft.bindings.sections.insert(operator.name.clone(), code);
            }
            draft.lock.operators.insert(operator.name.clone(), locked);
            draft.surveys.insert(operator.name.clone(), survey);
        }
        surveyor.finish();

        if old_bindings.is_foreign
            && old_bindings.sections.is_empty()
            && !draft.bindings.sections.is_empty()
        {
            return Err(files::foreign(&plan.root().join(bindings::FILE)));
        }
        // Even those of an operator that is gone: `pack --prune` needs a record to remove its file.
        draft.lock.bundles = draft.old.bundles.clone();
        Ok(draft)
    }

    /// Writes the files whose bytes change, and returns their names.
    pub fn save(&self, root: &Path) -> Result<Vec<&'static str>> {
        let mut written = Vec::new();
        let path = root.join(bindings::FILE);
        if !self.bindings.sections.is_empty() {
            written
                .extend(files::update(&path, self.bindings.to_string())?.then_some(bindings::FILE));
        } else if !Bindings::load(root)?.sections.is_empty() {
            std::fs::remove_file(&path).doing("remove", &path)?;
        }
        written.extend(files::update(&root.join(FILE), self.lock.to_string())?.then_some(FILE));
        Ok(written)
    }

    /// Saves from within a build script. Cargo would run the script again for a watched file
    /// that is newer than its start, so what it writes takes the time of the edit behind it.
    pub fn save_during_build(&self, roots: &Roots) -> Result<()> {
        let sources =
            self.surveys.values().flat_map(|survey| survey.files.keys().chain(&survey.dirs));
        let paths =
            sources.flat_map(|path| roots.on_disk(path)).chain([roots.package().join(plan::FILE)]);
        let edited = paths
            .flat_map(|path| path.metadata()?.modified())
            .max()
            .unwrap_or_else(SystemTime::now);
        self.save(roots.package())?
            .iter()
            .try_for_each(|name| files::set_modified(&roots.package().join(name), edited))
    }
}

/// A toolkit's type may be absent, so that `[defaults]` can replace it for every operator.
fn check_replaced_types(operator: &Operator, code: &str) -> Result<()> {
    let known: Vec<_> = Items::read(code).types.keys().copied().collect();
    for (name, _) in &operator.binding_options.types {
        if !known.contains(&name.as_str()) && !stand_ins::declares(name) {
            let message =
                format!("the bindings of `{}` have no type `{name}` to replace", operator.name);
            let remedy = if known.is_empty() {
                "remove it from `bindings.types`".into()
            } else {
                suggest(name, &known)
            };
            return Err(Error::new(message).help(remedy));
        }
    }
    Ok(())
}

/// Whether the bindings must be held against the defines of `when` blocks again.
fn changes_conditional_defines(
    operator: &Operator,
    old: &LockedOperator,
    new: &LockedOperator,
) -> bool {
    operator.when.iter().any(|when| !when.effects.defines.is_empty())
        && old.settings.get("when") != new.settings.get("when")
}

/// Whether a changed file may reach the bindings through a macro, unseen by [`Bindings::inputs`].
fn changes_macro_includes(
    survey: &Survey,
    roots: &Roots,
    old: &LockedOperator,
    new: &LockedOperator,
) -> Result<bool> {
    let is_same = old.trees == new.trees
        && old.settings.get("extra_headers") == new.settings.get("extra_headers")
        && survey.extra.iter().all(|path| old.headers.get(path) == new.headers.get(path));
    if !is_same {
        for path in &survey.bindings {
            let source = files::read_source(&roots.on_disk(path)?)?;
            if scan(&source).directives.iter().any(Directive::is_macro_include) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

#[cfg(feature = "bindgen")]
use crate::bindings::generate::generate;

#[cfg(not(feature = "bindgen"))]
fn generate(_: &Operator, header: &plan::SourcePath, _: &Survey, _: &Roots) -> Result<String> {
    Err(Error::new(format!(
        "the bindings of {header} must be generated again, and this build script cannot"
    ))
    .help("run `cargo opsmith lock`")
    .help("or enable opsmith's `bindgen` feature, so that OPSMITH_RELOCK does it"))
}
