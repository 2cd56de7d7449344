"""How far forecasts are from published timings. docs/forecast.md has the method."""

from __future__ import annotations

from typing import NamedTuple

from nbgpu.analysis.families import Family


class Accuracy(NamedTuple):
    statement: str
    spread: float
    """A forecast's range is so many times to either side."""


_MEASURED = "Against published timings, the median error for {} cards is {} times."
_UNTRIED = "For {} cards it has been held only against microbenchmarks; for Ampere's, the median error is up to 1.9."
_BY_FAMILY = {
    "Turing": Accuracy(_MEASURED.format("Turing", "1.2"), 2),
    "Ampere": Accuracy(_MEASURED.format("Ampere", "1.1 to 1.9"), 2),
    "CDNA": Accuracy(_MEASURED.format("CDNA", "1.3 to 2.5"), 3),
    "RDNA": Accuracy(_MEASURED.format("RDNA", "1.4 to 3.8"), 3),
    "Blackwell": Accuracy(
        "No Blackwell card has been compared; for Ampere's, the median error is up to 1.9 times.", 2.5
    ),
}


def of(family: Family) -> Accuracy:
    return _BY_FAMILY.get(family.name) or Accuracy(_UNTRIED.format(family.name), 2)
