"""The functions of `numba.cuda` that Python has a way to write: those of `fp16`, and accesses with cache hints."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from nbgpu.frontends.numba import names
from nbgpu.frontends.numba.standin import Jitted, Name

_cuda = Name("", {})


@Jitted
def _load(array: Any, i: Any) -> Any:
    return array[i]


@Jitted
def _store(array: Any, i: Any, value: Any) -> None:
    array[i] = value


def _in_single(function: Any) -> Callable[[Any], Any]:
    return lambda x: _cuda.float16(function(np.float32(x)))


_HALVES: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "fma": lambda a, b, c: _cuda.fma(a, b, c),
    "neg": lambda a: -a,
    "abs": lambda a: abs(a),
    "eq": lambda a, b: a == b,
    "ne": lambda a, b: a < b or a > b,  # False for a NaN, unlike `!=`.
    "ge": lambda a, b: a >= b,
    "gt": lambda a, b: a > b,
    "le": lambda a, b: a <= b,
    "lt": lambda a, b: a < b,
    "max": lambda a, b: max(a, b),
    "min": lambda a, b: min(a, b),
    "rcp": _in_single(_cuda.libdevice.frcp_rn),
    **{
        name: _in_single(getattr(_cuda.libdevice, f"{name}f")) for name in (*names.HALF_MATHS, "exp10", "rsqrt", "rint")
    },
}
FUNCTIONS = {
    **dict.fromkeys(names.LOADS, _load),
    **dict.fromkeys(names.STORES, _store),
    **{f"fp16.h{name}": Jitted(function) for name, function in _HALVES.items()},
}
