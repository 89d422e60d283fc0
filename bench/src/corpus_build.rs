//! Builds the crates of the corpus with one of a kit's opsmith scripts.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::build_script::BuildScript;
use crate::corpus::CUTLASS_IN_PACKAGE;
use crate::corpus::{self, Crate};
use crate::kit::Kit;
use crate::receipt::Receipt;
use crate::toolkit::Toolkit;
use crate::{files, plan};

pub struct CorpusBuild<'a> {
    pub kit: &'a Kit,
    pub toolkit: &'a Toolkit,
    /// One of the kit's baselines, or else the opsmith that the kit was made from.
    pub baseline: Option<&'a str>,
    /// The value of `OPSMITH_ARCH`.
    pub arch: &'a str,
    pub scratch: &'a Path,
}

impl CorpusBuild<'_> {
    pub fn run(&self, published: &Crate) -> Result<Receipt> {
        let (package, build_dir) =
            (self.check_out(published)?, self.work().join("target").join(published.name));
        files::reset_dir(&build_dir)?;
        let command = self.toolkit.command(self.kit.opsmith_script(self.baseline));
        let built = BuildScript::new(command, &package, &build_dir)?
            .features(published.features)
            .env("OPSMITH_ARCH", self.arch)
            .env("OPSMITH_CACHE", self.work().join("cache"))
            .env(corpus::CUTLASS_VARIABLE, self.cutlass())
            .relocking()
            .run()?;
        Receipt::read(&built.out_dir)
    }

    pub fn package(&self, published: &Crate) -> PathBuf {
        self.work().join(published.name)
    }

    pub fn cutlass(&self) -> PathBuf {
        self.work().join("cutlass")
    }

    /// No two revisions share a cache.
    pub fn work(&self) -> PathBuf {
        let revision = self.baseline.unwrap_or("current");
        self.scratch.join(format!("corpus-{}-{revision}", self.toolkit.version))
    }

    fn check_out(&self, published: &Crate) -> Result<PathBuf> {
        let package = self.package(published);
        files::reset_dir(&package)?;
        files::copy_tree(&self.kit.package(published.name), &package)?;
        // An older revision may not read the kit's lock. The build writes its own.
        std::fs::remove_file(package.join(plan::LOCK))?;
        if let Some(units) = published.sample {
            plan::keep_only(&package, units)?;
        }
        if published.uses_cutlass {
            self.kit.unpack_cutlass(&self.cutlass())?;
            // `__FILE__` must be the same for plain nvcc as for opsmith.
            let link = package.join(CUTLASS_IN_PACKAGE);
            files::create_parent(&link)?;
            symlink(self.cutlass(), link)?;
        }
        Ok(package)
    }
}
