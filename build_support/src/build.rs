//! What a build script calls.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::emit::progress::ProgressFile;
use crate::emit::receipt;
use crate::pipeline::{self, Context, Goal};
use crate::resolve::machine::named_architectures;
use crate::sys::digest::Digest;
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};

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
}

impl Build {
    /// A build that is configured by the environment alone.
    pub fn new() -> Self {
        Self { env: Env::from_process() }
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
        self.env.set(name, value);
        self
    }

    /// Verifies, compiles, generates `operators.rs`, and prints Cargo's directives.
    pub fn run(self) -> Result<Report> {
        let context = Context::new(self.env)?;
        let progress = ProgressFile::new(&context.env, &context.package.name);
        let outcome = pipeline::run(&context, Goal::of_build_script(&context.env), &mut |now| {
            progress.write(now)
        })?;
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
