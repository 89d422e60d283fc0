//! `architecture.*`: where an operator can run.

use std::fmt;
use std::str::FromStr;

use crate::backend::Backend;
use crate::resolver::Capability;
use crate::sys::document::{Node, Table, Value};
use crate::sys::error::{Error, Result};
use crate::sys::text::list;
use crate::sys::version::Range;

pub(super) const KEYS: &[&str] = &["supported", "fallback", "optional", "specific"];

#[derive(Clone, Debug, Default)]
pub struct Architecture {
    pub supported: Supported,
    pub fallback: Option<ArchList>,
    pub optional: bool,
    /// Build the `a` variant wherever there is one.
    pub specific: bool,
}

impl Architecture {
    pub(super) fn read(table: Table) -> Result<Self> {
        Ok(Self {
            supported: table.optional("supported", Supported::read)?.unwrap_or_default(),
            fallback: table.optional("fallback", read_list)?,
            optional: table.flag("optional")?,
            specific: table.flag("specific")?,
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
    pub(super) fn read(node: &Node) -> Result<Self> {
        if matches!(&node.value, Value::Text(text) if text.contains(['<', '>', '='])) {
            return node.parsed().map(Self::Range);
        }
        let entries = read_list(node)?;
        if entries.native || entries.entries.iter().any(|it| !it.1.contains(char::is_numeric)) {
            return Err(node.expected("architectures by number"));
        }
        Ok(Self::List(entries))
    }
}

impl fmt::Display for Supported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("any"),
            Self::Range(range) => range.fmt(f),
            Self::List(names) => f.write_str(&list(names.entries.iter().map(|entry| &entry.1))),
        }
    }
}

fn read_list(node: &Node) -> Result<ArchList> {
    let spell = |item: &Node| match item.value {
        Value::Integer(number) => Ok(number.to_string()),
        _ => item.string(),
    };
    let entries: Vec<_> = node.items().iter().map(spell).collect::<Result<_>>()?;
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
    /// Each in its usual spelling, with the back end that it is for. They are sorted, and none is repeated.
    entries: Vec<(Backend, String)>,
    /// Whether it asks for every GPU of this machine.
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
        // The default back end comes last, since it explains an entry that no other knows.
        for &backend in Backend::ALL.iter().rev() {
            if let Some(name) = backend.builder().read_architecture(entry) {
                let entry = (backend, name?);
                let order = |(backend, name): &(Backend, String)| {
                    (*backend, name.trim_end_matches(|c: char| !c.is_numeric()).len(), name.clone())
                };
                if let Err(place) = self.entries.binary_search_by_key(&order(&entry), order) {
                    self.entries.insert(place, entry);
                }
                break;
            }
        }
        Ok(())
    }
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
