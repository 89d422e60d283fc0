//! `wgsl.*`, `metal.*` and `spirv.*`: how a WGSL operator is translated.
//!
//! The lock records these keys as they are written, so it is the same without this module.

mod checks;
mod metal;
mod sampler;

use std::collections::BTreeMap;

pub use checks::Checks;
pub use metal::{EntryPointSlots, MetalPolicy, Target};

use crate::sys::document::{Node, Table, Value};
use crate::sys::error::{Error, Result};
use crate::sys::text::{list, suggest, unknown_value};

const SPIRV_VERSIONS: &[LangVersion] = &[(1, 0), (1, 1), (1, 2), (1, 3), (1, 4), (1, 5), (1, 6)];

/// Major and minor.
type LangVersion = (u8, u8);

#[derive(Clone)]
pub struct WgslPolicy {
    /// Values for `override` declarations, by name.
    pub overrides: Named<f64>,
    pub metal: MetalPolicy,
    pub spirv: SpirvPolicy,
}

#[derive(Clone)]
pub struct SpirvPolicy {
    pub lang_version: LangVersion,
    pub checks: Checks,
}

impl WgslPolicy {
    /// `operator` is the operator's whole table.
    pub(super) fn read(operator: Table) -> Result<Self> {
        let wgsl = operator.table("wgsl", &["overrides"])?;
        let metal = operator.table("metal", &[checks::KEYS, metal::KEYS].concat())?;
        let spirv = operator.table("spirv", &[checks::KEYS, &["lang_version"]].concat())?;
        Ok(Self {
            overrides: read_named(wgsl, "overrides", |node| {
                node.boolean().map(f64::from).or_else(|_| read_number(node))
            })?,
            metal: MetalPolicy::read(metal)?,
            spirv: SpirvPolicy {
                lang_version: read_version(spirv, SPIRV_VERSIONS)?.unwrap_or((1, 3)),
                checks: Checks::read(spirv)?,
            },
        })
    }
}

fn read_version(table: Table, known: &[LangVersion]) -> Result<Option<LangVersion>> {
    let spell = |(major, minor): &LangVersion| format!("\"{major}.{minor}\"");
    table.optional("lang_version", |node| {
        let found = known.iter().find(|version| spell(version) == node.to_string());
        found
            .copied()
            .ok_or_else(|| node.expected(&format!("one of {}", list(known.iter().map(spell)))))
    })
}

fn read_number(node: &Node) -> Result<f64> {
    match node.value {
        Value::Integer(number) => Ok(number as f64),
        Value::Float(number) if number.is_finite() => Ok(number),
        _ => Err(node.expected("a finite number")),
    }
}

/// Reads a word that stands for one of naga's values.
fn read_word<T: Copy>(node: &Node, words: &[(&str, T)]) -> Result<T> {
    let word = node.text()?;
    let found = words.iter().find(|(known, _)| *known == word);
    found.map(|(_, value)| *value).ok_or_else(|| {
        let known: Vec<_> = words.iter().map(|(known, _)| *known).collect();
        node.locate(unknown_value(word, &known))
    })
}

/// A setting that can only be judged against the shader, with its place in the plan.
#[derive(Clone)]
pub struct Located<T> {
    pub value: T,
    pub node: Node,
}

impl<T> Located<T> {
    fn new(value: T, node: &Node) -> Self {
        Self { value, node: node.clone() }
    }
}

/// Settings by the name of what they are for.
pub type Named<T> = BTreeMap<String, Located<T>>;

/// Fails for the first of `settings` whose name is not among the `known` names of `what`.
pub fn check_names<T>(settings: &Named<T>, what: &str, known: &[&str]) -> Result<()> {
    let Some((name, setting)) = settings.iter().find(|(name, _)| !known.contains(&name.as_str()))
    else {
        return Ok(());
    };
    let remedy = if known.is_empty() { "remove it".to_owned() } else { suggest(name, known) };
    Err(setting.node.locate(Error::new(format!("the shader has no {what} `{name}`")).help(remedy)))
}

/// Reads the table of names under `key`.
fn read_named<T>(table: Table, key: &str, read: impl Fn(&Node) -> Result<T>) -> Result<Named<T>> {
    let entries = table.entries(key)?;
    entries.map(|(name, node)| Ok((name.to_owned(), Located::new(read(node)?, node)))).collect()
}
