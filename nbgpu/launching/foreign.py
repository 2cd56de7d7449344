"""NumPy arrays, and other libraries' arrays seen as NumPy's. None of those libraries is imported here."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nbgpu.backends.device import HostArray


class Host(NamedTuple):
    array: HostArray
    write_back: Callable[[], object] | None = None
    """Given when `array` is a copy: stores it into the original."""


def on_host(value: Any) -> Host | None:
    """None if `value` is no array."""
    if isinstance(value, np.ndarray):
        return Host(np.asarray(value))
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return _tensor(value.detach(), torch)
    # Removing one of two CuPy wheels leaves an empty package that still imports.
    if (cupy := sys.modules.get("cupy")) and hasattr(cupy, "ndarray") and isinstance(value, cupy.ndarray):
        copy = value.get()
        return Host(copy, lambda: value.__setitem__(..., cupy.asarray(copy)))
    return None


def _tensor(tensor: Any, torch: Any) -> Host:
    copy = tensor.cpu().resolve_conj().resolve_neg()
    # NumPy has no bfloat16 of its own, and a kernel takes one as its bits.
    array = copy.view(torch.int16).numpy().view(np.uint16) if copy.dtype == torch.bfloat16 else copy.numpy()
    return Host(array, None if copy is tensor else lambda: tensor.copy_(copy))


def as_numpy(value: Any) -> HostArray:
    host = on_host(value)
    return host.array if host else np.asarray(value)
