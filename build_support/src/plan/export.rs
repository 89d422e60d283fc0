//! `[export]`: what the build scripts of dependents learn through `links`.

use super::key::{Kind, keys};
use super::path::SourcePath;
use super::values::Values;
use crate::sys::document::Node;
use crate::sys::error::Result;
use crate::sys::text::is_identifier;

keys! { KEYS:
    /// A file or folder, relative to the plan or as @NAME/... Dependents get its absolute path.
    PATH = "path": Kind::Text, is_required: true;
}

pub(super) const KIND: Kind = Kind::TextOrTable(&[KEYS]);

pub enum Export {
    Text(String),
    Path(SourcePath),
}

impl Export {
    pub(super) fn read(key: &str, node: &Node) -> Result<Self> {
        // Cargo would take `cargo:warning=` for a warning. Its other directives all have a `-`.
        if !is_identifier(key) || key != key.to_lowercase() || key == "warning" {
            return Err(
                node.expected("a key of lowercase letters, digits and `_`, but not `warning`")
            );
        }
        match Values::of(node).get(PATH) {
            Some(path) => Ok(Self::Path(path.parsed()?)),
            None if node.text()?.contains(char::is_control) => {
                Err(node.expected("one line of text"))
            }
            None => Ok(Self::Text(node.string()?)),
        }
    }
}
