"""How far two arrays agree."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.frontends import dtypes

# Room for another order of summing and another maths library, by the bits in the significand.
_RELATIVE = {3: 0.25, 4: 0.125, 8: 2e-2, 11: 4e-3, 24: 5e-5, 53: 1e-11}


class Difference(NamedTuple):
    """The worst element is the one furthest beyond its tolerance."""

    mismatches: int
    place: tuple[int, ...] | None = None
    got: Any = None
    wanted: Any = None
    error: float = 0.0
    ulp: float = 0.0
    """The error in steps of the dtype, at the size of the larger value."""
    region: tuple[tuple[int, int], ...] = ()
    """The first and last index of a mismatch, along each axis."""


def parts(name: str, got: HostArray, wanted: HostArray) -> Iterator[tuple[str, HostArray, HostArray]]:
    """A structured array is held against the other field by field."""
    if not got.dtype.names:
        yield name, got, wanted
    for ours, theirs in zip(got.dtype.names or (), wanted.dtype.names or (), strict=True):
        yield from parts(f"{name}.{ours}", got[ours], wanted[theirs])


def _significant_bits(dtype: dtypes.DType) -> int:
    if dtype.name in dtypes.SMALL_FLOATS:
        return 8 if dtype.name == "bfloat16" else 4 if "e4m3" in dtype.name else 3
    return int(np.finfo(dtype).nmant) + 1 if dtype.kind in "fc" else 0


def is_inexact(dtype: dtypes.DType) -> bool:
    return bool(_significant_bits(dtype))


def rounding_noise(values: HostArray) -> float:
    """How far from zero rounding can leave sums of these values that should cancel."""
    if not (bits := _significant_bits(values.dtype)):
        return 0.0
    sizes = np.abs(values.astype(np.complex128))
    return 2.0 ** (3 - bits) * float(np.linalg.norm(sizes[np.isfinite(sizes)]))


def agree_in_any_order(got: HostArray, wanted: HostArray, rtol: float | None, atol: float | None) -> bool:
    """Threads that take their places from a counter may come in any order."""
    if got.dtype.kind not in "iuf":
        return False
    return not difference(np.sort(got, axis=None), np.sort(wanted, axis=None), rtol, atol).mismatches


def default_tolerance(dtype: dtypes.DType) -> float:
    return _RELATIVE.get(_significant_bits(dtype), 0.0)


def difference(got: HostArray, wanted: HostArray, rtol: float | None, atol: float | None) -> Difference:
    """By default the absolute tolerance follows the array's typical size, so zeros do not pass for small values."""
    if not got.size or ((got.dtype, got.shape) == (wanted.dtype, wanted.shape) and got.tobytes() == wanted.tobytes()):
        return Difference(0)
    bits = _significant_bits(got.dtype)
    if got.dtype.kind in "SV" and not bits:
        got, wanted = (np.ascontiguousarray(array).view(np.uint8) for array in (got, wanted))
    wide = np.complex128 if "c" in (got.dtype.kind, wanted.dtype.kind) else np.float64
    with np.errstate(all="ignore"):
        ours = got.astype(wide)
        theirs = (wanted.astype(got.dtype) if bits and wanted.dtype.kind != "c" else wanted).astype(wide)
        error, size = np.abs(ours - theirs), np.abs(theirs)
        if bits:
            same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        else:  # A double cannot tell large integers apart.
            same = got == wanted
            error = np.maximum(error, 1) if wanted.dtype.kind in "iub" else error
        error = np.where(same, 0, np.where(np.isfinite(error), error, np.inf))
        rtol = default_tolerance(got.dtype) if rtol is None else rtol
        if atol is None:
            typical = size[np.isfinite(size) & (size > 0)]
            atol = rtol * float(np.median(typical)) if typical.size else 0.0
        allowed = atol + rtol * np.where(np.isfinite(size), size, 0)
        wrong = error > allowed
        worst = np.unravel_index(np.argmax(np.where(wrong, error - allowed, -1) if wrong.any() else error), got.shape)
        if not error[worst]:
            return Difference(0)
        larger = max(abs(ours[worst]), size[worst])
        step = 2.0 ** (np.frexp(larger)[1] - bits) if bits and np.isfinite(larger) else 1.0
    places = np.nonzero(np.atleast_1d(wrong)) if wrong.any() else ()
    return Difference(
        int(wrong.sum()),
        tuple(map(int, worst)),
        got[worst].item(),
        wanted[worst].item(),
        float(error[worst]),
        float(error[worst] / step),
        tuple((int(axis.min()), int(axis.max())) for axis in places),
    )
