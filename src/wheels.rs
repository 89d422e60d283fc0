//! Lays NVIDIA's wheels out as a CUDA toolkit, through pip.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use opsmith::resolver::Version;
use opsmith::tool::{CudaLibrary, Env, IoContext, files, list};
use opsmith::{Error, Result};
use tempfile::TempDir;

use crate::ui;

/// The first release whose wheels have nvcc. It is the default, and opsmith is tested with it.
pub const TESTED: Version = Version::new(13, 0);
/// The parts of NVIDIA's `cuda-toolkit` package that a build needs. That package names the wheel
/// of each part, whose version need not be CUDA's.
const COMPILER_PARTS: &str = "nvcc,nvvm,crt,cudart,cccl";
/// The first release that has wheels of cuobjdump and nvdisasm.
const FIRST_WITH_INSPECTORS: Version = Version::new(13, 2);
/// Earlier releases get these wheels, which can read the code of any earlier 13.x.
const LATER_INSPECTORS: [&str; 2] =
    ["nvidia-cuda-cuobjdump==13.2.86", "nvidia-cuda-nvdisasm==13.5.76"];
/// The libraries that are no part of `cuda-toolkit`. Each has one wheel for all of a major release.
const RELEASED_APART: [&str; 2] = ["cudnn", "nccl"];
/// The toolkit's folder for each wheel's record, which holds the wheel's licence.
const RECORDS: &str = "wheels";

/// A release in the user's store of toolkits, installed or not.
pub struct Release<'a> {
    pub version: Version,
    pub root: PathBuf,
    store: PathBuf,
    env: &'a Env,
}

impl<'a> Release<'a> {
    pub fn new(version: Version, env: &'a Env) -> Result<Self> {
        let store = env.toolkits_dir().ok_or_else(|| {
            Error::new("there is no home folder to keep toolkits in")
                .help("set HOME or XDG_DATA_HOME")
        })?;
        Ok(Self { version, root: store.join(version.to_string()), store, env })
    }

    pub fn is_installed(&self) -> bool {
        has_nvcc(&self.root, self.env)
    }

    /// Installs the compilers, unless they are there. The toolkit appears whole or not at all.
    pub fn install(&self) -> Result<()> {
        let Self { version, root, .. } = self;
        if *version < TESTED {
            return Err(self.no_nvcc().help(format!(
                "or get {version} from NVIDIA's installer or conda-forge's `cuda-nvcc`, and set CUDA_HOME"
            )));
        }
        if self.is_installed() {
            ui::status("Found", format!("CUDA {version} in {}", root.display()));
            return Ok(());
        }

        let staging =
            self.download(&format!("CUDA {version}"), &compiler_requirements(*version))?;
        let unpacked = staging.path().join(format!("nvidia/cu{}", version.major));
        if !has_nvcc(&unpacked, self.env) {
            return Err(self.no_nvcc().help("or set CUDA_HOME to a toolkit from elsewhere"));
        }
        keep_records(staging.path(), &unpacked)?;
        // If another install finished first, its copy serves as well.
        if let (Err(error), false) =
            (std::fs::rename(&unpacked, root).doing("create", root), self.is_installed())
        {
            return Err(error.help("if a folder without bin/nvcc is there, remove it"));
        }
        ui::status("Installed", format!("CUDA {version} in {}", root.display()));
        Ok(())
    }

    /// Adds `wanted`, and the libraries that they load, to the installed toolkit.
    pub fn add(&self, wanted: &[&CudaLibrary]) -> Result<()> {
        let present = libraries_of(&self.root);
        let is_needed = |library: &&CudaLibrary| wanted.iter().any(|it| it.needs(library));
        let (found, missing): (Vec<_>, Vec<_>) =
            CudaLibrary::ALL.iter().filter(is_needed).partition(|it| present.contains(it));
        let titles = |libraries: &[&CudaLibrary]| list(libraries.iter().map(|it| it.title));
        if !found.is_empty() {
            ui::status("Found", titles(&found));
        }
        if missing.is_empty() {
            return Ok(());
        }

        let what = format!("{} for CUDA {}", titles(&missing), self.version);
        let staging = self.download(&what, &library_requirements(self.version, &missing))?;
        // Most wheels unpack into nvidia/cu13, but those that are released apart have their own folder.
        let folders = files::entries(&staging.path().join("nvidia"));
        for CudaLibrary { header, title, .. } in &missing {
            if !folders.iter().any(|folder| folder.join("include").join(header).is_file()) {
                let version = self.version;
                return Err(Error::new(format!(
                    "NVIDIA's wheels for CUDA {version} have no {title}"
                ))
                .help("choose another release, or set CUDA_HOME to a toolkit from elsewhere"));
            }
        }
        for folder in folders.iter().filter(|folder| folder.is_dir()) {
            move_into(folder, &self.root)?;
        }
        // The records go last, so that the next install completes one that was interrupted.
        keep_records(staging.path(), &self.root)?;
        ui::status("Installed", format!("{what} in {}", self.root.display()));
        Ok(())
    }

    /// Has pip unpack `requirements` into a new folder, on the toolkit's file system.
    fn download(&self, what: &str, requirements: &[String]) -> Result<TempDir> {
        let mut pip = find_pip(self.env)?;
        files::create_dir(&self.store)?;
        let staging = tempfile::Builder::new().prefix(".install-").tempdir_in(&self.store);
        let staging = staging.doing("write", &self.store)?;
        // A new library may depend on a wheel that is installed, whose version must stay.
        let constraints = staging.path().join("constraints.txt");
        let pin = |(name, version)| format!("{name}=={version}\n");
        files::write(&constraints, wheels_of(&self.root).into_iter().map(pin).collect::<String>())?;

        ui::status("Installing", format!("{what} from NVIDIA's wheels"));
        pip.args(["install", "--only-binary=:all:", "--constraint"]).arg(constraints);
        pip.arg("--target").arg(staging.path());
        pip.args(requirements).args(ui::is_quiet().then_some("--quiet"));
        pip.env("PIP_ROOT_USER_ACTION", "ignore").env("PIP_USER", "no").stdout(std::io::stderr());
        if !pip.status().doing("run", pip.get_program().as_ref())?.success() {
            return Err(Error::new(format!("pip could not install {what}"))
                .help("check that this release exists, and that pip can reach its index")
                .help("NVIDIA makes these wheels for Linux and Windows"));
        }
        Ok(staging)
    }

    fn no_nvcc(&self) -> Error {
        Error::new(format!("NVIDIA's wheels for CUDA {} have no nvcc", self.version))
            .help(format!("install {TESTED}"))
    }
}

pub fn has_nvcc(root: &Path, env: &Env) -> bool {
    env.which(root.join("bin/nvcc")).is_some()
}

/// The libraries that were added to the toolkit at `root`.
pub fn libraries_of(root: &Path) -> Vec<&'static CudaLibrary> {
    let wheels = wheels_of(root);
    let is_added = |library: &&CudaLibrary| {
        wheels.iter().any(|(name, _)| name.split('_').any(|word| word == library.name))
    };
    CudaLibrary::ALL.iter().filter(is_added).collect()
}

/// The name and version of each wheel in the toolkit at `root`.
fn wheels_of(root: &Path) -> Vec<(String, String)> {
    let wheel = |record: &String| {
        let (name, version) = record.strip_suffix(".dist-info")?.split_once('-')?;
        Some((name.to_owned(), version.to_owned()))
    };
    files::names(&root.join(RECORDS)).iter().filter_map(wheel).collect()
}

fn compiler_requirements(version: Version) -> Vec<String> {
    if version >= FIRST_WITH_INSPECTORS {
        return vec![format!("cuda-toolkit[{COMPILER_PARTS},cuobjdump,nvdisasm]=={version}.*")];
    }
    let compilers = format!("cuda-toolkit[{COMPILER_PARTS}]=={version}.*");
    [compilers].into_iter().chain(LATER_INSPECTORS.map(str::to_owned)).collect()
}

fn library_requirements(version: Version, libraries: &[&CudaLibrary]) -> Vec<String> {
    let (apart, parts): (Vec<_>, Vec<_>) =
        libraries.iter().map(|library| library.name).partition(|it| RELEASED_APART.contains(it));
    let mut requirements: Vec<_> =
        apart.iter().map(|name| format!("nvidia-{name}-cu{}", version.major)).collect();
    if !parts.is_empty() {
        requirements.push(format!("cuda-toolkit[{}]=={version}.*", parts.join(",")));
    }
    requirements
}

fn keep_records(staging: &Path, root: &Path) -> Result<()> {
    for name in files::names(staging).iter().filter(|name| name.ends_with(".dist-info")) {
        files::create_dir(&root.join(RECORDS))?;
        move_into(&staging.join(name), &root.join(RECORDS).join(name))?;
    }
    Ok(())
}

/// Renames `from` to `to`, and merges folders that exist in both places.
fn move_into(from: &Path, to: &Path) -> Result<()> {
    if !(from.is_dir() && to.is_dir()) {
        return std::fs::rename(from, to).doing("write", to);
    }
    files::list(from)?.iter().try_for_each(|name| move_into(&from.join(name), &to.join(name)))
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
