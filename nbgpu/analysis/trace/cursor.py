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

    def area(self, name: str) -> Area:
        return next((area for area in self.areas if area.name == name), None) or self.subject.area(
            name, self.scene.block
        )

    def follow(self, element: Element) -> None:
        """Goes to an element's last write: of the launch, or in shared memory the last so far."""
        self.origin, self.remark, clock = None, "", None
        if element.area.slot is not None:
            writes = self.scene.writes_to(element.area, element.offset)
            before = writes[writes["clock"] < (self.step._clock if self.step else 0)]
            if len(writes) and not len(before):
                self.remark = self._not_yet(element, int(writes[0]["thread"]), int(writes[0]["number"]))
                return
            element = element._replace(block=self.scene.block, most_writes=len(before) or element.most_writes)
            clock = int(before[-1]["clock"]) if len(before) else None
        self.origin = found = origin.find(self.subject, element)
        if found.block and found.thread:
            block = self.subject.block_number(found.block)
            self.choose(block, self.subject.thread_number(block, found.thread))
            self._go_to_write(found, clock)

    def _not_yet(self, element: Element, thread: int, site: int) -> str:
        name = element.area.name_at(element.offset)
        who, span = self.subject.thread_index(self.scene.block, thread), self.scene.log.program.sites[site]
        return f"Nothing has written `{name}` yet. Thread {who} writes it later, at {span}."

    def _go_to_write(self, found: Origin, clock: int | None) -> None:
        """The thread's last, or else the one that was made at that time."""
        writing = [
            number
            for number, step in enumerate(self.steps)
            if (clock is None or step._clock > clock)
            and any((write.array, write.index) == (found.array, found.index) for write in step.writes)
        ]
        self.go(writing[-1 if clock is None else 0] if writing else len(self.steps))
        if self.steps.ending and (clock is None or not writing):
            self.remark = "That write may come after the last of the steps that are shown."
        for access in filter(None, (*found.inputs[::-1], found._element)):
            self._turn_to(access)

    def _turn_to(self, access: Access) -> None:
        if area := next((area for area in self.areas if area.name == access.array), None):
            self._pages[area.name] = scene.page_of(area, area.index_at(access._offset))

    def grids(self) -> list[Grid]:
        clock = self.step._clock if self.step else 0
        return [
            Grid(area, self.scene.page(area, self._pages.get(area.name, 0), clock), self._marks(area))
            for area in self.areas
            if area.extents[0] > 0
        ]

    def _marks(self, area: Area) -> dict[int, Mark]:
        marked: dict[Mark, list[Access]] = {}
        if self.origin:
            marked["input"] = [*self.origin.inputs, *self.origin.others]
        if self.step:
            marked["read"], marked["written"] = self.step.reads, self.step.writes
        return {
            access._offset - (access._offset - area.first) % area.unit: mark
            for mark, accesses in marked.items()
            for access in accesses
            if access.array == area.name
        }
