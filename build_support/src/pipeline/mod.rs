//! The whole flow, as build.rs and the command both run it:
//!
//! plan -> lock -> verify -> resolve -> back ends -> engine -> product -> emit

mod boundary;
mod make;
mod report;
mod watch;

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use crate::bundle::BundleFolders;
use crate::cache::Cache;
use crate::cargo::{Package, Target, from_cargo};
use crate::emit::directives::Directives;
use crate::emit::progress::Snapshot;
use crate::emit::{exports, receipt, rust};
use crate::engine::Runner;
use crate::engine::record::{Progress, UnitRecord};
use crate::lock::roots::Roots;
use crate::lock::verify::{Verified, verify};
use crate::lock::write::{Draft, Regenerate};
use crate::lock::{Lock, LockedBundle};
use crate::plan::{Operator, Plan};
use crate::product::{Layout, Product};
use crate::resolve::choice::Alternatives;
use crate::resolve::decision::{Decider, Decision};
use crate::resolve::machine::Machine;
use crate::script::ScriptInputs;
use crate::sys::collections::CollectVec;
use crate::sys::collections::Map;
use crate::sys::digest::Digest;
use crate::sys::env::Env;
use crate::sys::error::{ErrorKind, IoContext, Result};
use crate::sys::files;
use crate::sys::json::ToJson;
use crate::sys::threads::both;

/// All that a build takes from outside.
pub struct Context {
    pub env: Env,
    pub package: Package,
    pub target: Target,
    pub out_dir: PathBuf,
    pub cache: Cache,
    pub script: ScriptInputs,
}

impl Context {
    /// From the variables that Cargo gives a build script.
    pub fn new(env: Env) -> Result<Self> {
        let out_dir = PathBuf::from(from_cargo(&env, "OUT_DIR")?);
        let cache = Cache::open(&env, Some(out_dir.join("opsmith/cache")))?;
        Ok(Self {
            package: Package::from_cargo(&env)?,
            target: Target::from_cargo(&env)?,
            out_dir,
            cache,
            env,
            script: ScriptInputs::default(),
        })
    }

    /// The plan, with the defines that the build script computed.
    pub fn load_plan(&self) -> Result<Plan> {
        let mut plan = Plan::load(&self.package).map_err(|error| error.or_kind(ErrorKind::Plan))?;
        self.script.add_defines(&mut plan).map_err(|error| error.or_kind(ErrorKind::Plan))?;
        Ok(plan)
    }

    /// Whether Cargo's features ask for `operator`.
    pub fn wants(&self, operator: &Operator) -> bool {
        operator.feature.as_ref().is_none_or(|feature| self.target.has_feature(feature))
    }

    pub fn machine(&self) -> Machine<'_> {
        Machine::new(&self.env, &self.target, &self.cache)
    }

    /// The Rust modules of this build, each with the operators and bundles that `lock` has for it.
    pub fn modules<'a>(&self, plan: &'a Plan, lock: &'a Lock) -> Result<Vec<Alternatives<'a>>> {
        let is_locked = |operator: &&Operator| lock.operators.contains_key(&operator.name);
        let operators = plan.operators.iter().filter(|operator| self.wants(operator));
        Alternatives::group(operators.filter(is_locked), lock, &self.target, &self.env)
    }

    /// Rewrites the lock if `OPSMITH_RELOCK` names this package.
    pub fn relock_if_asked(&self, plan: &Plan, roots: &Roots) -> Result<()> {
        let names = self.env.text("OPSMITH_RELOCK").unwrap_or_default();
        if names.split(',').any(|name| name.trim() == self.package.name) {
            let draft = Draft::new(plan, roots, &self.cache, &self.env, Regenerate::Outdated)?;
            draft.save_during_build(roots)?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Build,
    /// Verify and generate Rust, with no toolkit and no compile.
    Skip,
    /// Say what a build would do.
    Explain,
    /// Build from source, into bundles.
    Pack {
        carries_runtime: bool,
    },
}

impl Goal {
    /// What a build script does in this environment.
    pub fn of_build_script(env: &Env) -> Self {
        if env.is_on("OPSMITH_SKIP") | env.is_on("DOCS_RS") { Self::Skip } else { Self::Build }
    }
}

pub struct Outcome {
    pub plan_digest: Digest,
    pub receipt: receipt::Receipt,
    pub directives: Directives,
    /// The directives carry these warnings too.
    pub warnings: Vec<String>,
    /// How many units needed a compiler.
    pub built: usize,
    /// How many units came whole from the cache.
    pub reused: usize,
    pub archives: Vec<PathBuf>,
    /// For [`Goal::Pack`]: each bundle's record and bytes.
    pub bundles: Vec<(LockedBundle, Vec<u8>)>,
}

/// What the stages after selection share.
#[derive(Clone, Copy)]
struct Pipeline<'a> {
    context: &'a Context,
    goal: Goal,
    plan: &'a Plan,
    roots: &'a Roots,
    exports: &'a Map<String, String>,
    verified: &'a Verified<'a>,
    machine: &'a Machine<'a>,
    decisions: &'a [Decision<'a>],
    runner: &'a Runner<'a>,
    layout: &'a Layout,
}

/// `on_progress` is called a few times a second while compilers run.
pub fn run(
    context: &Context,
    goal: Goal,
    on_progress: &mut dyn FnMut(&Snapshot),
) -> Result<Outcome> {
    let Context { env, package, out_dir, cache, .. } = context;
    let runner = &Runner::new(env, cache, &package.name)?;
    let plan = &context.load_plan()?;
    let (roots, machine) = (&Roots::find(plan, env), &context.machine());
    let exports =
        &exports::values(plan, roots, env).map_err(|error| error.or_kind(ErrorKind::Plan))?;
    if goal != Goal::Explain {
        context.relock_if_asked(plan, roots).map_err(|error| error.or_kind(ErrorKind::Lock))?;
    }
    // Probing the compilers takes as long as verifying, and mostly waits for other processes.
    let (verified, _) = both(
        || verify(plan, roots, cache, &|operator| context.wants(operator)),
        || {
            for operator in plan.operators.iter().filter(|operator| context.wants(operator)) {
                operator.backend.builder().warm_up(machine);
            }
        },
    );
    let verified = &verified.map_err(|error| error.or_kind(ErrorKind::Lock))?;
    let bundles = &BundleFolders::new(plan.root(), env)?;

    let decider = Decider { verified, machine, bundles, is_skipped: goal == Goal::Skip };
    let mut modules = context.modules(plan, &verified.lock)?;
    if let Goal::Pack { .. } = goal {
        modules.iter_mut().for_each(Alternatives::forget_bundles);
    }
    let decisions = &modules.into_iter().map(|it| decider.decide(it)).try_collect_vec()?;

    let layout = &Layout::new(out_dir);
    let pipeline = Pipeline {
        context,
        goal,
        plan,
        roots,
        exports,
        verified,
        machine,
        decisions,
        runner,
        layout,
    };
    let outcome = match goal {
        Goal::Explain => pipeline.report(&pipeline.make(&mut |_| {})?),
        _ => pipeline.build(&mut |now| on_progress(&Snapshot::new(&package.name, now))),
    };
    outcome.map_err(|error| error.or_kind(ErrorKind::Compile))
}

impl Pipeline<'_> {
    fn build(self, on_progress: &mut dyn FnMut(&Progress)) -> Result<Outcome> {
        let Context { package, out_dir, cache, .. } = self.context;
        let _claim = self.claim_out_dir()?;
        let made = self.make(on_progress).inspect_err(|_| self.clean_up(&[]))?;
        let (archived, outcome) = both(
            || {
                let archived = self.archive(&made);
                self.clean_up(&made.units);
                archived
            },
            || self.report(&made),
        );
        let mut outcome = archived.and(outcome)?;
        if let Goal::Pack { carries_runtime } = self.goal {
            let has_files = |it: &&Product| it.archive.is_some() || !it.modules.is_empty();
            let pack = |it: &Product| it.pack(&package.name, carries_runtime, self.machine);
            outcome.bundles = made.products.iter().filter(has_files).map(pack).try_collect_vec()?;
        }
        let code =
            rust::generate(&made.products, &self.verified.bindings, &self.context.target.triple);
        files::update(&out_dir.join(rust::FILE), code)?;
        let json = outcome.receipt.to_json().pretty(2);
        if outcome.built > 0 {
            cache.put_note(receipt::last_key(package), &json);
        }
        files::replace(&out_dir.join(receipt::FILE), &json)?;
        Ok(outcome)
    }

    /// Waits for other builds into the same folder, then removes what earlier builds left.
    fn claim_out_dir(self) -> Result<File> {
        let path = self.context.out_dir.join("opsmith.lock");
        files::create_parent(&path)?;
        let claim = File::create(&path).doing("write", &path)?;
        // Some network file systems have no locks. Cargo keeps its own builds apart.
        if let Err(std::fs::TryLockError::WouldBlock) = claim.try_lock() {
            eprintln!("waiting for another build into {} to end", self.context.out_dir.display());
            let _ = claim.lock();
        }
        let _ = std::fs::remove_file(self.context.out_dir.join(receipt::FILE));
        self.layout.clear()?;
        Ok(claim)
    }

    /// Removes the sandboxes, and trims the cache to its limit.
    fn clean_up(self, units: &[UnitRecord]) {
        // If this fails, the next build removes the sandboxes.
        let _ = files::remove_dir(&self.layout.sandboxes);
        let whole: Duration = units.iter().map(|unit| unit.compile_time).sum();
        let spent = units.iter().map(UnitRecord::time_spent).sum();
        self.context.cache.close(whole.saturating_sub(spent), spent);
    }
}
