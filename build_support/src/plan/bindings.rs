//! `bindings`: a header's path, or a table that also says how to turn the header into Rust.

use std::fmt;
use std::str::FromStr;

use super::key::{Kind, STRINGS, choices, keys};
use super::operator::BINDINGS;
use super::path::SourcePath;
use super::values::Values;
use crate::sys::document::{Node, Value, lines, quoted_list};
use crate::sys::error::{Error, Result};
use crate::sys::text::is_identifier;

keys! { pub(super) KEYS:
    /// The header's path.
    HEADER = "header": Kind::Text;
    /// The language that the header is read as.
    LANGUAGE = "language": HeaderLanguage::KIND;
    /// The names to bind, with * for any text. The default is all.
    ITEMS = "items": STRINGS;
    /// What an enum becomes.
    ENUMS = "enums": EnumStyle::KIND;
    /// Traits to derive, beside Debug, Copy and Clone.
    DERIVES = "derives": Kind::List(&Derive::KIND);
    /// Generated types, each with the path of a Rust type to use in its place.
    TYPES = "types": Kind::Named(&Kind::Text);
}

choices! {
    pub enum HeaderLanguage {
        C = "c",
        Cpp = "c++",
    }
}

choices! {
    pub enum EnumStyle {
        Constants = "constants",
        Prefixed = "prefixed",
        Module = "module",
        Newtype = "newtype",
        Rust = "rust",
    }
}

choices! {
    pub enum Derive {
        Default = "Default",
        PartialEq = "PartialEq",
        Eq = "Eq",
        PartialOrd = "PartialOrd",
        Ord = "Ord",
        Hash = "Hash",
    }
}

/// The name of an item of the header, in which `*` stands for any text.
#[derive(Clone)]
pub struct ItemPattern(String);

/// The path of a Rust type, and nothing else, so that it is safe to write into code.
#[derive(Clone)]
pub struct RustPath(String);

#[derive(Clone, Default)]
pub struct BindingOptions {
    pub language: Option<HeaderLanguage>,
    /// If this is empty, every item is bound.
    pub items: Vec<ItemPattern>,
    pub enums: Option<EnumStyle>,
    pub derives: Vec<Derive>,
    /// The names of generated types, each with the Rust type that replaces it.
    pub types: Vec<(String, RustPath)>,
}

impl BindingOptions {
    /// Reads an operator's `bindings`. A table from `[defaults]` may name no header.
    pub(super) fn read(node: Option<&Node>) -> Result<(Option<SourcePath>, Self)> {
        let Some(node @ Node { value: Value::Table(_), .. }) = node else {
            return Ok((node.map(Node::parsed).transpose()?, Self::default()));
        };
        let table = Values::of(node);
        let mut types = Vec::new();
        for (name, path) in table.named(TYPES) {
            types.push((name.to_owned(), path.parsed()?));
        }
        let options = Self {
            language: table.optional(LANGUAGE)?,
            items: table.list(ITEMS)?,
            enums: table.optional(ENUMS)?,
            derives: table.list(DERIVES)?,
            types,
        };
        Ok((table.optional(HEADER)?, options))
    }

    /// If one side gives `bindings` as a path and the other as a table, turns the path into a
    /// table too, so that the two can be merged.
    pub(super) fn prepare_merge(operator: &mut Node, defaults: &mut Node) {
        let is_table = |parent: &Node| {
            matches!(Values::of(parent).get(BINDINGS), Some(Node { value: Value::Table(_), .. }))
        };
        if is_table(operator) || is_table(defaults) {
            operator.expand(BINDINGS.name, HEADER.name);
            defaults.expand(BINDINGS.name, HEADER.name);
        }
    }

    /// Refuses an operator that sets `bindings` itself but gets a header from nowhere.
    pub(super) fn check_header(own: &Node, header: Option<&SourcePath>) -> Result<()> {
        match (Values::of(own).get(BINDINGS), header) {
            (Some(table), None) => Err(table
                .locate(Error::new("`bindings` names no header"))
                .help("add `bindings.header = \"kernels/api.h\"`")),
            _ => Ok(()),
        }
    }

    /// The options that shape `Operators.rs`, as text. Empty if none is set.
    pub fn for_bindgen(&self) -> String {
        let options = [
            (LANGUAGE.name, quoted_list(self.language)),
            (ITEMS.name, quoted_list(&self.items)),
            (ENUMS.name, quoted_list(self.enums)),
            (DERIVES.name, quoted_list(&self.derives)),
        ];
        lines(options.into_iter().filter(|(_, value)| value != "[]"))
    }
}

impl ItemPattern {
    pub fn matches(&self, name: &str) -> bool {
        glob::Pattern::new(&self.0).is_ok_and(|pattern| pattern.matches(name))
    }
}

impl FromStr for ItemPattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if is_identifier(&text.replace('*', "_")) && !text.contains("**") {
            return Ok(Self(text.to_owned()));
        }
        Err(Error::new(format!("{text:?} cannot name an item of a header"))
            .help("write a name, with `*` for any text, as in \"launch_*\""))
    }
}

impl FromStr for RustPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.strip_prefix("::").unwrap_or(text).split("::").all(is_identifier) {
            return Ok(Self(text.to_owned()));
        }
        Err(Error::new(format!("{text:?} is not the path of a Rust type"))
            .help("write a path such as \"half::f16\"; for any other type, declare an alias and write \"crate::Alias\""))
    }
}

impl fmt::Display for ItemPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for RustPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
