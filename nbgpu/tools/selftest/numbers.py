"""Cases for arithmetic. All but the maths functions have one right answer, which is NumPy's."""

from __future__ import annotations

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.tools.selftest.bench import Bench, Differs, NotApplicable, expect
from nbgpu.tools.selftest.threads import require_nvidia

# The most ULP that OpenCL allows, which is the most that any of the languages does.
_MOST_ERROR = {"x / y": 2.5, "sqrt": 3, "sin": 4, "cos": 4, "exp": 3, "log": 3, "tanh": 5, "pow": 16}
_ROUNDED_IN_CUDA = {"x / y": 0.5, "sqrt": 0.5}


def half(bench: Bench) -> None:
    x, y = bench.random.uniform(1, 100, (2, bench.threads)).astype(np.float32)
    y, factor, out = y.astype(np.float16), np.float16(-1.7), np.zeros((bench.threads, 3), np.float16)
    bench.kernel("half.cu")[1, bench.threads](x, y, factor, out)
    expect("`__float2half`", out[:, 0], x.astype(np.float16))
    expect("`__hadd`", out[:, 1], x.astype(np.float16) + y)
    expect("`__hmul`", out[:, 2], y * factor)


def doubles(bench: Bench) -> None:
    if not bench.device.has_doubles:
        raise NotApplicable("it has no doubles")
    x, out = bench.random.uniform(1, 1e100, bench.threads), np.zeros((bench.threads, 3))
    bench.kernel("doubles.cu")[1, bench.threads](x, np.pi, out)
    expect("a quotient", out[:, 0], x / np.pi)
    expect("`sqrt`", out[:, 1], np.sqrt(x))
    expect("`x * 0.1`", out[:, 2], x * 0.1)


def _multiply_add(bench: Bench, x: HostArray, y: HostArray, z: HostArray) -> HostArray:
    bench.kernel("rounding.cu", fma=False)[1, len(x)](x, y, z, out := np.ones_like(x))
    return out


def denormals(bench: Bench) -> None:
    """By their bits, as a library in this process may have told the processor to flush them."""
    bits = bench.integers(32, dtype=np.uint32)
    tiny = bits.view(np.float32)
    found = _multiply_add(bench, tiny, np.full(32, 2, np.float32), tiny).view(np.uint32)
    if bench.device.backend == "opencl" and not found.any():
        raise NotApplicable("it flushes them to zero, as OpenCL allows")
    expect("the bits of `x * 2 + x`", found, 3 * bits)


def no_fma(bench: Bench) -> None:
    x, y = bench.random.uniform(1, 2, (2, 32)).astype(np.float32)
    expect("`x * y + z`, where z is minus the rounded product", _multiply_add(bench, x, y, -(x * y)), 0)


def maths(bench: Bench) -> str:
    n = 64 * bench.threads
    x, y = (bench.random.uniform(low, high, n).astype(np.float32) for low, high in ((0.01, 100), (-8, 8)))
    bench.kernel("maths.cu")[64, bench.threads](x, y, out := np.zeros((len(_MOST_ERROR), n), np.float32), n)
    a, b = x.astype(np.float64), y.astype(np.float64)
    exact = np.stack([a / b, np.sqrt(a), np.sin(a), np.cos(a), np.exp(b), np.log(a), np.tanh(b), a**b])
    errors = np.abs(out - exact) / np.spacing(np.abs(exact).astype(np.float32))
    limits = _MOST_ERROR | (_ROUNDED_IN_CUDA if "cuda" in bench.device.spec.languages else {})
    worst, beyond = [], []
    for row, (name, limit) in enumerate(limits.items()):
        error = errors[row, at := errors[row].argmax()]
        worst.append(f"{name} {error:.1f}")
        if not error <= limit:
            values = f"with x = {x[at]!s} and y = {y[at]!s} it is {out[row, at]!s}, and should be {exact[row, at]:.9g}"
            beyond.append(f"`{name}` is off by {error:.3g} ULP, where the limit is {limit}\n  {values}")
    if beyond:
        raise Differs("\n".join(beyond))
    return f"worst ULP: {', '.join(worst)}"


def tensor_cores(bench: Bench) -> None:
    require_nvidia(bench, 70)
    a, b = bench.integers(2, 16, 16) % 16
    c = np.zeros((16, 16), np.float32)
    bench.kernel("tensor_cores.cu")[1, 32](a.astype(np.float16), b.astype(np.float16), c)
    expect("a product by wmma", c, a @ b)
