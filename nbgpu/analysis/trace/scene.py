"""One warp of a launch, with all that a stepper shows at each step of one of its lanes."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nbgpu.analysis.trace.subject import Subject
from nbgpu.analysis.trace.thread import Steps, steps_in
from nbgpu.backends.cpu.tracing import logs, origins, values
from nbgpu.backends.cpu.tracing.places import Area
from nbgpu.backends.cpu.tracing.steps import Step, Walk
from nbgpu.backends.device import HostArray
from nbgpu.engine.abi import EventKind

MOST_STEPS = 10_000
SIDE = 8
"""Of the part of an array that is shown at a time."""
_MOST_ARRAYS = 8


class Lane(NamedTuple):
    thread: int
    step: Step | None
    """If it is not active, the last that it had in common with the chosen one."""
    is_active: bool | None
    """None if that is beyond its limit of steps."""


class Cell(NamedTuple):
    offset: int
    element: str
    value: Any
    is_set: bool
    """False in shared memory that nothing has written."""


class Page(NamedTuple):
    pages: int
    """How many the array has."""
    columns: int
    cells: list[Cell]


class Scene:
    def __init__(self, subject: Subject, block: int, thread: int) -> None:
        self.subject, self.block = subject, block
        width, count = subject.engine.warp_size, math.prod(subject.block_size(block))
        self.warp = range(thread // width * width, min((thread // width + 1) * width, count))
        self.log = subject.record(logs.Request(block, self.warp, MOST_STEPS, logs_writes=True))
        self.steps = functools.cache(self._steps)
        self._walk = functools.cache(functools.partial(Walk, self.log))
        self._events = functools.cache(self._events_in)

    def _steps(self, thread: int) -> Steps:
        return steps_in(self.subject, self.log, thread, self._walk(thread))

    def lanes(self, thread: int, number: int) -> Iterator[Lane]:
        """A lane is active if it runs the same line, in the same passes of the loops and under the same calls."""
        own = self.steps(thread)
        for lane, walk in ((lane, self._walk(lane)) for lane in self.warp):
            if theirs := own[number] if lane == thread else walk.alike(own[number]):
                yield Lane(lane, theirs, True)
                continue
            common = filter(None, map(walk.alike, reversed(own[:number])))
            latest = next(common, None)
            is_unknown = walk.ending != EventKind.END and (latest is None or latest is walk.steps[-1])
            here = (step for step in itertools.chain([latest], common) if step and step.calls == own[number].calls)
            yield Lane(lane, next(here, None), None if is_unknown else False)

    def areas(self, thread: int) -> list[Area]:
        """Shared memory first, with the type that it is used as. Of too many, those that the thread uses."""
        events, places, used = self.log.events, self.log.places, dict[str, Area]()
        own = events[(events["thread"] == thread) & np.isin(events["kind"], [EventKind.READ, EventKind.WRITE])]
        firsts = own[np.unique(own["address"] >> np.uint64(16) << np.uint64(20) | own["number"], return_index=True)[1]]
        for address, site, length, is_real in firsts[["address", "number", "length", "detail"]].tolist():
            if area := places.area(address, site):
                used.setdefault(area.name, area.typed_by(length, is_real))
        shown = (area for area in places.areas if area.size and (area.buffer or area.slot is not None))
        known = {area.name: used.get(area.name) or area.typed_by(4, False) for area in shown}
        kept = sorted(known, key=lambda name: name not in used)[:_MOST_ARRAYS]
        return sorted((area for name, area in known.items() if name in kept), key=lambda area: area.slot is None)

    def writes_to(self, area: Area, offset: int) -> HostArray:
        """The block's, to one element."""
        area = next(own for own in self.log.places.areas if own.name == area.name)._replace(element=area.element)
        events, start = self._events(area), area.start + offset
        is_there = (events["address"] < start + area.unit) & (events["address"] + events["length"] > start)
        return np.asarray(events[is_there & (events["kind"] == EventKind.WRITE)])

    def _events_in(self, area: Area) -> HostArray:
        """A read tells what other blocks have left in an array."""
        events = self.log.events
        kinds = [EventKind.WRITE, *[EventKind.READ] * (area.slot is None)]
        is_inside = (events["address"] >= area.start) & (events["address"] < area.start + area.size)
        return np.asarray(events[is_inside & np.isin(events["kind"], kinds)])

    def page(self, area: Area, number: int, clock: int) -> Page:
        """As it is after so many of the block's writes."""
        count = page_count(area)
        rows = _offsets(area, number % count)
        offsets = [offset for row in rows for offset in row]
        low, high = min(offsets), max(offsets) + area.unit
        content = bytearray(origins.content_at(self.subject.tracer, area, low, high - low))
        is_set = np.full(high - low, area.slot is None)
        events = self._events(area)
        starts = events["address"].astype(np.int64) - (area.start + low)
        is_past = events["clock"] < clock + (events["kind"] == EventKind.READ)
        chosen = np.flatnonzero(is_past & (starts < high - low) & (starts + events["length"] > 0))[::-1]
        _, latest = np.unique(starts[chosen] << 24 | events["length"][chosen], return_index=True)
        for place in np.sort(chosen[latest]):
            start, new = int(starts[place]), self.log.content(int(events[place]["data"]), int(events[place]["length"]))
            new, start = new[max(-start, 0) : high - low - start], max(start, 0)
            content[start : start + len(new)], is_set[start : start + len(new)] = new, True
        cells = []
        for offset in offsets:
            value = values.decoded(area.element, bytes(content[offset - low :][: area.unit]), self.log.places.pointer)
            cells.append(Cell(offset, area.name_at(offset), value, bool(is_set[offset - low :][: area.unit].any())))
        return Page(count, len(rows[0]), cells)


def _table(area: Area) -> tuple[int, int]:
    """Its rows and columns. One dimension is folded, and all but the last of several count as rows."""
    *leading, last = area.extents
    return (math.prod(leading), last) if leading else (-(-last // SIDE), SIDE)


def page_count(area: Area) -> int:
    return max(math.prod(-(-count // SIDE) for count in _table(area)), 1)


def page_of(area: Area, index: values.Index) -> int:
    places: Sequence[int] = index if isinstance(index, tuple) else (index,)
    flat = sum(place * math.prod(area.extents[axis + 1 :]) for axis, place in enumerate(places))
    row, column = divmod(flat, (columns := _table(area)[1]))
    return row // SIDE * -(-columns // SIDE) + column // SIDE


def _offsets(area: Area, page: int) -> list[list[int]]:
    (rows, columns), count = _table(area), math.prod(area.extents)
    top, left = (SIDE * start for start in divmod(page, -(-columns // SIDE)))
    flats = [
        [flat for column in range(left, min(left + SIDE, columns)) if (flat := row * columns + column) < count]
        for row in range(top, min(top + SIDE, rows))
    ]
    return [
        [area.offset([int(place) for place in np.unravel_index(flat, area.extents)]) for flat in row] for row in flats
    ]
