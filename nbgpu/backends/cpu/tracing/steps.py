"""Reads one thread's events as the steps that it took."""

from __future__ import annotations

import functools
from collections.abc import Iterator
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


@dataclass(eq=False, repr=False)
class Step:
    """One run of one line. A line that calls a device function comes after that function's steps."""

    line: int
    variables: dict[str, Any]
    """Those that are in scope and have been set, as they are after the line."""
    reads: list[Access]
    """Of arrays in global, constant and shared memory."""
    writes: list[Access]
    function: str
    calls: tuple[tuple[str, int], ...]
    """The functions that are waiting for this one, each with its line. The kernel is first."""
    file: str | None
    """None for a cell or a string."""
    text: str
    """The line itself."""
    barrier: bool
    """Whether the thread waited at one on this line."""
    changed: tuple[str, ...]
    """The names of the variables that the line gave a new value."""
    _key: object = None
    """The same for the steps that a warp's lanes take together."""
    _clock: int = 0
    """How many writes its block had made when it ended."""

    def __repr__(self) -> str:
        return f"<line {self.line}: {self.effects or self.text.strip()}>"

    @property
    def effects(self) -> str:
        """What it set, read and wrote, in words."""
        parts = [values.listed({name: self.variables[name] for name in self.changed}), "waited" * self.barrier]
        parts += [f"{verb} {briefly(own)}" for verb, own in (("read", self.reads), ("wrote", self.writes)) if own]
        return "; ".join(filter(None, parts))


def briefly(accesses: list[Access], most: int = 6) -> str:
    rest = f" and {len(accesses) - most} more" if len(accesses) > most else ""
    return ", ".join(map(repr, accesses[:most])) + rest


class Touch(NamedTuple):
    """An access, with the variables as they were at that moment. It may be to one of the thread's own arrays."""

    span: Span | None
    array: str
    indices: range
    """As the checker counts them."""
    variables: dict[str, Any]


@dataclass
class _Line:
    """What a step has done so far."""

    key: object
    reads: list[Access] = field(default_factory=list)
    writes: list[Access] = field(default_factory=list)
    changed: dict[str, None] = field(default_factory=dict)
    barrier: bool = False
    calls: int = 0


@dataclass
class _Frame:
    function: str
    calls: tuple[tuple[str, int], ...]
    key: object
    point: Point | None = None
    line: _Line = field(default_factory=lambda: _Line(None))
    unfinished: dict[int, _Line] = field(default_factory=dict)
    passes: dict[int, int] = field(default_factory=dict)
    slots: dict[int, tuple[Variable, Any, int]] = field(default_factory=dict)
    """Each has a value and an address."""


class Walk:
    """`steps` are filled in as `touches` is gone through."""

    def __init__(self, log: Log, thread: int) -> None:
        assert log.program.script
        self._log, self._thread, self._script = log, thread, log.program.script
        self._frames = [_Frame("", (), ())]
        self.steps: list[Step] = []
        self.ending: EventKind | None = None
        """None if the thread never started."""

    def finished(self) -> Walk:
        for _ in self.touches(are_wanted=False):
            pass
        return self

    def touches(self, are_wanted: bool = True) -> Iterator[Touch]:
        log, frames, script = self._log, self._frames, self._script
        own = log.events[(log.events["thread"] == self._thread) & (log.events["kind"] != EventKind.CONSTANT)]
        for kind, number, address, data, length, detail, clock in own[_FIELDS].tolist():
            frame = frames[-1]
            if kind == EventKind.VALUE:
                self._set(frame, script.variables[number], detail, address, log.content(data, length))
            elif kind == EventKind.LINE:
                self._end_step(frame, clock)
                frame.point = point = script.points[number]
                key = frame.key, point.span.line, *(frame.passes.get(loop, 0) for loop in point.loops)
                frame.line = frame.unfinished.pop(point.span.line, _Line(key))
            elif kind in (EventKind.READ, EventKind.WRITE):
                name, indices = "", range(0)
                if area := log.places.area(address, number):
                    found = log.places.accesses(area, address, log.content(data, length), number, detail)
                    (frame.line.reads if kind == EventKind.READ else frame.line.writes).extend(found)
                    offset = address - area.start
                    name, indices = area.name, range(offset // area.unit, (offset + length - 1) // area.unit + 1)
                if are_wanted:
                    yield Touch(log.program.sites[number], name, indices, self._variables(frame))
            elif kind == EventKind.PASS:
                frame.passes[number] = frame.passes.get(number, 0) + 1
                frame.passes.update(dict.fromkeys(script.loops[number].inner, 0))
                for slot in script.loops[number].slots:
                    frame.slots.pop(slot, None)
            elif kind == EventKind.ENTER:
                calls = (*frame.calls, (frame.function, frame.point.span.line)) if frame.point else ()
                frame.line.calls += 1
                frames.append(_Frame(script.functions[number], calls, hash((frame.line.key, frame.line.calls))))
            elif kind == EventKind.LEAVE:
                self._end_step(frames.pop(), clock, is_last=True)
            elif kind == EventKind.BARRIER:
                frame.line.barrier = True
            else:
                self._end_step(frame, clock, is_last=True)
                self.ending = EventKind(kind)
                return

    def _set(self, frame: _Frame, variable: Variable, slot: int, address: int, content: bytes) -> None:
        name, type = variable.name, variable.type
        if content or not type.size:
            value = values.decoded(type, content, functools.partial(self._pointer, name))
        else:  # Too large to follow.
            value = Pointer(name, 0 if type.kind == "array" else ())
        if frame.point and (slot not in frame.slots or repr(frame.slots[slot][1]) != repr(value)):
            frame.line.changed[name] = None
        frame.slots[slot] = variable, value, address

    def _pointer(self, name: str, address: int) -> Pointer | None:
        return self._log.places.pointer(address, name, self._private(address))

    def _private(self, address: int) -> Iterator[Area]:
        for frame in self._frames:
            for variable, _, start in frame.slots.values():
                if 0 <= address - start < variable.type.size + (variable.type.kind == "array"):
                    yield variable_area(variable.name, "thread", start, variable.type.size, variable.type)

    def _variables(self, frame: _Frame) -> dict[str, Any]:
        """An inner one hides an outer one of its name."""
        line = frame.point.span.line if frame.point else 0
        return {
            variable.name: value
            for _, (variable, value, _) in sorted(frame.slots.items(), key=lambda pair: pair[0])
            if not variable.last_line or line <= variable.last_line
        }

    def _end_step(self, frame: _Frame, clock: int, is_last: bool = False) -> None:
        if frame.point is None:
            return
        span, line = frame.point.span, frame.line
        if frame.point.goes_on and not is_last:
            frame.unfinished[span.line] = line
            return
        variables = self._variables(frame)
        changed = tuple(name for name in line.changed if name in variables)
        where = frame.function, frame.calls, span.file, span.text
        self.steps.append(
            Step(span.line, variables, line.reads, line.writes, *where, line.barrier, changed, line.key, clock)
        )
