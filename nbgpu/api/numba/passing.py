"""From a Python kernel's arguments to their kinds, and to the flat parameters that a device sees."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from nbgpu.api.numba import argument_types, transfers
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
_ARRAYS: dict[tuple[object, int], Kind] = {}
"""Those in C order, by dtype and rank."""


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
    if (isinstance(like, np.ndarray) and like.ndim and like.flags.c_contiguous) or isinstance(like, DeviceArray):
        key = like.dtype, like.ndim
        words.append(value)
        words += like.shape
        return _ARRAYS.get(key) or _ARRAYS.setdefault(key, argument_types.of_value(name, like))
    return _add_other(words, name, value, has_strides)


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
        words += (_extent(array), *array.shape, *array.strides)
        return kind._replace(layout="F" if array.flags.f_contiguous else "A")
    words += (value, *value.shape)
    return kind


def _of_number(value: Any, dtype: np.dtype[Any]) -> list[Any]:
    if dtype.names:  # A record goes by its address.
        return [value if isinstance(value, Mapped) else transfers.as_array(value)]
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


def converted(kind: Kind, given: Kind, words: Iterator[Any], in_full: bool) -> Iterator[Any]:
    """From the words of a `given` kind to those of a parameter, `in_full` as Numba's CUDA target has them."""
    if kind.dtype is None:
        for member, own in zip(kind.members, given.members, strict=True):
            yield from converted(member, own, words, in_full)
    elif kind.rank is None:
        yield next(words)
        if kind.dtype.kind == "c":
            yield next(words) if np.dtype(given.dtype).kind == "c" else 0.0
    else:
        array, size = next(words), kind.dtype.itemsize
        sizes = [next(words) for _ in range(kind.rank * (1 if kind.layout == "C" else 2))]
        strides = (size * math.prod(sizes[axis + 1 :]) for axis in range(kind.rank))
        yield from (0, 0, math.prod(sizes), size, array, *sizes, *strides) if in_full else (array, *sizes)
