//! `bindings`: a header's path, or a table that also says how to turn the header into Rust.

use std::fmt;
use std::str::FromStr;

use super::path::SourcePath;
use crate::sys::document::{Node, Value, lines, quoted_list};
use crate::sys::error::{Error, Result};
use crate::sys::text::{is_identifier, words};

const KEYS: &[&str] = &["header", "language", "items", "enums", "derives", "types"];

words! {
    pub enum HeaderLanguage {
        C = "c",
        Cpp = "c++",
    }
}

words! {
    pub enum EnumStyle {
        Constants = "constants",
        Module = "module",
        Newtype = "newtype",
        Rust = "rust",
    }
}

words! {
    /// The traits that are derived, beside `Debug`, `Copy` and `Clone`.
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
    /// Empty for all.
    pub items: Vec<ItemPattern>,
    pub enums: Option<EnumStyle>,
    pub derives: Vec<Derive>,
    /// Generated types by name, each with the one to use in its place.
    pub types: Vec<(String, RustPath)>,
}

impl BindingOptions {
    /// Reads an operator's `bindings`. A table from `[defaults]` may name no header.
    pub(super) fn read(node: Option<&Node>) -> Result<(Option<SourcePath>, Self)> {
        let Some(node @ Node { value: Value::Table(_), .. }) = node else {
            return Ok((node.map(Node::parsed).transpose()?, Self::default()));
        };
        let table = node.table(KEYS)?;
        let mut types = Vec::new();
        for (name, path) in table.entries("types")? {
            types.push((name.to_owned(), path.parsed()?));
        }
        let options = Self {
            language: table.optional("language", Node::parsed)?,
            items: table.list("items", Node::parsed)?,
            enums: table.optional("enums", Node::parsed)?,
            derives: table.list("derives", Node::parsed)?,
            types,
        };
        Ok((table.optional("header", Node::parsed)?, options))
    }

    /// Lets a path and a table, one in `operator` and one in `defaults`, merge as two tables.
    pub(super) fn prepare_merge(operator: &mut Node, defaults: &mut Node) {
        let is_table = |parent: &Node| {
            let bindings = parent.open_table().ok().and_then(|table| table.get("bindings"));
            matches!(bindings, Some(Node { value: Value::Table(_), .. }))
        };
        if is_table(operator) || is_table(defaults) {
            operator.expand("bindings", "header");
            defaults.expand("bindings", "header");
        }
    }

    /// Refuses an operator whose own table has no header, even with the defaults.
    pub(super) fn check_header(own: &Node, header: Option<&SourcePath>) -> Result<()> {
        match (own.open_table()?.get("bindings"), header) {
            (Some(table), None) => Err(table
                .locate(Error::new("`bindings` names no header"))
                .help("add `bindings.header = \"kernels/api.h\"`")),
            _ => Ok(()),
        }
    }

    /// The options that shape `Operators.rs`, as text. Empty if none is set.
    pub fn for_bindgen(&self) -> String {
        let options = [
            ("language", quoted_list(self.language)),
            ("items", quoted_list(&self.items)),
            ("enums", quoted_list(self.enums)),
            ("derives", quoted_list(&self.derives)),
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
