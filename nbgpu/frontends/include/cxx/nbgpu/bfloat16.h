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

#define __NBGPU_ONE __nbgpu_bfloat16
#define __NBGPU_TWO __nbgpu_bfloat162
#define __NBGPU_FORMAT __nbgpu::bfloat_format
#define __NBGPU_NAME(before, after) before##bfloat16##after
#include "small_float.h"
