//! Values that the settings of several compilers have in common.

use std::fmt;
use std::str::FromStr;

use super::key::Kind;
use crate::sys::error::{Error, Result};
use crate::sys::text::is_identifier;

pub const OPTIMIZATION_LEVEL: Kind = Kind::Integer(0, 3);

/// A C++ standard, such as `c++17`. The compiler decides which standards exist.
pub struct Standard(u8);

impl FromStr for Standard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let year = text.strip_prefix("c++").and_then(|year| year.parse().ok());
        year.map(Self).ok_or_else(|| {
            Error::new(format!("{text:?} is not a C++ standard")).help("write it as in \"c++17\"")
        })
    }
}

impl fmt::Display for Standard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "c++{:02}", self.0)
    }
}

/// `NAME` or `NAME=VALUE`.
#[derive(Clone, Debug, PartialEq)]
pub struct Define(String);

impl Define {
    /// The macro's name, with its parameters if it has any.
    pub fn name(&self) -> &str {
        self.0.split_once('=').map_or(&self.0, |(name, _)| name)
    }

    /// The macro's value. As with `-D`, it is `1` if none is given.
    pub fn value(&self) -> &str {
        self.0.split_once('=').map_or("1", |(_, value)| value)
    }
}

impl FromStr for Define {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.split(['=', '(']).next().unwrap_or_default();
        if is_identifier(name) && !text.contains(char::is_control) {
            return Ok(Self(text.to_owned()));
        }
        Err(Error::new(format!("{text:?} is not a define"))
            .help("write \"NAME\" or \"NAME=VALUE\", on one line and without -D"))
    }
}

impl fmt::Display for Define {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
