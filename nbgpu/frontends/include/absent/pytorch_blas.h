// PyTorch's header for its CUDA context also brings in cuBLAS. Read when an extension uses that.
#pragma once
#pragma clang system_header

#include <cublas_v2.h>

namespace at::cuda {
inline cublasHandle_t getCurrentCUDABlasHandle() {
    static cublasHandle_t handle;
    if (!handle) cublasCreate(&handle);
    return handle;
}
}

#define TORCH_CUDABLAS_CHECK(call) \
    do { \
        const cublasStatus_t __status = call; \
        TORCH_CHECK(__status == CUBLAS_STATUS_SUCCESS, "CUDA error: ", cublasGetStatusName(__status), " when calling `" #call "`"); \
    } while (0)
