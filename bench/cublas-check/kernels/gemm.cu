#include "gemm.h"

#include <cublas_v2.h>

__global__ void rectify(float *x, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) x[i] = fmaxf(x[i], 0);
}

static const char *failure(cudaError_t status) { return status ? cudaGetErrorString(status) : nullptr; }
static const char *failure(cublasStatus_t status) { return status ? cublasGetStatusString(status) : nullptr; }
#define CHECK(call) if (const char *text = failure(call)) return text

const char *rectified_product(const float *a, const float *b, float *c, int n) {
    const int count = n * n;
    const size_t bytes = count * sizeof(float);
    float *on_gpu;
    CHECK(cudaMalloc(&on_gpu, 3 * bytes));
    float *gpu_a = on_gpu, *gpu_b = on_gpu + count, *gpu_c = on_gpu + 2 * count;
    CHECK(cudaMemcpy(gpu_a, a, bytes, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(gpu_b, b, bytes, cudaMemcpyHostToDevice));

    cublasHandle_t blas;
    const float one = 1, zero = 0;
    CHECK(cublasCreate(&blas));
    CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, gpu_a, n, gpu_b, n, &zero, gpu_c, n));
    rectify<<<(count + 255) / 256, 256>>>(gpu_c, count);
    CHECK(cudaGetLastError());

    CHECK(cudaMemcpy(c, gpu_c, bytes, cudaMemcpyDeviceToHost));
    CHECK(cublasDestroy(blas));
    return failure(cudaFree(on_gpu));
}
