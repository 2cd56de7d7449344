"""Why one of `compare`'s launches differs. Each usual cause is tested by running again without it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nbgpu.analysis import agreement
from nbgpu.api import outputs, port
from nbgpu.api.kernel import Kernel, Launcher
from nbgpu.backends.device import Geometry
from nbgpu.display.units import configuration, extent
from nbgpu.errors import Error
from nbgpu.runtime.geometry import Blocks, Threads
from nbgpu.tools.judge import Arrays, Judge, Outcome


@dataclass(frozen=True)
class Inquiry:
    judge: Judge
    outcome: Outcome
    wanted: Arrays
    reference: Launcher | None
    """None if the wanted values were given."""
    outcomes: Sequence[Outcome]
    """Of all the launches."""

    def is_right(self, launcher: Launcher, **changes: object) -> bool:
        return self.judge.agrees(self.judge.run(launcher, **changes), self.wanted)


def find(inquiry: Inquiry) -> list[str]:
    failed = inquiry.outcome.failure
    for test in (_geometry, _warp_size) if failed else (_geometry, _chance, _fusing, _zero_reference, _warp_size):
        with contextlib.suppress(Error):
            if cause := test(inquiry):
                return [cause]
    unexplained = "neither fused multiply-add nor the warp size explains the difference; `.check(...)` looks for races"
    return [] if failed else [unexplained]


def _geometry(inquiry: Inquiry) -> str:
    launcher, own = inquiry.outcome.launcher, inquiry.outcome.geometry
    for whose, other in _other_geometries(inquiry):
        if not own or other[:2] == own[:2]:
            continue
        shape = Blocks((other.grid, other.block, other.shared_bytes or own.shared_bytes))
        with contextlib.suppress(Error):
            if inquiry.is_right(Launcher(launcher.kernel, shape)):
                part = "grid" if other.block == own.block else "block"
                remedy = configuration(other.grid, other.block, other.shared_bytes or own.shared_bytes)
                return (
                    f"the cause is the {part}: it differs with {extent(getattr(own, part))}, and agrees with {whose} "
                    f"{extent(getattr(other, part))}; launch it as `{remedy}`{_why_exact(inquiry.outcome)}"
                )
    return ""


def _other_geometries(inquiry: Inquiry) -> Iterator[tuple[str, Geometry]]:
    """Those of the launches that are right; then what `.over` gives when it may round up."""
    judge, shape = inquiry.judge, inquiry.outcome.launcher._shape
    right = {
        outcome.geometry: number
        for number, outcome in reversed(list(enumerate(inquiry.outcomes, 1)))
        if outcome.geometry and judge.agrees(outcome, inquiry.wanted)
    }
    yield from ((f"launch {number}'s", geometry) for geometry, number in reversed(right.items()))
    if isinstance(shape, Threads) and _why_exact(inquiry.outcome):
        rounded = judge.run(Launcher(inquiry.outcome.launcher.kernel, shape.rounded_up())).geometry
        yield from [("the usual", rounded)] if rounded else []


def _why_exact(outcome: Outcome) -> str:
    shape, own = outcome.launcher._shape, outcome.geometry
    is_odd = own and any(size & (size - 1) for size in own.block)
    if isinstance(shape, Threads) and shape.fits_the_block(outcome.launcher.kernel.module._unit.language) and is_odd:
        return ". Unless `exact=False`, `.over` gives it a block that divides the count of threads"
    return ""


def _chance(inquiry: Inquiry) -> str:
    judge, outcome = inquiry.judge, inquiry.outcome
    if judge._replace(rtol=0, atol=0).agrees(judge.run(outcome.launcher), outcome.arrays):
        return ""
    return (
        "its results change from run to run, as a race or the order of floating-point atomics makes them; "
        "`.check(...)` tells which"
    )


def _fusing(inquiry: Inquiry) -> str:
    judge, wanted = inquiry.judge, inquiry.wanted
    if not any(array.dtype.kind in "fcV" for array in wanted.values()):
        return ""
    unfused = judge.run(inquiry.reference, fma=False).arrays if inquiry.reference else wanted
    unfused = {place: unfused[place] for place in wanted if place in unfused}
    if not judge.agrees(judge.run(inquiry.outcome.launcher, fma=False), unfused):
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
    given = outputs.in_arguments(judge.inputs)
    read = [array for place, array in given.items() if place not in outcome.written] or given.values()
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
    launcher, device = inquiry.outcome.launcher, inquiry.outcome.device
    lanes = device.warp_size
    same, other = ("cpu", "cpu:wave64") if lanes == 32 else ("cpu:wave64", "cpu")
    if (device.id != same and inquiry.is_right(launcher, device=same)) or not inquiry.is_right(launcher, device=other):
        return ""
    return (
        f"the cause is the warp size: it is wrong with {lanes} lanes and right with {96 - lanes}"
        f"{_warp_lines(launcher.kernel)}; use `warpSize` and masks of 64 bits"
    )


def _warp_lines(kernel: Kernel) -> str:
    """The lines that the porter warns of."""
    with contextlib.suppress(Error):
        notes = port.port(kernel, "cuda" if kernel.module.lang == "hip" else "hip").notes
        if lines := sorted({note.line for note in notes if note.code == "warp-size" and note.line}):
            return f" (see line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))})"
    return ""
