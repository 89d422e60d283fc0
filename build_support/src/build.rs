//! What a build script calls.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::backend::cuda::arch::Arch;
use crate::backend::cuda::fallback::{self, Architectures};
use crate::backend::cuda::images::images;
use crate::emit::progress::ProgressFile;
use crate::emit::receipt;
use crate::pipeline::{self, Context, Goal};
use crate::plan::Plan;
use crate::resolve::machine::named_architectures;
use crate::script::{Inquiry, ScriptInputs, operator_index};
use crate::sys::digest::Digest;
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::version::Version;

/// Builds the operators of `Operators.toml`, and tells Cargo to link them.
///
/// On failure it prints the cause and the remedy, and ends the build script.
pub fn build() {
    if let Err(error) = Build::new().run() {
        eprintln!("{error}");
        std::process::exit(1);
    }
}

/// The configurable form of [`build`].
///
/// ```no_run
/// let report = opsmith::Build::new().architectures("80,90").run()?;
/// println!("{} units were compiled", report.built);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[must_use = "nothing happens until `run` is called"]
pub struct Build {
    env: Env,
    script: ScriptInputs,
    asked_about_cuda: AtomicBool,
}

impl Build {
    /// A build that is configured by the environment alone.
    pub fn new() -> Self {
        Self {
            env: Env::from_process(),
            script: ScriptInputs::default(),
            asked_about_cuda: AtomicBool::new(false),
        }
    }

    /// Reads the plan and its lock from `dir`, which is relative to the package.
    /// `cargo opsmith` then needs `--plan-dir`.
    pub fn plan_dir(self, dir: impl AsRef<Path>) -> Self {
        let package = PathBuf::from(self.env.unwatched("CARGO_MANIFEST_DIR").unwrap_or_default());
        self.env("CARGO_MANIFEST_DIR", package.join(dir))
    }

    /// Selects architectures as `OPSMITH_ARCH` does, unless a variable names architectures already.
    pub fn architectures(self, list: &str) -> Self {
        match named_architectures(&self.env) {
            Ok(None) => self.env("OPSMITH_ARCH", list),
            // The build reports a value that cannot be read.
            _ => self,
        }
    }

    /// Acts as if the variable had this value, whatever the user set.
    ///
    /// This has no effect on variables that the `cc` crate reads itself, such as `CC`, `CFLAGS` and `AR`.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl Into<OsString>) -> Self {
        let (name, value) = (name.as_ref(), value.into());
        let text = |text: &OsStr| text.to_string_lossy().into_owned();
        self.script.variables.insert(text(name), text(&value));
        self.env.set(name, value);
        self
    }

    /// Adds a define, as `"NAME"` or `"NAME=VALUE"`, to every source of `operator`.
    ///
    /// The lock does not hold it. It is part of cache keys, and a bundle must have been packed with it.
    ///
    /// ```no_run
    /// let mut build = opsmith::Build::new();
    /// if let Some(version) = build.toolkit_version()? {
    ///     build = build.define("gemm", format!("TOOLKIT_MAJOR={}", version.major));
    /// }
    /// build.run()?;
    /// # Ok::<(), opsmith::Error>(())
    /// ```
    pub fn define(mut self, operator: &str, define: impl AsRef<str>) -> Self {
        self.script.defines.or_default(operator.to_owned()).push(define.as_ref().to_owned());
        self
    }

    /// The version of the CUDA toolkit that the build will use. `None` if there is no toolkit.
    pub fn toolkit_version(&self) -> Result<Option<Version>> {
        let context = self.context_for_question()?;
        let machine = context.machine();
        match machine.optional_toolkit() {
            Ok(toolkit) => Ok(toolkit.map(|toolkit| toolkit.version)),
            Err(_) if Goal::of_build_script(&self.env) == Goal::Skip => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The CUDA architectures that `operator` will be compiled for, lowest first: the selected ones
    /// that it supports. The list is empty if nothing selects any.
    pub fn selected_architectures(&self, operator: &str) -> Result<Vec<Arch>> {
        let context = self.context_for_question()?;
        let plan = Plan::load(&context.package)?;
        let operator = &plan.operators[operator_index(&plan, operator)?];
        let mut alternatives = Vec::new();
        for other in &plan.operators {
            if other.module() == operator.module() && context.wants(other) {
                alternatives.push(other);
            }
        }
        let mut architectures = Vec::new();
        match fallback::architectures(&alternatives, &context.machine()) {
            Ok(Some(Architectures { selected, .. })) => {
                for image in images(operator, &selected.entries)?.0 {
                    architectures.push(image.arch());
                }
            }
            Err(error) if Goal::of_build_script(&self.env) != Goal::Skip => return Err(error),
            _ => {}
        }
        architectures.dedup();
        Ok(architectures)
    }

    fn context_for_question(&self) -> Result<Context> {
        self.asked_about_cuda.store(true, Ordering::Relaxed);
        Context::new(self.env.clone())
    }

    /// Verifies, compiles, generates `operators.rs`, and prints Cargo's directives.
    pub fn run(self) -> Result<Report> {
        let mut context = Context::new(self.env)?;
        context.script = self.script;
        context.script.asked_about_cuda = self.asked_about_cuda.into_inner();
        let goal = answer_command(&context)?;
        let progress = ProgressFile::new(&context.env, &context.package.name);
        let outcome = pipeline::run(&context, goal, &mut |now| progress.write(now))?;
        outcome.directives.print().map_err(|cause| Error::io("write to Cargo", cause))?;
        Ok(Report {
            plan_digest: outcome.plan_digest,
            built: outcome.built,
            reused: outcome.reused,
            archives: outcome.archives,
            warnings: outcome.warnings,
            receipt: context.out_dir.join(receipt::FILE),
        })
    }
}

/// Saves what the script computed, for the command. Ends the script if the command is waiting for
/// just that. Otherwise returns what the script should go on to do.
fn answer_command(context: &Context) -> Result<Goal> {
    let Context { env, package, .. } = context;
    let mut inputs = context.script.clone();
    // The build reports a plan that cannot be read.
    if let Ok(plan) = Plan::load(package) {
        inputs.add_tree_variables(&plan, env);
    }
    // Cargo tells the command its own `OUT_DIR`, even if the script gave `Build` another.
    let out_dir = Env::from_process().unwatched("OUT_DIR").map(PathBuf::from);
    let file = ScriptInputs::file(out_dir.as_ref().unwrap_or(&context.out_dir), package);
    inputs.save(&file)?;
    match Inquiry::from_env(env) {
        Some(inquiry) if inquiry.is_about(package) => {
            eprintln!("\n{}{}", Inquiry::ANSWER, file.display());
            std::process::exit(1)
        }
        Some(inquiry) if inquiry.skips_others => {
            // The next real build lacks the variable, and so runs this script again.
            env.watch(Inquiry::VARIABLE);
            Ok(Goal::Skip)
        }
        _ => Ok(Goal::of_build_script(env)),
    }
}

impl Default for Build {
    fn default() -> Self {
        Self::new()
    }
}

/// What a build did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// One digest of every operator's sources and settings.
    pub plan_digest: Digest,
    /// How many units needed a compiler.
    pub built: usize,
    /// How many units came from the cache, with no compiler started.
    pub reused: usize,
    /// The static archives that are linked.
    pub archives: Vec<PathBuf>,
    /// What was passed to Cargo as warnings.
    pub warnings: Vec<String>,
    /// The path of `opsmith-receipt.json`, which describes every unit and step.
    pub receipt: PathBuf,
}
