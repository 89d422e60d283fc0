//! Asks nvcc what it builds, what it runs, and where its headers and libraries are.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::{COMMAND_LINE_VARIABLES, FLAG_VARIABLES, Located, NVCC, OPTIMISER_VARIABLE, Toolkit};
use crate::backend::cuda::arch::Capability;
use crate::backend::cuda::dry_run::DryRun;
use crate::cache::Cache;
use crate::cargo::Target;
use crate::engine::toolchain::Toolchain;
use crate::resolve::host::{HostCompiler, Language};
use crate::sys::collections::{CollectVec, Set, sort};
use crate::sys::digest::fingerprint;
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::process::{self, Invocation, PATIENCE};
use crate::sys::threads::both;
use crate::sys::version::Version;

const USUAL_HOST_COMPILER: &str = "gcc";
const STAGE_TOOLS: [&str; 5] = ["cudafe++", "cicc", "ptxas", "fatbinary", "nvlink"];

impl Toolkit {
    pub fn probe(located: &Located, env: &Env, target: &Target, cache: &Cache) -> Result<Self> {
        let mut nvcc = Invocation::new(&located.nvcc);
        let msvc = choose_host_compiler(&mut nvcc, env, target, cache)?;
        nvcc.env.extend(
            COMMAND_LINE_VARIABLES
                .iter()
                .filter_map(|name| Some(((*name).to_owned(), without_threads(&env.text(name)?)?))),
        );
        let near = located.nvcc.parent().unwrap_or(Path::new("."));
        let target_dir = target_dir(near, target);
        if let Some(dir) = &target_dir {
            nvcc.args.extend(["--target-directory".into(), files::name(dir)]);
        }
        // The dry run names the host compiler, but a cached build is too short to wait for that.
        let usual = nvcc.args.is_empty().then(|| env.which(USUAL_HOST_COMPILER)).flatten();
        let (run, (release, usual)) = both(
            || serial_dry_run(&mut nvcc, env),
            || both(|| release(located, env), || ask_host_compiler(usual?, env, cache).ok()),
        );
        let ((version, capabilities), run) = (release?, run?);
        let bin = run.variables.get("_HERE_").map_or(near, Path::new).to_owned();
        let probe = Probe {
            nvcc: &nvcc,
            run: &run,
            root: files::normalize(&bin.join("..")),
            bin: &bin,
            env,
        };

        let (host_compiler, mut toolchain) = match msvc {
            Some(cl) => (cl.invocation.program, cl.toolchain),
            None => probe.host_compiler(usual, cache).map_err(no_host_compiler)?,
        };
        toolchain.code_formats = super::formats::CODE_FORMATS;
        toolchain.add_driver_wrapper(&located.nvcc, "NV_", env);
        toolchain.add_flag_variables(env, FLAG_VARIABLES)?;
        toolchain.add_variables(env, &["NVCC_CCBIN", OPTIMISER_VARIABLE]);
        let include_dirs = probe.include_dirs(&host_compiler)?;
        toolchain.identity.add("CUDA version", version);
        toolchain.add_tools("CUDA toolkit", probe.tools(), cache)?;
        // Threads that cannot be overridden shuffle the stages, and redirect each to a new file.
        let others: Set<_> =
            run.not_understood.iter().map(|line| line.split(" > ").next()).collect();
        let commands = fingerprint(format!("{:?}", (&run.commands, others)));
        toolchain.identity.add("nvcc's default commands", commands);
        toolchain.add_include_roots(include_dirs.clone());
        toolchain.set_found_at(&located.found_at, cache)?;

        let library_dirs = existing(match target_dir {
            Some(dir) => vec![dir.join("lib"), dir.join("lib/stubs")],
            // The toolkit's own libraries are for the build machine.
            None if target.is_foreign() => Vec::new(),
            None => probe.library_dirs(&include_dirs),
        });
        let passes = |flag: &str| run.commands.iter().any(|words| words.contains(&flag.to_owned()));
        Ok(Self {
            names_source_path: passes("--orig_src_path_name"),
            adds_line_tables: passes("--generate-line-info") || passes("--dont-merge-basicblocks"),
            nvcc,
            found_by: located.found_by.clone(),
            version,
            capabilities,
            bin,
            include_dirs,
            host_compiler,
            toolchain,
            library_dirs,
            has_threads: OnceLock::new(),
        })
    }
}

/// nvcc's version, and what it can compile for.
fn release(located: &Located, env: &Env) -> Result<(Version, Vec<Capability>)> {
    let ask =
        |flag| process::ask(Invocation::new(&located.nvcc).args([flag]).command(env), PATIENCE);
    let unusable = |error: Error| {
        error
            .details([format!("it was found through {}", located.found_by)])
            .help("set CUDA_HOME to a working toolkit, 11.1 or later")
    };
    let banner = ask("--version").map_err(unusable)?;
    let nameless = || Error::new(format!("{} names no CUDA release", located.nvcc.display()));
    let version =
        Version::after("release", &banner).ok_or_else(|| unusable(nameless().after(&banner)))?;

    let codes = ask("--list-gpu-code").map_err(unusable)?;
    let capability = |code: &str| code.trim().strip_prefix("sm_")?.parse().ok();
    let mut capabilities = codes.lines().filter_map(capability).collect_vec();
    sort(&mut capabilities);
    Ok((version, capabilities))
}

/// A host compiler's program, and what it says of itself.
type Host = (PathBuf, Toolchain);

fn ask_host_compiler(program: PathBuf, env: &Env, cache: &Cache) -> Result<Host> {
    let toolchain = Toolchain::of_compiler(&Invocation::new(&program).args(["-xc++"]), env, cache)?;
    Ok((program, toolchain))
}

/// `flags` without nvcc's own parallelism, if they have any. It would hide the stages from ours.
fn without_threads(flags: &str) -> Option<String> {
    let (mut words, mut kept) = (flags.split_whitespace(), Vec::new());
    while let Some(word) = words.next() {
        match word.strip_prefix("--threads").or(word.strip_prefix("-t")) {
            Some("") => drop(words.next()),
            Some(count) if count.trim_start_matches('=').parse::<u32>().is_ok() => {}
            _ => kept.push(word),
        }
    }
    (kept.len() < flags.split_whitespace().count()).then(|| kept.join(" "))
}

/// The dry run of a compile with no flags of ours.
struct Probe<'a> {
    nvcc: &'a Invocation,
    run: &'a DryRun,
    bin: &'a Path,
    root: PathBuf,
    env: &'a Env,
}

impl Probe<'_> {
    /// Finds a program as nvcc does.
    fn find(&self, program: &str) -> Option<PathBuf> {
        let (own, inherited) = (self.run.variables.get("PATH"), self.env.unwatched("PATH"));
        which::which_in(program, own.map(std::ffi::OsStr::new).or(inherited), self.bin).ok()
    }

    /// The one that nvcc runs, which may be the one that was `asked` already.
    fn host_compiler(&self, asked: Option<Host>, cache: &Cache) -> Result<Host> {
        let preprocessor =
            self.run.commands.iter().find(|words| words.iter().any(|word| word == "-E"));
        let name = preprocessor.map_or(USUAL_HOST_COMPILER, |words| &words[0]);
        if !Path::new(name).is_absolute() {
            self.env.watch("PATH");
        }
        let program = self
            .find(name)
            .ok_or_else(|| Error::new(format!("nvcc's host compiler {name} was not found")))?;
        match asked {
            Some(host) if host.0 == program => Ok(host),
            _ => ask_host_compiler(program, self.env, cache),
        }
    }

    /// The files that decide what nvcc makes. Some may not exist.
    fn tools(&self) -> Vec<PathBuf> {
        let mut tools = vec![self.nvcc.program.clone()];
        for name in [NVCC, "nvcc.profile", "crt/link.stub"] {
            tools.push(self.bin.join(name));
        }
        for words in &self.run.commands {
            tools.extend(self.find(&words[0]));
        }
        for tool in STAGE_TOOLS {
            let beside_nvcc = || self.env.which(self.bin.join(tool));
            let in_nvvm = || self.env.which(self.root.join("nvvm/bin").join(tool));
            tools.extend(self.find(tool).or_else(beside_nvcc).or_else(in_nvvm));
        }
        let libdevice = self.run.variables.get("NVVMIR_LIBRARY_DIR");
        tools.extend(files::entries(
            &libdevice.map_or(self.root.join("nvvm/libdevice"), PathBuf::from),
        ));
        tools
    }

    fn include_dirs(&self, host_compiler: &Path) -> Result<Vec<PathBuf>> {
        let has_flags = FLAG_VARIABLES.iter().any(|name| self.env.text(name).is_some());
        // Folders that the user's flags add are not the toolkit's, so ask again without them.
        let mut unflagged = self.nvcc.clone();
        unflagged.env.push(("NVCC_CCBIN".into(), host_compiler.display().to_string()));
        unflagged.env.extend(FLAG_VARIABLES.iter().map(|&name| (name.into(), String::new())));
        let clean = has_flags.then(|| serial_dry_run(&mut unflagged, self.env)).transpose()?;
        let mut dirs = clean.as_ref().unwrap_or(self.run).folders(&["-I", "-isystem"]);
        dirs.push(self.root.join("include"));
        Ok(existing(dirs))
    }

    fn library_dirs(&self, include_dirs: &[PathBuf]) -> Vec<PathBuf> {
        let mut dirs = self.run.folders(&["-L"]);
        for usual in ["lib64", "lib", "lib/x64", "lib64/stubs", "lib/stubs"] {
            dirs.push(self.root.join(usual));
        }
        for headers in include_dirs {
            dirs.push(headers.with_file_name("lib"));
        }
        dirs
    }
}

/// Leaves nvcc its default, unless that cannot be right. Returns Microsoft's compiler if it is the one.
fn choose_host_compiler(
    nvcc: &mut Invocation,
    env: &Env,
    target: &Target,
    cache: &Cache,
) -> Result<Option<HostCompiler>> {
    // Older releases of nvcc do not read this themselves.
    let asked_for = env.text("NVCC_CCBIN");
    let needed =
        (target.is_foreign() || target.is_msvc()) && (asked_for.is_none() || target.is_msvc());
    let found =
        needed.then(|| HostCompiler::find(Language::Cpp, env, target, cache)).transpose()?;
    if let Some(compiler) = &found {
        nvcc.env.clone_from(&compiler.invocation.env);
    }
    let ccbin = asked_for
        .or(found.as_ref().map(|compiler| compiler.invocation.program.display().to_string()));
    if let Some(ccbin) = ccbin {
        nvcc.args.extend(["-ccbin".to_owned(), ccbin]);
    }
    match found {
        Some(other) if target.is_msvc() && !other.is_msvc => Err(Error::new(format!(
            "nvcc needs cl.exe for {}, and found {}",
            target.triple,
            other.invocation.program.display()
        ))
        .help("install Visual Studio's C++ build tools, or set CXX to cl.exe")),
        found => Ok(found.filter(|compiler| compiler.is_msvc)),
    }
}

/// The toolkit's folder for another processor. NVIDIA calls Arm servers `sbsa` and Jetson `aarch64`.
fn target_dir(bin: &Path, target: &Target) -> Option<PathBuf> {
    let names = [target.arch.as_str(), if target.arch == "aarch64" { "sbsa" } else { "" }];
    let dirs = names.map(|name| files::normalize(&bin.join(format!("../targets/{name}-linux"))));
    dirs.into_iter().find(|dir| target.is_foreign() && dir.is_dir())
}

/// Adds to `nvcc` what overrides a wrapper's `--threads`, which hides the stages behind
/// redirections, and makes the dry run of 12.6 fail.
fn serial_dry_run(nvcc: &mut Invocation, env: &Env) -> Result<DryRun> {
    const LAST_FLAGS: &str = COMMAND_LINE_VARIABLES[1];
    let is_redirected = |line: &str| line.contains("_stdout 2>");
    match dry_run(nvcc, env) {
        Ok(run) if !run.not_understood.iter().any(|line| is_redirected(line)) => Ok(run),
        Err(error) if !error.evidence().any(is_redirected) => Err(error),
        _ => {
            let own = nvcc.env.iter().rfind(|(name, _)| name == LAST_FLAGS);
            let flags = own.map(|(_, flags)| flags.clone()).or_else(|| env.text(LAST_FLAGS));
            nvcc.env.push((LAST_FLAGS.into(), flags.unwrap_or_default() + " --threads=1"));
            dry_run(nvcc, env)
        }
    }
}

fn dry_run(nvcc: &Invocation, env: &Env) -> Result<DryRun> {
    let mut command = nvcc.clone().args(["--dryrun", "--keep", "-c", "probe.cu"]).command(env);
    // Any fixed folder will do; it appears in the commands, and nothing is written.
    command.current_dir(nvcc.program.parent().unwrap_or(Path::new(".")));
    Ok(DryRun::parse(&process::ask(command, PATIENCE).map_err(no_host_compiler)?))
}

fn no_host_compiler(error: Error) -> Error {
    error
        .help("nvcc needs a C++ compiler: install g++, or set NVCC_CCBIN to one")
        .help("check NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS, if you set them")
}

fn existing(dirs: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut kept = Vec::new();
    for dir in dirs.iter().map(|dir| files::normalize(dir)) {
        if dir.is_dir() && !kept.contains(&dir) {
            kept.push(dir);
        }
    }
    kept
}
