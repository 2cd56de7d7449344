#pragma once
#pragma clang system_header
#include <cuda_bf16.h>

#define __CUDA_FP8_TYPES_EXIST__
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

#define _FP8(name) __nv_##name
#define _EXPLICIT explicit
#include <nbgpu/float8.h>

// It rounds first. An infinity saturates like any other number.
__NBGPU_FN unsigned char __nbgpu::narrow_to_float8(double x, bool saturates, float8_format format) {
    return x != x ? format.nan() : format.with_sign_of(x, min(format.nearest(x), format.largest + !saturates));
}
