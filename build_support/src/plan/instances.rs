//! `[[operator.NAME.instances]]`: one source, compiled once for each combination of some defines.

use super::compiler::Define;
use super::key::{Kind, keys};
use super::path::{Pattern, SourcePath};
use super::values::Values;
use crate::sys::collections::Set;
use crate::sys::document::{Node, Value};
use crate::sys::error::{Error, Result};
use crate::sys::text::{is_identifier, list};

/// The most instances that one operator may have.
const MAX_INSTANCES: usize = 4096;

keys! { pub(super) KEYS:
    /// The path of the source to compile once for each combination.
    SOURCE = "source": Kind::Text, is_required: true;
    /// The values of each macro, by its name.
    MATRIX = "matrix": Kind::Named(&Kind::Custom(VALUES_SCHEMA)), is_required: true;
}

const VALUES_SCHEMA: &str = r#"{"type": ["string", "integer", "boolean", "array"], "minItems": 1,
    "items": {"type": ["string", "integer", "boolean"]}}"#;

#[derive(Clone)]
pub struct Instances {
    /// It has no wildcard.
    pub source: Pattern,
    /// The defines of each instance, sorted by name.
    pub combinations: Vec<Vec<Define>>,
}

impl Instances {
    /// Reads all the tables of one operator.
    pub(super) fn read_all(tables: &[Node]) -> Result<Vec<Self>> {
        let (mut all, mut names) = (Vec::new(), Set::new());
        for table in tables {
            let node = table.open_table()?.required(SOURCE.name)?;
            let source: Pattern = node.parsed()?;
            let Some(path) = source.literal() else {
                return Err(node.expected("the path of one source, without wildcards"));
            };
            let combinations = combine(table, MAX_INSTANCES - names.len())?;
            for defines in &combinations {
                let name = unit_name(path, defines);
                if !names.insert(name.clone()) {
                    let error = Error::new(format!("the instance {name} is listed twice"));
                    return Err(table.locate(error.help("remove the repeated value")));
                }
            }
            all.push(Self { source, combinations });
        }
        Ok(all)
    }
}

/// The name of the unit that compiles `source`, such as `gemm.cu [TILE=16]` for an instance.
pub fn unit_name(source: &SourcePath, instance: &[Define]) -> String {
    if instance.is_empty() { source.to_string() } else { format!("{source} [{}]", list(instance)) }
}

/// Every combination of the matrix in `table`. More than `room` of them is an error.
fn combine(table: &Node, room: usize) -> Result<Vec<Vec<Define>>> {
    let axes = Values::of(table).named(MATRIX);
    if axes.is_empty() {
        let error = Error::new("the matrix is empty").help("add `matrix.TILE = [16, 64]`");
        return Err(table.locate(error));
    }
    let mut combinations = vec![Vec::new()];
    for (name, values) in axes {
        if values.items().is_empty() {
            return Err(values.expected("at least one value"));
        }
        if combinations.len() * values.items().len() > room {
            let error =
                Error::new(format!("an operator may have at most {MAX_INSTANCES} instances"))
                    .help("shorten the matrix, or split the operator");
            return Err(values.locate(error));
        }
        let mut longer = Vec::new();
        for start in &combinations {
            for value in values.items() {
                longer.push([&start[..], &[read_define(name, value)?]].concat());
            }
        }
        combinations = longer;
    }
    Ok(combinations)
}

fn read_define(name: &str, node: &Node) -> Result<Define> {
    if !is_identifier(name) {
        let error = Error::new(format!("{name:?} cannot name a macro"));
        return Err(node.locate(error.help("use letters, digits and `_`, starting with a letter")));
    }
    let value = match &node.value {
        Value::Text(text) => text.clone(),
        Value::Integer(_) | Value::Boolean(_) => node.to_string(),
        _ => return Err(node.expected("a whole number, true, false or a string in quotes")),
    };
    format!("{name}={value}").parse().map_err(|error| node.locate(error))
}
