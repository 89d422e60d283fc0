//! Runs a compiled build script the way Cargo does, and times it.

use std::env::consts::ARCH;
use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::{Pid, SysconfVar, sysconf};

use crate::{files, process};

#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    Debug,
    Release,
}

pub struct BuildScript {
    command: Command,
    package_name: String,
    build_dir: PathBuf,
    jobs: usize,
}

pub struct Finished {
    pub seconds: f64,
    /// CPU time of the processes that the script started, without the script's own.
    pub compiler_seconds: f64,
    pub directives: String,
    pub out_dir: PathBuf,
}

impl BuildScript {
    /// `command` is the script. As under Cargo, `build_dir` receives `out/`, `output` and `stderr`.
    pub fn new(mut command: Command, package: &Path, build_dir: &Path) -> Result<Self> {
        let manifest_path = package.join("Cargo.toml");
        let manifest = files::read_toml(&manifest_path)?;
        let field = |key| {
            let value = manifest.get("package").and_then(|package| package.get(key)?.as_str());
            value.with_context(|| format!("{} has no package.{key}", manifest_path.display()))
        };
        let triple = format!("{ARCH}-unknown-linux-gnu");
        command
            .current_dir(package)
            .env("CARGO_MANIFEST_DIR", package)
            .env("CARGO_MANIFEST_PATH", &manifest_path)
            .env("CARGO_PKG_NAME", field("name")?)
            .env("CARGO_PKG_VERSION", field("version")?)
            .env("OUT_DIR", build_dir.join("out"))
            .envs([("HOST", &triple), ("TARGET", &triple)])
            .envs([
                ("CARGO_CFG_TARGET_ABI", ""),
                ("CARGO_CFG_TARGET_ARCH", ARCH),
                ("CARGO_CFG_TARGET_ENDIAN", "little"),
                ("CARGO_CFG_TARGET_ENV", "gnu"),
                ("CARGO_CFG_TARGET_FAMILY", "unix"),
                ("CARGO_CFG_TARGET_OS", "linux"),
                ("CARGO_CFG_TARGET_POINTER_WIDTH", "64"),
                ("CARGO_CFG_TARGET_VENDOR", "unknown"),
                ("CARGO_CFG_UNIX", ""),
                ("CARGO_ENCODED_RUSTFLAGS", ""),
            ]);
        let script = Self {
            command,
            package_name: field("name")?.to_owned(),
            build_dir: build_dir.to_owned(),
            jobs: process::cores(),
        };
        Ok(script.profile(Profile::Debug))
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn profile(self, profile: Profile) -> Self {
        let (name, opt_level, debug) = match profile {
            Profile::Debug => ("debug", "0", "true"),
            Profile::Release => ("release", "3", "false"),
        };
        self.env("PROFILE", name).env("OPT_LEVEL", opt_level).env("DEBUG", debug)
    }

    pub fn features(mut self, features: &[&str]) -> Self {
        for feature in features {
            let name = feature.to_uppercase().replace('-', "_");
            self.command.env(format!("CARGO_FEATURE_{name}"), "1");
        }
        self.env("CARGO_CFG_FEATURE", features.join(","))
    }

    /// Cargo's `-j`.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs, ..self }
    }

    /// Lets opsmith rewrite the package's lock as it builds, as a kernel author does.
    pub fn relocking(mut self) -> Self {
        self.command.env("OPSMITH_RELOCK", &self.package_name);
        self
    }

    pub fn run(mut self) -> Result<Finished> {
        let [out_dir, stdout, stderr] =
            ["out", "output", "stderr"].map(|name| self.build_dir.join(name));
        files::create_dir(&out_dir)?;

        // The script itself holds the first slot.
        let jobserver = jobserver::Client::new(self.jobs - 1)?;
        jobserver.configure(&mut self.command);
        self.command
            .env("NUM_JOBS", self.jobs.to_string())
            .stdout(File::create(&stdout)?)
            .stderr(File::create(&stderr)?);

        let program = self.command.get_program().display().to_string();
        let start = Instant::now();
        let mut child = self.command.spawn().with_context(|| format!("cannot start {program}"))?;
        let pid = Pid::from_raw(child.id().try_into()?);
        // Leave the script unreaped for a moment, so that its CPU accounts can still be read.
        waitid(Id::Pid(pid), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT)?;
        let seconds = start.elapsed().as_secs_f64();
        let compiler_seconds = cpu_seconds_of_children(pid)?;
        let status = child.wait()?;

        let directives = files::read_text(&stdout)?;
        ensure!(
            status.success(),
            "{program} ended with {status}\n{directives}{}",
            files::read_text(&stderr)?
        );
        Ok(Finished { seconds, compiler_seconds, directives, out_dir })
    }
}

impl Finished {
    /// The values of one directive, in either of Cargo's spellings.
    pub fn values(&self, directive: &str) -> impl Iterator<Item = &str> {
        self.directives.lines().filter_map(move |line| {
            let (key, value) = line.strip_prefix("cargo:")?.split_once('=')?;
            (key.trim_start_matches(':') == directive).then_some(value)
        })
    }
}

/// The CPU time of all the children that a process has waited for.
pub fn cpu_seconds_of_children(pid: Pid) -> Result<f64> {
    /// Where `cutime` and `cstime` lie among the fields after the program's name; see proc(5).
    const CHILDREN_TIMES: usize = 13;

    let stat = files::read_text(Path::new(&format!("/proc/{pid}/stat")))?;
    let (_, fields) = stat.rsplit_once(") ").context("unexpected process status")?;
    let times = fields.split(' ').skip(CHILDREN_TIMES).take(2);
    let ticks: f64 = times.map(str::parse::<f64>).sum::<Result<_, _>>()?;
    let ticks_per_second = sysconf(SysconfVar::CLK_TCK)?.context("no clock tick")?;
    Ok(ticks / ticks_per_second as f64)
}
