//! Finds the files that a build needs and `cargo package` would leave out.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use opsmith::tool::{
    BINDINGS_FILE, LOCK_FILE, Lock, PLAN_FILE, Plan, Roots, SourcePath, Survey, Tree, count, files,
};
use opsmith::{Error, Result};

use crate::project::Project;
use crate::ui;

/// A running `cargo package --list`. It runs in the background while the caller hashes files.
pub struct PackageListing {
    files: JoinHandle<Result<Vec<PathBuf>>>,
}

impl PackageListing {
    pub fn start(project: &Project) -> Self {
        let member = project.member.clone();
        Self { files: thread::spawn(move || member.packaged_files()) }
    }

    /// The files that Cargo listed. If Cargo fails, this only warns, because such a package cannot
    /// be published by mistake.
    pub fn finish(self) -> Option<BTreeSet<PathBuf>> {
        match self.files.join() {
            Ok(Ok(files)) => Some(files.into_iter().collect()),
            Ok(Err(error)) => {
                let remedy = "until `cargo package` works, opsmith cannot check what it would ship";
                ui::warn_of(&error.help(remedy));
                None
            }
            Err(panic) => std::panic::resume_unwind(panic),
        }
    }
}

/// The files that are not `shipped`, among the build script and those in `needed`.
pub fn left_out(
    Project { package, member, .. }: &Project,
    shipped: Option<&BTreeSet<PathBuf>>,
    mut needed: BTreeSet<PathBuf>,
) -> Vec<PathBuf> {
    let Some(shipped) = shipped else { return Vec::new() };
    let scripts = member.targets.iter().filter(|target| target.is_custom_build());
    needed.extend(scripts.map(|script| script.src_path.clone().into()));
    let in_package = |path: PathBuf| {
        let path = files::normalize(&package.root.join(path));
        path.strip_prefix(member.dir()).map(Path::to_owned).ok()
    };
    needed.into_iter().filter_map(in_package).filter(|path| !shipped.contains(path)).collect()
}

/// The files that the published package needs in order to build, relative to its plan.
pub fn needed<'a>(
    plan: &Plan,
    lock: &Lock,
    surveys: impl IntoIterator<Item = &'a Survey>,
) -> BTreeSet<PathBuf> {
    let place = |path: &SourcePath| {
        let Some(tree) = path.tree() else { return Some(path.relative().into()) };
        let vendored = Some(Roots::vendored(tree)).filter(|dir| plan.root().join(dir).is_dir());
        let dir = vendored.or_else(|| match plan.trees.get(tree)? {
            Tree::Path(dir) => Some(dir.clone()),
            Tree::Git { .. } | Tree::Supplied { .. } => None,
        });
        Some(dir?.join(path.relative()))
    };
    let has_bindings = lock.operators.values().any(|operator| operator.bindings.is_some());
    let own = [PLAN_FILE, LOCK_FILE].into_iter().chain(has_bindings.then_some(BINDINGS_FILE));
    let sources = surveys.into_iter().flat_map(|survey| survey.for_lock().files.keys());
    // A bundle with a URL is downloaded, and need not be shipped.
    let bundles = lock.bundles.iter().filter(|bundle| bundle.url.is_none());
    let paths = sources.chain(bundles.flat_map(|bundle| &bundle.path));
    own.map(PathBuf::from).chain(paths.filter_map(place)).collect()
}

/// The error to report if any file is left out.
pub fn left_out_error(left_out: &[PathBuf]) -> Option<Error> {
    let files = count(left_out.len(), "file");
    (!left_out.is_empty()).then(|| {
        Error::new(format!("`cargo package` would leave out {files} that the build needs"))
            .details(left_out.iter().map(|path| path.display()))
            .help("look at `include` and `exclude` in Cargo.toml, and at .gitignore")
            .help("Cargo also leaves out every folder that holds another Cargo.toml")
    })
}
