"""NumPy arrays, and other libraries' arrays seen as NumPy's. None of those libraries is imported here."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.frontends import dtypes
from nbgpu.runtime.mapped import Mapped


class Resident(NamedTuple):
    """Another library's array in a GPU's memory, in C order."""

    address: int
    like: HostArray
    """Has its shape and dtype, and no memory."""
    stream: int | None = None
    """The handle of one on which it may have work, if it names one. CuPy and PyTorch go by their current stream."""


class Host(NamedTuple):
    array: HostArray
    write_back: Callable[[], object] | None = None
    """Given when `array` is a copy: stores it into the original."""


def on_host(value: Any) -> Host | None:
    """None if `value` is no array."""
    if isinstance(value, np.ndarray):
        return Host(np.asarray(value))
    if isinstance(value, Mapped):
        return Host(value._values)
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        value.data_ptr()  # A "cuda" tensor of nbgpu.compat's moves into the cpu device's memory when this is asked.
        with torch._C.DisableTorchFunction():  # That then shows as the CPU tensor that it is.
            return _tensor(value.detach(), torch)
    if _is_cupy_array(value):
        copy = value.get()
        return Host(copy, lambda: _store_in_cupy(value, copy))
    if hasattr(value, "__cuda_array_interface__") and hasattr(value, "copy_to_host"):  # Numba's.
        copy = value.copy_to_host()
        return Host(copy, lambda: value.copy_to_device(copy))
    return None


def resident(value: Any) -> Resident | None:
    """None if `value` is not such an array, or if a kernel could not use its memory as it is."""
    if isinstance(value, np.ndarray | Mapped):
        return None
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        with torch._C.DisableTorchFunction():
            if not value.is_cuda or not value.is_contiguous() or value.is_conj() or value.is_neg():
                return None
        dtype = _tensor(torch.empty(0, dtype=value.dtype, device="cpu"), torch).array.dtype
        return _resident(value.data_ptr(), tuple(value.shape), dtype)
    if _is_cupy_array(value):  # On ROCm it refuses to give the interface below.
        return _resident(value.data.ptr, value.shape, value.dtype) if value.flags.c_contiguous else None
    interface = getattr(value, "__cuda_array_interface__", None)
    if not interface or interface.get("mask") is not None or interface["data"][1]:
        return None
    dtype = np.dtype(getattr(value, "dtype", None) or interface["typestr"])
    step, shape = dtype.itemsize, interface["shape"]
    for size, stride in zip(reversed(shape), reversed(interface.get("strides") or ()), strict=False):
        if size > 1 and stride != step:
            return None
        step *= size
    return _resident(interface["data"][0], shape, dtype)._replace(stream=interface.get("stream"))


def _resident(address: int, shape: tuple[int, ...], dtype: Any) -> Resident:
    return Resident(address, np.broadcast_to(np.empty((), dtype), shape))


def _is_cupy_array(value: Any) -> bool:
    """Removing one of two CuPy wheels leaves an empty package that still imports."""
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def _store_in_cupy(array: Any, content: HostArray) -> None:
    """On the array's own device. Its `set` takes only an array in one piece, but needs no kernel of CuPy's."""
    with array.device:
        if array.flags.c_contiguous:
            array.set(content)
        else:
            array[...] = sys.modules["cupy"].asarray(content)


def _tensor(tensor: Any, torch: Any) -> Host:
    copy = tensor.cpu().resolve_conj().resolve_neg()
    if (name := str(copy.dtype).removeprefix("torch.")) in dtypes.SMALL_FLOATS:  # NumPy has none of them itself.
        array = copy.view(torch.int16 if name == "bfloat16" else torch.uint8).numpy().view(dtypes.small_float(name))
    else:
        array = copy.numpy()
    return Host(array, None if copy is tensor else lambda: tensor.copy_(copy))


def identity(array: HostArray) -> object:
    """Equal for two views of the same elements in the same order."""
    return array.__array_interface__["data"], array.shape, array.strides, array.dtype


def as_numpy(value: Any) -> HostArray:
    host = on_host(value)
    return host.array if host else np.asarray(value)
