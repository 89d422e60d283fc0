//! The CUDA toolkit: one nvcc, and all that follows from it.

mod formats;
mod locate;
mod probe;

use std::path::PathBuf;
use std::sync::OnceLock;

pub use locate::{Located, installed, installed_as, locate, not_found};

use super::arch::Capability;
use crate::cargo::Target;
use crate::engine::toolchain::Toolchain;
use crate::plan::Flags;
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::process::{self, Invocation, PATIENCE};
use crate::sys::version::Version;

const NVCC: &str = if cfg!(windows) { "nvcc.exe" } else { "nvcc" };

/// The documented variables that add flags to nvcc's command line.
const COMMAND_LINE_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

/// Those, and the variables that add to the commands of its stages.
pub const FLAG_VARIABLES: &[&str] = &[
    COMMAND_LINE_VARIABLES[0],
    COMMAND_LINE_VARIABLES[1],
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "LIBRARIES",
    "CUDAFE_FLAGS",
    "NVVM_FLAGS",
    "OCG_FLAGS",
    "PTXAS_FLAGS",
    "NVLINK_FLAGS",
];

/// Chooses between the two optimisers in cicc.
pub const OPTIMISER_VARIABLE: &str = "NV_NVVM_VERSION";

pub struct Toolkit {
    /// With the arguments and variables that choose the host compiler.
    pub nvcc: Invocation,
    pub found_by: String,
    pub version: Version,
    /// What nvcc can compile for, in order.
    pub capabilities: Vec<Capability>,
    /// The folder of the real nvcc, behind any wrapper.
    pub bin: PathBuf,
    pub include_dirs: Vec<PathBuf>,
    pub host_compiler: PathBuf,
    /// nvcc's programs together with the host compiler's.
    pub toolchain: Toolchain,
    /// Whether its front ends take a source's path as an argument, which can then be fixed.
    pub names_source_path: bool,
    /// Whether a variable or a wrapper asks for line tables in every compile.
    pub adds_line_tables: bool,
    pub library_dirs: Vec<PathBuf>,
    has_threads: OnceLock<bool>,
}

impl Toolkit {
    /// The library file `name`, from the toolkit or, as on Debian, from the host compiler's folders.
    pub fn library(&self, name: &str, env: &Env) -> Option<PathBuf> {
        let own = self.library_dirs.iter().map(|dir| dir.join(name)).find(|path| path.is_file());
        own.or_else(|| crate::resolve::host::find_library(&self.host_compiler, name, env))
    }

    pub fn required_library(&self, name: &str, env: &Env, target: &Target) -> Result<PathBuf> {
        self.library(name, env).ok_or_else(|| {
            let remedy = match target.is_foreign() {
                true => format!("install the toolkit's cross-compiling package for {}, which fills its `targets` folder", target.arch),
                false => "install the toolkit's runtime development package".to_owned(),
            };
            Error::new(format!("{name} for {} is not part of {self}", target.triple))
                .details(self.library_dirs.iter().map(|dir| format!("looked in {}", dir.display())))
                .help(remedy)
                .help("or choose another `cudart` in the plan")
        })
    }

    /// The shared library `name`. The wheels have only the file with the major version in its name,
    /// and a system's folder can hold those of several toolkits.
    pub fn shared_library(&self, name: &str, env: &Env) -> Option<PathBuf> {
        const NUMBERED_APART: [&str; 4] = ["cufft", "curand", "cusolver", "cusparse"];
        // In the order of names, a file comes before those that add more of its version.
        let with_any_version = |file: &str| {
            let prefix = format!("{file}.");
            let matches = |path: &PathBuf| format!("{}.", files::name(path)).starts_with(&prefix);
            self.library_dirs.iter().find_map(|dir| files::entries(dir).into_iter().find(matches))
        };
        let (any, own) = (format!("lib{name}.so"), format!("lib{name}.so.{}", self.version.major));
        if !NUMBERED_APART.iter().any(|family| name.starts_with(family))
            && let Some(path) = with_any_version(&own).or_else(|| self.library(&own, env))
        {
            return Some(path);
        }
        with_any_version(&any).filter(|_| name != "cudart").or_else(|| self.library(&any, env))
    }

    /// The folder that `CUDA_HOME` would name.
    pub fn root(&self) -> PathBuf {
        files::normalize(&self.bin.join(".."))
    }

    /// The path of one of the toolkit's programs. Debian keeps most of them apart from the real nvcc.
    pub fn program(&self, name: &str) -> PathBuf {
        let name = format!("{name}{}", std::env::consts::EXE_SUFFIX);
        let mut folders = vec![self.bin.as_path()];
        let ptxas = self.toolchain.tools.iter().find(|tool| tool.ends_with("ptxas"));
        folders
            .extend(ptxas.into_iter().chain(&self.toolchain.found_at).filter_map(|it| it.parent()));
        let mut places = folders.iter().map(|folder| folder.join(&name));
        places.find(|place| place.is_file()).unwrap_or_else(|| self.bin.join(&name))
    }

    /// Whether ptxas and cicc can be given a number of threads.
    pub fn has_threads(&self, env: &Env) -> bool {
        *self.has_threads.get_or_init(|| {
            // It refuses a flag that it does not know.
            let trial = Invocation::new(self.program("ptxas")).args([
                "--split-compile=2",
                "-jobserver",
                "--version",
            ]);
            process::ask(trial.command(env), PATIENCE).is_ok()
        })
    }
}

impl std::fmt::Display for Toolkit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "CUDA {} at {}", self.version, self.nvcc.program.display())
    }
}

/// The first variable whose flags could change the code that nvcc makes, if one is set.
pub fn variable_with_code_flags(env: &Env) -> Option<&'static str> {
    /// Flags that choose a host compiler, a number of threads or what is printed. conda sets the first.
    const HARMLESS: [&str; 8] = [
        "ccbin",
        "compiler-bindir",
        "allow-unsupported-compiler",
        "t",
        "threads",
        "w",
        "v",
        "verbose",
    ];
    let changes_code = |word: &str| {
        let name = word.trim_start_matches('-').split('=').next().unwrap_or_default();
        let name = name.trim_end_matches(|c: char| c.is_ascii_digit());
        word.starts_with('-') && !HARMLESS.contains(&name) && !name.starts_with("Wno-")
    };
    let has_any = |flags: String| flags.split_whitespace().any(changes_code);
    let compiling = FLAG_VARIABLES.iter().filter(|name| **name != "LIBRARIES");
    compiling.copied().find(|name| env.text(name).is_some_and(has_any))
}

/// The variable that adds architectures of its own to every nvcc command, if one does.
pub fn variable_with_architectures(env: &Env) -> Option<&'static str> {
    let adds_any = |flags: String| flags.split_whitespace().any(Flags::is_architecture);
    COMMAND_LINE_VARIABLES.into_iter().find(|name| env.text(name).is_some_and(adds_any))
}
