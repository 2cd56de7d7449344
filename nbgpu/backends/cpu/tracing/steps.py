"""Reads one thread's events as the steps that it took. A value is decoded only when it is asked for."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nbgpu.backends.cpu.tracing import values
from nbgpu.backends.cpu.tracing.logs import Log
from nbgpu.backends.cpu.tracing.places import Access, Area, variable_area
from nbgpu.backends.cpu.tracing.values import Pointer
from nbgpu.diagnostics import Span
from nbgpu.engine.abi import EventKind
from nbgpu.engine.script import Point, Variable

_FIELDS = ["kind", "number", "address", "data", "length", "detail", "clock"]
_ENTER, _LEAVE, _LINE, _PASS, _VALUE, _READ, _WRITE, _BARRIER = map(int, list(EventKind)[:8])
_CHUNK = 512

_Event = tuple[int, int, int, int, int, int, int]


@dataclass(eq=False)
class _Held:
    """What a variable held at some time. `content` is empty if it is too large to follow."""

    variable: Variable
    address: int
    content: bytes
    pointers: dict[int, Pointer | None]
    """By their addresses. One may point to a variable that does not last."""

    @functools.cached_property
    def value(self) -> Any:
        name, type, _ = self.variable
        if self.content or not type.size:
            return values.decoded(type, self.content, self.pointers.get)
        return Pointer(name, 0 if type.kind == "array" else ())


def _visible(slots: dict[int, _Held], line: int) -> dict[str, Any]:
    """An inner one hides an outer one of its name."""
    held = (slots[slot] for slot in sorted(slots))
    return {each.variable.name: each.value for each in held if line <= (each.variable.last_line or line)}


@dataclass(slots=True)
class _Doings:
    """Of a step so far."""

    key: object
    accesses: list[_Event] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    barrier: bool = False
    calls: int = 0


@dataclass(slots=True)
class _Frame:
    function: str
    caller: tuple[_Frame, int] | None
    """With the line that it is at."""
    key: object
    point: Point | None = None
    doings: _Doings = field(default_factory=lambda: _Doings(None))
    unfinished: dict[int, _Doings] = field(default_factory=dict)
    """By their lines."""
    passes: dict[int, int] = field(default_factory=dict)
    slots: dict[int, _Held] = field(default_factory=dict)
    """Steps share it, so it is replaced and never changed."""


class Step:
    """One run of one line. A line that calls a device function comes after that function's steps."""

    line: int
    text: str
    """The line itself."""
    file: str | None
    """None for a cell or a string."""
    function: str
    barrier: bool
    """Whether the thread waited at one on this line."""

    def __init__(self, log: Log, frame: _Frame, span: Span, clock: int) -> None:
        self.line, self.text, self.file = span.line, span.text, span.file
        self.function, self._caller, self.barrier = frame.function, frame.caller, frame.doings.barrier
        self._log, self._slots, self._doings = log, frame.slots, frame.doings
        self._key = frame.doings.key
        """The same for the steps that a warp's lanes take together."""
        self._clock = clock
        """How many writes its block had made when it ended."""

    @functools.cached_property
    def variables(self) -> dict[str, Any]:
        """Those that are in scope and have been set, as they are after the line."""
        return _visible(self._slots, self.line)

    @property
    def calls(self) -> tuple[tuple[str, int], ...]:
        """The functions that are waiting for this one, each with its line. The kernel is first."""
        waiting, caller = [], self._caller
        while caller:
            waiting.append((caller[0].function, caller[1]))
            caller = caller[0].caller
        return tuple(reversed(waiting))

    @property
    def changed(self) -> list[str]:
        """The names of those that the line gave a new value."""
        return [name for name in dict.fromkeys(self._doings.changed) if name in self.variables]

    @functools.cached_property
    def reads(self) -> list[Access]:
        """Of arrays in global, constant and shared memory."""
        return self._accesses(_READ)

    @functools.cached_property
    def writes(self) -> list[Access]:
        """Of the same. An atomic is a read and a write."""
        return self._accesses(_WRITE)

    def _accesses(self, wanted: int) -> list[Access]:
        log = self._log
        return [
            access
            for kind, site, address, data, length, is_real, _ in self._doings.accesses
            if kind == wanted and (area := log.places.area(address, site))
            for access in log.places.accesses(area, address, log.content(data, length), site, bool(is_real))
        ]

    @property
    def _effects(self) -> str:
        parts = [values.listed({name: self.variables[name] for name in self.changed}), "waited" * self.barrier]
        parts += [f"{verb} {_briefly(own)}" for verb, own in (("read", self.reads), ("wrote", self.writes)) if own]
        return "; ".join(filter(None, parts))

    def __repr__(self) -> str:
        return f"<line {self.line}: {self._effects or self.text.strip()}>"


def _briefly(accesses: list[Access], most: int = 6) -> str:
    rest = f" and {len(accesses) - most} more" if len(accesses) > most else ""
    return ", ".join(map(repr, accesses[:most])) + rest


class Touch(NamedTuple):
    """An access, which may be to one of the thread's own arrays."""

    site: int
    address: int
    length: int
    line: int
    slots: dict[int, _Held]

    @property
    def variables(self) -> dict[str, Any]:
        """As they were at that moment."""
        return _visible(self.slots, self.line)


class Walk:
    """It reads the log as far as it is asked to."""

    def __init__(self, log: Log, thread: int, keeps_touches: bool = False) -> None:
        assert log.program.script
        self._log, self._thread, self._script = log, thread, log.program.script
        self._frames = [_Frame("", None, ())]
        self._pointer_offsets = functools.cache(lambda number: self._script.variables[number].type.pointer_offsets())
        self._keeps_touches = keeps_touches
        self._by_key: dict[object, Step] = {}
        self._reading = self._read()
        self.steps: list[Step] = []
        self.touches: list[Touch] = []
        self.ending: EventKind | None = None
        """None if the thread never started, or the launch was stopped from outside."""

    def finished(self) -> Walk:
        for _ in self._reading:
            pass
        return self

    def alike(self, step: Step) -> Step | None:
        """The one that it took together with another lane's."""
        while step._key not in self._by_key and next(self._reading, False):
            pass
        return self._by_key.get(step._key)

    def _read(self) -> Iterator[bool]:
        events = self._log.events
        own = events[(events["thread"] == self._thread) & (events["kind"] != EventKind.CONSTANT)][_FIELDS]
        for start in range(0, len(own), _CHUNK):
            if self.ending is None:
                self._follow(own[start : start + _CHUNK].tolist())
                yield True
        if self.ending is None:  # The launch was stopped from outside.
            self._end_step(self._frames[-1], self._log.results.clock, is_last=True)

    def _follow(self, events: Iterable[_Event]) -> None:
        frames, script = self._frames, self._script
        for event in events:
            (kind, number, address, data, length, detail, clock), frame = event, frames[-1]
            if kind == _LINE:
                self._end_step(frame, clock)
                frame.point = point = script.points[number]
                key = frame.key, point.span.line, *[frame.passes.get(loop, 0) for loop in point.loops]
                frame.doings = frame.unfinished.pop(point.span.line, _Doings(key))
            elif kind == _VALUE:
                self._set(frame, number, detail, address, self._log.content(data, length))
            elif kind in (_READ, _WRITE):
                frame.doings.accesses.append(event)
                if self._keeps_touches and frame.point:
                    self.touches.append(Touch(number, address, length, frame.point.span.line, frame.slots))
            elif kind == _PASS:
                inner, fresh = script.loops[number]
                frame.passes.update(dict.fromkeys(inner, 0))
                frame.passes[number] = frame.passes.get(number, 0) + 1
                if fresh:
                    frame.slots = {slot: held for slot, held in frame.slots.items() if slot not in fresh}
            elif kind == _ENTER:
                caller = (frame, frame.point.span.line) if frame.point else None
                frame.doings.calls += 1
                frames.append(_Frame(script.functions[number], caller, hash((frame.doings.key, frame.doings.calls))))
            elif kind == _LEAVE:
                self._end_step(frames.pop(), clock, is_last=True)
            elif kind == _BARRIER:
                frame.doings.barrier = True
            else:
                self._end_step(frame, clock, is_last=True)
                self.ending = EventKind(kind)
                return

    def _set(self, frame: _Frame, number: int, slot: int, address: int, content: bytes) -> None:
        variable, old = self._script.variables[number], frame.slots.get(slot)
        if old and old.content == content and old.variable is variable:
            return
        targets = [int.from_bytes(content[at : at + 8], "little") for at in self._pointer_offsets(number) if content]
        pointers = {to: self._log.places.pointer(to, variable.name, self._private(to)) for to in targets}
        frame.slots = {**frame.slots, slot: _Held(variable, address, content, pointers)}
        frame.doings.changed.append(variable.name)

    def _private(self, address: int) -> Iterator[Area]:
        for held in (held for frame in self._frames for held in frame.slots.values()):
            name, type, _ = held.variable
            if 0 <= address - held.address < type.size + (type.kind == "array"):
                yield variable_area(name, "thread", held.address, type.size, type)

    def _end_step(self, frame: _Frame, clock: int, is_last: bool = False) -> None:
        if frame.point and frame.point.goes_on and not is_last:
            frame.unfinished[frame.point.span.line] = frame.doings
        elif frame.point:
            self.steps.append(step := Step(self._log, frame, frame.point.span, clock))
            self._by_key.setdefault(step._key, step)
