//! Cache keys, and the explanation of why a key changed.

use std::fmt;

use crate::sys::collections::Map;
use crate::sys::digest::{Fingerprint, fingerprint};
use crate::sys::text::short_list;

/// The named values that decide a result. One list gives both the cache key and the
/// explanation of a miss, so the two cannot disagree.
#[derive(Clone, Default)]
pub struct KeyInputs(String);

impl KeyInputs {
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
        self.add_line(name, &value);
    }

    pub fn add_each(&mut self, name: &str, values: &[String]) {
        for value in values {
            self.add_line(name, value);
        }
    }

    fn add_line(&mut self, name: &str, value: &dyn fmt::Display) {
        let escape =
            |text: &str| text.replace('\\', "\\\\").replace('\n', "\\n").replace('\t', "\\t");
        self.0 += &format!("{}\t{}\n", escape(name), escape(&value.to_string()));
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

    /// Says in words how these inputs differ from `earlier`, which came from [`Self::as_text`].
    pub fn changes_since(&self, earlier: &str) -> Vec<String> {
        let (old, new) = (by_name(earlier), by_name(&self.0));
        let mut changes = Vec::new();
        for (name, values) in &new {
            let old_values = old.get(name).map_or(&[][..], Vec::as_slice);
            if old_values != values {
                changes.push(describe_change(name, old_values, values));
            }
        }
        for (name, values) in &old {
            if !new.contains_key(name) {
                changes.push(describe_change(name, values, &[]));
            }
        }
        changes
    }
}

fn by_name(text: &str) -> Map<&str, Vec<&str>> {
    let mut values = Map::<_, Vec<_>>::new();
    for line in text.lines() {
        if let Some((name, value)) = line.split_once('\t') {
            values.or_default(name).push(value);
        }
    }
    values
}

fn describe_change(name: &str, old: &[&str], new: &[&str]) -> String {
    // A hash would mean nothing to the reader.
    if [old, new].concat().iter().all(|value| value.parse::<Fingerprint>().is_ok()) {
        return match (old, new) {
            ([], _) => format!("{name} added"),
            (_, []) => format!("{name} removed"),
            _ => format!("{name} changed"),
        };
    }
    match (only_in(new, old), only_in(old, new)) {
        (Some(added), Some(removed)) => format!("{name}: {added} added, {removed} removed"),
        (Some(added), None) => format!("{name}: {added} added"),
        (None, Some(removed)) => format!("{name}: {removed} removed"),
        (None, None) => format!("{name}: order changed"),
    }
}

/// Lists the `values` that `others` lacks, if there are any.
fn only_in(values: &[&str], others: &[&str]) -> Option<String> {
    let mut values = values.to_vec();
    values.retain(|value| !others.contains(value));
    if values.is_empty() { None } else { Some(short_list(values)) }
}
