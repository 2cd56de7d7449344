// CUDA's less common intrinsics, which are read only for a source that names one: see frontends/cuda/toolkit_headers.py.
#pragma once
#pragma clang system_header

// SIMD within a word: two halves or four bytes.
namespace __nbgpu {
template <class T> __NBGPU_FN long part(unsigned word, int index) { return (T)(word >> 8 * sizeof(T) * index); }
template <class T, class F> __NBGPU_FN unsigned each_part(unsigned a, unsigned b, unsigned c, F operation) {
    unsigned result = 0;
    for (int i = 0; i < 4 / sizeof(T); ++i)
        result |= (unsigned)(__make_unsigned(T))operation(part<T>(a, i), part<T>(b, i), part<T>(c, i)) << 8 * sizeof(T) * i;
    return result;
}
template <class T> __NBGPU_FN long saturated(long value) {
    constexpr long most = (1l << (8 * sizeof(T) - __is_signed(T))) - 1;
    return min(max(value, __is_signed(T) ? -most - 1 : 0l), most);
}
template <class T> __NBGPU_FN unsigned sum_of_parts(unsigned word) {
    unsigned sum = 0;
    for (int i = 0; i < 4 / sizeof(T); ++i) sum += part<__make_unsigned(T)>(word, i);
    return sum;
}
}

// Templates only so that nothing is instantiated until a kernel calls it.
#define _PARTS(value, ...) { return __nbgpu::each_part<T>(__VA_ARGS__, [](long a, long b, long c) __attribute__((nodebug)) { return value; }); }
#define _UNARY(name, Part, value) template <class T = Part> __NBGPU_FN unsigned name(unsigned a) _PARTS(value, a, 0, 0)
#define _BINARY(name, Part, value) template <class T = Part> __NBGPU_FN unsigned name(unsigned a, unsigned b) _PARTS(value, a, b, 0)
#define _COMPARISON(name, Part, op) _BINARY(__vcmp##name, Part, -(a op b)) _BINARY(__vset##name, Part, (int)(a op b))
#define _WITH_SIGN(s, n, Part) \
    _BINARY(__vmax##s##n, Part, max(a, b)) _BINARY(__vmin##s##n, Part, min(a, b)) _BINARY(__vabsdiff##s##n, Part, labs(a - b)) \
    _BINARY(__vavg##s##n, Part, (a + b + (a + b >= 0)) >> 1) \
    _COMPARISON(ge##s##n, Part, >=) _COMPARISON(gt##s##n, Part, >) _COMPARISON(le##s##n, Part, <=) _COMPARISON(lt##s##n, Part, <) \
    template <class T = Part> __NBGPU_FN unsigned __vsad##s##n(unsigned a, unsigned b) { \
        return __nbgpu::sum_of_parts<T>(__vabsdiff##s##n<T>(a, b)); \
    }
#define _WIDTH(n, Signed, Unsigned) \
    _WITH_SIGN(s, n, Signed) _WITH_SIGN(u, n, Unsigned) \
    _UNARY(__vabs##n, Signed, labs(a)) _UNARY(__vabsss##n, Signed, __nbgpu::saturated<T>(labs(a))) \
    _UNARY(__vneg##n, Signed, -a) _UNARY(__vnegss##n, Signed, __nbgpu::saturated<T>(-a)) \
    _BINARY(__vadd##n, Signed, a + b) _BINARY(__vsub##n, Signed, a - b) _BINARY(__vhaddu##n, Unsigned, (a + b) >> 1) \
    _BINARY(__vaddss##n, Signed, __nbgpu::saturated<T>(a + b)) _BINARY(__vaddus##n, Unsigned, __nbgpu::saturated<T>(a + b)) \
    _BINARY(__vsubss##n, Signed, __nbgpu::saturated<T>(a - b)) _BINARY(__vsubus##n, Unsigned, __nbgpu::saturated<T>(a - b)) \
    _COMPARISON(eq##n, Signed, ==) _COMPARISON(ne##n, Signed, !=)
_WIDTH(2, short, unsigned short)
_WIDTH(4, signed char, unsigned char)

// The steps of dynamic programming: a maximum or a minimum, after a sum or before a clamp at zero.
#define _TERNARY(name, Word, Part, value) \
    template <class T = Part> __NBGPU_FN Word name(Word a, Word b, Word c) _PARTS(value, a, b, c)
#define _STEPS(m, type, Word, Part) \
    _TERNARY(__vi##m##3_##type, Word, Part, m(m(a, b), c)) _TERNARY(__viadd##m##_##type, Word, Part, m((long)(T)(a + b), c))
#define _CLAMPED_STEPS(m, type, Word, Part) \
    _STEPS(m, type, Word, Part) \
    template <class T = Part> __NBGPU_FN Word __vi##m##_##type##_relu(Word a, Word b) _PARTS(max(m(a, b), 0l), a, b, 0) \
    _TERNARY(__vi##m##3_##type##_relu, Word, Part, max(m(m(a, b), c), 0l)) \
    _TERNARY(__viadd##m##_##type##_relu, Word, Part, max(m((long)(T)(a + b), c), 0l))
#define _WITH_WINNER(m, s, Word, Part) \
    __NBGPU_FN Word __vib##m##_##s##32(Word a, Word b, bool *is_first) { return *is_first = m(a, b) == a, m(a, b); } \
    template <class T = Part> __NBGPU_FN unsigned __vib##m##_##s##16x2(unsigned a, unsigned b, bool *high, bool *low) { \
        unsigned result = __v##m##s##2<T>(a, b); \
        return *high = (result ^ a) >> 16 == 0, *low = (result ^ a) << 16 == 0, result; \
    }
#define _EXTREME(m) \
    _CLAMPED_STEPS(m, s32, int, int) _CLAMPED_STEPS(m, s16x2, unsigned, short) \
    _STEPS(m, u32, unsigned, unsigned) _STEPS(m, u16x2, unsigned, unsigned short) \
    _WITH_WINNER(m, s, int, short) _WITH_WINNER(m, u, unsigned, unsigned short)
_EXTREME(max)
_EXTREME(min)

#define _DOT_PRODUCT(name, T, Halves, Bytes, first, second) \
    __NBGPU_DEVICE_FN T name(Halves a, Bytes b, T c) { return (unsigned)c + a.x * b.first + a.y * b.second; } \
    __NBGPU_DEVICE_FN T name(T a, T b, T c) { return name(__builtin_bit_cast(Halves, a), __builtin_bit_cast(Bytes, b), c); }
_DOT_PRODUCT(__dp2a_lo, int, short2, char4, x, y) _DOT_PRODUCT(__dp2a_lo, unsigned, ushort2, uchar4, x, y)
_DOT_PRODUCT(__dp2a_hi, int, short2, char4, z, w) _DOT_PRODUCT(__dp2a_hi, unsigned, ushort2, uchar4, z, w)

__NBGPU_FN unsigned short __nv_bswap16(unsigned short x) { return __builtin_bswap16(x); }
__NBGPU_FN unsigned __nv_bswap32(unsigned x) { return __builtin_bswap32(x); }
__NBGPU_FN unsigned long long __nv_bswap64(unsigned long long x) { return __builtin_bswap64(x); }

// What the fused result lost is found exactly, from the product's own error and two exact sums.
#define _FUSED(r, mode) \
    __NBGPU_DEVICE_FN double __fma_##r(double a, double b, double c) { \
        double result = fma(a, b, c), product = __dmul_rn(a, b), lost = fma(a, b, -product), rest = __dadd_rn(c, lost); \
        double error = (__dadd_rn(product, rest) - result + __nbgpu::sum_error(product, rest)) + __nbgpu::sum_error(c, lost); \
        return __nbgpu::directed(result, error, isfinite(a) && isfinite(b) && isfinite(c), __nbgpu::mode); \
    }
_FUSED(rz, toward_zero) _FUSED(ru, upward) _FUSED(rd, downward)
#define _IEEE(r, mode) __NBGPU_DEVICE_FN float __fmaf_ieee_##r(float a, float b, float c) { return __fmaf_##r(a, b, c); }
__NBGPU_EACH_ROUNDING(_IEEE)

#undef _PARTS
#undef _UNARY
#undef _BINARY
#undef _COMPARISON
#undef _WITH_SIGN
#undef _WIDTH
#undef _TERNARY
#undef _STEPS
#undef _CLAMPED_STEPS
#undef _WITH_WINNER
#undef _EXTREME
#undef _DOT_PRODUCT
#undef _FUSED
#undef _IEEE
