"""The maths library, intrinsics, and 16-bit floats."""

from fractions import Fraction

import ml_dtypes
import numpy as np
from scipy import special

from tests.conformance.table import CASES, Run, case, f16, f32, f64, formulas, i32, i64, u32, u64

bf16 = ml_dtypes.bfloat16

# For x in (0, 1) and y in (1, 5).
MATHS = {
    **{
        f"{name}@(x)": oracle
        for name, oracle in dict(
            sin=np.sin, cos=np.cos, tan=np.tan, asin=np.arcsin, acos=np.arccos, atan=np.arctan, sinh=np.sinh,
            cosh=np.cosh, tanh=np.tanh, asinh=np.arcsinh, atanh=np.arctanh, exp=np.exp, exp2=np.exp2,
            exp10=special.exp10, expm1=np.expm1, log=np.log, log2=np.log2, log10=np.log10, log1p=np.log1p,
            sqrt=np.sqrt, cbrt=np.cbrt, erf=special.erf, erfc=special.erfc, tgamma=special.gamma,
            lgamma=special.gammaln, rsqrt=lambda x: x**-0.5, sinpi=lambda x: np.sin(np.pi * x),
            cospi=lambda x: np.cos(np.pi * x), logb=lambda x: np.floor(np.log2(x)),
        ).items()
    },
}  # fmt: skip
MATHS = {text: lambda x, y, oracle=oracle: oracle(x.astype(f64)) for text, oracle in MATHS.items()} | {
    "acosh@(y)": lambda x, y: np.arccosh(y.astype(f64)),
    "floor@(-y) + 10 * ceil@(y) + 100 * trunc@(-y) + 1000 * rint@(y)": (
        lambda x, y: np.floor(-y) + 10 * np.ceil(y) + 100 * np.trunc(-y) + 1000 * np.rint(y)
    ),
    "round@(floor@(y) + 0.5f)": lambda x, y: np.floor(y) + 1,
    "pow@(y, x)": lambda x, y: y.astype(f64) ** x,
    "atan2@(x, -y)": lambda x, y: np.arctan2(x, -y),
    "hypot@(x, y)": lambda x, y: np.hypot(x, y),
    "fmod@(y, x)": lambda x, y: np.fmod(y, x),
    "fmin@(x, NAN) + fmax@(x, y) + fabs@(-x)": lambda x, y: 2 * x + y,
    "copysign@(x, -y) + fdim@(y, x)": lambda x, y: y - 2 * x.astype(f64),
    "fma@(x, y, y)": lambda x, y: x * y + y,
    "ldexp@(x, 3)": lambda x, y: 8 * x,
    "nextafter@(x, y) - x": lambda x, y: np.spacing(x),
}
GPU_MATHS = {
    "erfinv@(2 * x - 1)": lambda x, y: special.erfinv((2 * x - 1).astype(f64)),
    "erfcinv@(x / 1024 / 1024)": lambda x, y: special.erfcinv(x.astype(f64) / 2**20),
    "erfcx@(8 * y)": lambda x, y: special.erfcx(8 * y.astype(f64)),
    "normcdf@(-y)": lambda x, y: special.ndtr(-y.astype(f64)),
    "normcdfinv@(x)": lambda x, y: special.ndtri(x.astype(f64)),
    "j0@(x) + j1@(x) + yn@(2, x)": lambda x, y: special.j0(x) + special.j1(x) + special.yv(2, x),
    "j1@(-1e9f * ceil@(y)) * 1e5 + y0@(50 * ceil@(y)) + 9": lambda x, y: (
        special.jv(1, (f32(-1e9) * np.ceil(y)).astype(f64)) * 1e5 + special.yv(0, 50.0 * np.ceil(y)) + 9
    ),
    "cyl_bessel_i0@(y) + cyl_bessel_i1@(y)": lambda x, y: special.i0(y) + special.i1(y),
    "rcbrt@(y) + rhypot@(x, y) + norm3d@(x, y, x)": lambda x, y: (
        1 / np.cbrt(y) + 1 / np.hypot(x, y) + np.sqrt(2 * x * x + y * y)
    ),
    "[=] { auto s = x, c = x; sincos@(x, &s, &c); return s / c; }()": lambda x, y: np.tan(x),
    "[=] { int e; auto m = frexp@(y, &e); return m + e; }()": lambda x, y: sum(np.frexp(y)),
    "[=] { auto w = y, f = modf@(y, &w); return f - w; }()": lambda x, y: y - 2 * np.trunc(y),
    "isnan(x / 0 * 0) + 2 * isinf(y / 0) + 4 * isfinite(x) + 8 * signbit(-x)": lambda x, y: 15,
    "pow(y, 3) + sqrt(x) + min(x, y) + max(x, y) + abs(-y) + lrint(y)": lambda x, y: (
        y**3 + np.sqrt(x) + x + 2 * y + np.rint(y)
    ),
}


def reals(dtype):
    return lambda rng: dict(x=rng.uniform(0.02, 0.98, 64).astype(dtype), y=rng.uniform(1.01, 5, 64).astype(dtype))


def spelled(rows, suffix):
    return {text.replace("@", suffix): oracle for text, oracle in rows.items()}


for language in ("cuda", "hip"):
    formulas(language, f32, "float", reals(f32), spelled(MATHS | GPU_MATHS, "f"), rtol=4e-6, atol=1e-12)("float_maths")
    formulas(language, f64, "double", reals(f64), spelled(MATHS | GPU_MATHS, ""), rtol=1e-12)("double_maths")

formulas("cuda hip", f32, "float", reals(f32), {
    "__sinf(x) + __cosf(x) + __tanf(x)": lambda x, y: np.sin(x) + np.cos(x) + np.tan(x),
    "__expf(x) + __exp10f(x)": lambda x, y: np.exp(x) + 10**x,
    "__logf(y) + __log2f(y) + __log10f(y)": lambda x, y: np.log(y) + np.log2(y) + np.log10(y),
    "__powf(y, x) + __fdividef(x, y) + __frsqrt_rn(y)": lambda x, y: y**x + x / y + y**-0.5,
    "__saturatef(y) + __saturatef(-x) + __saturatef(x) + __ldg(xs + i)": lambda x, y: 1 + 2 * x,
}, rtol=1e-5)("fast_intrinsics")  # fmt: skip


def directed(dtype, mode, exact):
    """Rounds exact fractions up, down or toward zero."""

    def one(value):
        near = dtype(float(value))
        error = value - Fraction(float(near))
        upward = mode == "ru" or (mode == "rz" and value < 0)
        return np.nextafter(near, dtype(np.inf if upward else -np.inf)) if error and (error > 0) == upward else near

    return lambda x, y: [one(exact(Fraction(float(a)), Fraction(float(b)))) for a, b in zip(x, y, strict=True)]


for dtype, c_type, letter in ((f32, "float", "f"), (f64, "double", "d")):
    operations = {"add": lambda a, b: a - b, "mul": lambda a, b: a * -b, "div": lambda a, b: a / -b}
    rows = {
        f"__{letter}{name}_{mode}(x, -y)": directed(dtype, mode, exact)
        for name, exact in operations.items()
        for mode in ("ru", "rd", "rz")
    }
    rows[f"__{letter}add_rn(__{letter}mul_rn(x, y), -y)"] = lambda x, y: x * y - y
    if dtype is f32:
        rows["__fmaf_ru(x, y, -x)"] = directed(f32, "ru", lambda a, b: a * b - a)
        rows["__double2float_rd((double)x * y)"] = directed(f32, "rd", lambda a, b: a * b)
    formulas("cuda", dtype, c_type, reals(dtype), rows)(f"rounded_{c_type}_arithmetic")


def words(rng):
    a, b = rng.integers(0, 2**32, (2, 64), u32)
    a[:3], b[:3] = (0, 1, 2**32 - 1), (2**31, 2**32 - 1, 2**32 - 1)
    return dict(a=a, b=b)


def each(function):
    """An oracle in Python's own integers."""
    return lambda a, b: np.array([function(int(p), int(q)) % 2**64 for p, q in zip(a, b, strict=True)], u64)


def signed(word, bits=32):
    return (word + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


formulas("cuda hip", u64, "unsigned long", words, {
    "__popc(a) + __popcll((unsigned long long)a << 32 | b)": each(lambda a, b: 2 * a.bit_count() + b.bit_count()),
    "__clz(a) + 100 * __clzll(a)": each(lambda a, b: 32 - a.bit_length() + 100 * (64 - a.bit_length())),
    "__ffs(a)": each(lambda a, b: (a & -a).bit_length()),
    "__brev(a)": each(lambda a, b: int(f"{a:032b}"[::-1], 2)),
    "__umulhi(a, b)": each(lambda a, b: a * b >> 32),
    "__mulhi(a, b)": each(lambda a, b: signed(a) * signed(b) >> 32),
    "__umul64hi((unsigned long long)a << 31, ~(unsigned long long)b)": each(lambda a, b: (a << 31) * (2**64 - 1 - b) >> 64),
    "__mul64hi(-(long long)a * 99991, (long long)b << 30)": each(lambda a, b: -a * 99991 * (b << 30) >> 64),
    "__mul24(a, b)": each(lambda a, b: signed(signed(a, 24) * signed(b, 24))),
    "__usad(a, b, 1) + __uhadd(a, b)": each(lambda a, b: (abs(a - b) + 1 + (a + b) // 2) % 2**32),
    "__byte_perm(a, b, 0x4703)": each(lambda a, b: a >> 24 | (a & 255) << 8 | (b >> 24) << 16 | (b & 255) << 24),
    "__funnelshift_l(a, b, 12)": each(lambda a, b: ((b << 32 | a) << 12 >> 32) % 2**32),
    "__float_as_uint(__uint2float_rn(a))": lambda a, b: a.astype(f32).view(u32),
    "(unsigned long long)__uint2float_rd(a)": each(lambda a, b: a >> max(a.bit_length() - 24, 0) << max(a.bit_length() - 24, 0)),
    "(__int128)(a * -0x1p70) >> 68": each(lambda a, b: -4 * a),
    "(double)((unsigned __int128)a << 90) * 0x1p-89": each(lambda a, b: 2 * a),
    "(unsigned long long)(((unsigned __int128)a << 70) / ((unsigned __int128)b << 40 | 1))": each(lambda a, b: (a << 70) // (b << 40 | 1)),
})("integer_intrinsics")  # fmt: skip


def extremes(rng):
    return dict(x=f32([2.5, -2.5, 3.5, 1e20, -1e20, np.nan]), n=i32([0, 5, 31, 32, 33, 70]))


formulas("cuda", i64, "long", extremes, {
    "(unsigned)x": lambda x, n: [2, 0, 3, 2**32 - 1, 0, 0],
    "__float2int_rn(x)": lambda x, n: [2, -2, 4, 2**31 - 1, -(2**31), 0],
    "__float2int_rd(x)": lambda x, n: [2, -3, 3, 2**31 - 1, -(2**31), 0],
    "__dp4a(0x01020304, -n, 7)": lambda x, n: 7 + (-n).view(np.int8).reshape(-1, 4) @ [4, 3, 2, 1],
})("extreme_values")  # fmt: skip

formulas("cuda", i64, "long", extremes, {
    "(int)x": lambda x, n: [2, -2, 3, 2**31 - 1, -(2**31), 0],
    "(1u << n) - 1": lambda x, n: [0, 31, 2**31 - 1, 2**32 - 1, 2**32 - 1, 2**32 - 1],
    "-64 >> n": lambda x, n: [-64, -2, -1, -1, -1, -1],
    "(-2147483647 - 1) / (n - 1)": lambda x, n: [-(2**31), *(-(2**31 // (n[1:].astype(i64) - 1)))],
})("what_c_leaves_undefined")  # fmt: skip
UNDEFINED = CASES.pop()
"""It is no part of the table: these are the results of NVIDIA's GPUs, which the engine copies and no language promises."""

SMALL_FLOATS = """
__global__ void k(const T* x, const T* y, T* out, const float* wide, T* narrow, T* total, T scale) {
    int i = threadIdx.x;
    T a = x[i], b = y[i];
    out[i] = a * b + scale;
    out[64 + i] = __hfma(a, b, a);
    out[128 + i] = a < b ? __hdiv(a, b) : hsqrt(-b + a);
    __shared__ T kept[64];
    ((volatile T*)kept)[i] = a;
    out[192 + i] = __shfl_xor_sync(0xffffffff, kept[i], 1);
    if (i < 32) ((T2*)(out + 256))[i] = __hadd2(((const T2*)x)[i], __lowhigh2highlow(((const T2*)y)[i]));
    narrow[i] = FROM_FLOAT(wide[i]);
    atomicAdd(total, FROM_FLOAT(TO_FLOAT(scale) * 4));
}"""


def small_floats(rng, dtype):
    x, y = (rng.random((2, 64)) + 0.1).astype(dtype)
    wide = (rng.normal(size=64) * 10.0 ** rng.integers(-9, 7, 64)).astype(f32)
    scale, swap = dtype(0.25), np.arange(64) ^ 1
    with np.errstate(all="ignore"):
        fused = (x.astype(f64) * y.astype(f64) + x.astype(f64)).astype(dtype)
        out = [x * y + scale, fused, np.where(x < y, x / y, np.sqrt(x - y)), x[swap], x + y[swap]]
        expect = dict(out=np.array(out), narrow=wide.astype(dtype), total=[64])
    args = dict(
        x=x,
        y=y,
        out=np.zeros((5, 64), dtype),
        wide=wide,
        narrow=np.zeros(64, dtype),
        total=np.zeros(1, dtype),
    )
    return Run((1, 64), args | dict(scale=scale), expect)


@case(
    "cuda hip",
    """#include <cuda_fp16.h>
typedef __half T;
typedef __half2 T2;
#define FROM_FLOAT __float2half
#define TO_FLOAT __half2float"""
    + SMALL_FLOATS,
)
def half(rng, warp):
    return small_floats(rng, f16)


@case(
    "cuda hip",
    """#include <cuda_bf16.h>
typedef __nv_bfloat16 T;
typedef __nv_bfloat162 T2;
#define FROM_FLOAT __float2bfloat16
#define TO_FLOAT __bfloat162float"""
    + SMALL_FLOATS,
)
def bfloat16(rng, warp):
    return small_floats(rng, bf16)


@case(
    "cuda",
    """#include <cuda_fp16.h>
__global__ void k(const double* x, half* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
    out[i] = __double2half(x[i]);
    out[n + i] = __float2half_rd((float)x[i]);
    out[2 * n + i] = __float2half_rz((float)x[i]);
}""",
)
def half_rounding(rng, warp):
    x = rng.normal(size=4096) * 10.0 ** rng.integers(-9, 6, 4096)
    x[:5] = 65519.99, 65520, 2.0**-25, 1 + 2.0**-11, 1 + 2.0**-11 + 2.0**-40
    with np.errstate(over="ignore"):
        single = x.astype(f32)
        near = single.astype(f16)
        down = np.where(near > single, np.nextafter(near, f16(-np.inf)), near)
        cut = np.where(abs(near) > abs(single), np.nextafter(near, f16(0)), near)
        return Run((16, 256), dict(x=x, out=np.zeros((3, 4096), f16)), dict(out=[x.astype(f16), down, cut]))
