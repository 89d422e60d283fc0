//! Where on this machine the package and its outside trees are.

use std::path::{Path, PathBuf};

use crate::cache::Cache;
use crate::plan::{Plan, Revision, SourcePath, Tree};
use crate::sys::collections::Map;
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::files;

#[derive(Clone)]
pub struct Roots {
    package: PathBuf,
    /// Each tree's folder, or why there is none. A missing tree fails only the builds that need it.
    trees: Map<String, Result<PathBuf>>,
}

impl Roots {
    pub fn find(plan: &Plan, env: &Env) -> Self {
        let mut trees = Map::new();
        for (name, tree) in &plan.trees {
            trees.insert(name.clone(), find_tree(plan, env, name, tree));
        }
        Self { package: plan.root().to_owned(), trees }
    }

    /// Where `cargo opsmith vendor` copies the tree `name`, relative to the package.
    pub fn vendored(name: &str) -> PathBuf {
        Path::new("vendored").join(name)
    }

    /// Where `cargo opsmith fetch` puts a revision.
    pub fn fetched(env: &Env, revision: &Revision) -> Result<Option<PathBuf>> {
        Ok(Cache::downloads_dir(env)?.map(|dir| dir.join("trees").join(revision.to_string())))
    }

    /// Uses `dir` for the tree `name`.
    pub fn set_tree(&mut self, name: &str, dir: PathBuf) {
        self.trees.insert(name.to_owned(), Ok(dir));
    }

    pub fn package(&self) -> &Path {
        &self.package
    }

    pub fn tree(&self, name: &str) -> Result<&Path> {
        match self.trees.get(name) {
            Some(found) => found.as_deref().map_err(Error::clone),
            None => Err(Error::new(format!("there is no tree `{name}`"))
                .help("rename the file that starts with `@`")),
        }
    }

    pub fn on_disk(&self, path: &SourcePath) -> Result<PathBuf> {
        let top = path.tree().map_or(Ok(self.package()), |name| self.tree(name))?;
        Ok(if path.relative().is_empty() { top.to_owned() } else { top.join(path.relative()) })
    }
}

fn find_tree(plan: &Plan, env: &Env, name: &str, tree: &Tree) -> Result<PathBuf> {
    let variable = Tree::variable(name);
    let missing = |place: String| {
        Error::new(format!("the tree `{name}` is not {place}"))
            .help(format!("set {variable} to a folder that holds it"))
    };
    // An unreadable folder is an error. It does not make the search go on to the next folder.
    let existing = |dir: &Path| -> Result<Option<PathBuf>> {
        let dir = plan.root().join(dir);
        Ok(files::metadata(&dir)?.is_some_and(|found| found.is_dir()).then_some(dir))
    };
    if let Some(dir) = env.path(&variable) {
        return existing(dir)?.ok_or_else(|| missing(format!("at {variable}={}", dir.display())));
    }
    let whole = match tree {
        Tree::Path(dir) => Some(dir.clone()),
        Tree::Git { revision, .. } => Roots::fetched(env, revision)?,
        Tree::Supplied { variable, below } => {
            return find_supplied(plan, env, name, variable, below);
        }
    };
    // A vendored copy holds only what was reached when it was made, so the whole tree comes first.
    if let Some(whole) = &whole
        && let Some(dir) = existing(whole)?
    {
        return Ok(dir);
    }
    if let Some(dir) = existing(&Roots::vendored(name))? {
        return Ok(dir);
    }
    Err(match tree {
        Tree::Git { url, revision } => missing("on this machine".into())
            .details([format!("{url} at {revision}")])
            .help("or run `cargo opsmith fetch`"),
        _ => missing(format!("at {}", whole.unwrap_or_default().display())),
    })
}

fn find_supplied(
    plan: &Plan,
    env: &Env,
    name: &str,
    variable: &str,
    below: &SourcePath,
) -> Result<PathBuf> {
    let remedy = match variable {
        "OUT_DIR" => "have build.rs write that folder before it calls opsmith".to_owned(),
        _ if variable.starts_with("DEP_") => format!(
            "Cargo sets {variable} only for a direct, enabled entry of `[dependencies]` that has `links` and exports that key"
        ),
        _ => format!("set {variable} to the folder that holds it"),
    };
    // Cargo itself runs the script again when it gives one of its own variables another value.
    let is_cargos = variable == "OUT_DIR" || variable.starts_with("DEP_");
    let top = if is_cargos { env.unwatched(variable).map(Path::new) } else { env.path(variable) };
    let Some(top) = top else {
        let message = format!("the tree `{name}` comes from {variable}, which is not set");
        return Err(Error::new(message).help(remedy));
    };
    let mut dir = plan.root().join(top);
    dir.extend(Path::new(below.relative()));
    match files::metadata(&dir)? {
        Some(found) if found.is_dir() => Ok(dir),
        _ => Err(Error::new(format!("the tree `{name}` is not at {}", dir.display()))
            .details([format!("that path comes from {variable}")])
            .help(remedy)),
    }
}
