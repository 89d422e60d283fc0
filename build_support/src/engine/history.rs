//! How long each step of a package took last time, and in how much memory.

use std::time::Duration;

use super::record::StepRecord;
use super::unit::{Cost, Step, Unit};
use crate::cache::Cache;
use crate::cache::key::KeyInputs;
use crate::sys::collections::Map;
use crate::sys::digest::Fingerprint;

pub struct History<'a> {
    cache: &'a Cache,
    key: Fingerprint,
    costs: Map<String, Cost>,
}

impl<'a> History<'a> {
    pub fn load(cache: &'a Cache, package: &str) -> Self {
        let key = KeyInputs::of("history").with("package", package).key();
        let mut costs = Map::new();
        for line in cache.note(key).unwrap_or_default().lines() {
            if let Some((name, cost)) = parse_line(line) {
                costs.insert(name.to_owned(), cost);
            }
        }
        Self { cache, key, costs }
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
        let mut text = String::new();
        for (name, cost) in &self.costs {
            text += &format!("{} {} {name}\n", cost.time.as_millis(), cost.memory);
        }
        self.cache.put_note(self.key, &text);
    }
}

fn parse_line(line: &str) -> Option<(&str, Cost)> {
    let (millis, rest) = line.split_once(' ')?;
    let (memory, name) = rest.split_once(' ')?;
    let time = Duration::from_millis(millis.parse().ok()?);
    Some((name, Cost { time, memory: memory.parse().ok()? }))
}

fn name(unit: &Unit, label: &str) -> String {
    format!("{} {label}", unit.dir)
}
