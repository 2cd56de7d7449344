"""`cuda.reduce`."""

from __future__ import annotations

from typing import Any

import numpy as np

from nbgpu.api.numba import memory, transfers
from nbgpu.api.numba.arrays import DeviceNDArray
from nbgpu.api.numba.functions import FunctionModule
from nbgpu.api.numba.kernel import PythonKernel
from nbgpu.errors import ArgumentError
from nbgpu.frontends.numba import patterns
from nbgpu.frontends.numba.standin import Jitted
from nbgpu.runtime import mapped


class Reduce:
    """Makes of a function of two values one that combines all of an array's, in any order."""

    def __init__(self, functor: Any) -> None:
        combine = functor if isinstance(functor, Jitted) else Jitted(functor)
        self._kernel = PythonKernel(FunctionModule(combine.py_func), patterns.reduction(combine), shown=combine.py_func)

    def __call__(self, arr: Any, size: int | None = None, res: Any = None, init: Any = 0, stream: Any = 0) -> Any:
        """Of the first `size` elements and `init`. The result goes into `res[0]` if that is given."""
        values = vector(arr)[:size]
        initial = values.dtype.type(init)
        total = DeviceNDArray._over(self._total(values, initial, stream)) if values.size else np.array([initial])
        if res is None:
            return total[0]
        memory.as_cuda_array(res)[:1].copy_to_device(total, stream)
        return None

    def _total(self, values: Any, initial: Any, stream: Any) -> Any:
        """An array of one element on the device. `initial` may be None."""
        while True:
            blocks = min(-(-len(values) // patterns.BLOCK), patterns.BLOCK)
            partials, is_last = mapped.empty(blocks, values.dtype), blocks == 1
            extra = (values.dtype.type(0), False) if initial is None else (initial, is_last)
            self._kernel[blocks, patterns.BLOCK, stream, 0](values, partials, *extra)
            if is_last:
                return partials
            values = partials


def vector(given: Any) -> Any:
    values, _ = transfers.source_of(given)
    if values.ndim != 1:
        raise ArgumentError(f"a reduction wants a 1D array, but got one of shape {values.shape}", "use `.ravel()`")
    return values
