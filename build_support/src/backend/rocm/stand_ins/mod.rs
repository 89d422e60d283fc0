//! The header that stands in for HIP's when bindings are generated.

use crate::bindings::stand_ins::{StandIn, StandIns};

pub const ALL: StandIns = StandIns {
    files: &[StandIn {
        file: "hip.h",
        headers: "hip/hip_runtime.h hip/hip_runtime_api.h",
        text: include_str!("hip.h"),
    }],
    ..StandIns::NONE
};
