//! Finds the lock's outdated bundles, which no build can use any more.

use opsmith::tool::{Lock, count, is_current_bundle, list};

use crate::ui;

/// The ids of the bundles that are not current.
pub fn ids(lock: &Lock) -> Vec<&str> {
    let outdated = lock.bundles.iter().filter(|bundle| !is_current_bundle(bundle, lock));
    outdated.map(|bundle| bundle.id.as_str()).collect()
}

pub fn warn_of(ids: &[&str]) {
    if !ids.is_empty() {
        ui::warn(format!(
            "builds will pass over {} made from an earlier lock: {}\n\
             help: `cargo opsmith pack` makes new ones, and `cargo opsmith pack --prune` drops these",
            count(ids.len(), "bundle"),
            list(ids)
        ));
    }
}
