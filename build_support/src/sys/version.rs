//! Two-part versions, and ranges of anything ordered.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use super::error::{Error, Result};
use super::text::serde_as_text;

/// The version of a toolkit, a driver or a system library, such as 13.0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Version {
    /// The number before the dot.
    pub major: u32,
    /// The number after the dot.
    pub minor: u32,
}

impl Version {
    /// The version `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// The version that follows the first `label` in a tool's output.
    pub(crate) fn after(label: &str, output: &str) -> Option<Self> {
        let rest = output.split_once(label)?.1.trim_start_matches([' ', ':']);
        rest.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.parse().ok()
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split('.').map(str::parse);
        match (parts.next(), parts.next().unwrap_or(Ok(0))) {
            (Some(Ok(major)), Ok(minor)) => Ok(Self { major, minor }),
            _ => Err(Error::new(format!("{text:?} is not a version")).help("write it as in 12.8")),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

serde_as_text!(Version);

/// Comparisons that must all hold, such as `>=80, <100`. A bare value means "equal".
#[derive(Clone, Debug, PartialEq)]
pub struct Range<T>(Vec<(&'static [Ordering], T)>);

impl<T: Ord> Range<T> {
    /// Whether every comparison holds for `value`.
    pub fn contains(&self, value: &T) -> bool {
        self.0.iter().all(|(allowed, bound)| allowed.contains(&value.cmp(bound)))
    }
}

const COMPARISONS: [(&str, &[Ordering]); 5] = [
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    (">", &[Ordering::Greater]),
    ("<", &[Ordering::Less]),
    ("=", &[Ordering::Equal]),
];

impl<T: FromStr<Err = Error>> FromStr for Range<T> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut comparisons = Vec::new();
        for part in text.split(',') {
            let (allowed, bound) = split_sign(part.trim());
            comparisons.push((allowed, bound.trim().parse()?));
        }
        Ok(Self(comparisons))
    }
}

/// Splits `>=80` into the orderings that the sign allows and the bound.
fn split_sign(comparison: &str) -> (&'static [Ordering], &str) {
    for (sign, allowed) in &COMPARISONS {
        if let Some(bound) = comparison.strip_prefix(sign) {
            return (allowed, bound);
        }
    }
    (&[Ordering::Equal], comparison)
}

impl<T: fmt::Display> fmt::Display for Range<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = |allowed| COMPARISONS.iter().find(|c| c.1 == allowed).map_or("", |c| c.0);
        let parts = self.0.iter().map(|(allowed, bound)| format!("{}{bound}", sign(*allowed)));
        f.write_str(&crate::sys::text::list(parts))
    }
}
