// IEEE half precision, under the names that CUDA and HIP share.
#pragma once
#pragma clang system_header

namespace __nbgpu {
struct half_format {
    static __NBGPU_FN float decode(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
    template <class T> static __NBGPU_FN unsigned short encode(T x) {
        return __builtin_bit_cast(unsigned short, (_Float16)x);
    }
};
}

#define __NBGPU_ONE __half
#define __NBGPU_TWO __half2
#define __NBGPU_ONE_RAW __half_raw
#define __NBGPU_TWO_RAW __half2_raw
#define __NBGPU_FORMAT __nbgpu::half_format
#define __NBGPU_NAME(before, after) before##half##after
#include "small_float.h"

typedef __half half;
typedef __half2 half2;

#ifndef CUDART_VERSION
#define HIPRT_ZERO_FP16 __ushort_as_half(0x0000)
#define HIPRT_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define HIPRT_ONE_FP16 __ushort_as_half(0x3c00)
#define HIPRT_INF_FP16 __ushort_as_half(0x7c00)
#define HIPRT_NAN_FP16 __ushort_as_half(0x7fff)
#define HIPRT_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define HIPRT_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#else
#define CUDART_ZERO_FP16 __ushort_as_half(0x0000)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define __CUDA_FP16_TYPES_EXIST__
typedef __half __nv_half, nv_half;
typedef __half2 __nv_half2, nv_half2;
typedef __half_raw __nv_half_raw;
typedef __half2_raw __nv_half2_raw;
#endif
