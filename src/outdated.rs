//! Finds the lock's outdated bundles, which no build can use any more.

use opsmith::resolver::Manifest;
use opsmith::tool::{BUNDLE_FORMAT, Lock, LockedBundle, count, list};

use crate::ui;

/// Whether the bundle was built from the sources, settings and bindings that are locked now.
pub fn is_current(bundle: &LockedBundle, lock: &Lock) -> bool {
    let built = Manifest::of_locked(bundle).ok().zip(lock.operators.get(&bundle.operator));
    built.is_some_and(|(manifest, operator)| {
        manifest.format == BUNDLE_FORMAT
            && manifest.plan_digest == operator.digest
            && manifest.bindings_digest == operator.bindings.map(|bindings| bindings.digest)
    })
}

/// The ids of the bundles that are not current.
pub fn ids(lock: &Lock) -> Vec<&str> {
    let outdated = lock.bundles.iter().filter(|bundle| !is_current(bundle, lock));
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
