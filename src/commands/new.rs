//! `new`: writes a crate from a template.

use std::path::{Path, PathBuf};

use opsmith::tool::{IoContext, LoadedPlan, Package, Regenerate, files};
use opsmith::{Error, Result};

use crate::cargo::LibrarySource;
use crate::ui;

/// Every file under `templates/`, by its path there.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/templates.rs"));

/// A template file whose name ends in this has placeholders, such as `{{name}}`.
const TEMPLATE_SUFFIX: &str = ".in";

/// Create a crate with a working GPU operator
#[derive(clap::Args)]
pub struct New {
    /// The folder to create
    path: PathBuf,
    /// The kind of crate
    #[arg(short, long, default_value = "cuda", value_parser = template_names())]
    template: String,
    /// The package's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    source: LibrarySource,
}

fn template_names() -> Vec<&'static str> {
    let mut names: Vec<_> =
        FILES.iter().filter_map(|(path, _)| Some(path.split_once('/')?.0)).collect();
    names.dedup();
    names
}

impl New {
    pub fn run(self) -> Result<()> {
        let root = files::normalize(&std::path::absolute(&self.path).doing("create", &self.path)?);
        let name = self.name.clone().unwrap_or_else(|| files::name(&root));
        check_name(&name)?;
        let existed = root.symlink_metadata().is_ok();
        if existed && !(root.is_dir() && files::list(&root)?.iter().all(|name| name == ".git")) {
            return Err(Error::new(format!("{} already exists", self.path.display()))
                .help("choose another path, or run `cargo opsmith init` in an existing crate"));
        }
        let package = Package { name, root };
        let dependency = self.source.to_toml()?;
        self.write(&package, &dependency).inspect_err(|_| {
            if !existed {
                let _ = files::remove_dir(&package.root);
            }
        })?;
        ui::status("Created", format!("`{}` from the {} template", package.name, self.template));
        let folder = opsmith::tool::quote(&self.path.to_string_lossy());
        ui::help(format!("try it with `cd {folder} && cargo run`"));
        Ok(())
    }

    fn write(&self, package: &Package, dependency: &str) -> Result<()> {
        let prefix = format!("{}/", self.template);
        for (path, bytes) in FILES {
            let Some(path) = path.strip_prefix(&prefix) else { continue };
            let Some(path) = path.strip_suffix(TEMPLATE_SUFFIX) else {
                files::write(&package.root.join(path), bytes)?;
                continue;
            };
            let text = String::from_utf8_lossy(bytes).replace("{{name}}", &package.name);
            let mut text = text.replace("{{opsmith}}", dependency);
            if path == "Cargo.toml" && is_below_a_manifest(&package.root) {
                text.push_str("\n# Remove this to join the surrounding workspace.\n[workspace]\n");
            }
            files::write(&package.root.join(path), text)?;
        }
        files::write(&package.root.join(".gitignore"), "/target\n")?;
        // Relock, because the template's lock names another package. The template's bindings are
        // still valid, so this needs no libclang.
        LoadedPlan::load(package)?.draft(Regenerate::Outdated)?.save(&package.root).map(drop)
    }
}

/// Whether `root` may lie in a workspace. Cargo refuses such a package unless it is a member.
fn is_below_a_manifest(root: &Path) -> bool {
    let root = dunce::canonicalize(root).unwrap_or_else(|_| root.to_owned());
    root.ancestors().skip(1).any(|dir| dir.join("Cargo.toml").is_file())
}

fn check_name(name: &str) -> Result<()> {
    // Cargo keeps the first four for folders of its own.
    const TAKEN: [&str; 5] = ["build", "deps", "examples", "incremental", "opsmith"];
    let is_well_formed = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_well_formed && !TAKEN.contains(&name) {
        return Ok(());
    }
    Err(Error::new(format!("{name:?} cannot name the package"))
        .help("pass --name with a name of letters, digits, `-` and `_` that starts with a letter"))
}
