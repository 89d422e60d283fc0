//! How much memory compilers may use, within the machine's and the container's limits.

use std::fs;
use std::path::Path;

use crate::sys::env::Env;
use crate::sys::error::Result;

pub struct Memory {
    /// For all steps together, in bytes.
    budget: u64,
    at_start: Option<u64>,
}

impl Memory {
    pub fn new(env: &Env) -> Result<Self> {
        let at_start = available(Path::new("/"));
        Ok(Self { budget: env.size("OPSMITH_MEMORY")?.or(at_start).unwrap_or(u64::MAX), at_start })
    }

    /// A budget that takes no notice of the machine.
    #[cfg(test)]
    pub fn fixed(budget: u64) -> Self {
        Self { budget, at_start: None }
    }

    /// The bytes left for one more step, if the running steps grow to `promised` bytes in total.
    pub fn room(&self, promised: u64) -> u64 {
        // Other build scripts and rustc take memory too.
        let free_now = self.at_start.and_then(|_| available(Path::new("/")));
        self.budget.saturating_sub(promised).min(free_now.unwrap_or(u64::MAX))
    }

    /// How far free memory has fallen since the build started.
    pub fn used(&self) -> u64 {
        self.at_start
            .zip(available(Path::new("/")))
            .map_or(0, |(before, now)| before.saturating_sub(now))
    }
}

/// The files of each cgroup version: the limit, the usage, and the statistic for what can be reclaimed.
const V2: [&str; 3] = ["memory.max", "memory.current", "inactive_file"];
const V1: [&str; 3] = ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"];

/// The bytes that are free under Linux's `/proc` and `/sys` below `root`.
pub fn available(root: &Path) -> Option<u64> {
    let mut free =
        field(&root.join("proc/meminfo"), "MemAvailable:").map(|kibibytes| kibibytes << 10);
    for line in fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default().lines() {
        let Some((_, rest)) = line.split_once(':') else { continue };
        let (mount, files, group) = match rest.split_once(":/") {
            Some(("", group)) => ("sys/fs/cgroup", V2, group),
            Some((controllers, group)) if format!(",{controllers},").contains(",memory,") => {
                ("sys/fs/cgroup/memory", V1, group)
            }
            _ => continue,
        };
        // The limit of every ancestor applies. Inside a container, the top group is the container's own.
        for group in Path::new(group).ancestors() {
            if let Some(room) = headroom(&root.join(mount).join(group), files) {
                free = Some(room.min(free.unwrap_or(room)));
            }
        }
    }
    free
}

fn headroom(group: &Path, [limit, usage, reclaimable]: [&str; 3]) -> Option<u64> {
    let (limit, usage) = (field(&group.join(limit), "")?, field(&group.join(usage), "")?);
    let reclaimable = field(&group.join("memory.stat"), reclaimable).unwrap_or(0);
    Some(limit.saturating_sub(usage.saturating_sub(reclaimable)))
}

/// The number after `label` at the start of a line.
fn field(file: &Path, label: &str) -> Option<u64> {
    for line in fs::read_to_string(file).ok()?.lines() {
        if let Some(rest) = line.strip_prefix(label) {
            return rest.split_whitespace().next()?.parse().ok();
        }
    }
    None
}
