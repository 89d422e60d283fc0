//! `vendor`: copies the headers that the sources use from outside trees into the package.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use opsmith::tool::{LoadedPlan, Names, Roots, SourcePath, Tree, Verified, count, files, suggest};
use opsmith::{Error, Result};

use crate::inventory::{Inventory, link_between};
use crate::project::{Project, Scope};
use crate::ui;

const LICENCE_PREFIXES: [&str; 5] = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"];

/// The name and text of a file for include folders that would be empty. Neither git nor Cargo
/// keeps an empty folder, and a plan's include folders must exist.
const PLACEHOLDER: (&str, &str) = ("opsmith-keep.txt", "The plan names this include folder.\n");

/// Copy the headers used from outside trees, and their licences, to vendored/
///
/// A published crate then builds with no git and no network.
#[derive(clap::Args)]
pub struct Vendor {
    /// The trees to copy [default: all]
    trees: Vec<String>,
    /// A licence file to add, for a tree whose top folder has none
    #[arg(long, value_name = "FILE")]
    license: Vec<PathBuf>,
    #[command(flatten)]
    scope: Scope,
}

impl Vendor {
    pub fn run(self) -> Result<()> {
        self.scope.each(|project| self.vendor(project))
    }

    fn vendor(&self, project: &Project) -> Result<()> {
        let loaded = project.load_supplied(|_| true)?;
        let trees = &loaded.plan.trees;
        if let Some(name) =
            self.trees.iter().find(|name| trees.get(*name).is_some_and(Tree::is_supplied))
        {
            return Err(Error::new(format!(
                "the tree `{name}` is supplied, so no build would read a copy"
            ))
            .help("to lock and vendor it, give it a `path` instead"));
        }
        let mut known: Vec<_> = trees.keys().map(String::as_str).collect();
        known.retain(|name| !trees[*name].is_supplied());
        if known.is_empty() {
            ui::status(
                "Unchanged",
                format!("{}: the plan has no tree to copy", project.package.name),
            );
        } else if let Some(unknown) = self.trees.iter().find(|name| !known.contains(&name.as_str()))
        {
            return Err(Error::new(format!("the plan has no tree `{unknown}`"))
                .help(suggest(unknown, &known)));
        }
        let verified = loaded.verify_all()?;
        let is_chosen = |name: &&str| {
            verified.operators.iter().any(|operator| operator.trees().contains(name))
                && (self.trees.is_empty() || self.trees.iter().any(|tree| tree == name))
        };
        known.into_iter().filter(is_chosen).try_for_each(|name| self.copy(name, &loaded, &verified))
    }

    fn copy(&self, name: &str, loaded: &LoadedPlan, verified: &Verified) -> Result<()> {
        let (source, destination) =
            (loaded.roots.tree(name)?, loaded.plan.root().join(Roots::vendored(name)));
        if files::exists(&destination)?
            && files::real_path(source)? == files::real_path(&destination)?
        {
            let place = ui::path(&destination);
            ui::status(
                "Unchanged",
                format!("tree `{name}` is read from {place}, and matches the lock"),
            );
            return Ok(());
        }
        let in_tree = |path: &&SourcePath| path.tree() == Some(name);
        let mut contents = BTreeMap::new();
        for path in verified.surveys.values().flat_map(|survey| survey.files.keys()).filter(in_tree)
        {
            contents.insert(path.relative().to_owned(), files::read(&loaded.roots.on_disk(path)?)?);
        }
        let headers = contents.len();
        for dir in verified
            .operators
            .iter()
            .flat_map(|operator| operator.all_include_dirs())
            .filter(in_tree)
        {
            if !contents.keys().any(|path| Path::new(path).starts_with(dir.relative())) {
                let path = format!("{}/{}", dir.relative(), PLACEHOLDER.0);
                contents.insert(path.trim_start_matches('/').to_owned(), PLACEHOLDER.1.into());
            }
        }
        let licences = [licences(source), self.license.clone()].concat();
        let mut names = Names::without(&[]);
        for path in &licences {
            contents.insert(names.take(licence_name(path)), files::read(path)?);
        }

        replace_copy(loaded.plan.root(), &destination, &contents)?;
        let size = ui::size(contents.values().map(|bytes| bytes.len() as u64).sum());
        let headers = count(headers, "header");
        ui::status(
            "Vendored",
            format!("{headers} of `{name}` ({size}) in {}", ui::path(&destination)),
        );
        if self::licences(&destination).is_empty() && licences.is_empty() {
            ui::warn(format!(
                "no licence was found in {}\nhelp: if the headers are not yours, pass --license FILE",
                source.display()
            ));
        }
        Ok(())
    }
}

fn is_licence(name: &str) -> bool {
    LICENCE_PREFIXES.iter().any(|prefix| name.to_uppercase().starts_with(prefix))
}

/// The name for a licence's copy. It must look like a licence, so that later runs keep the file.
fn licence_name(path: &Path) -> String {
    let name = files::name(path);
    if is_licence(&name) { name } else { format!("LICENSE-{name}") }
}

/// The licence files in a tree's top folder. A link that leaves the tree is skipped, since it
/// could get a private file published.
fn licences(tree: &Path) -> Vec<PathBuf> {
    let is_inside = |path: &Path| {
        let [path, tree] = [path, tree].map(dunce::canonicalize);
        path.is_ok_and(|path| path.is_file() && tree.is_ok_and(|tree| path.starts_with(tree)))
    };
    let mut entries = files::entries(tree);
    entries.retain(|path| is_licence(&files::name(path)) && is_inside(path));
    entries
}

/// Makes `dir` hold `contents` in place of an earlier copy. The earlier copy's licences stay.
///
/// Only a file that opsmith wrote, and that nobody has changed since, is replaced or removed.
fn replace_copy(package: &Path, dir: &Path, contents: &BTreeMap<String, Vec<u8>>) -> Result<()> {
    let mut inventory = Inventory::load(dir)?;
    // Everything that can be refused is checked before the first write.
    let mut to_write = Vec::new();
    for (name, bytes) in contents {
        let path = dir.join(name);
        let is_there = files::exists(&path)?;
        let is_equal = is_there
            && files::without_crlf(files::read_regular(&path)?)
                == files::without_crlf(bytes.clone());
        match link_between(package, &path) {
            // The user's own copy serves as well, and stays theirs.
            Some(_) if is_equal => {}
            None if is_equal && !inventory.files.contains_key(name) => {}
            Some(link) => return Err(behind_link(link)),
            None if !is_there || is_equal || inventory.owns(name)? => to_write.push((name, bytes)),
            None if inventory.files.contains_key(name) => {
                let message = format!("{} was edited after it was vendored", path.display());
                return Err(
                    Error::new(message).help("move the edit into the tree, and remove this copy")
                );
            }
            None => return Err(files::foreign(&path)),
        }
    }
    if link_between(package, dir).is_some() {
        return Ok(());
    }

    let listed: Vec<_> = inventory.files.keys().cloned().collect();
    for name in listed.iter().filter(|name| !contents.contains_key(*name) && !is_licence(name)) {
        let path = dir.join(name);
        match path.is_symlink() {
            true => drop(inventory.files.remove(name)),
            false => inventory.discard(name)?,
        }
        if path.exists() {
            ui::warn(format!(
                "{} is no longer needed, but was changed, so it stays",
                ui::path(&path)
            ));
        }
    }
    let written = to_write.into_iter().try_for_each(|(name, bytes)| {
        files::update(&dir.join(name), bytes)?;
        inventory.record(name)
    });
    inventory.save().and(written)
}

fn behind_link(link: &Path) -> Error {
    Error::new(format!("{} is a link, and `vendor` writes nothing through a link", link.display()))
        .help("remove the link, and run this again")
}
