//! The part of `cargo metadata` that this command needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use opsmith::{Error, Result};
use serde::Deserialize;

use crate::process::output_of;

#[derive(Deserialize)]
pub struct Metadata {
    pub packages: Vec<Member>,
    pub workspace_default_members: Vec<String>,
    pub target_directory: PathBuf,
    resolve: Option<Resolve>,
}

#[derive(Deserialize)]
struct Resolve {
    nodes: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    id: String,
    dependencies: Vec<String>,
    features: BTreeSet<String>,
}

#[derive(Clone, Deserialize)]
pub struct Member {
    pub id: String,
    pub name: String,
    pub manifest_path: PathBuf,
    pub features: BTreeMap<String, Vec<String>>,
    /// The registries that it may go to, if it names any.
    publish: Option<Vec<String>>,
    targets: Vec<Target>,
    dependencies: Vec<Dependency>,
}

#[derive(Clone, Deserialize)]
struct Dependency {
    name: String,
    rename: Option<String>,
    optional: bool,
}

#[derive(Clone, Deserialize)]
struct Target {
    kind: Vec<String>,
    src_path: PathBuf,
}

impl Metadata {
    /// The workspace's own packages. This resolves nothing, so it is quick and writes no file.
    pub fn of_workspace(manifest: Option<&Path>) -> Result<Self> {
        Self::ask(manifest, &["--no-deps", "--offline"])
    }

    /// All that `member` depends on, directly or not, each with its enabled features.
    pub fn dependencies(
        member: &Member,
        flags: &[&str],
    ) -> Result<Vec<(Member, BTreeSet<String>)>> {
        let metadata = Self::ask(Some(&member.manifest_path), flags)?;
        let nodes = metadata.resolve.into_iter().flat_map(|resolve| resolve.nodes);
        let mut unvisited: BTreeMap<_, _> = nodes.map(|node| (node.id.clone(), node)).collect();
        let (mut pending, mut reached) = (vec![member.id.clone()], BTreeMap::new());
        while let Some(id) = pending.pop() {
            if let Some(node) = unvisited.remove(&id) {
                pending.extend(node.dependencies);
                reached.insert(id, node.features);
            }
        }
        reached.remove(&member.id);
        let with_features = |package: Member| reached.remove(&package.id).map(|on| (package, on));
        Ok(metadata.packages.into_iter().filter_map(with_features).collect())
    }

    fn ask(manifest: Option<&Path>, flags: &[&str]) -> Result<Self> {
        let mut command = super::command();
        command.args(["metadata", "--format-version=1"]).args(flags);
        command.args(manifest.iter().flat_map(|path| [Path::new("--manifest-path"), path]));
        let json = output_of(&mut command).map_err(|error| {
            error.help("run this in a package that Cargo accepts, or name one with --manifest-path")
        })?;
        serde_json::from_str(&json).map_err(|cause| {
            Error::new(format!("cannot read `cargo metadata`: {cause}")).help("update Cargo")
        })
    }
}

impl Member {
    pub fn dir(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }

    pub fn build_script(&self) -> Option<&Path> {
        let script = self.targets.iter().find(|target| target.kind == ["custom-build"]);
        script.map(|target| target.src_path.as_path())
    }

    /// The root source of its library, if it has one.
    pub fn library(&self) -> Option<&Path> {
        let is_library = |kind: &String| kind.ends_with("lib") || kind == "proc-macro";
        let library = self.targets.iter().find(|target| target.kind.iter().any(is_library));
        library.map(|target| target.src_path.as_path())
    }

    /// Whether `entry`, as `--features` takes it, is about this package or a dependency of it.
    pub fn accepts(&self, entry: &str) -> bool {
        match entry.split_once('/') {
            Some((owner, _)) => {
                owner == self.name
                    || self.dependencies_named(owner.trim_end_matches('?')).next().is_some()
            }
            None => self.features.contains_key(entry),
        }
    }

    /// The feature of its own that an entry of a feature list enables, with that one's list.
    pub fn feature_behind(&self, entry: &str) -> Option<(&String, &Vec<String>)> {
        // `dep:x` and `x?/y` name no feature, and `x/y` does only if `x` is optional.
        let name = match entry.split_once('/') {
            Some((name, _)) => {
                self.dependencies_named(name).any(|it| it.optional).then_some(name)?
            }
            None => entry,
        };
        self.features.get_key_value(name)
    }

    fn dependencies_named(&self, name: &str) -> impl Iterator<Item = &Dependency> {
        self.dependencies.iter().filter(move |it| it.rename.as_ref().unwrap_or(&it.name) == name)
    }

    pub fn depends_on(&self, package: &str) -> bool {
        self.dependencies.iter().any(|dependency| dependency.name == package)
    }

    pub fn is_publishable(&self) -> bool {
        self.publish.as_ref().is_none_or(|registries| !registries.is_empty())
    }

    /// The files that `cargo package` would ship, relative to the package.
    pub fn packaged_files(&self) -> Result<Vec<PathBuf>> {
        let mut command = super::command();
        // With a lock file, Cargo would resolve dependencies and might rewrite it.
        command.args(["package", "--list", "--allow-dirty", "--offline", "--exclude-lockfile"]);
        command.arg("--manifest-path").arg(&self.manifest_path).args(["--package", &self.id]);
        Ok(output_of(&mut command)?.lines().map(PathBuf::from).collect())
    }
}
