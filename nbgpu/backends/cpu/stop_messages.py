"""Where a kernel had got to when it was interrupted or timed out."""

from __future__ import annotations

import dataclasses
import math

from nbgpu.backends.device import Call
from nbgpu.diagnostics import Span, plural, unravel
from nbgpu.engine.abi import SITE_BITS, Progress
from nbgpu.engine.program import Program
from nbgpu.errors import Running


def running(program: Program, call: Call, progress: Progress | None) -> Running | None:
    if progress is None:
        return None
    grid = call.geometry.grid
    block = f"in block {unravel(progress.block - 1, grid)}, of {plural(math.prod(grid), 'block')}"
    if not (spans := _spans(program, progress.where)):
        return Running((), block)
    lines = [(spans[0], "it was last seen here")]
    lines += [(span, "inside this loop") for span in _spans(program, progress.outer)]
    lines += [(span, "called from here") for span in spans[1:]]
    first_of_each = {(span.file, span.line): (span, label) for span, label in reversed(lines)}
    return Running(tuple(line for line in dict.fromkeys(lines) if line in first_of_each.values()), block)


def _spans(program: Program, chain: int) -> list[Span]:
    """Each is widened to its line's code, as a loop has no one place in that."""
    numbers = (chain >> shift & (1 << SITE_BITS) - 1 for shift in range(0, 64 - SITE_BITS, SITE_BITS))
    spans = filter(None, (program.sites[number] for number in numbers if number < len(program.sites)))
    return [
        dataclasses.replace(span, column=len(span.text) - len(span.text.lstrip()) + 1, length=len(span.text.strip()))
        for span in spans
    ]
