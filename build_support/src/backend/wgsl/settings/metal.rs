//! `metal.*`: the options of the Metal Shading Language output, and the slots that a plan gives.

use naga::back::msl::Slot;
use naga::back::msl::sampler::InlineSampler;

use super::{Checks, LangVersion, Located, Named, read_named, read_version, sampler};
use crate::plan::Values;
use crate::plan::key::{Kind, keys};
use crate::sys::document::{Node, Value};
use crate::sys::error::{Error, Result};

keys! { pub(super) KEYS:
    /// The version of the Metal Shading Language.
    VERSION = "lang_version": Kind::Word(VERSIONS), default: "2.4";
    /// Slots, by entry point.
    ENTRY_POINTS = "per_entry_point_map": Kind::Named(&Kind::Table(&[ENTRY_POINT_KEYS]));
    /// Samplers that are constants of the shader, by name.
    SAMPLERS = "inline_samplers": Kind::Named(&Kind::Table(&[sampler::KEYS]));
    /// Name vertex outputs as SPIRV-Cross does.
    SPIRV_CROSS = "spirv_cross_compatibility": Kind::Switch;
    /// Emit placeholders for resources that have no slot.
    FAKE_BINDINGS = "fake_missing_bindings": Kind::Switch;
}

keys! { ENTRY_POINT_KEYS:
    /// A slot, or an inline sampler's name, by WGSL variable.
    RESOURCES = "resources": Kind::Named(&Kind::Custom(r#"{"type": ["integer", "string"]}"#));
    /// The buffer slot of the immediates.
    IMMEDIATES = "immediates_buffer": SLOT;
    /// The older name of immediates_buffer.
    PUSH_CONSTANTS = "push_constant_buffer": SLOT;
    /// The buffer slot for the sizes of runtime-sized arrays.
    SIZES = "sizes_buffer": SLOT;
}

const SLOT: Kind = Kind::Integer(0, Slot::MAX as i64);
const VERSIONS: &[&str] =
    &["1.0", "1.1", "1.2", "2.0", "2.1", "2.2", "2.3", "2.4", "3.0", "3.1", "3.2", "4.0"];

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
    pub(super) fn read(table: Values) -> Result<Self> {
        let inline_samplers = read_named(table, SAMPLERS, sampler::read)?;
        if let Some(node) = table.get(SAMPLERS)
            && inline_samplers.len() > usize::from(u8::MAX)
        {
            let error = Error::new(format!("there are more than {} inline samplers", u8::MAX));
            return Err(node.locate(error.help("share them, or split the operator")));
        }
        Ok(Self {
            lang_version: read_version(table, VERSION),
            per_entry_point_map: read_named(table, ENTRY_POINTS, EntryPointSlots::read)?,
            inline_samplers,
            spirv_cross_compatibility: table.is_on(SPIRV_CROSS),
            fake_missing_bindings: table.is_on(FAKE_BINDINGS),
            checks: Checks::read(table)?,
        })
    }
}

impl EntryPointSlots {
    fn read(node: &Node) -> Result<Self> {
        let table = Values::of(node);
        let slot = |key| match table.get(key) {
            Some(node) => Result::Ok(Some(Located::new(node.integer()?, node))),
            None => Ok(None),
        };
        let immediates_buffer = match (slot(IMMEDIATES)?, slot(PUSH_CONSTANTS)?) {
            (Some(_), Some(older)) => {
                let error =
                    Error::new("`push_constant_buffer` is the older name of `immediates_buffer`");
                return Err(older.node.locate(error.help("keep one of the two")));
            }
            (newer, older) => newer.or(older),
        };
        Ok(Self {
            resources: table
                .get(RESOURCES)
                .map(|_| read_named(table, RESOURCES, Target::read))
                .transpose()?,
            immediates_buffer,
            sizes_buffer: slot(SIZES)?,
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
