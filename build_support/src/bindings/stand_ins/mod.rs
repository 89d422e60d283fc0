//! Headers that stand in for the system's and the toolkit's, so that every machine writes the same
//! bindings, and what else is known of the types in them.

use super::tokens::{Syntax, tokenize};

pub struct StandIn {
    /// Its name in the folder `opsmith`.
    pub file: &'static str,
    /// The headers that it stands for, separated by spaces.
    pub headers: &'static str,
    pub text: &'static str,
}

const RUNTIME: &str = include_str!("runtime.h");
const DRIVER: &str = include_str!("driver.h");

pub const ALL: [StandIn; 9] = [
    StandIn {
        file: "c.h",
        headers: "stdint.h stddef.h stdbool.h inttypes.h stdlib.h stdio.h string.h math.h assert.h \
                  limits.h float.h stdalign.h stdarg.h errno.h time.h ctype.h unistd.h sys/types.h \
                  cstdint cstddef cstdlib cstdio",
        text: include_str!("c.h"),
    },
    StandIn { file: "cuda.h", headers: "", text: include_str!("cuda.h") },
    StandIn {
        file: "runtime.h",
        headers: "cuda_runtime.h cuda_runtime_api.h driver_types.h vector_types.h vector_functions.h \
                  builtin_types.h library_types.h device_launch_parameters.h math_constants.h \
                  cooperative_groups.h cuda_pipeline.h",
        text: RUNTIME,
    },
    StandIn { file: "driver.h", headers: "cuda.h cudaTypedefs.h", text: DRIVER },
    StandIn { file: "fp16.h", headers: "cuda_fp16.h", text: include_str!("fp16.h") },
    StandIn { file: "bf16.h", headers: "cuda_bf16.h mma.h", text: include_str!("bf16.h") },
    StandIn { file: "fp8.h", headers: "cuda_fp8.h", text: include_str!("fp8.h") },
    StandIn {
        file: "libraries.h",
        headers: "cuComplex.h cublas.h cublas_v2.h cublas_api.h cublasLt.h cudnn.h cusparse.h \
                  cusolverDn.h curand.h curand_kernel.h cufft.h nccl.h",
        text: include_str!("libraries.h"),
    },
    StandIn {
        file: "hip.h",
        headers: "hip/hip_runtime.h hip/hip_runtime_api.h",
        text: include_str!("hip.h"),
    },
];

/// The one type whose alignment depends on CUDA's release.
pub const TENSOR_MAP: &str = "CUtensorMap_st";

/// The enums that they define. These stay constants, whatever style a plan chooses.
pub const ENUMS: [&str; 4] = ["cudaMemcpyKind", "cudaDataType_t", "cudaError", "cudaError_enum"];

/// The integer types for errors, each with the enum that names its values.
pub const ERRORS: [(&str, &str); 2] =
    [("cudaError_t", "cudaError"), ("CUresult", "cudaError_enum")];

/// Whether C++ gives the toolkit's type `name` constructors.
pub fn has_constructors(name: &str) -> bool {
    ["__half", "__nv_bfloat16", "dim3"].contains(&name)
        || has_copy_constructor(name)
        || name.starts_with("__nv_fp8") && !name.ends_with("_t")
}

pub fn has_copy_constructor(name: &str) -> bool {
    ["__half2", "__nv_bfloat162"].contains(&name)
}

/// Whether a toolkit or one of its libraries declares the type `name`.
pub fn declares(name: &str) -> bool {
    const ITEMS: [&str; 12] = [
        "char",
        "uchar",
        "short",
        "ushort",
        "int",
        "uint",
        "long",
        "ulong",
        "longlong",
        "ulonglong",
        "float",
        "double",
    ];
    let (item, length) = name.split_at(name.find(['1', '2', '3', '4']).unwrap_or(0));
    let is_vector =
        ITEMS.contains(&item) && ["1", "2", "3", "4", "4_16a", "4_32a"].contains(&length);
    let spellings = [format!(" {name};"), format!("*{name};"), format!("struct {name} ")];
    is_vector
        || name.starts_with("__nv_fp8")
        || name == TENSOR_MAP
        || ALL[1..].iter().any(|it| spellings.iter().any(|spelling| it.text.contains(spelling)))
}

/// The names and values of one of [`ENUMS`].
pub fn constants(name: &str) -> Vec<(&'static str, &'static str)> {
    let start = format!("enum {name} {{");
    let (_, rest) = RUNTIME.split_once(&start).or(DRIVER.split_once(&start)).unwrap_or_default();
    let tokens = tokenize(rest.split('}').next().unwrap_or_default(), Syntax::C);
    tokens.chunks(4).map(|entry| (entry[0].text, entry[2].text)).collect()
}
