//! Describes the target with the variables that Cargo would give a build script.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use opsmith::Result;
use opsmith::tool::{Context, Env, Package, feature_variable};

use super::Config;
use crate::process::output_of;

pub struct Platform {
    pub triple: String,
    host: String,
    linker: Option<PathBuf>,
    /// What `rustc --print cfg` gives for each key.
    cfg: BTreeMap<String, Vec<String>>,
    /// The most compilers to run at once. `None` means one for each core.
    pub jobs: Option<usize>,
}

impl Platform {
    /// Asks rustc about `target`, or about the one that `cargo build` would take.
    pub fn probe(target: Option<&str>) -> Result<Self> {
        let (env, config) = (Env::from_process(), Config::load()?);
        let target = target.map(str::to_owned).or_else(|| config.target());
        let target = target.filter(|target| target != "host-tuple");
        let ask = |flags: &[String]| {
            let mut rustc = env.command(config.rustc());
            rustc.args(["--print=host-tuple", "--print=cfg"]).args(flags);
            rustc.args(target.iter().map(|target| format!("--target={target}")));
            output_of(&mut rustc).map_err(|error| error.help("check the target's name"))
        };
        let mut answer = ask(&[])?;
        let host = answer.lines().next().unwrap_or_default().to_owned();
        let triple = target.clone().unwrap_or_else(|| host.clone());
        // Rustflags can turn on `crt-static`, which changes how the host compiler is run. They can
        // also change which `cfg(..)` tables apply, so Cargo resolves them twice, and so do we.
        let mut flags = Vec::new();
        let cfgs = |answer: &str| answer.lines().skip(1).flat_map(str::parse).collect::<Vec<_>>();
        for _ in 0..2 {
            let wanted = config.rustflags(&triple, &cfgs(&answer));
            if wanted != flags {
                (answer, flags) = (ask(&wanted)?, wanted);
            }
        }
        let mut cfg = BTreeMap::<_, Vec<_>>::new();
        for (key, value) in answer.lines().filter_map(|line| line.split_once('=')) {
            cfg.entry(key.to_owned()).or_default().push(value.trim_matches('"').to_owned());
        }
        let linker = config.linker(&triple, &cfgs(&answer));
        Ok(Self { triple, host, linker, cfg, jobs: config.jobs() })
    }

    /// Sets `RUSTC_LINKER` as Cargo would. The `cc` crate reads it from the process, not a context.
    ///
    /// # Safety
    ///
    /// No other thread may be running.
    pub unsafe fn export_linker(&self) {
        if let Some(linker) =
            self.linker.as_ref().filter(|path| !path.to_string_lossy().contains('\0'))
        {
            // SAFETY: the caller promises that this is the only thread.
            unsafe { std::env::set_var("RUSTC_LINKER", linker) };
        }
    }

    /// The context that the package's build script would have, with `OUT_DIR` under `work_dir`.
    pub fn context(
        &self,
        package: &Package,
        version: &str,
        links: Option<&str>,
        features: &BTreeSet<String>,
        work_dir: &Path,
    ) -> Result<Context> {
        let mut env = Env::from_process();
        env.set("CARGO_PKG_NAME", &package.name);
        env.set("CARGO_PKG_VERSION", version);
        env.set("CARGO_MANIFEST_LINKS", links.unwrap_or_default());
        env.set("CARGO_MANIFEST_DIR", &package.root);
        env.set("OUT_DIR", work_dir.join(&self.triple));
        env.set("TARGET", &self.triple);
        env.set("HOST", &self.host);
        for (key, values) in &self.cfg {
            env.set(format!("CARGO_CFG_{}", key.to_uppercase()), values.join(","));
        }
        features.iter().for_each(|feature| env.set(feature_variable(feature), "1"));
        if let Some(jobs) = self.jobs {
            env.set("NUM_JOBS", jobs.to_string());
        }
        Context::new(env)
    }
}
