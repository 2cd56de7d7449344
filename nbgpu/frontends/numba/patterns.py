"""Kernels of our own around a user's function: for a ufunc, and for a reduction. A fault shows the user's line."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nbgpu.frontends.numba.standin import Jitted, Name

BLOCK = 128
_cuda = Name("", {})


def for_each(core: Jitted, names: Sequence[str], indexed: Sequence[bool], rank: int, stores: bool) -> Jitted:
    """A thread for each place in the first `rank` axes of the last array, which all that are `indexed` have too.

    If it `stores`, that array takes the result of `core`. Otherwise it is the last argument of `core`.
    """
    last, place = names[-1], ", ".join(f"_at{axis}" for axis in range(rank))
    items = [f"{name}[{place}]" if is_array else name for name, is_array in zip(names, indexed, strict=True)]
    rows = [
        f"def kernel({', '.join(names)}):",
        "_at0 = _cuda.grid(1)",
        *(f"_at0, _at{axis} = divmod(_at0, {last}.shape[{axis}])" for axis in range(rank - 1, 0, -1)),
        f"if _at0 < {last}.shape[0]:",
        f"    {items[-1]} = _core({', '.join(items[:-1])})" if stores else f"    _core({', '.join(items)})",
    ]
    namespace: dict[str, Any] = {"_cuda": _cuda, "_core": core}
    exec("\n    ".join(rows), namespace)
    return Jitted(namespace["kernel"])


def reduction(combine: Jitted) -> Jitted:
    """Each block leaves one value. Every block must have an element to start with."""

    def kernel(values: Any, partials: Any, initial: Any, has_initial: Any) -> None:
        tree = _cuda.shared.array(BLOCK, values.dtype)
        own, start = _cuda.threadIdx.x, _cuda.grid(1)
        count = min(BLOCK, len(values) - _cuda.blockIdx.x * BLOCK)
        if own < count:
            tree[own] = values[start]
            for index in range(start + _cuda.gridsize(1), len(values), _cuda.gridsize(1)):
                tree[own] = combine(tree[own], values[index])
        half = BLOCK // 2
        while half:
            _cuda.syncthreads()
            if own < half and own + half < count:
                tree[own] = combine(tree[own], tree[own + half])
            half //= 2
        if own == 0:
            if has_initial:
                tree[0] = combine(tree[0], initial)
            partials[_cuda.blockIdx.x] = tree[0]

    return Jitted(kernel)
