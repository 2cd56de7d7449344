// Scalar maths for every language: the C library's functions, and what GPUs add to them.
// The includer defines __NBGPU_FN, for our functions, and __NBGPU_LIBC, for the library's.
#pragma once

// These take and give only numbers. The engine's list of the C library's functions must cover them.
#define __NBGPU_UNARY_LIBM(X) \
    X(acos) X(acosh) X(asin) X(asinh) X(atan) X(atanh) X(cbrt) X(ceil) X(cos) X(cosh) X(erf) X(erfc) X(exp) \
    X(exp2) X(expm1) X(floor) X(lgamma) X(log) X(log10) X(log1p) X(log2) X(logb) X(nearbyint) X(rint) X(round) \
    X(sin) X(sinh) X(sqrt) X(tan) X(tanh) X(tgamma) X(trunc)
#define __NBGPU_BINARY_LIBM(X) X(atan2) X(fdim) X(fmod) X(nextafter) X(pow) X(remainder)

#define __NBGPU_DECLARE(name) __NBGPU_LIBC double name(double); __NBGPU_LIBC float name##f(float);
__NBGPU_UNARY_LIBM(__NBGPU_DECLARE)
#undef __NBGPU_DECLARE
#define __NBGPU_DECLARE(name) __NBGPU_LIBC double name(double, double); __NBGPU_LIBC float name##f(float, float);
__NBGPU_BINARY_LIBM(__NBGPU_DECLARE)
#undef __NBGPU_DECLARE
__NBGPU_LIBC double hypot(double, double);
__NBGPU_LIBC double scalbn(double, int);
__NBGPU_LIBC double j0(double);
__NBGPU_LIBC double j1(double);
__NBGPU_LIBC double jn(int, double);
__NBGPU_LIBC double y0(double);
__NBGPU_LIBC double y1(double);
__NBGPU_LIBC double yn(int, double);

namespace __nbgpu {

constexpr double pi = 3.14159265358979323846;
enum rounding { nearest, toward_zero, upward, downward };

template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool Condition, class T = void> using when = typename enable_if<Condition, T>::type;

// `value` was rounded to nearest and fell short by `error`; this is the result under another rounding.
template <class T> __NBGPU_FN T rounded(T value, double error, rounding mode) {
    if (mode == toward_zero) mode = value > 0 || (value == 0 && error > 0) ? downward : upward;
    if (!(mode == upward && error > 0) && !(mode == downward && error < 0)) return value;
    if constexpr (sizeof(T) == 4) return nextafterf(value, error > 0 ? __builtin_inff() : -__builtin_inff());
    else return nextafter(value, error > 0 ? __builtin_inf() : -__builtin_inf());
}

// A float or a double from any number, under any rounding.
template <class To, class From> __NBGPU_FN To narrowed(From exact, rounding mode) {
    To value = (To)exact;
    if (mode == nearest) return value;
    if constexpr (__is_floating_point(From)) return rounded(value, exact == value ? 0 : (double)exact - value, mode);
    else if (sizeof(From) == 8 && value >= (From(-1) < 0 ? 0x1p63 : 0x1p64)) return rounded(value, -1, mode);
    else if constexpr (sizeof(From) < 8) return rounded(value, (double)exact - value, mode);
    else return rounded(value, (double)(long)(exact - (From)value), mode);
}

// The same for 16-bit floats, whose neighbours differ by one in their bits.
__NBGPU_FN unsigned short rounded_bits(unsigned short bits, double value, double exact, rounding mode) {
    if (mode == nearest || !(value < exact || value > exact)) return bits;
    bool negative = bits >> 15, too_large = negative ? value < exact : value > exact;
    bool away_from_zero = mode == (negative ? downward : upward);
    return away_from_zero ? bits + !too_large : bits - too_large;
}

template <class T> __NBGPU_FN T whole(T x, rounding mode) {
    return mode == nearest ? __builtin_elementwise_rint(x) : mode == toward_zero ? __builtin_elementwise_trunc(x)
         : mode == upward ? __builtin_elementwise_ceil(x) : __builtin_elementwise_floor(x);
}

__NBGPU_FN double sinpi(double x) {
    double turn = remainder(x, 2.0);
    if (__builtin_fabs(turn) > 0.5) turn = __builtin_copysign(1.0, turn) - turn;
    return turn == 0 ? __builtin_copysign(0.0, x) : sin(pi * turn);
}

__NBGPU_FN double cospi(double x) {
    double turn = __builtin_fabs(remainder(x, 2.0));
    return turn < 0.25 ? cos(pi * turn) : sin(pi * (0.5 - turn));
}

__NBGPU_FN double frexp(double x, int *exponent) {
    *exponent = x == 0 || !__builtin_isfinite(x) ? 0 : (int)logb(x) + 1;
    return scalbn(x, -*exponent);
}

__NBGPU_FN double modf(double x, double *whole_part) {
    *whole_part = trunc(x);
    return __builtin_copysign(__builtin_isinf(x) ? 0.0 : x - *whole_part, x);
}

// The quotient is right in its low seven bits, as OpenCL asks; C asks for three.
__NBGPU_FN double remquo(double x, double y, int *quotient) {
    double size = __builtin_fabs(y), part = fmod(__builtin_fabs(x), 128 * size);
    int steps = (int)rint(part / size - remainder(part, size) / size) & 127;
    *quotient = (x < 0) != (y < 0) ? -steps : steps;
    return remainder(x, y);
}

__NBGPU_FN int ilogb(double x) {
    return x == 0 ? -__INT_MAX__ - 1 : __builtin_isfinite(x) ? (int)logb(x) : __INT_MAX__;
}

// exp(x * x) * erfc(x), which stays in range where erfc underflows.
__NBGPU_FN double erfcx(double x) {
    if (x < -27) return __builtin_inf();
    if (x < 10) return exp(x * x) * erfc(x) * (1 + __builtin_fma(x, x, -(x * x)));
    double tail = x;
    for (int term = 24; term > 0; --term) tail = x + 0.5 * term / tail;
    return 1 / (sqrt(pi) * tail);
}

__NBGPU_FN double erfinv_near_zero(double y) {
    double x = y * sqrt(pi) / 2;
    for (int step = 0; step < 5; ++step) x -= (erf(x) - y) * exp(x * x) * sqrt(pi) / 2;
    return x;
}

// Newton's method on the logarithm of erfc, which is concave, so the steps close in from above.
__NBGPU_FN double erfcinv(double y) {
    if (y >= 0.5 && y <= 1.5) return erfinv_near_zero(1 - y);
    double tail = y > 1 ? 2 - y : y, x = sqrt(-log(tail));
    for (int step = 0; step < 6 && tail > 0; ++step) x += (log(erfcx(x)) - x * x - log(tail)) * erfcx(x) * sqrt(pi) / 2;
    return y > 1 ? -x : x;
}

__NBGPU_FN double erfinv(double y) {
    return __builtin_fabs(y) <= 0.5 ? erfinv_near_zero(y) : __builtin_copysign(erfcinv(1 - __builtin_fabs(y)), y);
}

// The modified Bessel function of order 0 or 1. Every term is positive, so the series is stable.
__NBGPU_FN double bessel_i(int order, double x) {
    double term = order ? x / 2 : 1, sum = term;
    for (int k = 1; __builtin_fabs(term) > __builtin_fabs(sum) * 1e-18; ++k)
        sum += term *= x * x / (4.0 * k * (k + order));
    return sum;
}

__NBGPU_FN unsigned long high_product(unsigned long a, unsigned long b) {
    unsigned long a0 = (unsigned)a, a1 = a >> 32, b0 = (unsigned)b, b1 = b >> 32;
    unsigned long middle = a1 * b0 + (a0 * b0 >> 32);
    return a1 * b1 + (middle >> 32) + ((a0 * b1 + (unsigned)middle) >> 32);
}

__NBGPU_FN long high_product(long a, long b) {
    return high_product((unsigned long)a, (unsigned long)b) - (a < 0 ? b : 0ul) - (b < 0 ? a : 0ul);
}

}  // namespace __nbgpu
