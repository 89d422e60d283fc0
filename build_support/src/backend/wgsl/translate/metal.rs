//! A shader as Metal Shading Language.

use naga::back::msl::{self, BindSamplerTarget, BindTarget, EntryPointResources};

use super::host::{Kind, Slot};
use super::interface::{Interface, Resource};
use super::shader::{Shader, causes};
use super::slots::Slots;
use crate::backend::wgsl::settings::{MetalPolicy, Target, check_names};
use crate::sys::error::{Error, Result};

pub struct Metal {
    pub source: String,
    /// Each entry point's name in that source, and its slots.
    pub entry_points: Vec<(String, Slots)>,
}

pub fn translate(shader: &Shader, interfaces: &[Interface], policy: &MetalPolicy) -> Result<Metal> {
    check_plan(shader, policy)?;
    let slots = interfaces.iter().map(|interface| Slots::assign(interface, policy));
    let slots = slots.collect::<Result<Vec<_>>>()?;
    let checks = policy.checks;
    let options = msl::Options {
        lang_version: policy.lang_version,
        per_entry_point_map: interfaces.iter().zip(&slots).map(bindings).collect(),
        inline_samplers: policy.inline_samplers.values().map(|it| it.value.clone()).collect(),
        spirv_cross_compatibility: policy.spirv_cross_compatibility,
        fake_missing_bindings: policy.fake_missing_bindings,
        bounds_check_policies: checks.bounds_check_policies,
        zero_initialize_workgroup_memory: checks.zero_initialize_workgroup_memory,
        force_loop_bounding: checks.force_loop_bounding,
        task_dispatch_limits: checks.task_dispatch_limits,
        mesh_shader_primitive_indices_clamp: checks.mesh_shader_primitive_indices_clamp,
        emit_int_div_checks: checks.emit_int_div_checks,
        ray_query_initialization_tracking: true,
    };
    let failed = |cause: &(dyn std::error::Error + 'static)| {
        let (major, minor) = policy.lang_version;
        Error::new(format!("cannot write the shader as MSL {major}.{minor}: {}", causes(cause)))
            .help("raise `metal.lang_version`, or do without that feature")
    };
    let (source, translated) =
        msl::write_string(&shader.module, &shader.info, &options, &Default::default())
            .map_err(|cause| failed(&cause))?;
    // naga leaves out an entry point that it cannot bind, and says so only here.
    let names = translated.entry_point_names.into_iter().collect::<Result<Vec<_>, _>>();
    Ok(Metal {
        source,
        entry_points: names.map_err(|cause| failed(&cause))?.into_iter().zip(slots).collect(),
    })
}

/// A misspelt name would otherwise be ignored, and leave a slot other than the one meant.
fn check_plan(shader: &Shader, policy: &MetalPolicy) -> Result<()> {
    let entry_points: Vec<_> =
        shader.module.entry_points.iter().map(|it| it.name.as_str()).collect();
    check_names(&policy.per_entry_point_map, "entry point", &entry_points)?;

    let resources: Vec<_> = shader.declared.iter().map(String::as_str).collect();
    let samplers = Resource::all(shader).filter(|resource| resource.kind == Kind::Sampler);
    let mut samplers: Vec<_> = samplers.map(|resource| resource.name).collect();
    for list in policy.per_entry_point_map.values().flat_map(|slots| &slots.value.resources) {
        check_names(list, "resource", &resources)?;
        samplers.extend(list.values().filter_map(|target| match &target.value {
            Target::InlineSampler(name) => Some(name.as_str()),
            Target::Slot(_) => None,
        }));
    }
    check_names(&policy.inline_samplers, "sampler", &samplers).map_err(|error| {
        error.help("name it as the sampler that it replaces, or use it under `resources`")
    })
}

/// An entry point's slots as naga takes them.
fn bindings((interface, slots): (&Interface, &Slots)) -> (String, EntryPointResources) {
    let target = |(resource, (slot, inline)): (&Resource, &(Slot, Option<u8>))| {
        let mut target =
            BindTarget { mutable: resource.kind == Kind::StorageBuffer, ..BindTarget::default() };
        match *slot {
            Slot::Buffer(index) => target.buffer = Some(index),
            Slot::Texture(index) => target.texture = Some(index),
            Slot::Sampler(index) => target.sampler = Some(BindSamplerTarget::Resource(index)),
            Slot::Inline => target.sampler = inline.map(BindSamplerTarget::Inline),
            Slot::Fake => return None,
        }
        Some((resource.binding, target))
    };
    let buffer = |slot| match slot {
        Some(Slot::Buffer(index)) => Some(index),
        _ => None,
    };
    let bindings = EntryPointResources {
        resources: interface.resources.iter().zip(&slots.resources).filter_map(target).collect(),
        immediates_buffer: buffer(slots.immediates),
        sizes_buffer: buffer(slots.sizes),
    };
    (interface.entry_point.name.clone(), bindings)
}
