//! `toolkit`: installs CUDA toolkits from NVIDIA's wheels into the user's home, and finds them.

use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use opsmith::resolver::Version;
use opsmith::tool::{
    CudaLibrary, Env, files, installed_toolkits, installed_version, locate_toolkit,
    toolkit_not_found, toolkit_root,
};
use opsmith::{Error, Result};
use serde_json::json;

use crate::ui::{self, Format};
use crate::wheels::{Release, TESTED, has_nvcc, libraries_of};

/// Install and find CUDA toolkits, without root
#[derive(clap::Subcommand)]
pub enum Toolkit {
    /// Install a toolkit from NVIDIA's wheels, through pip
    ///
    /// Builds use this toolkit when they find no other. NVIDIA's licence applies to it.
    Install {
        /// The CUDA release, 13.0 or later [default: 13.0; --with prefers one that is installed]
        #[arg(value_parser = parse_version)]
        version: Option<Version>,
        /// Add these libraries, also to a toolkit that is installed already
        #[arg(long, value_name = "LIBRARY", value_delimiter = ',', ignore_case = true)]
        #[arg(value_parser = library_parser())]
        with: Vec<&'static CudaLibrary>,
        /// Install no toolkit if a build would find any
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

fn library_parser() -> impl TypedValueParser<Value = &'static CudaLibrary> {
    let names = CudaLibrary::ALL.iter().map(|library| PossibleValue::new(library.name));
    PossibleValuesParser::new(names).try_map(|name| {
        CudaLibrary::ALL.iter().find(|it| it.name.eq_ignore_ascii_case(&name)).ok_or("unknown")
    })
}

impl Toolkit {
    pub fn run(self) -> Result<()> {
        let env = Env::from_process();
        match self {
            Self::Install { version, with, if_missing } => {
                install(version, &with, if_missing, &env)?
            }
            Self::List { format } => list(format, &env)?,
            Self::Path { version: None } => {
                let found = locate_toolkit(&env)?.ok_or_else(toolkit_not_found)?;
                ui::print(toolkit_root(&found, &env).display());
            }
            Self::Path { version: Some(version) } => {
                let release = Release::new(version, &env)?;
                if !release.is_installed() {
                    return Err(Error::new(format!("CUDA {version} is not installed"))
                        .help(format!("run `cargo opsmith toolkit install {version}`")));
                }
                ui::print(release.root.display());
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
    let added = |root: &PathBuf| Vec::from_iter(libraries_of(root).iter().map(|it| it.name));
    let json = roots.iter().map(|root| {
        json!({
            "root": root.to_string_lossy(),
            "used": is_used(root),
            "found_by": found_by(root),
            "added_libraries": added(root),
        })
    });
    let rows = roots.iter().map(|root| {
        let libraries = Some(added(root).join(", ")).filter(|names| !names.is_empty());
        let notes = [
            libraries.map(|names| format!("with {names}")),
            found_by(root).map(|how| format!("used by builds, found through {how}")),
        ];
        [root.display().to_string(), Vec::from_iter(notes.into_iter().flatten()).join("; ")]
    });
    let json = json!({ "toolkits": json.collect::<Vec<_>>() });
    format.report(json, ui::table(&rows.collect::<Vec<_>>()));
    if roots.is_empty() {
        ui::help("there is no toolkit yet: run `cargo opsmith toolkit install`");
    }
    Ok(())
}

fn install(
    version: Option<Version>,
    with: &[&CudaLibrary],
    if_missing: bool,
    env: &Env,
) -> Result<()> {
    if if_missing && let Some(found) = locate_toolkit(env)? {
        ui::status("Found", format!("{}, through {}", found.nvcc.display(), found.found_by));
        match version_in_use(env) {
            Some(version) => Release::new(version, env)?.add(with)?,
            None if with.is_empty() => {}
            None => {
                ui::warn("opsmith did not install that toolkit, so `--with` adds nothing to it")
            }
        }
        return Ok(());
    }

    let newest = || {
        let roots = installed_toolkits(env);
        files::name(roots.iter().find(|root| has_nvcc(root, env))?).parse().ok()
    };
    let installed = if with.is_empty() { None } else { version_in_use(env).or_else(newest) };
    let release = Release::new(version.or(installed).unwrap_or(TESTED), env)?;
    release.install()?;
    release.add(with)?;
    if !with.is_empty() && version_in_use(env) != Some(release.version) {
        let root = release.root.display();
        ui::help(format!("builds use another toolkit: set CUDA_HOME to {root}"));
    }
    Ok(())
}

/// The release of the toolkit that builds use, if opsmith installed that toolkit.
fn version_in_use(env: &Env) -> Option<Version> {
    installed_version(&toolkit_root(&locate_toolkit(env).ok()??, env), env)
}
