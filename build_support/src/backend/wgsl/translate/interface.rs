//! What each entry point of a shader needs from its host.

use naga::{
    AddressSpace, EntryPoint, GlobalVariable, ImageClass, ResourceBinding, ShaderStage,
    StorageAccess, TypeInner,
};

use super::host::Kind;
use super::shader::Shader;
use crate::sys::error::{Error, Result};

/// Metal takes lengths of threadgroup memory only in multiples of this.
const THREADGROUP_ALIGNMENT: u32 = 16;

/// A variable with `@group` and `@binding`.
#[derive(Clone, Copy)]
pub struct Resource<'a> {
    pub name: &'a str,
    pub binding: ResourceBinding,
    pub kind: Kind,
    /// In bytes, with one element in a runtime-sized array.
    pub min_size: u32,
    pub is_runtime_sized: bool,
}

pub struct Interface<'a> {
    pub entry_point: &'a EntryPoint,
    /// Those that it uses, by group and binding.
    pub resources: Vec<Resource<'a>>,
    /// The size of its `var<immediate>`.
    pub immediates: Option<u32>,
    /// The length of each `threadgroup` argument that it has in MSL.
    pub threadgroup_memory: Vec<u32>,
}

impl<'a> Interface<'a> {
    pub fn all(shader: &'a Shader) -> Result<Vec<Self>> {
        refuse_binding_arrays(shader)?;
        Ok((0..shader.module.entry_points.len()).map(|index| Self::new(shader, index)).collect())
    }

    fn new(shader: &'a Shader, index: usize) -> Self {
        let (entry_point, uses) =
            (&shader.module.entry_points[index], shader.info.get_entry_point(index));
        let mut interface = Self {
            entry_point,
            resources: Vec::new(),
            immediates: None,
            threadgroup_memory: Vec::new(),
        };
        let globals = shader.module.global_variables.iter();
        for (_, global) in globals.filter(|(handle, _)| !uses[*handle].is_empty()) {
            match global.space {
                AddressSpace::Immediate => interface.immediates = Some(size(shader, global)),
                // A mesh shader declares its workgroup variables in its body.
                AddressSpace::WorkGroup if entry_point.stage != ShaderStage::Mesh => {
                    let length = size(shader, global).next_multiple_of(THREADGROUP_ALIGNMENT);
                    interface.threadgroup_memory.push(length);
                }
                _ => interface.resources.extend(Resource::of(shader, global)),
            }
        }
        interface.resources.sort_by_key(|resource| resource.binding);
        interface
    }

    pub fn needs_sizes(&self) -> bool {
        self.resources.iter().any(|resource| resource.is_runtime_sized)
    }
}

impl<'a> Resource<'a> {
    /// Those of the whole module, in the order of their declarations.
    pub fn all(shader: &'a Shader) -> impl Iterator<Item = Self> {
        shader.module.global_variables.iter().filter_map(|(_, global)| Self::of(shader, global))
    }

    fn of(shader: &Shader, global: &'a GlobalVariable) -> Option<Self> {
        let types = &shader.module.types;
        let kind = match (&types[global.ty].inner, global.space) {
            (_, AddressSpace::Storage { access }) if access.contains(StorageAccess::STORE) => {
                Kind::StorageBuffer
            }
            (_, AddressSpace::Storage { .. }) => Kind::ReadOnlyStorageBuffer,
            (TypeInner::Image { class: ImageClass::Storage { .. }, .. }, _) => Kind::StorageTexture,
            (TypeInner::Image { .. }, _) => Kind::Texture,
            (TypeInner::Sampler { .. }, _) => Kind::Sampler,
            (TypeInner::AccelerationStructure { .. }, _) => Kind::AccelerationStructure,
            _ => Kind::UniformBuffer,
        };
        Some(Self {
            name: global.name.as_deref()?,
            binding: global.binding?,
            kind,
            min_size: size(shader, global),
            is_runtime_sized: types[global.ty].inner.needs_host_buffer_byte_size(types),
        })
    }
}

fn size(shader: &Shader, global: &GlobalVariable) -> u32 {
    shader.module.types[global.ty].inner.size(shader.module.to_ctx())
}

/// On Metal they are argument buffers, whose layout a slot does not describe.
fn refuse_binding_arrays(Shader { sources, module, .. }: &Shader) -> Result<()> {
    for (handle, global) in module.global_variables.iter() {
        if matches!(module.types[global.ty].inner, TypeInner::BindingArray { .. }) {
            let error = Error::new("the wgsl back end does not support `binding_array`")
                .help("declare each resource by itself, or use an array texture");
            return Err(sources.locate(error, module.global_variables.get_span(handle), ""));
        }
    }
    Ok(())
}
