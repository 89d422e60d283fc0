//! How a key of the plan is declared.
//!
//! A declaration is plain data. It drives the checks in this file, the lock's record of the key,
//! the compiler's flag, the refusal of that flag in a `flags` list, and the JSON Schema.

use super::compiler::Standard;
use super::flags::Flags;
use super::operator::Operator;
use crate::backend::Backend;
use crate::sys::document::{Node, Value};
use crate::sys::error::Result;
use crate::sys::text::unknown_value;

/// The keys of a table, or a group of keys that several tables share.
pub type Keys = &'static [&'static Key];

pub struct Key {
    pub name: &'static str,
    pub kind: Kind,
    /// The doc comment of the declaration, which editors show.
    pub description: &'static str,
    /// The value when the plan gives none, without quotes. A switch with no default is off.
    pub default: &'static str,
    pub is_required: bool,
    /// Whether an operator's list replaces the list in `[defaults]` instead of extending it.
    pub replaces: bool,
    /// The compiler's arguments for this key. If they contain `{}`, the value goes there and they
    /// are passed whenever there is a value. Otherwise they are passed unless the value is the default.
    pub flag: &'static str,
    /// The spellings of that flag, without dashes and separated by spaces. A `flags` list may not
    /// use them, and the error names this key instead.
    pub owns: &'static str,
    pub record: Record,
    /// The key's name in the lock, where the lock's format has another.
    pub locked_as: Option<&'static str>,
}

/// The values that a key takes.
pub enum Kind {
    Switch,
    /// From the first number to the second, inclusive.
    Integer(i64, i64),
    Text,
    /// One of these words.
    Word(&'static [&'static str]),
    /// A C++ standard.
    Standard,
    /// The name of a back end.
    Backend,
    /// Flags that are passed through to a compiler.
    Flags,
    /// A list, or a single value that stands for a list of one.
    List(&'static Kind),
    Table(&'static [Keys]),
    TextOrTable(&'static [Keys]),
    /// A table whose keys are names that the user chooses.
    Named(&'static Kind),
    /// An operator's table. It is checked later, once `[defaults]` has been merged into it.
    Operator,
    /// A `when` block, whose keys include some of each back end's.
    When,
    /// A kind with further rules, given in JSON Schema. The code that reads the value enforces them.
    Narrowed(&'static Kind, &'static str),
    /// A value that only the code that reads it checks, with its JSON Schema.
    Custom(&'static str),
}

/// When and how the lock records a key. No key can be left out of the lock.
pub enum Record {
    /// Only if the plan sets the key, so that declaring a new key outdates no lock.
    IfSet,
    /// Even if the plan does not set the key.
    Always,
    /// Always, as the TOML that this function returns. It is for the keys of an operator's own table.
    Computed(fn(&Operator) -> String),
}

pub const STRINGS: Kind = Kind::List(&Kind::Text);

/// Declares a constant for each key, and a list of them all. The doc comment is the key's
/// description, and any other field of [`Key`] may follow its kind.
macro_rules! keys {
    ($list_vis:vis $list:ident:
        $($(#[doc = $doc:literal])+
        $vis:vis $key:ident = $name:literal: $kind:expr $(, $field:ident: $value:expr)*;)+
    ) => {
        $list_vis const $list: $crate::plan::key::Keys = &[$($key),+];
        $($vis const $key: &$crate::plan::key::Key = &$crate::plan::key::Key {
            name: $name,
            kind: $kind,
            description: concat!($($doc),+),
            $($field: $value,)*
            ..$crate::plan::key::Key::PLAIN
        };)+
    };
}
pub(crate) use keys;

/// Declares an enum of words, and as its `KIND` the kind of a key that takes one of them.
macro_rules! choices {
    ($(#[$meta:meta])* pub enum $name:ident { $($variant:ident = $word:literal,)+ }) => {
        $crate::sys::text::words! { $(#[$meta])* pub enum $name { $($variant = $word,)+ } }

        impl $name {
            const KIND: $crate::plan::key::Kind = $crate::plan::key::Kind::Word(&[$($word),+]);
        }
    };
}
pub(crate) use choices;

impl Key {
    /// What a declaration has unless it says otherwise.
    pub const PLAIN: Self = Self {
        name: "",
        kind: Kind::Text,
        description: "",
        default: "",
        is_required: false,
        replaces: false,
        flag: "",
        owns: "",
        record: Record::IfSet,
        locked_as: None,
    };
}

impl Kind {
    fn check(&self, node: &Node) -> Result<()> {
        match *self {
            Self::Switch => _ = node.boolean()?,
            Self::Integer(lowest, highest) => match node.value {
                Value::Integer(number) if lowest <= number && number <= highest => {}
                _ => return Err(node.expected(&describe_range(lowest, highest))),
            },
            Self::Text => _ = node.text()?,
            Self::Word(words) => match &node.value {
                Value::Text(word) if words.contains(&word.as_str()) => {}
                Value::Text(word) => return Err(node.locate(unknown_value(word, words))),
                _ => return Err(node.expected(&format!("one of \"{}\"", words.join("\", \"")))),
            },
            Self::Standard => _ = node.parsed::<Standard>()?,
            Self::Backend => _ = node.parsed::<Backend>()?,
            Self::Flags => Flags::check_list(node)?,
            Self::List(kind) => {
                for item in node.items() {
                    kind.check(item)?;
                }
            }
            Self::TextOrTable(_) if !matches!(node.value, Value::Table(_)) => _ = node.text()?,
            Self::Table(groups) | Self::TextOrTable(groups) => check_table(node, groups)?,
            Self::Named(kind) => {
                for (_, value) in node.entries()? {
                    kind.check(value)?;
                }
            }
            Self::Operator => _ = node.open_table()?,
            Self::When => check_table(node, &super::when::all_keys())?,
            Self::Narrowed(kind, _) => kind.check(node)?,
            Self::Custom(_) => {}
        }
        Ok(())
    }

    /// The keys of the tables that a value of this kind holds.
    fn inner_keys(&self) -> &'static [Keys] {
        match *self {
            Self::Table(groups) | Self::TextOrTable(groups) => groups,
            Self::List(kind) | Self::Named(kind) | Self::Narrowed(kind, _) => kind.inner_keys(),
            _ => &[],
        }
    }
}

/// Checks that `node` is a table with only these keys, and that each value is of its key's kind.
pub fn check_table(node: &Node, groups: &[Keys]) -> Result<()> {
    let keys = groups.concat();
    let mut names = Vec::new();
    for key in &keys {
        names.push(key.name);
    }
    let table = node.table(&names)?;
    for key in &keys {
        if key.is_required {
            table.required(key.name)?;
        }
        if let Some(value) = table.get(key.name) {
            key.kind.check(value)?;
        }
    }
    Ok(())
}

/// Calls `visit` for each key at any depth, with the path of its table, such as `nvcc.`.
pub fn visit_keys(groups: &[Keys], path: &str, visit: &mut dyn FnMut(&str, &'static Key)) {
    for key in groups.concat() {
        visit(path, key);
        let inner = key.kind.inner_keys();
        if !inner.is_empty() {
            visit_keys(inner, &format!("{path}{}.", key.name), visit);
        }
    }
}

fn describe_range(lowest: i64, highest: i64) -> String {
    if highest - lowest > 3 {
        return format!("a whole number from {lowest} to {highest}");
    }
    let mut text = lowest.to_string();
    for number in lowest + 1..=highest {
        text += &format!("{} {number}", if number == highest { " or" } else { "," });
    }
    text
}
