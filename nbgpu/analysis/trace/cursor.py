"""Where a stepper stands, and the ways in which it moves. It knows nothing of widgets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

from nbgpu.analysis.trace import origin, scene
from nbgpu.analysis.trace.origin import Origin
from nbgpu.analysis.trace.scene import Page, Scene
from nbgpu.analysis.trace.subject import Subject
from nbgpu.analysis.trace.thread import Steps
from nbgpu.backends.cpu.tracing.origins import Element
from nbgpu.backends.cpu.tracing.places import Access, Area
from nbgpu.backends.cpu.tracing.steps import Step

Mark = Literal["read", "written", "input"]


class Grid(NamedTuple):
    area: Area
    page: Page
    marks: dict[int, Mark]
    """By the cells' offsets."""


class Cursor:
    def __init__(self, subject: Subject, block: int, thread: int) -> None:
        self.subject = subject
        self.scene, self.thread, self.number = Scene(subject, block, thread), thread, 0
        self.areas = self.scene.areas(thread)
        self.origin: Origin | None = None
        """The latest that was asked for."""
        self.remark = ""
        """About the latest move."""
        self._pages: dict[str, int] = {}
        self.go(0)

    @property
    def steps(self) -> Steps:
        return self.scene.steps(self.thread)

    @property
    def step(self) -> Step | None:
        return self.steps[self.number] if self.steps else None

    def go(self, number: int) -> None:
        self.number, self.remark = max(min(number, len(self.steps) - 1), 0), ""
        for access in (*self.step.reads[::-1], *self.step.writes[::-1]) if self.step else ():
            self._turn_to(access)

    def choose(self, block: int, thread: int) -> None:
        """It stays at the same place in the kernel, if the other thread comes there."""
        key = self.step and self.step._key
        if block != self.scene.block or thread not in self.scene.warp:
            self.scene = Scene(self.subject, block, thread)
        self.thread, self.areas = thread, self.scene.areas(thread)
        self.go(next((number for number, step in enumerate(self.steps) if step._key == key), self.number))

    def seek(self, is_wanted: Callable[[Step], bool], direction: int, what: str) -> None:
        ahead = range(self.number + direction, len(self.steps) if direction > 0 else -1, direction)
        found = next((number for number in ahead if is_wanted(self.steps[number])), None)
        self.go(self.number if found is None else found)
        if found is None:
            self.remark = f"This thread does not come to {what} {'after' if direction > 0 else 'before'} this step."

    def turn(self, area: Area, pages: int) -> None:
        self._pages[area.name] = self._pages.get(area.name, 0) + pages

    def follow(self, element: Element) -> None:
        """Goes to an element's last write: of the launch, or in shared memory the last so far."""
        area, clock, block = element.area, None, self.scene.block
        if area.slot is not None:
            here = next(own for own in self.scene.log.places.areas if own.name == area.name)
            writes = self.scene.writes_to(area._replace(start=here.start), element.offset)
            before = writes[writes["clock"] < (self.step._clock if self.step else 0)]
            if len(writes) and not len(before):
                name = Access(area.name, area.index_at(element.offset), None, _area=area).element
                who, span = (
                    self.subject.thread_index(block, int(writes[0]["thread"])),
                    self.scene.log.program.sites[writes[0]["number"]],
                )
                self.origin, self.remark = (
                    None,
                    f"Nothing has written `{name}` yet. Thread {who} writes it later, at {span}.",
                )
                return
            element = element._replace(block=block, most_writes=len(before) or element.most_writes)
            clock = int(before[-1]["clock"]) if len(before) else None
        self.origin, self.remark = (found := origin.find(self.subject, element)), ""
        if found.block is None or found.thread is None:
            return
        block = self.subject.block_number(found.block)
        self.choose(block, self.subject.thread_number(block, found.thread))
        writing = [
            number
            for number, step in enumerate(self.steps)
            if any(write.index == found.index and write.array == found.array for write in step.writes)
        ]
        writing = [number for number in writing if clock is not None and self.steps[number]._clock > clock][
            :1
        ] or writing
        self.go(writing[-1] if writing else len(self.steps))
        self.remark = "That write comes after the last of the steps that are shown." * bool(
            self.steps.ending and not writing
        )
        for access in (*found.inputs[::-1], *([found._element] if found._element else [])):
            self._turn_to(access)

    def _turn_to(self, access: Access) -> None:
        if area := next((area for area in self.areas if area.name == access.array), None):
            self._pages[area.name] = scene.page_of(area, area.index_at(access._offset))

    def grids(self) -> list[Grid]:
        step, marks = self.step, dict[str, dict[int, Mark]]()
        marked: list[tuple[Mark, list[Access]]] = (
            [("input", [*self.origin.inputs, *self.origin.others])] if self.origin else []
        )
        marked += [("read", step.reads), ("written", step.writes)] if step else []
        units = {area.name: area for area in self.areas}
        for mark, accesses in marked:
            for access in (access for access in accesses if access.array in units):
                area = units[access.array]
                marks.setdefault(area.name, {})[access._offset - (access._offset - area.first) % area.unit] = mark
        clock = step._clock if step else 0
        return [
            Grid(area, self.scene.page(area, self._pages.get(area.name, 0), clock), marks.get(area.name, {}))
            for area in self.areas
            if area.extents[0] > 0
        ]
