//! AMD GPU architectures.

use std::fmt;
use std::str::FromStr;

use crate::sys::error::{Error, Result};
use crate::sys::text::serde_as_text;

/// An AMD GPU architecture, such as `gfx90a`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gfx(String);

impl FromStr for Gfx {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.to_ascii_lowercase();
        let is_number =
            |n: &str| matches!(n.len(), 3 | 4) && n.chars().all(|c| c.is_ascii_hexdigit());
        if name.strip_prefix("gfx").is_some_and(is_number) {
            return Ok(Self(name));
        }
        Err(Error::new(format!("{text:?} is not an AMD architecture"))
            .help("write it as in gfx90a"))
    }
}

impl fmt::Display for Gfx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

serde_as_text!(Gfx);
