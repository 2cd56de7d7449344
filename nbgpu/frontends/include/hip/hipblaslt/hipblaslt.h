#pragma once
#include <stdint.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_complex.h>
#include <hip/hip_fp16.h>
#include <nbgpu/libraries/blas_lt.h>

typedef float hipblasLtFloat;
typedef _Float16 hipblasLtHalf;
typedef hip_bfloat16 hipblasLtBfloat16;
typedef int8_t hipblasLtInt8;
typedef int32_t hipblasLtInt32;
