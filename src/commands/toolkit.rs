//! `toolkit`: installs CUDA toolkits from NVIDIA's wheels into the user's home, and finds them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use opsmith::resolver::Version;
use opsmith::tool::{
    Env, IoContext, files, installed_toolkits, locate_toolkit, toolkit_not_found, toolkit_root,
};
use opsmith::{Error, Result};
use serde_json::json;

use crate::ui::{self, Format};

/// The first release whose wheels have nvcc. It is the default, and opsmith is tested with it.
const TESTED: Version = Version::new(13, 0);
/// The parts of NVIDIA's `cuda-toolkit` package that a build needs. That package names the wheel
/// of each part, whose version need not be CUDA's.
const COMPILER_PARTS: &str = "nvcc,nvvm,crt,cudart,cccl";
/// The first release that has wheels of cuobjdump and nvdisasm.
const FIRST_WITH_INSPECTORS: Version = Version::new(13, 2);
/// Earlier releases get these wheels, which can read the code of any earlier 13.x.
const LATER_INSPECTORS: [&str; 2] =
    ["nvidia-cuda-cuobjdump==13.2.86", "nvidia-cuda-nvdisasm==13.5.76"];

/// Install and find CUDA toolkits, without root
#[derive(clap::Subcommand)]
pub enum Toolkit {
    /// Install a toolkit from NVIDIA's wheels, through pip
    ///
    /// Builds use this toolkit when they find no other. NVIDIA's licence applies to it.
    Install {
        /// The CUDA release, 13.0 or later
        #[arg(default_value_t = TESTED, value_parser = parse_version)]
        version: Version,
        /// Do nothing if a build would find any toolkit
        #[arg(long)]
        if_missing: bool,
    },
    /// List the installed toolkits, and the one that builds use
    List {
        #[command(flatten)]
        format: Format,
    },
    /// Print a toolkit's root, for CUDA_HOME
    Path {
        /// An installed release [default: the toolkit that builds use]
        #[arg(value_parser = parse_version)]
        version: Option<Version>,
    },
}

fn parse_version(text: &str) -> Result<Version, &'static str> {
    text.parse().map_err(|_| "write it as in 13.0")
}

impl Toolkit {
    pub fn run(self) -> Result<()> {
        let env = Env::from_process();
        match self {
            Self::Install { version, if_missing } => {
                match if if_missing { locate_toolkit(&env)? } else { None } {
                    Some(found) => {
                        let nvcc = found.nvcc.display();
                        ui::status("Found", format!("{nvcc}, through {}", found.found_by));
                    }
                    None => install(version, &env)?,
                }
            }
            Self::List { format } => list(format, &env)?,
            Self::Path { version: None } => {
                let found = locate_toolkit(&env)?.ok_or_else(toolkit_not_found)?;
                ui::print(toolkit_root(&found, &env).display());
            }
            Self::Path { version: Some(version) } => {
                let root = install_dir(&env)?.join(version.to_string());
                if !has_nvcc(&root, &env) {
                    return Err(Error::new(format!("CUDA {version} is not installed"))
                        .help(format!("run `cargo opsmith toolkit install {version}`")));
                }
                ui::print(root.display());
            }
        }
        Ok(())
    }
}

fn list(format: Format, env: &Env) -> Result<()> {
    let used = locate_toolkit(env)?;
    let used_root = used.as_ref().map(|used| toolkit_root(used, env));
    let mut roots = installed_toolkits(env);
    roots.retain(|root| has_nvcc(root, env));
    let real = |root: &PathBuf| dunce::canonicalize(root).ok();
    let is_used = |root: &PathBuf| real(root) == used_root;
    if !roots.iter().any(is_used) {
        roots.splice(..0, used_root.clone());
    }
    let found_by = |root| used.as_ref().filter(|_| is_used(root)).map(|used| &used.found_by);
    let json = roots.iter().map(|root| {
        json!({ "root": root.to_string_lossy(), "used": is_used(root), "found_by": found_by(root) })
    });
    let rows = roots.iter().map(|root| {
        let note = found_by(root).map(|how| format!("used by builds, found through {how}"));
        [root.display().to_string(), note.unwrap_or_default()]
    });
    let json = json!({ "toolkits": json.collect::<Vec<_>>() });
    format.report(json, ui::table(&rows.collect::<Vec<_>>()));
    if roots.is_empty() {
        ui::help("there is no toolkit yet: run `cargo opsmith toolkit install`");
    }
    Ok(())
}

fn install(version: Version, env: &Env) -> Result<()> {
    if version < TESTED {
        return Err(Error::new(format!("NVIDIA's wheels for CUDA {version} have no nvcc"))
            .help(format!("install {TESTED} or later"))
            .help(format!(
                "or get {version} from NVIDIA's installer or conda-forge's `cuda-nvcc`, and set CUDA_HOME"
            )));
    }
    let dir = install_dir(env)?;
    let root = dir.join(version.to_string());
    if has_nvcc(&root, env) {
        ui::status("Found", format!("CUDA {version} in {}", root.display()));
        return Ok(());
    }

    let mut pip = find_pip(env)?;
    files::create_dir(&dir)?;
    let staging =
        tempfile::Builder::new().prefix(".install-").tempdir_in(&dir).doing("write", &dir)?;
    ui::status("Installing", format!("CUDA {version} from NVIDIA's wheels"));
    pip.args(["install", "--only-binary=:all:", "--target"]).arg(staging.path());
    pip.args(requirements(version)).args(ui::is_quiet().then_some("--quiet"));
    pip.env("PIP_ROOT_USER_ACTION", "ignore").env("PIP_USER", "no").stdout(std::io::stderr());
    if !pip.status().doing("run", pip.get_program().as_ref())?.success() {
        return Err(Error::new(format!("pip could not install CUDA {version}"))
            .help("check that this release exists, and that pip can reach its index")
            .help("NVIDIA makes these wheels for Linux and Windows"));
    }
    let unpacked = staging.path().join(format!("nvidia/cu{}", version.major));
    if !has_nvcc(&unpacked, env) {
        return Err(Error::new(format!("NVIDIA's wheels for CUDA {version} have no nvcc"))
            .help(format!("install {TESTED}, or set CUDA_HOME to a toolkit from elsewhere")));
    }
    // Keep each wheel's licence with the toolkit.
    for name in files::names(staging.path()).iter().filter(|name| name.ends_with(".dist-info")) {
        let kept = unpacked.join("wheels").join(name);
        files::create_parent(&kept)?;
        std::fs::rename(staging.path().join(name), &kept).doing("write", &kept)?;
    }
    // If another install finished first, its copy serves as well.
    if let (Err(error), false) =
        (std::fs::rename(&unpacked, &root).doing("create", &root), has_nvcc(&root, env))
    {
        return Err(error.help("if a folder without bin/nvcc is there, remove it"));
    }
    ui::status("Installed", format!("CUDA {version} in {}", root.display()));
    Ok(())
}

/// What to ask pip for.
fn requirements(version: Version) -> Vec<String> {
    if version >= FIRST_WITH_INSPECTORS {
        return vec![format!("cuda-toolkit[{COMPILER_PARTS},cuobjdump,nvdisasm]=={version}.*")];
    }
    let compilers = format!("cuda-toolkit[{COMPILER_PARTS}]=={version}.*");
    [compilers].into_iter().chain(LATER_INSPECTORS.map(str::to_owned)).collect()
}

fn find_pip(env: &Env) -> Result<Command> {
    const INSTALLERS: [(&str, &[&str]); 4] =
        [("python3", &["-m", "pip"]), ("python", &["-m", "pip"]), ("pip", &[]), ("uv", &["pip"])];
    let command = |(program, args): (&str, &[&str])| {
        let mut command = env.command(program);
        command.args(args);
        command
    };
    let works = |installer: &(&str, &[&str])| {
        let status =
            command(*installer).arg("--help").stdout(Stdio::null()).stderr(Stdio::null()).status();
        status.is_ok_and(|status| status.success())
    };
    INSTALLERS.into_iter().find(works).map(command).ok_or_else(|| {
        Error::new("neither pip nor uv was found")
            .help("install one, as with `apt install python3-pip`")
    })
}

fn install_dir(env: &Env) -> Result<PathBuf> {
    env.toolkits_dir().ok_or_else(|| {
        Error::new("there is no home folder to keep toolkits in").help("set HOME or XDG_DATA_HOME")
    })
}

fn has_nvcc(root: &Path, env: &Env) -> bool {
    env.which(root.join("bin/nvcc")).is_some()
}
