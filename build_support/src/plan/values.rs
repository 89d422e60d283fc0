//! The values that a plan gives to the keys of one table.

use std::str::FromStr;

use super::compiler::Standard;
use super::flags::Flags;
use super::key::{Key, Keys, Kind, Record};
use crate::sys::document::{Node, Value, inline, quoted, quoted_list};
use crate::sys::error::{Error, Result};

/// A table that has passed [`check_table`](super::key::check_table), or one that the plan omits.
///
/// A back end's settings are only ever a view of such a table. To override some of them, lay one
/// table over the other, as is done for `[defaults]`, and take the view again.
#[derive(Clone, Copy)]
pub struct Values<'a>(Option<&'a Node>);

impl<'a> Values<'a> {
    pub fn of(table: &'a Node) -> Self {
        Self(Some(table))
    }

    /// The value as the plan wrote it.
    pub fn get(self, key: &Key) -> Option<&'a Node> {
        self.0?.open_table().ok()?.get(key.name)
    }

    pub fn table(self, key: &Key) -> Self {
        Self(self.get(key))
    }

    pub fn items(self, key: &Key) -> &'a [Node] {
        match self.get(key) {
            Some(node) => node.items(),
            None => &[],
        }
    }

    /// The names and values in a key of the kind [`Kind::Named`], sorted by name.
    pub fn named(self, key: &Key) -> Vec<(&'a str, &'a Node)> {
        let mut named = Vec::new();
        if let Some(node) = self.get(key)
            && let Ok(entries) = node.entries()
        {
            for entry in entries {
                named.push(entry);
            }
        }
        named
    }

    /// The value or else the default, in its usual spelling and without quotes. Empty if there is neither.
    pub fn text(self, key: &Key) -> String {
        let Some(node) = self.get(key) else { return default_of(key).to_owned() };
        if let Kind::Standard = key.kind
            && let Ok(standard) = node.parsed::<Standard>()
        {
            return standard.to_string();
        }
        match &node.value {
            Value::Text(text) => text.clone(),
            _ => node.to_string(),
        }
    }

    /// Like [`Self::text`], but `None` if the plan does not set the key.
    pub fn written(self, key: &Key) -> Option<String> {
        self.get(key)?;
        Some(self.text(key))
    }

    pub fn is_on(self, key: &Key) -> bool {
        self.text(key) == "true"
    }

    pub fn flags(self, key: &Key) -> Flags {
        Flags::of(self.items(key))
    }

    /// The value or else the default, of a key whose kind is `T::KIND`.
    pub fn word<T: FromStr<Err = Error>>(self, key: &Key) -> T {
        self.text(key).parse().expect("the word was checked with the plan")
    }

    pub fn optional<T: FromStr<Err = Error>>(self, key: &Key) -> Result<Option<T>> {
        match self.get(key) {
            Some(node) => Ok(Some(node.parsed()?)),
            None => Ok(None),
        }
    }

    pub fn list<T: FromStr<Err = Error>>(self, key: &Key) -> Result<Vec<T>> {
        let mut list = Vec::new();
        for item in self.items(key) {
            list.push(item.parsed()?);
        }
        Ok(list)
    }

    /// The compiler's arguments for `keys`, in the order of their declarations. See [`Key::flag`].
    pub fn arguments(self, keys: Keys) -> Vec<String> {
        let mut arguments = Vec::new();
        for key in keys {
            let value = self.text(key);
            let unset = if key.flag.contains("{}") { "" } else { default_of(key) };
            if value != unset {
                for argument in key.flag.split_whitespace() {
                    arguments.push(argument.replace("{}", &value));
                }
            }
        }
        arguments
    }

    /// The table as inline TOML that is the same for all spellings of the same settings.
    /// A key that has its default value counts as not set.
    pub fn canonical(self, keys: Keys) -> String {
        let mut entries: Vec<(&str, String)> = Vec::new();
        for key in keys {
            let text = self.text(key);
            let (is_set, toml) = match key.kind {
                Kind::Flags => {
                    let Flags(flags) = self.flags(key);
                    (!flags.is_empty(), quoted_list(&flags))
                }
                Kind::Text | Kind::Word(_) | Kind::Standard => (text != key.default, quoted(&text)),
                _ => match self.get(key) {
                    Some(node) => (text != default_of(key), node.to_string()),
                    None => (false, text),
                },
            };
            if is_set || matches!(key.record, Record::Always) {
                let place = entries.partition_point(|entry| entry.0 < key.name);
                entries.insert(place, (key.name, toml));
            }
        }
        inline(entries)
    }
}

pub(super) fn default_of(key: &Key) -> &'static str {
    match key.kind {
        Kind::Switch if key.default.is_empty() => "false",
        _ => key.default,
    }
}
