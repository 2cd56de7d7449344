#ifndef HIPBLAS_H
#define HIPBLAS_H
#include <stdint.h>
extern "C++" {
#include <hip/hip_complex.h>
#include <hip/hip_fp16.h>
#include <nbgpu/libraries/blas.h>
}
#endif

// The above is read before the source can define these, and has the routines for both kinds of half.
#ifdef HIPBLAS_USE_HIP_HALF
#define hipblasHalf __half
#endif
#ifdef HIPBLAS_USE_HIP_BFLOAT16
#include <hip/hip_bfloat16.h>
#define hipblasBfloat16 hip_bfloat16
#endif
