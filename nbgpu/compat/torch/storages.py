"""Which tensors are on the device. The mark is on the storage, so views, parameters and saved tensors share it.

A marked storage stays where PyTorch put it until a kernel needs it, and then moves into the cpu device's memory.
All of this sees tensors as they are, and so is called with the rules of rules.py switched off.
"""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np
import torch

from nbgpu.backends.device import HostArray
from nbgpu.frontends import dtypes
from nbgpu.runtime import context, mapped

CAN_MOVE = hasattr(torch.UntypedStorage, "_swap_data_ptr_")
"""In an older PyTorch a storage cannot be given other memory, and so is copied for each call."""


class OnDevice:
    """The mark. It lives as long as its storage."""

    count = used = peak = 0
    """Of them all, and their bytes."""

    def __init__(self, nbytes: int) -> None:
        self.nbytes = nbytes
        self.mapped: mapped.MappedStorage | None = None
        OnDevice.count += 1
        OnDevice.used += nbytes
        OnDevice.peak = max(OnDevice.peak, OnDevice.used)

    def __del__(self) -> None:
        kind = type(self)
        kind.count -= 1
        kind.used -= self.nbytes


def holder(tensor: Any) -> Any:
    """What bears its mark. A sparse tensor has no storage, and one inside `vmap` or `grad` wraps another."""
    try:
        return tensor.untyped_storage()
    except RuntimeError:
        functorch = torch._C._functorch
        return holder(functorch.get_unwrapped(tensor)) if functorch.is_functorch_wrapped_tensor(tensor) else tensor


def mark_of(tensor: Any) -> OnDevice | None:
    return getattr(holder(tensor), "_nbgpu_mark", None)


def mark(tensor: Any) -> Any:
    mark_storage(holder(tensor))
    return tensor


def mark_storage(storage: Any) -> None:
    if not hasattr(storage, "_nbgpu_mark"):
        storage._nbgpu_mark = OnDevice(0 if isinstance(storage, torch.Tensor) else storage.nbytes())


def bytes_of(storage: Any) -> HostArray:
    """A view, which does not keep the storage alive."""
    return np.frombuffer((ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr()), np.uint8)


def settle(tensor: Any, found: OnDevice, is_written: bool = True) -> mapped.MappedStorage | None:
    """Its storage's place in the device's memory, if it can have one."""
    storage = tensor.untyped_storage()
    if found.mapped is None and CAN_MOVE and (nbytes := storage.nbytes()):
        is_whole = nbytes == tensor.nbytes
        shape, dtype = (tuple(tensor.shape), _numpy_type(tensor.dtype)) if is_whole else ((nbytes,), np.dtype("u1"))
        place = mapped.MappedStorage(shape, dtype, zeroed=False)
        content = np.asarray(place)
        if is_written:
            place.is_unwritten, content[:] = False, bytes_of(storage)
        place.on(place.device)
        storage._swap_data_ptr_(torch.from_numpy(content).untyped_storage())
        found.mapped = place
        if (base := getattr(storage, "_nbgpu_base", None)) and (order := context.current().order).watches(
            place.device.memory
        ):
            order.aliases[place.buffer.address] = base
    return found.mapped


def over(values: HostArray) -> Any:
    """A tensor on the device that shares the memory of another library's array there."""
    place = mapped.storage_of(values)
    assert place
    tensor = torch.from_numpy(values)
    if values.size:  # Its storage is the whole allocation, as that of any tensor that has settled.
        offset = (values.ctypes.data - place.here) // values.itemsize
        tensor.set_(torch.from_numpy(np.asarray(place)).untyped_storage(), offset, tensor.shape, tensor.stride())
    found = tensor.untyped_storage()._nbgpu_mark = OnDevice(0)
    found.mapped = place if values.size else None
    return tensor


def unsettle(tensor: Any) -> None:
    """PyTorch can resize only memory of its own."""
    if (found := mark_of(tensor)) and found.mapped:
        storage = tensor.untyped_storage()
        storage._swap_data_ptr_(storage.clone())
        found.mapped = None


def address(tensor: Any, place: mapped.MappedStorage) -> int:
    """Of its first element, as a kernel sees it."""
    return int(place.buffer.address + tensor.storage_offset() * tensor.element_size())


_numpy_types: dict[Any, np.dtype[Any]] = {}


def _numpy_type(dtype: Any) -> np.dtype[Any]:
    """For the panel to show."""
    if dtype not in _numpy_types:
        name = str(dtype).removeprefix("torch.")
        known = name if name in np.sctypeDict else f"V{dtype.itemsize}"
        _numpy_types[dtype] = dtypes.small_float(name) if name in dtypes.SMALL_FLOATS else np.dtype(known)
    return _numpy_types[dtype]
