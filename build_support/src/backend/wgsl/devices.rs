//! Asks the build machine which version of Vulkan it has.

use std::path::{Path, PathBuf};

use crate::sys::files;
use crate::sys::version::Version;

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
