//! Two hashes: SHA-256 for what is published, BLAKE3 for what is only compared.

use std::fmt;
use std::str::FromStr;

use super::error::{Error, Result};
use super::text::serde_as_text;

/// A SHA-256, as locks and bundles record it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Digest([u8; 32]);

impl Digest {
    /// The SHA-256 of `bytes`.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(hmac_sha256::Hash::hash(bytes.as_ref()))
    }

    /// The SHA-256 of a stream, which need not fit in memory.
    pub(crate) fn of_reader(mut reader: impl std::io::BufRead) -> std::io::Result<Self> {
        let mut hasher = hmac_sha256::Hash::new();
        while let chunk @ [_, ..] = reader.fill_buf()? {
            hasher.update(chunk);
            let length = chunk.len();
            reader.consume(length);
        }
        Ok(Self(hasher.finalize()))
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
/// tens of megabytes a second. BLAKE3's inner loop is assembly and keeps its speed.
pub type Fingerprint = blake3::Hash;

pub fn fingerprint(bytes: impl AsRef<[u8]>) -> Fingerprint {
    blake3::hash(bytes.as_ref())
}
