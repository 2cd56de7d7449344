"""Pinned arrays, for the stand-ins of other libraries: a copy to or from one does not wait, so the host has to."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from nbgpu.backends import footprints
from nbgpu.backends.device import HostArray
from nbgpu.backends.footprints import Footprint, Use
from nbgpu.runtime import context

_APART = 1 << 56
"""Keeps this process's addresses from those that kernels have."""
_owners: dict[int, weakref.finalize[Any, Any]] = {}
"""By the identity of the object that owns the bytes."""


class PinnedBytes(bytearray):
    """Unlike a `bytearray`, it can be referred to weakly."""


def _owner(values: Any) -> Any:
    while (inner := values.obj if isinstance(values, memoryview) else getattr(values, "base", None)) is not None:
        values = inner
    return values


def pin(values: HostArray | PinnedBytes) -> None:
    """All the memory that it is a view of."""
    owner, order = _owner(values), context.current().order
    if isinstance(owner, np.ndarray | PinnedBytes) and id(owner) not in _owners:
        whole, order.is_needed = np.asarray(owner), True
        _owners[id(owner)] = ending = weakref.finalize(owner, _end, id(owner), order, whole.ctypes.data, whole.nbytes)
        ending.atexit = False


def unpin(values: HostArray) -> None:
    if ending := _owners.get(id(_owner(values))):
        ending()


def _end(key: int, order: Any, address: int, nbytes: int) -> None:
    del _owners[key]
    order.forget(_APART + address, nbytes)


def holds(values: HostArray) -> bool:
    return bool(_owners) and id(_owner(values)) in _owners


def footprint(use: Use, values: HostArray) -> Footprint:
    return footprints.strided(use, _APART, values.ctypes.data, values.shape, values.strides, values.itemsize)
