//! The published crates that opsmith is tried on, and how to get them.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use opsmith::tool::NvccCall;

use crate::{files, process, repository};

pub struct Crate {
    pub name: &'static str,
    pub version: &'static str,
    /// The features that turn on all of its kernels.
    pub features: &'static [&'static str],
    /// The features without which it has no kernels.
    pub fewest_features: &'static [&'static str],
    /// The compute capabilities at which its plan is held against its own build script.
    pub capabilities: &'static [&'static str],
    /// Text to replace in `src/lib.rs`, and its replacement.
    pub lib_patch: Option<(&'static str, &'static str)>,
    pub uses_cutlass: bool,
    /// The units to compile when all of them would take hours.
    pub sample: Option<&'static [&'static str]>,
}

pub const CANDLE_KERNELS: Crate = Crate {
    name: "candle-kernels",
    version: "0.11.1",
    features: &["cutile"],
    fewest_features: &[],
    capabilities: &["75", "80", "90"],
    lib_patch: Some((
        "mod ptx {\n    include!(concat!(env!(\"OUT_DIR\"), \"/ptx.rs\"));\n}",
        "include!(concat!(env!(\"OUT_DIR\"), \"/operators.rs\"));",
    )),
    uses_cutlass: false,
    sample: None,
};

const MISTRALRS_QUANT: Crate = Crate {
    name: "mistralrs-quant",
    version: "0.8.1",
    features: &["cuda"],
    fewest_features: &["cuda"],
    capabilities: &["75", "80", "90"],
    lib_patch: None,
    uses_cutlass: false,
    sample: None,
};

const CANDLE_FLASH_ATTN: Crate = Crate {
    name: "candle-flash-attn",
    version: "0.11.1",
    features: &[],
    fewest_features: &[],
    capabilities: &["80", "90"],
    lib_patch: None,
    uses_cutlass: true,
    sample: Some(&[
        "kernels/flash_fwd_hdim32_bf16_causal_sm80.cu",
        "kernels/flash_fwd_hdim32_fp16_causal_sm80.cu",
    ]),
};

pub const ALL: &[Crate] = &[CANDLE_KERNELS, MISTRALRS_QUANT, CANDLE_FLASH_ATTN];

/// Tells opsmith, and this program, where CUTLASS is.
pub const CUTLASS_VARIABLE: &str = "OPSMITH_TREE_CUTLASS";
/// Where opsmith shows CUTLASS to nvcc, relative to the package.
pub const CUTLASS_IN_PACKAGE: &str = ".trees/cutlass";
const CUTLASS_WHEEL: &str = "nvidia-cutlass==4.2.0.0";

impl Crate {
    /// The crates with these names, or all of them if none is named.
    pub fn select(names: &[String]) -> Result<Vec<&'static Self>> {
        crate::choose(ALL, names, |it| it.name)
    }

    pub fn fetch(&self) -> Result<PathBuf> {
        fetch(self.name, self.version)
    }
}

/// A crate as published, in Cargo's download folder: to read, not to change.
pub fn fetch(name: &str, version: &str) -> Result<PathBuf> {
    let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let unpacked = cargo_home
        .or_else(|| Some(env::home_dir()?.join(".cargo")))
        .context("set CARGO_HOME")?
        .join("registry/src");
    let find =
        || -> Result<_> { Ok(files::matching(&unpacked, &format!("*/{name}-{version}"))?.pop()) };
    if find()?.is_none() {
        // Unlike `cargo fetch`, this leaves the crate's hundreds of dependencies alone.
        process::run(Command::new("cargo").arg("info").arg(format!("{name}@{version}")))?;
    }
    let folder = find()?.with_context(|| format!("cargo did not unpack {name} {version}"))?;
    Ok(unpacked.join(folder))
}

/// The same call with the CUTLASS at `root` moved to [`CUTLASS_IN_PACKAGE`].
pub fn relocate_cutlass(call: NvccCall, root: &Path) -> NvccCall {
    let root = root.to_string_lossy();
    let flags = call.flags.iter().map(|flag| flag.replace(&*root, CUTLASS_IN_PACKAGE));
    NvccCall { flags: flags.collect(), ..call }
}

/// The root of CUTLASS: where the user says it is, or else NVIDIA's wheel, which needs no git.
pub fn fetch_cutlass() -> Result<PathBuf> {
    if let Some(root) = env::var_os(CUTLASS_VARIABLE) {
        return Ok(std::path::absolute(root)?);
    }
    let wheel = repository::work_dir("cutlass");
    let root = wheel.join("cutlass_library/source");
    if !root.exists() {
        let install = ["-m", "pip", "install", "--no-deps", "--no-compile", CUTLASS_WHEEL];
        process::run(Command::new("python3").args(install).arg("--target").arg(&wheel))?;
    }
    Ok(root)
}
