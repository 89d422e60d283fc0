//! `metal.*`: the options of the Metal Shading Language output, and the slots that a plan gives.

use naga::back::msl::Slot;
use naga::back::msl::sampler::InlineSampler;

use super::{Checks, LangVersion, Located, Named, read_named, read_version, sampler};
use crate::sys::document::{Node, Table, Value};
use crate::sys::error::{Error, Result};

pub(super) const KEYS: &[&str] = &[
    "lang_version",
    "per_entry_point_map",
    "inline_samplers",
    "spirv_cross_compatibility",
    "fake_missing_bindings",
];

#[rustfmt::skip]
const VERSIONS: &[LangVersion] = &[
    (1, 0), (1, 1), (1, 2), (2, 0), (2, 1), (2, 2), (2, 3), (2, 4), (3, 0), (3, 1), (3, 2), (4, 0),
];

#[derive(Clone)]
pub struct MetalPolicy {
    pub lang_version: LangVersion,
    pub per_entry_point_map: Named<EntryPointSlots>,
    pub inline_samplers: Named<InlineSampler>,
    pub spirv_cross_compatibility: bool,
    pub fake_missing_bindings: bool,
    pub checks: Checks,
}

#[derive(Clone, Default)]
pub struct EntryPointSlots {
    /// By the name of the WGSL variable. `None` leaves it to opsmith to assign slots.
    pub resources: Option<Named<Target>>,
    pub immediates_buffer: Option<Located<Slot>>,
    pub sizes_buffer: Option<Located<Slot>>,
}

/// What the plan binds a resource to.
#[derive(Clone)]
pub enum Target {
    /// Among the buffers, textures or samplers, as the resource's type decides.
    Slot(Slot),
    InlineSampler(String),
}

impl MetalPolicy {
    pub(super) fn read(table: Table) -> Result<Self> {
        let inline_samplers = read_named(table, "inline_samplers", sampler::read)?;
        if inline_samplers.len() > usize::from(u8::MAX) {
            let error = Error::new(format!("there are more than {} inline samplers", u8::MAX));
            return Err(table.locate(error.help("share them, or split the operator")));
        }
        Ok(Self {
            lang_version: read_version(table, VERSIONS)?.unwrap_or((2, 4)),
            per_entry_point_map: read_named(table, "per_entry_point_map", EntryPointSlots::read)?,
            inline_samplers,
            spirv_cross_compatibility: table.flag("spirv_cross_compatibility")?,
            fake_missing_bindings: table.flag("fake_missing_bindings")?,
            checks: Checks::read(table)?,
        })
    }
}

impl EntryPointSlots {
    fn read(node: &Node) -> Result<Self> {
        let table = node.table(&[
            "resources",
            "immediates_buffer",
            "push_constant_buffer",
            "sizes_buffer",
        ])?;
        let slot = |key| table.optional(key, |node| Ok(Located::new(node.integer()?, node)));
        let immediates_buffer = match (slot("immediates_buffer")?, slot("push_constant_buffer")?) {
            (Some(_), Some(older)) => {
                let error =
                    Error::new("`push_constant_buffer` is the older name of `immediates_buffer`");
                return Err(older.node.locate(error.help("keep one of the two")));
            }
            (newer, older) => newer.or(older),
        };
        Ok(Self {
            resources: table
                .optional("resources", |_| read_named(table, "resources", Target::read))?,
            immediates_buffer,
            sizes_buffer: slot("sizes_buffer")?,
        })
    }
}

impl Target {
    fn read(node: &Node) -> Result<Self> {
        match &node.value {
            Value::Integer(_) => node.integer().map(Self::Slot),
            Value::Text(name) => Ok(Self::InlineSampler(name.clone())),
            _ => Err(node.expected("a slot's number, or an inline sampler's name")),
        }
    }
}
