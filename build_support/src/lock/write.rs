//! Making a new lock from a plan and the files on disk.

use std::path::Path;
use std::time::SystemTime;

use super::roots::Roots;
use super::scan::{Directive, scan};
use super::survey::{Survey, Surveyor};
use super::{FILE, Lock, LockedBindings, LockedOperator, revision};
use crate::bindings::items::Items;
use crate::bindings::{self, Bindings, stand_ins};
use crate::cache::Cache;
use crate::plan::{self, Operator, Plan, Tree};
use crate::sys::collections::{CollectVec, Map};
use crate::sys::digest::Digest;
use crate::sys::env::Env;
use crate::sys::error::{Error, IoContext, Result};
use crate::sys::files;
use crate::sys::text::suggest;

/// A lock and its bindings, worked out but not yet written.
pub struct Draft {
    /// The previous lock, as far as it could be read.
    pub old: Lock,
    pub lock: Lock,
    pub bindings: Bindings,
    pub surveys: Map<String, Survey>,
}

/// When to run bindgen.
#[derive(Clone, Copy, PartialEq)]
pub enum Regenerate {
    /// Only for a header that changed, so that editing kernels needs no libclang.
    Outdated,
    All,
}

impl Draft {
    pub fn new(
        plan: &Plan,
        roots: &Roots,
        cache: &Cache,
        env: &Env,
        regenerate: Regenerate,
    ) -> Result<Self> {
        let old = Lock::salvage(plan.root())?;
        let old_bindings = Bindings::load(plan.root())?;
        let mut draft =
            Self { old, lock: Lock::default(), bindings: Bindings::default(), surveys: Map::new() };
        let mut surveyor = Surveyor::new(plan, roots, cache);
        for operator in &plan.operators {
            let survey = surveyor.survey(operator)?;
            // Of all that is written here, only bindings depend on supplied trees.
            let needed = if operator.bindings.is_some() { &survey } else { survey.for_lock() };
            let mut problems = needed.problems.clone();
            if let Some(error) = &needed.absent_tree {
                problems.insert(0, error.clone());
            }
            Error::all(problems)?;
            let mut locked = LockedOperator::of(operator, &survey);
            // Nobody edits a commit, and a library such as CUTLASS has hundreds of headers.
            for (name, origin) in &plan.trees {
                if let (Tree::Git { .. }, Some(tree)) = (origin, locked.trees.get_mut(name)) {
                    tree.listing = Map::new();
                }
            }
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
        // The bundles of a removed operator stay too: `pack --prune` needs the record to find the file.
        draft.lock.bundles = draft.old.bundles.clone();
        revision::check(&draft, plan, roots, env)?;
        Ok(draft)
    }

    /// Writes the files whose bytes change, and returns their names.
    pub fn save(&self, root: &Path) -> Result<Vec<&'static str>> {
        let mut written = Vec::new();
        let path = root.join(bindings::FILE);
        if !self.bindings.sections.is_empty() {
            if files::update(&path, self.bindings.to_string())? {
                written.push(bindings::FILE);
            }
        } else if !Bindings::load(root)?.sections.is_empty() {
            std::fs::remove_file(&path).doing("remove", &path)?;
        }
        if files::update(&root.join(FILE), self.lock.to_string())? {
            written.push(FILE);
        }
        Ok(written)
    }

    /// Saves from within a build script. Cargo runs a script again if a watched file is newer than
    /// the script's start. So the saved files get the time of the latest edit to the plan or a source.
    pub fn save_during_build(&self, roots: &Roots) -> Result<()> {
        let modified = |path: &Path| path.metadata().ok()?.modified().ok();
        let mut edited = modified(&roots.package().join(plan::FILE));
        for (_, survey) in &self.surveys {
            let survey = survey.for_lock();
            for source in survey.files.keys().chain(&survey.dirs) {
                if let Ok(path) = roots.on_disk(source) {
                    edited = edited.max(modified(&path));
                }
            }
        }
        let edited = edited.unwrap_or(SystemTime::now());
        for name in self.save(roots.package())? {
            files::set_modified(&roots.package().join(name), edited)?;
        }
        Ok(())
    }
}

/// Checks that the bindings have each type in `bindings.types`. A toolkit's type may be absent, so
/// that `[defaults]` can replace it for every operator.
fn check_replaced_types(operator: &Operator, code: &str) -> Result<()> {
    let known = Items::read(code).types.keys().copied().collect_vec();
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

/// Whether `when` blocks with defines have changed. The bindings must be the same under those defines.
fn changes_conditional_defines(
    operator: &Operator,
    old: &LockedOperator,
    new: &LockedOperator,
) -> bool {
    operator.when.iter().any(|when| !when.effects.defines.is_empty())
        && old.settings.get("when") != new.settings.get("when")
}

/// Whether the bindings may include a changed file through a macro. [`Bindings::inputs`] misses those.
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
