"""What `nbgpu.compare` gives, and how that looks."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from nbgpu.display import asserts, pages, pictures
from nbgpu.display.markup import FAILED, FINE, NEUTRAL, WARNED, Html, block, bold, code, prose, remark
from nbgpu.display.pictures import BAD, GOOD, INK, Illustrated, Picture
from nbgpu.display.tables import Cell, Table
from nbgpu.display.units import NO_FORECAST, NO_VALUE, duration

if TYPE_CHECKING:
    from nbgpu.analysis.trace.origin import Origin

DETAILS = " with "
"""In a launch's name, comes before what sets it apart from the others."""


class Row(NamedTuple):
    """One array after one launch. `index` is that of its worst element, and None where all are equal."""

    launch: str
    device: str
    argument: str
    ok: bool
    seconds: float | None
    on_cpu: bool
    size: int = 0
    mismatches: int = 0
    index: tuple[int, ...] | None = None  # type: ignore[assignment]
    got: Any = None
    wanted: Any = None
    error: float = 0.0
    ulp: float = 0.0
    region: tuple[tuple[int, int], ...] = ()
    failure: str = ""
    """The fault or the timeout that ended the launch."""


@dataclass(frozen=True, repr=False)
class Comparison(Illustrated):
    """It is true if every launch gave the reference's results."""

    ok: bool
    rows: list[Row]
    reference: str
    """The launch that the others were held against; empty if that was `expected`."""
    notes: list[str]
    """What running again has shown about a difference, and warnings."""
    origins: dict[str, Origin] = field(default_factory=dict)
    """By launch, of the worst element of its first array that differs. The engine finds it, if it can quickly."""

    def __bool__(self) -> bool:
        return asserts.truth(self, self.ok)

    def plot(self) -> Picture:
        return _plot(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes it as one HTML file."""
        pages.save(path, _headline(self), self._html())

    def _text(self) -> str:
        return _text(self)

    def _illustrated(self) -> tuple[Html, list[Picture]]:
        return _html(self), [self.plot()]


def _headline(comparison: Comparison) -> str:
    reference = f"launch {comparison.reference.partition('.')[0]}" if comparison.reference else "the expected values"
    if comparison.ok:
        return f"All results agree with {reference}"
    if any(row.mismatches or row.failure for row in comparison.rows):
        return f"Results differ from {reference}"
    return "Nothing was compared"


def _index(row: Row) -> str:
    return f"[{', '.join(map(str, row.index))}]" if row.index else NO_VALUE


def _verdict(row: Row, reference: str) -> str | Cell:
    if row.failure or not row.argument:
        return Cell("failed" if row.failure else "wrote nothing", colour=FAILED)
    if row.launch == reference:
        return "reference"
    return Cell("differs", colour=FAILED) if not row.ok else Cell("agrees" if row.error else "equal", colour=FINE)


def _table(comparison: Comparison) -> Table:
    rows: list[list[str | Cell]] = []
    for row in comparison.rows:
        errors = [f"{row.error:.3g}", f"{row.ulp:.3g}"] if row.argument else [NO_VALUE] * 2
        time = NO_VALUE if row.seconds is None else duration(row.seconds)
        name, _, details = row.launch.partition(DETAILS)
        rows.append(
            [Cell(name, details), row.argument, _verdict(row, comparison.reference), _index(row), *errors, time]
        )
    return Table(["launch", "array", "result", "worst at", "error", "ULP", "time"], rows, words=3)


def _places(comparison: Comparison) -> Iterator[str]:
    for row in (row for row in comparison.rows if row.mismatches and row.size):
        region = ", ".join(str(first) if first == last else f"{first}:{last + 1}" for first, last in row.region)
        worst = f"{row.argument}{_index(row) if row.index else ''} is {row.got!r}, and should be {row.wanted!r}"
        extent = f"{row.mismatches:,} of {row.size:,} elements differ, within [{region}]; " * (row.size > 1)
        yield f"{row.launch}: {extent}{worst}"


def _origins(comparison: Comparison) -> Iterator[str]:
    for launch, origin in comparison.origins.items():
        is_engine = any(row.launch == launch and row.device.startswith("cpu") for row in comparison.rows)
        yield f"{launch}{'' if is_engine else ', as traced on the cpu engine'}: {origin._summary}"


def _footnotes(comparison: Comparison) -> list[str]:
    return [NO_FORECAST] * any(row.on_cpu for row in comparison.rows)


def _text(comparison: Comparison) -> str:
    failures = [f"{row.launch}: {row.failure}" for row in comparison.rows if row.failure]
    remarks = "\n".join(
        [*_places(comparison), *_origins(comparison), *failures, *comparison.notes, *_footnotes(comparison)]
    )
    return "\n\n".join(filter(None, [_headline(comparison), _table(comparison).text(), remarks]))


def _html(comparison: Comparison) -> Html:
    parts = [bold(_headline(comparison), FINE if comparison.ok else FAILED), _table(comparison).html()]
    parts += [remark(place, FAILED) for place in _places(comparison)]
    parts += [remark(prose(origin), NEUTRAL) for origin in _origins(comparison)]
    parts += [code(f"{row.launch}: {row.failure}") for row in comparison.rows if row.failure]
    parts += [remark(prose(note), WARNED) for note in comparison.notes]
    return block(*parts, *map(remark, _footnotes(comparison)))


def _plot(result: Comparison) -> Picture:
    launches = list(dict.fromkeys(row.launch for row in result.rows))
    figure = pictures.figure(1.0 + (0.4 if any(DETAILS in name for name in launches) else 0.3) * len(launches), 8)
    errors, times = figure.subplots(1, 2, sharey=True)
    for place, name in enumerate(launches):
        rows = [row for row in result.rows if row.launch == name]
        colour, worst = GOOD if all(row.ok for row in rows) else BAD, max(row.ulp for row in rows)
        words = "failed" if rows[0].failure else "reference" if name == result.reference else f"{worst:.3g}"
        bar = errors.barh(place, math.log10(1 + min(worst, 1e16)), color=colour)
        errors.bar_label(bar, [words], padding=3, fontsize=8, color=INK)
        if (seconds := rows[0].seconds) is not None:
            bar = times.barh(place, seconds * 1e3, color=colour)
            times.bar_label(bar, [duration(seconds) + " on a CPU" * rows[0].on_cpu], padding=3, fontsize=8, color=INK)
    pictures.name_rows(errors, [name.replace(DETAILS, "\n", 1) for name in launches])
    errors.set_xlim(0, max(errors.get_xlim()[1] * 1.3, 2))
    times.set_xlim(0, times.get_xlim()[1] * 1.6)
    for axes, title in ((errors, "Worst error in ULP (log scale)"), (times, "Kernel time")):
        pictures.tidy(axes, title)
        axes.set_xticks([])
        axes.spines["bottom"].set_visible(False)
    return Picture(figure, "the error and the time of each launch")
