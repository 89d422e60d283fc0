//! The flags of hipcc that a plan may not pass. HIP sources take their settings from `cc.*`.

use crate::plan::Reserved;

pub const RESERVED_FLAGS: Reserved = Reserved {
    architecture: "offload-arch no-offload-arch cuda-gpu-arch amdgpu-target",
    hidden_inputs: "",
    others: &[
        (
            "genco cuda-host-only cuda-device-only offload-host-only offload-device-only",
            Reserved::PHASES,
        ),
        ("fgpu-rdc", "HIP operators have no device link: keep each kernel's code in one source"),
        (
            "rocm-path hip-path hip-device-lib hip-device-lib-path rocm-device-lib-path",
            "set ROCM_PATH or HIP_DEVICE_LIB_PATH, where the libraries that they choose are tracked",
        ),
    ],
};
