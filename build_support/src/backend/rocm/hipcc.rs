//! Finds hipcc and the HIP runtime.

use std::path::{Path, PathBuf};

use super::gfx::Gfx;
use crate::cache::Cache;
use crate::cargo::Target;
use crate::engine::toolchain::Toolchain;
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::process::Invocation;

pub const FLAGS: &str = "HIPCC_COMPILE_FLAGS_APPEND";

/// The other variables that change what hipcc makes.
const VARIABLES: &[&str] = &[
    "HIP_CLANG_PATH",
    "HIP_CLANG_HCC_COMPAT_MODE",
    "HIP_PATH",
    "HIP_ROCCLR_HOME",
    "HSA_PATH",
    "ROCM_PATH",
    "HIP_DEVICE_LIB_PATH",
    "DEVICE_LIB_PATH",
];

/// Programs that lie beside hipcc or its clang, and that preprocessing does not show.
const HELPERS: [&str; 5] = ["hipcc.pl", "hipcc.bin", "hipvars.pm", "lld", "clang-offload-bundler"];

/// `None` if there is no hipcc. A variable that points at none is an error.
pub fn locate(env: &Env) -> Result<Option<PathBuf>> {
    for (variable, below) in
        [("HIPCC", None), ("HIP_PATH", Some("bin/hipcc")), ("ROCM_PATH", Some("bin/hipcc"))]
    {
        let Some(value) = env.path(variable) else { continue };
        let found = env.which(below.map_or(value.to_owned(), |below| value.join(below)));
        let error = Error::new(format!("{variable}={} does not lead to hipcc", value.display()));
        return found.map(Some).ok_or(error.help(format!("correct {variable}, or unset it")));
    }
    Ok(env.which("hipcc").or_else(|| env.which("/opt/rocm/bin/hipcc")))
}

pub fn not_found() -> Error {
    Error::new("hipcc was not found")
        .or_kind(crate::ErrorKind::NoToolkit)
        .help("install ROCm, or set ROCM_PATH or HIPCC")
}

pub struct Tools {
    pub hipcc: Invocation,
    pub toolchain: Toolchain,
}

impl Tools {
    /// hipcc wants an architecture even to describe itself, or it looks for a GPU.
    pub fn probe(
        hipcc: PathBuf,
        gfx: &Gfx,
        env: &Env,
        target: &Target,
        cache: &Cache,
    ) -> Result<Self> {
        let mut hipcc = Invocation::new(hipcc)
            .args(target.is_foreign().then(|| format!("--target={}", target.triple)));
        hipcc.env.push(("HIP_PLATFORM".into(), "amd".into()));
        let mut probe =
            hipcc.clone().args([&format!("--offload-arch={gfx}"), "--cuda-device-only", "-xhip"]);
        probe.env.push((FLAGS.into(), String::new()));
        let mut toolchain = Toolchain::of_compiler(&probe, env, cache)?;
        let mut helpers = Vec::new();
        for tool in &toolchain.tools {
            if let Ok(program) = dunce::canonicalize(tool) {
                helpers.extend(HELPERS.map(|name| program.with_file_name(name)));
            }
        }
        toolchain.add_tools("ROCm", helpers, cache)?;
        toolchain.add_flag_variables(env, &[FLAGS])?;
        toolchain.add_variables(env, VARIABLES);
        Ok(Self { hipcc, toolchain })
    }
}

/// Where ROCm's own installer puts the runtime. Distributions use the system's folders.
pub fn library_dir(hipcc: &Path) -> Option<PathBuf> {
    installed_dir(hipcc, "lib", "libamdhip64.so")
}

pub fn include_dir(hipcc: &Path) -> Option<PathBuf> {
    installed_dir(hipcc, "include", "hip")
}

fn installed_dir(hipcc: &Path, name: &str, holding: &str) -> Option<PathBuf> {
    let dir = dunce::canonicalize(hipcc).ok()?.parent()?.with_file_name(name);
    dir.join(holding).exists().then_some(dir)
}
