//! Runs a published crate's own build script against an nvcc that only writes down its arguments.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use opsmith::tool::{NvccCall, RecordingToolkit};

use crate::build_script::{BuildScript, Finished};
use crate::corpus::{self, Crate};
use crate::toolkit::Toolkit;
use crate::{files, plan, repository};

/// cudaforge leaves a checkout alone if git says that it is at the script's revision. This git
/// names the plan's and refuses all else, so the script fails unless the two are the same.
const GIT: &str = r#"#!/bin/sh
[ "$1" = rev-parse ] && exec echo "$PLANNED_REVISION"
echo "the build script wants another revision than the plan's $PLANNED_REVISION" >&2
exit 1
"#;

pub struct Recorder {
    package: PathBuf,
    script: PathBuf,
    work: PathBuf,
    /// The revision that our plan pins, if the crate uses CUTLASS.
    cutlass_revision: Option<String>,
}

impl Recorder {
    /// Compiles the crate's `build.rs`, and nothing else of it.
    pub fn new(published: &Crate, work: &Path) -> Result<Self> {
        let package = published.fetch()?;
        let recorder = Self {
            script: compile_script(published, &package, work)?,
            package,
            work: work.to_owned(),
            cutlass_revision: plan::tree_revision(
                &repository::corpus_dir().join(published.name),
                "cutlass",
            )?,
        };
        let git = work.join("bin/git");
        files::write(&git, GIT)?;
        fs::set_permissions(git, Permissions::from_mode(0o755))?;
        if let Some(checkout) = recorder.cutlass_checkout() {
            files::create_parent(&checkout)?;
            symlink(corpus::fetch_cutlass()?, checkout)?;
        }
        Ok(recorder)
    }

    /// Where cudaforge looks for CUTLASS.
    fn cutlass_checkout(&self) -> Option<PathBuf> {
        let revision = self.cutlass_revision.as_ref()?;
        Some(self.work.join(format!("git/checkouts/cutlass-{revision:.16}")))
    }

    pub fn record(
        &self,
        toolkit: &Toolkit,
        capability: &str,
        features: &[&str],
    ) -> Result<(Vec<NvccCall>, Finished)> {
        let [root, build_dir] = ["cuda", "target"].map(|name| self.work.join(name));
        files::reset_dir(&root)?;
        files::reset_dir(&build_dir)?;
        let recording = RecordingToolkit::create(&root, &toolkit.nvcc())?;
        let mut command = toolkit.behind(&self.work.join("bin")).command(&self.script);
        recording.offer_to(&mut command)?;
        let finished = BuildScript::new(command, &self.package, &build_dir)?
            .features(features)
            .env("CUDA_COMPUTE_CAP", capability)
            .env("CUDAFORGE_HOME", &self.work)
            .env("PLANNED_REVISION", self.cutlass_revision.as_deref().unwrap_or_default())
            .run()?;
        let calls = recording.take_calls()?.into_iter().map(|it| match self.cutlass_checkout() {
            Some(root) => corpus::relocate_cutlass(it.call, &root),
            None => it.call,
        });
        Ok((calls.collect(), finished))
    }
}

fn compile_script(published: &Crate, package: &Path, work: &Path) -> Result<PathBuf> {
    let name = format!("{}-script", published.name);
    let script = package.join("build.rs");
    let script = script.to_str().context("Cargo's download folder is not UTF-8")?;
    let manifest = toml::toml! {
        package = { name = (name.as_str()), version = "0.0.0", edition = "2021" }
        bin = [{ name = (name.as_str()), path = script }]
        dependencies = { cudaforge = "=0.1.6" }
        features = { default = ["cuda"], cuda = [], metal = [] }
        profile = { dev = { debug = false, strip = true } }
        workspace = {}
    };
    files::write(&work.join("Cargo.toml"), toml::to_string(&manifest)?)?;
    Ok(repository::build_binaries(work)?.join(name))
}
