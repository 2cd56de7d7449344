// The image functions: what sampling.h stands on, with the checks that a port leaves out.

#include "image_constants.h"

extern "C" void __nbgpu_index(const void *array, long index, long lowest, long extent, long axis, long rank, long kind);
#define CHECK_EACH_AXIS(image, at, is_wanted, writes) \
    _Pragma("unroll") for (int axis = 0; axis < Axes + Layered && is_wanted; ++axis) \
        __nbgpu_index(image.pixels, at.along[axis], 0, image.size[axis], axis, Axes + Layered, writes)

inline bool suits(int type, int) { return type >= CLK_SIGNED_INT8 && type <= CLK_SIGNED_INT32; }
inline bool suits(int type, uint) { return type >= CLK_UNSIGNED_INT8 && type <= CLK_UNSIGNED_INT32; }
inline bool suits(int type, float) { return !suits(type, 0) && !suits(type, 0u); }

inline float floorf(float x) { return __builtin_floorf(x); }
inline float rintf(float x) { return __builtin_rintf(x); }
inline float fabsf(float x) { return __builtin_fabsf(x); }
inline float fminf(float x, float y) { return __builtin_fminf(x, y); }
inline float fmaxf(float x, float y) { return __builtin_fmaxf(x, y); }
inline float __uint_as_float(uint x) { return __builtin_bit_cast(float, x); }
inline uint __float_as_uint(float x) { return pattern(x); }
inline half __ushort_as_half(ushort x) { return __builtin_bit_cast(half, x); }
inline ushort __half_as_ushort(half x) { return pattern(x); }
inline float __half2float(half x) { return x; }
inline half __float2half(float x) { return x; }

#include "sampling.h"

template <class... A> half4 read_imageh(const A &...a) { return convert<half4, false, rte>(read_imagef(a...)); }
template <class Image, class At> void write_imageh(const Image &image, At at, half4 value) {
    write_imagef(image, at, convert<float4, false, rte>(value));
}
