//! Includes such as `a/../b.h`, which the lock resolves from their text alone, as `b.h`.
//!
//! A compiler asks the file system instead, where `..` after a link leads to the parent of the
//! link's target. `cargo package` replaces links with copies, so such an include would mean one file
//! here and another in the published crate. opsmith refuses such an include.

use std::path::Path;

use super::roots::Roots;
use crate::plan::SourcePath;
use crate::sys::error::{Error, Result};

/// Follows `name` from `dir`, and says whether every folder on its way exists.
pub fn follow(roots: &Roots, dir: &SourcePath, name: &str) -> Result<bool> {
    let Some(spelled) = dir.join(name).filter(|_| name.contains("..")) else { return Ok(true) };
    let (Ok(start), Ok(spelled)) = (roots.on_disk(dir), roots.on_disk(&spelled)) else {
        return Ok(true);
    };
    let real = |path: &Path| dunce::canonicalize(path).ok();
    let taken = start.join(name);
    if !taken.parent().is_some_and(Path::is_dir) {
        return Ok(false);
    }
    if real(&taken) == real(&spelled) {
        return Ok(true);
    }
    let describe = |path| real(path).map_or("nothing".into(), |path| path.display().to_string());
    Err(Error::new(format!("the include {name:?} in {dir} leaves a linked folder through `..`"))
        .details([
            format!("through the link it means {}", describe(&taken)),
            format!("in a copy of the package it means {}", describe(&spelled)),
        ])
        .help("name the link's target in the plan, as a path in the package or as a `[tree.NAME]`"))
}
