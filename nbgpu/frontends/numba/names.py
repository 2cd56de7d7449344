"""The names that `numba.cuda` has inside a kernel. They are known here without Numba, which is slow to import."""

from __future__ import annotations

TYPES = (
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64, "p", "c")),
    *("float32", "float64", "double", "complex64", "complex128", "boolean", "bool_", "void"),
)
_ELEMENTS = {
    "char": "int8",
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "longlong": "int64",
    "uchar": "uint8",
    "ushort": "uint16",
    "uint": "uint32",
    "ulong": "uint64",
    "ulonglong": "uint64",
    "float": "float32",
    "double": "float64",
}
VECTORS = {
    name: (element, count)
    for alias, element in _ELEMENTS.items()
    for count in (1, 2, 3, 4)
    for name in (f"{element}x{count}", f"{alias}{count}")
    if name not in TYPES
}
LOADS, STORES = ("ldca", "ldcg", "ldcs", "ldlu", "ldcv"), ("stcg", "stcs", "stwb", "stwt")

C_MATHS = {
    **dict.fromkeys(
        ("acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "sin", "sinh", "tan", "tanh"), 1
    ),
    **dict.fromkeys(("cbrt", "sqrt", "erf", "erfc", "exp", "exp2", "expm1", "lgamma", "tgamma", "fabs"), 1),
    **dict.fromkeys(("log", "log10", "log1p", "log2", "logb", "j0", "j1", "y0", "y1"), 1),
    **dict.fromkeys(("ceil", "floor", "trunc", "round", "rint", "nearbyint"), 1),
    **dict.fromkeys(("atan2", "copysign", "fdim", "fmax", "fmin", "fmod", "hypot", "nextafter", "pow", "remainder"), 2),
    "fma": 3,
}
"""The part of libdevice that the C library has too, with the number of arguments. An `f` at the end makes it single."""
_LIBDEVICE = (
    *(name + suffix for name in C_MATHS for suffix in ("", "f")),
    *(name + suffix for name in ("rsqrt", "rcbrt", "exp10", "normcdf", "sincos", "powi") for suffix in ("", "f")),
    *(name + suffix for name in ("ldexp", "scalbn", "frexp", "modf") for suffix in ("", "f")),
    *(f"fast_{name}f" for name in ("sin", "cos", "tan", "sincos", "exp", "exp10", "log", "log2", "log10", "pow")),
    *(name + suffix for name in ("popc", "clz", "ffs", "brev") for suffix in ("", "ll")),
    *(prefix + name for name in ("min", "max") for prefix in ("", "u", "ll", "ull")),
    *(f"{prefix}{name}_rn" for name in ("add", "mul", "div", "sqrt", "rcp") for prefix in "fd"),
    *("fsub_rn", "fma_rn", "fmaf_rn", "fast_fdividef", "saturatef", "abs", "llabs", "mulhi", "umulhi"),
    *("isnanf", "isnand", "isinff", "isinfd", "finitef", "isfinited"),
    *("float_as_int", "int_as_float", "double_as_longlong", "longlong_as_double"),
)
HALF_MATHS = ("sin", "cos", "log", "log10", "log2", "exp", "exp2", "sqrt", "ceil", "floor", "trunc")
_HALVES = (
    *HALF_MATHS,
    *("add", "sub", "mul", "div", "fma", "neg", "abs", "eq", "ne", "ge", "gt", "le", "lt", "max", "min"),
    *("exp10", "rsqrt", "rcp", "rint"),
)
_ATOMICS = ("add", "sub", "max", "min", "nanmax", "nanmin", "and_", "or_", "xor", "exch", "inc", "dec", "cas")
_DRAWS = ("next", "jump", "uniform_float32", "uniform_float64", "normal_float32", "normal_float64")

IN_KERNELS = frozenset(
    (
        *(f"{name}.{axis}" for name in ("threadIdx", "blockIdx", "blockDim", "gridDim") for axis in "xyz"),
        *("grid", "gridsize", "laneid", "warpsize", "cg.this_grid", "shared.array", "local.array", "const.array_like"),
        *("syncthreads", "syncthreads_and", "syncthreads_count", "syncthreads_or", "syncwarp", "nanosleep"),
        *("threadfence", "threadfence_block", "threadfence_system", "activemask", "lanemask_lt"),
        *(f"{name}_sync" for name in ("shfl", "shfl_up", "shfl_down", "shfl_xor", "match_any", "match_all")),
        *(f"{name}_sync" for name in ("ballot", "any", "all", "eq")),
        *("popc", "clz", "ffs", "brev", "selp", "fma", "cbrt", "literal_unroll", *VECTORS, *LOADS, *STORES),
        *(f"atomic.{name}" for name in (*_ATOMICS, "compare_and_swap")),
        *(f"libdevice.{name}" for name in _LIBDEVICE),
        *(f"fp16.h{name}" for name in _HALVES),
        *(f"random.xoroshiro128p_{name}" for name in _DRAWS),
        *("random.init_xoroshiro128p_state", "random.uint64_to_unit_float32", "random.uint64_to_unit_float64"),
    )
)
"""By their paths below `numba.cuda`."""
