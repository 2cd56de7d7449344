/* Maths functions on whole vectors, about as exact as a GPU's. Each replaces `x` by its results.
 * Most polynomials are Taylor's series, on ranges short enough for the terms left out not to show. */

#pragma clang fp contract(on)

#define SIXTEEN(Type) __attribute__((ext_vector_type(16))) Type
typedef SIXTEEN(float) Floats;
typedef SIXTEEN(int) Ints;
typedef SIXTEEN(u32) Words;
typedef SIXTEEN(double) Doubles;
typedef SIXTEEN(i64) Longs;
typedef SIXTEEN(u64) LongWords;

#define AS(Type, value) __builtin_bit_cast(Type, value)
#define TO(Type, value) __builtin_convertvector(value, Type)
#define ANY(condition) __builtin_reduce_or(condition)
#define ABS __builtin_elementwise_abs
#define CHOOSE(Type, Bits, condition, yes, no) AS(Type, ((condition) & AS(Bits, (Type)(yes))) | (~(condition) & AS(Bits, (Type)(no))))
#define PICK(...) CHOOSE(Floats, Ints, __VA_ARGS__)
#define PICK_WIDE(condition, yes, no) CHOOSE(Doubles, Longs, AS(Longs, condition), yes, no)

float sinf(float), cosf(float), powf(float, float);
double sin(double), cos(double), pow(double, double);

static const double LN2 = 0.693147180559945309417, LOG2E = 1.44269504088896340736, LOG10E = 0.434294481903251827651;
/* Adding one of these rounds to a whole number, and leaves that number in the sum's low bits. */
static const float ROUNDER = 0x1.8p23f;
static const double WIDE_ROUNDER = 0x1.8p52;

/* e^r - 1, for r within ln(2) / 2 of zero. */
INLINE Floats near_expm1(Floats r) {
    Floats tail = 0.5f + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720 + r * (1.f / 5040)))));
    return r + r * r * tail;
}

/* In two steps, so that results too small or too large for a normal number come out right. */
INLINE Floats scaled(Floats value, Floats rounded) {
    Ints power = AS(Ints, rounded) - AS(int, ROUNDER), half = power >> 1;
    return value * AS(Floats, (half + 127) << 23) * AS(Floats, (power - half + 127) << 23);
}

INLINE Floats clamped(Floats x, float limit) { return PICK(x > limit, limit, PICK(x < -limit, -limit, x)); }

INLINE Floats less_ln2(Floats x, Floats times) { return x - times * 0x1.62ep-1f - times * (float)(LN2 - 0x1.62ep-1); }

INLINE Floats exp_of(Floats x) {
    x = clamped(x, 110);
    Floats rounded = x * (float)LOG2E + ROUNDER;
    return scaled(1 + near_expm1(less_ln2(x, rounded - ROUNDER)), rounded);
}

INLINE Floats exp2_of(Floats x) {
    x = clamped(x, 160);
    Floats rounded = x + ROUNDER;
    return scaled(1 + near_expm1((x - (rounded - ROUNDER)) * (float)LN2), rounded);
}

INLINE Floats tanh_of(Floats x) {
    Floats size = ABS(x), square = x * x;
    Floats tail = 62.f / 2835 + square * (-1382.f / 155925 + square * (21844.f / 6081075 + square * (-929569.f / 638512875 + square * (6404582.f / 10854718875))));
    Floats small = size + size * square * (-1.f / 3 + square * (2.f / 15 + square * (-17.f / 315 + square * tail)));
    return __builtin_elementwise_copysign(PICK(size < 0.55f, small, 1 - 2 / (exp_of(2 * size) + 1)), x);
}

/* The next two polynomials interpolate at Chebyshev's points: (1 + 2x) exp(x^2) erfc(x) in t, and erf(x) / x in x^2. */
INLINE Floats erfc_of(Floats x) {
    Floats size = clamped(ABS(x), 10.1f), t = 2 * size / (size + 2) - 1;
    Floats tail = 8.63949147e-3f + t * (1.2824425e-3f + t * (-1.25137481e-3f + t * (-3.73059074e-4f + t * 2.16677858e-5f)));
    tail = 0.164053647f + t * (-0.0542057217f + t * (-8.04796596e-3f + t * tail));
    Floats ratio = (1.27697839f + t * (-0.0927639169f + t * (-0.166031297f + t * tail))) / (1 + 2 * size);
    Floats high = AS(Floats, AS(Words, size) & ~0xfffu); /* its square is exact */
    Floats result = (ratio + ratio * near_expm1((high - size) * (high + size))) * exp_of(-high * high);
    return PICK(x < 0, 2 - result, result);
}

INLINE Floats erf_of(Floats x) {
    Floats z = x * x, tail = -0.026854212f + z * (5.18908742e-3f + z * (-8.01686429e-4f + z * 7.87587508e-5f));
    Floats small = x + x * (0.12837917f + z * (-0.376126267f + z * (0.112835947f + z * tail)));
    return PICK(z < 1, small, __builtin_elementwise_copysign(1 - erfc_of(ABS(x)), x));
}

/* Splits x into 2^power (1 + f), with 1 + f between the roots of a half and of two. log(1 + f) is f - less. */
typedef struct { Floats power, f, less; } Logarithm;

INLINE Logarithm split_log(Floats x) {
    Ints tiny = x < 0x1p-126f, bits = AS(Ints, PICK(tiny, x * 0x1p23f, x));
    Ints power = AS(Ints, AS(Words, bits) - 0x3f3504f3) >> 23;
    Floats f = AS(Floats, AS(Words, bits) - (AS(Words, power) << 23)) - 1, s = f / (2 + f), z = s * s, half = 0.5f * f * f;
    Floats tail = z * (2.f / 3 + z * (2.f / 5 + z * (2.f / 7 + z * (2.f / 9))));
    return (Logarithm){TO(Floats, power - (tiny & 23)), f, half - s * (half + tail)};
}

INLINE Floats with_log_limits(Floats x, Floats result) {
    return PICK(x > 0, PICK(x == __builtin_inff(), x, result), PICK(x == 0, -__builtin_inff(), __builtin_nanf("")));
}

/* Each constant is taken in two parts, the first short enough for its products to be exact. */
INLINE Floats log_in_base(Floats x, double of_e, double of_two) {
    Logarithm log = split_log(x);
    float e = AS(float, AS(u32, (float)of_e) & ~0xfffu), two = AS(float, AS(u32, (float)of_two) & ~0xfffu);
    Floats low = log.power * (float)(of_two - two) + log.f * (float)(of_e - e) - log.less * (float)of_e;
    return with_log_limits(x, log.power * two + (log.f * e + low));
}

INLINE Floats log_of(Floats x) { return log_in_base(x, 1, LN2); }
INLINE Floats log2_of(Floats x) { return log_in_base(x, LOG2E, 1); }
INLINE Floats log10_of(Floats x) { return log_in_base(x, LOG10E, LN2 * LOG10E); }

/* The angle is reduced in doubles, which is exact enough up to about a million. */
INLINE Floats sine(Floats x, int quarters, float (*one)(float)) {
    Doubles wide = TO(Doubles, x), turns = wide * 0.636619772367581343076 + WIDE_ROUNDER - WIDE_ROUNDER;
    Floats r = TO(Floats, wide - turns * 0x1.921fb544p0 - turns * 0x1.0b4611a626331p-34), z = r * r;
    Ints large = ABS(x) > 1e6f;
    Words quarter = AS(Words, TO(Floats, turns) + ROUNDER) + quarters;
    Floats odd = r + r * z * (-1.f / 6 + z * (1.f / 120 + z * (-1.f / 5040 + z * (1.f / 362880))));
    Floats even = 1 + z * (-0.5f + z * (1.f / 24 + z * (-1.f / 720 + z * (1.f / 40320 - z * (1.f / 3628800)))));
    Floats result = AS(Floats, AS(Words, PICK((quarter & 1) != 0, even, odd)) ^ (quarter & 2) << 30);
    if (!quarters) result = PICK(x == 0, x, result);
    if (ANY(large))
        for (int i = 0; i < 16; ++i)
            if (large[i]) result[i] = one(x[i]);
    return result;
}

INLINE Floats sin_of(Floats x) { return sine(x, 0, sinf); }
INLINE Floats cos_of(Floats x) { return sine(x, 1, cosf); }

/* A float's result needs only the first `terms` of each series. */
INLINE Doubles wide_exp(Doubles x, int terms) {
    x = PICK_WIDE(x > 750, 750, PICK_WIDE(x < -750, -750, x));
    Doubles rounded = x * LOG2E + WIDE_ROUNDER, times = rounded - WIDE_ROUNDER;
    Doubles r = x - times * 0x1.62e42feep-1 - times * 0x1.a39ef35793c76p-33, tail = 0;
    double factorial = 1;
#pragma unroll
    for (int term = 2; term <= terms; ++term) factorial *= term;
#pragma unroll
    for (int term = terms; term >= 2; factorial /= term--) tail = tail * r + 1 / factorial;
    LongWords power = AS(LongWords, rounded) - AS(u64, WIDE_ROUNDER) + 2046, half = power >> 1;
    return (1 + (r + r * r * tail)) * AS(Doubles, half << 52) * AS(Doubles, (power - half) << 52);
}

/* Splits a normal number into 2^power (1 + f), as split_log does. */
typedef struct { Doubles power, f; } WideSplit;

INLINE WideSplit wide_split(Doubles x) {
    LongWords bits = AS(LongWords, x), biased = (bits + (0x3ff0000000000000 - 0x3fe6a09e667f3bcd)) >> 52;
    return (WideSplit){AS(Doubles, biased | AS(u64, WIDE_ROUNDER)) - (WIDE_ROUNDER + 1023), AS(Doubles, bits - ((biased - 1023) << 52)) - 1};
}

/* log(1 + f) is s (2 + this), where s is f / (2 + f) and z its square. */
INLINE Doubles log_tail(Doubles z, int terms) {
    Doubles tail = 0;
#pragma unroll
    for (int term = terms; term >= 1; --term) tail = (tail + 2.0 / (2 * term + 1)) * z;
    return tail;
}

INLINE Doubles wide_log(Doubles x, int terms) {
    Longs tiny = AS(Longs, x < 0x1p-1022);
    WideSplit split = wide_split(PICK_WIDE(tiny, x * 0x1p52, x));
    Doubles f = split.f, s = f / (2 + f), half = 0.5 * f * f, tail = log_tail(s * s, terms);
    Doubles power = split.power - PICK_WIDE(tiny, 52, 0);
    Doubles result = power * 0x1.62e42feep-1 + (f - (half - (s * (half + tail) + power * 0x1.a39ef35793c76p-33)));
    Doubles limit = PICK_WIDE(x == 0, -__builtin_inf(), __builtin_nan(""));
    return PICK_WIDE(x > 0, PICK_WIDE(x == __builtin_inf(), x, result), limit);
}

INLINE Doubles wide_exp_of(Doubles x) { return wide_exp(x, 13); }
INLINE Doubles wide_log_of(Doubles x) { return wide_log(x, 10); }

/* Pi / 2 is in parts of 33 bits, whose products are exact for angles up to about a million. */
INLINE Doubles wide_sine(Doubles x, int quarters, double (*one)(double)) {
    Doubles rounded = x * 0.636619772367581343076 + WIDE_ROUNDER, turns = rounded - WIDE_ROUNDER;
    Doubles coarse = x - turns * 0x1.921fb544p0, fine = turns * 0x1.0b4611a6p-34, rough = coarse - fine;
    Doubles small = coarse - rough - fine - turns * 0x1.3198a2e037073p-69, r = rough + small, rest = rough - r + small;
    Doubles z = r * r, odd = 0, even = 0;
    double factorial = 355687428096000; /* 17! */
#pragma unroll
    for (int term = 17; term >= 3; factorial /= term * (term - 1), term -= 2) {
        odd = 1 / factorial - odd * z;
        even = 1 / (factorial * (term + 1)) - even * z;
    }
    LongWords quarter = AS(LongWords, rounded) + quarters;
    Doubles sine = r + (rest - r * z * odd), cosine = 1 - (0.5 * z + (r * rest - z * z * even));
    Doubles result = AS(Doubles, AS(LongWords, PICK_WIDE((quarter & 1) != 0, cosine, sine)) ^ (quarter & 2) << 62);
    Longs special = AS(Longs, ~(ABS(x) < 1e6)) | (AS(Longs, ABS(r) < 0x1p-30) & AS(Longs, turns != 0));
    if (!quarters) result = PICK_WIDE(x == 0, x, result);
    if (ANY(special))
        for (int i = 0; i < 16; ++i)
            if (special[i]) result[i] = one(x[i]);
    return result;
}

INLINE Doubles wide_sin_of(Doubles x) { return wide_sine(x, 0, sin); }
INLINE Doubles wide_cos_of(Doubles x) { return wide_sine(x, 1, cos); }

#define FUNCTION(name, Vector, body) \
    void lanes_##name(Vector *x, Vector *y, u64 lanes) { \
        for (u64 i = 0; i < lanes / 16; ++i) x[i] = body(x[i]); \
    }
typedef __attribute__((aligned(64))) Doubles StoredDoubles;

FUNCTION(expf, Floats, exp_of)
FUNCTION(exp2f, Floats, exp2_of)
FUNCTION(tanhf, Floats, tanh_of)
FUNCTION(erff, Floats, erf_of)
FUNCTION(erfcf, Floats, erfc_of)
FUNCTION(logf, Floats, log_of)
FUNCTION(log2f, Floats, log2_of)
FUNCTION(log10f, Floats, log10_of)
FUNCTION(sinf, Floats, sin_of)
FUNCTION(cosf, Floats, cos_of)
FUNCTION(exp, StoredDoubles, wide_exp_of)
FUNCTION(log, StoredDoubles, wide_log_of)
FUNCTION(sin, StoredDoubles, wide_sin_of)
FUNCTION(cos, StoredDoubles, wide_cos_of)

/* Bases that are not above zero, and infinities, have many rules, which the C library knows. */
void lanes_powf(Floats *x, Floats *y, u64 lanes) {
    for (u64 i = 0; i < lanes / 16; ++i) {
        Floats base = x[i], power = y[i];
        Ints special = ~((base > 0) & (base < __builtin_inff()) & (ABS(power) < __builtin_inff()));
        x[i] = TO(Floats, wide_exp(TO(Doubles, power) * wide_log(TO(Doubles, base), 6), 9));
        if (ANY(special))
            for (int lane = 0; lane < 16; ++lane)
                if (special[lane]) x[i][lane] = powf(base[lane], power[lane]);
    }
}

/* The upper 21 bits, whose products with two or so of their like are exact. */
INLINE Doubles head(Doubles x) { return AS(Doubles, AS(LongWords, x) >> 32 << 32); }

/* The logarithm is carried in two parts, which are good for results between about e^-32 and e^32. */
void lanes_pow(StoredDoubles *x, StoredDoubles *y, u64 lanes) {
    for (u64 i = 0; i < lanes / 16; ++i) {
        Doubles base = x[i], power = y[i];
        WideSplit split = wide_split(base);
        Doubles f = split.f, twos = split.power, inverse = 1 / (2 + f), s_head = head(f * inverse);
        Doubles s_rest = (f - 2 * s_head - head(f) * s_head - (f - head(f)) * s_head) * inverse;
        Doubles s = s_head + s_rest, tail = log_tail(s * s, 11);
        Doubles whole = twos * 0x1.62e42feep-1, small = 2 * s_rest + s * tail + twos * 0x1.a39ef35793c76p-33;
        Doubles log_head = head(whole + 2 * s_head + small), log_rest = whole - log_head + 2 * s_head + small;
        Doubles high = head(power) * log_head, low = (power - head(power)) * log_head + power * log_rest;
        Doubles sum = high + low, result = wide_exp(sum, 13);
        x[i] = result + result * (high - sum + low);
        Longs special = ~(AS(Longs, base >= 0x1p-1022) & AS(Longs, base < __builtin_inf()) & AS(Longs, ABS(sum) < 32));
        if (ANY(special))
            for (int lane = 0; lane < 16; ++lane)
                if (special[lane]) x[i][lane] = pow(base[lane], power[lane]);
    }
}
