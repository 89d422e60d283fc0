#pragma once
#include <opsmith/bf16.h>

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned int __nv_fp8x4_storage_t;

#define OPSMITH_FP8(format)                                                             \
    typedef struct __nv_fp8_##format { __nv_fp8_storage_t __x; } __nv_fp8_##format;       \
    typedef struct __nv_fp8x2_##format { __nv_fp8x2_storage_t __x; } __nv_fp8x2_##format; \
    typedef struct __nv_fp8x4_##format { __nv_fp8x4_storage_t __x; } __nv_fp8x4_##format;

OPSMITH_FP8(e4m3)
OPSMITH_FP8(e5m2)
OPSMITH_FP8(e8m0)
