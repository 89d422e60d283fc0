#pragma once
#include <opsmith/runtime.h>

typedef struct __align__(4) __half2 { __half x, y; } __half2;
typedef __half2 half2;
typedef __half __nv_half;
typedef __half2 __nv_half2;
typedef __half nv_half;
typedef __half2 nv_half2;
typedef struct __half_raw { unsigned short x; } __half_raw;
typedef struct __align__(4) __half2_raw { unsigned short x, y; } __half2_raw;
