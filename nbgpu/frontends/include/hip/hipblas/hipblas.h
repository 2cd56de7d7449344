#pragma once
#include <stdint.h>
extern "C++" {
#include <hip/hip_complex.h>
#ifdef HIPBLAS_USE_HIP_HALF
#include <hip/hip_fp16.h>
#endif
#ifdef HIPBLAS_USE_HIP_BFLOAT16
#include <hip/hip_bfloat16.h>
#endif
#include <nbgpu/libraries/blas.h>
}
