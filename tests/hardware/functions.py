"""Each function of numbers that CUDA's headers declare, and C's casts and operators, on ordinary and extreme values."""

import collections
import itertools
import re
import zlib

import ml_dtypes
import numpy as np

from tests.hardware import card

COUNT = 96
WHOLE = {"char": "i1", "signed char": "i1", "unsigned char": "u1", "short": "i2", "unsigned short": "u2", "int": "i4"}
WHOLE |= {"unsigned": "u4", "long": "i8", "unsigned long": "u8", "long long": "i8", "unsigned long long": "u8"}
REAL = {"float": np.float32, "double": np.float64, "__half": np.float16, "__nv_bfloat16": ml_dtypes.bfloat16}
PAIRS = {"float2": "float", "__half2": "__half", "__nv_bfloat162": "__nv_bfloat16"}
DTYPES = {name: np.dtype(dtype) for name, dtype in (WHOLE | REAL | {"bool": "?"}).items()}
DTYPES |= {pair: DTYPES[item] for pair, item in PAIRS.items()}
HEADERS = {
    "maths": ["crt/math_functions.h"],
    "intrinsics": ["crt/device_functions.h", "crt/device_double_functions.h", *(f"sm_{n}_intrinsics.h" for n in (20, 32, 61))],
    "half": ["cuda_fp16.h"],
    "bfloat16": ["cuda_bf16.h"],
}  # fmt: skip
NO_FUNCTIONS_OF_NUMBERS = r"sync|shfl|nanosleep|^__(all|any|ballot|is|finite|signbit|nv_)|^_[A-Za-z]|prof|brkpt"
ORDERS = r"^(jn|yn)f?$"
"""Their first argument is a count of steps."""
FAST = ["sinf(a)", "cosf(a)", "tanf(a)", "expf(a)", "exp2f(a)", "exp10f(a)", "logf(a)", "log2f(a)", "log10f(a)", "tanhf(a)"]  # fmt: skip
FAST += ["sqrtf(a)", "rsqrtf(a)", "powf(a, b)", "pow(a, b)", "powf(a, 2)", "pow(a, 2)", "powf(a, 3)", "a / b", "a * b", "a + b"]  # fmt: skip
START = """#include <cuda_bf16.h>
#include <cuda_fp16.h>
typedef unsigned long long Bits;
template <class T> __device__ T in(const Bits* x) { T value; memcpy((void*)&value, x + threadIdx.x, sizeof value); return value; }
template <class T> __device__ void out(Bits* y, T value) { Bits bits = 0; memcpy(&bits, (void*)&value, sizeof value); y[threadIdx.x] = bits; }
__global__ void k(const Bits* x, Bits* y) {
"""

Row = collections.namedtuple("Row", "group result text types")
"""`text` is an expression in a, b, c and d."""


def name_of(row):
    return f"{row.group}: {row.text} of {', '.join(row.types)}"


def _type(words):
    words = " ".join(word for word in words if word != "const")
    return re.sub(r"(?<=short) int|(?<=long) int|(?<=unsigned) int", "", words)


def _declared(group, text):
    text = re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", text)
    for result, name, listed in re.findall(r"(?m)^(?:extern )?__\w+__ ([\w ]*?) +(\w+) ?\(([\w, ]+)\)", text):
        result = _type(word for word in result.split() if not re.fullmatch(r"__\w+__|__CUDA\w+|__cdecl", word))
        types = [
            _type(words if _type(words) in (*DTYPES, "long double") else words[:-1])
            for words in map(str.split, listed.split(","))
        ]
        if {result, *types} <= DTYPES.keys() and not re.search(NO_FUNCTIONS_OF_NUMBERS, name):
            yield Row(group, result, f"{name}({', '.join('abcd'[: len(types)])})", tuple(types))


def _operators():
    whole = [name for name in WHOLE if "long long" not in name and name != "char"]
    for real, target in itertools.product(REAL, whole):
        yield Row("operators", target, f"({target})a", (real,))
    for source, target in itertools.product(("int", "unsigned long", "float", "double"), REAL):
        yield Row("operators", target, f"({target})a", (source,))
    for name in ("int", "unsigned", "long", "unsigned long"):
        yield from (
            Row("operators", name, f"a {sign} b", (name, by)) for sign in ("<<", ">>") for by in ("int", "long")
        )
        yield from (Row("operators", name, f"a {sign} (b ? b : -1)", (name, name)) for sign in "/%")
    for name in (*REAL, "__half2", "__nv_bfloat162"):
        yield from (Row("operators", name, f"a {sign} b", (name, name)) for sign in "+-*/")
        yield from (Row("operators", "bool", f"a {sign} b", (name, name)) for sign in ("<", "==", "!="))
    for text in FAST:
        yield Row("fast_math", "float", text, ("float",) * (1 + bool(re.search(r"\bb\b", text))))


def rows():
    include = card.headers()
    found = [row for group, names in HEADERS.items() for name in names for row in _declared(group, (include / name).read_text())]  # fmt: skip
    return list({name_of(row): row for row in [*found, *_operators()]}.values())


def _samples(rng, type, count):
    dtype = DTYPES[type]
    if type in PAIRS:
        return np.stack([_samples(rng, PAIRS[type], count) for _ in range(2)], 1).view(f"u{2 * dtype.itemsize}")[:, 0]
    if type in REAL:
        info, part = ml_dtypes.finfo(dtype), count // 6
        edges = [
            0,
            1,
            0.5,
            2,
            2.5,
            3,
            300,
            7e4,
            3e9,
            1e19,
            np.inf,
            info.max,
            info.tiny,
            info.smallest_subnormal,
            np.nan,
        ]
        values = [*edges, *(-float(edge) for edge in edges[:-1]), *rng.uniform(-1, 1, part), *rng.uniform(0, 9, part)]
        values += list(rng.normal(size=part) * 2.0 ** rng.integers(info.minexp - 4, info.maxexp - 2, part))
        with np.errstate(all="ignore"):
            values = np.array([*values, *rng.normal(size=count - len(values)) * 20], np.float64).astype(dtype)
    else:
        top = 1 << 8 * dtype.itemsize - 1
        edges = [0, 0, 1, -1, -1, 2, 7, 31, 32, 33, 63, 64, 65, top, top, top - 1, 0x80807F7F, 0x7FFF8000, 1 << 32]
        values = [*edges, *rng.integers(-40, 40, count // 4).tolist()]
        values += rng.integers(0, 2**64, count - len(values), np.uint64).tolist()
        values = np.array([value % (2 * top) for value in values], f"u{dtype.itemsize}")
    return rng.permutation(values.view(f"u{dtype.itemsize}"))


def inputs(row, count=COUNT):
    """The bits of each of four arguments. The first few threads have the same value for all of one type."""
    rng, bits = np.random.default_rng(zlib.crc32(name_of(row).encode())), np.zeros((4, count), np.uint64)
    for place, type in enumerate(row.types):
        bits[place] = _samples(rng, type, count)
        if type == row.types[0]:
            bits[place, :4] = bits[0, :4]
    if re.match(ORDERS, row.text.partition("(")[0]):
        bits[0] %= 12
    return bits


def job(listed, count=COUNT):
    text = START
    for number, row in enumerate(listed):
        given = "".join(f"auto {'abcd'[n]} = in<{type}>(x + {4 * number + n} * blockDim.x); " for n, type in enumerate(row.types))  # fmt: skip
        text += f"    {{ {given}out<{row.result}>(y + {number} * blockDim.x, {row.text}); }}\n"
    args = [np.array([inputs(row, count) for row in listed]), np.zeros((len(listed), count), np.uint64)]
    return card.Job(
        listed[0].group, text + "}", (1, count), args, ("--use_fast_math",) * (listed[0].group == "fast_math")
    )


def _groups():
    return [list(listed) for _, listed in itertools.groupby(rows(), lambda row: row.group)]


def jobs(count=COUNT):
    return [job(listed, count) for listed in _groups()]


def record(keep, count=COUNT):
    results, _ = card.run(listed := jobs(count))
    arrays = {job.name: np.frombuffer(result["buffers"][1], np.uint64).reshape(-1, count) for job, result in zip(listed, results, strict=True)}  # fmt: skip
    return [dict(name=name_of(row), **row._asdict()) for listed in _groups() for row in listed], arrays
