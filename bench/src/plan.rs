//! Reads and varies a package's `Operators.toml`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use toml::{Table, Value};

use crate::files;

pub const FILE: &str = "Operators.toml";
pub const LOCK: &str = "Operators.lock";

/// The files that the operators' `sources` match.
pub fn sources(package: &Path) -> Result<Vec<PathBuf>> {
    let operators = section(package, "operator")?;
    let lists = operators.values().filter_map(|operator| operator.get("sources")?.as_array());
    let mut sources = Vec::new();
    for pattern in lists.flatten().filter_map(Value::as_str) {
        sources.extend(files::matching(package, pattern)?);
    }
    Ok(sources)
}

/// The revision at which the plan pins an outside tree.
pub fn tree_revision(package: &Path, tree: &str) -> Result<Option<String>> {
    let trees = section(package, "tree")?;
    Ok(trees.get(tree).and_then(|tree| tree.get("rev")?.as_str()).map(String::from))
}

/// Cuts a plan of one operator down to these units.
pub fn keep_only(package: &Path, units: &[&str]) -> Result<()> {
    edit_operators(package, |operator| {
        operator.insert("sources".into(), units.to_vec().into());
    })
}

pub fn enable_split_compile(package: &Path) -> Result<()> {
    edit_operators(package, |operator| {
        if let Value::Table(nvcc) = operator.entry("nvcc").or_insert(Table::new().into()) {
            nvcc.insert("split_compile".into(), true.into());
        }
    })
}

fn section(package: &Path, name: &str) -> Result<Table> {
    match files::read_toml(&package.join(FILE))?.remove(name) {
        Some(Value::Table(section)) => Ok(section),
        _ => Ok(Table::new()),
    }
}

fn edit_operators(package: &Path, edit: impl Fn(&mut Table)) -> Result<()> {
    files::edit_toml(&package.join(FILE), |plan| {
        if let Some(Value::Table(operators)) = plan.get_mut("operator") {
            operators.iter_mut().filter_map(|(_, operator)| operator.as_table_mut()).for_each(edit);
        }
    })
}
