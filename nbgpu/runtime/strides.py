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
        given = set(_integers(args, len(value.shape))) if found else set()
        if found and any(
            _are_given(value.shape, [stride * unit for stride in found[0]], unit, given) for unit in (1, found[1])
        ):
            remedy = "`.contiguous()`" if hasattr(value, "contiguous") else "`np.ascontiguousarray`"
            warn_user(
                f"`{parameter.name}` is not contiguous, so `{kernel.name}` gets a packed copy, and the strides that "
                f"are passed beside it do not fit that\n\nhelp: use {remedy} first, and pass the strides of the result"
            )


def _strides(value: Any) -> tuple[list[int], int] | None:
    """In elements, with an element's size. None for what is contiguous, or is no array."""
    if hasattr(value, "is_contiguous") and hasattr(value, "stride"):
        return None if value.is_contiguous() else (list(value.stride()), value.element_size())
    if getattr(getattr(value, "flags", None), "c_contiguous", True) or not (size := value.dtype.itemsize):
        return None
    return [stride // size for stride in getattr(value, "strides", ())], size


def _are_given(shape: Sequence[int], strides: list[int], unit: int, given: set[int]) -> bool:
    """All that differ from the packed ones are among the numbers, or one that cannot be a size is."""
    packed = [math.prod(shape[axis + 1 :]) * unit for axis in range(len(strides))]
    changed = {stride for stride, own, size in zip(strides, packed, shape, strict=False) if size > 1 and stride != own}
    return any(changed) and (changed <= given or bool(changed & given - {0, 1, *shape, math.prod(shape)}))


def _integers(values: Any, rank: int) -> Iterator[int]:
    for value in values.values() if isinstance(values, dict) else values:
        if isinstance(value, numbers.Integral):
            yield int(value)
        elif isinstance(value, tuple | list | dict):
            yield from _integers(value, rank)
        elif isinstance(value, np.ndarray) and value.dtype.kind in "iu" and value.shape == (rank,) and rank > 1:
            yield from value.tolist()
