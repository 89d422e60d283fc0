//! Cache keys, and the explanation of why a key changed.

use std::fmt;

use crate::sys::digest::{Fingerprint, fingerprint};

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
