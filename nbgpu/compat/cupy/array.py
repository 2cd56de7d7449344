"""`cupy.ndarray`, and the ways between it and the host."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.backends.footprints import Use
from nbgpu.compat import arrays, raw_arguments
from nbgpu.compat.cupy import cuda, memory
from nbgpu.errors import ArgumentError
from nbgpu.runtime import context, mapped, operations

_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul lshift rshift and or xor"
_OPERATORS = [
    *(f"{form}{name}" for name in _ARITHMETIC.split() for form in ("", "r", "i")),
    *("divmod", "rdivmod", "neg", "pos", "abs", "invert", "lt", "le", "eq", "ne", "gt", "ge"),
]
_METHODS = """all any argmax argmin argpartition argsort astype choose clip compress conj conjugate copy cumprod cumsum
diagonal dot fill flatten max mean min nonzero partition prod ravel reshape round searchsorted sort squeeze std sum
swapaxes trace transpose var view"""
_METHODS_THAT_TAKE_HOST = "put repeat take"
_METHODS_FOR_THE_HOST = "item tolist tobytes tofile __int__ __float__ __complex__ __index__ __format__ __dlpack__"


class ndarray(arrays.Array):
    """An array in the cpu device's memory."""

    _stands_for, _upload = "cupy.ndarray", "`cupy.asarray`"

    def __init__(
        self, shape: Any, dtype: Any = float, memptr: Any = None, strides: Any = None, order: Any = "C"
    ) -> None:
        if memptr is None:
            self._values = self._empty(shape, dtype, order)._values
        else:
            self._values = np.ndarray(shape, dtype, memptr._values, strides=strides, order=order)

    @classmethod
    def _allocated(cls, values: HostArray) -> HostArray:
        return memory.current_pool()._counted(values)

    @classmethod
    def _current_stream(cls) -> Any:
        return cuda.current_stream()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._values.shape)

    @shape.setter
    def shape(self, shape: Any) -> None:
        reshaped = self._values.reshape(shape)
        if not mapped.holds(reshaped):
            raise ArgumentError("this view cannot take that shape in place", "use `.reshape(...)`, which copies")
        self._values = reshaped

    @property
    def data(self) -> memory.MemoryPointer:
        return memory.MemoryPointer._to(raw_arguments.bytes_of(self._values))

    @property
    def device(self) -> cuda.Device:
        return cuda.Device(0)

    def get(self, stream: Any = None, order: str = "C", out: Any = None, blocking: bool = True) -> HostArray:
        if out is None:
            out = np.empty(self.shape, self.dtype, mapped.order_of(self._values, order))
        return self._download(self._alike("out", out), stream, blocking)

    def set(self, arr: HostArray, stream: Any = None) -> None:
        mapped.copy(self._values, self._alike("arr", arr), "to the device", stream or cuda.current_stream())

    def _alike(self, name: str, host: Any) -> HostArray:
        if not isinstance(host, np.ndarray):
            raise ArgumentError(f"`{name}` wants a NumPy array, but got a {type(host).__name__}")
        if (host.shape, host.dtype) != (self.shape, self.dtype):
            raise ArgumentError(
                f"`{name}` wants {self.dtype} of shape {self.shape}, but got {host.dtype} of shape {host.shape}"
            )
        return host

    def ptp(self, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
        return self._call(np.ptp, (self, axis, out, keepdims), {})

    def __setitem__(self, index: Any, value: Any) -> None:
        parts = index if isinstance(index, tuple) else (index,)
        is_scatter = any(isinstance(part, list | np.ndarray | mapped.Mapped) for part in parts)
        if isinstance(value, np.ndarray) and value.size > 1 and not is_scatter:
            raise self._host_array("__setitem__")
        self._call(np.ndarray.__setitem__, (self, index, value), {}, takes_host=True)

    def __dlpack_device__(self) -> Any:
        return self._values.__dlpack_device__()


def _on_the_host(name: str) -> Callable[..., Any]:
    return lambda self, *args, **named: getattr(self._fetched(name), name)(*args, **named)


def _operator(name: str) -> Callable[..., Any]:
    own = getattr(np.ndarray, name)

    @functools.wraps(own)
    def apply(*operands: Any) -> Any:
        if any(isinstance(operand, list | tuple | str | None) for operand in operands):
            return NotImplemented
        return ndarray._call(own, operands, {})

    return apply


for _name, _member in {
    **{f"__{name}__": _operator(f"__{name}__") for name in _OPERATORS},
    **{name: ndarray._wrapped(getattr(np.ndarray, name)) for name in _METHODS.split()},
    **{name: ndarray._wrapped(getattr(np.ndarray, name), True) for name in _METHODS_THAT_TAKE_HOST.split()},
    **{name: _on_the_host(name) for name in _METHODS_FOR_THE_HOST.split()},
    **{name: arrays.part(name) for name in ("T", "mT", "real", "imag")},
}.items():
    setattr(ndarray, _name, _member)


def array(
    obj: Any,
    dtype: Any = None,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
    *,
    blocking: bool = False,
) -> ndarray:
    resident = mapped.view_of(obj)
    given = _unwrapped(obj) if resident is None else resident
    values = np.asarray(given, dtype, order or "K")
    values = values.reshape((1,) * (ndmin - values.ndim) + values.shape) if ndmin > values.ndim else values
    if resident is None or not mapped.holds(values):
        return ndarray._copy_of(values, "to the device" if resident is None else None)
    if copy:
        copied: ndarray = ndarray._call(np.copy, (ndarray._over(values),), {})
        return copied
    return obj if values is resident and isinstance(obj, ndarray) else ndarray._over(values)


def _unwrapped(value: Any) -> Any:
    """NumPy reads a nested list itself, but for the device arrays in it."""
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if not isinstance(first, mapped.Mapped):
        return value
    return value._values if value is first else list(map(_unwrapped, value))


def asarray(
    a: Any, dtype: Any = None, order: Any = None, *, copy: bool | None = None, blocking: bool = False
) -> ndarray:
    return array(a, dtype, copy, order)


def asnumpy(a: Any, stream: Any = None, order: Any = "C", out: Any = None, *, blocking: bool = True) -> HostArray:
    if mapped.view_of(a) is not None:
        return asarray(a).get(stream, order, out, blocking)
    if out is None:
        return np.asarray(a, order=order)
    out[...] = a
    target: HostArray = out
    return target


def empty(shape: Any, dtype: Any = float, order: Any = "C") -> ndarray:
    return ndarray._empty(shape, dtype, order)


def zeros(shape: Any, dtype: Any = float, order: Any = "C") -> ndarray:
    result = ndarray._empty(shape, dtype, order, zeroed=True)
    if context.current().order.is_needed:
        result._submit(operations.Operation("zeros", mapped.footprints_of(Use.WRITE, [result._values]), 0.0))
    return result


def empty_like(prototype: Any, dtype: Any = None, order: Any = "K", subok: None = None, shape: Any = None) -> ndarray:
    like = prototype._values if isinstance(prototype, mapped.Mapped) else np.asarray(prototype)
    return empty(
        like.shape if shape is None else shape, like.dtype if dtype is None else dtype, mapped.order_of(like, order)
    )
