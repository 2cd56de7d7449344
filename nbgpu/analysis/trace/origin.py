"""What `trace.origin()` gives, and how that looks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from nbgpu.analysis.trace.subject import Subject
from nbgpu.backends.cpu.tracing import logs, origins, values
from nbgpu.backends.cpu.tracing.origins import MOST_INPUTS, Element, Search
from nbgpu.backends.cpu.tracing.places import Access, Places
from nbgpu.diagnostics import Index3, Span, format_bytes, paragraphs
from nbgpu.display.markup import NEUTRAL, WARNED, Html, card, code, prose, remark, tag
from nbgpu.display.view import View
from nbgpu.errors import DeviceError, KernelTimeout, Unsupported

_MOST_ARRAYS = 8
_ROUGH = "A matrix operation counts as using all that its warp gives it, so these may be more than the value needed."
_SHORTFALLS = {
    "count": f"Only the first {MOST_INPUTS:,} of its inputs are listed.",
    "memory": "Its inputs are not known: following them takes more memory than the limit. Use a smaller problem.",
    "work": "Its inputs are not known: following them takes too long.",
}


@dataclass(frozen=True, repr=False)
class Origin(View):
    """The last write of one element. If nothing wrote it, `block`, `thread` and `line` are None."""

    array: str
    index: values.Index
    value: Any
    """After the launch."""
    block: Index3 | None = None
    thread: Index3 | None = None
    line: int | None = None
    file: str | None = None
    writes: int = 0
    """How often the launch wrote it."""
    inputs: list[Access] = field(default_factory=list)
    """The arguments' elements that its value came from, as the launch found them. Each array's are as first read."""
    others: list[Access] = field(default_factory=list)
    """Likewise, of the module's variables, and of shared memory that nothing had written."""
    notes: list[str] = field(default_factory=list)
    _element: Access | None = None
    _span: Span | None = None

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each of `inputs`."""
        return [
            {name: getattr(read, name) for name in ("array", "index", "member", "value", "line")}
            for read in self.inputs
        ]

    @property
    def _headline(self) -> str:
        name = f"`{self._element.element if self._element else self.array}`"
        if self.block is None:
            return f"Nothing wrote {name}."
        times = f", the last of {self.writes:,} writes" * (self.writes > 1)
        place = f"thread {self.thread} of block {self.block}{f' at {self._span}' if self._span else ''}"
        return f"{name} = {values.spelled(self.value)} was written by {place}{times}."

    def _sources(self) -> Iterator[str]:
        by_array: dict[str, list[Access]] = {}
        for read in (*self.inputs, *self.others):
            by_array.setdefault(read.array, []).append(read)
        for name, reads in list(by_array.items())[:_MOST_ARRAYS]:
            listed = [read.element for read in (reads if len(reads) <= 5 else (*reads[:3], reads[-1]))]
            listed[3:3] = ["..."] * (len(reads) > 5)
            count = f"{len(reads):,} elements of `{name}`: " * (len(reads) > 5)
            is_unwritten = reads[0]._area and reads[0]._area.slot is not None
            yield f"{count}`{', '.join(listed)}`" + ", which nothing had written yet" * bool(is_unwritten)
        if len(by_array) > _MOST_ARRAYS:
            yield f"{len(by_array) - _MOST_ARRAYS} more arrays"

    @property
    def _provenance(self) -> str:
        if sources := list(self._sources()):
            return f"It came from {'; and '.join(sources)}."
        is_known = self.block is not None and not any(note in _SHORTFALLS.values() for note in self.notes)
        return (
            "It came from no element of any array. One that only chose a branch or an index does not count." * is_known
        )

    @property
    def _summary(self) -> str:
        return " ".join(filter(None, [self._headline, self._provenance, *self.notes]))

    @property
    def _line(self) -> str:
        return f"  {self._span.line} | {self._span.text}" if self._span else ""

    def _text(self) -> str:
        return paragraphs(self._headline, self._line, "\n".join(filter(None, [self._provenance, *self.notes])))

    def _html(self) -> Html:
        line = code(self._line, wraps=False, style="margin-bottom:4px") if self._span else ""
        notes = (remark(prose(note), WARNED) for note in self.notes)
        return card(NEUTRAL, tag("div", prose(self._headline)), line, tag("div", prose(self._provenance)), *notes)


def find(subject: Subject, element: Element, most_work: int = logs.UNLIMITED) -> Origin:
    """Raises KernelTimeout if the launch takes more than `most_work` threads and loop passes, or does not end."""
    call, area = subject.call, element.area
    if subject.launches_kernels:
        message = f"`{call.kernel.name}` launches kernels, and an origin is not followed into those"
        raise Unsupported(message, "launch the child from Python, and trace that")
    blocks = logs.all_blocks(call)
    if area.slot is not None:
        blocks = subject.writes_of(element.block).call.blocks or blocks
    with subject.running():
        build = subject.built_for("origins")
        places = Places(build.program, call, build.variables)
        start, buffer = next((own.start, own.buffer) for own in places.areas if own.name == area.name)
        area = area._replace(start=start, buffer=buffer)  # Each build has its own copy of a variable.
        found = origins.search(build, call, element._replace(area=area), blocks, most_work)
    results, course = found.results, found.results.course
    if course.gave_up:
        raise KernelTimeout(
            f"`{call.kernel.name}` did not end: {subject.given_up(course, build)}",
            "step through that thread with `.thread`",
        )
    if course.header.exhausted:
        message = f"the search for an origin ran out of memory at {format_bytes(course.header.exhausted)}"
        raise DeviceError(message, "use smaller arrays", code="out-of-memory")
    content = (
        bytes(results.value)[: element.length]
        if results.writes
        else origins.content_at(build, area, element.offset, element.length)
    )
    own = next(places.accesses(area, area.start + element.offset, content, 0, False))
    notes = _notes(found)
    if not results.writes:
        return Origin(area.name, own.index, None if area.slot is not None else own.value, notes=notes, _element=own)
    span, block = build.program.span_at(results.writer_where), results.writer_block
    return Origin(
        area.name,
        own.index,
        own.value,
        subject.block_index(block),
        subject.thread_index(block, results.writer_thread),
        span.line if span else None,
        span.file if span else None,
        results.writes,
        [read for read in found.reads if read._area and read._area.space == "argument"],
        [read for read in found.reads if read._area and read._area.space != "argument"],
        notes,
        own,
        span,
    )


def _notes(found: Search) -> list[str]:
    faults = [f"The launch faults, so not every thread ran to its end: {fault.headline}." for fault in found.faults[:1]]
    return [*faults, *[_ROUGH] * found.is_rough, *filter(None, [_SHORTFALLS.get(found.shortfall)])]
