//! The headers that stand in for those of CUDA and its libraries when bindings are generated.

use crate::bindings::stand_ins::{Quirk, StandIn, StandIns};

pub const ALL: StandIns = StandIns {
    files: FILES,
    enums: &["cudaMemcpyKind", "cudaDataType_t", "cudaError", "cudaError_enum"],
    errors: &[("cudaError_t", "cudaError"), ("CUresult", "cudaError_enum")],
    declares_by_macro: |name| is_vector(name) || name.starts_with(FP8) || name == TENSOR_MAP,
    quirk,
};

const FILES: &[StandIn] = &[
    StandIn { file: "cuda.h", headers: "", text: include_str!("cuda.h") },
    StandIn {
        file: "runtime.h",
        headers: "cuda_runtime.h cuda_runtime_api.h driver_types.h vector_types.h vector_functions.h \
                  builtin_types.h library_types.h device_launch_parameters.h math_constants.h \
                  cooperative_groups.h cuda_pipeline.h",
        text: include_str!("runtime.h"),
    },
    StandIn { file: "driver.h", headers: "cuda.h cudaTypedefs.h", text: include_str!("driver.h") },
    StandIn { file: "fp16.h", headers: "cuda_fp16.h", text: include_str!("fp16.h") },
    StandIn { file: "bf16.h", headers: "cuda_bf16.h mma.h", text: include_str!("bf16.h") },
    StandIn { file: "fp8.h", headers: "cuda_fp8.h", text: include_str!("fp8.h") },
    StandIn {
        file: "libraries.h",
        headers: "cuComplex.h cublas.h cublas_v2.h cublas_api.h cublasLt.h cudnn.h cusparse.h \
                  cusolverDn.h curand.h curand_kernel.h cufft.h nccl.h",
        text: include_str!("libraries.h"),
    },
];

const TENSOR_MAP: &str = "CUtensorMap_st";
const FP8: &str = "__nv_fp8";

fn quirk(name: &str) -> Option<Quirk> {
    match name {
        "__half2" | "__nv_bfloat162" => Some(Quirk::CopyConstructor),
        "__half" | "__nv_bfloat16" | "dim3" => Some(Quirk::Constructors),
        _ if name.starts_with(FP8) && !name.ends_with("_t") => Some(Quirk::Constructors),
        TENSOR_MAP => Some(Quirk::Alignment("has another alignment in CUDA 12 than in CUDA 13")),
        _ => None,
    }
}

/// Whether `name` is that of a type such as `float4` or `ulong4_16a`.
fn is_vector(name: &str) -> bool {
    let (element, length) = name.split_at(name.find(['1', '2', '3', '4']).unwrap_or(0));
    let integer = element.strip_prefix('u').unwrap_or(element);
    (matches!(integer, "char" | "short" | "int" | "long" | "longlong")
        || matches!(element, "float" | "double"))
        && matches!(length, "1" | "2" | "3" | "4" | "4_16a" | "4_32a")
}
