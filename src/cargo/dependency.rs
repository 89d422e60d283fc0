//! Writes a crate's dependency on opsmith. By default it names the copy that built this command.

use std::path::{Path, PathBuf};

use opsmith::tool::{files, quoted};
use opsmith::{Error, Result};
use toml_edit::DocumentMut;

/// The options that say where the crate gets the library.
#[derive(clap::Args)]
#[command(next_help_heading = "The opsmith dependency (default: where this command came from)")]
pub struct LibrarySource {
    /// Depend on opsmith in this git repository
    #[arg(long, value_name = "URL")]
    opsmith_git: Option<String>,
    /// The commit to use from that repository
    #[arg(long, value_name = "COMMIT", requires = "opsmith_git")]
    opsmith_rev: Option<String>,
    /// Depend on opsmith in this folder: the library, or a checkout that holds it
    #[arg(long, value_name = "DIR", conflicts_with = "opsmith_git")]
    opsmith_path: Option<PathBuf>,
}

impl LibrarySource {
    /// The dependency's fields, as in `version = "0.1.0", path = ".."`.
    pub fn to_toml(&self) -> Result<String> {
        let place = match (&self.opsmith_git, &self.opsmith_path) {
            (Some(url), _) => git(url, self.opsmith_rev.as_deref()),
            (_, Some(dir)) => path(dir)?,
            _ => match installed_from().as_deref().and_then(|from| from.split_once('+')) {
                Some(("git", id)) => {
                    let (url, commit) = id.rsplit_once('#').unzip();
                    git(url.unwrap_or(id).split('?').next().unwrap_or(id), commit)
                }
                Some(("registry" | "sparse", _)) => String::new(),
                _ => path(Path::new(opsmith::tool::SOURCE_DIR))?,
            },
        };
        // `cargo package` needs a version even beside `git` or `path`.
        Ok(format!("version = {}{place}", quoted(env!("CARGO_PKG_VERSION"))))
    }
}

fn git(url: &str, commit: Option<&str>) -> String {
    let rev = commit.map(|commit| format!(", rev = {}", quoted(commit)));
    format!(", git = {}{}", quoted(url), rev.unwrap_or_default())
}

fn path(dir: &Path) -> Result<String> {
    let is_library = |dir: &PathBuf| {
        let manifest = read_toml(&dir.join("Cargo.toml"));
        manifest.is_some_and(|manifest| {
            manifest.get("package").and_then(|package| package.get("name")?.as_str())
                == Some("opsmith")
        })
    };
    let places = [dir.to_owned(), dir.join("build_support")];
    let found = places.into_iter().flat_map(dunce::canonicalize).find(is_library);
    found.map(|dir| format!(", path = {}", quoted(dir.display()))).ok_or_else(|| {
        Error::new(format!("the opsmith library is not in {}", dir.display()))
            .help("say where it is, with --opsmith-path DIR or --opsmith-git URL")
    })
}

/// What `cargo install` recorded about this program, as in `git+URL#COMMIT`.
fn installed_from() -> Option<String> {
    let root = std::env::current_exe().ok()?.parent()?.parent()?.to_owned();
    let record = read_toml(&root.join(".crates.toml"))?;
    record.get("v1")?.as_table()?.iter().find_map(|(id, _)| {
        let (_, source) = id.strip_prefix("cargo-opsmith ")?.split_once(" (")?;
        Some(source.strip_suffix(')')?.to_owned())
    })
}

fn read_toml(path: &Path) -> Option<DocumentMut> {
    files::read_text(path).ok()?.parse().ok()
}
