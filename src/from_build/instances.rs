//! Recognises the calls that compile one source with different values of some defines.

use std::collections::{BTreeMap, BTreeSet};

use super::flags::{Meaning, Setting, Value};

/// The values of each define. It stands for all their combinations.
pub type Matrix = BTreeMap<String, Vec<String>>;

/// The calls of one operator for one source.
pub struct Instances {
    first: Meaning,
    /// The defines of each call, by name.
    calls: BTreeSet<BTreeMap<String, String>>,
}

impl Instances {
    pub fn new(first: Meaning) -> Self {
        Self { calls: [defines(&first)].into(), first }
    }

    /// Adds a call if it differs from the others in the values of its defines, and in nothing else.
    pub fn try_add(&mut self, call: &Meaning) -> bool {
        let rest = |it: &Meaning| {
            let rest = it.settings.iter().filter(|setting| define(setting).is_none());
            (rest.cloned().collect::<Vec<_>>(), it.architectures.clone())
        };
        rest(&self.first) == rest(call)
            && defines(&self.first).keys().eq(defines(call).keys())
            && self.calls.insert(defines(call))
    }

    /// What the calls have in common, and the matrices of the defines that vary among them.
    pub fn split(self) -> (Meaning, Vec<Matrix>) {
        let Self { mut first, calls } = self;
        let mut matrix = Matrix::new();
        for (name, value) in calls.iter().flatten() {
            let values = matrix.entry(name.clone()).or_default();
            values.extend((!values.contains(value)).then(|| value.clone()));
        }
        matrix.retain(|_, values| values.len() > 1);
        first.settings.retain(|it| define(it).is_none_or(|(name, _)| !matrix.contains_key(name)));

        let combinations = matrix.values().map(Vec::len).fold(1, usize::saturating_mul);
        let only = |call: &BTreeMap<String, String>| {
            matrix.keys().map(|name| (name.clone(), vec![call[name].clone()])).collect()
        };
        let matrices = match calls.len() {
            1 => Vec::new(),
            count if count == combinations => vec![matrix],
            _ => calls.iter().map(only).collect(),
        };
        (first, matrices)
    }
}

fn defines(call: &Meaning) -> BTreeMap<String, String> {
    let all = call.settings.iter().filter_map(define);
    all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// The name and the value, if `setting` is a define that has a value.
fn define(setting: &Setting) -> Option<(&str, &str)> {
    match &setting.value {
        Value::Items(items) if setting.key == "defines" => items.first()?.split_once('='),
        _ => None,
    }
}
