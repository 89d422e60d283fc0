//! Writes operators as the TOML of a plan.

use std::collections::BTreeSet;

use opsmith::tool::{SourcePath, quoted, quoted_list, strings};

use super::conditions::{Condition, Operator};
use super::flags::{Setting, Value};
use super::globs::{self, Paths};
use super::paths::Tree;

const LINE_WIDTH: usize = 100;

/// The keys in the order in which they are written. Other keys come last.
const ORDER: [&str; 9] =
    ["feature", "output", "sources", "exclude", "include_dirs", "defines", "link", "cudart", "cfg"];
/// The keys that stay with their operator even if all operators agree on them.
const OWN_KEYS: [&str; 3] = ["output", "link", "cfg"];

/// `files` are the package's files, which a glob must not match by accident.
pub fn plan(trees: &[Tree], operators: &[Operator], files: &BTreeSet<SourcePath>) -> String {
    let files = strings(files.iter().chain(trees.iter().flat_map(|tree| &tree.files)));
    let files: Paths = files.iter().map(String::as_str).collect();
    let mut text = String::new();
    for tree in trees {
        text += &format!("\n[tree.{}]\n{}\n", tree.name, tree.origin.to_toml());
    }
    let defaults = shared_settings(operators);
    if !defaults.is_empty() {
        text += &format!("\n[defaults]\n{}", lines(defaults.clone()));
    }
    for operator in operators {
        for (tests, mut settings) in blocks(operator, &files) {
            if tests.is_empty() {
                settings.retain(|setting| !defaults.contains(setting));
                text += &format!("\n[operator.{}]\n", operator.name);
            } else {
                text += &format!("\n[[operator.{}.when]]\n{}\n", operator.name, tests.join("\n"));
            }
            text += &lines(settings);
        }
        for (source, matrix) in &operator.instances {
            let name = &operator.name;
            text += &format!("\n[[operator.{name}.instances]]\nsource = {}\n", quoted(source));
            for (define, values) in matrix {
                text += &(list_line(&format!("matrix.{define}"), values) + "\n");
            }
        }
    }
    text
}

fn shared_settings(operators: &[Operator]) -> Vec<Setting> {
    let [first, others @ ..] = operators else { return Vec::new() };
    let shared = first.settings.iter().filter(|entry @ (condition, setting, sources)| {
        let is_general = condition.is_empty() && sources.is_empty();
        let is_shared = !others.is_empty() && others.iter().all(|it| it.settings.contains(entry));
        is_general && is_shared && !OWN_KEYS.contains(&&*setting.key)
    });
    shared.map(|(_, setting, _)| setting.clone()).collect()
}

/// The settings under each condition. The operator's own settings come first.
fn blocks(operator: &Operator, files: &Paths) -> Vec<(Condition, Vec<Setting>)> {
    let mut blocks = vec![(Condition::new(), Vec::new())];
    let mut add = |condition: &Condition, setting: Setting| {
        match blocks.iter_mut().find(|(tests, _)| tests == condition) {
            Some((_, settings)) => settings.push(setting),
            None => blocks.push((condition.clone(), vec![setting])),
        };
    };
    let sources: Paths = operator.sources.iter().map(|(_, path)| path.as_str()).collect();
    for (condition, wanted) in by_condition(&operator.sources) {
        // An exclusion would also remove the sources that a `when` block adds.
        if condition.is_empty() && wanted.len() == sources.len() {
            let (patterns, exclude) = globs::with_exclusions(&wanted, files);
            add(condition, Setting::items("sources", patterns));
            if !exclude.is_empty() {
                add(condition, Setting::items("exclude", exclude));
            }
        } else {
            add(condition, Setting::items("sources", globs::exactly(&wanted, files)));
        }
    }
    for (condition, unwanted) in by_condition(&operator.excluded) {
        add(condition, Setting::items("exclude", globs::exactly(&unwanted, &sources)));
    }
    for (condition, setting, users) in &operator.settings {
        let mut tests = condition.clone();
        if !users.is_empty() {
            let users = users.iter().map(String::as_str).collect();
            tests.push(list_line("files", &globs::exactly(&users, &sources)));
        }
        add(&tests, setting.clone());
    }
    blocks
}

fn by_condition(entries: &[(Condition, String)]) -> Vec<(&Condition, Paths<'_>)> {
    let conditions: BTreeSet<_> = entries.iter().map(|(condition, _)| condition).collect();
    let paths = |wanted| entries.iter().filter(move |it| &it.0 == wanted).map(|it| it.1.as_str());
    conditions.into_iter().map(|condition| (condition, paths(condition).collect())).collect()
}

/// One `key = value` for each key.
fn lines(mut settings: Vec<Setting>) -> String {
    settings.sort_by_key(|Setting { key, value }| {
        let place = ORDER.iter().position(|it| it == key).unwrap_or(ORDER.len());
        (place, matches!(value, Value::Items(_)), key.clone())
    });
    let mut text = String::new();
    for parts in settings.chunk_by(|a, b| a.key == b.key) {
        let (key, mut items) = (&parts[0].key, Vec::new());
        for part in parts {
            match &part.value {
                Value::Single(toml) => text += &format!("{key} = {toml}\n"),
                Value::Items(more) => items.extend_from_slice(more),
            }
        }
        if !items.is_empty() {
            text += &(list_line(key, &items) + "\n");
        }
    }
    text
}

fn list_line(key: &str, items: &[String]) -> String {
    let line = format!("{key} = {}", quoted_list(items));
    if line.len() <= LINE_WIDTH {
        return line;
    }
    let items: Vec<_> = items.iter().map(|item| format!("    {},\n", quoted(item))).collect();
    format!("{key} = [\n{}]", items.concat())
}
