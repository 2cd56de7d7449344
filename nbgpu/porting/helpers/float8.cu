// cuda_fp8.h and hip_fp8.h, for the passes that go to OpenCL. IS_HIP is 1 or 0; HIP's names are made from CUDA's.
typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned int __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

template <class T> __device__ unsigned char fp8_bits(T x, bool saturates, bool is_e5m2) {
    int mantissa = is_e5m2 ? 2 : 3, bias = is_e5m2 ? 15 : 7, largest = is_e5m2 ? 0x7b : 0x7e;
    if (x != x) return 0x7f;
    T size = fmin(fabs(x), (T)1048576);
    int exponent = max(ilogbf((float)size), 1 - bias);
    int rest = ((exponent + bias - 1) << mantissa) + (int)rint(ldexp(size, mantissa - exponent));
    // CUDA rounds before it asks whether a number is too large. HIP asks first, and never saturates an infinity.
    bool overflows = IS_HIP ? size > (is_e5m2 ? 57344 : 448) : rest > largest;
    if (overflows) rest = largest + (!saturates || (IS_HIP && isinf(x)));
    return rest | (signbit(x) ? 0x80 : 0);
}
__device__ float fp8_value(unsigned char bits, bool is_e5m2) {
    if (is_e5m2) return half_value(bits << 8);
    return (bits & 0x7f) == 0x7f ? __uint_as_float(0x7fffffff) : 256 * half_value((bits & 0x80) << 8 | (bits & 0x7f) << 7);
}

__device__ unsigned char __nv_cvt_float_to_fp8(float x, __nv_saturation_t saturation, __nv_fp8_interpretation_t kind) {
    return fp8_bits(x, saturation == __NV_SATFINITE, kind == __NV_E5M2);
}
__device__ unsigned char __nv_cvt_double_to_fp8(double x, __nv_saturation_t saturation, __nv_fp8_interpretation_t kind) {
    return fp8_bits(x, saturation == __NV_SATFINITE, kind == __NV_E5M2);
}
__device__ unsigned char __nv_cvt_halfraw_to_fp8(__half x, __nv_saturation_t saturation, __nv_fp8_interpretation_t kind) {
    return __nv_cvt_float_to_fp8(float(x), saturation, kind);
}
__device__ unsigned short __nv_cvt_float2_to_fp8x2(float2 a, __nv_saturation_t saturation, __nv_fp8_interpretation_t kind) {
    return __nv_cvt_float_to_fp8(a.x, saturation, kind) | __nv_cvt_float_to_fp8(a.y, saturation, kind) << 8;
}
__device__ __half __nv_cvt_fp8_to_halfraw(unsigned char bits, __nv_fp8_interpretation_t kind) {
    return __half(fp8_value(bits, kind == __NV_E5M2));
}
__device__ __half2 __nv_cvt_fp8x2_to_halfraw2(unsigned short bits, __nv_fp8_interpretation_t kind) {
    return {__nv_cvt_fp8_to_halfraw(bits, kind), __nv_cvt_fp8_to_halfraw(bits >> 8, kind)};
}
#include "float8_types.cu"
