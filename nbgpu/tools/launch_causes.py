"""The causes of a difference that lie in how one of `compare`'s launches is written, ahead of the usual ones."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence

from nbgpu.api import outputs, porting
from nbgpu.api.kernel import Kernel, Launcher
from nbgpu.backends.device import Geometry
from nbgpu.display.units import configuration, extent
from nbgpu.errors import Error
from nbgpu.runtime.geometry import Blocks, Threads
from nbgpu.tools import causes
from nbgpu.tools.causes import Inquiry
from nbgpu.tools.judge import Arrays, Judge, Outcome


def find(
    judge: Judge, outcome: Outcome, wanted: Arrays, reference: Launcher | None, outcomes: Sequence[Outcome]
) -> list[str]:
    """`reference` is None if the wanted values were given. `outcomes` are those of all the launches."""
    rerun, lines = (
        functools.partial(judge.run, outcome.launcher),
        functools.partial(_warp_lines, outcome.launcher.kernel),
    )
    rerun_reference = functools.partial(judge.run, reference) if reference else None
    inquiry = Inquiry(judge, outcome, wanted, outputs.in_arguments(judge.inputs), rerun, rerun_reference, lines)
    return causes.find(inquiry, first=[functools.partial(_geometry, outcome, outcomes)])


def _geometry(outcome: Outcome, outcomes: Sequence[Outcome], inquiry: Inquiry) -> str:
    launcher, own = outcome.launcher, outcome.geometry
    for whose, other in _other_geometries(outcome, outcomes, inquiry):
        if not own or other[:2] == own[:2]:
            continue
        shape = Blocks((other.grid, other.block, other.shared_bytes or own.shared_bytes))
        with contextlib.suppress(Error):
            if inquiry.judge.agrees(inquiry.judge.run(Launcher(launcher.kernel, shape)), inquiry.wanted):
                part = "grid" if other.block == own.block else "block"
                remedy = configuration(other.grid, other.block, other.shared_bytes or own.shared_bytes)
                return (
                    f"the cause is the {part}: it differs with {extent(getattr(own, part))}, and agrees with {whose} "
                    f"{extent(getattr(other, part))}; launch it as `{remedy}`{_why_exact(outcome)}"
                )
    return ""


def _other_geometries(
    outcome: Outcome, outcomes: Sequence[Outcome], inquiry: Inquiry
) -> Iterator[tuple[str, Geometry]]:
    """Those of the launches that are right; then what `.over` gives when it may round up."""
    judge, shape = inquiry.judge, outcome.launcher._shape
    right = {
        other.geometry: number
        for number, other in reversed(list(enumerate(outcomes, 1)))
        if other.geometry and judge.agrees(other, inquiry.wanted)
    }
    yield from ((f"launch {number}'s", geometry) for geometry, number in reversed(right.items()))
    if isinstance(shape, Threads) and _why_exact(outcome):
        rounded = judge.run(Launcher(outcome.launcher.kernel, shape.rounded_up())).geometry
        yield from [("the usual", rounded)] if rounded else []


def _why_exact(outcome: Outcome) -> str:
    shape, own = outcome.launcher._shape, outcome.geometry
    is_odd = own and any(size & (size - 1) for size in own.block)
    if isinstance(shape, Threads) and shape.fits_the_block(outcome.launcher.kernel.module._unit.language) and is_odd:
        return ". Unless `exact=False`, `.over` gives it a block that divides the count of threads"
    return ""


def _warp_lines(kernel: Kernel) -> str:
    with contextlib.suppress(Error):
        notes = porting.port(kernel, "cuda" if kernel.module.lang == "hip" else "hip").notes
        if lines := sorted({note.line for note in notes if note.code == "warp-size" and note.line}):
            return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
    return ""
