"""Finds where the worst element of a wrong result came from, for `compare` and the grader."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from nbgpu.analysis import agreement
from nbgpu.api.kernel import Launcher
from nbgpu.backends.device import HostArray
from nbgpu.errors import Error

if TYPE_CHECKING:
    from nbgpu.analysis.trace.origin import Origin

MOST_WORK = 1 << 23
"""Threads and loop passes. Nobody has asked for this, so it must be quick."""


def find(
    launcher: Launcher,
    args: Sequence[Any],
    name: str,
    ours: HostArray,
    wanted: HostArray,
    rtol: float | None,
    atol: float | None,
) -> Origin | None:
    """`ours` is what the launch made of `name`. None if that agrees, or if the origin cannot be had."""
    from nbgpu.analysis.trace import origin
    from nbgpu.backends.cpu.tracing.origins import Element

    differences = (
        agreement.difference(got, right, rtol, atol) for _, got, right in agreement.parts(name, ours, wanted)
    )
    if (worst := next((found for found in differences if found.mismatches), None)) is None:
        return None
    place = tuple(worst.place or ())[: ours.ndim]
    try:
        subject = launcher.trace(*args)._subject
        area = subject.area(name)
        if area.strides:
            element = subject.element(area, place)
        else:
            offset = int(np.ravel_multi_index(place, ours.shape)) * ours.itemsize if place else 0
            element = Element(area.typed_by(ours.itemsize, ours.dtype.kind == "f"), offset, ours.itemsize)
        return origin.find(subject, element, MOST_WORK)
    except Error:
        return None
