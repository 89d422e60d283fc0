//! How long each step of a package took last time, and in how much memory.

use std::collections::BTreeMap;
use std::time::Duration;

use super::record::StepRecord;
use super::unit::{Cost, Step, Unit};
use crate::cache::Cache;
use crate::cache::key::KeyInputs;
use crate::sys::digest::Fingerprint;

pub struct History<'a> {
    cache: &'a Cache,
    key: Fingerprint,
    costs: BTreeMap<String, Cost>,
}

impl<'a> History<'a> {
    pub fn load(cache: &'a Cache, package: &str) -> Self {
        let key = KeyInputs::of("history").with("package", package).key();
        let entry = |line: &str| {
            let mut fields = line.splitn(3, ' ');
            let time = Duration::from_millis(fields.next()?.parse().ok()?);
            let memory = fields.next()?.parse().ok()?;
            Some((fields.next()?.to_owned(), Cost { time, memory }))
        };
        Self {
            cache,
            key,
            costs: cache.note(key).unwrap_or_default().lines().filter_map(entry).collect(),
        }
    }

    pub fn cost(&self, unit: &Unit, step: &Step) -> Option<Cost> {
        self.costs.get(&name(unit, &step.label())).copied()
    }

    pub fn remember(&mut self, unit: &Unit, record: &StepRecord) {
        if record.ran {
            self.costs.insert(
                name(unit, &record.label),
                Cost { time: record.time, memory: record.peak_memory },
            );
        }
    }

    pub fn save(&self) {
        let line = |(name, cost): (&String, &Cost)| {
            format!("{} {} {name}\n", cost.time.as_millis(), cost.memory)
        };
        self.cache.put_note(self.key, &self.costs.iter().map(line).collect::<String>());
    }
}

fn name(unit: &Unit, label: &str) -> String {
    format!("{} {label}", unit.dir)
}
