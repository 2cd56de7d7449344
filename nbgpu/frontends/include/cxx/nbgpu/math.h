// <math.h> for host and device at once, with the functions that CUDA and HIP add.
#pragma once

// It stands in for the C library's header and for libc++'s.
#define _MATH_H
#define _LIBCPP_MATH_H
#include <named_numbers.h>
#include <scalar_math.h>

typedef float float_t;
typedef double double_t;

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VAL __builtin_inf()
#define HUGE_VALF __builtin_inff()
#define HUGE_VALL __builtin_infl()
#define MAXFLOAT __FLT_MAX__
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4

namespace __nbgpu {
template <class... T> constexpr bool numbers = ((__is_arithmetic(T) || __is_enum(T)) && ...);
}

// C++ overloads: float stays float, and any other mix of numbers is worked out in double.
#define __NBGPU_UNARY(name) \
    __NBGPU_FN float name(float x) { return name##f(x); } \
    template <class T> __NBGPU_FN __nbgpu::when<__nbgpu::numbers<T>, double> name(T x) { return name((double)x); }
#define __NBGPU_BINARY(name) \
    __NBGPU_FN float name(float x, float y) { return name##f(x, y); } \
    template <class X, class Y> __NBGPU_FN __nbgpu::when<__nbgpu::numbers<X, Y>, double> name(X x, Y y) { \
        return name((double)x, (double)y); \
    }
__NBGPU_UNARY_LIBM(__NBGPU_UNARY)
__NBGPU_BINARY_LIBM(__NBGPU_BINARY)

// Devices have no long double, but the host and libc++ do.
#define __NBGPU_LONG(name) extern "C" long double name##l(long double);
__NBGPU_UNARY_LIBM(__NBGPU_LONG) __NBGPU_LONG(fabs)
#undef __NBGPU_LONG
#define __NBGPU_LONG(name) extern "C" long double name##l(long double, long double);
__NBGPU_BINARY_LIBM(__NBGPU_LONG) __NBGPU_LONG(copysign) __NBGPU_LONG(fmin) __NBGPU_LONG(fmax) __NBGPU_LONG(hypot)
#undef __NBGPU_LONG

// Defines the double function, and the float one through it.
#define __NBGPU_FROM_DOUBLE(name, value) \
    __NBGPU_FN double name(double x) { return value; } \
    __NBGPU_FN float name##f(float x) { return name((double)x); } \
    __NBGPU_UNARY(name)
__NBGPU_FROM_DOUBLE(exp10, pow(10.0, x))
__NBGPU_FROM_DOUBLE(rcbrt, 1 / cbrt(x))
__NBGPU_FROM_DOUBLE(sinpi, __nbgpu::sinpi(x))
__NBGPU_FROM_DOUBLE(cospi, __nbgpu::cospi(x))
__NBGPU_FROM_DOUBLE(erfinv, __nbgpu::erfinv(x))
__NBGPU_FROM_DOUBLE(erfcinv, __nbgpu::erfcinv(x))
__NBGPU_FROM_DOUBLE(erfcx, __nbgpu::erfcx(x))
__NBGPU_FROM_DOUBLE(normcdf, erfc(-x * M_SQRT1_2) / 2)
__NBGPU_FROM_DOUBLE(normcdfinv, -M_SQRT2 * __nbgpu::erfcinv(2 * x))
__NBGPU_FROM_DOUBLE(cyl_bessel_i0, __nbgpu::bessel_i(0, x))
__NBGPU_FROM_DOUBLE(cyl_bessel_i1, __nbgpu::bessel_i(1, x))
#undef __NBGPU_FROM_DOUBLE

// Each of these is defined for double under its name, and for float with an `f`.
#define __NBGPU_FOR_TYPE(T, f) \
    __NBGPU_FN T fabs##f(T x) { return __builtin_fabs##f(x); } \
    __NBGPU_FN T rsqrt##f(T x) { return 1 / sqrt##f(x); } \
    __NBGPU_FN T fmin##f(T x, T y) { return __builtin_fmin##f(x, y); } \
    __NBGPU_FN T fmax##f(T x, T y) { return __builtin_fmax##f(x, y); } \
    __NBGPU_FN T copysign##f(T x, T y) { return __builtin_copysign##f(x, y); } \
    __NBGPU_FN T fma##f(T x, T y, T z) { return __builtin_fma##f(x, y, z); } \
    __NBGPU_FN T fdivide##f(T x, T y) { return x / y; } \
    __NBGPU_FN T nan##f(const char *) { return __builtin_nan##f(""); } \
    __NBGPU_FN T ldexp##f(T x, int exponent) { return scalbn((double)x, exponent); } \
    __NBGPU_FN T scalbln##f(T x, long n) { return ldexp##f(x, n > 9999 ? 9999 : n < -9999 ? -9999 : n); } \
    __NBGPU_FN T frexp##f(T x, int *exponent) { return __nbgpu::frexp(x, exponent); } \
    __NBGPU_FN T remquo##f(T x, T y, int *quotient) { return __nbgpu::remquo(x, y, quotient); } \
    __NBGPU_FN T modf##f(T x, T *whole) { double part, rest = __nbgpu::modf(x, &part); *whole = part; return rest; } \
    __NBGPU_FN int ilogb##f(T x) { return x != x ? INT_MIN : __nbgpu::ilogb(x); } \
    __NBGPU_FN long lrint##f(T x) { return rint##f(x); } \
    __NBGPU_FN long lround##f(T x) { return round##f(x); } \
    __NBGPU_FN long long llrint##f(T x) { return rint##f(x); } \
    __NBGPU_FN long long llround##f(T x) { return round##f(x); } \
    __NBGPU_FN void sincos##f(T x, T *sine, T *cosine) { *sine = sin##f(x); *cosine = cos##f(x); } \
    __NBGPU_FN void sincospi##f(T x, T *sine, T *cosine) { *sine = sinpi##f(x); *cosine = cospi##f(x); } \
    __NBGPU_FN T rhypot##f(T x, T y) { return 1 / hypot((double)x, (double)y); } \
    __NBGPU_FN T norm3d##f(T x, T y, T z) { return hypot(hypot((double)x, (double)y), (double)z); } \
    __NBGPU_FN T norm4d##f(T x, T y, T z, T w) { return hypot(norm3d(x, y, z), (double)w); } \
    __NBGPU_FN T rnorm3d##f(T x, T y, T z) { return 1 / norm3d(x, y, z); } \
    __NBGPU_FN T rnorm4d##f(T x, T y, T z, T w) { return 1 / norm4d(x, y, z, w); } \
    __NBGPU_FN T norm##f(int count, const T *x) { \
        double length = 0; \
        for (int i = 0; i < count; ++i) length = hypot(length, (double)x[i]); \
        return length; \
    } \
    __NBGPU_FN T rnorm##f(int count, const T *x) { return 1 / norm##f(count, x); }
__NBGPU_FOR_TYPE(double, )
__NBGPU_FOR_TYPE(float, f)
#undef __NBGPU_FOR_TYPE

__NBGPU_FN float hypotf(float x, float y) { return hypot((double)x, (double)y); }
__NBGPU_FN float scalbnf(float x, int exponent) { return ldexpf(x, exponent); }
__NBGPU_FN float j0f(float x) { return j0(x); }
__NBGPU_FN float j1f(float x) { return j1(x); }
__NBGPU_FN float jnf(int order, float x) { return jn(order, x); }
__NBGPU_FN float y0f(float x) { return y0(x); }
__NBGPU_FN float y1f(float x) { return y1(x); }
__NBGPU_FN float ynf(int order, float x) { return yn(order, x); }

__NBGPU_UNARY(fabs)
__NBGPU_UNARY(rsqrt)
__NBGPU_BINARY(fmin)
__NBGPU_BINARY(fmax)
__NBGPU_BINARY(copysign)
__NBGPU_BINARY(hypot)
#undef __NBGPU_UNARY
#undef __NBGPU_BINARY

__NBGPU_FN float pow(float x, int power) { return powf(x, power); }
__NBGPU_FN float fma(float x, float y, float z) { return fmaf(x, y, z); }
template <class X, class Y, class Z> __NBGPU_FN __nbgpu::when<__nbgpu::numbers<X, Y, Z>, double> fma(X x, Y y, Z z) {
    return fma((double)x, (double)y, (double)z);
}
template <class T> __NBGPU_FN __nbgpu::when<__is_same(T, float), T> ldexp(T x, int n) { return ldexpf(x, n); }
template <class T> __NBGPU_FN __nbgpu::when<__is_same(T, float), T> scalbn(T x, int n) { return ldexpf(x, n); }
template <class T> __NBGPU_FN __nbgpu::when<__is_same(T, float), T> frexp(T x, int *n) { return frexpf(x, n); }
__NBGPU_FN float modf(float x, float *whole) { return modff(x, whole); }
__NBGPU_FN void sincos(float x, float *sine, float *cosine) { sincosf(x, sine, cosine); }
__NBGPU_FN void sincospi(float x, float *sine, float *cosine) { sincospif(x, sine, cosine); }

#define __NBGPU_TEST(name) \
    __NBGPU_FN bool name(float x) { return __builtin_##name(x); } \
    __NBGPU_FN bool name(double x) { return __builtin_##name(x); } \
    template <class T> __NBGPU_FN __nbgpu::when<__nbgpu::numbers<T>, bool> name(T x) { return name((double)x); }
__NBGPU_TEST(isnan) __NBGPU_TEST(isinf) __NBGPU_TEST(isfinite) __NBGPU_TEST(isnormal) __NBGPU_TEST(signbit)
#undef __NBGPU_TEST
#define __NBGPU_ORDER(name) \
    template <class X, class Y> __NBGPU_FN __nbgpu::when<__nbgpu::numbers<X, Y>, bool> name(X x, Y y) { \
        return __builtin_##name((double)x, (double)y); \
    }
__NBGPU_ORDER(isgreater) __NBGPU_ORDER(isgreaterequal) __NBGPU_ORDER(isless) __NBGPU_ORDER(islessequal)
__NBGPU_ORDER(islessgreater) __NBGPU_ORDER(isunordered)
#undef __NBGPU_ORDER
template <class T> __NBGPU_FN int fpclassify(T x) {
    return __builtin_fpclassify(FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL, FP_ZERO, x);
}

static __NBGPU_DEVICE_FN int abs(int x) { return x < 0 ? 0u - x : x; }
static __NBGPU_DEVICE_FN long labs(long x) { return x < 0 ? 0ul - x : x; }
static __NBGPU_DEVICE_FN long long llabs(long long x) { return labs(x); }
__NBGPU_FN long abs(long x) { return labs(x); }
__NBGPU_FN long long abs(long long x) { return labs(x); }
__NBGPU_FN float abs(float x) { return fabsf(x); }
__NBGPU_FN double abs(double x) { return fabs(x); }

// Templates, so that a source's own `min` or `max` wins and does not clash.
#define __NBGPU_EXTREME(name, comparison) \
    template <class A, class B, class = __nbgpu::when<__nbgpu::numbers<A, B>>> __NBGPU_FN auto name(A a, B b) { \
        using T = decltype(a + b); \
        if constexpr (__is_floating_point(T)) return (T)f##name((T)a, (T)b); \
        else return (T)a comparison (T)b ? (T)a : (T)b; \
    } \
    __NBGPU_FN unsigned u##name(unsigned a, unsigned b) { return name(a, b); } \
    __NBGPU_FN long long ll##name(long long a, long long b) { return name(a, b); } \
    __NBGPU_FN unsigned long long ull##name(unsigned long long a, unsigned long long b) { return name(a, b); }
__NBGPU_EXTREME(min, <)
__NBGPU_EXTREME(max, >)
#undef __NBGPU_EXTREME
