#pragma once
#include <opsmith/fp16.h>

typedef struct __align__(4) __nv_bfloat162 { __nv_bfloat16 x, y; } __nv_bfloat162;
typedef __nv_bfloat162 nv_bfloat162;
typedef struct __nv_bfloat16_raw { unsigned short x; } __nv_bfloat16_raw;
typedef struct __align__(4) __nv_bfloat162_raw { unsigned short x, y; } __nv_bfloat162_raw;
