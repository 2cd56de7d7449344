"""Arrays that stay on a device between launches."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from nbgpu.backends.device import BoundBuffer, Buffer, Device, HostArray, Local
from nbgpu.errors import ArgumentError
from nbgpu.frontends import dtypes
from nbgpu.runtime import context, foreign, operations
from nbgpu.runtime.commands import Download, Fill, Upload
from nbgpu.runtime.storage import Storage
from nbgpu.runtime.streams import Stream, checked_stream, default_stream

_DLPACK_HOST, _DLPACK_GPUS = 1, {"cuda": 2, "hip": 10}
_NO_ORDER, _LEGACY_STREAM = -1, 1


class DeviceArray:
    """Made by `nbgpu.to_device`, `nbgpu.zeros` and `nbgpu.empty`. It is in C order.

    Slices and `reshape` give views of the same memory, which is freed with the last of them.
    """

    _passed_as: tuple[object, Buffer | None, BoundBuffer | None] = None, None, None
    """The type of the parameter that it was last given for, its storage's buffer then, and what the launch got."""

    def __init__(self, shape: Any, dtype: Any, device: str | Device | None = None, *, zeroed: bool = False) -> None:
        base, inner = dtypes.unwrap(_checked_dtype(dtype))
        self._shape, self._dtype, self._offset = _checked_shape(shape) + inner, base, 0
        self._storage = Storage(context.find_device(device), self._shape, base, zeroed)

    def _view(self, shape: tuple[int, ...], offset: int = 0, storage: Storage | None = None) -> DeviceArray:
        view = object.__new__(type(self))
        view._shape, view._dtype, view._offset = shape, self._dtype, self._offset + offset
        view._storage = storage or self._storage
        return view

    @property
    def _device(self) -> Device:
        return self._storage.device

    @property
    def _buffer(self) -> Buffer:
        return self._storage.buffer.view(self._offset, self.nbytes)

    @property
    def _extent(self) -> tuple[Storage, int, int]:
        """Equal for two views of the same bytes."""
        return self._storage, self._offset, self._offset + self.nbytes

    def _overlaps(self, other: DeviceArray) -> bool:
        """Whether the two share some bytes, and not all."""
        (storage, start, end), (their_storage, their_start, their_end) = self._extent, other._extent
        return (
            storage is their_storage and max(start, their_start) < min(end, their_end) and self._extent != other._extent
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> dtypes.DType:
        return self._dtype

    @property
    def device(self) -> str:
        """The id of the device that holds it."""
        return self._device.id

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        return self.size * self._dtype.itemsize

    def get(self, stream: Stream | None = None) -> HostArray:
        """A copy, as a NumPy array."""
        result = np.empty(self._shape, self._dtype)
        self._stream(stream).submit(Download(self._device, self._buffer, result, logged=True))
        return result

    def set(self, values: Any, stream: Stream | None = None) -> None:
        """Copies in an array of the same shape and dtype."""
        array = foreign.as_numpy(values)
        if dtypes.are_a_float_and_its_bits(array.dtype, self._dtype):
            array = array.view(self._dtype)  # As a kernel takes them.
        if array.shape != self._shape or array.dtype != self._dtype:
            raise ArgumentError(
                f"`set` wants {self._dtype} of shape {self._shape}, but got {array.dtype} of shape {array.shape}",
                "convert it with `.astype(...)` and `.reshape(...)`, or make a new array with `nbgpu.to_device`",
            )
        self._stream(stream).submit(Upload(self._device, self._buffer_to_write(), array, logged=True))

    def fill(self, value: Any, stream: Stream | None = None) -> None:
        """Sets every element to `value`, converted as NumPy's `fill` does."""
        element = self._converted(value, ())
        self._stream(stream).submit(Fill(self._device, self._buffer_to_write(), element))

    def reshape(self, *shape: Any) -> DeviceArray:
        """A view with another shape, given as NumPy takes it. One of its sizes may be -1."""
        try:
            return self._view(self._outline().reshape(*shape).shape)
        except (TypeError, ValueError) as error:
            raise ArgumentError(f"an array of shape {self._shape} cannot take that shape: {error}") from None

    def __getitem__(self, index: Any) -> Any:
        """A view of elements that lie together, such as `a[2:5]` or a row; or the value of a single one."""
        part = self._part(index)
        return part if part.ndim else part.get()[()]

    def __setitem__(self, index: Any, values: Any) -> None:
        part = self._part(index)
        DeviceArray.set(part, self._converted(values, part.shape))

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self))) if self.ndim != 1 else iter(self.get())

    def _outline(self) -> HostArray:
        """Has the shape, and strides that count elements, for NumPy to work out views on. It must never be read."""
        strides = [math.prod(self._shape[axis + 1 :]) for axis in range(self.ndim)]
        return np.lib.stride_tricks.as_strided(np.empty(1, np.uint8), self._shape, strides, writeable=False)

    def _part(self, index: Any) -> DeviceArray:
        help = "take whole rows, or a stretch of one, as in `a[2:5]`; for anything else, index `a.get()`"
        if (chosen := operations.view_at(whole := self._outline(), index)) is None:
            raise ArgumentError(f"a device array takes integers and slices as its index, but got {index!r}", help)
        if not chosen.flags.c_contiguous:
            raise ArgumentError("a view of a device array must be one piece of its memory, in order", help)
        return self._view(
            chosen.shape, (chosen.ctypes.data - whole.ctypes.data) * self._dtype.itemsize * bool(chosen.size)
        )

    def _converted(self, values: Any, shape: tuple[int, ...]) -> HostArray:
        converted, host = np.zeros(shape, self._dtype), foreign.on_host(values)
        try:
            if values is None:  # NumPy would make it a NaN.
                raise TypeError("it is None")
            converted[...] = host.array if host else values
        except (TypeError, ValueError, OverflowError) as error:
            raise ArgumentError(f"this value cannot be stored as {self._dtype} of shape {shape}: {error}") from None
        return converted

    def _stream(self, stream: Stream | None) -> Stream:
        return checked_stream(stream) or default_stream(self._device)

    def _buffer_to_write(self) -> Buffer:
        """What a view leaves out must still count as unwritten."""
        if self.nbytes == self._storage.nbytes:
            self._storage.is_unwritten = False
        return self._buffer_on(self._device)

    def _buffer_on(self, device: Device) -> Buffer:
        """Moves the array there, with all its other views."""
        return self._storage.on(device).view(self._offset, self.nbytes)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """While a launch is queued, it names the default stream, which comes after all of ours."""
        if not self._device.memory.is_shared:
            raise AttributeError(f"an array on {self.device} is not in GPU memory that this process can use")
        stream = _LEGACY_STREAM if self._lend() else None
        layout = {"shape": self._shape, "typestr": self._dtype.str, "descr": self._dtype.descr, "strides": None}
        return layout | {"data": (self._buffer.address if self.size else 0, False), "stream": stream, "version": 3}

    def __dlpack_device__(self) -> tuple[int, int]:
        if not self._device.memory.is_shared:
            return _DLPACK_HOST, 0
        return _DLPACK_GPUS[self._device.backend], int(self.device.partition(":")[2])

    def __dlpack__(self, **options: Any) -> Any:
        """A view of it on a GPU; from other devices, only a copy that was asked for."""
        if not self._device.memory.is_shared:
            if not options.get("copy"):
                raise BufferError(f"an array on {self.device} cannot be shared without a copy; use `.get()`")
            return self.get().__dlpack__(**options)
        cupy, number, stream = sys.modules["cupy"], self.__dlpack_device__()[1], options.get("stream")
        if stream is not None and (not isinstance(stream, int) or stream < _NO_ORDER):
            raise ArgumentError(f"`stream` wants the handle of a stream, or -1, but got {stream!r}")
        self._lend(None if stream == _NO_ORDER else stream)
        memory = cupy.cuda.UnownedMemory(self._buffer.address if self.size else 0, self.nbytes, self, number)
        view = cupy.ndarray(self._shape, self._dtype, cupy.cuda.MemoryPointer(memory, 0))
        return view.__dlpack__(**options | {"stream": _NO_ORDER})

    def _lend(self, stream: int | None = None) -> bool:
        """Whether work on it may be under way."""
        self._storage.is_exported, self._storage.is_unwritten = True, False
        return self._device.memory.lend(self._storage.buffer, stream)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise ValueError("a DeviceArray cannot be seen as a NumPy array without a copy")
        return self.get().astype(self._dtype if dtype is None else dtype, copy=False)

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("an array with no dimensions has no length")
        return self._shape[0]

    def __reduce__(self) -> tuple[object, ...]:
        """Copying or pickling gives an array with memory of its own."""
        return to_device, (self.get(), self.device)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self._shape}, dtype={self._dtype}, device={self.device!r})"


def to_device(array: Any, device: str | Device | None = None) -> DeviceArray:
    """A copy of `array` on `device`, or on the current device."""
    values = foreign.as_numpy(array)
    result = DeviceArray(values.shape, values.dtype, device)
    result.set(values)
    return result


def zeros(shape: Any, dtype: Any = np.float32, device: str | Device | None = None) -> DeviceArray:
    """A device array full of zeros."""
    return DeviceArray(shape, dtype, device, zeroed=True)


def empty(shape: Any, dtype: Any = np.float32, device: str | Device | None = None) -> DeviceArray:
    """A device array that holds anything until it is written."""
    return DeviceArray(shape, dtype, device)


def local(nbytes: int) -> Local:
    """The argument for an OpenCL `__local` pointer: that many bytes for each work-group."""
    if not isinstance(nbytes, int | np.integer) or nbytes < 1:
        raise ArgumentError(f"`local` wants a number of bytes above zero, but got {nbytes!r}")
    return Local(int(nbytes))


def _checked_shape(shape: Any) -> tuple[int, ...]:
    try:
        sizes = tuple(map(operator.index, shape if np.iterable(shape) else (shape,)))
    except TypeError:
        raise ArgumentError(f"a shape is an integer or a tuple of integers, but got {shape!r}") from None
    if any(size < 0 for size in sizes):
        raise ArgumentError(f"a shape cannot have a negative size, but got {shape!r}")
    return sizes


def _checked_dtype(dtype: Any) -> dtypes.DType:
    try:
        result: dtypes.DType = np.dtype(dtype)
    except TypeError as error:
        raise ArgumentError(f"{dtype!r} is not a dtype: {error}") from None
    if result.hasobject or result.kind == "T":
        raise ArgumentError("a device cannot hold Python objects", "use a numeric or a structured dtype")
    return result
