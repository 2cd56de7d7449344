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
#define __NBGPU_FORMAT __nbgpu::half_format
#define __NBGPU_NAME(before, after) before##half##after
#include "small_float.h"

typedef __half half;
typedef __half2 half2;
struct __half_raw {
    unsigned short x;
    __half_raw() = default;
    __NBGPU_FN constexpr __half_raw(unsigned short x) : x(x) {}
    __NBGPU_FN __half_raw(__half value) : x(value.__bits) {}
    __NBGPU_FN operator __half() const { return __ushort_as_half(x); }
};
