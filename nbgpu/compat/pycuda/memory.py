"""PyCUDA's untyped device memory, its copies, and the arguments that copy themselves."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from nbgpu.api import adapters
from nbgpu.backends.device import HostArray
from nbgpu.compat import raw_arguments
from nbgpu.compat.pycuda.contexts import LogicError, require_context
from nbgpu.errors import ArgumentError
from nbgpu.runtime import context, mapped, pinned, values, watched
from nbgpu.runtime.ordering.callers import PYCUDA

_PITCH = 512


class DeviceAllocation(raw_arguments.Pointer, adapters.Partial):
    _stands_for = "pycuda.driver.DeviceAllocation"

    def free(self) -> None:
        self._values  # noqa: B018
        vars(self).clear()

    def __getattr__(self, name: str) -> Any:
        if name == "_values":
            raise LogicError("this device memory has been freed", "allocate it again, or free it later")
        return super().__getattr__(name)

    def as_buffer(self, size: int, offset: int = 0) -> memoryview:
        return raw_arguments.first_bytes(self._values[offset:], size).data


def mem_alloc(bytes: int) -> DeviceAllocation:
    require_context()
    if not isinstance(bytes, int | np.integer) or bytes < 1:
        raise ArgumentError(f"`mem_alloc` wants a number of bytes above zero, but got {values.describe(bytes)}")
    return DeviceAllocation(mapped.empty(bytes, np.uint8))


def mem_alloc_like(ary: HostArray) -> DeviceAllocation:
    return mem_alloc(ary.nbytes)


def mem_alloc_pitch(width: int, height: int, access_size: int) -> tuple[DeviceAllocation, int]:
    pitch = -(-width // _PITCH) * _PITCH
    return mem_alloc(pitch * height), pitch


def mem_get_info() -> tuple[int, int]:
    require_context()
    return adapters.memory_info()


def on_device(name: str, pointer: Any, count: int | None = None) -> HostArray:
    if (found := raw_arguments.memory_of(pointer)) is None:
        message = f"`{name}` wants device memory, but got {values.describe(pointer)}"
        raise ArgumentError(message, "the destination comes first, and then the source")
    content = raw_arguments.bytes_of(found)
    return content if count is None else raw_arguments.first_bytes(content, count)


def _on_host(name: str, buffer: Any) -> HostArray:
    """Its bytes, in the order of memory."""
    if isinstance(buffer, mapped.Mapped | int | list | tuple):
        message = f"`{name}` wants an array or a buffer on the host, but got {values.describe(buffer)}"
        raise ArgumentError(message, "the destination comes first, and then the source")
    if not isinstance(buffer, np.ndarray):
        return np.frombuffer(buffer, np.uint8)
    if not buffer.flags.forc:
        raise ArgumentError(f"`{name}` is not contiguous", "use `np.ascontiguousarray` first")
    return np.asarray(buffer).ravel("K").view(np.uint8)


def memcpy_htod(dest: Any, src: Any, stream: Any = None) -> None:
    content = _on_host("src", src)
    mapped.copy(on_device("dest", dest, content.size), content, "to the device", stream)
    if isinstance(dest, DeviceAllocation):
        is_typed = isinstance(src, np.ndarray) and src.itemsize > 1 and content.size == dest._values.size
        dest._copied_from, dest._read_as = src.dtype if is_typed else None, None


def memcpy_dtoh(dest: Any, src: Any, stream: Any = None) -> None:
    content = _on_host("dest", dest)
    mapped.copy(content, on_device("src", src, content.size), "to the host", stream)


def memcpy_dtod(dest: Any, src: Any, size: int, stream: Any = None) -> None:
    mapped.copy(on_device("dest", dest, size), on_device("src", src, size), "within the device", stream)


def _memset(dtype: Any) -> Callable[..., None]:
    def memset(dest: Any, data: int, count: int, stream: Any = None) -> None:
        target = on_device("dest", dest, count * np.dtype(dtype).itemsize).view(dtype)
        mapped.fill(target, np.array(data, dtype), stream)

    return memset


def to_device(bf_obj: Any) -> DeviceAllocation:
    allocation = mem_alloc(_on_host("bf_obj", bf_obj).size)
    memcpy_htod(allocation, bf_obj)
    return allocation


def from_device(devptr: Any, shape: Any, dtype: Any, order: Any = "C") -> HostArray:
    memcpy_dtoh(result := np.empty(shape, dtype, order), devptr)
    return result


def from_device_like(devptr: Any, other_ary: HostArray) -> HostArray:
    return from_device(devptr, other_ary.shape, other_ary.dtype, mapped.order_of(other_ary))


class ArgumentHandler:
    """A host array that a launch copies."""

    _copies_in = _copies_out = False
    _on_device: HostArray | None = None

    def __init__(self, ary: HostArray) -> None:
        _on_host("ary", ary)
        self.array = ary if isinstance(ary, np.ndarray) else np.frombuffer(ary, np.uint8)

    def _to_device(self) -> HostArray:
        """As in PyCUDA, it keeps its memory for later launches."""
        if self._on_device is None:
            self._on_device = mapped.empty(self.array.shape, self.array.dtype, mapped.order_of(self.array))
        if self._copies_in:
            mapped.copy(self._on_device, self.array, "to the device")
        return self._on_device

    def _finish(self, stream: Any) -> None:
        if self._copies_out and self._on_device is not None:
            mapped.copy(self.array, self._on_device, "to the host", stream)


class In(ArgumentHandler):
    _copies_in = True


class Out(ArgumentHandler):
    _copies_out = True


class InOut(In, Out):
    pass


def _allocators(kind: str, make: Callable[[Any, Any, Any, bool], HostArray]) -> dict[str, Any]:
    def shaped(zeroed: bool, shape: Any, dtype: Any, order: str = "C", mem_flags: int = 0, alignment: int = 0) -> Any:
        return make(shape, dtype, order, zeroed)

    def like(zeroed: bool, array: HostArray, mem_flags: int = 0, alignment: int = 0) -> Any:
        return make(array.shape, array.dtype, mapped.order_of(array), zeroed)

    return {
        f"{kind}_{content}{suffix}": functools.partial(function, content == "zeros")
        for content in ("empty", "zeros")
        for suffix, function in (("", shaped), ("_like", like))
    }


def _host_array(shape: Any, dtype: Any, order: Any, zeroed: bool) -> HostArray:
    return np.zeros(shape, dtype, order)


def _pinned_array(shape: Any, dtype: Any, order: Any, zeroed: bool) -> HostArray:
    context.current().python.library = PYCUDA
    return watched.pinned_array(np.zeros(shape, dtype, order))


def _managed_array(shape: Any, dtype: Any, order: Any, zeroed: bool) -> HostArray:
    current = context.current()
    current.order.is_needed, current.python.library = True, PYCUDA
    return mapped.empty(shape, dtype, order, zeroed).view(watched.PlainLookingArray)


def register_host_memory(ary: HostArray, flags: int = 0) -> HostArray:
    pinned.pin(ary)
    return ary


class DeviceMemoryPool(adapters.Partial):
    """It keeps nothing: the device reuses freed memory itself."""

    _stands_for, held_blocks = "pycuda.tools.DeviceMemoryPool", 0

    def allocate(self, size: int) -> DeviceAllocation:
        return mem_alloc(size)

    def free_held(self) -> None:
        pass

    stop_holding = free_held


_COPIES = adapters.by_name(memcpy_htod, memcpy_dtoh, memcpy_dtod) | {
    f"memset_d{bits}": _memset(f"uint{bits}") for bits in (8, 16, 32)
}

NAMES: dict[str, Any] = {
    **adapters.by_name(DeviceAllocation, mem_alloc, mem_alloc_like, mem_alloc_pitch, mem_get_info),
    **adapters.by_name(to_device, from_device, from_device_like, ArgumentHandler, In, Out, InOut),
    **{f"{name}{suffix}": function for name, function in _COPIES.items() for suffix in ("", "_async")},
    **_allocators("pagelocked", _pinned_array),
    **_allocators("aligned", _host_array),
    **_allocators("managed", _managed_array),
    "register_host_memory": register_host_memory,
}
