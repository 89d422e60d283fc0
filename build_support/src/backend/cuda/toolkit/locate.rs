//! Where nvcc is.

use std::path::{Path, PathBuf};

use super::NVCC;
use crate::sys::collections::{CollectVec, sort};
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::version::Version;

/// An nvcc, and what led to it.
pub struct Located {
    pub nvcc: PathBuf,
    /// Its path before links were followed.
    pub found_at: PathBuf,
    pub found_by: String,
}

/// `None` if there is no toolkit. A variable that points at none is an error.
pub fn locate(env: &Env) -> Result<Option<Located>> {
    let located = |nvcc: PathBuf, found_by: &str| Located {
        nvcc: resolve_link(nvcc.clone()),
        found_at: nvcc,
        found_by: found_by.to_owned(),
    };
    for variable in ["NVCC", "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"] {
        let Some(value) = env.path(variable) else { continue };
        let nvcc = if variable == "NVCC" { value.to_owned() } else { value.join("bin").join(NVCC) };
        let found = env.which(&nvcc).ok_or_else(|| {
            Error::new(format!("{variable}={} does not lead to nvcc", value.display()))
                .details([format!("there is no program at {}", nvcc.display())])
                .help(format!("correct {variable}, or unset it"))
        })?;
        return Ok(Some(located(found, variable)));
    }
    let among = |roots: Vec<PathBuf>, found_by| {
        let nvcc = roots.iter().find_map(|root| env.which(root.join("bin").join(NVCC)));
        nvcc.map(|nvcc| located(nvcc, found_by))
    };
    let on_path = env.which(NVCC).map(|nvcc| located(nvcc, "PATH"));
    Ok(on_path
        .or_else(|| among(usual_places(), "its usual place"))
        .or_else(|| among(installed(env), "`cargo opsmith toolkit install`")))
}

pub fn not_found() -> Error {
    Error::new("no CUDA toolkit was found")
        .or_kind(crate::ErrorKind::NoToolkit)
        .details(["looked at NVCC, CUDA_HOME, CUDA_PATH, CUDA_ROOT, PATH and the usual places"])
        .help("set CUDA_HOME to a toolkit, or run `cargo opsmith toolkit install`")
        .help("to check or document the crate without one, set OPSMITH_SKIP=1")
}

/// The toolkits that `cargo opsmith toolkit install` put down, newest first.
pub fn installed(env: &Env) -> Vec<PathBuf> {
    env.toolkits_dir().map(|dir| newest_first(&dir, "")).unwrap_or_default()
}

/// The release of the toolkit at `root`, if `cargo opsmith toolkit install` put it there.
pub fn installed_as(root: &Path, env: &Env) -> Option<Version> {
    let root = dunce::canonicalize(root).ok()?;
    for other in installed(env) {
        if dunce::canonicalize(&other).ok().as_ref() == Some(&root) {
            return files::name(&other).parse().ok();
        }
    }
    None
}

fn usual_places() -> Vec<PathBuf> {
    if cfg!(windows) {
        return newest_first(Path::new(r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA"), "v");
    }
    let mut places = vec![PathBuf::from("/usr/local/cuda"), PathBuf::from("/opt/cuda")];
    places.extend(newest_first(Path::new("/usr/local"), "cuda-"));
    places
}

fn newest_first(dir: &Path, prefix: &str) -> Vec<PathBuf> {
    let versioned = |path: PathBuf| {
        Some((files::name(&path).strip_prefix(prefix)?.parse::<Version>().ok()?, path))
    };
    let mut found = files::entries(dir).into_iter().filter_map(versioned).collect_vec();
    sort(&mut found);
    found.into_iter().rev().map(|(_, path)| path).collect_vec()
}

/// nvcc finds its toolkit beside the name that it was started by, so a link must be followed,
/// unless it leads to a wrapper such as ccache that goes by that name.
fn resolve_link(nvcc: PathBuf) -> PathBuf {
    dunce::canonicalize(&nvcc).ok().filter(|real| real.ends_with(NVCC)).unwrap_or(nvcc)
}
