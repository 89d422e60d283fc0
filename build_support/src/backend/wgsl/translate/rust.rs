//! The items of a `wgsl` operator's module.
//!
//! Names from the shader enter it only as checked identifiers or through `{:?}`.

use std::path::Path;

use super::host::Slot;
use super::interface::{Interface, Resource};
use super::metal::Metal;
use super::shader::Shader;
use super::slots::Slots;
use crate::backend::wgsl::settings::WgslPolicy;
use crate::sys::text::{Names, identifier, list};

const TYPES: &str = include_str!("host.rs");

pub fn items(
    shader: &Shader,
    interfaces: &[Interface],
    metal: &Metal,
    msl_file: &Path,
    spirv: &[u32],
    policy: &WgslPolicy,
) -> String {
    let mut unused = Names::without(&["ALL", "_"]);
    let (mut names, mut constants) = (Vec::new(), String::new());
    for (interface, (msl_name, slots)) in interfaces.iter().zip(&metal.entry_points) {
        let name = unused.take(identifier(&interface.entry_point.name).to_uppercase());
        let value = entry_point(shader, interface, msl_name, slots);
        constants += &format!("    pub const {name}: EntryPoint = {value};\n");
        names.push(name);
    }
    let (msl_file, names) = (msl_file.display().to_string(), list(names));
    let (msl_version, spirv_version) = (policy.metal.lang_version, policy.spirv.lang_version);
    format!(
        "/// The shader in the Metal Shading Language.
pub const MSL: &str = include_str!({msl_file:?});
/// The language version to compile [`MSL`] as.
pub const MSL_VERSION: (u8, u8) = {msl_version:?};
/// The shader for Vulkan.
pub static SPIRV: &[u32] = &{spirv:?};
/// The version of [`SPIRV`].
pub const SPIRV_VERSION: (u8, u8) = {spirv_version:?};
/// The shader's entry points.
pub mod entry_point {{
    use super::*;
    /// Every one, in the order of their declarations.
    pub const ALL: &[EntryPoint] = &[{names}];
{constants}}}
{TYPES}"
    )
}

fn entry_point(shader: &Shader, interface: &Interface, msl_name: &str, slots: &Slots) -> String {
    let naga::EntryPoint { name, stage, workgroup_size, .. } = interface.entry_point;
    let resources = interface.resources.iter().zip(&slots.resources);
    let resources: String = resources.map(|(it, (slot, _))| resource(it, *slot)).collect();
    let immediates = (interface.immediates.zip(slots.immediates))
        .map(|(size, slot)| format!("Immediates {{ size: {size}, slot: Slot::{slot:?} }}"));
    let sizes_buffer = slots.sizes.map(|slot| {
        format!(
            "SizesBuffer {{ slot: Slot::{slot:?}, layout: &{:?} }}",
            sizes_layout(shader, interface)
        )
    });
    let [immediates, sizes_buffer] = [immediates, sizes_buffer]
        .map(|value| value.map_or("None".into(), |value| format!("Some({value})")));
    let threadgroup_memory = &interface.threadgroup_memory;
    format!(
        "EntryPoint {{
        name: {name:?},
        msl_name: {msl_name:?},
        stage: Stage::{stage:?},
        workgroup_size: {workgroup_size:?},
        resources: &[
{resources}        ],
        immediates: {immediates},
        sizes_buffer: {sizes_buffer},
        threadgroup_memory: &{threadgroup_memory:?},
    }}"
    )
}

fn resource(Resource { name, binding, kind, min_size, .. }: &Resource, slot: Slot) -> String {
    let naga::ResourceBinding { group, binding } = binding;
    format!(
        "            Resource {{ name: {name:?}, group: {group}, binding: {binding}, \
         kind: Kind::{kind:?}, min_size: {min_size}, slot: Slot::{slot:?} }},\n"
    )
}

/// naga gives every runtime-sized variable of the module a field, whoever uses it.
fn sizes_layout(shader: &Shader, interface: &Interface) -> Vec<Option<usize>> {
    let sized = Resource::all(shader).filter(|resource| resource.is_runtime_sized);
    sized.map(|sized| interface.resources.iter().position(|used| used.name == sized.name)).collect()
}
