//! Small helpers for the wording of messages and names.

use std::fmt::Display;

use super::collections::Set;
use super::error::Error;

/// `items` separated by a comma and a space.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    strings(items).join(", ")
}

/// Like [`list`], but long lists end in "and N more".
pub fn short_list(items: impl IntoIterator<Item = impl Display>) -> String {
    shorten(&strings(items))
}

fn shorten(items: &[String]) -> String {
    const SHOWN: usize = 4;
    match items.len().saturating_sub(SHOWN) {
        0 | 1 => items.join(", "),
        more => format!("{} and {more} more", items[..SHOWN].join(", ")),
    }
}

pub fn strings(items: impl IntoIterator<Item = impl Display>) -> Vec<String> {
    let mut strings = Vec::new();
    for item in items {
        strings.push(item.to_string());
    }
    strings
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A remedy for a word that is not among `known`.
pub fn suggest(word: &str, known: &[&str]) -> String {
    let (mut best_score, mut best) = (0.0, "");
    for name in known {
        let score = strsim::jaro_winkler(word, name);
        if score >= best_score {
            (best_score, best) = (score, name);
        }
    }
    if best_score > 0.75 {
        return format!("did you mean `{best}`?");
    }
    format!("use one of: {}", known.join(", "))
}

pub fn unknown_value(word: &str, known: &[&str]) -> Error {
    Error::new(format!("unknown value {word:?}")).help(suggest(word, known))
}

pub fn is_identifier(text: &str) -> bool {
    !text.is_empty() && identifier(text) == text
}

/// `text` with whatever C and Rust forbid in a name replaced by `_`.
pub fn identifier(text: &str) -> String {
    let name = text.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if name.starts_with(|c: char| c.is_ascii_digit()) { format!("_{name}") } else { name }
}

/// Hands out each name once.
pub struct Names(Set<String>);

impl Names {
    pub fn without(reserved: &[&str]) -> Self {
        Self(strings(reserved).into_iter().collect())
    }

    /// Returns `name`, with `_` appended until it differs from every name taken before.
    pub fn take(&mut self, mut name: String) -> String {
        while !self.0.insert(name.clone()) {
            name.push('_');
        }
        name
    }
}

/// A source as text, with CRLF as LF and no byte order mark. Bytes that are not UTF-8, as in a
/// Latin-1 comment, are replaced.
pub fn decode_source(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// Reads a size such as `512M` or `10G`, in powers of 1024.
pub fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_uppercase();
    let text = text.trim_end_matches('B').trim_end_matches('I');
    let number = text.trim_end_matches(['K', 'M', 'G', 'T']);
    let power = ["", "K", "M", "G", "T"].iter().position(|unit| *unit == &text[number.len()..])?;
    let number: f64 = number.trim().parse().ok().filter(|number| *number >= 0.0)?;
    Some((number * (1u64 << (10 * power)) as f64) as u64)
}

/// Declares an enum whose variants are spelled as fixed words in plans and reports.
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name { $($(#[$doc])* $variant,)+ }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $word,)+ })
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::sys::error::Error;

            fn from_str(word: &str) -> Result<Self, Self::Err> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => Err($crate::sys::text::unknown_value(word, &[$($word),+])),
                }
            }
        }
    };
}
pub(crate) use words;

/// With the `serde` feature, (de)serializes these types through `Display` and `FromStr`.
macro_rules! serde_as_text {
    ($($name:ty),+) => {$(
        #[cfg(feature = "serde")]
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        #[cfg(feature = "serde")]
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let parsed = String::deserialize(from)?.parse::<Self>();
                parsed.map_err(|error| serde::de::Error::custom(error.message()))
            }
        }
    )+};
}
pub(crate) use serde_as_text;
