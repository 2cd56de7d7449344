// The statuses and options that cuBLAS and cuBLASLt share, with each vendor's own numbers.
#pragma once
#pragma clang system_header

#include "data_types.h"
#include "routines.h"

#define __NBGPU_BLAS(name) __NBGPU_PREFIXED(blas##name)
#define _IS(name, cuda, hip) __NBGPU_CONSTANT(BLAS_##name) = __NBGPU_EITHER(cuda, hip),

#define _STATUSES(X) \
    X(STATUS_SUCCESS, 0, 0, "success") \
    X(STATUS_NOT_INITIALIZED, 1, 1, "the library was not initialized") \
    X(STATUS_ALLOC_FAILED, 3, 2, "the resource allocation failed") \
    X(STATUS_INVALID_VALUE, 7, 3, "an unsupported value or parameter was passed to the function") \
    X(STATUS_ARCH_MISMATCH, 8, 8, "the function requires an architectural feature absent from the device") \
    X(STATUS_MAPPING_ERROR, 11, 4, "an access to GPU memory space failed") \
    X(STATUS_EXECUTION_FAILED, 13, 5, "the function failed to launch on the GPU") \
    X(STATUS_INTERNAL_ERROR, 14, 6, "an internal operation failed") \
    X(STATUS_NOT_SUPPORTED, 15, 7, "the requested functionality is not supported") \
    _OWN_STATUSES(X)
#ifdef __HIP__
#define _OWN_STATUSES(X) X(STATUS_HANDLE_IS_NULLPTR, , 9, ) X(STATUS_INVALID_ENUM, , 10, ) X(STATUS_UNKNOWN, , 11, )
#else
#define _OWN_STATUSES(X) X(STATUS_LICENSE_ERROR, 16, , "an error occurred when checking the current licensing")
#endif
#define _ROW(name, cuda, hip, text) _IS(name, cuda, hip)
enum __NBGPU_BLAS(Status_t) : int { _STATUSES(_ROW) };
#undef _ROW

inline __attribute__((nodebug)) const char *__NBGPU_EITHER(cublasGetStatusName, hipblasStatusToString)(
    __NBGPU_BLAS(Status_t) status) {
#define _ROW(name, cuda, hip, text) if (status == __NBGPU_EITHER(cuda, hip)) return __NBGPU_EITHER("CU", "HIP") "BLAS_" #name;
    _STATUSES(_ROW)
#undef _ROW
    return __NBGPU_EITHER("<unknown>", "<undefined hipblasStatus_t value>");
}
#ifndef __HIP__
inline __attribute__((nodebug)) const char *cublasGetStatusString(cublasStatus_t status) {
#define _ROW(name, cuda, hip, text) if (status == cuda) return text;
    _STATUSES(_ROW)
#undef _ROW
    return "<unknown>";
}
#endif

enum __NBGPU_BLAS(Operation_t) : int {
    _IS(OP_N, 0, 111) _IS(OP_T, 1, 112) _IS(OP_C, 2, 113)
#ifndef __HIP__
    CUBLAS_OP_HERMITAN = 2, CUBLAS_OP_CONJG
#endif
};
enum __NBGPU_BLAS(FillMode_t) : int { _IS(FILL_MODE_LOWER, 0, 122) _IS(FILL_MODE_UPPER, 1, 121) _IS(FILL_MODE_FULL, 2, 123) };
enum __NBGPU_BLAS(DiagType_t) : int { _IS(DIAG_NON_UNIT, 0, 131) _IS(DIAG_UNIT, 1, 132) };
enum __NBGPU_BLAS(SideMode_t) : int { _IS(SIDE_LEFT, 0, 141) _IS(SIDE_RIGHT, 1, 142) __NBGPU_EITHER(, HIPBLAS_SIDE_BOTH) };
enum __NBGPU_BLAS(PointerMode_t) : int { _IS(POINTER_MODE_HOST, 0, 0) _IS(POINTER_MODE_DEVICE, 1, 1) };
enum __NBGPU_BLAS(AtomicsMode_t) : int { _IS(ATOMICS_NOT_ALLOWED, 0, 0) _IS(ATOMICS_ALLOWED, 1, 1) };
enum __NBGPU_BLAS(Math_t) : int {
    _IS(DEFAULT_MATH, 0, 0) _IS(TENSOR_OP_MATH, 1, 5) _IS(PEDANTIC_MATH, 2, 2) _IS(TF32_TENSOR_OP_MATH, 3, 3)
    _IS(MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16, 4)
    __NBGPU_EITHER(CUBLAS_FP32_EMULATED_BF16X9_MATH = 4, HIPBLAS_XF32_XDL_MATH = 1)
};
enum __NBGPU_BLAS(ComputeType_t) : int {
    _IS(COMPUTE_16F, 64, 0) _IS(COMPUTE_16F_PEDANTIC, 65, 1) _IS(COMPUTE_32F, 68, 2) _IS(COMPUTE_32F_PEDANTIC, 69, 3)
    _IS(COMPUTE_32F_FAST_16F, 74, 4) _IS(COMPUTE_32F_FAST_16BF, 75, 5) _IS(COMPUTE_32F_FAST_TF32, 77, 6)
    _IS(COMPUTE_64F, 70, 7) _IS(COMPUTE_64F_PEDANTIC, 71, 8) _IS(COMPUTE_32I, 72, 9) _IS(COMPUTE_32I_PEDANTIC, 73, 10)
    __NBGPU_EITHER(CUBLAS_COMPUTE_32F_EMULATED_16BFX9 = 78, )
};
enum __NBGPU_BLAS(GemmAlgo_t) : int {
    _IS(GEMM_DEFAULT, -1, 160)
#ifndef __HIP__
#define _ROW(n) CUBLAS_GEMM_ALGO##n = n, CUBLAS_GEMM_ALGO##n##_TENSOR_OP = 100 + n,
    _ROW(0) _ROW(1) _ROW(2) _ROW(3) _ROW(4) _ROW(5) _ROW(6) _ROW(7) _ROW(8) _ROW(9) _ROW(10) _ROW(11) _ROW(12) _ROW(13)
    _ROW(14) _ROW(15)
#undef _ROW
    CUBLAS_GEMM_ALGO16 = 16, CUBLAS_GEMM_ALGO17, CUBLAS_GEMM_ALGO18, CUBLAS_GEMM_ALGO19, CUBLAS_GEMM_ALGO20,
    CUBLAS_GEMM_ALGO21, CUBLAS_GEMM_ALGO22, CUBLAS_GEMM_ALGO23,
    CUBLAS_GEMM_DFALT = -1, CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99, CUBLAS_GEMM_DFALT_TENSOR_OP = 99,
    CUBLAS_GEMM_AUTOTUNE = 999
#endif
};
#undef _IS
#undef _STATUSES
#undef _OWN_STATUSES
