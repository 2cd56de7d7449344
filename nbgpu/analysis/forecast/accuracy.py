"""How far forecasts are from published timings. docs/forecast.md has the method."""

from __future__ import annotations

from typing import NamedTuple

from nbgpu.analysis.families import Family


class Accuracy(NamedTuple):
    statement: str
    spread: float
    """A forecast's range is so many times to either side."""


def of(family: Family) -> Accuracy:
    return Accuracy("TODO", 2)
