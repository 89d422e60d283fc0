//! TOML in and out, with errors that point at a line and column.
//!
//! This replaces serde's derive, which would make every user's cold build about 50% longer.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::Arc;

use toml::Spanned;
use toml::de::DeValue;
use toml_writer::{ToTomlKey, ToTomlValue, TomlStringBuilder};

use super::collections::Map;
use super::error::{Error, Result};
use super::text::{list, suggest};

/// A value and its place in its file.
#[derive(Clone)]
pub struct Node {
    pub value: Value,
    place: Place,
}

#[derive(Clone)]
pub enum Value {
    Text(String),
    Integer(i64),
    Float(f64),
    Boolean(bool),
    List(Vec<Node>),
    Table(Entries),
}

/// The values of a table by key, each with the place of its key.
type Entries = Map<String, (Place, Node)>;

#[derive(Clone)]
pub struct Place {
    /// The file's name and text.
    file: Arc<(String, String)>,
    offset: usize,
}

impl Place {
    fn locate(&self, error: Error) -> Error {
        let (name, text) = &*self.file;
        error.details(point_at(name, text, self.offset, ""))
    }
}

/// The lines of an error that show the place at `offset` in the file `name`.
pub fn point_at(name: &str, text: &str, offset: usize, label: &str) -> Vec<String> {
    let before = text.get(..offset).unwrap_or(text);
    let start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let (row, column) = (before.matches('\n').count() + 1, before[start..].chars().count() + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    let mut lines = vec![format!("--> {name}:{row}:{column}")];
    if line.len() < 200 {
        let pointer = format!("| {:>column$} {label}", "^");
        lines.push(format!("| {line}"));
        lines.push(pointer.trim_end().to_owned());
    }
    lines
}

impl Node {
    /// Parses the document `text`, which messages call `name`.
    pub fn parse(name: &str, text: String) -> Result<Self> {
        let file = Arc::new((name.to_owned(), text));
        let table = toml::de::DeTable::parse(&file.1).map_err(|cause| {
            let place =
                Place { file: file.clone(), offset: cause.span().map_or(0, |span| span.start) };
            place.locate(Error::new(format!("{name} is not valid TOML: {}", cause.message())))
        })?;
        Self::convert(&Spanned::new(0..0, DeValue::Table(table.into_inner())), &file)
    }

    fn convert(parsed: &Spanned<DeValue>, file: &Arc<(String, String)>) -> Result<Self> {
        let at = |offset| Place { file: file.clone(), offset };
        let place = at(parsed.span().start);
        let value = match parsed.get_ref() {
            DeValue::String(text) => Some(Value::Text(text.to_string())),
            DeValue::Integer(n) => {
                i64::from_str_radix(n.as_str(), n.radix()).ok().map(Value::Integer)
            }
            DeValue::Float(n) => n.as_str().parse().ok().map(Value::Float),
            DeValue::Boolean(flag) => Some(Value::Boolean(*flag)),
            DeValue::Datetime(_) => None,
            DeValue::Array(items) => {
                let mut nodes = Vec::new();
                for item in items {
                    nodes.push(Self::convert(item, file)?);
                }
                Some(Value::List(nodes))
            }
            DeValue::Table(table) => {
                let mut entries = Map::new();
                for (key, value) in table {
                    let entry = (at(key.span().start), Self::convert(value, file)?);
                    entries.insert(key.get_ref().to_string(), entry);
                }
                Some(Value::Table(entries))
            }
        };
        let value = value.ok_or_else(|| place.locate(Error::new("no key takes such a value")))?;
        Ok(Self { value, place })
    }

    /// `error`, pointing at this value.
    pub fn locate(&self, error: Error) -> Error {
        self.place.locate(error)
    }

    pub fn expected(&self, what: &str) -> Error {
        self.locate(Error::new(format!("expected {what}")))
    }

    pub fn text(&self) -> Result<&str> {
        match &self.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.expected("a string in quotes")),
        }
    }

    pub fn string(&self) -> Result<String> {
        self.text().map(str::to_owned)
    }

    pub fn parsed<T: FromStr<Err = Error>>(&self) -> Result<T> {
        match self.text()?.parse() {
            Err(error) => Err(self.locate(error)),
            parsed => parsed,
        }
    }

    pub fn boolean(&self) -> Result<bool> {
        match self.value {
            Value::Boolean(flag) => Ok(flag),
            _ => Err(self.expected("true or false")),
        }
    }

    pub fn integer<T: TryFrom<i64>>(&self) -> Result<T> {
        match self.value {
            Value::Integer(n) => T::try_from(n).map_err(|_| self.expected("a number in range")),
            _ => Err(self.expected("a whole number")),
        }
    }

    /// The items of a list. Any other value counts as a list with one item.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn entries(&self) -> Result<impl Iterator<Item = (&str, &Node)>> {
        Ok(keys_and_values(self.map()?))
    }

    fn map(&self) -> Result<&Entries> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.expected("a table")),
        }
    }

    /// This table, to be read key by key. Keys outside `known` are errors.
    pub fn table(&self, known: &[&str]) -> Result<Table<'_>> {
        let mut errors = Vec::new();
        for (key, (place, _)) in self.map()? {
            if !known.contains(&key.as_str()) {
                let error = Error::new(format!("unknown key `{key}`")).help(suggest(key, known));
                errors.push(place.locate(error));
            }
        }
        Error::all(errors)?;
        self.open_table()
    }

    /// This table, whatever its keys.
    pub fn open_table(&self) -> Result<Table<'_>> {
        Ok(Table { place: &self.place, entries: Some(self.map()?) })
    }

    /// Rewrites `key = "text"` in this table as `key = { inner = "text" }`.
    pub fn expand(&mut self, key: &str, inner: &str) {
        if let Value::Table(entries) = &mut self.value
            && let Some((place, node @ Node { value: Value::Text(_), .. })) = entries.get_mut(key)
        {
            let mut table = Map::new();
            table.insert(inner.to_owned(), (place.clone(), node.clone()));
            node.value = Value::Table(table);
        }
    }

    /// A copy of this table with only the entries under `keys`.
    pub fn only(&self, keys: &[&str]) -> Self {
        let mut kept = Map::new();
        if let Value::Table(entries) = &self.value {
            for (key, entry) in entries {
                if keys.contains(&key.as_str()) {
                    kept.insert(key.clone(), entry.clone());
                }
            }
        }
        Self { value: Value::Table(kept), place: self.place.clone() }
    }

    /// Rewrites `key = value` as `key = [value]` for each of `keys`, in this table and those in it.
    pub fn make_lists(&mut self, keys: &[&str]) {
        let Value::Table(entries) = &mut self.value else { return };
        for key in keys {
            if let Some((_, node)) = entries.get_mut(*key) {
                node.value = Value::List(node.items().to_vec());
            }
        }
        for (_, node) in entries.values_mut() {
            node.make_lists(keys);
        }
    }

    /// Fills in defaults from `base`. Tables are merged key by key. A list is appended to the list
    /// in `base`, unless its key is in `replaced`.
    pub fn inherit(&mut self, base: &Node, replaced: &[&str]) {
        match (&mut self.value, &base.value) {
            (Value::Table(own), Value::Table(inherited)) => {
                for (key, entry) in inherited {
                    match own.get_mut(key) {
                        Some(_) if replaced.contains(&key.as_str()) => {}
                        Some((_, value)) => value.inherit(&entry.1, replaced),
                        None => drop(own.insert(key.clone(), entry.clone())),
                    }
                }
            }
            (Value::List(_), _) | (_, Value::List(_)) => {
                self.value = Value::List([base.items(), self.items()].concat());
            }
            _ => {}
        }
    }
}

/// The value as inline TOML, in one canonical spelling.
impl Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match &self.value {
            Value::Text(text) => quoted(text),
            Value::Integer(number) => number.to_string(),
            Value::Float(number) => number.to_toml_value(),
            Value::Boolean(flag) => flag.to_string(),
            Value::List(items) => format!("[{}]", list(items)),
            Value::Table(entries) => {
                inline(entries.iter().map(|(k, (_, v))| (k.as_str(), v.to_string())))
            }
        })
    }
}

/// A table whose keys were checked.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    place: &'a Place,
    entries: Option<&'a Entries>,
}

impl<'a> Table<'a> {
    pub fn get(self, key: &str) -> Option<&'a Node> {
        self.entries?.get(key).map(|(_, value)| value)
    }

    pub fn required(self, key: &str) -> Result<&'a Node> {
        self.get(key).ok_or_else(|| self.locate(Error::new(format!("the key `{key}` is missing"))))
    }

    pub fn optional<T>(
        self,
        key: &str,
        read: impl FnOnce(&'a Node) -> Result<T>,
    ) -> Result<Option<T>> {
        match self.get(key) {
            Some(node) => Ok(Some(read(node)?)),
            None => Ok(None),
        }
    }

    pub fn flag(self, key: &str) -> Result<bool> {
        Ok(self.optional(key, Node::boolean)?.unwrap_or(false))
    }

    /// Reads the items under `key`. A missing key has no items.
    pub fn list<T>(self, key: &str, mut read: impl FnMut(&'a Node) -> Result<T>) -> Result<Vec<T>> {
        let mut values = Vec::new();
        for item in self.items(key) {
            values.push(read(item)?);
        }
        Ok(values)
    }

    fn items(self, key: &str) -> &'a [Node] {
        self.get(key).map_or(&[], Node::items)
    }

    /// The entries of the table under `key`. A missing key has no entries.
    pub fn entries(self, key: &str) -> Result<impl Iterator<Item = (&'a str, &'a Node)>> {
        static EMPTY: Entries = Map::new();
        Ok(keys_and_values(self.optional(key, Node::map)?.unwrap_or(&EMPTY)))
    }

    /// The table under `key`, or an empty table if the key is missing.
    pub fn table(self, key: &str, known: &[&str]) -> Result<Table<'a>> {
        Ok(self.optional(key, |node| node.table(known))?.unwrap_or(Self { entries: None, ..self }))
    }

    pub fn locate(self, error: Error) -> Error {
        self.place.locate(error)
    }
}

fn keys_and_values(entries: &Entries) -> impl Iterator<Item = (&str, &Node)> {
    entries.iter().map(|(key, (_, value))| (key.as_str(), value))
}

/// Refuses a document with another `schema_version`. Call this before reading other keys, which
/// would give misleading errors.
pub fn check_schema(table: Table, file: &str, known: i64) -> Result<()> {
    let remedy = format!("start {file} with `schema_version = {known}`");
    let node = table.required("schema_version").map_err(|error| error.help(&remedy))?;
    match node.integer::<i64>()? {
        version if version == known => Ok(()),
        version if version > known => {
            let message =
                format!("{file} has schema_version {version}, and this opsmith reads {known}");
            Err(node
                .locate(Error::new(message))
                .help("a newer opsmith wrote it: update opsmith and cargo-opsmith"))
        }
        version => Err(node
            .locate(Error::new(format!("there is no schema_version {version}")))
            .help(remedy)),
    }
}

/// A TOML string.
pub fn quoted(text: impl Display) -> String {
    quote(&text)
}

fn quote(text: &dyn Display) -> String {
    TomlStringBuilder::new(&text.to_string()).as_basic().to_toml_value()
}

/// A TOML list of strings, on one line.
pub fn quoted_list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut strings = Vec::new();
    for item in items {
        strings.push(quote(&item));
    }
    format!("[{}]", strings.join(", "))
}

/// A TOML inline table. The values must already be TOML.
pub fn inline<'a>(entries: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let mut assignments = Vec::new();
    for (key, value) in entries {
        assignments.push(assignment(key, value));
    }
    format!("{{ {} }}", assignments.join(", "))
}

/// One `key = value` line for each entry. The values must already be TOML.
pub fn lines<'a>(entries: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let mut text = String::new();
    for (key, value) in entries {
        text += &(assignment(key, value) + "\n");
    }
    text
}

fn assignment(key: &str, value: String) -> String {
    format!("{} = {value}", key.to_toml_key())
}
