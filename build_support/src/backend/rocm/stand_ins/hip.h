/* The HIP types that cross a C interface. */
#pragma once
#include <opsmith/c.h>

#define __host__
#define __device__ __attribute__((visibility("hidden")))
#define __global__ __attribute__((visibility("hidden")))
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))

typedef int hipError_t;
typedef struct ihipStream_t *hipStream_t;
typedef struct ihipEvent_t *hipEvent_t;
