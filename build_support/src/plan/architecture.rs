//! `architecture.*`: where an operator can run.

use std::fmt;
use std::str::FromStr;

use super::key::{Kind, keys};
use super::values::Values;
use crate::backend::Backend;
use crate::resolver::Capability;
use crate::sys::document::{Node, Value};
use crate::sys::error::{Error, Result};
use crate::sys::version::Range;

keys! { pub(super) KEYS:
    /// A range such as >=80, or a list such as ["90a"].
    SUPPORTED = "supported": ARCHITECTURES, replaces: true;
    /// The architectures to build when no variable is set and no GPU is found.
    FALLBACK = "fallback": ARCHITECTURES, replaces: true;
    /// Leave the operator out, instead of failing, when no selected architecture fits.
    OPTIONAL = "optional": Kind::Switch;
    /// Build the `a` variant wherever there is one, or only for a range such as >=100, or a list.
    SPECIFIC = "specific": Kind::Custom(SPECIFIC_SCHEMA), replaces: true;
}

pub(super) const ARCHITECTURES: Kind = Kind::Custom(
    r#"{"type": ["string", "integer", "array"], "items": {"type": ["string", "integer"]}}"#,
);

const SPECIFIC_SCHEMA: &str = r#"{"type": ["boolean", "string", "integer", "array"],
    "items": {"type": ["string", "integer"]}, "default": false}"#;

#[derive(Clone)]
pub struct Architecture {
    pub supported: Supported,
    pub fallback: Option<ArchList>,
    pub optional: bool,
    /// The architectures that get their `a` variant.
    pub specific: Option<Supported>,
}

impl Architecture {
    pub(super) fn read(table: Values) -> Result<Self> {
        Ok(Self {
            supported: Supported::read(table.get(SUPPORTED))?.unwrap_or_default(),
            fallback: table.get(FALLBACK).map(read_list).transpose()?,
            optional: table.is_on(OPTIONAL),
            specific: match table.get(SPECIFIC) {
                Some(Node { value: Value::Boolean(is_on), .. }) => is_on.then_some(Supported::Any),
                other => Supported::read(other)?,
            },
        })
    }
}

/// A set of architectures: a range such as `">=80"`, or a list.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Supported {
    /// Every architecture.
    #[default]
    Any,
    /// The NVIDIA GPUs in this range.
    Range(Range<Capability>),
    /// The listed architectures.
    List(ArchList),
}

impl Supported {
    pub(super) fn read(node: Option<&Node>) -> Result<Option<Self>> {
        let Some(node) = node else { return Ok(None) };
        if matches!(&node.value, Value::Text(text) if text.contains(['<', '>', '='])) {
            return Ok(Some(Self::Range(node.parsed()?)));
        }
        let list = read_list(node)?;
        if list.native || list.entries.iter().any(|(_, name)| !name.contains(char::is_numeric)) {
            return Err(node.expected("architectures by number"));
        }
        Ok(Some(Self::List(list)))
    }
}

impl fmt::Display for Supported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("any"),
            Self::Range(range) => range.fmt(f),
            Self::List(list) => {
                let mut separator = "";
                for (_, name) in &list.entries {
                    write!(f, "{separator}{name}")?;
                    separator = ", ";
                }
                Ok(())
            }
        }
    }
}

fn read_list(node: &Node) -> Result<ArchList> {
    let mut entries = Vec::new();
    for item in node.items() {
        entries.push(match item.value {
            Value::Integer(number) => number.to_string(),
            _ => item.string()?,
        });
    }
    match entries.join(",").parse().map_err(|error| node.locate(error))? {
        entries if entries == ArchList::default() => {
            Err(node.expected("at least one architecture"))
        }
        entries => Ok(entries),
    }
}

/// A list of architectures, as `OPSMITH_ARCH` and the plan spell it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ArchList {
    /// Each architecture in its usual spelling, with its back end. Sorted, and without repeats.
    entries: Vec<(Backend, String)>,
    /// Whether the list asks for every GPU of this machine.
    pub(crate) native: bool,
}

impl ArchList {
    /// The entries that are for `backend`.
    pub(crate) fn names(&self, backend: Backend) -> Vec<&str> {
        let mut names = Vec::new();
        for (owner, name) in &self.entries {
            if *owner == backend {
                names.push(name.as_str());
            }
        }
        names
    }

    fn add(&mut self, entry: &str) -> Result<()> {
        // The default back end is asked last, because it gives the error for an unknown entry.
        for &backend in Backend::ALL.iter().rev() {
            if let Some(name) = backend.builder().read_architecture(entry) {
                let entry = (backend, name?);
                let place = self.entries.partition_point(|known| rank(known) < rank(&entry));
                if self.entries.get(place) != Some(&entry) {
                    self.entries.insert(place, entry);
                }
                break;
            }
        }
        Ok(())
    }
}

/// The order of a list. Shorter numbers come first, so that 90 comes before 100.
fn rank((backend, name): &(Backend, String)) -> (Backend, usize, &str) {
    (*backend, name.trim_end_matches(|c: char| !c.is_numeric()).len(), name)
}

impl FromStr for ArchList {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut list = Self::default();
        for entry in text.to_ascii_lowercase().replace([',', ';'], " ").split_whitespace() {
            match entry {
                "native" => list.native = true,
                _ => list.add(entry)?,
            }
        }
        Ok(list)
    }
}
