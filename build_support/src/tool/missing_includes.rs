//! Finds unconditional includes of files that do not exist.
//!
//! Locking cannot tell a missing file from a system header, so it ignores both.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::LoadedPlan;
use crate::engine::toolchain::Toolchain;
use crate::lock::scan::{Directive, Include, Style, scan};
use crate::lock::survey::Survey;
use crate::plan::{Operator, Pattern, SourcePath};
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::process::Invocation;

/// How the headers of GPU toolkits and their libraries start. `verify` needs none to be installed.
const VENDORS: &str = "builtin_types channel_descriptor common_functions cooperative_groups crt/ cu \
    device_ driver_ hip host_ library_types math_ mma nccl npp nv roc sm_ surface_ texture_ thrust/ vector_";

/// Fails for a missing `"name"`. A missing `<name>` only gets a warning, because it may belong to a
/// library that this machine lacks.
pub fn check_includes(
    loaded: &LoadedPlan,
    operator: &Operator,
    survey: &Survey,
    warn: fn(&Error),
) -> Result<()> {
    if !operator.backend.description().compiles_sources {
        return Ok(());
    }
    let mut unknown = not_in_package(loaded, operator, survey)?;
    unknown.retain(|(_, it)| !VENDORS.split_whitespace().any(|start| it.name.starts_with(start)));
    let Some(system) = (!unknown.is_empty()).then(|| system_folders(loaded)).flatten() else {
        return Ok(());
    };
    unknown.retain(|(_, include)| !system.iter().any(|dir| dir.join(&include.name).is_file()));

    let mut errors = Vec::new();
    for (from, Include { name, style }) in unknown {
        let error = Error::new(format!(
            "{from} includes {name}, which is neither in the package nor among this machine's headers"
        ))
        .help(format!("correct the name, or add its folder to `include_dirs` of `{}`", operator.name));
        match style {
            Style::Quoted => {
                errors.push(error.help("if it is a system library's, write it as <name>"))
            }
            _ => warn(&error),
        }
    }
    Error::all(errors)
}

/// Follows the unconditional includes of the unconditional sources, and returns those that name no
/// locked file.
fn not_in_package(
    loaded: &LoadedPlan,
    operator: &Operator,
    survey: &Survey,
) -> Result<Vec<(SourcePath, Include)>> {
    let is_always_built = Pattern::any_of(&operator.always.sources);
    let mut seen: BTreeSet<_> =
        survey.units.keys().filter(|it| is_always_built(it)).cloned().collect();
    let (mut pending, mut unknown) = (Vec::from_iter(seen.clone()), Vec::new());
    let include_dirs = Vec::from_iter(operator.all_include_dirs().into_iter().cloned());
    while let Some(from) = pending.pop() {
        let source = files::read_source(&loaded.roots.on_disk(&from)?)?;
        for include in unconditional(&scan(&source).directives) {
            let dirs = include.search_dirs(&from, &include_dirs);
            let found = dirs
                .filter_map(|dir| dir.join(&include.name))
                .find(|it| survey.files.contains_key(it));
            match found {
                Some(path) => pending.extend(seen.insert(path.clone()).then_some(path)),
                None => unknown.push((from.clone(), include)),
            }
        }
    }
    Ok(unknown)
}

/// The includes outside every `#if`. An include guard does not count as one.
fn unconditional(directives: &[Directive]) -> Vec<Include> {
    let inside_guard = match directives {
        [test, define, rest @ .., end]
            if (&*test.name, &*define.name, &*end.name) == ("ifndef", "define", "endif")
                && define.rest.starts_with(&test.rest) =>
        {
            rest
        }
        _ => directives,
    };
    let (mut depth, mut includes) = (0, Vec::new());
    for directive in inside_guard {
        match directive.name.as_str() {
            "if" | "ifdef" | "ifndef" => depth += 1,
            "endif" | "else" | "elif" if depth == 0 => break,
            "endif" => depth -= 1,
            "include" if depth == 0 => includes.extend(directive.includes()),
            _ => {}
        }
    }
    includes
}

/// `None` if this machine has no C++ compiler to ask.
fn system_folders(loaded: &LoadedPlan) -> Option<Vec<PathBuf>> {
    let env = Env::from_process();
    let named = ["NVCC_CCBIN", "CXX"].iter().filter_map(|name| env.text(name));
    let compiler = named.chain(["c++".into()]).find_map(|name| env.which(name))?;
    let toolchain =
        Toolchain::of_compiler(&Invocation::new(compiler).args(["-xc++"]), &env, &loaded.cache);
    Some(toolchain.ok()?.include_roots)
}
