//! `wgsl.*`, `metal.*` and `spirv.*`: how a WGSL operator is translated.
//!
//! The lock records these keys as they are written, so a lock does not depend on the feature `wgsl`.

mod checks;
mod metal;
mod sampler;

pub use checks::Checks;
pub use metal::{EntryPointSlots, MetalPolicy, Target};

use crate::plan::key::{Key, Kind, keys};
use crate::plan::{Operator, Values};
use crate::sys::collections::Map;
use crate::sys::document::{Node, Value};
use crate::sys::error::{Error, Result};
use crate::sys::text::suggest;

keys! { pub KEYS:
    /// How a WGSL shader is translated.
    WGSL = "wgsl": Kind::Table(&[WGSL_KEYS]);
    /// The Metal output of a WGSL shader.
    METAL = "metal": Kind::Table(&[metal::KEYS, checks::KEYS]);
    /// The SPIR-V output of a WGSL shader.
    SPIRV = "spirv": Kind::Table(&[SPIRV_KEYS, checks::KEYS]);
}

keys! { WGSL_KEYS:
    /// Values for override declarations, by name.
    OVERRIDES = "overrides": Kind::Named(&Kind::Custom(r#"{"type": ["number", "boolean"]}"#));
}

keys! { SPIRV_KEYS:
    /// The version of SPIR-V.
    SPIRV_VERSION = "lang_version": Kind::Word(&["1.0", "1.1", "1.2", "1.3", "1.4", "1.5", "1.6"]),
        default: "1.3";
}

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
    pub fn of(operator: &Operator) -> Result<Self> {
        let values = operator.values();
        let spirv = values.table(SPIRV);
        Ok(Self {
            overrides: read_named(values.table(WGSL), OVERRIDES, |node| {
                node.boolean().map(f64::from).or_else(|_| read_number(node))
            })?,
            metal: MetalPolicy::read(values.table(METAL))?,
            spirv: SpirvPolicy {
                lang_version: read_version(spirv, SPIRV_VERSION),
                checks: Checks::read(spirv)?,
            },
        })
    }
}

/// Each version that a key allows is a digit, a dot and a digit.
fn read_version(table: Values, key: &Key) -> LangVersion {
    let text = table.text(key).into_bytes();
    (text[0] - b'0', text[2] - b'0')
}

fn read_number(node: &Node) -> Result<f64> {
    match node.value {
        Value::Integer(number) => Ok(number as f64),
        Value::Float(number) if number.is_finite() => Ok(number),
        _ => Err(node.expected("a finite number")),
    }
}

/// The words of a table that pairs each word with one of naga's values.
const fn words_of<T, const N: usize>(pairs: &[(&'static str, T); N]) -> [&'static str; N] {
    let (mut words, mut index) = ([""; N], 0);
    while index < N {
        words[index] = pairs[index].0;
        index += 1;
    }
    words
}

/// naga's value for `word`. `None` for the empty text of a key that is not set.
fn meaning<T: Copy>(word: &str, pairs: &[(&str, T)]) -> Option<T> {
    pairs.iter().find(|pair| pair.0 == word).map(|pair| pair.1)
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
pub type Named<T> = Map<String, Located<T>>;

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
fn read_named<T>(table: Values, key: &Key, read: fn(&Node) -> Result<T>) -> Result<Named<T>> {
    let mut named = Named::new();
    for (name, node) in table.named(key) {
        named.insert(name.to_owned(), Located::new(read(node)?, node));
    }
    Ok(named)
}
