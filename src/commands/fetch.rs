//! `fetch`: downloads the trees and bundles that a build needs, since builds never download.

use std::collections::BTreeSet;

use opsmith::Result;
use opsmith::tool::{
    Bundle, BundleFolders, Context, LOCK_FILE, LoadedPlan, Lock, LockedBundle, Roots, Tree,
    best_bundles, count, fail_with_all, is_current_bundle,
};

use crate::cargo::{BuildOptions, PackageBuild, Platform};
use crate::downloads::{self, git, http};
use crate::project::{self, Project};
use crate::ui;

/// Download pinned header trees and prebuilt bundles, for this package and its dependencies
///
/// For each operator it downloads the bundle that `cargo build` would choose on this machine.
/// Everything is checked against the lock.
#[derive(clap::Args)]
pub struct Fetch {
    /// Download every current bundle, whichever machine it is for
    #[arg(long)]
    all: bool,
    /// Leave out the packages that this one depends on
    #[arg(long)]
    no_deps: bool,
    #[command(flatten)]
    options: BuildOptions,
}

impl Fetch {
    pub fn run(self) -> Result<()> {
        let platform = self.options.platform()?;
        let packages = self.options.prepare(self.options.scope.packages()?, &platform)?;
        let own: Vec<_> = packages.iter().filter(|build| build.project.has_plan()).collect();
        project::each(&own, |build| &build.project, |build| self.fetch(build, true))?;
        let dependencies =
            if self.no_deps { Vec::new() } else { self.dependencies(&packages, &platform)? };
        project::each(&dependencies, |build| &build.project, |build| self.fetch(build, false))?;
        let packages = count(own.len() + dependencies.len(), "package");
        ui::status("Finished", format!("fetching for {packages} with a plan"));
        Ok(())
    }

    /// The dependencies of `dependents` that have a lock, other than `dependents` themselves.
    fn dependencies(
        &self,
        dependents: &[PackageBuild],
        platform: &Platform,
    ) -> Result<Vec<PackageBuild>> {
        let mut seen: BTreeSet<_> =
            dependents.iter().map(|own| own.project.member.id.clone()).collect();
        let mut builds = Vec::new();
        for PackageBuild { project: dependent, .. } in dependents {
            let mut flags = self.options.feature_flags(&dependent.member);
            flags.extend(["--filter-platform", &platform.triple]);
            let found = dependent
                .member
                .resolve_dependencies(&flags)
                .map_err(|error| error.help("to fetch for this package alone, pass --no-deps"))?;
            for (member, features) in found {
                if member.dir().join(LOCK_FILE).exists() && seen.insert(member.id.clone()) {
                    let project = Project::new(member, None, &dependent.work_dir);
                    builds.push(PackageBuild::new(project, platform, &features)?);
                }
            }
        }
        Ok(builds)
    }

    fn fetch(&self, PackageBuild { project, context }: &PackageBuild, is_own: bool) -> Result<()> {
        let loaded = project.load_plan()?;
        // The package's own lock may be missing or outdated, since a new tree is fetched first.
        let lock = if is_own {
            Lock::salvage(loaded.plan.root())?
        } else {
            Lock::load(loaded.plan.root())?
        };
        let bundles = match self.all {
            true => (lock.bundles.iter())
                .filter(|bundle| bundle.url.is_some() && is_current_bundle(bundle, &lock))
                .collect(),
            false => best_bundles(&loaded.plan, &lock, context, ui::warn_of)?,
        };
        let folders = BundleFolders::new(loaded.plan.root(), &context.env)?;
        let outcomes = bundles.into_iter().map(|bundle| fetch_bundle(bundle, &folders));
        let mut errors: Vec<_> = outcomes.filter_map(Result::err).collect();
        errors.extend(fetch_trees(loaded, &lock, context, is_own).err());
        fail_with_all(errors)
    }
}

fn fetch_bundle(bundle: &LockedBundle, folders: &BundleFolders) -> Result<()> {
    let destination = folders.download_path(bundle).ok_or_else(downloads::no_folder)?;
    if let Some(path) = folders.find(bundle) {
        match Bundle::open(&path, bundle) {
            Ok(_) => {
                ui::status("Fresh", &bundle.id);
                return Ok(());
            }
            // Builds would find this damaged file before a download, and it is the user's file.
            Err(error) if path != destination => {
                return Err(error.help("remove that file, and fetch again"));
            }
            Err(_) => {}
        }
    }
    let Some(url) = &bundle.url else { return Ok(()) };
    http::download(url, bundle.sha256, &destination)?;
    let size = Bundle::open(&destination, bundle)?.bytes.len() as u64;
    ui::status("Downloaded", format!("{} ({})", bundle.id, ui::size(size)));
    Ok(())
}

/// Downloads the plan's git trees. The user's own package needs each whole tree, to lock and
/// vendor. A dependency needs only the trees that it uses and has no vendored copy of.
fn fetch_trees(loaded: LoadedPlan, lock: &Lock, context: &Context, is_own: bool) -> Result<()> {
    let LoadedPlan { plan, roots, .. } = loaded;
    for (name, tree) in &plan.trees {
        let Tree::Git { url, revision } = tree else { continue };
        let is_used = (plan.operators.iter())
            .any(|operator| context.wants(operator) && operator.trees().contains(name.as_str()));
        let is_moved = context.env.path(&Tree::variable(name)).is_some();
        if is_moved || !is_own && (!is_used || roots.tree(name).is_ok()) {
            continue;
        }
        let destination =
            Roots::fetched(&context.env, revision)?.ok_or_else(downloads::no_folder)?;
        if git::is_whole(&destination) {
            ui::status("Fresh", format!("tree `{name}` at {revision}"));
        } else {
            ui::status("Fetching", format!("tree `{name}` from {url} at {revision}"));
            git::check_out(url, revision, plan.root(), &destination)?;
        }
    }
    LoadedPlan::new(plan)?.check_trees(lock)
}
