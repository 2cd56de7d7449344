"""What `.trace()` gives."""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING, Any

from nbgpu.analysis.trace import origin
from nbgpu.analysis.trace.origin import Origin
from nbgpu.analysis.trace.subject import Subject
from nbgpu.analysis.trace.thread import Steps, steps_in
from nbgpu.backends.cpu.tracing import logs
from nbgpu.diagnostics import paragraphs
from nbgpu.display.markup import Html
from nbgpu.display.view import View
from nbgpu.errors import ArgumentError

if TYPE_CHECKING:
    from nbgpu.analysis.trace.stepper import Stepper

MOST_STEPS = 100_000
_STEPS_SHOWN = 10_000
Position = int | tuple[int, ...]


class Trace(View):
    """A launch that can be looked at thread by thread, and element by element. A notebook shows it as a stepper.

    A block or a thread is given as a tuple, x first, or as one number that counts through all its axes.
    """

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self.kernel, self.device, self.warp_size = subject.call.kernel.name, subject.engine.id, subject.engine.warp_size
        self.grid, self.block, *_ = subject.call.geometry

    def thread(self, block: Position = 0, thread: Position = 0, *, most_steps: int = MOST_STEPS) -> Steps:
        """One step for each line that it runs. If it faults or never ends, these are the steps so far."""
        if not hasattr(most_steps, "__index__") or most_steps < 1:
            raise ArgumentError(f"`most_steps` wants a number above zero, but got {most_steps!r}")
        subject = self._subject
        number = subject.thread_number(block := subject.block_number(block), thread)
        request = logs.Request(block, range(number, number + 1), min(operator.index(most_steps), logs.UNLIMITED))
        return steps_in(subject, subject.record(request), number)

    def origin(self, array: str, index: Position = 0, *, block: Position | None = None) -> Origin:
        """The last write of an element, and the inputs that its value came from. A shared array needs its `block`."""
        subject = self._subject
        if (area := subject.area(array)).slot is None:
            return origin.find(subject, subject.element(area, index))
        if block is None and len(logs.all_blocks(subject.call)) > 1:
            raise ArgumentError(f"each block has a `{array}` of its own", "say which, as in `block=0`")
        number = subject.block_number(block or 0)
        return origin.find(subject, subject.element(subject.area(array, number), index)._replace(block=number))

    def stepper(self, block: Position = 0, thread: Position = 0) -> Stepper:
        """Widgets to go through the launch, starting with this thread."""
        from nbgpu.analysis.trace.stepper import Stepper

        block = self._subject.block_number(block)
        return Stepper(self._subject, block, self._subject.thread_number(block, thread))

    @functools.cached_property
    def _first(self) -> Steps:
        return self.thread(most_steps=_STEPS_SHOWN)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """Those of its first thread."""
        return self.thread().rows

    def _text(self) -> str:
        return paragraphs(f"trace of {self.kernel}: {', '.join(self._subject.facts)}", self._first._text())

    def _html(self) -> Html:
        return self._first._html()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return self.stepper()._repr_mimebundle_(**options) | {"text/plain": repr(self)}
