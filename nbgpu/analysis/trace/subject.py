"""The launch that a trace runs again and again, and the ways of naming its threads and elements."""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.cpu.tracing import logs, values
from nbgpu.backends.cpu.tracing.origins import Element
from nbgpu.backends.cpu.tracing.places import Area, Places
from nbgpu.backends.device import Call, Device
from nbgpu.diagnostics import Index3, plural, ravel, unravel
from nbgpu.display.units import extent
from nbgpu.engine import abi
from nbgpu.errors import ArgumentError, UnknownName, stopped
from nbgpu.frontends.options import Observer


@dataclass(eq=False)
class Subject:
    engine: Device
    call: Call
    """Its arrays are copies, which no run changes."""
    built_for: Callable[[Observer], CpuBuild]

    @property
    def tracer(self) -> CpuBuild:
        return self.built_for("tracer")

    @property
    def launches_kernels(self) -> bool:
        program = self.tracer.program
        return program.entries[self.call.kernel.symbol].launches and bool(program.children)

    @property
    def facts(self) -> list[str]:
        grid, block, *_ = self.call.geometry
        return [f"grid {extent(grid)}", f"block {extent(block)}", f"on the CPU with {self.engine.warp_size}-lane warps"]

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt as interrupt:
            raise stopped(f"`{self.call.kernel.name}`", interrupt) from None

    def record(self, request: logs.Request) -> logs.Log:
        with self.running():
            return logs.record(self.tracer, self.call, request)

    def block_size(self, block: int) -> Index3:
        return self.call.geometry.block_at(self.block_index(block))

    def block_index(self, block: int) -> Index3:
        return unravel(block, self.call.geometry.grid)

    def thread_index(self, block: int, thread: int) -> Index3:
        return unravel(thread, self.block_size(block))

    def block_number(self, given: Any) -> int:
        return _number(given, self.call.geometry.grid, "block", "grid")

    def thread_number(self, block: int, given: Any) -> int:
        return _number(given, self.block_size(block), "thread", "block")

    def given_up(self, course: abi.Course, build: CpuBuild) -> str:
        """Completes "it was stopped, as"."""
        span = build.program.span_at(course.where)
        who = f"thread {self.thread_index(course.block, course.thread)} of block {self.block_index(course.block)}"
        limit = f"the limit of {abi.MOST_PASSES:,} passes for a block"
        return f"{who} was still in a loop{f' at {span}' if span else ''}, at {limit}"

    def area(self, name: str, block: int | None = None) -> Area:
        """In a block, a pool of shared bytes has the type that is first written to it."""
        areas = Places(self.tracer.program, self.call, self.tracer.variables).areas
        found = next((area for area in areas if name in (area.name, area.name.rpartition("::")[2])), None)
        if found is None:
            names = ", ".join(dict.fromkeys(area.name for area in areas)) or "none"
            raise UnknownName(f"`{self.call.kernel.name}` has no array {name!r}", f"its arrays are {names}")
        if found.slot is None or block is None:
            return found
        log = self.writes_of(block)
        writes = log.events[log.events["kind"] == abi.EventKind.WRITE][["address", "length", "detail"]]
        start = next(area.start for area in log.places.areas if area.name == found.name)
        own = writes[(writes["address"] >= start) & (writes["address"] < start + found.size)][:1].tolist()
        return found.typed_by(own[0][1], own[0][2]) if own else found

    def writes_of(self, block: int) -> logs.Log:
        return self.record(logs.Request(block, range(1), 0, logs_writes=True))

    def element(self, area: Area, index: Any) -> Element:
        """An integer counts through an array of several dimensions row by row."""
        passed = next((bound.shape for bound in self.call.buffers if bound.name == area.name), ())
        places = _integers(index, "an index", "write `origin(name, 14)`, or `origin(name, (2, 5))`")
        if len(places) == len(passed) > len(area.extents) or not area.element.size:  # One number of a vector.
            size = area.size // max(math.prod(passed), 1) if passed else 1
            area = area.typed_by(size, False) if not area.element.size else area
            return Element(
                area, _offset(area._replace(shape=passed, element=area.element._replace(size=size)), places), size
            )
        return Element(area, _offset(area, places), area.unit)


def _offset(area: Area, places: tuple[int, ...]) -> int:
    extents = area.extents
    wanted = extents if len(places) == len(extents) else (math.prod(extents),)
    if len(places) > len(wanted) or not all(
        -count <= place < count for place, count in zip(places, wanted, strict=False)
    ):
        has = f"has the shape {extents}" if extents[1:] else f"has {plural(extents[0], 'element')}"
        raise ArgumentError(f"there is no `{values.subscripted(area.name, places)}`: `{area.name}` {has}")
    index = [place % count for place, count in zip(places or (0,), wanted, strict=True)]
    for count in reversed(extents[1:]) if wanted is not extents else ():
        index[:1] = divmod(index[0], count)
    return area.offset(index)


def _integers(given: Any, what: str, help: str) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, given if isinstance(given, tuple | list) else (given,)))
    except TypeError:
        raise ArgumentError(f"{what} is an integer or a tuple of them, but got {given!r}", help) from None


def _number(given: Any, shape: Index3, noun: str, whole: str) -> int:
    """An integer counts through all axes, x first."""
    help = f"the {whole} is {extent(shape)}; count from 0, with x first"
    places = _integers(given, f"a {noun}", help)
    limits = shape if isinstance(given, tuple | list) else (math.prod(shape),)
    if not 0 < len(places) <= 3 or not all(0 <= place < limit for place, limit in zip(places, limits, strict=False)):
        raise ArgumentError(f"there is no {noun} {given!r}", help)
    x, y, z, *_ = (*places, 0, 0)
    return ravel((x, y, z), shape)
