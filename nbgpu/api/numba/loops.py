"""What ufuncs and generalised ufuncs share: one thread for each place in a broadcast shape."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy as np

from nbgpu.api.adapters import Partial
from nbgpu.api.numba import rules, transfers
from nbgpu.api.numba.arrays import DeviceNDArray
from nbgpu.api.numba.functions import FunctionModule
from nbgpu.api.numba.kernel import PythonKernel
from nbgpu.backends.device import HostArray
from nbgpu.errors import ArgumentError
from nbgpu.frontends.numba import patterns
from nbgpu.frontends.numba.standin import Jitted
from nbgpu.runtime import mapped
from nbgpu.runtime.arrays import DeviceArray


class Loop(Partial):
    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self.pyfunc: FunctionType = Jitted(function).py_func
        self.__name__, self.__doc__ = self.pyfunc.__name__, self.pyfunc.__doc__
        for name, value in options.items():
            if name != "nopython" and value:
                raise ArgumentError(f"a ufunc for the cuda target has no option `{name}`", "leave it out")
        self._module = FunctionModule(self.pyfunc)
        self._kernels: dict[tuple[object, ...], PythonKernel] = {}

    def _broadcast(self, shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
        try:
            return np.broadcast_shapes(*shapes)
        except ValueError:
            listed = ", ".join(map(str, shapes))
            raise rules.ArrayError(f"`{self.__name__}` cannot broadcast the shapes {listed} together") from None

    def _run(
        self, core: Jitted, shape: tuple[int, ...], args: Sequence[Any], ranks: Sequence[int], stream: Any
    ) -> None:
        """`args` are device values and numbers. The last `ranks` axes of each are those that `core` sees."""
        if not (count := math.prod(shape)):
            return
        indexed = tuple(isinstance(value, np.ndarray) for value in args)
        spread = [_spread(value, shape, rank) for value, rank in zip(args, ranks, strict=True)]
        # Most calls need only one axis, and so share one kernel whatever their shapes.
        is_flat = all(_has_one_step(value, len(shape)) for value in spread if isinstance(value, np.ndarray))
        if is_flat:
            spread = [_flattened(value, len(shape)) if isinstance(value, np.ndarray) else value for value in spread]
        key = core, indexed, 1 if is_flat else len(shape)
        if key not in self._kernels:
            names = list(core.parameters.parameters)
            stores = len(args) > len(names)
            names += ["out_" if "out" in names else "out"] * stores
            jitted = patterns.for_each(core, names, indexed, key[2], stores)
            self._kernels[key] = PythonKernel(self._module, jitted, shown=self.pyfunc)
        self._kernels[key].over(count, stream=stream)(*spread)

    def __repr__(self) -> str:
        return f"<Numba ufunc {self.__name__} for the cuda target>"


def operand(value: Any) -> HostArray:
    """As a NumPy array, which for a device array is its own memory."""
    return transfers.source_of(value)[0]


def on_device(values: HostArray) -> HostArray:
    return values if mapped.holds(values) else mapped.of(values, "C", "to the device")


def target_for(out: Any, shape: tuple[int, ...], dtype: Any) -> HostArray:
    """Where the kernel writes a result."""
    given = None if out is None else operand(out)
    if given is not None and given.shape != shape:
        raise rules.ArrayError(f"output shape mismatch: the result has the shape {shape}, and `out` has {given.shape}")
    return (
        given
        if given is not None and mapped.holds(given)
        else mapped.empty(shape, dtype if given is None else given.dtype)
    )


def deliver(target: HostArray, out: Any, stays: bool, stream: Any) -> Any:
    """A result `stays` on the device if some argument was there."""
    if out is None:
        return DeviceNDArray._over(target, stream) if stays else transfers.download(target, None, stream)
    if not mapped.holds(given := operand(out)):
        mapped.copy(given, target, "to the host", stream)
        if isinstance(out, DeviceArray):
            out.set(given)
    return out if isinstance(out, DeviceNDArray | DeviceArray | np.ndarray) else DeviceNDArray._over(given, stream)


def _spread(value: Any, shape: tuple[int, ...], rank: int) -> Any:
    if not isinstance(value, np.ndarray) or value.shape[: value.ndim - rank] == shape:
        return value
    inner = value.shape[value.ndim - rank :]
    view = np.broadcast_to(value if value.ndim - rank <= len(shape) else value.reshape(inner), shape + inner)
    view.flags.writeable = value.flags.writeable  # A read-only array would be passed as a copy.
    return view


def _has_one_step(values: HostArray, rank: int) -> bool:
    """Whether its first axes can be walked as one."""
    axes = [(size, stride) for size, stride in zip(values.shape[:rank], values.strides, strict=False) if size > 1]
    return all(outer == size * stride for (_, outer), (size, stride) in itertools.pairwise(axes))


def _flattened(values: HostArray, rank: int) -> HostArray:
    return values.reshape(math.prod(values.shape[:rank]), *values.shape[rank:])
