/* What every header of CUDA's gives. Committed bindings depend on these spellings and their order. */
#pragma once
#include <opsmith/c.h>

#define __host__
#define __device__ __attribute__((visibility("hidden")))

typedef int cudaError_t;
typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;

typedef int CUresult;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef uint64_t CUdeviceptr;

typedef struct __half { uint16_t bits; } __half;
typedef __half half;
typedef struct __nv_bfloat16 { uint16_t bits; } __nv_bfloat16;
typedef __nv_bfloat16 nv_bfloat16;
