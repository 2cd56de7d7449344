"""What a launch that is not checked may have touched, found out only if other work comes near it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.device import Buffer, Build, Call, HostArray
from nbgpu.backends.footprints import Footprint, Pattern, Use, of_buffer
from nbgpu.diagnostics import Span
from nbgpu.errors import Error

_Sample = Callable[[], Sequence[Footprint]]


def footprints(build: Build, call: Call) -> list[Footprint]:
    """Each covers an argument. Its bytes are those that the first blocks use when they are run again, on copies."""
    build, call = build.unwrapped(call)
    if not (isinstance(build, CpuBuild) and build.checked_twin):
        return []
    sample = functools.cache(functools.partial(_sample, build, call))
    return [
        of_buffer(use, bound.buffer)._replace(
            pattern=Pattern(object(), functools.partial(_runs, sample, use, bound.buffer)),
            name=bound.name,
            item_size=bound.item_size,
            origin=bound.buffer.offset,
            line_at=functools.partial(_line_at, sample, use, bound.buffer),
        )
        for bound in call.buffers
        for use in (Use.READ, Use.WRITE)
        if use is Use.READ or not _is_constant(call, bound.buffer)
    ]


def _is_constant(call: Call, buffer: Buffer) -> bool:
    pairs = zip(call.kernel.parameters, call.arguments, strict=True)
    elements = [type.element for (_, type), value in pairs if value is buffer]
    return bool(elements) and all(element and element.const for element in elements)


def _sample(build: CpuBuild, call: Call) -> Sequence[Footprint]:
    from nbgpu.backends.cpu import checking

    found: list[Footprint] = []
    assert build.checked_twin
    try:
        checking.sample(build.checked_twin(), build, call._replace(touched=found.extend))
    except Error:  # One of its arrays has been freed since.
        return []
    # An atomic may hand out places, and would now hand out others than it did then.
    return [] if any(footprint.use is Use.ATOMIC for footprint in found) else found


def _find(sample: _Sample, use: Use, buffer: Buffer) -> Footprint | None:
    return next((each for each in sample() if each.use is use and each.base == buffer.base), None)


def _runs(sample: _Sample, use: Use, buffer: Buffer) -> HostArray:
    if (found := _find(sample, use, buffer)) is None:
        return np.empty((0, 2), np.int64)
    runs = found.pattern.runs if found.pattern else np.array([[0, found.end - found.start]])
    inside: HostArray = np.clip(runs + (found.start - buffer.offset), 0, buffer.nbytes)
    return inside[inside[:, 0] < inside[:, 1]]


def _line_at(sample: _Sample, use: Use, buffer: Buffer, offset: int) -> Span | None:
    found = _find(sample, use, buffer)
    return found.line_at(offset) if found and found.line_at else None
