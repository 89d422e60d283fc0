//! The run-time checks that naga puts into a shader. `metal` and `spirv` each have these keys.

use naga::back::TaskDispatchLimits;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};

use super::read_word;
use crate::sys::document::{Node, Table};
use crate::sys::error::Result;

pub(super) const KEYS: &[&str] = &[
    "bounds_check_policies",
    "zero_initialize_workgroup_memory",
    "force_loop_bounding",
    "task_dispatch_limits",
    "mesh_shader_primitive_indices_clamp",
    "emit_int_div_checks",
];

const POLICIES: &[(&str, BoundsCheckPolicy)] = &[
    ("read_zero_skip_write", BoundsCheckPolicy::ReadZeroSkipWrite),
    ("restrict", BoundsCheckPolicy::Restrict),
    ("unchecked", BoundsCheckPolicy::Unchecked),
];

/// Unlike naga's own defaults, ours check bounds.
#[derive(Clone, Copy)]
pub struct Checks {
    pub bounds_check_policies: BoundsCheckPolicies,
    pub zero_initialize_workgroup_memory: bool,
    pub force_loop_bounding: bool,
    pub task_dispatch_limits: Option<TaskDispatchLimits>,
    pub mesh_shader_primitive_indices_clamp: bool,
    pub emit_int_div_checks: bool,
}

impl Checks {
    pub(super) fn read(table: Table) -> Result<Self> {
        let is_on = |key| Result::Ok(table.optional(key, Node::boolean)?.unwrap_or(true));
        let bounds = table.table("bounds_check_policies", &["index", "buffer", "image_load"])?;
        let policy = |key| {
            let policy = bounds.optional(key, |node| read_word(node, POLICIES))?;
            Result::Ok(policy.unwrap_or(BoundsCheckPolicy::ReadZeroSkipWrite))
        };
        Ok(Self {
            bounds_check_policies: BoundsCheckPolicies {
                index: policy("index")?,
                buffer: policy("buffer")?,
                image_load: policy("image_load")?,
                // The back end refuses binding arrays.
                binding_array: BoundsCheckPolicy::Unchecked,
            },
            zero_initialize_workgroup_memory: is_on("zero_initialize_workgroup_memory")?,
            force_loop_bounding: is_on("force_loop_bounding")?,
            task_dispatch_limits: table.optional("task_dispatch_limits", read_limits)?,
            mesh_shader_primitive_indices_clamp: is_on("mesh_shader_primitive_indices_clamp")?,
            emit_int_div_checks: is_on("emit_int_div_checks")?,
        })
    }
}

fn read_limits(node: &Node) -> Result<TaskDispatchLimits> {
    let table = node.table(&["max_mesh_workgroups_per_dim", "max_mesh_workgroups_total"])?;
    Ok(TaskDispatchLimits {
        max_mesh_workgroups_per_dim: table.required("max_mesh_workgroups_per_dim")?.integer()?,
        max_mesh_workgroups_total: table.required("max_mesh_workgroups_total")?.integer()?,
    })
}
