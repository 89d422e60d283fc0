//! Checks that the crate which `cargo package` would make has all that its build reads.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use opsmith::tool::{IoContext, LoadedPlan, Package, Plan, Roots, Tree, Verified, files};
use opsmith::{Error, Result};

use crate::project::Project;
use crate::ui;

/// Where the package itself holds the tree `name`, relative to the plan.
fn place_in_package(project: &Project, plan: &Plan, name: &str) -> Option<PathBuf> {
    match &plan.trees[name] {
        Tree::Supplied { .. } => None,
        Tree::Path(dir) if stays_in_package(project, dir) && plan.root().join(dir).is_dir() => {
            Some(dir.clone())
        }
        _ => Some(Roots::vendored(name)).filter(|dir| plan.root().join(dir).is_dir()),
    }
}

/// A path that leaves the package and comes back would depend on the name of the package's folder.
fn stays_in_package(project: &Project, dir: &Path) -> bool {
    let is_inside = |start: &Path| {
        files::normalize(&project.package.root.join(start)).starts_with(project.member.dir())
    };
    dir.is_relative() && dir.ancestors().all(is_inside)
}

/// An error for each tree that the crate's users would not have. Where they have a way round, by
/// `fetch` or through a bundle, this only warns.
pub fn missing_trees(project: &Project, plan: &Plan, verified: &Verified) -> Vec<Error> {
    let mut errors = Vec::new();
    for (name, tree) in &plan.trees {
        let mut users = verified.operators.clone();
        users.retain(|operator| operator.trees().contains(name.as_str()));
        if users.is_empty() || place_in_package(project, plan, name).is_some() {
            continue;
        }
        let lacking = Error::new(format!("the packaged crate would not hold the tree `{name}`"))
            .help("run `cargo opsmith vendor`, and commit the copy")
            .help("or, if the crate is never published, set `publish = false` in Cargo.toml");
        let bundles = &verified.lock.bundles;
        let are_prebuilt = users.iter().all(|it| bundles.iter().any(|b| b.operator == it.name));
        match tree {
            Tree::Supplied { .. } => {}
            Tree::Git { .. } => {
                ui::warn_of(&lacking.details(["its users must run `cargo opsmith fetch`"]));
            }
            Tree::Path(_) if are_prebuilt => {
                ui::warn_of(&lacking.details(["it builds only where one of its bundles fits"]));
            }
            Tree::Path(dir) => errors.push(lacking.details([format!(
                "{} is outside the package, so the crate could not build",
                dir.display()
            )])),
        }
    }
    errors
}

/// Verifies a folder with only the `shipped` files. That finds what no list of needed files shows,
/// such as an include folder that would be empty, which Cargo drops.
pub fn verify_copy(
    project: &Project,
    loaded: &LoadedPlan,
    shipped: &BTreeSet<PathBuf>,
) -> Result<()> {
    let Project { package, member, .. } = project;
    let Ok(plan_dir) = package.root.strip_prefix(member.dir()) else { return Ok(()) };
    let copy = tempfile::tempdir().doing("write", &std::env::temp_dir())?;
    for name in shipped {
        let (file, twin) = (member.dir().join(name), copy.path().join(name));
        // Cargo also lists files that it generates.
        if file.is_file() {
            files::create_parent(&twin)?;
            #[cfg(unix)]
            std::os::unix::fs::symlink(&file, &twin).doing("create", &twin)?;
            #[cfg(not(unix))]
            std::fs::copy(&file, &twin).doing("create", &twin)?;
        }
    }

    let root = copy.path().join(plan_dir);
    let mut packaged = LoadedPlan::load(&Package { root: root.clone(), ..package.clone() })?;
    for name in loaded.plan.trees.keys() {
        match (place_in_package(project, &loaded.plan, name), loaded.roots.tree(name)) {
            (Some(place), _) => packaged.roots.set_tree(name, root.join(place)),
            (None, Ok(elsewhere)) => packaged.roots.set_tree(name, elsewhere.to_owned()),
            (None, Err(_)) => {}
        }
    }
    packaged.verify_all().map(drop).map_err(|error| {
        let text = error.to_string().replace(&copy.path().display().to_string(), "<package>");
        Error::new("the crate that `cargo package` would make could not build")
            .details(text.lines().filter(|line| !line.is_empty() && !line.starts_with("help:")))
            .help("look at `include` and `exclude` in Cargo.toml, and at .gitignore")
            .help("Cargo also leaves out every folder in which it ships no file")
    })
}
