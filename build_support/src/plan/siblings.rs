//! Paths such as `../common/include`, which lead to a folder beside the package.
//!
//! Such a path is short for `@common/include` with `[tree.common] path = "../common"`. The plan is
//! rewritten to that form before it is read, so both spellings give the same lock.

use super::{DEFAULTS, FILE, OPERATORS, TREES, Tree, Values};
use crate::sys::collections::Map;
use crate::sys::document::{Node, Value, quoted};
use crate::sys::error::{Error, Result};

/// The keys of an operator that hold paths, or tables with such keys.
const KEYS_WITH_PATHS: [&str; 11] = [
    "bindings",
    "exclude",
    "files",
    "header",
    "headers",
    "include_dirs",
    "instances",
    "not",
    "source",
    "sources",
    "when",
];

/// The `[tree.NAME]` table of each tree as TOML, by name.
type Trees = Map<String, String>;

pub(super) fn declare_as_trees(document: &mut Node) -> Result<()> {
    let mut trees = Trees::new();
    for (name, origin) in Values::of(document).named(TREES) {
        trees.insert(name.to_owned(), origin.to_string());
    }
    let declared = trees.len();
    if let Some(defaults) = entry(document, DEFAULTS.name) {
        rewrite(defaults, &mut trees)?;
    }
    if let Some(Node { value: Value::Table(operators), .. }) = entry(document, OPERATORS.name) {
        for (_, operator) in operators.values_mut() {
            rewrite(operator, &mut trees)?;
        }
    }
    if trees.len() > declared {
        let mut text = String::new();
        for (name, origin) in &trees {
            text += &format!("{}.{} = {origin}\n", TREES.name, quoted(name));
        }
        document.inherit(&Node::parse(FILE, text)?, &[]);
    }
    Ok(())
}

fn entry<'a>(table: &'a mut Node, key: &str) -> Option<&'a mut Node> {
    let Value::Table(entries) = &mut table.value else { return None };
    Some(&mut entries.get_mut(key)?.1)
}

fn rewrite(node: &mut Node, trees: &mut Trees) -> Result<()> {
    for key in KEYS_WITH_PATHS {
        if let Some(value) = entry(node, key) {
            rewrite(value, trees)?;
        }
    }
    if let Value::List(items) = &mut node.value {
        for item in items {
            rewrite(item, trees)?;
        }
    }
    let Value::Text(path) = &node.value else { return Ok(()) };
    let in_tree = path.trim_start_matches("../");
    let name = in_tree.split('/').next().unwrap_or_default();
    if in_tree == path || !Tree::is_name(name) {
        return Ok(());
    }
    let folder = &path[..path.len() - in_tree.len() + name.len()];
    let origin = format!("{{ path = {} }}", quoted(folder));
    if *trees.or_insert(name.to_owned(), origin.clone()) != origin {
        let error =
            Error::new(format!("{folder} would be the tree `{name}`, which is another folder"))
                .help(format!(
                    "declare `[tree.NAME]` with `path = {}`, and write \"@NAME/...\"",
                    quoted(folder)
                ));
        return Err(node.locate(error));
    }
    node.value = Value::Text(format!("@{in_tree}"));
    Ok(())
}
