//! `[tree.NAME]`: a folder of headers or sources outside the package.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use super::key::{Kind, keys};
use super::path::SourcePath;
use super::values::Values;
use crate::sys::document::Node;
use crate::sys::error::{Error, Result};
use crate::sys::text::{identifier, is_identifier};

keys! { KEYS:
    /// A folder, relative to the plan.
    PATH = "path": Kind::Text;
    /// The URL of a repository.
    GIT = "git": Kind::Text;
    /// A full commit hash.
    REV = "rev": Kind::Narrowed(&Kind::Text, r#"{"pattern": "^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$"}"#);
    /// The variable that names the folder, such as DEP_SPPARK_ROOT. The files are not locked.
    ENV = "env": Kind::Text;
    /// A folder below OUT_DIR that build.rs writes. The files are not locked.
    OUT_DIR = "out_dir": Kind::Text;
}

pub(super) const KIND: Kind = Kind::Narrowed(
    &Kind::Table(&[KEYS]),
    r#"{"oneOf": [{"required": ["path"]}, {"required": ["git"]},
                  {"required": ["env"]}, {"required": ["out_dir"]}],
        "dependencies": {"git": ["rev"], "rev": ["git"]}}"#,
);

pub enum Tree {
    /// A folder, relative to the plan.
    Path(PathBuf),
    Git {
        url: String,
        revision: Revision,
    },
    /// The folder `below` the one that `variable` names. The lock does not hold its files.
    Supplied {
        variable: String,
        below: SourcePath,
    },
}

impl Tree {
    pub(super) fn read(name: &str, node: &Node) -> Result<Self> {
        if !Self::is_name(name) {
            return Err(node.expected("a tree name of letters, digits, `_` and `-`"));
        }
        let table = Values::of(node);
        match (table.get(PATH), table.get(GIT), table.get(REV), table.get(ENV), table.get(OUT_DIR))
        {
            (Some(path), None, None, None, None) => Ok(Self::Path(path.text()?.into())),
            (None, Some(url), Some(rev), None, None) => {
                Ok(Self::Git { url: url.string()?, revision: rev.parsed()? })
            }
            (None, None, None, Some(variable), None) => Self::read_variable(variable),
            (None, None, None, None, Some(dir)) => Self::read_out_dir(dir),
            _ => Err(node.expected("either `path`, or `git` with `rev`, or `env`, or `out_dir`")),
        }
    }

    fn read_variable(node: &Node) -> Result<Self> {
        match node.text()? {
            "OUT_DIR" => Err(node.expected("another variable").help("use `out_dir = \"FOLDER\"`")),
            name if !is_identifier(name) => Err(node.expected("a variable's name, without `$`")),
            name => Ok(Self::Supplied { variable: name.to_owned(), below: SourcePath::default() }),
        }
    }

    /// The top of `OUT_DIR` also holds opsmith's output, which must not become an input.
    fn read_out_dir(node: &Node) -> Result<Self> {
        match node.text()?.parse::<SourcePath>() {
            Ok(below)
                if below.tree().is_none()
                    && !matches!(below.relative().split('/').next(), Some("" | "opsmith")) =>
            {
                Ok(Self::Supplied { variable: "OUT_DIR".to_owned(), below })
            }
            _ => Err(node.expected("a folder of its own below OUT_DIR, such as \"generated\"")),
        }
    }

    pub(super) fn is_name(text: &str) -> bool {
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    }

    pub fn is_supplied(&self) -> bool {
        matches!(self, Self::Supplied { .. })
    }

    /// The environment variable that names another folder for the tree `name`.
    pub fn variable(name: &str) -> String {
        identifier(&format!("OPSMITH_TREE_{}", name.to_uppercase()))
    }
}

/// A full git commit hash. Branches and tags can move, so they pin nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Revision(String);

impl FromStr for Revision {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if matches!(text.len(), 40 | 64) && text.chars().all(|c| c.is_ascii_hexdigit()) {
            return Ok(Self(text.to_ascii_lowercase()));
        }
        Err(Error::new(format!("{text:?} is not a full commit hash"))
            .help("`git ls-remote URL TAG` prints the commit of a tag or branch"))
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
