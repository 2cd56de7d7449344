"""`nbgpu.history()`: the latest compiles, copies and launches, as they stand at that moment."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, overload

from nbgpu.analysis import history_view
from nbgpu.diagnostics import paragraphs
from nbgpu.display.markup import Html
from nbgpu.display.view import View
from nbgpu.runtime import context
from nbgpu.runtime.activity import Record, Snapshot, Total
from nbgpu.runtime.ordering.timeline import Timeline, write_trace
from nbgpu.runtime.ordering.work import Work

if TYPE_CHECKING:
    from nbgpu.display.pictures import Picture


@dataclass(frozen=True, repr=False)
class History(View, Sequence[Record]):
    """The latest compiles, copies and launches, oldest first."""

    events: list[Record]
    totals: list[Total]
    dropped: int
    """Earlier events that are no longer held. The totals still count them."""
    timeline: Timeline | None = field(default=None, compare=False)
    """Of the latest work on streams, a program's or Python's. None if only default streams have been used."""

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> list[Record]: ...
    def __getitem__(self, index: int | slice) -> Record | list[Record]:
        return self.events[index]

    def __len__(self) -> int:
        return len(self.events)

    @property
    def launches(self) -> list[Record]:
        return [record for record in self.events if record.kind == "launch"]

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [record._asdict() for record in self.events]

    def clear(self) -> None:
        """Empties the log. This object keeps what it has."""
        current = context.current()
        current.log.clear()
        current.order.steps.clear()
        current.programs_timeline = None

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """In the Trace Event format, which Perfetto opens. Each device has a track, and so has each stream."""
        tracks = dict.fromkeys(f"{record.device}{' (times of a CPU)' * record.on_cpu}" for record in self.events)
        numbers = {name.split()[0]: number for number, name in enumerate(tracks, 1)}
        entries: list[dict[str, Any]] = [{"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "nbgpu"}}]
        entries += [
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": number, "args": {"name": name}}
            for number, name in enumerate(tracks, 1)
        ]
        for event in self.events:
            facts = {name: value for name, value in event._asdict().items() if value and name != "start"}
            for phase, start, seconds in history_view.phases(event):
                name = event.name if phase == "kernel" or event.kind == "copy" else f"{phase}: {event.name}"
                # Whole nanoseconds, or rounding would make neighbours overlap.
                first, last = round(start * 1e9), round((start + seconds) * 1e9)
                place = {"pid": 1, "tid": numbers[event.device], "ts": first / 1e3, "dur": (last - first) / 1e3}
                entries.append({"ph": "X", "name": name, "cat": phase, **place, "args": facts})
        write_trace(path, entries + (self.timeline._trace_events() if self.timeline else []))

    def plot(self) -> Picture:
        return history_view.plot(self._snapshot)

    @property
    def _snapshot(self) -> Snapshot:
        return Snapshot(self.events, self.totals, self.dropped)

    def _text(self) -> str:
        return paragraphs(history_view.text(self._snapshot), self.timeline._text() if self.timeline else "")

    def _html(self) -> Html:
        return history_view.html(self._snapshot) + (self.timeline._html() if self.timeline else "")


def history() -> History:
    """The latest compiles, copies and launches."""
    return History(*context.current().log.snapshot(), _timeline())


def _timeline() -> Timeline | None:
    """Python's starts with the first work on a stream since the latest program, and ends with the last."""
    current = context.current()
    since, programs = current.programs_timeline or (-1, None)
    steps = current.order.steps_after(since)
    places = [place for place, step in enumerate(steps) if isinstance(step, Work) and step.engine and step.track.origin]
    return Timeline(steps[places[0] : places[-1] + 1], current.python.span) if places else programs
