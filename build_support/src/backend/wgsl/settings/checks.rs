//! The run-time checks that naga puts into a shader. `metal` and `spirv` each have these keys.

use naga::back::TaskDispatchLimits;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};

use super::{meaning, words_of};
use crate::plan::Values;
use crate::plan::key::{Kind, keys};
use crate::sys::document::Node;
use crate::sys::error::Result;

keys! { pub(super) KEYS:
    /// What an access out of bounds does.
    BOUNDS = "bounds_check_policies": Kind::Table(&[BOUNDS_KEYS]);
    /// Clear workgroup memory before the entry point runs.
    ZERO_MEMORY = "zero_initialize_workgroup_memory": Kind::Switch, default: "true";
    /// Keep the compiler from assuming that a loop ends.
    BOUND_LOOPS = "force_loop_bounding": Kind::Switch, default: "true";
    /// The most mesh workgroups that a task shader may start.
    LIMITS = "task_dispatch_limits": Kind::Table(&[LIMIT_KEYS]);
    /// Passed to naga, whose version 31.0.1 ignores it.
    CLAMP_INDICES = "mesh_shader_primitive_indices_clamp": Kind::Switch, default: "true";
    /// Guard integer division against zero and overflow.
    CHECK_DIVISION = "emit_int_div_checks": Kind::Switch, default: "true";
}

keys! { BOUNDS_KEYS:
    /// For arrays, vectors and matrices.
    INDEX = "index": POLICY, default: POLICIES[0].0;
    /// For storage and uniform buffers.
    BUFFER = "buffer": POLICY, default: POLICIES[0].0;
    /// For texel loads.
    IMAGE_LOAD = "image_load": POLICY, default: POLICIES[0].0;
}

keys! { LIMIT_KEYS:
    /// In each dimension.
    PER_DIMENSION = "max_mesh_workgroups_per_dim": COUNT, is_required: true;
    /// In all.
    TOTAL = "max_mesh_workgroups_total": COUNT, is_required: true;
}

const COUNT: Kind = Kind::Custom(r#"{"type": "integer", "minimum": 0}"#);
const POLICY: Kind = Kind::Word(&words_of(&POLICIES));
const POLICIES: [(&str, BoundsCheckPolicy); 3] = [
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
    pub(super) fn read(table: Values) -> Result<Self> {
        let policy = |key| meaning(&table.table(BOUNDS).text(key), &POLICIES).unwrap_or_default();
        Ok(Self {
            bounds_check_policies: BoundsCheckPolicies {
                index: policy(INDEX),
                buffer: policy(BUFFER),
                image_load: policy(IMAGE_LOAD),
                // The back end refuses binding arrays.
                binding_array: BoundsCheckPolicy::Unchecked,
            },
            zero_initialize_workgroup_memory: table.is_on(ZERO_MEMORY),
            force_loop_bounding: table.is_on(BOUND_LOOPS),
            task_dispatch_limits: table.get(LIMITS).map(read_limits).transpose()?,
            mesh_shader_primitive_indices_clamp: table.is_on(CLAMP_INDICES),
            emit_int_div_checks: table.is_on(CHECK_DIVISION),
        })
    }
}

fn read_limits(node: &Node) -> Result<TaskDispatchLimits> {
    let table = node.open_table()?;
    Ok(TaskDispatchLimits {
        max_mesh_workgroups_per_dim: table.required(PER_DIMENSION.name)?.integer()?,
        max_mesh_workgroups_total: table.required(TOTAL.name)?.integer()?,
    })
}
