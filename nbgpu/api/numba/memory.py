"""The functions of `numba.cuda` that make arrays."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from nbgpu.api.numba import arrays, rules, transfers
from nbgpu.api.numba.arrays import DeviceNDArray, DeviceNDArrayBase, DeviceRecord
from nbgpu.api.numba.streams import NumbaStream
from nbgpu.backends.device import HostArray
from nbgpu.errors import ArgumentError
from nbgpu.frontends.numba import random, standin
from nbgpu.runtime import context, foreign, mapped
from nbgpu.runtime import pinned as pinned_memory
from nbgpu.runtime.arrays import DeviceArray
from nbgpu.runtime.ordering.callers import NUMBA
from nbgpu.runtime.streams import checked_stream
from nbgpu.runtime.watched import WatchedArray
from nbgpu.runtime.watched import pinned_array as watched_pinned


class GpuArray(DeviceArray):
    """What a `%%kernel` cell gets on an NVIDIA GPU: a DeviceArray, so in C order, that has Numba's copies."""

    def copy_to_host(self, ary: HostArray | None = None, stream: Any = 0) -> HostArray:
        if ary is None:
            return self.get(stream)
        np.copyto(ary, self.get(stream), casting="no")
        return ary

    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        self.set(ary, stream)

    def __getitem__(self, index: Any) -> Any:
        try:
            return super().__getitem__(index)
        except ArgumentError:
            part = self.get()[index]
            part.flags.writeable = False  # Or a kernel's writes to it would be lost in silence.
            return part

    def __setitem__(self, index: Any, value: Any) -> None:
        values = self.get()
        values[index] = value
        self.set(values)


class MappedNDArray(WatchedArray):
    """A NumPy array that kernels use where it is."""

    __cuda_ndarray__ = True

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not mapped.holds(self):
            raise AttributeError("this is a copy of a mapped array, in the host's own memory")
        return DeviceNDArray._over(np.asarray(self)).__cuda_array_interface__

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """The result of arithmetic is a plain array."""
        return array if array is self else np.asarray(array)[()] if not array.ndim else np.asarray(array)

    def copy_to_host(self, ary: Any = None, stream: Any = 0) -> Any:
        return transfers.download(np.asarray(self), ary, stream)

    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        transfers.upload(np.asarray(self), ary, stream)

    def __getattr__(self, name: str) -> Any:
        """What else a device array has."""
        if name.startswith("_") or not mapped.holds(self):
            raise AttributeError(name)
        return getattr(DeviceNDArray._over(np.asarray(self)), name)


class ManagedNDArray(MappedNDArray):
    """On the cpu device it is the same as a mapped one."""


def _is_on_gpu() -> bool:
    return context.current_device().id.startswith("cuda:") and not standin.is_installed()


def to_device(obj: Any, stream: Any = 0, copy: bool = True, to: Any = None) -> Any:
    """A copy on the device; but what is there already is not copied."""
    if to is None and is_cuda_array(obj) and not _is_on_gpu():
        return obj if isinstance(obj, DeviceNDArrayBase | MappedNDArray) else as_cuda_array(obj)
    if to is not None:
        if copy:
            to.copy_to_device(obj, stream)
        return to
    values = foreign.as_numpy(obj)
    transfers.check_contiguous(values, "the source")
    if _is_on_gpu():
        return to_device(values, stream, copy, device_array_like(values, stream))
    kind = DeviceRecord if isinstance(obj, np.void) else DeviceNDArray
    order = mapped.order_of(values)
    if copy and not checked_stream(stream):
        return kind._over(mapped.of(values, order, "to the device"))
    return to_device(values, stream, copy, kind._over(mapped.empty(values.shape, values.dtype, order), stream))


def device_array(shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C", stream: Any = 0) -> Any:
    checked_stream(stream)
    if _is_on_gpu():
        return GpuArray(shape, dtype)
    return DeviceNDArray._over(transfers.allocate(shape, dtype, strides, order), stream)


def pinned_array(shape: Any, dtype: Any = np.float64, strides: Any = None, order: Any = "C") -> HostArray:
    _share_with_host()
    if strides is None:
        return watched_pinned(np.empty(shape, dtype, order))
    size = transfers.span(np.atleast_1d(shape).tolist(), np.atleast_1d(strides).tolist(), np.dtype(dtype).itemsize)
    return watched_pinned(np.ndarray(shape, dtype, np.empty(size, np.uint8), strides=strides))


def _share_with_host() -> None:
    current = context.current()
    current.order.is_needed, current.python.library = True, NUMBA


def mapped_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: Any = None,
    order: str = "C",
    stream: Any = 0,
    portable: bool = False,
    wc: bool = False,
) -> MappedNDArray:
    _share_with_host()
    return transfers.allocate(shape, dtype, strides, order).view(MappedNDArray)


def managed_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: Any = None,
    order: str = "C",
    stream: Any = 0,
    attach_global: bool = True,
) -> ManagedNDArray:
    _share_with_host()
    return transfers.allocate(shape, dtype, strides, order).view(ManagedNDArray)


def _like(ary: Any) -> tuple[tuple[int, ...], Any, Any, str]:
    """A shape, a dtype, strides and an order. The axes keep their order in memory, but no gaps."""
    if isinstance(ary, DeviceArray) or foreign.resident(ary):
        return tuple(ary.shape), getattr(foreign.resident(ary), "like", ary).dtype, None, "C"
    values, _ = transfers.source_of(ary)
    is_plain = values.flags.forc or values.ndim < 2 or 0 in values.strides
    return values.shape, values.dtype, None if is_plain else np.empty_like(values).strides, mapped.order_of(values)


def device_array_like(ary: Any, stream: Any = 0) -> Any:
    return device_array(*_like(ary), stream)


def pinned_array_like(ary: Any) -> HostArray:
    return pinned_array(*_like(ary))


def mapped_array_like(ary: Any, stream: Any = 0, portable: bool = False, wc: bool = False) -> MappedNDArray:
    return mapped_array(*_like(ary), stream)


@contextlib.contextmanager
def pinned(*arylist: Any) -> Iterator[None]:
    """Copies to and from them do not wait meanwhile. Its end does, for the whole device."""
    arrays = [ary for ary in arylist if isinstance(ary, np.ndarray) and not pinned_memory.holds(ary)]
    for array in arrays:
        pinned_memory.pin(array)
    try:
        yield
    finally:
        context.current().order.wait_for_all()
        for array in arrays:
            pinned_memory.unpin(array)


@contextlib.contextmanager
def _mapped(*arylist: Any, **kws: Any) -> Iterator[Any]:
    """Device arrays that are the host's arrays themselves. A launch copies them in and out."""
    views = [DeviceNDArray._over(np.asarray(ary), kws.get("stream", 0)) for ary in arylist]
    yield views[0] if len(views) == 1 else views


def is_cuda_array(obj: Any) -> bool:
    return isinstance(obj, mapped.Mapped) or hasattr(obj, "__cuda_array_interface__")


def is_on_device(obj: Any) -> bool:
    return isinstance(obj, DeviceArray) or is_cuda_array(obj)


def from_cuda_array_interface(desc: dict[str, Any], owner: Any = None, sync: bool = True) -> DeviceNDArray:
    """A view, which keeps the memory alive by itself."""
    if desc.get("mask") is not None:
        raise rules.NotInNumba("Numba takes no array that has a mask")
    stream = desc.get("stream")
    return DeviceNDArray._over(mapped.from_interface(desc), NumbaStream(stream, external=True) if stream else 0)


def as_cuda_array(obj: Any, sync: bool = True) -> Any:
    """A view of another library's device array."""
    if isinstance(obj, DeviceArray) or (_is_on_gpu() and foreign.resident(obj)):
        return obj  # A kernel takes it as it is.
    if isinstance(obj, mapped.Mapped):
        return DeviceNDArray._over(obj._values, obj.stream if isinstance(obj, DeviceNDArrayBase) else 0)
    if not is_cuda_array(obj):
        help = "use `cuda.to_device` for a NumPy array, and `.cuda()` for a tensor"
        raise ArgumentError(f"`as_cuda_array` wants an array on the device, but got a {type(obj).__name__}", help)
    return from_cuda_array_interface(obj.__cuda_array_interface__, obj)


def create_xoroshiro128p_states(n: int, seed: int, subsequence_start: int = 0, stream: Any = 0) -> Any:
    return to_device(random.first_states(n, seed, subsequence_start), stream)


def init_xoroshiro128p_states(states: Any, seed: int, subsequence_start: int = 0, stream: Any = 0) -> None:
    to_device(random.first_states(len(states), seed, subsequence_start), stream, to=states)


_FUNCTIONS = (
    *(to_device, device_array, pinned_array, mapped_array, managed_array, pinned),
    *(device_array_like, pinned_array_like, mapped_array_like, is_cuda_array, as_cuda_array, from_cuda_array_interface),
)
_CLASSES = DeviceNDArrayBase, DeviceNDArray, DeviceRecord, MappedNDArray, ManagedNDArray
NAMES: dict[str, Any] = {
    **{function.__name__: function for function in _FUNCTIONS},
    "mapped": _mapped,
    **{f"cudadrv.devicearray.{kind.__name__}": kind for kind in _CLASSES},
    "cudadrv.devicearray.is_cuda_ndarray": lambda obj: getattr(obj, "__cuda_ndarray__", False),
    "cudadrv.driver.MemoryPointer": arrays.MemoryPointer,
    "random.create_xoroshiro128p_states": create_xoroshiro128p_states,
    "random.init_xoroshiro128p_states": init_xoroshiro128p_states,
    "random.xoroshiro128p_dtype": random.STATE,
}
