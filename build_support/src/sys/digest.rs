//! Two hashes: SHA-256 for what is published, BLAKE3 for what is only compared.

use std::fmt;
use std::io::{self, BufRead};
use std::str::FromStr;

use super::error::{Error, Result};
use super::text::serde_as_text;

/// A SHA-256, as locks and bundles record it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Digest([u8; 32]);

impl Digest {
    /// The SHA-256 of `bytes`.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(<sha2::Sha256 as sha2::Digest>::digest(bytes).into())
    }

    /// The SHA-256 of all that `reader` gives, which need not fit in memory.
    #[doc(hidden)]
    pub fn of_reader(mut reader: impl BufRead) -> io::Result<Self> {
        use sha2::Digest as _;
        let mut hasher = sha2::Sha256::new();
        while let chunk @ [_, ..] = reader.fill_buf()? {
            hasher.update(chunk);
            let length = chunk.len();
            reader.consume(length);
        }
        Ok(Self(hasher.finalize().into()))
    }

    /// The first eight digits, for messages.
    pub fn short(&self) -> String {
        self.to_string()[..8].to_owned()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Fingerprint::from_bytes(self.0).fmt(f)
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bytes = Fingerprint::from_hex(text).map(|hash| *hash.as_bytes());
        bytes.map(Self).map_err(|_| Error::new(format!("{text:?} is not a SHA-256")))
    }
}

serde_as_text!(Digest);

/// A cache key or a checksum. Build scripts are compiled unoptimised, which slows SHA-256 to
/// tens of megabytes a second; BLAKE3's inner loop is assembly and keeps its speed.
pub type Fingerprint = blake3::Hash;

pub fn fingerprint(bytes: impl AsRef<[u8]>) -> Fingerprint {
    blake3::hash(bytes.as_ref())
}

/// The named values that decide a result. One list gives both the cache key and the
/// explanation of a miss, so the two cannot disagree.
#[derive(Clone, Default)]
pub struct Ingredients(String);

impl Ingredients {
    /// Starts a list. `kind` keeps keys for different purposes apart.
    pub fn of(kind: &str) -> Self {
        Self::default().with("kind", kind)
    }

    #[must_use]
    pub fn with(mut self, name: &str, value: impl fmt::Display) -> Self {
        self.add(name, value);
        self
    }

    pub fn add(&mut self, name: &str, value: impl fmt::Display) {
        let escape =
            |text: &str| text.replace('\\', "\\\\").replace('\n', "\\n").replace('\t', "\\t");
        self.0.extend([&escape(name), "\t", &escape(&value.to_string()), "\n"]);
    }

    pub fn extend(&mut self, more: &Self) {
        self.0.push_str(&more.0);
    }

    pub fn key(&self) -> Fingerprint {
        fingerprint(&self.0)
    }

    pub fn as_text(&self) -> &str {
        &self.0
    }

    /// What differs from an earlier list's [`Self::as_text`], in words.
    pub fn changes_since(&self, earlier: &str) -> Vec<String> {
        let (mut old, new) = (by_name(earlier), by_name(&self.0));
        let mut changes = Vec::new();
        for (name, values) in new {
            changes.extend(describe(name, &old.remove(name).unwrap_or_default(), &values));
        }
        changes.extend(old.iter().filter_map(|(name, values)| describe(name, values, &[])));
        changes
    }
}

fn by_name(text: &str) -> std::collections::BTreeMap<&str, Vec<&str>> {
    let mut values = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (name, value) in text.lines().filter_map(|line| line.split_once('\t')) {
        values.entry(name).or_default().push(value);
    }
    values
}

fn describe(name: &str, old: &[&str], new: &[&str]) -> Option<String> {
    if old == new {
        return None;
    }
    let only_in = |these: &[&str], those: &[&str], verb: &str| {
        let values: Vec<_> = these.iter().filter(|value| !those.contains(value)).collect();
        (!values.is_empty()).then(|| format!("{} {verb}", crate::sys::text::short_list(values)))
    };
    let is_hash = old.iter().chain(new).all(|value| Fingerprint::from_hex(value).is_ok());
    let parts: Vec<_> =
        [only_in(new, old, "added"), only_in(old, new, "removed")].into_iter().flatten().collect();
    Some(match (is_hash, old, new) {
        (true, [], _) => format!("{name} added"),
        (true, _, []) => format!("{name} removed"),
        (true, ..) => format!("{name} changed"),
        _ if parts.is_empty() => format!("{name}: order changed"),
        _ => format!("{name}: {}", parts.join(", ")),
    })
}
