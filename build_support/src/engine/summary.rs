//! The summary of a compiler run, which the cache stores together with the run's output files.

use std::path::Path;
use std::time::Duration;

use super::audit::Reads;
use crate::cache::{Cache, CacheEntry};
use crate::sys::collections::Set;
use crate::sys::digest::Fingerprint;
use crate::sys::error::Result;
use crate::sys::files;

/// Describes one step, or all the steps of a unit together.
#[derive(Default)]
pub struct RunSummary {
    /// What the compiler printed. It is replayed on a cache hit, so that warnings do not vanish.
    pub log: String,
    pub reads: Reads,
    /// How long the compiler took when it did run.
    pub time: Duration,
    pub remark: Option<String>,
}

impl RunSummary {
    pub fn of(entry: &CacheEntry) -> Option<Self> {
        Some(Self {
            log: entry.text("log")?.to_owned(),
            reads: Reads(entry.text("reads")?.to_owned()),
            time: Duration::from_millis(entry.text("milliseconds")?.parse().ok()?),
            remark: Some(entry.text("remark")?.to_owned()).filter(|remark| !remark.is_empty()),
        })
    }

    /// Stores the summary and the files `outputs`, which are relative to `dir`, as one entry.
    pub fn store(
        &self,
        cache: &Cache,
        key: Fingerprint,
        dir: &Path,
        outputs: &[String],
    ) -> Result<()> {
        let mut contents = Vec::new();
        for output in outputs {
            contents.push((contents.len().to_string(), files::read(&dir.join(output))?));
        }
        let milliseconds = self.time.as_millis().to_string();
        let mut parts = vec![
            ("log", self.log.as_bytes()),
            ("reads", self.reads.0.as_bytes()),
            ("milliseconds", milliseconds.as_bytes()),
            ("remark", self.remark.as_deref().unwrap_or_default().as_bytes()),
        ];
        for (name, bytes) in &contents {
            parts.push((name, bytes));
        }
        cache.put(key, parts);
        Ok(())
    }

    /// Adds the summary of one more step.
    pub fn absorb(&mut self, step: &Self) {
        self.log.push_str(&step.log);
        self.time += step.time;
        let (both, mut reads) = (self.reads.0.clone() + &step.reads.0, String::new());
        for line in &Set::from_iter(both.split_inclusive('\n')) {
            reads.push_str(line);
        }
        self.reads = Reads(reads);
    }
}

/// Writes an entry's files to the paths `outputs` in `dir`. Returns whether all were written.
pub fn restore(entry: &CacheEntry, dir: &Path, outputs: &[String]) -> bool {
    for (index, output) in outputs.iter().enumerate() {
        let Some(bytes) = entry.part(&index.to_string()) else { return false };
        if files::write(&dir.join(output), bytes).is_err() {
            return false;
        }
    }
    true
}
