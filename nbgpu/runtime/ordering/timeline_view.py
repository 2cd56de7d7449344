"""A timeline of streams as text, as HTML, as a picture and as a trace."""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from nbgpu.diagnostics import paragraphs
from nbgpu.display import pictures, tables
from nbgpu.display.markup import MUTED, WARNED, Html, block, heading, join, prose, remark, tag
from nbgpu.display.units import duration

if TYPE_CHECKING:
    from nbgpu.display.pictures import Picture

COLOURS = {"copy in": "#e3a13b", "kernel": "#3d8fd1", "copy out": "#4fae8b", "copy": "#b07aa1", "host": "#999999"}
TITLE = "Streams: a model of what could overlap on a GPU"

_LETTERS = dict(zip(COLOURS, ">#<=h", strict=True))
_MOST_BARS, _MOST_ROWS, _MOST_OBSTACLES, _COLUMNS = 300, 16, 3, 64
_TRACE_PROCESS = 2
_NOTHING = "No kernel or copy has run on a stream."
_OBSTACLES = {
    "pageable": "{call} uses pageable memory, so the host waits for it{times}, and the other streams get no work "
    "meanwhile. A copy overlaps only from or to pinned memory.",
    "default stream": "{call} is in the default stream, which waits for the other streams and holds them back{times}. "
    "Give it a stream of its own.",
    "wait": "{call} makes the host wait{times}, and the other streams get no work meanwhile.",
}


class Shown(NamedTuple):
    """The parts of a `Timeline`."""

    bars: Sequence[Any]
    obstacles: Sequence[Any]
    overlap: float
    on_cpu: bool


def _rows(bars: Sequence[Any]) -> list[tuple[str, list[Any]]]:
    """A stream takes more than one where its own work overlaps, as a graph's can."""
    rows: dict[tuple[str, int], list[Any]] = {}
    ends: dict[str, list[tuple[float, int]]] = {}
    for bar in sorted(bars, key=lambda bar: bar.start):
        own = ends.setdefault(bar.stream, [])
        number = heapq.heappop(own)[1] if own and own[0][0] <= bar.start else len(own)
        heapq.heappush(own, (bar.end, number))
        rows.setdefault((bar.stream, number), []).append(bar)
    keys = sorted(rows, key=lambda key: (re.sub(r"\d+", lambda digits: digits[0].zfill(9), key[0]), key[1]))
    return [(stream + f" ({number + 1})" * bool(number), rows[stream, number]) for stream, number in keys]


class _Layout:
    """Of the latest bars."""

    def __init__(self, shown: Shown) -> None:
        bars, self._shown = shown.bars[-_MOST_BARS:], shown
        self.start = min(bar.start for bar in bars)
        self.seconds = max(bar.end for bar in bars) - self.start
        self._all_rows = _rows(bars)
        self.rows = self._all_rows[:_MOST_ROWS]
        self.engines = [engine for engine in COLOURS if any(bar.engine == engine for bar in bars)]

    @property
    def summary(self) -> str:
        overlap = self._shown.overlap
        return f"{overlap:.1f} times as fast as one after another" if overlap >= 1.05 else "almost nothing overlaps"

    def remarks(self) -> Iterator[str]:
        for cause, call, span, times in self._shown.obstacles[:_MOST_OBSTACLES]:
            subject = (f"`{call}`" if call else "Work") + (f" at {span}" if span else "")
            yield _OBSTACLES[cause].format(call=subject, times=f" {times} times" * (times > 1))
        if len(self._all_rows) == 1 and len(self.engines) > 1:
            yield "All the work is in one stream, where each piece waits for the one before."

    @property
    def footnote(self) -> str:
        whose = "what they took on the CPU, which is no forecast of a GPU's" if self._shown.on_cpu else "as measured"
        note = f"This is a model of a GPU with a copy engine for each direction. The bars' lengths are {whose}."
        if len(self._shown.bars) > _MOST_BARS or len(self._all_rows) > _MOST_ROWS:
            note += f" It shows the latest {_MOST_BARS} bars of {_MOST_ROWS} rows at most; `save_trace` writes more."
        return note


def text(shown: Shown) -> str:
    if not shown.bars:
        return _NOTHING
    layout = _Layout(shown)
    lines, width = [f"{TITLE}: {layout.summary}"], max(len(name) for name, _ in layout.rows)
    for name, bars in layout.rows:
        cells = [" "] * _COLUMNS
        for bar in bars:
            first, end = (round((time - layout.start) / layout.seconds * _COLUMNS) for time in (bar.start, bar.end))
            first = min(first, _COLUMNS - 1)
            cells[first : max(end, first + 1)] = _LETTERS[bar.engine] * max(end - first, 1)
        lines.append(f"{name:<{width}} |{''.join(cells)}|")
    lines.append(" " * (width + 2) + "   ".join(f"{_LETTERS[engine]} {engine}" for engine in layout.engines))
    return paragraphs("\n".join(lines), "\n".join([*layout.remarks(), layout.footnote]))


def html(shown: Shown) -> Html:
    if not shown.bars:
        return block(remark(_NOTHING))
    layout, parts = _Layout(shown), []
    for name, bars in layout.rows:
        segments, reached = [], layout.start
        for bar in bars:
            title = f"{bar.name}: {bar.engine}, {duration(bar.seconds)}"
            segments += [((bar.start - reached) / layout.seconds, "", "")] * (bar.start > reached)
            segments.append((bar.seconds / layout.seconds, COLOURS[bar.engine], title))
            reached = bar.end
        parts += [tag("div", name, style=f"font-size:11px;{MUTED}"), tables.strip(segments, 14, thinnest=1)]
    legend = tables.legend({engine: COLOURS[engine] for engine in layout.engines})
    remarks = (remark(prose(each), WARNED) for each in layout.remarks())
    return block(heading(TITLE, layout.summary), join(parts), legend, *remarks, remark(prose(layout.footnote)))


def plot(shown: Shown) -> Picture:
    layout = _Layout(shown) if shown.bars else None
    rows = layout.rows if layout else []
    figure = pictures.figure(1.3 + 0.3 * len(rows))
    axes, drawn = figure.subplots(), {}
    for row, (_, bars) in enumerate(rows):
        for bar in bars:
            style: dict[str, Any] = {"color": COLOURS[bar.engine], "edgecolor": "white", "linewidth": 0.4}
            drawn[bar.engine] = axes.barh(row, bar.seconds * 1e3, left=bar.start * 1e3, **style)
    pictures.name_rows(axes, [name for name, _ in rows])
    pictures.legend(figure, drawn)
    pictures.tidy(axes, TITLE, "ms" + pictures.whose_times([shown.on_cpu]))
    return pictures.Picture(figure, "a modelled timeline with a row for each stream")


def trace_events(shown: Shown) -> list[dict[str, Any]]:
    def naming(kind: str, name: str, **place: int) -> dict[str, Any]:
        return {"ph": "M", "name": f"{kind}_name", "pid": _TRACE_PROCESS, **place, "args": {"name": name}}

    events = [naming("process", TITLE + " (lengths of a CPU)" * shown.on_cpu)]
    for number, (name, bars) in enumerate(_rows(shown.bars), 1001):
        events.append(naming("thread", name, tid=number))
        for bar in bars:
            first, last = round(bar.start * 1e9), round(bar.end * 1e9)  # Or rounding would make neighbours overlap.
            place = {"pid": _TRACE_PROCESS, "tid": number, "ts": first / 1e3, "dur": (last - first) / 1e3}
            facts = {"stream": bar.stream, "start": "modelled"}
            events.append({"ph": "X", "name": bar.name, "cat": bar.engine, **place, "args": facts})
    for remark_text in _Layout(shown).remarks() if shown.bars else ():
        events.append({"ph": "i", "s": "p", "name": remark_text, "pid": _TRACE_PROCESS, "tid": 1001, "ts": 0})
    return events
