//! Turns the plan's `[export]` into values for Cargo's `links` metadata.

use crate::lock::roots::Roots;
use crate::plan::{Export, Plan};
use crate::sys::collections::Map;
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};

/// Whether Cargo passes this package's metadata on to its dependents.
pub fn has_links(env: &Env) -> bool {
    env.unwatched("CARGO_MANIFEST_LINKS").is_some()
}

/// The value of each exported key.
pub fn values(plan: &Plan, roots: &Roots, env: &Env) -> Result<Map<String, String>> {
    if !plan.exports.is_empty() && !has_links(env) {
        return Err(Error::new("`[export]` reaches no dependent, since Cargo.toml has no `links`")
            .help(format!("add `links = \"{}\"` under `[package]`", plan.package.name)));
    }
    let mut values = Map::new();
    for (key, export) in &plan.exports {
        let value = match export {
            Export::Text(text) => text.clone(),
            Export::Path(path) => {
                let place = roots.on_disk(path)?;
                if !place.exists() {
                    let place = place.display();
                    return Err(Error::new(format!(
                        "the exported path `{path}` is not at {place}"
                    ))
                    .help(format!("correct `export.{key}`")));
                }
                place.display().to_string()
            }
        };
        values.insert(key.clone(), value);
    }
    Ok(values)
}
