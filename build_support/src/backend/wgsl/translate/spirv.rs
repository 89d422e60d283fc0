//! A shader as SPIR-V, where each `@group` is a descriptor set and each `@binding` keeps its number.

use naga::back::spv::{self, BindingInfo, WriterFlags, ZeroInitializeWorkgroupMemoryMode};

use super::interface::Resource;
use super::shader::{Shader, causes};
use crate::backend::wgsl::settings::SpirvPolicy;
use crate::sys::error::{Error, Result};

pub fn translate(shader: &Shader, policy: &SpirvPolicy) -> Result<Vec<u32>> {
    let unchanged = |Resource { binding, .. }| {
        let info = BindingInfo {
            descriptor_set: binding.group,
            binding: binding.binding,
            binding_array_size: None,
            external_texture: false,
        };
        (binding, info)
    };
    let checks = policy.checks;
    let options = spv::Options {
        lang_version: policy.lang_version,
        // naga's default adds debug names under `debug_assertions`, so that profiles would differ.
        flags: WriterFlags::ADJUST_COORDINATE_SPACE
            | WriterFlags::LABEL_VARYINGS
            | WriterFlags::CLAMP_FRAG_DEPTH,
        fake_missing_bindings: false,
        binding_map: Resource::all(shader).map(unchanged).collect(),
        bounds_check_policies: checks.bounds_check_policies,
        zero_initialize_workgroup_memory: match checks.zero_initialize_workgroup_memory {
            true => ZeroInitializeWorkgroupMemoryMode::Polyfill,
            false => ZeroInitializeWorkgroupMemoryMode::None,
        },
        force_loop_bounding: checks.force_loop_bounding,
        task_dispatch_limits: checks.task_dispatch_limits,
        mesh_shader_primitive_indices_clamp: checks.mesh_shader_primitive_indices_clamp,
        emit_int_div_checks: checks.emit_int_div_checks,
        ..spv::Options::default()
    };
    spv::write_vec(&shader.module, &shader.info, &options, None).map_err(|cause| {
        let (major, minor) = policy.lang_version;
        Error::new(format!("cannot write the shader as SPIR-V {major}.{minor}: {}", causes(&cause)))
            .help("raise `spirv.lang_version`, or do without that feature")
    })
}
