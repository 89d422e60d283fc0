//! `[[operator.NAME.when]]`: settings that hold only for some builds.

use std::fmt;
use std::str::FromStr;

use super::architecture::Supported;
use super::compiler::Define;
use super::flags::Flags;
use super::path::Pattern;
use crate::sys::document::{Node, Table};
use crate::sys::error::{Error, Result};
use crate::sys::text::{is_identifier, words};
use crate::sys::version::{Range, Version};

const TEST_KEYS: &[&str] = &["arch", "cuda", "target_os", "target_env", "feature"];
const EFFECT_KEYS: &[&str] = &["sources", "exclude", "defines", "flags", "link", "cfg"];

#[derive(Clone, Debug)]
pub struct When {
    /// Each must hold.
    pub tests: Tests,
    /// None may hold.
    pub not: Tests,
    pub matching: Option<Match>,
    pub effects: Effects,
}

words! {
    /// For how many of the selected architectures an `arch` test must hold.
    pub enum Match {
        Any = "any",
        All = "all",
    }
}

impl When {
    pub(super) fn read(node: &Node) -> Result<Self> {
        let table = node.table(&[TEST_KEYS, EFFECT_KEYS, &["not", "match"]].concat())?;
        Ok(Self {
            tests: Tests::read(table)?,
            not: Tests::read(table.table("not", TEST_KEYS)?)?,
            matching: table.optional("match", Node::parsed)?,
            effects: Effects::read(table)?,
        })
    }
}

/// An absent or empty test is not made. A list holds if any of its entries does.
#[derive(Clone, Debug)]
pub struct Tests {
    pub arch: Option<Supported>,
    pub cuda: Vec<Range<Version>>,
    pub target_os: Vec<String>,
    pub target_env: Vec<String>,
    pub feature: Vec<String>,
}

impl Tests {
    fn read(table: Table) -> Result<Self> {
        let name = |node: &Node| match node.text()? {
            text if text.starts_with('!') => {
                Err(node.expected("a name").help("negate a test as in `not.target_env = \"msvc\"`"))
            }
            text => Ok(text.to_owned()),
        };
        Ok(Self {
            arch: table.optional("arch", Supported::read)?,
            cuda: table.list("cuda", Node::parsed)?,
            target_os: table.list("target_os", name)?,
            target_env: table.list("target_env", name)?,
            feature: table.list("feature", name)?,
        })
    }
}

/// The settings that an operator always has, or that one `when` block adds.
#[derive(Clone, Debug)]
pub struct Effects {
    pub sources: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    pub defines: Vec<Define>,
    pub flags: Flags,
    pub link: Vec<Library>,
    pub cfg: Vec<Cfg>,
}

impl Effects {
    pub(super) fn read(table: Table) -> Result<Self> {
        let in_package = |node: &Node| match node.parsed::<Pattern>()? {
            pattern if pattern.tree().is_some() => {
                Err(node.expected("a path in the package, since a tree holds only headers"))
            }
            pattern => Ok(pattern),
        };
        Ok(Self {
            sources: table.list("sources", in_package)?,
            exclude: table.list("exclude", in_package)?,
            defines: table.list("defines", Node::parsed)?,
            flags: Flags::read(table, "flags")?,
            link: table.list("link", Node::parsed)?,
            cfg: table.list("cfg", Node::parsed)?,
        })
    }

    /// Whether it does nothing but add sources, which can be compiled for a few architectures alone.
    pub fn only_adds_sources(&self) -> bool {
        self.exclude.len()
            + self.defines.len()
            + self.flags.0.len()
            + self.link.len()
            + self.cfg.len()
            == 0
    }
}

/// A library's name, without `lib` or an extension.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Library(pub String);

impl FromStr for Library {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-+.".contains(c);
        if text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && text.chars().all(is_allowed)
        {
            return Ok(Self(text.to_owned()));
        }
        Err(Error::new(format!("{text:?} is not a library's name"))
            .help("write it as in \"cublas\""))
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A Rust `cfg`: `name` or `name="value"`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Cfg {
    /// The part before `=`.
    pub name: String,
    /// The part after `=`, without its quotes.
    pub value: Option<String>,
}

impl FromStr for Cfg {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, value) =
            text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
        let value = value.map(|value| value.trim().trim_matches('"').to_owned());
        let is_plain =
            |value: &String| !value.contains(|c: char| c.is_control() || "\"\\".contains(c));
        if is_identifier(name.trim()) && value.as_ref().is_none_or(is_plain) {
            return Ok(Self { name: name.trim().to_owned(), value });
        }
        Err(Error::new(format!("{text:?} is not a cfg")).help("write `name` or `name=\"value\"`"))
    }
}

impl fmt::Display for Cfg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.value.iter().try_for_each(|value| write!(f, "=\"{value}\""))
    }
}
