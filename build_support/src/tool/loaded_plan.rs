//! A plan that is ready to be locked, verified and watched.

use std::path::PathBuf;

use crate::cache::Cache;
use crate::cargo::Package;
use crate::lock::roots::Roots;
use crate::lock::survey::Surveyor;
use crate::lock::verify::{Verified, compare, table, verify};
use crate::lock::write::{Draft, Regenerate};
use crate::lock::{self, Lock, LockedOperator};
use crate::plan::Plan;
use crate::script::ScriptInputs;
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};

/// A plan, with the folders that hold its files and the cache of their hashes.
pub struct LoadedPlan {
    pub plan: Plan,
    pub roots: Roots,
    pub cache: Cache,
}

impl LoadedPlan {
    pub fn load(package: &Package) -> Result<Self> {
        Self::new(Plan::load(package)?)
    }

    pub fn new(plan: Plan) -> Result<Self> {
        let env = Env::from_process();
        Ok(Self { roots: Roots::find(&plan, &env), cache: Cache::open(&env, None)?, plan })
    }

    /// Looks for the trees again, with the variables that the package's build script has.
    pub fn find_trees(&mut self, script: &ScriptInputs) {
        let mut env = Env::from_process();
        script.set_variables(&mut env);
        self.roots = Roots::find(&self.plan, &env);
    }

    /// Works out the lock that the plan and its files call for. It writes nothing.
    pub fn draft(&self, regenerate: Regenerate) -> Result<Draft> {
        let draft =
            Draft::new(&self.plan, &self.roots, &self.cache, &Env::from_process(), regenerate)?;
        Ok(draft)
    }

    /// Verifies every operator, whatever its feature. Unlike a build, this needs every tree.
    pub fn verify_all(&self) -> Result<Verified<'_>> {
        let verified = verify(&self.plan, &self.roots, &self.cache, &|_| true)?;
        let absent = verified.surveys.values().find_map(|survey| survey.absent_tree.clone());
        absent.map_or(Ok(verified), Err)
    }

    /// Verifies again with the vendored copies. This machine may use the whole trees, but the crate's
    /// users have only the copies.
    pub fn check_vendored(&self) -> Result<()> {
        let Self { plan, roots, cache } = self;
        let mut as_published = roots.clone();
        let mut differs = false;
        for (name, tree) in &plan.trees {
            let copy = plan.root().join(Roots::vendored(name));
            if !tree.is_supplied()
                && copy.is_dir()
                && roots.tree(name).is_ok_and(|used| used != copy)
            {
                as_published.set_tree(name, copy);
                differs = true;
            }
        }
        if differs && verify(plan, &as_published, cache, &|_| true).is_err() {
            return Err(Error::new("the vendored headers are not the ones that are locked")
                .help("run `cargo opsmith vendor`"));
        }
        Ok(())
    }

    /// Fails if a tree differs from the lock while the rest of its operator matches. If sources or
    /// settings differ too, the author is in the middle of an edit and will run `lock` next.
    pub fn check_trees(&self, lock: &Lock) -> Result<()> {
        let Self { plan, roots, cache } = self;
        let mut surveyor = Surveyor::new(plan, roots, cache);
        for operator in plan.operators.iter().filter(|operator| !operator.trees().is_empty()) {
            let (Some(locked), survey) =
                (lock.operators.get(&operator.name), surveyor.survey(operator)?)
            else {
                continue;
            };
            let found = LockedOperator::of(operator, &survey);
            let is_otherwise_same =
                found.settings == locked.settings && found.files().eq(locked.files());
            if survey.for_lock().absent_tree.is_none()
                && is_otherwise_same
                && found.trees != locked.trees
            {
                return Err(Error::new(format!("a tree of `{}` is not the one in {}", operator.name, lock::FILE))
                    .details(table(&compare(locked, &found, &survey, roots)))
                    .help("if the download was edited, run `cargo opsmith cache clear --downloads` and fetch again")
                    .help("if the lock was made from another copy of the tree, run `cargo opsmith lock`"));
            }
        }
        surveyor.finish();
        Ok(())
    }

    /// The files and folders on disk whose changes could change the lock.
    pub fn paths(&self) -> Vec<PathBuf> {
        let Self { plan, roots, cache } = self;
        let mut found = Vec::new();
        let mut surveyor = Surveyor::new(plan, roots, cache);
        for operator in &plan.operators {
            let survey = surveyor.survey(operator).unwrap_or_default();
            let patterns = operator.effects().flat_map(|effects| &effects.sources);
            // The paths that the plan names count too, since those files may not exist yet.
            let named = patterns
                .chain(operator.instances.iter().map(|instances| &instances.source))
                .chain(&operator.headers)
                .map(|pattern| pattern.literal().cloned().unwrap_or_else(|| pattern.reach().0));
            let paths = named.chain(operator.bindings.clone());
            let paths = paths.chain(survey.dirs).chain(survey.files.keys().cloned());
            found.extend(paths.flat_map(|path| roots.on_disk(&path)));
        }
        found
    }
}
