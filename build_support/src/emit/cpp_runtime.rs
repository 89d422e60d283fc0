//! Which C++ standard library a program links, and how.

use std::path::{Path, PathBuf};

use super::directives::{Directives, Linkage};
use crate::base::error::{IoContext, Result};
use crate::base::files;
use crate::base::package::Target;
use crate::base::process::{self, Invocation, PATIENCE};
use crate::product::Layout;
use crate::select::host::spellings;
use crate::select::machine::Machine;

const GNU: &str = "stdc++";

/// Links the library for the code of `compilers`. It reads `CXXSTDLIB` and `CXXSTDLIB_STATIC` as the `cc` crate does.
pub fn link(
    compilers: &[&Path],
    layout: &Layout,
    machine: &Machine,
    out: &mut Directives,
) -> Result<()> {
    let Machine { env, target, .. } = machine;
    // A variable counts even if it is empty, which asks for no library.
    let first_set = |name| {
        let spellings = spellings(name, target);
        spellings.iter().for_each(|spelling| env.watch(spelling));
        spellings.into_iter().find(|spelling| env.names().any(|set| set == spelling))
    };
    let named = first_set("CXXSTDLIB").map(|variable| env.text(&variable));
    let is_static = first_set("CXXSTDLIB_STATIC").is_some_and(|variable| env.is_on(&variable));
    let Some(library) = named.unwrap_or(usual(target).map(str::to_owned)) else { return Ok(()) };

    let newer =
        if library.ends_with(GNU) { newer_than_the_linkers(compilers, machine) } else { None };
    if let Some(archive) = &newer {
        // Its own folder also holds a libgcc, which is not for the linker to take.
        let copy = layout.libraries.join(files::name(archive));
        std::fs::copy(archive, &copy).doing("copy", archive)?;
        out.watch(archive);
    }
    match library.split_once('=') {
        // rustc would bundle a static library, but does not know the compiler's folders.
        Some(("static", name)) => out.link(Linkage::StaticAtTheEnd, name),
        Some(_) => out.link_as_written(&library),
        None if is_static || target.static_crt || newer.is_some() => {
            out.link(Linkage::StaticAtTheEnd, library);
        }
        None => out.link(Linkage::Shared, library),
    }
    Ok(())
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

/// The static libstdc++ of a compiler that is newer than the one that Rust links with. Its code can
/// link against the older library and then crash, and the loader would not find its shared one.
fn newer_than_the_linkers(compilers: &[&Path], machine: &Machine) -> Option<PathBuf> {
    let Machine { env, target, .. } = machine;
    let linker = match env.unwatched("RUSTC_LINKER") {
        Some(linker) => env.which(linker)?,
        None => env.which("cc").filter(|_| !target.is_cross())?,
    };
    let find = |compiler: &Path, file: &str| {
        let question = Invocation::new(compiler).args([format!("-print-file-name={file}")]);
        let answer = PathBuf::from(process::ask(question.command(env), PATIENCE).ok()?.trim());
        answer.is_absolute().then(|| dunce::canonicalize(answer).ok())?
    };
    // The file behind the link is named as in libstdc++.so.6.0.30.
    let release = |compiler: &Path| -> Option<u32> {
        files::name(&find(compiler, "libstdc++.so.6")?).rsplit('.').next()?.parse().ok()
    };

    let others = compilers.iter().filter(|compiler| !is_twin(compiler, &linker));
    let newest = others.max_by_key(|compiler| release(compiler))?;
    (release(newest)? > release(&linker)?).then(|| find(newest, "libstdc++.a"))?
}

/// Whether two programs are one GCC's `gcc` or `g++`, behind any links.
fn is_twin(compiler: &Path, linker: &Path) -> bool {
    let real = |path| Some(dunce::canonicalize(path).ok()?.to_str()?.replace("g++", "gcc"));
    real(compiler) == real(linker)
}
