//! `[tree.NAME]`: headers that live outside the package.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use super::key::{Kind, keys};
use super::values::Values;
use crate::sys::document::Node;
use crate::sys::error::{Error, Result};
use crate::sys::text::identifier;

keys! { KEYS:
    /// A folder, relative to the plan.
    PATH = "path": Kind::Text;
    /// The URL of a repository.
    GIT = "git": Kind::Text;
    /// A full commit hash.
    REV = "rev": Kind::Narrowed(&Kind::Text, r#"{"pattern": "^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$"}"#);
}

pub(super) const KIND: Kind = Kind::Narrowed(
    &Kind::Table(&[KEYS]),
    r#"{"oneOf": [{"required": ["path"]}, {"required": ["git"]}],
        "dependencies": {"git": ["rev"], "rev": ["git"]}}"#,
);

pub enum Tree {
    /// A folder, relative to the plan.
    Path(PathBuf),
    Git {
        url: String,
        revision: Revision,
    },
}

impl Tree {
    pub(super) fn read(name: &str, node: &Node) -> Result<Self> {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            return Err(node.expected("a tree name of letters, digits, `_` and `-`"));
        }
        let table = Values::of(node);
        match (table.get(PATH), table.get(GIT), table.get(REV)) {
            (Some(path), None, None) => Ok(Self::Path(path.text()?.into())),
            (None, Some(url), Some(rev)) => {
                Ok(Self::Git { url: url.string()?, revision: rev.parsed()? })
            }
            _ => Err(node.expected("either `path`, or `git` with `rev`")),
        }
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
