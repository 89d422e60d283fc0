//! What a step or a unit leaves in the cache.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use super::audit::Reads;
use crate::cache::{Cache, Entry};
use crate::sys::digest::Fingerprint;
use crate::sys::error::Result;
use crate::sys::files;

#[derive(Default)]
pub struct Outcome {
    /// Replayed on a hit, so that warnings do not vanish.
    pub log: String,
    pub reads: Reads,
    /// How long the compiler took when it did run.
    pub time: Duration,
    pub remark: Option<String>,
}

impl Outcome {
    pub fn of(entry: &Entry) -> Option<Self> {
        Some(Self {
            log: entry.text("log")?.to_owned(),
            reads: Reads(entry.text("reads")?.to_owned()),
            time: Duration::from_millis(entry.text("milliseconds")?.parse().ok()?),
            remark: Some(entry.text("remark")?.to_owned()).filter(|remark| !remark.is_empty()),
        })
    }

    /// Stores it with the files `outputs` of `dir`, as one entry.
    pub fn store(
        &self,
        cache: &Cache,
        key: Fingerprint,
        dir: &Path,
        outputs: &[String],
    ) -> Result<()> {
        let read = |(index, output): (usize, &String)| {
            Ok((index.to_string(), files::read(&dir.join(output))?))
        };
        let outputs = outputs.iter().enumerate().map(read).collect::<Result<Vec<_>>>()?;
        let milliseconds = self.time.as_millis().to_string();
        let remark = self.remark.as_deref().unwrap_or_default();
        let texts = [
            ("log", self.log.as_str()),
            ("reads", &self.reads.0),
            ("milliseconds", &milliseconds),
            ("remark", remark),
        ];
        let texts = texts.into_iter().map(|(name, text)| (name, text.as_bytes()));
        cache.put(
            key,
            texts.chain(outputs.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice()))),
        );
        Ok(())
    }

    pub fn absorb(&mut self, part: &Self) {
        self.log.push_str(&part.log);
        self.time += part.time;
        let lines: BTreeSet<_> =
            self.reads.0.split_inclusive('\n').chain(part.reads.0.split_inclusive('\n')).collect();
        self.reads = Reads(lines.into_iter().collect());
    }
}

/// Writes an entry's files as `outputs` of `dir`. Says whether all are there.
pub fn restore(entry: &Entry, dir: &Path, outputs: &[String]) -> bool {
    outputs.iter().enumerate().all(|(index, output)| {
        entry
            .part(&index.to_string())
            .is_some_and(|bytes| files::write(&dir.join(output), bytes).is_ok())
    })
}
