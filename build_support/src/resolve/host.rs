//! The target's C++ compiler and archiver, as the `cc` crate finds them.

use std::path::{Path, PathBuf};

use crate::cache::Cache;
use crate::cargo::Target;
use crate::engine::toolchain::Toolchain;
use crate::plan::{Flags, SourcePath};
use crate::sys::collections::CollectVec;
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::process::{self, Invocation, PATIENCE};
use crate::sys::version::Version;

/// The compiler for `.c` and `.cpp` sources.
pub struct HostCompiler {
    /// With the flags of the target and of `CXXFLAGS`.
    pub invocation: Invocation,
    pub is_msvc: bool,
    pub toolchain: Toolchain,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Cpp,
}

impl Language {
    /// The language of a source that the host compiler takes. The C compiler takes assembly too.
    pub fn of(source: &SourcePath) -> Option<Self> {
        match source.extension() {
            "c" | "S" => Some(Self::C),
            "cc" | "cpp" | "cxx" => Some(Self::Cpp),
            _ => None,
        }
    }
}

impl HostCompiler {
    pub fn find(language: Language, env: &Env, target: &Target, cache: &Cache) -> Result<Self> {
        let variables =
            if language == Language::C { ["CC", "CFLAGS"] } else { ["CXX", "CXXFLAGS"] };
        watch(env, target, &[variables[0], variables[1], "CPPFLAGS"]);
        let missing = |cause: String| {
            Error::new(format!("no compiler for {} was found: {cause}", target.triple)).help(
                format!("install one, or set {}_{}", variables[0], target.triple.replace('-', "_")),
            )
        };
        let tool = configure(target).cpp(language == Language::Cpp).try_get_compiler();
        let tool = tool.map_err(|cause| missing(cause.to_string()))?;
        let program = env
            .which(tool.path())
            .ok_or_else(|| missing(format!("{} is not on PATH", tool.path().display())))?;
        let mut invocation =
            Invocation::new(program).args(tool.args().iter().map(|arg| arg.to_string_lossy()));
        // `cc` adds this linker flag only under Cargo, which would give the command other cache keys.
        invocation.args.retain(|arg| arg != "-static");
        // Symbols are renamed in machine code, and Rust's linker cannot read GCC's intermediate form.
        invocation.args.retain(|arg| arg != "-flto" && !arg.starts_with("-flto="));
        invocation.env = tool
            .get_envs()
            .map(|(k, v)| (k.to_string_lossy().into(), v.to_string_lossy().into()))
            .collect_vec();
        // `cc` offers all warnings or none. The compiler's own default lies between.
        if let Some(silence) = invocation.args.iter().position(|arg| arg == "-w" || arg == "-W0") {
            invocation.args.remove(silence);
        }
        invocation.args.iter().try_for_each(|arg| Flags::check_no_hidden_input(arg))?;

        let mut toolchain = if tool.is_like_msvc() {
            msvc_toolchain(&invocation, env, cache)?
        } else {
            let probe = Invocation { args: choosing_tools(&invocation.args), ..invocation.clone() };
            let language = if language == Language::C { "-xc" } else { "-xc++" };
            Toolchain::of_compiler(&probe.args([language]), env, cache)?
        };
        toolchain.flag_variables.extend([variables[1], "CPPFLAGS"]);
        toolchain.user_flags.clone_from(&invocation.args);
        Ok(Self { invocation, is_msvc: tool.is_like_msvc(), toolchain })
    }

    /// The versions of the system libraries that it compiles against.
    pub fn runtime(&self, env: &Env) -> Runtime {
        Runtime::of(self.invocation.clone(), env)
    }
}

/// `None` where the target has no such library.
#[derive(Clone, Copy, Default)]
pub struct Runtime {
    pub glibc: Option<Version>,
    pub libstdcxx: Option<Version>,
}

impl Runtime {
    pub fn of(compiler: Invocation, env: &Env) -> Self {
        let probe = compiler.args(["-xc++", "-dM", "-E", "-include", "cstddef", "-"]);
        let macros = process::ask(probe.command(env), PATIENCE).unwrap_or_default();
        let number = |name| Version::after(&format!("#define {name} "), &macros);
        let glibc = number("__GLIBC__").zip(number("__GLIBC_MINOR__"));
        Self {
            glibc: glibc.map(|(major, minor)| Version::new(major.major, minor.major)),
            libstdcxx: number("_GLIBCXX_RELEASE"),
        }
    }
}

/// The `flags` that choose a target, a sysroot or programs. Include folders that the remaining
/// flags add do not belong to the compiler.
fn choosing_tools(flags: &[String]) -> Vec<String> {
    const BEFORE_A_VALUE: [&str; 5] = ["-target", "--sysroot", "-isysroot", "-B", "-mllvm"];
    const PREFIXES: [&str; 6] = ["--target", "--sysroot", "--gcc-", "-stdlib", "-B", "-m"];
    let (mut flags, mut chosen) = (flags.iter(), Vec::new());
    while let Some(flag) = flags.next() {
        if BEFORE_A_VALUE.contains(&flag.as_str()) {
            chosen.push(flag.clone());
            chosen.extend(flags.next().cloned());
        } else if PREFIXES.iter().any(|prefix| flag.starts_with(prefix)) {
            chosen.push(flag.clone());
        }
    }
    chosen
}

fn msvc_toolchain(cl: &Invocation, env: &Env, cache: &Cache) -> Result<Toolchain> {
    let own = cl.env.iter().find(|(name, _)| name == "INCLUDE").map(|(_, value)| value.clone());
    let include = own.or_else(|| env.text("INCLUDE")).unwrap_or_default();
    let mut toolchain = Toolchain { version: "Microsoft C++".into(), ..Toolchain::default() };
    let mut tools = vec![cl.program.clone()];
    for name in ["c1.dll", "c1xx.dll", "c2.dll"] {
        tools.push(cl.program.with_file_name(name));
    }
    toolchain.add_tools("host compiler", tools, cache)?;
    toolchain.add_include_roots(include.split(';').map(PathBuf::from));
    toolchain.add_variables(env, &["CL", "_CL_"]);
    Ok(toolchain)
}

pub fn archiver(env: &Env, target: &Target) -> Result<Invocation> {
    watch(env, target, &["AR", "ARFLAGS"]);
    let command = configure(target).try_get_archiver().map_err(|cause| {
        Error::new(format!("no archiver for {} was found: {cause}", target.triple))
            .help("install binutils, or set AR")
    })?;
    Ok(Invocation::new(command.get_program())
        .args(command.get_args().map(|arg| arg.to_string_lossy())))
}

/// The library file `name` in the folders of a GCC-like compiler.
pub fn find_library(compiler: &Path, name: &str, env: &Env) -> Option<PathBuf> {
    let question = Invocation::new(compiler).args([format!("-print-file-name={name}")]);
    let answer = PathBuf::from(process::ask(question.command(env), PATIENCE).ok()?.trim());
    (answer.is_absolute() && answer.is_file()).then_some(answer)
}

/// Nothing here follows Cargo's profile, so that all profiles share one result.
fn configure(target: &Target) -> cc::Build {
    let mut build = cc::Build::new();
    build
        .target(&target.triple)
        .host(&target.host)
        .opt_level(2)
        .debug(false)
        .static_crt(target.static_crt);
    build.force_frame_pointer(false).inherit_rustflags(false).warnings(false);
    build.cargo_metadata(false).cargo_warnings(false).emit_rerun_if_env_changed(false);
    build
}

/// Watches the variables that `cc` reads for itself: `names`, and its own switches.
fn watch(env: &Env, target: &Target, names: &[&str]) {
    for name in names {
        for spelling in &spellings(name, target) {
            env.watch(spelling);
        }
    }
    for switch in ["CROSS_COMPILE", "CRATE_CC_NO_DEFAULTS", "CC_SHELL_ESCAPED_FLAGS"] {
        env.watch(switch);
    }
}

/// The names under which `cc` looks for a variable, in order.
pub fn spellings(name: &str, target: &Target) -> [String; 4] {
    let (kind, triple) = (if target.is_cross() { "TARGET" } else { "HOST" }, &target.triple);
    let underscored = triple.replace(['-', '.'], "_");
    [
        format!("{name}_{triple}"),
        format!("{name}_{underscored}"),
        format!("{kind}_{name}"),
        name.into(),
    ]
}
