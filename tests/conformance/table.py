from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

f16, f32, f64 = np.float16, np.float32, np.float64
i8, i16, i32, i64 = np.int8, np.int16, np.int32, np.int64
u8, u16, u32, u64 = np.uint8, np.uint16, np.uint32, np.uint64


@dataclass
class Run:
    """A launch of the kernel `k`. Arrays that `expect` does not name must come back unchanged."""

    configuration: tuple
    args: dict
    expect: dict
    rtol: float = 0.0
    atol: float = 0.0
    template: tuple = ()
    symbols: dict = field(default_factory=dict)
    stdout: str = ""

    def check(self, arrays, before):
        assert self.expect.keys() <= arrays.keys()
        for name, actual in arrays.items():
            wanted = np.asarray(self.expect.get(name, before[name]))
            if actual.dtype.kind in "fc" and (self.rtol or self.atol):
                np.testing.assert_allclose(actual, wanted, self.rtol, self.atol, err_msg=name)
            else:
                np.testing.assert_array_equal(actual, wanted.astype(actual.dtype), err_msg=name)


@dataclass(frozen=True)
class Case:
    name: str
    language: str
    source: str
    prepare: Callable
    """From a random generator and the warp size to a Run."""

    def __str__(self):
        return f"{self.language}-{self.name}"


CASES = []

_HIP_SPELLINGS = {
    "<cuda_fp16.h>": "<hip/hip_fp16.h>",
    "<cuda_bf16.h>": "<hip/hip_bf16.h>",
    "<cooperative_groups.h>": "<hip/hip_cooperative_groups.h>",
    "__nv_bfloat16": "__hip_bfloat16",
    "_sync(0xffffffff": "_sync(__activemask()",
}


def case(languages, source):
    """Adds a kernel to the table. One for "cuda hip" is written as CUDA, and respelled for HIP."""

    def add(prepare):
        for language in languages.split():
            text = source
            for cuda, hip in _HIP_SPELLINGS.items() if language == "hip" else ():
                text = text.replace(cuda, hip)
            CASES.append(Case(prepare.__name__, language, text, prepare))
        return prepare

    return add


def formulas(language, dtype, c_type, inputs, rows, prelude="", rtol=0.0, atol=0.0):
    """Adds a kernel that works out each expression in `rows`, whose values are their oracles.

    `inputs` gives the arrays for the variables that the expressions use; results are cast to `c_type`.
    """
    space, index, marker = (
        ("__global ", "get_global_id(0)", "__kernel") if language == "opencl" else ("", "threadIdx.x", "__global__")
    )
    names = {
        "float32": "float",
        "float64": "double",
        "int32": "int",
        "uint32": "unsigned",
        "int64": "long",
        "uint64": "unsigned long",
    }

    def add(name):
        sample = inputs(np.random.default_rng(0))
        count = len(next(iter(sample.values())))
        parameters = "".join(f"{space}const {names[array.dtype.name]}* {key}s, " for key, array in sample.items())
        loads = "".join(f"    {names[array.dtype.name]} {key} = {key}s[i];\n" for key, array in sample.items())
        stores = "".join(f"    out[{row * count} + i] = ({c_type})({text});\n" for row, text in enumerate(rows))
        source = (
            f"{prelude}\n{marker} void k({parameters}{space}{c_type}* out) {{\n    int i = {index};\n{loads}{stores}}}"
        )

        def prepare(rng, warp):
            values = inputs(rng)
            with np.errstate(all="ignore"):
                wanted = np.array(
                    [np.broadcast_to(np.asarray(oracle(**values)).astype(dtype), count) for oracle in rows.values()]
                )
            args = {f"{key}s": array for key, array in values.items()} | {"out": np.zeros(wanted.shape, dtype)}
            return Run((1, count), args, {"out": wanted}, rtol, atol)

        prepare.__name__ = name
        case(language, source)(prepare)

    return add
