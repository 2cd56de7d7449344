"""What could overlap on a GPU, with a row for each stream."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from nbgpu.diagnostics import Span
from nbgpu.display.view import View
from nbgpu.runtime.ordering.work import Wait, Work

if TYPE_CHECKING:
    from nbgpu.display.markup import Html
    from nbgpu.display.pictures import Picture


class Bar(NamedTuple):
    """One piece of work. Its start is the model's, and its length is what it took here."""

    stream: str
    name: str
    engine: str
    """One of "copy in", "kernel", "copy out", "copy" within the device, and "host" for a callback."""
    start: float
    seconds: float

    @property
    def end(self) -> float:
        return self.start + self.seconds


class Obstacle(NamedTuple):
    """A call that keeps work from running beside another stream's."""

    cause: str
    """One of "pageable", "default stream" and "wait"."""
    call: str
    span: Span | None
    times: int


class Timeline(View):
    """A model of how a GPU with two copy engines could arrange the work on streams. None of it ran that way."""

    def __init__(self, steps: Iterable[Work | Wait], find_span: Callable[[Any], Span | None]) -> None:
        self._steps, self._find_span = list(steps), find_span

    @functools.cached_property
    def _works(self) -> list[Work]:
        return [step for step in self._steps if isinstance(step, Work) and step.engine and step.seconds]

    @functools.cached_property
    def _has_streams(self) -> bool:
        gpus = {work.track.gpu for work in self._works}
        return len(gpus) > 1 or any(work.track is not work.track.gpu.default for work in self._works)

    @functools.cached_property
    def _on_cpu(self) -> bool:
        return any(work.track.gpu.on_cpu for work in self._works)

    @functools.cached_property
    def _schedule(self) -> Any:
        from nbgpu.runtime.ordering.schedule import schedule

        return schedule(self._steps)

    @functools.cached_property
    def bars(self) -> list[Bar]:
        """In the order in which they were submitted."""
        has_several = len({work.track.gpu for work in self._works}) > 1
        return [
            Bar(
                f"{work.track.gpu.name}: " * has_several + work.track.name.removeprefix("the "),
                *(work.title, work.engine, self._schedule.starts[work.number], work.seconds),
            )
            for work in self._works
        ]

    @functools.cached_property
    def obstacles(self) -> list[Obstacle]:
        """The costliest first."""
        lost: dict[tuple[str, str, Span | None], list[float]] = {}
        for cause, call, site, seconds in self._schedule.delays:
            lost.setdefault((cause, call, self._find_span(site)), []).append(seconds)
        return [Obstacle(*key, len(each)) for key, each in sorted(lost.items(), key=lambda pair: -sum(pair[1]))]

    @property
    def seconds(self) -> float:
        """From the first start to the last end, in the model."""
        return max((bar.end for bar in self.bars), default=0.0)

    @property
    def overlap(self) -> float:
        """The lengths of all the bars, over `seconds`. It is 1 if nothing overlaps."""
        return sum(bar.seconds for bar in self.bars) / self.seconds if self.seconds else 1.0

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [bar._asdict() for bar in self.bars]

    def plot(self) -> Picture:
        from nbgpu.runtime.ordering import timeline_view

        return timeline_view.plot(self._shown)

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """In the Trace Event format, which Perfetto opens. Each stream has a track."""
        write_trace(path, self._trace_events())

    def _trace_events(self) -> list[dict[str, Any]]:
        from nbgpu.runtime.ordering import timeline_view

        return timeline_view.trace_events(self._shown)

    @property
    def _shown(self) -> Any:
        from nbgpu.runtime.ordering.timeline_view import Shown

        return Shown(self.bars, self.obstacles, self.overlap, self._on_cpu)

    def _text(self) -> str:
        from nbgpu.runtime.ordering import timeline_view

        return timeline_view.text(self._shown)

    def _html(self) -> Html:
        from nbgpu.runtime.ordering import timeline_view

        return timeline_view.html(self._shown)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("bars", "obstacles", "_has_streams", "_on_cpu")}


def write_trace(path: str | os.PathLike[str], events: Sequence[dict[str, Any]]) -> None:
    Path(path).expanduser().write_text(json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}), "utf-8")
