"""Arguments that a launch can change without the user's own being touched."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from nbgpu.runtime import foreign
from nbgpu.runtime.arrays import DeviceArray


def of(value: Any, made: dict[object, Any] | None = None) -> Any:
    """Every array in `value` becomes a new NumPy array. One that is there twice is copied once."""
    made = {} if made is None else made
    if isinstance(value, tuple) and hasattr(value, "_make"):  # A Python kernel reads its fields by name.
        return value._make(of(member, made) for member in value)
    if isinstance(value, tuple | list):
        return (tuple if isinstance(value, tuple) else list)(of(member, made) for member in value)
    if isinstance(value, Mapping):
        return {name: of(member, made) for name, member in value.items()}
    key = foreign.identity(value) if isinstance(value, np.ndarray) else _identity(value)
    if key not in made:
        host = None if isinstance(value, DeviceArray) else foreign.on_host(value)
        made[key] = value.get() if isinstance(value, DeviceArray) else np.array(host.array) if host else value
    return made[key]


def _identity(value: Any) -> object:
    return (value._extent, value.shape) if isinstance(value, DeviceArray) else id(value)
