"""From a Python kernel's arguments to their kinds, and to the flat parameters that a device sees."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nbgpu.api.numba import argument_types
from nbgpu.backends.device import HostArray
from nbgpu.frontends.numba import standin
from nbgpu.frontends.numba.instance import Kind
from nbgpu.runtime import foreign, mapped
from nbgpu.runtime.arrays import DeviceArray
from nbgpu.runtime.mapped import Mapped

_NUMBERS: dict[type, Kind] = {
    type: Kind(np.dtype(type)) for type in (bool, float, np.int32, np.uint32, np.int64, np.float32, np.float64)
}
_INTEGER = _NUMBERS[np.int64]
_ARRAYS: dict[tuple[object, ...], tuple[Kind, tuple[int, ...], tuple[int, ...]]] = {}
"""By dtype and shape: the kind of an array in C order, and the words before and after its pointer."""
_MOST_KEPT = 1024


class InOut:
    """Says of a host array that a kernel reads and writes it. nbgpu finds that out by itself."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Out(InOut):
    """The kernel only writes it."""


class In(InOut):
    """It is not copied back, whatever the kernel does."""


def add(words: list[Any], name: str, value: Any, has_strides: bool) -> Kind:
    """Appends to `words`. Without `has_strides` every array goes packed in C order."""
    kind = _INTEGER if value.__class__ is int and value < 2**63 else _NUMBERS.get(value.__class__)
    if kind is not None:
        words.append(value)
        return kind
    like = value._values if isinstance(value, Mapped) else value
    if isinstance(like, DeviceArray) or (isinstance(like, np.ndarray) and like.ndim and like.flags.c_contiguous):
        kind, before, after = _ARRAYS.get((like.dtype, like.shape)) or _packed(name, like)
        words += (*before, value, *after)
        return kind
    return _add_other(words, name, value, has_strides)


def _packed(name: str, value: Any) -> tuple[Kind, tuple[int, ...], tuple[int, ...]]:
    kind, shape = argument_types.of_value(name, value), tuple(value.shape)
    size = np.dtype(kind.dtype).itemsize
    strides = (size * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    if len(_ARRAYS) > _MOST_KEPT:
        _ARRAYS.clear()
    _ARRAYS[kind.dtype, shape] = found = kind, (0, 0, math.prod(shape), size), (*shape, *strides)
    return found


def _add_other(words: list[Any], name: str, value: Any, has_strides: bool) -> Kind:
    if isinstance(value, InOut):
        is_copied = isinstance(value, In) and isinstance(value.value, np.ndarray | np.void)
        return add(words, name, value.value.copy() if is_copied else value.value, has_strides)
    if isinstance(value, tuple):
        members = tuple(add(words, f"{name}[{at}]", member, has_strides) for at, member in enumerate(value))
        return Kind(None, None, members, value.__class__ if hasattr(value, "_fields") else None)
    if not hasattr(value, "dtype") and hasattr(value, "__cuda_array_interface__"):
        value = mapped.view_of(value)
    kind = argument_types.of_value(name, value)
    if kind.rank is None:
        words += _of_number(value, np.dtype(kind.dtype))
        return kind
    if has_strides and (array := _with_own_strides(value)) is not None:
        words += (0, 0, array.size, array.itemsize, _extent(array), *array.shape, *array.strides)
        return kind._replace(layout="F" if array.flags.f_contiguous else "A")
    _, before, after = _packed(name, value)
    words += (*before, value, *after)
    return kind


def _of_number(value: Any, dtype: np.dtype[Any]) -> list[Any]:
    if dtype.names:  # A record goes by its address.
        return [value if isinstance(value, Mapped) else value[...]]
    if dtype.kind in "mM":
        return [value.view(np.int64)]
    return [value.real, value.imag] if dtype.kind == "c" else [value]


def _with_own_strides(value: Any) -> HostArray | None:
    """An array that is not in C order, and that a kernel on a GPU would walk as it is. The profiler must see that."""
    is_near = isinstance(value, Mapped | np.ndarray) or (hasattr(value, "is_contiguous") and not value.is_contiguous())
    host = foreign.on_host(value) if is_near else None
    if host is None or host.write_back or (array := host.array).flags.c_contiguous:
        return None
    if not mapped.holds(array):
        return array if array.flags.f_contiguous and standin.is_installed() else None
    is_plain = array.flags.writeable and all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)
    return array if is_plain else None


def _extent(array: HostArray) -> HostArray:
    """From its first element to its last."""
    if array.flags.f_contiguous:
        return array.ravel("F")
    last = sum((size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True))
    return mapped.at(array.ctypes.data)[: last + array.itemsize].view(array.dtype)


def with_complex(kind: Kind, value: Any) -> Any:
    """A real number for a complex parameter needs a second word."""
    if kind.dtype is None:
        return tuple(map(with_complex, kind.members, value))
    return complex(value) if kind.rank is None and kind.dtype.kind == "c" else value
