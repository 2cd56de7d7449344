"""OpenCL C's built-in functions."""

import numpy as np
from scipy import special

from tests.conformance.cuda_numbers import MATHS, each, reals, signed, spelled, words
from tests.conformance.table import f32, f64, formulas, i64, u32, u64

FP64 = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"


def vectors(x, y):
    return np.stack([x, y, x * y], 1).astype(f64), np.stack([y, -x, np.ones_like(x)], 1).astype(f64)


REAL = {text.replace("NAN", "(T)NAN"): oracle for text, oracle in spelled(MATHS, "").items()} | {
    "asinpi(x) + acospi(x) + atanpi(y) + atan2pi(x, y)": lambda x, y: 0.5 + (np.arctan(y) + np.arctan2(x, y)) / np.pi,
    "pown(-y, 3) + powr(y, x) + rootn(-y, 3)": lambda x, y: -(y.astype(f64) ** 3) + y**x - np.cbrt(y),
    "mad(x, y, x) + maxmag(x, -y) + 4 * minmag(-x, y)": lambda x, y: x.astype(f64) * y - 3 * x.astype(f64) - y,
    "clamp(y, (T)2, (T)3) + mix(x, y, (T)0.25) + step(x, y) + sign(-x)": lambda x, y: (
        y.clip(2, 3) + 0.75 * x + 0.25 * y
    ),
    "smoothstep((T)0, (T)1, x) + degrees(x) + radians(y)": lambda x, y: (
        x * x * (3 - 2 * x) + np.degrees(x) + np.radians(y)
    ),
    "second(x, y)": lambda x, y: (
        np.cos(x) + 2 * np.floor(y) + np.frexp(y)[1] + np.sin(x) + 2 * (y % 1) + np.frexp(y)[0]
    ),
    "exp((T4)(x, y, 0, 1)).y + fmax((T4)(x, y, 0, 1), (T)0.5).x": lambda x, y: np.exp(y) + np.maximum(x, 0.5),
    "tgamma((T2)(x, y)).y + ilogb(y)": lambda x, y: special.gamma(y) + np.floor(np.log2(y)),
    "dot(A, B)": lambda x, y: np.einsum("ij,ij->i", *vectors(x, y)),
    "cross(A, B).y - 1": lambda x, y: np.cross(*vectors(x, y))[:, 1] - 1,
    "length(A) + distance(A, B)": lambda x, y: sum(
        np.linalg.norm(v, axis=1) for v in (vectors(x, y)[0], np.subtract(*vectors(x, y)))
    ),
    "normalize(B).z": lambda x, y: 1 / np.linalg.norm(vectors(x, y)[1], axis=1),
    "isless(x, y) + isless(A, B).x * 10 + isnan((T2)(x, NAN)).y * 100 + signbit(-x) * 1000": lambda x, y: 891,
    "any(isgreater(A, B)) + 2 * all(isgreater(A, B)) + 4 * isfinite(x) + 8 * isinf(x)": lambda x, y: 5,
    "select(x, y, (I)(i % 2)) + select(A, B, (I3)(-1, 1, 0)).y + bitselect(x, y, (T)0)": lambda x, y: (
        np.where(np.arange(64) % 2, y, x) + y + x
    ),
}
DEFINITIONS = """
typedef {0} T; typedef {0}2 T2; typedef {0}3 T3; typedef {0}4 T4; typedef {1} I; typedef {1}3 I3;
#define A (T3)(x, y, x * y)
#define B (T3)(y, -x, 1)
T second(T x, T y) {{
    T cosine, whole, floored;
    int exponent;
    T first = sincos(x, &cosine) + modf(y, &whole) + fract(y, &floored) + frexp(y, &exponent);
    return first + cosine + whole + floored + exponent;
}}"""
formulas("opencl", f32, "float", reals(f32), REAL, DEFINITIONS.format("float", "int"), 1e-5, 2e-6)("float_functions")
formulas("opencl", f64, "double", reals(f64), REAL, FP64 + DEFINITIONS.format("double", "long"), 1e-11)(
    "double_functions"
)

formulas("opencl", f32, "float", reals(f32), {
    "native_sin(x) + native_exp(x) + native_divide(x, y) + native_recip(y)": lambda x, y: np.sin(x) + np.exp(x) + (x + 1) / y,
    "half_sqrt(y) + native_powr(y, x) + fast_length((float2)(x, y))": lambda x, y: np.sqrt(y) + y**x + np.hypot(x, y),
    "M_PI_F + M_E_F + FLT_EPSILON + (INFINITY > FLT_MAX)": lambda x, y: np.pi + np.e + 1,
}, rtol=2e-3)("native_functions")  # fmt: skip


def clip(value, low, high):
    return min(max(value, low), high)


formulas("opencl", u64, "ulong", words, {
    "abs((int)a) + abs_diff((int)a, (int)b)": each(lambda a, b: (abs(signed(a)) + abs(signed(a) - signed(b))) % 2**32),
    "add_sat(a, b)": each(lambda a, b: min(a + b, 2**32 - 1)),
    "sub_sat((char)a, (char)b)": each(lambda a, b: clip(signed(a, 8) - signed(b, 8), -128, 127)),
    "hadd(a, b) ^ rhadd((uchar)a, (uchar)b)": each(lambda a, b: (a + b) // 2 ^ (a % 256 + b % 256 + 1) // 2),
    "clz(a) + 100 * clz((ushort)a) + 10000 * popcount(b)": each(lambda a, b: 32 - a.bit_length() + 100 * (16 - (a % 65536).bit_length()) + 10000 * b.bit_count()),
    "mul_hi((int)a, (int)b)": each(lambda a, b: signed(a) * signed(b) >> 32),
    "mad_hi(upsample(a, b), ~(ulong)b, 5UL)": each(lambda a, b: ((a << 32 | b) * (2**64 - 1 - b) >> 64) + 5),
    "mad_sat((short)a, (short)(b % 5), (short)9)": each(lambda a, b: clip(signed(a, 16) * (b % 5) + 9, -32768, 32767)),
    "mad_sat((long)(int)a * 3, (long)b, -7L)": each(lambda a, b: clip(signed(a) * 3 * b - 7, -(2**63), 2**63 - 1)),
    "mad24(a % 4096, b % 4096, 3u) + mul24((int)(a % 99), -2)": each(lambda a, b: (a % 4096 * (b % 4096) + 3 - 2 * (a % 99)) % 2**32),
    "rotate(a, b)": each(lambda a, b: (a << b % 32 | a >> 32 - b % 32) % 2**32),
    "a << b": each(lambda a, b: (a << b % 32) % 2**32),
    "min((uint4)(a, b, 1, 2), b).x + (ulong)clamp((int2)((int)a, 0), -9, 9).x": each(lambda a, b: min(a, b) + clip(signed(a), -9, 9)),
    "as_uint(shuffle(as_uchar4(a), (uchar4)(3, 2, 1, 4)))": lambda a, b: a.byteswap(),
    "shuffle2((uint2)(a, 1), (uint2)(2, b), (uint4)(3, 0, 1, 2)).x": lambda a, b: b,
    "as_ulong((uint2)(a, b))": each(lambda a, b: b << 32 | a),
    "as_uint(convert_float(a))": lambda a, b: a.astype(f32).view(u32),
    "convert_ulong(convert_float_rtz(a))": each(lambda a, b: a >> max(a.bit_length() - 24, 0) << max(a.bit_length() - 24, 0)),
    "convert_char_sat(a) + convert_ushort_sat((int)b)": each(lambda a, b: min(a, 127) + clip(signed(b), 0, 65535)),
    "convert_uchar2((uint2)(a, b)).y": lambda a, b: b % 256,
})("integer_functions")  # fmt: skip

formulas("opencl", i64, "long", lambda rng: dict(x=f32([2.5, -2.5, 3.5, -0.2, 254.5, 300.7, -1000.1, 7])), {
    "convert_int(x)": lambda x: np.trunc(x),
    "convert_int_rte(x)": lambda x: np.rint(x),
    "convert_long_rtp(x)": lambda x: np.ceil(x),
    "convert_short4_rtn((float4)(x)).z": lambda x: np.floor(x),
    "convert_uchar_sat(x)": lambda x: np.trunc(x).clip(0, 255),
    "convert_uchar4_sat_rte((float4)(0, x, 0, 0)).y": lambda x: np.rint(x).clip(0, 255),
    "convert_int_sat(x * 1e9f)": lambda x: (x * f32(1e9)).astype(f64).clip(-(2**31), 2**31 - 1),
    "as_int(x)": lambda x: x.view(np.int32),
})("conversions")  # fmt: skip
