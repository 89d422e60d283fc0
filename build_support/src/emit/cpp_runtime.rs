//! Which C++ standard library a program links, and how.

use std::path::{Path, PathBuf};

use super::directives::{Directives, Linkage};
use crate::cargo::Target;
use crate::product::Layout;
use crate::resolve::host;
use crate::resolve::machine::Machine;
use crate::sys::env::Env;
use crate::sys::error::{Error, IoContext, Result};
use crate::sys::files;

const GNU: &str = "stdc++";

/// Links the library for the code of `compilers`. It reads `CXXSTDLIB` and `CXXSTDLIB_STATIC` as the `cc` crate does.
pub fn link(
    compilers: &[&Path],
    layout: &Layout,
    machine: &Machine,
    out: &mut Directives,
) -> Result<()> {
    let Machine { env, target, .. } = machine;
    let variable = first_set("CXXSTDLIB", machine);
    let is_static =
        matches!(first_set("CXXSTDLIB_STATIC", machine), Some(name) if env.is_on(&name));
    let library = match &variable {
        Some(name) => env.text(name),
        None => usual(target).map(str::to_owned),
    };
    let Some(library) = library else { return Ok(()) };

    let newer = if library.ends_with(GNU) { newer_than_linker(compilers, machine) } else { None };
    let archive = newer.and_then(|compiler| find(compiler, "libstdc++.a", env));
    if let Some(archive) = &archive {
        // The archive is copied, because its folder also holds a libgcc that must not be linked.
        let copy = layout.libraries.join(files::name(archive));
        std::fs::copy(archive, &copy).doing("copy", archive)?;
        out.watch(archive);
    } else if let Some(compiler) = newer
        && variable.is_none()
    {
        let (compiler, triple) =
            (compiler.display(), target.triple.to_uppercase().replace('-', "_"));
        return Err(Error::new(format!(
            "{compiler} needs a newer libstdc++ than Rust's linker has, and has no static one"
        ))
        .help(format!(
            "install its libstdc++.a, or link with it: set CARGO_TARGET_{triple}_LINKER={compiler}"
        )));
    }
    match library.split_once('=') {
        // rustc would bundle a static library, but does not know the compiler's folders.
        Some(("static", name)) => out.link(Linkage::StaticAtTheEnd, name),
        Some(_) => out.link_as_written(&library),
        None if is_static || target.static_crt || archive.is_some() => {
            out.link(Linkage::StaticAtTheEnd, library);
        }
        None => out.link(Linkage::Shared, library),
    }
    Ok(())
}

/// The first spelling of the variable `name` that is set. An empty variable counts too.
fn first_set(name: &str, Machine { env, target, .. }: &Machine) -> Option<String> {
    let mut first = None;
    for spelling in host::spellings(name, target) {
        env.watch(&spelling);
        if first.is_none() && env.names().any(|set| *set == spelling) {
            first = Some(spelling);
        }
    }
    first
}

/// The library that the target's compilers use, if it must be named.
fn usual(target: &Target) -> Option<&'static str> {
    match target.os.as_str() {
        _ if target.is_msvc() => None,
        "macos" | "ios" | "freebsd" | "openbsd" => Some("c++"),
        "android" => Some("c++_shared"),
        _ => Some(GNU),
    }
}

/// The compiler with the newest libstdc++, if that library is newer than the one of Rust's linker.
/// The compiler's code could link against the older library and then crash. Linking the newer shared
/// library is no remedy, because the loader would not find it.
fn newer_than_linker<'a>(compilers: &[&'a Path], machine: &Machine) -> Option<&'a Path> {
    let Machine { env, target, .. } = machine;
    let linker = match env.unwatched("RUSTC_LINKER") {
        Some(linker) => env.which(linker)?,
        None => env.which_helper("cc").filter(|_| !target.is_cross())?,
    };
    // The symbolic link leads to a file such as libstdc++.so.6.0.30.
    let release = |compiler: &Path| -> Option<u32> {
        files::name(&find(compiler, "libstdc++.so.6", env)?).rsplit('.').next()?.parse().ok()
    };
    let mut newest = None;
    for &compiler in compilers {
        if !is_twin(compiler, &linker) {
            newest = newest.max(Some((release(compiler), compiler)));
        }
    }
    let (newest, compiler) = newest?;
    (newest? > release(&linker)?).then_some(compiler)
}

fn find(compiler: &Path, library: &str, env: &Env) -> Option<PathBuf> {
    dunce::canonicalize(host::find_library(compiler, library, env)?).ok()
}

/// Whether two programs are one GCC's `gcc` or `g++`, behind any links.
fn is_twin(compiler: &Path, linker: &Path) -> bool {
    let real = |path| Some(dunce::canonicalize(path).ok()?.to_str()?.replace("g++", "gcc"));
    real(compiler) == real(linker)
}
