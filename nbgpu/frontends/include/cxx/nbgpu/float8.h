// The 8-bit floats, alone and in twos and fours. The dialect defines _FP8(name), which adds its prefix, _EXPLICIT, and
// __nbgpu::narrow_to_float8, as the vendors differ on what becomes of a number that is too large.

namespace __nbgpu {
// The formats that end in "fnuz" are AMD's: they have no infinity and no negative zero, whose bits are their one NaN.
struct float8_format {
    int mantissa, bias, largest;
    bool has_infinity, is_fnuz;

    // In the order of both vendors' enumerations.
    static __NBGPU_FN constexpr float8_format of(int kind) {
        bool is_e5m2 = kind & 1, is_fnuz = kind & 2;
        return {is_e5m2 ? 2 : 3, (is_e5m2 ? 15 : 7) + is_fnuz, is_fnuz ? 0x7f : is_e5m2 ? 0x7b : 0x7e, kind == 1, is_fnuz};
    }
    static __NBGPU_FN double power_of_two(int exponent) { return __builtin_bit_cast(double, (long)(exponent + 1023) << 52); }

    __NBGPU_FN float decode(unsigned char bits) const {
        int rest = bits & 0x7f, exponent = rest >> mantissa, digits = rest & ((1 << mantissa) - 1);
        if (rest > largest + has_infinity || (is_fnuz && bits == 0x80)) return NAN;
        digits += exponent ? 1 << mantissa : 0;
        float size = rest > largest ? INFINITY : digits * power_of_two(max(exponent, 1) - bias - mantissa);
        return bits & 0x80 ? -size : size;
    }
    // The bits of the nearest number to |x|, with ties to even, as though the exponent had no upper limit.
    __NBGPU_FN int nearest(double x) const {
        double size = fmin(fabs(x), 0x1p20);
        int exponent = max((int)(__builtin_bit_cast(long, size) >> 52) - 1023, 1 - bias);
        return ((exponent + bias - 1) << mantissa) + (int)__builtin_rint(size * power_of_two(mantissa - exponent));
    }
    __NBGPU_FN unsigned char nan() const { return is_fnuz ? 0x80 : 0x7f; }
    __NBGPU_FN unsigned char with_sign_of(double x, int rest) const {
        return rest > largest && is_fnuz ? nan() : rest | (signbit(x) && (rest || !is_fnuz)) << 7;
    }
};
__NBGPU_FN unsigned char narrow_to_float8(double x, bool saturates, float8_format format);

template <class T> __NBGPU_FN T integer_within_range(float value) {
    if constexpr (sizeof(T) > 2 || __is_same(T, bool)) return (T)(__is_unsigned(T) && !__is_same(T, bool) ? fmaxf(value, 0) : value);
    else {
        constexpr int most = (1 << (8 * sizeof(T) - __is_signed(T))) - 1;
        return value != value ? 0 : (T)fminf(fmaxf(value, __is_signed(T) ? -most - 1 : 0), most);
    }
}
}

typedef unsigned char _FP8(fp8_storage_t);
typedef unsigned short _FP8(fp8x2_storage_t);
typedef unsigned int _FP8(fp8x4_storage_t);

#define _HOW _FP8(saturation_t) saturation, _FP8(fp8_interpretation_t) kind
#define _NARROWING(one, One, two, Two, value) \
    __NBGPU_FN unsigned char _FP8(cvt_##one##_to_fp8)(One a, _HOW) { \
        return __nbgpu::narrow_to_float8(value(a), saturation, __nbgpu::float8_format::of(kind)); \
    } \
    __NBGPU_FN unsigned short _FP8(cvt_##two##_to_fp8x2)(Two a, _HOW) { \
        return _FP8(cvt_##one##_to_fp8)(One{a.x}, saturation, kind) | _FP8(cvt_##one##_to_fp8)(One{a.y}, saturation, kind) << 8; \
    }
_NARROWING(double, double, double2, double2, )
_NARROWING(float, float, float2, float2, )
_NARROWING(halfraw, __half_raw, halfraw2, __half2_raw, __half2float)
_NARROWING(bfloat16raw, _FP8(bfloat16_raw), bfloat16raw2, _FP8(bfloat162_raw), __bfloat162float)

__NBGPU_FN __half_raw _FP8(cvt_fp8_to_halfraw)(unsigned char bits, _FP8(fp8_interpretation_t) kind) {
    float value = __nbgpu::float8_format::of(kind).decode(bits);
    return {value != value ? (unsigned short)0x7fff : __half(value).__x};
}
__NBGPU_FN __half2_raw _FP8(cvt_fp8x2_to_halfraw2)(unsigned short bits, _FP8(fp8_interpretation_t) kind) {
    return {_FP8(cvt_fp8_to_halfraw)(bits, kind).x, _FP8(cvt_fp8_to_halfraw)(bits >> 8, kind).x};
}

namespace __nbgpu {
// The types themselves always saturate.
template <int Kind, class... T> __NBGPU_FN unsigned pack_float8(T... values) {
    unsigned bits = 0, shift = 0;
    ((bits |= (unsigned)narrow_to_float8(values, true, float8_format::of(Kind)) << shift, shift += 8), ...);
    return bits;
}
template <int Kind> __NBGPU_FN float unpack_float8(unsigned bits, int index) {
    return float8_format::of(Kind).decode(bits >> 8 * index);
}
}

#define _PACK(kind, ...) : __x(__nbgpu::pack_float8<kind>(__VA_ARGS__)) {}
#define _AT(kind, index) __nbgpu::unpack_float8<kind>(__x, index)
#define _TYPES(name, kind) \
    struct _FP8(fp8_##name) { \
        unsigned char __x; \
        _FP8(fp8_##name)() = default; \
        _EXPLICIT __NBGPU_FN _FP8(fp8_##name)(__half a) _PACK(kind, a) \
        _EXPLICIT __NBGPU_FN _FP8(fp8_##name)(__nbgpu_bfloat16 a) _PACK(kind, a) \
        template <class T, class = __nbgpu::when<__nbgpu::numbers<T>>> _EXPLICIT __NBGPU_FN _FP8(fp8_##name)(T a) _PACK(kind, a) \
        _EXPLICIT __NBGPU_FN operator float() const { return _AT(kind, 0); } \
        _EXPLICIT __NBGPU_FN operator __half() const { return _AT(kind, 0); } \
        _EXPLICIT __NBGPU_FN operator __nbgpu_bfloat16() const { return _AT(kind, 0); } \
        explicit __NBGPU_FN operator double() const { return _AT(kind, 0); } \
        template <class T, class = __nbgpu::when<__is_integral(T)>> explicit __NBGPU_FN operator T() const { \
            return __nbgpu::integer_within_range<T>(_AT(kind, 0)); \
        } \
    }; \
    struct _FP8(fp8x2_##name) { \
        unsigned short __x; \
        _FP8(fp8x2_##name)() = default; \
        _EXPLICIT __NBGPU_FN _FP8(fp8x2_##name)(__half2 a) _PACK(kind, a.x, a.y) \
        _EXPLICIT __NBGPU_FN _FP8(fp8x2_##name)(__nbgpu_bfloat162 a) _PACK(kind, a.x, a.y) \
        _EXPLICIT __NBGPU_FN _FP8(fp8x2_##name)(float2 a) _PACK(kind, a.x, a.y) \
        _EXPLICIT __NBGPU_FN _FP8(fp8x2_##name)(double2 a) _PACK(kind, a.x, a.y) \
        _EXPLICIT __NBGPU_FN operator __half2() const { return {_AT(kind, 0), _AT(kind, 1)}; } \
        _EXPLICIT __NBGPU_FN operator float2() const { return {_AT(kind, 0), _AT(kind, 1)}; } \
    }; \
    struct _FP8(fp8x4_##name) { \
        unsigned int __x; \
        _FP8(fp8x4_##name)() = default; \
        _EXPLICIT __NBGPU_FN _FP8(fp8x4_##name)(__half2 a, __half2 b) _PACK(kind, a.x, a.y, b.x, b.y) \
        _EXPLICIT __NBGPU_FN _FP8(fp8x4_##name)(__nbgpu_bfloat162 a, __nbgpu_bfloat162 b) _PACK(kind, a.x, a.y, b.x, b.y) \
        _EXPLICIT __NBGPU_FN _FP8(fp8x4_##name)(float4 a) _PACK(kind, a.x, a.y, a.z, a.w) \
        _EXPLICIT __NBGPU_FN _FP8(fp8x4_##name)(double4 a) _PACK(kind, a.x, a.y, a.z, a.w) \
        _EXPLICIT __NBGPU_FN operator float4() const { return {_AT(kind, 0), _AT(kind, 1), _AT(kind, 2), _AT(kind, 3)}; } \
    }; \
    typedef _FP8(fp8_##name) __nbgpu_fp8_##name;
_TYPES(e4m3, 0)
_TYPES(e5m2, 1)
#ifndef CUDART_VERSION
_TYPES(e4m3_fnuz, 2)
_TYPES(e5m2_fnuz, 3)
#endif

#undef _HOW
#undef _NARROWING
#undef _PACK
#undef _AT
#undef _TYPES
#undef _FP8
#undef _EXPLICIT
