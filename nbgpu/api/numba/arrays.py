"""Numba's device arrays, in the cpu device's memory. NumPy works out their views."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from nbgpu.api.adapters import Partial, gap
from nbgpu.api.numba import rules, transfers
from nbgpu.api.numba.rules import ArrayError
from nbgpu.backends.device import HostArray
from nbgpu.errors import Unsupported
from nbgpu.frontends.numba import standin
from nbgpu.frontends.numba.instance import Kind
from nbgpu.runtime import mapped

Array = TypeVar("Array", bound="DeviceNDArrayBase")
_PLAIN_INDICES = (int, np.integer, slice, type(Ellipsis))
_ON_HOST = "call `.copy_to_host()` first"


class MemoryPointer(Partial):
    """An array's `gpu_data`."""

    _stands_for = "numba.cuda.cudadrv.driver.MemoryPointer"

    def __init__(self, values: HostArray, size: int) -> None:
        self._values, self.size = values, size
        self.device_pointer_value = mapped.address_of(values) if size and mapped.holds(values) else 0
        self.device_ctypes_pointer = self.device_pointer = self.handle = ctypes.c_void_p(self.device_pointer_value)


class DeviceNDArrayBase(mapped.Mapped):
    __cuda_memory__ = __cuda_ndarray__ = True
    stream: Any = 0
    device = "cpu"

    def __init__(
        self, shape: Any, strides: Any, dtype: Any, stream: Any = 0, gpu_data: MemoryPointer | None = None
    ) -> None:
        if gpu_data is None:
            self._values = transfers.allocate(shape, dtype, strides)
        else:
            self._values = np.ndarray(shape, dtype, mapped.at(gpu_data.device_pointer_value), strides=strides)
        self.stream = stream

    @classmethod
    def _over(cls: type[Array], values: HostArray, stream: Any = 0) -> Array:
        array = object.__new__(cls)
        array._values, array.stream = values, stream
        return array

    def _view(self, values: HostArray, stream: Any = 0) -> DeviceNDArray:
        return DeviceNDArray._over(values, stream or self.stream)

    ndim = property(lambda self: self._values.ndim)
    size = property(lambda self: self._values.size)
    nbytes = property(lambda self: self._values.nbytes)
    strides = property(lambda self: self._values.strides)
    alloc_size = property(lambda self: transfers.span(self.shape, self.strides, self.dtype.itemsize))
    gpu_data = property(lambda self: MemoryPointer(self._values, self.alloc_size))
    device_ctypes_pointer = property(lambda self: self.gpu_data.device_ctypes_pointer)
    T = property(lambda self: self.transpose())

    @property
    def flags(self) -> dict[str, bool]:
        return {"C_CONTIGUOUS": self._values.flags.c_contiguous, "F_CONTIGUOUS": self._values.flags.f_contiguous}

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not mapped.holds(self._values):
            raise AttributeError("a host array that is mapped for a while has no address on the cpu device")
        return super().__cuda_array_interface__ | {"stream": int(self.stream) or None}

    @property
    def _numba_type_(self) -> Any:
        layout = "C" if self._values.flags.c_contiguous else "F" if self._values.flags.f_contiguous else "A"
        rank = None if isinstance(self, DeviceRecord) else self.ndim
        return Kind(self.dtype, rank, layout=layout).to_numba(standin.import_numba().types)

    def bind(self: Array, stream: Any = 0) -> Array:
        """A view whose copies go to `stream`."""
        return self._over(self._values, stream)

    def copy_to_host(self, ary: Any = None, stream: Any = 0) -> Any:
        return transfers.download(self._values, ary, stream or self.stream)

    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        """From a host array, or from another device array."""
        transfers.upload(self._values, ary, stream or self.stream)

    def get(self, stream: Any = None) -> HostArray:
        """nbgpu's name for `copy_to_host`."""
        return np.asarray(self.copy_to_host(None, stream), order="C")

    def set(self, values: Any, stream: Any = None) -> None:
        """nbgpu's name for `copy_to_device`."""
        self.copy_to_device(values, stream)

    def fill(self, value: Any, stream: Any = None) -> None:
        """nbgpu's name for `array[...] = value`."""
        self.setitem(..., value, stream)

    def transpose(self, axes: Any = None) -> Any:
        """A copy, as in Numba."""
        if axes is not None and sorted(axes) != list(range(self.ndim)):
            raise ArrayError(f"{axes!r} is no order for {self.ndim} axes")
        if axes is not None and list(axes) == sorted(axes):
            return self
        if self.ndim != 2:
            raise rules.NotInNumba(f"Numba transposes only arrays of 2 dimensions, and this has {self.ndim}", _ON_HOST)
        return self._view(mapped.of(self._values.T, "C", "within the device"))

    def split(self, section: int, stream: Any = 0) -> Iterator[DeviceNDArray]:
        """Views of `section` elements each. The last may have fewer."""
        if self.ndim != 1 or not self._values.flags.c_contiguous:
            raise ArrayError("only a contiguous array of one dimension can be split")
        return (self._view(self._values[start : start + section], stream) for start in range(0, self.size, section))

    def squeeze(self, axis: Any = None, stream: Any = 0) -> DeviceNDArray:
        return self._view(self._values.squeeze(axis), stream)

    def view(self, dtype: Any) -> DeviceNDArray:
        return self._view(self._values.view(np.dtype(dtype)))

    def __getitem__(self, index: Any) -> Any:
        return self.getitem(index)

    def __setitem__(self, index: Any, value: Any) -> None:
        self.setitem(index, value)

    def getitem(self, item: Any, stream: Any = 0) -> Any:
        """A view; or the value of a single number, which takes a copy to the host."""
        if (part := self._part(item)) is None:
            return self.copy_to_host()[item]
        if part.ndim:
            return (DeviceNDArray if standin.is_installed() else _Slice)._over(part, stream or self.stream)
        if part.dtype.names:
            return DeviceRecord._over(part, stream or self.stream)
        return transfers.download(part, None, stream)[()]

    def setitem(self, key: Any, value: Any, stream: Any = 0) -> None:
        if (part := self._part(key)) is None:
            self._values[key] = value
            return
        source, direction = transfers.source_of(
            np.array(value, part.dtype) if isinstance(value, tuple | list) else value
        )
        try:
            spread = np.broadcast_to(source.astype(part.dtype, copy=False), part.shape)
        except ValueError:
            raise ArrayError(f"a value of shape {source.shape} cannot fill a part of shape {part.shape}") from None
        mapped.copy(part, spread, direction, stream or self.stream)

    def _part(self, index: Any) -> HostArray | None:
        parts = index if isinstance(index, tuple) else (index,)
        if isinstance(index, str) and not self.ndim:
            return self._values[index]  # type: ignore[no-any-return,call-overload,unused-ignore]
        if all(isinstance(part, _PLAIN_INDICES) and not isinstance(part, bool) for part in parts):
            part: HostArray = self._values[parts if Ellipsis in parts else (*parts, Ellipsis)]
            return part
        rules.refuse("a device array takes only integers and slices as its index", _ON_HOST, ArrayError)
        return None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise ValueError("a device array cannot be seen as a NumPy array without a copy")
        return np.asarray(self.copy_to_host(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._values.__dlpack_device__()

    def __dlpack__(self, **options: Any) -> Any:
        if not options.get("copy"):
            raise BufferError("a device array cannot be shared with the host without a copy; use `.copy_to_host()`")
        return self.get().__dlpack__(**options)

    def __copy__(self: Array) -> Array:
        return self.bind(self.stream)

    def __reduce__(self) -> tuple[object, ...]:
        return _restore, (type(self), self.copy_to_host())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if hasattr(np.ndarray, name):
            raise Unsupported(f"a device array has no `{name}`, in Numba itself as here", _ON_HOST)
        raise gap(f"numba.cuda.cudadrv.devicearray.DeviceNDArray.{name}")

    def __repr__(self) -> str:
        return f"DeviceNDArray(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"


class DeviceRecord(DeviceNDArrayBase):
    """One element of a structured array."""

    def __init__(self, dtype: Any, stream: Any = 0, gpu_data: MemoryPointer | None = None) -> None:
        super().__init__((), (), dtype, stream, gpu_data)


class DeviceNDArray(DeviceNDArrayBase):
    def is_c_contiguous(self) -> bool:
        return self._values.flags.c_contiguous

    def is_f_contiguous(self) -> bool:
        return self._values.flags.f_contiguous

    def reshape(self, *newshape: Any, **kws: Any) -> DeviceNDArray:
        return self._uncopied(self._values.reshape(*newshape or [()], **kws))

    def ravel(self, order: Any = "C", stream: Any = 0) -> DeviceNDArray:
        return self._uncopied(self._values.ravel(order), stream)

    def _uncopied(self, values: HostArray, stream: Any = 0) -> DeviceNDArray:
        if values.size and not np.may_share_memory(values, self._values):
            raise rules.NotInNumba("this array's strides give no view of that shape, and Numba makes no copy", _ON_HOST)
        return self._view(values, stream)

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[Any]:
        return map(self.getitem, range(len(self))) if self.ndim > 1 or self.dtype.names else iter(self.copy_to_host())


class _Slice(np.lib.mixins.NDArrayOperatorsMixin, DeviceNDArray):
    """In a `%%kernel` cell a slice also serves as a NumPy array, with a warning."""

    def _on_host(self) -> Any:
        rules.refuse("a slice of a device array is on the device, and is used as a NumPy array", _ON_HOST)
        return self.copy_to_host()

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **named: Any) -> Any:
        hosts = [value._on_host() if isinstance(value, _Slice) else value for value in inputs]
        if any(isinstance(out, _Slice) for out in named.get("out", ())):  # `a[2:5] += 1` goes on to store it.
            del named["out"]
        return getattr(ufunc, method)(*hosts, **named)

    def __getattr__(self, name: str) -> Any:
        is_numpys = hasattr(np.ndarray, name) and not name.startswith("_")
        return getattr(self._on_host(), name) if is_numpys else super().__getattr__(name)


def _restore(kind: type[Array], values: HostArray) -> Array:
    return kind._over(mapped.of(values, mapped.order_of(values), "to the device"))
