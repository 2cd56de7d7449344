/* Functions that LLVM's generated code may call, and that the C library does not have. Linked into every kernel. */

typedef unsigned long long u64;
typedef unsigned __int128 u128;

#define BITS(Type, value) __builtin_bit_cast(Type, value)

float __extendhfsf2(_Float16 half) {
    unsigned bits = BITS(unsigned short, half), sign = (bits & 0x8000) << 16, rest = (bits & 0x7fff) << 13;
    if ((bits & 0x7c00) == 0x7c00) return BITS(float, sign | 0x7f800000 | rest);
    return BITS(float, sign | BITS(unsigned, BITS(float, rest) * 0x1p112f));
}

_Float16 __truncdfhf2(double value) {
    unsigned sign = BITS(u64, value) >> 48 & 0x8000;
    double size = __builtin_fabs(value);
    if (!(size < 65520)) return BITS(_Float16, (unsigned short)(sign | (size == size ? 0x7c00 : 0x7e00)));
    /* Adding a power of two whose last place is the half's last place makes the processor do the rounding. */
    int exponent = size < 0x1p-14 ? -14 : (int)(BITS(u64, size) >> 52) - 1023;
    double shift = BITS(double, (u64)(exponent + 42 + 1023) << 52);
    u64 steps = BITS(u64, size + shift) - BITS(u64, shift);
    return BITS(_Float16, (unsigned short)(sign | (((exponent + 14) << 10) + steps)));
}

_Float16 __truncsfhf2(float value) { return __truncdfhf2(value); }

double __powidf2(double base, int power) {
    double result = 1;
    for (int left = power; left; left /= 2, base *= base)
        if (left & 1) result *= base;
    return power < 0 ? 1 / result : result;
}

float __powisf2(float base, int power) { return __powidf2(base, power); }

static u128 divide(u128 dividend, u128 divisor, u128 *remainder) {
    u128 quotient = 0, rest = 0;
    for (int bit = 127; bit >= 0; --bit) {
        int carry = rest >> 127;
        rest = rest << 1 | (dividend >> bit & 1);
        if (carry || rest >= divisor) rest -= divisor, quotient |= (u128)1 << bit;
    }
    *remainder = rest;
    return quotient;
}

static u128 magnitude(__int128 value) { return value < 0 ? -(u128)value : value; }

u128 __udivti3(u128 a, u128 b) { u128 rest; return divide(a, b, &rest); }
u128 __umodti3(u128 a, u128 b) { u128 rest; divide(a, b, &rest); return rest; }
__int128 __divti3(__int128 a, __int128 b) {
    u128 q = __udivti3(magnitude(a), magnitude(b));
    return (a ^ b) < 0 ? -q : q;
}
__int128 __modti3(__int128 a, __int128 b) { u128 r = __umodti3(magnitude(a), magnitude(b)); return a < 0 ? -r : r; }

/* The top 64 bits, with one set for any that are lost, round as all 128 would. */
#define CONVERSIONS(Real, suffix)                                                                 \
    Real __floatunti##suffix(u128 a) {                                                            \
        int shift = a >> 64 ? 64 - __builtin_clzll(a >> 64) : 0;                                  \
        u64 top = a >> shift | (a >> shift << shift != a);                                        \
        return (Real)top * (Real)BITS(double, (u64)(1023 + shift) << 52);                         \
    }                                                                                             \
    Real __floatti##suffix(__int128 a) { return (a < 0 ? -1 : 1) * __floatunti##suffix(magnitude(a)); } \
    u128 __fixuns##suffix##ti(Real x) {                                                           \
        u64 high = x * 0x1p-64;                                                                   \
        return (u128)high << 64 | (u64)(x - high * 0x1p64);                                       \
    }                                                                                             \
    __int128 __fix##suffix##ti(Real x) { return x < 0 ? -__fixuns##suffix##ti(-x) : __fixuns##suffix##ti(x); }
CONVERSIONS(float, sf)
CONVERSIONS(double, df)

#ifdef _WIN32
double sin(double), cos(double), ldexp(double, int);
float sinf(float), cosf(float);
void sincos(double x, double *sine, double *cosine) { *sine = sin(x), *cosine = cos(x); }
void sincosf(float x, float *sine, float *cosine) { *sine = sinf(x), *cosine = cosf(x); }
float ldexpf(float x, int exponent) { return ldexp(x, exponent); }
#endif
