"""A kernel gets each array packed in C order, so the strides of a view no longer describe it."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nbgpu.errors import warn_user
from nbgpu.frontends.ctype import Signature


def warn_of_stale(kernel: Signature, args: Sequence[Any]) -> None:
    for parameter, value in zip(kernel.parameters, args, strict=True):
        found = _strides(value) if parameter.type.kind == "pointer" else None
        if found and any(_are_given(value.shape, *found, unit, set(_integers(args))) for unit in (1, found[1])):
            remedy = "`.contiguous()`" if hasattr(value, "contiguous") else "`np.ascontiguousarray`"
            warn_user(
                f"`{parameter.name}` is not contiguous, so `{kernel.name}` gets a packed copy, and the strides that "
                f"are passed beside it do not fit that\n\nhelp: use {remedy} first, and pass the strides of the result"
            )


def _strides(value: Any) -> tuple[list[int], int] | None:
    """In elements, with an element's size. None for what is contiguous, or is no array."""
    if hasattr(value, "is_contiguous") and hasattr(value, "stride"):
        return None if value.is_contiguous() else (list(value.stride()), value.element_size())
    if getattr(getattr(value, "flags", None), "c_contiguous", True) or not value.itemsize:
        return None
    return [stride // value.itemsize for stride in value.strides], value.itemsize


def _are_given(shape: Sequence[int], strides: list[int], _: int, unit: int, given: set[int]) -> bool:
    """All that differ from the packed ones are among the numbers, or one that cannot be a size is."""
    changed = {
        stride * unit
        for axis, stride in enumerate(strides)
        if shape[axis] > 1 and stride != math.prod(shape[axis + 1 :])
    }
    return bool(changed) and (changed <= given or bool(changed & given - {0, 1, *shape, math.prod(shape)}))


def _integers(values: Any) -> Iterator[int]:
    for value in values.values() if isinstance(values, dict) else values:
        if isinstance(value, numbers.Integral):
            yield int(value)
        elif isinstance(value, tuple | list | dict):
            yield from _integers(value)
        elif isinstance(value, np.ndarray) and value.dtype.kind in "iu" and value.ndim == 1 and value.size <= 8:
            yield from value.tolist()
