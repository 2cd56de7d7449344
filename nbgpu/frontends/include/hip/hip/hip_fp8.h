#pragma once
#pragma clang system_header
#include <hip/hip_bf16.h>

#define HIP_FP8_TYPE_OCP 1
#define HIP_FP8_TYPE_FNUZ 1
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };
enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };

#define _FP8(name) __hip_##name
#define _EXPLICIT
#include <nbgpu/float8.h>

// Whatever is above the largest number overflows, even if it would round to that. An infinity never saturates.
__NBGPU_FN unsigned char __nbgpu::narrow_to_float8(double x, bool saturates, float8_format format) {
    if (x != x) return format.nan();
    bool overflows = fabs(x) > format.decode(format.largest);
    return format.with_sign_of(x, overflows ? format.largest + (!saturates || isinf(x)) : format.nearest(x));
}
