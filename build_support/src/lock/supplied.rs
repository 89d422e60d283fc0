//! What a build takes that the lock does not hold: files of supplied trees, and computed defines.
//!
//! The lock is made from a survey that treats every supplied tree as empty. So no change to a
//! supplied tree can outdate the lock. A build surveys again with the supplied trees in view, and
//! [`check_reach`] requires that this second survey reaches no further file outside those trees.

use super::roots::Roots;
use super::survey::Survey;
use crate::plan::{Operator, SourcePath};
use crate::sys::digest::Digest;
use crate::sys::document::quoted_list;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::text::{count, decode_source};

/// Fails if a supplied file leads to a file that is neither supplied nor locked.
pub fn check_reach(operator: &Operator, survey: &Survey) -> Result<()> {
    let mut unlocked = Vec::new();
    for path in survey.files.keys() {
        if !operator.is_supplied(path) && !survey.for_lock().files.contains_key(path) {
            unlocked.push(path);
        }
    }
    if unlocked.is_empty() {
        return Ok(());
    }
    let (name, files) = (&operator.name, count(unlocked.len(), "file"));
    Err(Error::new(format!(
        "the supplied files of operator `{name}` include {files} outside the lock"
    ))
    .details(&unlocked)
    .help("locking does not look into supplied trees, so list such files under `headers`"))
}

/// Fails if the bindings could depend on a computed define, since they were generated without it.
pub fn check_defines(operator: &Operator, survey: &Survey, roots: &Roots) -> Result<()> {
    if operator.computed_defines.is_empty() {
        return Ok(());
    }
    for path in &survey.bindings {
        let text = decode_source(&files::read_source(&roots.on_disk(path)?)?);
        for define in &operator.computed_defines {
            let name = define.name().split('(').next().unwrap_or_default();
            if text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name) {
                return Err(Error::new(format!(
                    "build.rs defines `{name}`, which the bindings of `{}` would not see",
                    operator.name
                ))
                .details([format!("{path} names it, and is read when the bindings are made")])
                .help("use the macro only in files that the bindings header does not include"));
            }
        }
    }
    Ok(())
}

/// The supplied files that the operator reaches.
pub fn reached(operator: &Operator, survey: &Survey) -> Vec<SourcePath> {
    let mut paths = Vec::new();
    for path in survey.files.keys() {
        if operator.is_supplied(path) {
            paths.push(path.clone());
        }
    }
    paths
}

/// One digest of the operator's computed defines and supplied files. `None` if it takes neither.
pub fn digest(operator: &Operator, survey: &Survey) -> Option<Digest> {
    if operator.supplied_trees.is_empty() && operator.computed_defines.is_empty() {
        return None;
    }
    let mut text = quoted_list(&operator.computed_defines);
    for path in &reached(operator, survey) {
        text += &format!("\n{}  {path}", survey.files[path].sha256);
    }
    Some(Digest::of(text))
}
