//! Asks Cargo about the workspace, its packages and their dependencies.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use cargo_metadata::{Dependency, Metadata, MetadataCommand, Package, Target, TargetKind};
use opsmith::{Error, Result};

use crate::process::output_of;

/// A package as Cargo describes it.
#[derive(Clone)]
pub struct Member(pub Package);

/// The workspace's own packages. This resolves nothing, so it is quick and writes no file.
pub fn workspace(manifest: Option<&Path>) -> Result<Metadata> {
    metadata(manifest, &["--no-deps", "--offline"])
}

/// Unlike `MetadataCommand::exec`, this keeps the variables of `[env]` away from Cargo.
fn metadata(manifest: Option<&Path>, flags: &[&str]) -> Result<Metadata> {
    let mut command = super::command();
    command.args(["metadata", "--format-version=1"]).args(flags);
    command.args(manifest.iter().flat_map(|path| [Path::new("--manifest-path"), path]));
    let json = output_of(&mut command).map_err(|error| {
        error.help("run this in a package that Cargo accepts, or name one with --manifest-path")
    })?;
    MetadataCommand::parse(json).map_err(|cause| Error::new(cause).help("update Cargo"))
}

impl Deref for Member {
    type Target = Package;

    fn deref(&self) -> &Package {
        &self.0
    }
}

impl Member {
    pub fn dir(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path).as_std_path()
    }

    pub fn build_script(&self) -> Option<&Path> {
        self.root_source(Target::is_custom_build)
    }

    /// The root source of the package's library, if it has one.
    pub fn library(&self) -> Option<&Path> {
        use TargetKind::{CDyLib, DyLib, Lib, ProcMacro, RLib, StaticLib};
        let kinds = [Lib, RLib, DyLib, CDyLib, StaticLib, ProcMacro];
        self.root_source(|target| target.kind.iter().any(|kind| kinds.contains(kind)))
    }

    fn root_source(&self, is_wanted: impl Fn(&Target) -> bool) -> Option<&Path> {
        Some(self.targets.iter().find(|target| is_wanted(target))?.src_path.as_std_path())
    }

    /// Every direct or indirect dependency, each with the features that are enabled in it.
    /// `flags` go to `cargo metadata`.
    pub fn resolve_dependencies(&self, flags: &[&str]) -> Result<Vec<(Self, BTreeSet<String>)>> {
        let metadata = metadata(Some(self.manifest_path.as_ref()), flags)?;
        let nodes = metadata.resolve.into_iter().flat_map(|resolve| resolve.nodes);
        let mut unvisited: BTreeMap<_, _> = nodes.map(|node| (node.id.clone(), node)).collect();
        let (mut pending, mut reached) = (vec![self.id.clone()], BTreeMap::new());
        while let Some(id) = pending.pop() {
            if let Some(node) = unvisited.remove(&id) {
                pending.extend(node.dependencies);
                reached.insert(id, node.features.iter().map(ToString::to_string).collect());
            }
        }
        reached.remove(&self.id);
        let with_features =
            |it: Package| reached.remove(&it.id).map(|features| (Self(it), features));
        Ok(metadata.packages.into_iter().filter_map(with_features).collect())
    }

    /// Whether an entry of `--features` is about this package or one of its dependencies.
    pub fn accepts_feature(&self, entry: &str) -> bool {
        match entry.split_once('/') {
            Some((owner, _)) => {
                self.name == owner
                    || self.dependencies_named(owner.trim_end_matches('?')).next().is_some()
            }
            None => self.features.contains_key(entry),
        }
    }

    /// The features that the entries in `pending` enable, directly or through each other.
    pub fn features_enabled_by<'a>(&'a self, mut pending: Vec<&'a str>) -> BTreeSet<String> {
        let mut enabled = BTreeSet::new();
        while let Some(entry) = pending.pop() {
            if let Some((name, more)) = self.feature_enabled_by(entry)
                && enabled.insert(name.clone())
            {
                pending.extend(more.iter().map(String::as_str));
            }
        }
        enabled
    }

    /// The package's own feature that `entry` enables, and the entries which that feature lists.
    fn feature_enabled_by(&self, entry: &str) -> Option<(&String, &Vec<String>)> {
        // `dep:x` and `x?/y` enable no feature here. `x/y` enables `x` if that is optional.
        let name = match entry.split_once('/') {
            Some((name, _)) => {
                self.dependencies_named(name).any(|it| it.optional).then_some(name)?
            }
            None => entry,
        };
        self.features.get_key_value(name)
    }

    pub fn dependencies_named(&self, name: &str) -> impl Iterator<Item = &Dependency> {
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
        // To list Cargo.lock, Cargo would resolve dependencies and might rewrite that file.
        command.args(["package", "--list", "--allow-dirty", "--offline", "--exclude-lockfile"]);
        command.arg("--manifest-path").arg(&self.manifest_path).args(["--package", &self.id.repr]);
        Ok(output_of(&mut command)?.lines().map(PathBuf::from).collect())
    }
}
