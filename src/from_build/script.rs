//! Has Cargo run a package's build script against the recording nvcc.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use cargo_metadata::{BuildScript, Message, MetadataCommand, PackageId};
use opsmith::tool::{
    Env, IoContext, RecordedCall, RecordingToolkit, files, list, locate_toolkit, toolkit_not_found,
};
use opsmith::{Error, Result};
use tempfile::TempDir;
use toml_edit::{DocumentMut, Item, Table};

use super::mirror::Mirror;
use crate::cargo::{self, Platform};
use crate::process::output_of;
use crate::project::Project;
use crate::ui;

/// opsmith reads these variables too, so what they add does not belong in a plan.
const MACHINE_SETTINGS: [&str; 3] = ["NVCC_CCBIN", "CFLAGS", "CXXFLAGS"];

pub struct Script<'a> {
    project: &'a Project,
    pub mirror: Mirror,
    pub toolkit: RecordingToolkit,
    scratch: TempDir,
    /// The copy's id, once Cargo has told it.
    id: PackageId,
}

/// What one run of the script did.
pub struct Run {
    pub calls: Vec<RecordedCall>,
    pub directives: BuildScript,
}

impl<'a> Script<'a> {
    pub fn prepare(project: &'a Project, features: &BTreeSet<String>) -> Result<Self> {
        let real_nvcc = locate_toolkit(&Env::from_process())?.ok_or_else(toolkit_not_found)?.nvcc;
        let scratch = tempfile::tempdir().doing("create a folder in", &std::env::temp_dir())?;
        let root = files::real_path(scratch.path())?;
        let mut script = Self {
            project,
            toolkit: RecordingToolkit::create(&root.join("cuda"), &real_nvcc)?,
            mirror: Mirror::create(project.member.dir(), &root.join("mirror"))?,
            scratch,
            id: project.member.id.clone(),
        };
        script.toolkit.skip_cpp_of(&script.mirror.package)?;
        script.leave_only_the_script(features)?;
        Ok(script)
    }

    /// Edits the copy's manifest so that Cargo compiles neither the crate nor its dependencies.
    /// The dependencies with a `links` key stay, because they pass variables to the script.
    fn leave_only_the_script(&mut self, features: &BTreeSet<String>) -> Result<()> {
        let mut command = self.cargo("metadata")?;
        command.args(["--format-version=1", "--filter-platform", &Platform::probe(None)?.triple]);
        let json = output_of(with_features(&mut command, features))?;
        let packages = MetadataCommand::parse(json).map_err(Error::new)?.packages;
        let path = self.manifest();
        if let Some(copy) = packages.iter().find(|package| package.manifest_path == path) {
            self.id = copy.id.clone();
        }
        let has_links = |key: &str| {
            let mut named = self.project.member.dependencies_named(key);
            named.any(|it| packages.iter().any(|p| p.name == it.name && p.links.is_some()))
        };

        let mut manifest: DocumentMut = files::read_text(&path)?.parse().map_err(Error::new)?;
        let mut unused = Table::new();
        let mut take_from = |table: &mut Item| {
            if let Some(all) = table.get_mut("dependencies").and_then(Item::as_table_like_mut) {
                let keys: Vec<_> = all.iter().map(|(key, _)| key.to_owned()).collect();
                for key in keys.iter().filter(|key| !has_links(key)) {
                    unused.extend(all.remove(key).map(|dependency| (key, dependency)));
                }
            }
        };
        take_from(manifest.as_item_mut());
        let targets = manifest.entry("target").or_insert_with(toml_edit::table);
        for (_, target) in targets.as_table_like_mut().into_iter().flat_map(|it| it.iter_mut()) {
            take_from(target);
        }
        // Features and Cargo.lock still name them, so they move to a target that never matches.
        targets["cfg(any())"]["dependencies"] = unused.into_inline_table().into();
        let library = self.mirror.package.join(".opsmith-empty.rs");
        manifest["lib"]["path"] = files::name(&library).into();
        files::write(&library, "")?;
        files::update(&path, manifest.to_string()).map(drop)
    }

    pub fn run(&self, capability: u32, features: &BTreeSet<String>) -> Result<Run> {
        let named = if features.is_empty() { "none".to_owned() } else { list(features) };
        ui::status("Recording", format!("compute capability {capability}, features: {named}"));
        // The release profile, because `cc` turns debug information into unoptimised kernels.
        let package = ["--release", "--package", &self.id.repr];
        // A script would skip the sources whose objects an earlier run left.
        output_of(self.cargo("clean")?.args(package))?;
        let mut check = self.cargo("check")?;
        check.args(package).args(["--lib", "--quiet", "--message-format=json-render-diagnostics"]);
        check.env("CUDA_COMPUTE_CAP", capability.to_string());
        let messages = output_of(with_features(&mut check, features));
        let mut calls = self.toolkit.take_calls()?;
        let messages = messages.map_err(|error| {
            error.help(
                "the script must pass `cargo check --release`, even if nvcc writes no real code",
            )
        })?;
        let directives = Message::parse_stream(messages.as_bytes()).find_map(|it| match it {
            Ok(Message::BuildScriptExecuted(run)) if run.package_id == self.id => Some(run),
            _ => None,
        });
        let directives = directives.ok_or_else(|| Error::new("Cargo ran no build script"))?;
        calls.retain(|it| it.out_dir == directives.out_dir || it.out_dir == Path::new(""));
        Ok(Run { calls, directives })
    }

    fn manifest(&self) -> PathBuf {
        self.mirror.package.join("Cargo.toml")
    }

    /// Cargo, with folders and caches of its own: the recording nvcc's outputs must never reach a
    /// real build. It starts in the real package, where it finds the user's configuration.
    fn cargo(&self, verb: &str) -> Result<Command> {
        let target_dir = self.project.work_dir.with_file_name(".recording");
        let mut command = cargo::command();
        command.current_dir(self.project.member.dir());
        command.arg(verb).arg("--manifest-path").arg(self.manifest());
        command.envs(["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|name| (name, &target_dir)));
        command.env("XDG_CACHE_HOME", self.scratch.path().join("cache")).env("RUSTC_WRAPPER", "");
        // A dependency that already builds with opsmith would refuse those outputs.
        command.env("OPSMITH_SKIP", "1").env("CARGO_PROFILE_RELEASE_DEBUG", "false");
        for name in MACHINE_SETTINGS {
            command.env_remove(name);
        }
        self.toolkit.offer_to(&mut command)?;
        Ok(command)
    }
}

fn with_features<'a>(command: &'a mut Command, features: &BTreeSet<String>) -> &'a mut Command {
    command.arg("--no-default-features").args(features.iter().flat_map(|it| ["--features", it]))
}
