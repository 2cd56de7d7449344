"""NumPy arrays that lie in the cpu device's memory, for the stand-ins of other libraries.

NumPy gives them views and arithmetic, and a kernel on `cpu` uses them where they are. They never move: another device
gets a copy for each launch, as of any NumPy array.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from nbgpu.backends import footprints
from nbgpu.backends.device import Buffer, Device, HostArray
from nbgpu.backends.footprints import Footprint, Use
from nbgpu.errors import ArgumentError
from nbgpu.runtime import context, pinned
from nbgpu.runtime.commands import Copy, Direction, Download, Upload
from nbgpu.runtime.ordering import work
from nbgpu.runtime.storage import Storage
from nbgpu.runtime.streams import Stream, checked_stream, default_stream

Order = Literal["C", "F"]


class MappedStorage(Storage):
    """The base of its NumPy arrays, which keep it alive."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], zeroed: bool) -> None:
        super().__init__(context.find_device("cpu"), shape, dtype, zeroed)
        self.here: int = self.buffer.allocation.here  # type: ignore[attr-defined]
        """Its address in this process. A kernel has another."""
        self.__array_interface__ = {"shape": (self.nbytes,), "typestr": "|u1", "data": (self.here, False), "version": 3}
        _by_start[self.here] = _by_start[self.buffer.address] = self


_by_start: weakref.WeakValueDictionary[int, MappedStorage] = weakref.WeakValueDictionary()
"""Under both of their addresses."""


class Mapped:
    """Another library's device array. Any kernel takes it."""

    _values: HostArray
    _passed_as: tuple[Any, ...] = (None,) * 5
    """The type of the parameter that it was last used in place for, and what that launch made of it."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._values.shape)

    @property
    def dtype(self) -> Any:
        return self._values.dtype

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if context.current_device().memory.is_shared:  # A library that has a real GPU would follow the address there.
            raise AttributeError("this array is in the cpu device's memory, and not in a GPU's")
        return interface(self._values)


def interface(values: HostArray) -> dict[str, Any]:
    """The `__cuda_array_interface__` of mapped values."""
    data = address_of(values) if values.size else 0, not values.flags.writeable
    return values.__array_interface__ | {"data": data, "stream": None, "version": 3}


def order_of(values: HostArray, order: str | None = "K") -> Order:
    """NumPy's four orders, as the two that an allocation has."""
    letter = (order or "K").upper()
    return "F" if letter == "F" or (letter in "KA" and values.flags.fnc) else "C"


def empty(shape: Any, dtype: Any, order: Order = "C", zeroed: bool = False) -> HostArray:
    """Unless it is `zeroed`, the checker takes it for unwritten."""
    storage, values = _allocate(shape, dtype, order, zeroed)
    storage.on(storage.device)
    return values


def of(
    values: HostArray, order: Order = "C", direction: Direction | None = None, stream: Stream | None = None
) -> HostArray:
    """A copy. With a direction, the history shows it."""
    storage, target = _allocate(values.shape, values.dtype, order, zeroed=False)
    storage.is_unwritten = False
    copy(target, values, direction, stream)
    return target


def _allocate(shape: Any, dtype: Any, order: Order, zeroed: bool) -> tuple[MappedStorage, HostArray]:
    like = np.empty(0, dtype)
    if like.dtype.hasobject:
        raise ArgumentError("a device cannot hold Python objects", "use a numeric or a structured dtype")
    sizes = np.broadcast_shapes(shape) + like.shape[1:]  # NumPy checks it.
    storage = MappedStorage(sizes, like.dtype, zeroed)
    return storage, np.ndarray(sizes, like.dtype, np.asarray(storage), order=order)


def storage_of(values: HostArray) -> MappedStorage | None:
    base: Any = values
    while isinstance(base, np.ndarray):
        base = base.base
    if base is None or isinstance(base, MappedStorage):
        return base
    return _containing(values.ctypes.data)  # It has been through another library, as a tensor's has.


def _containing(address: int) -> MappedStorage | None:
    return _by_start.get(address) or next(
        (storage for start, storage in list(_by_start.items()) if start <= address < start + storage.nbytes), None
    )


def holds(values: HostArray) -> bool:
    return storage_of(values) is not None


def address_of(values: HostArray) -> int:
    """Of the first element, as a kernel on `cpu` sees it."""
    storage = storage_of(values)
    assert storage
    return storage.buffer.address + values.ctypes.data - storage.here


def buffer_on(device: Device, values: HostArray) -> Buffer | None:
    """None unless a kernel on `device` can use them where they are."""
    flags = values.flags
    storage = storage_of(values) if _by_start and flags.c_contiguous and flags.writeable and values.size else None
    if storage is None or storage.device.memory is not device.memory:
        return None
    return storage.buffer.view(values.ctypes.data - storage.here, values.nbytes)


def at(address: int) -> HostArray:
    """The bytes from an address, a kernel's or this process's, to the end of its allocation."""
    if (storage := _containing(address)) is None:
        raise ArgumentError(
            f"{address:#x} is not an address in device memory", "the array that it came from may have been freed"
        )
    start = storage.here if 0 <= address - storage.here <= storage.nbytes else storage.buffer.address
    return np.asarray(storage)[address - start :]


def view_of(value: Any) -> HostArray | None:
    """The memory behind a `__cuda_array_interface__`, or None if `value` has none."""
    if isinstance(value, Mapped):
        return value._values
    found = None if isinstance(value, np.ndarray) else getattr(value, "__cuda_array_interface__", None)
    return None if found is None else from_interface(found)


def from_interface(found: dict[str, Any]) -> HostArray:
    descr = found.get("descr") or [("", found["typestr"])]
    dtype = np.lib.format.descr_to_dtype(descr) if any(field[0] for field in descr) else np.dtype(found["typestr"])
    if not math.prod(found["shape"]):
        return empty(found["shape"], dtype)
    rest = at(found["data"][0])
    whole = np.asarray(storage_of(rest))  # A stride may be negative.
    return np.ndarray(found["shape"], dtype, whole, whole.size - rest.size, found.get("strides"))


def footprints_of(use: Use, arrays: Iterable[HostArray]) -> list[Footprint]:
    """Of those that are mapped or pinned."""
    found = []
    for values in arrays:
        if (storage := storage_of(values)) and context.current().order.watches(storage.device.memory):
            first, layout = values.ctypes.data - storage.here, (values.shape, values.strides, values.itemsize)
            found.append(footprints.strided(use, storage.buffer.address, first, *layout))
        elif pinned.holds(values):
            found.append(pinned.footprint(use, values))
    return found


class _Transfer(Copy):
    """One that no `Upload` or `Download` can do: with strides on the device's side, or within the device."""

    def __init__(self, device: Device, target: HostArray, source: HostArray, direction: Direction | None) -> None:
        super().__init__(device, target.nbytes, direction)
        self.target, self.source = target, source

    def transfer(self) -> None:
        np.copyto(self.target, self.source, casting="no")


def copy(
    target: HostArray, source: HostArray, direction: Direction | None, stream: Stream | None = None, waits: bool = False
) -> None:
    """Both have the same dtype. With a direction, the history shows it.

    With a stream it is CUDA's asynchronous copy, unless it `waits`; and without one the synchronous.
    """
    device, stream = context.find_device("cpu"), checked_stream(stream)
    target, source = np.asarray(target), np.asarray(source)
    assert target.dtype == source.dtype
    command: Copy
    if direction == "to the device" and source.shape == target.shape and (buffer := buffer_on(device, target)):
        command = Upload(device, buffer, source, logged=True)
    elif direction == "to the host" and source.shape == target.shape and (buffer := buffer_on(device, source)):
        command = Download(device, buffer, target, logged=True)
    else:
        command = _Transfer(device, target, source, direction)
    is_pageable = direction != "within the device" and not _is_shared(target if direction == "to the host" else source)
    command.hold = work.WAITS if waits else work.hold_of_copy(command.engine, is_pageable, stream is not None)
    _submit(command, stream, target, source)


def fill(target: HostArray, element: HostArray, stream: Stream | None = None) -> None:
    command = _Transfer(context.find_device("cpu"), target, element, None)
    command.engine = "copy"
    _submit(command, checked_stream(stream), target, element)


def _is_shared(values: HostArray) -> bool:
    return pinned.holds(values) or (context.current().order.is_needed and holds(values))


def _submit(command: Copy, stream: Stream | None, target: HostArray, source: HostArray) -> None:
    stream = stream or default_stream(command.device, waits=False)
    if command.engine and stream._order.is_needed:
        command.footprints = footprints_of(Use.WRITE, [target]) + footprints_of(Use.READ, [source])
    stream.submit(command)
