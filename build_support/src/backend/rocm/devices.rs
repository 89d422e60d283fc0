//! Asks the kernel's driver which AMD GPUs the build machine has.

use std::path::{Path, PathBuf};

use super::gfx::Gfx;
use crate::sys::collections::{CollectVec, sort};
use crate::sys::files;
use crate::sys::version::Version;

/// The AMD GPUs that the kernel's driver lists under `topology`.
pub fn gpus(topology: &Path) -> Vec<Gfx> {
    let gpu = |node: &PathBuf| {
        let properties = std::fs::read_to_string(node.join("properties")).ok()?;
        let number = Version::after("gfx_target_version", &properties)?.major;
        format!("gfx{}{:x}{:x}", number / 10000, number / 100 % 100, number % 100)
            .parse()
            .ok()
            .filter(|_| number > 0)
    };
    let mut gpus = files::entries(topology).iter().filter_map(gpu).collect_vec();
    sort(&mut gpus);
    gpus.dedup();
    gpus
}

pub const TOPOLOGY: &str = "/sys/class/kfd/kfd/topology/nodes";
