"""Allocations and copies of device values, with Numba's rules for layouts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from nbgpu.api.numba import rules
from nbgpu.backends.device import HostArray
from nbgpu.errors import ArgumentError
from nbgpu.runtime import foreign, mapped
from nbgpu.runtime.commands import Direction


def span(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> int:
    """The bytes from the lowest element to the end of the highest."""
    return all(shape) * (itemsize + sum((size - 1) * abs(stride) for size, stride in zip(shape, strides, strict=True)))


def allocate(shape: Any, dtype: Any, strides: Any = None, order: Any = "C") -> HostArray:
    sizes = tuple(shape) if np.iterable(shape) else (shape,)
    if not all(hasattr(size, "__index__") for size in sizes):
        help = "divide with `//`, or convert with `int(...)`"
        raise ArgumentError(f"a shape is an integer or a tuple of integers, but got {shape!r}", help)
    if order not in ("C", "F") or any(size < 0 for size in sizes):
        raise rules.ArrayError(f"there is no array of shape {shape!r} in the order {order!r}")
    dtype = np.dtype(dtype)
    if strides is None or not sizes:
        return mapped.empty(sizes, dtype, order)
    steps = tuple(strides) if np.iterable(strides) else (strides,)
    if len(steps) != len(sizes):
        raise rules.ArrayError(f"the strides {strides!r} do not go with the shape {shape!r}")
    count = -(-span(sizes, steps, dtype.itemsize) // dtype.itemsize)
    return np.ndarray(sizes, dtype, mapped.empty(count, dtype).view(np.uint8), strides=steps)


def as_array(record: Any) -> Any:
    """A record of a NumPy array, as an array that shares its memory."""
    return record[...]


def source_of(value: Any) -> tuple[HostArray, Direction]:
    """What a copy to the device reads."""
    values = mapped.view_of(value) if not hasattr(value, "dtype") else None
    values = foreign.as_numpy(value) if values is None else values
    return values, "within the device" if mapped.holds(values) else "to the device"


def check_contiguous(values: HostArray, role: str) -> None:
    """An axis that broadcasting has made does not count."""
    core = values[(*(slice(None) if stride else slice(1) for stride in values.strides), ...)]
    if not (core.flags.c_contiguous or core.flags.f_contiguous):
        help = "use `np.ascontiguousarray` on the host; on the device, assign to a slice: `a[:, 0] = b`"
        rules.refuse(
            f"{role} is a non-contiguous array, and a copy moves one stretch of memory", help, rules.ArrayError
        )


def upload(target: HostArray, given: Any, stream: Any) -> None:
    source, direction = source_of(given)
    _check_alike(target, source)
    check_contiguous(target, "the target")
    if direction == "within the device":
        check_contiguous(source, "the source")
        _check_order(target, source)
    mapped.copy(target, source.reshape(target.shape), direction, stream)


def download(source: HostArray, given: Any, stream: Any) -> Any:
    if given is None:
        target = np.empty_like(source)
    else:
        host = foreign.on_host(as_array(given) if isinstance(given, np.void) else given)
        if host is None or host.write_back or isinstance(given, mapped.Mapped):
            raise ArgumentError(f"`copy_to_host` wants a NumPy array to fill, but got a {type(given).__name__}")
        _check_alike(source, target := host.array)
        _check_order(source, target)
    mapped.copy(target, source.reshape(target.shape), "to the host", stream)
    return target if given is None else given


def _check_alike(ours: HostArray, theirs: HostArray) -> None:
    if ours.dtype != theirs.dtype:
        message = f"incompatible dtype: the device array is of {ours.dtype}, and the other of {theirs.dtype}"
        raise ArgumentError(message, "a copy converts nothing: use `.astype(...)` on the host")
    if ours.squeeze().shape != theirs.squeeze().shape:
        raise rules.ArrayError(f"incompatible shape: the device array has {ours.shape}, and the other {theirs.shape}")


def _check_order(ours: HostArray, theirs: HostArray) -> None:
    if ours.size and ours.squeeze().strides != theirs.squeeze().strides:
        message = f"incompatible strides: the device array has {ours.strides}, and the other {theirs.strides}"
        rules.refuse(
            message, "make both arrays in the same order, or let `copy_to_host()` make its own", rules.ArrayError
        )
