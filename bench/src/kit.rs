//! A folder with all that the benchmark and the checks need, on a machine with no cargo and no network.
//!
//! ```text
//! bin/             this program, the build scripts, ccache and sccache
//! lib/             the shared libraries of ccache and sccache
//! packages/        one locked package for each plan of the corpus
//! cutlass.tar.gz
//! ```

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use argh::FromArgs;

use crate::migrate::{lock, migrate};
use crate::{corpus, files, process, repository};

pub const OPSMITH_SCRIPT: &str = "with-opsmith";
const PEER_SCRIPTS: [&str; 3] = ["with-cudaforge", "with-cc", "with-nvcc"];
const COMPILER_CACHES: [&str; 2] = ["ccache", "sccache"];
const CUTLASS_ARCHIVE: &str = "cutlass.tar.gz";

/// Fill bench/kit, from which the benchmark and the checks work with no cargo and no network.
#[derive(FromArgs)]
#[argh(subcommand, name = "prepare")]
pub struct Args {
    /// a commit or tag of opsmith to compare the working tree with; repeatable
    #[argh(option)]
    baseline: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    println!("{}", Kit::prepare(&args.baseline)?.root.display());
    Ok(())
}

pub struct Kit {
    root: PathBuf,
}

impl Kit {
    /// The kit that this program was started from, or else a fresh one.
    pub fn open() -> Result<Self> {
        Self::of_this_program().map_or_else(|| Self::prepare(&[]), Ok)
    }

    pub fn of_this_program() -> Option<Self> {
        let root = env::current_exe().ok()?.ancestors().nth(2)?.to_owned();
        root.join(CUTLASS_ARCHIVE).exists().then_some(Self { root })
    }

    /// The two-line script of a baseline, or else that of the opsmith which the kit was made from.
    pub fn opsmith_script(&self, baseline: Option<&str>) -> PathBuf {
        self.program(&at_baseline(OPSMITH_SCRIPT, baseline))
    }

    /// The other revisions of opsmith that the kit holds.
    pub fn baselines(&self) -> Result<Vec<String>> {
        let scripts = files::matching(&self.root.join("bin"), &format!("{OPSMITH_SCRIPT}@*"))?;
        Ok(scripts
            .iter()
            .filter_map(|name| Some(name.to_str()?.split_once('@')?.1.into()))
            .collect())
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.root.join("bin").join(name)
    }

    pub fn libraries(&self) -> PathBuf {
        self.root.join("lib")
    }

    pub fn package(&self, plan: &str) -> PathBuf {
        self.root.join("packages").join(plan)
    }

    pub fn unpack_cutlass(&self, into: &Path) -> Result<()> {
        files::reset_dir(into)?;
        process::run(
            Command::new("tar").current_dir(into).arg("-xzf").arg(self.root.join(CUTLASS_ARCHIVE)),
        )?;
        Ok(())
    }

    fn prepare(baselines: &[String]) -> Result<Self> {
        if let Some(name) = baselines.iter().find(|name| name.contains('/')) {
            bail!("`{name}` cannot be part of a file's name: give the commit's hash");
        }
        eprintln!("preparing the kit");
        let kit = Self { root: repository::bench_dir().join("kit") };
        files::reset_dir(&kit.root)?;
        kit.add_programs()?;
        for baseline in baselines {
            kit.add_opsmith(&repository::check_out(baseline)?, Some(baseline))?;
        }
        kit.add_opsmith(repository::root(), None)?;
        kit.add_packages()?;
        kit.add_cutlass()?;
        Ok(kit)
    }

    fn add_programs(&self) -> Result<()> {
        install(&env::current_exe()?, &self.program("opsmith-bench"))?;
        let scripts = repository::build_scripts()?;
        for script in PEER_SCRIPTS {
            install(&scripts.join(script), &self.program(script))?;
        }
        for cache in COMPILER_CACHES {
            let Ok(program) = process::find(cache) else {
                eprintln!("warning: `{cache}` is not on PATH, so this kit cannot measure it");
                continue;
            };
            install(&program, &self.program(cache))?;
            for (name, library) in libraries_outside_glibc(&program)? {
                install(&library, &self.libraries().join(name))?;
            }
        }
        Ok(())
    }

    fn add_opsmith(&self, checkout: &Path, baseline: Option<&str>) -> Result<()> {
        install(&repository::build_opsmith_script(checkout)?, &self.opsmith_script(baseline))
    }

    fn add_packages(&self) -> Result<()> {
        for published in corpus::ALL {
            migrate(published, &self.package(published.name))?;
        }

        let archive = self.package("candle-archive");
        files::copy_tree(&self.package(corpus::CANDLE_KERNELS.name), &archive)?;
        files::copy_tree(&repository::corpus_dir().join("candle-archive"), &archive)?;
        lock(&archive)?;

        let tiny = self.package("tiny");
        files::copy_tree(&repository::corpus_dir().join("tiny"), &tiny)?;
        files::write(
            &tiny.join("Cargo.toml"),
            "[package]\nname = \"tiny\"\nversion = \"0.0.0\"\n",
        )?;
        lock(&tiny)
    }

    /// Packed, because the headers alone would be a third of the kit.
    fn add_cutlass(&self) -> Result<()> {
        process::run(
            Command::new("tar")
                .current_dir(corpus::fetch_cutlass()?)
                .arg("-czf")
                .arg(self.root.join(CUTLASS_ARCHIVE))
                .args(["include", "tools/util/include"]),
        )?;
        Ok(())
    }
}

/// As in `opsmith@0cafbac`.
pub fn at_baseline(name: &str, baseline: Option<&str>) -> String {
    baseline.map_or(name.into(), |revision| format!("{name}@{revision}"))
}

fn install(binary: &Path, to: &Path) -> Result<()> {
    files::copy(binary, to)?;
    process::run(Command::new("strip").arg(to))?;
    Ok(())
}

/// The names and paths of a program's shared libraries. glibc has to be the running machine's own.
fn libraries_outside_glibc(program: &Path) -> Result<Vec<(String, PathBuf)>> {
    const GLIBC: [&str; 5] = ["libc.", "libdl.", "libm.", "libpthread.", "librt."];

    // ldd fails on a static program, and lists nothing.
    let listing = String::from_utf8(Command::new("ldd").arg(program).output()?.stdout)?;
    ensure!(!listing.contains("not found"), "{} lacks a library:\n{listing}", program.display());
    let libraries = listing
        .lines()
        .filter_map(|line| line.trim().rsplit_once(" (")?.0.split_once(" => "))
        .filter(|(name, _)| !GLIBC.iter().any(|part| name.starts_with(part)))
        .map(|(name, path)| (name.to_owned(), path.into()))
        .collect();
    Ok(libraries)
}
