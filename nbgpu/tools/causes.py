"""Why a launch differs from its reference. Each usual cause is tested by running again without it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from nbgpu.analysis import agreement
from nbgpu.errors import Error
from nbgpu.tools.judge import Arrays, Judge, Result


@dataclass(frozen=True)
class Inquiry:
    judge: Judge
    outcome: Result
    wanted: Arrays
    given: Arrays
    """The arrays before the launch."""
    rerun: Callable[..., Result]
    """The launch again, with `device` or other options changed."""
    reference: Callable[..., Result] | None
    """The same for the launch that gave the wanted values. None if they were given."""
    warp_lines: Callable[[], str]
    """Those that the porter warns of."""

    def is_right(self, **changes: object) -> bool:
        return self.judge.agrees(self.rerun(**changes), self.wanted)


Test = Callable[[Inquiry], str]


def find(inquiry: Inquiry, first: Sequence[Test] = (), last: Sequence[Test] = ()) -> list[str]:
    """`first` and `last` are the caller's own."""
    failed = inquiry.outcome.failure
    for test in (*first, *(() if failed else (_chance, _fusing, _zero_reference)), _warp_size, *last):
        with contextlib.suppress(Error):
            if cause := test(inquiry):
                return [cause]
    unexplained = "neither fused multiply-add nor the warp size explains the difference; `.check(...)` looks for races"
    return [] if failed else [unexplained]


def _chance(inquiry: Inquiry) -> str:
    judge, outcome = inquiry.judge, inquiry.outcome
    if judge._replace(rtol=0, atol=0).agrees(inquiry.rerun(), outcome.arrays):
        return ""
    return (
        "its results change from run to run, as a race or the order of floating-point atomics makes them; "
        "`.check(...)` tells which"
    )


def _fusing(inquiry: Inquiry) -> str:
    judge, wanted = inquiry.judge, inquiry.wanted
    if not any(array.dtype.kind in "fcV" for array in wanted.values()):
        return ""
    unfused = inquiry.reference(fma=False).arrays if inquiry.reference else wanted
    unfused = {place: unfused[place] for place in wanted if place in unfused}
    if not judge.agrees(inquiry.rerun(fma=False), unfused):
        return ""
    atol = _enough_atol(inquiry)
    return (
        "with fused multiply-add turned off the results agree, so the difference is rounding; "
        f"compile with `--no-fma` (`fma=False`), or allow more with `{f'atol={atol:g}' if atol else 'rtol='}`"
    )


def _zero_reference(inquiry: Inquiry) -> str:
    if not (atol := _enough_atol(inquiry)):
        return ""
    return (
        "where it differs, both values are zero to within the rounding of the inputs, and `rtol` allows nothing "
        f"around zero; they agree with `atol={atol:g}`"
    )


def _enough_atol(inquiry: Inquiry) -> float | None:
    """A power of ten, if all that differs is what rounding leaves of numbers that cancel."""
    judge, outcome = inquiry.judge, inquiry.outcome
    read = [array for place, array in inquiry.given.items() if place not in outcome.written] or inquiry.given.values()
    inputs = [part for array in read for _, part, _ in agreement.parts("", array, array)]
    noise, largest = max(map(agreement.rounding_noise, inputs), default=0.0), 0.0
    for place, wanted in inquiry.wanted.items():
        for _, ours, theirs in agreement.parts("", outcome.arrays[place], wanted) if outcome.has(place, wanted) else ():
            if not agreement.difference(ours, theirs, judge.rtol, judge.atol).mismatches:
                continue
            if not agreement.is_inexact(ours.dtype):
                return None
            ours, theirs = ours.astype(np.complex128), theirs.astype(np.complex128)
            is_noise = np.maximum(np.abs(ours), np.abs(theirs)) <= noise
            largest = max(largest, float(np.abs(ours[is_noise] - theirs[is_noise]).max(initial=0)))
    atol = float(f"1e{math.ceil(math.log10(largest))}") if largest else None
    return atol if atol and judge._replace(atol=atol).agrees(outcome, inquiry.wanted) else None


def _warp_size(inquiry: Inquiry) -> str:
    device = inquiry.outcome.device
    lanes = device.warp_size
    same, other = ("cpu", "cpu:wave64") if lanes == 32 else ("cpu:wave64", "cpu")
    if (device.id != same and inquiry.is_right(device=same)) or not inquiry.is_right(device=other):
        return ""
    lines = inquiry.warp_lines()
    return (
        f"the cause is the warp size: it is wrong with {lanes} lanes and right with {96 - lanes}"
        f"{lines and f' (see {lines})'}; use `warpSize` and masks of 64 bits"
    )
