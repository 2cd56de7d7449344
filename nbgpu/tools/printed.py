"""Holds what two programs or kernels printed against each other, with numbers within a tolerance."""

from __future__ import annotations

import itertools
import math
import re

import numpy as np

from nbgpu.analysis import agreement

TIMES = re.compile(
    r"(?i)\d\s*(ns|[µu]s|ms|s|m?secs?|(milli|micro)?seconds?|[GMT]i?B/s|[GMT]?FLOP(/?S)?)\b|\b(time|elapsed|speed-?up|took)\b"
)
"""A line with one of these has numbers that no two runs share."""

_REAL = re.compile(r"([-+]?(?:\d+\.\d*|\.\d+|\d+(?=[eE][-+]?\d))(?:[eE][-+]?\d+)?)")


def difference(got: str, wanted: str, rtol: float | None, atol: float | None, any_order: bool = False) -> str:
    """The first line that differs, in words; empty if none does."""
    ours, theirs = (sorted(text.splitlines()) if any_order else text.splitlines() for text in (got, wanted))
    for line, other in itertools.zip_longest(ours, theirs):
        if line is None or other is None:
            return f"it does not print {other!r}" if line is None else f"it also prints {line!r}"
        if not _agree(line, other, agreement.default_tolerance(np.dtype("f4")) if rtol is None else rtol, atol or 0):
            return f"it prints {line!r}, and should print {other!r}"
    return ""


def _agree(line: str, other: str, rtol: float, atol: float) -> bool:
    """Two numbers with a point may also be a unit of their last digit apart, as rounding can make them."""
    ours, theirs = _REAL.split(line), _REAL.split(other)
    if [part.split() for part in ours[::2]] != [part.split() for part in theirs[::2]]:
        return False
    return all(
        math.isclose(float(a), float(b), rel_tol=rtol, abs_tol=max(atol, 1.01 * _last_digit(b) * (rtol > 0)))
        for a, b in zip(ours[1::2], theirs[1::2], strict=True)
    )


def _last_digit(number: str) -> float:
    """Zero for one with so few digits that a unit of the last is no small matter."""
    digits, _, exponent = number.lower().partition("e")
    places = len(digits.partition(".")[2])
    return float(f"1e{int(exponent or 0) - places}") if places > 2 else 0.0
