"""All that a launch can write: the arrays in its arguments, at any depth, and its module's variables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nbgpu.api.symbols import Symbols
from nbgpu.backends.device import HostArray
from nbgpu.frontends.ctype import CType, Parameter
from nbgpu.runtime.arrays import DeviceArray

Place = tuple[int | str, ...]
"""An argument's position and the way into it; or a variable's name."""


def in_arguments(args: Sequence[Any]) -> dict[Place, Any]:
    """NumPy's arrays and ours."""
    return {place: value for index, argument in enumerate(args) for place, value in _arrays((index,), argument)}


def in_symbols(symbols: Symbols) -> dict[Place, HostArray]:
    return {(name,): content for name, content in symbols._contents()}


def name(place: Place, parameters: Sequence[Parameter]) -> str:
    """As the kernel would write it."""
    first, *steps = place
    if isinstance(first, str):
        return first
    type: CType | None
    text, type = parameters[first] if first < len(parameters) else (f"argument {first + 1}", None)
    for step in () if type and type.kind == "image" else steps:
        fields = type.fields if type else ()
        field = next((field for at, field in enumerate(fields) if step in (at, field.name)), None)
        text += f".{field.name}" if field else f".{step}" if isinstance(step, str) else f"[{step}]"
        type = field.type if field else type and type.element
    return text


def _arrays(place: Place, value: Any) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, np.ndarray | DeviceArray):
        yield place, value
    elif isinstance(value, tuple | list | Mapping):
        for step, member in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _arrays((*place, step), member)
