//! Asks the build machine which NVIDIA GPUs and driver it has.

use std::path::PathBuf;
use std::time::Duration;

use super::arch::Capability;
use crate::sys::collections::{CollectVec, sort};
use crate::sys::env::Env;
use crate::sys::process::{self, Invocation};
use crate::sys::version::Version;

/// A healthy driver answers within seconds; a broken one never does.
const PATIENCE: Duration = Duration::from_secs(10);

/// WSL keeps its copy off `PATH`.
const SMI: [&str; 2] = ["nvidia-smi", "/usr/lib/wsl/lib/nvidia-smi"];

/// The NVIDIA GPUs present, or what each probe said instead.
pub type Detected = Result<Vec<Capability>, Vec<String>>;

/// The probes for NVIDIA GPUs, in the order to try them.
pub fn cuda_probes(device_query: Option<PathBuf>) -> Vec<Invocation> {
    let mut probes = Vec::new();
    for smi in SMI {
        probes
            .push(Invocation::new(smi).args(["--query-gpu=compute_cap", "--format=csv,noheader"]));
    }
    // Jetson has no nvidia-smi.
    probes.extend(device_query.map(Invocation::new));
    probes
}

pub fn cuda_gpus(probes: &[Invocation], env: &Env) -> Detected {
    let mut failures = Vec::new();
    for probe in probes {
        match ask_for_gpus(probe, env) {
            Ok(gpus) => return Ok(gpus),
            Err(failure) => failures.push(failure),
        }
    }
    Err(failures)
}

fn ask_for_gpus(probe: &Invocation, env: &Env) -> Result<Vec<Capability>, String> {
    let name = probe.program.display();
    let program =
        env.which_helper(&probe.program).ok_or_else(|| format!("{name} was not found"))?;
    let output = process::ask(Invocation { program, ..probe.clone() }.command(env), PATIENCE);
    let output = output.map_err(|error| error.message().to_owned())?;
    let entries = output.split([',', '\n']).map(str::trim).filter(|entry| !entry.is_empty());
    match entries.map(str::parse).try_collect_vec() {
        Ok(mut gpus) if !gpus.is_empty() => {
            sort(&mut gpus);
            gpus.dedup();
            Ok(gpus)
        }
        _ => {
            Err(format!("{name} printed {:?}", output.trim().chars().take(120).collect::<String>()))
        }
    }
}

/// The newest CUDA release that the driver supports.
pub fn cuda_driver(env: &Env) -> Option<Version> {
    let smi = SMI.into_iter().find_map(|smi| env.which_helper(smi))?;
    let banner = process::ask(Invocation::new(smi).command(env), PATIENCE).ok()?;
    Version::after("CUDA Version", &banner).or_else(|| Version::after("CUDA UMD Version", &banner))
}
