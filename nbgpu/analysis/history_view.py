"""Where the time went: the history as tables, a timeline and a plot."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from nbgpu.display import pictures, tables
from nbgpu.display.markup import (
    FAILED,
    MUTED,
    WARNED,
    Html,
    block,
    heading,
    join,
    remark,
    tag,
)
from nbgpu.display.pictures import Picture
from nbgpu.display.tables import Cell, Table
from nbgpu.display.units import NO_FORECAST, NO_VALUE, duration, extent
from nbgpu.frontends.languages import TITLES
from nbgpu.runtime.activity import Record, Snapshot, Total

COLOURS = {"compile": "#9a86c8", "copy in": "#e3a13b", "kernel": "#3d8fd1", "copy out": "#4fae8b"}
TIMELINE_EVENTS = 30

_MOST_ROWS = 8
_STOPS = "KeyboardInterrupt", "KernelTimeout"
_NOTHING = "No kernel has run yet."
# Below this, copies cost too little to be worth a remark.
_NOTICEABLE = 1e-3


def phases(event: Record) -> Iterator[tuple[str, float, float]]:
    """The name, start and length of each. The compile of a launch's source is an event of its own."""
    start = event.start
    if late := event.late_compile_seconds:
        yield "compile", start - late, late
    lengths = {"copy in": event.copy_in_seconds, "kernel": event.kernel_seconds, "copy out": event.copy_out_seconds}
    for name, seconds in ({"compile": event.compile_seconds} if event.kind == "compile" else lengths).items():
        if seconds:
            yield name, start, seconds
        start += seconds


def _launches(history: Snapshot) -> list[Record]:
    return [record for record in history.records if record.kind == "launch"]


def _times(entry: Record | Total) -> list[str | Cell]:
    times = entry.compile_seconds, entry.copy_in_seconds, entry.kernel_seconds, entry.copy_out_seconds
    cells: list[str | Cell] = [duration(seconds) if seconds else NO_VALUE for seconds in times]
    if isinstance(entry, Record) and entry.error:
        cells[2] = Cell("stopped" if entry.error in _STOPS else "failed", colour=FAILED)
    return cells


def _who(entry: Record | Total, *more: str) -> Cell:
    return Cell(entry.name, " · ".join([TITLES.get(entry.language, entry.language), entry.device, *filter(None, more)]))


def _latest(history: Snapshot) -> Table:
    rows = []
    for event in reversed(_launches(history)[-_MOST_ROWS:]):
        shape = f"[{extent(event.grid)}, {extent(event.block)}]" if event.grid and event.block else ""
        rows.append([_who(event, shape.replace(" \u00d7 ", "\u00d7"), event.error), *_times(event)])
    return Table(["launch", *COLOURS], rows)


def _totals(history: Snapshot) -> Table:
    largest = sorted(history.totals, key=lambda total: -total.kernel_seconds - total.copy_seconds)[:_MOST_ROWS]
    rows = []
    for total in largest:
        counts = f"{total.launches:,} launch{'es' * (total.launches != 1)}" + f", {total.failures:,} failed" * bool(
            total.failures
        )
        rows.append([_who(total, counts), *_times(total)])
    return Table(["kernel", *COLOURS], rows)


def _copy_remarks(history: Snapshot) -> Iterator[str]:
    bound = [total for total in history.totals if total.copy_seconds > max(total.kernel_seconds, _NOTICEABLE)]
    still_copies = {event[1:4]: event.bytes_in > 0 and not event.error for event in _launches(history)}
    for total in [total for total in bound if still_copies.get(total[:3])][-2:]:
        yield (
            f"Copying takes longer than {total.name} itself on {total.device}: {duration(total.copy_seconds)} against "
            f"{duration(total.kernel_seconds)}. Keep its arrays there with nbgpu.to_device."
        )


def _footnotes(history: Snapshot) -> Iterator[str]:
    if any(total.on_cpu for total in history.totals):
        yield NO_FORECAST
    if history.dropped:
        yield f"The log holds the latest {len(history.records):,} events; the totals count {history.dropped:,} more."


def _timeline(events: Sequence[Record]) -> Html:
    """The waits between events are left out: next to a pause for thought, every kernel would be a hairline."""
    pieces = [(event, name, seconds) for event in events for name, _, seconds in phases(event)]
    whole = sum(seconds for *_, seconds in pieces)
    if not whole:
        return Html()
    lanes = []
    for device in dict.fromkeys(event.device for event in events):
        segments = [
            (seconds / whole, COLOURS[name] * (event.device == device), f"{event.name}: {name}, {duration(seconds)}")
            for event, name, seconds in pieces
        ]
        lanes += [tag("div", device, style=f"font-size:11px;{MUTED}"), tables.strip(segments, 14)]
    aside = f"latest {len(events)} events, {duration(whole)}, waits left out"
    return join([heading("Timeline", aside), *lanes, tables.legend(COLOURS)])


def html(history: Snapshot) -> Html:
    if not history.totals:
        return block(remark(_NOTHING) + _timeline(history.records[-TIMELINE_EVENTS:]))
    parts = [_latest(history).html(), *(remark(text, WARNED) for text in _copy_remarks(history))]
    parts += [_timeline(history.records[-TIMELINE_EVENTS:]), heading("Totals"), _totals(history).html()]
    return block(*parts, remark(" ".join(_footnotes(history))))


def text(history: Snapshot) -> str:
    if not history.totals:
        return _NOTHING
    remarks = "\n".join([*_copy_remarks(history), *_footnotes(history)])
    return "\n\n".join(filter(None, [_latest(history).text(), f"Totals\n{_totals(history).text()}", remarks]))


def plot(history: Snapshot) -> Picture:
    latest = history.records[-TIMELINE_EVENTS:]
    figure = pictures.figure(1.3 + 0.2 * len(latest))
    axes, clock = figure.subplots(), 0.0
    bars: dict[str, Any] = {}
    for row, event in enumerate(latest):
        for name, _, seconds in phases(event):
            colour = COLOURS[name]
            bars[name] = axes.barh(row, seconds * 1e3, left=clock, color=colour, edgecolor=colour, linewidth=0.6)
            clock += seconds * 1e3
    pictures.name_rows(axes, [f"{record.name} on {record.device}" for record in latest])
    pictures.legend(figure, bars)
    pictures.tidy(
        axes, "Timeline", "ms, with the waits left out" + pictures.whose_times(record.on_cpu for record in latest)
    )
    return Picture(figure, "a timeline of the latest compiles, copies and launches")
