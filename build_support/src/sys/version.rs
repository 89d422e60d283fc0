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
    /// The number after it.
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
        let comparison = |part: &str| {
            let signed = |&(sign, allowed)| Some((allowed, part.strip_prefix(sign)?));
            let (allowed, bound) =
                COMPARISONS.iter().find_map(signed).unwrap_or((&[Ordering::Equal], part));
            Ok((allowed, bound.trim().parse()?))
        };
        text.split(',').map(str::trim).map(comparison).collect::<Result<_>>().map(Self)
    }
}

impl<T: fmt::Display> fmt::Display for Range<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = |allowed| COMPARISONS.iter().find(|c| c.1 == allowed).map_or("", |c| c.0);
        let parts = self.0.iter().map(|(allowed, bound)| format!("{}{bound}", sign(*allowed)));
        f.write_str(&crate::sys::text::list(parts))
    }
}
