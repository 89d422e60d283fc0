//! Turns a C header into Rust that is right on every 64-bit target.
//!
//! No system or toolkit header is read: stand-ins declare the types that a kernel's interface
//! needs, so every machine writes the same bytes.

mod conventions;
mod diagnosis;
mod pruning;
mod reader;

use std::path::Path;

use super::items::Items;
use crate::lock::roots::Roots;
use crate::lock::survey::Survey;
use crate::plan::{Define, Operator, SourcePath};
use crate::sys::env::Env;
use crate::sys::error::{Error, IoContext, Result};
use crate::sys::text::list;
use crate::sys::{files, process};
use reader::Reader;

/// The first is written; the others must agree with it.
const TARGETS: [&str; 3] =
    ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu", "x86_64-pc-windows-msvc"];

/// Whether libclang can be loaded.
pub fn check_libclang() -> Result<()> {
    clang_sys::load().map_err(|cause| {
        Error::new("generating bindings needs libclang, which was not found").details([cause]).help(
            "install it (Debian: `apt install libclang-dev`), or set LIBCLANG_PATH to its folder",
        )
    })
}

/// The variables that are set and make bindgen pass clang more arguments. It cannot be told not to.
pub fn argument_variables(env: &Env) -> impl Iterator<Item = &str> {
    env.names().filter(|name| {
        name.starts_with("BINDGEN_EXTRA_CLANG_ARGS") && env.unwatched(name).is_some()
    })
}

pub fn generate(
    operator: &Operator,
    header: &SourcePath,
    survey: &Survey,
    roots: &Roots,
) -> Result<String> {
    if let Some(name) = argument_variables(&Env::from_process()).next() {
        return Err(Error::new(format!(
            "{name} would change the bindings of {header} on this machine alone"
        ))
        .help("unset it, or run `cargo opsmith lock`, which ignores it"));
    }
    check_libclang()?;
    let scratch = tempfile::tempdir().doing("create", &std::env::temp_dir())?;
    let mut reader = Reader::new(operator, header, survey, roots, scratch.path());
    let code = reader.choose_language(TARGETS[0])?;
    for target in &TARGETS[1..] {
        check_same(header, &code, &reader.generate(target, &[])?, target)?;
    }
    check_items(operator, header, &code)?;
    conventions::check(header, &Items::read(&code), &reader)?;
    check_conditions(operator, header, &code, |defines| reader.generate(TARGETS[0], defines))?;
    check_compiles(header, &code, scratch.path())?;
    Ok(code)
}

/// A pattern that selects nothing is likely a slip.
fn check_items(operator: &Operator, header: &SourcePath, code: &str) -> Result<()> {
    let places = Items::read(code).places;
    let patterns = operator.binding_options.items.iter();
    let idle = patterns.filter(|pattern| !places.iter().any(|place| pattern.matches(place.name)));
    Error::all(idle.map(|pattern| {
        Error::new(format!("`{pattern}` of `bindings.items` matches nothing in {header}")).help(
            "correct or remove it; kernels, inline functions and C++ functions get no bindings",
        )
    }))
}

/// bindgen writes Rust that does not compile for a few things, such as an aligned struct in a
/// packed one. The author should hear of that, and not the crate's users.
fn check_compiles(header: &SourcePath, code: &str, scratch: &Path) -> Result<()> {
    let (env, file) = (Env::from_process(), scratch.join("bindings.rs"));
    files::write(&file, code)?;
    let mut rustc = env.command(env.unwatched("RUSTC").unwrap_or("rustc".as_ref()));
    rustc.args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "--cap-lints=allow"]);
    rustc.arg("--out-dir").args([scratch, &file]);
    let finished =
        process::run(rustc).map_err(|error| error.help("put rustc on PATH, or set RUSTC"))?;
    if finished.status.success() {
        return Ok(());
    }
    Err(Error::new(format!("Rust cannot express all that {header} declares"))
        .after(&finished.output.replace(&file.display().to_string(), "the bindings"))
        .help("change the declaration named above, or list the items that Rust needs in `bindings.items`"))
}

fn check_same(header: &SourcePath, first: &str, other: &str, target: &str) -> Result<()> {
    // Microsoft's enums are signed and others' are not, which changes neither layout nor calls.
    let [first, other] = [first, other].map(|code| {
        let signed = code.replace("c_uint;", "c_int;").replace("c_uint);", "c_int);");
        signed.replace("repr(u32)", "repr(i32)") + "(the end)"
    });
    let Some((here, there)) = first.lines().zip(other.lines()).find(|(a, b)| a != b) else {
        return Ok(());
    };
    Err(Error::new(format!("{header} means different things on different targets"))
        .details([
            format!("{}: {}", TARGETS[0], here.trim()),
            format!("{target}: {}", there.trim()),
        ])
        .help("use fixed-width types, and no `#if` on the platform"))
}

/// One set of bindings serves every build, so the defines of `when` blocks may add declarations
/// to `code` but change none.
fn check_conditions(
    operator: &Operator,
    header: &SourcePath,
    code: &str,
    generate: impl Fn(&[&Define]) -> Result<String>,
) -> Result<()> {
    let blocks = operator.when.iter().map(|when| Vec::from_iter(&when.effects.defines));
    let blocks: Vec<_> = blocks.filter(|defines| !defines.is_empty()).collect();
    for defines in &blocks {
        check_kept(header, code, &generate(defines)?, defines)?;
    }
    // Blocks can hold together too, unless the header says that they exclude each other.
    let together = blocks.concat();
    if blocks.len() > 1
        && let Ok(other) = generate(&together)
    {
        check_kept(header, code, &other, &together)?;
    }
    Ok(())
}

fn check_kept(header: &SourcePath, code: &str, other: &str, defines: &[&Define]) -> Result<()> {
    let kept = declarations(other);
    let Some(lost) = declarations(code).into_iter().find(|each| !kept.contains(each)) else {
        return Ok(());
    };
    Err(Error::new(format!("{header} means something else with {}, from `when`", list(defines)))
        .details(["this would be wrong in such a build:"].into_iter().chain(lost.lines()))
        .help("declare the same whichever blocks hold, for example one function for each type")
        .help("or make one operator for each case, with its own `defines` and `feature`"))
}

/// The items of formatted Rust, with each one in an `extern` block on its own.
fn declarations(code: &str) -> Vec<&str> {
    Items::read(code).places.into_iter().map(|place| code[place.span].trim()).collect()
}
