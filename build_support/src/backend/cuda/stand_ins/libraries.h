/* The handles and statuses of NVIDIA's libraries, and their complex numbers. */
#pragma once
#include <opsmith/bf16.h>

typedef float2 cuFloatComplex;
typedef float2 cuComplex;
typedef double2 cuDoubleComplex;

typedef struct cublasContext *cublasHandle_t;
typedef struct cublasLtContext *cublasLtHandle_t;
typedef int cublasStatus_t;
typedef int cublasOperation_t;
typedef int cublasComputeType_t;
typedef struct cudnnContext *cudnnHandle_t;
typedef int cudnnStatus_t;
typedef struct cusparseContext *cusparseHandle_t;
typedef int cusparseStatus_t;
typedef struct cusolverDnContext *cusolverDnHandle_t;
typedef int cusolverStatus_t;
typedef struct curandGenerator_st *curandGenerator_t;
typedef int curandStatus_t;
typedef int cufftHandle;
typedef int cufftResult;
typedef struct ncclComm *ncclComm_t;
typedef int ncclResult_t;
