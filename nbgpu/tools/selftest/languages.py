"""Cases for the compilers: one kernel in each language, which all but the device's own run through a port."""

from __future__ import annotations

import numpy as np

from nbgpu.errors import CompileError
from nbgpu.frontends.languages import TITLES
from nbgpu.runtime.arrays import local
from nbgpu.tools.selftest.bench import KERNELS, Bench, Differs, NotApplicable, expect


def templates(bench: Bench) -> None:
    repeat, x = bench.kernel("templates.cu"), bench.integers(32)
    repeat[1, 32](deduced := x.astype(np.float32), 2)
    expect("an instance that the call chose", deduced, 4 * x + 3)
    repeat.specialize("long long", 5)[1, 32](named := x.astype(np.int64), 2**20)
    expect("an instance that was named", named, (x.astype(np.int64) * 2**20 + 5) * 2**20 + 5)


def compile_errors(bench: Bench) -> None:
    language = bench.device.spec.languages[0]
    file = "mistake.cl" if language == "opencl" else "mistake.cu"
    line = (KERNELS / file).read_text("utf-8").partition("undeclared")[0].count("\n") + 1
    try:
        bench.module(file, language)
    except CompileError as error:
        if error.diagnostics[0].line != line or "undeclared" not in error.diagnostics[0].message:
            raise Differs(f"`undeclared` is on line {line}, but the error is this: {error}") from None
    else:
        raise Differs("a kernel with an undeclared name was compiled")


def _dialect(bench: Bench, language: str, suffix: str, *more: object) -> str:
    x, out = bench.integers(4 * bench.threads, 3, dtype=np.float32), np.zeros(4 * bench.threads, np.float32)
    bench.kernel(f"dialect.{suffix}", spot_check=True)[4, bench.threads](x, out, *more)
    a, b, c = np.add(x, [1, 2, 3]).T
    expect("the result", out, (a * c - b).reshape(4, -1)[:, ::-1].ravel())
    own = bench.device.spec.languages
    return "" if language in own else f"ported to {TITLES[own[0]]}"


def cuda(bench: Bench) -> str:
    return _dialect(bench, "cuda", "cu")


def hip(bench: Bench) -> str:
    return _dialect(bench, "hip", "hip")


def opencl(bench: Bench) -> str:
    return _dialect(bench, "opencl", "cl", local(4 * bench.threads))


def python(bench: Bench) -> str:
    # The vendors' other devices list the language only to refuse it in their own words.
    if "numba" not in bench.device.spec.languages or bench.device.backend in ("hip", "opencl"):
        raise NotApplicable("Numba kernels run only on NVIDIA's GPUs and `cpu`")
    return _dialect(bench, "numba", "numba")
