#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* Sets c to max(a * b, 0). The matrices are n by n, column by column, in host memory.
   Returns null, or the text of an error. */
const char *rectified_product(const float *a, const float *b, float *c, int n);

#ifdef __cplusplus
}
#endif
