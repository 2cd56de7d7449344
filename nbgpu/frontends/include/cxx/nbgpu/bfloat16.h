// bfloat16: the top half of a float. Each dialect gives the types its own names.
#pragma once
#pragma clang system_header

namespace __nbgpu {
struct bfloat_format {
    static __NBGPU_FN float decode(unsigned short bits) { return __builtin_bit_cast(float, (unsigned)bits << 16); }
    static __NBGPU_FN unsigned short encode(float x) {
        unsigned bits = __builtin_bit_cast(unsigned, x);
        return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
    // Rounding to an odd float first keeps the two roundings from adding up.
    static __NBGPU_FN unsigned short encode(double x) {
        float cut = narrowed<float>(x, toward_zero);
        return encode(__builtin_bit_cast(float, __builtin_bit_cast(unsigned, cut) | (cut != x)));
    }
};
}

#ifndef CUDART_VERSION
#define __NBGPU_ONE __nbgpu_bfloat16
#define __NBGPU_TWO __nbgpu_bfloat162
#define __NBGPU_ONE_RAW __hip_bfloat16_raw
#define __NBGPU_TWO_RAW __hip_bfloat162_raw
#else
// Libraries declare these ahead as structs, so they cannot be typedefs.
typedef struct __nv_bfloat16 __nbgpu_bfloat16;
typedef struct __nv_bfloat162 __nbgpu_bfloat162;
#define __NBGPU_ONE __nv_bfloat16
#define __NBGPU_TWO __nv_bfloat162
#define __NBGPU_ONE_RAW __nv_bfloat16_raw
#define __NBGPU_TWO_RAW __nv_bfloat162_raw
#endif
#define __NBGPU_FORMAT __nbgpu::bfloat_format
#define __NBGPU_NAME(before, after) before##bfloat16##after
#include "small_float.h"

#ifndef CUDART_VERSION
#define HIPRT_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define HIPRT_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define HIPRT_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define HIPRT_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define HIPRT_NAN_BF16 __ushort_as_bfloat16(0x7fff)
#define HIPRT_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define HIPRT_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#else
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#endif
