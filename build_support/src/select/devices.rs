//! Asks the build machine which GPUs and drivers it has.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::arch::{Capability, Gfx};
use crate::base::env::Env;
use crate::base::files;
use crate::base::process::{self, Invocation};
use crate::base::version::Version;

/// A healthy driver answers within seconds; a broken one never does.
const PATIENCE: Duration = Duration::from_secs(10);

/// WSL keeps its copy off `PATH`.
const SMI: [&str; 2] = ["nvidia-smi", "/usr/lib/wsl/lib/nvidia-smi"];

/// The NVIDIA GPUs present, or what each probe said instead.
pub type Detected = Result<Vec<Capability>, Vec<String>>;

/// The probes for NVIDIA GPUs, in the order to try them.
pub fn cuda_probes(device_query: Option<PathBuf>) -> Vec<Invocation> {
    let smi = SMI
        .map(|smi| Invocation::new(smi).args(["--query-gpu=compute_cap", "--format=csv,noheader"]));
    // Jetson has no nvidia-smi.
    smi.into_iter().chain(device_query.map(Invocation::new)).collect()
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
    match entries.map(str::parse).collect::<Result<Vec<_>, _>>() {
        Ok(mut gpus) if !gpus.is_empty() => {
            gpus.sort();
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

/// The AMD GPUs that the kernel's driver lists under `topology`.
pub fn rocm_gpus(topology: &Path) -> Vec<Gfx> {
    let gpu = |node: &PathBuf| {
        let properties = std::fs::read_to_string(node.join("properties")).ok()?;
        let number = Version::after("gfx_target_version", &properties)?.major;
        format!("gfx{}{:x}{:x}", number / 10000, number / 100 % 100, number % 100)
            .parse()
            .ok()
            .filter(|_| number > 0)
    };
    let mut gpus: Vec<_> = files::entries(topology).iter().filter_map(gpu).collect();
    gpus.sort();
    gpus.dedup();
    gpus
}

pub const ROCM_TOPOLOGY: &str = "/sys/class/kfd/kfd/topology/nodes";

/// The newest Vulkan version among the installed drivers, if there is a device for them.
pub fn vulkan() -> Option<Version> {
    let has_gpu = files::entries(Path::new("/dev/dri"))
        .iter()
        .any(|node| files::name(node).starts_with("renderD"));
    let manifests =
        ["/etc/vulkan/icd.d", "/usr/share/vulkan/icd.d"].map(|dir| files::entries(Path::new(dir)));
    let version = |manifest: &PathBuf| {
        jzon::parse(&std::fs::read_to_string(manifest).ok()?).ok()?["ICD"]["api_version"]
            .as_str()?
            .parse()
            .ok()
    };
    manifests.iter().flatten().filter(|_| has_gpu).filter_map(version).max()
}
