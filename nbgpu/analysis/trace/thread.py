"""What `trace.thread()` gives, and how that looks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

from nbgpu.analysis.trace.subject import Subject
from nbgpu.backends.cpu.tracing.logs import Log
from nbgpu.backends.cpu.tracing.steps import Step, Walk
from nbgpu.diagnostics import Finding, Index3, format_bytes, paragraphs, plural
from nbgpu.display import messages
from nbgpu.display.markup import (
    FAILED,
    NEUTRAL,
    WARNED,
    Html,
    card,
    flush_left,
    headline,
    muted,
    prose,
    remark,
    source_line,
    tag,
)
from nbgpu.display.tables import RULE, Table, table_row
from nbgpu.display.view import View
from nbgpu.engine.abi import EventKind

_FIRST_SHOWN, _LAST_SHOWN, _DEEPEST = 30, 10, 8
_OUT_OF_TURN = (
    "This block ran as if it were the first, as it may on a GPU. That shows only if earlier blocks write what it "
    "reads, which `.check` finds as a race."
)
_CHILDREN = "The kernels that it launches are not run."


@dataclass(frozen=True, repr=False, eq=False)
class Steps(View, Sequence[Step]):
    """All that one thread did, as a sequence of `Step`s."""

    kernel: str
    block: Index3
    thread: Index3
    ending: str
    """Why the steps stop before the thread's end. Empty if they do not."""
    fault: Finding | None
    """The one that ended this thread or its block."""
    notes: list[str]
    memory_bytes: int
    """What the tracer logged for it."""
    _steps: list[Step]

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        return self._steps[index]

    def __len__(self) -> int:
        return len(self._steps)

    def __iter__(self) -> Iterator[Step]:
        return iter(self._steps)

    @property
    def rows(self) -> list[dict[str, Any]]:
        names = "line", "function", "variables", "reads", "writes"
        return [{"step": number} | {name: getattr(step, name) for name in names} for number, step in enumerate(self)]

    @property
    def _facts(self) -> list[str]:
        return [f"block {self.block}", f"thread {self.thread}", plural(len(self), "step")]

    def _shown(self) -> Iterator[tuple[str, str, str, str]]:
        """Each has a step's number, its line's, its text and what it did."""
        hidden = range(_FIRST_SHOWN, len(self) - _LAST_SHOWN)
        for number in (*range(min(len(self), _FIRST_SHOWN)), *range(max(hidden.stop, _FIRST_SHOWN), len(self))):
            if hidden and number == hidden.stop:
                yield "", "", f"... {len(hidden):,} more", ""
            step = self[number]
            line = f"{step.file}:{step.line}" if step.file != self[-1].file else str(step.line)
            yield str(number), line, "  " * min(len(step.calls), _DEEPEST) + step.text.strip(), step._effects

    def _text(self) -> str:
        table = Table(["step", "line", "", ""], list(self._shown()), words=4).text() if self else ""
        remarks = "\n".join(filter(None, [self.ending, *self.notes]))
        return paragraphs(f"{self.kernel}: {', '.join(self._facts)}", table, remarks, str(self.fault or ""))

    def _html(self) -> Html:
        style = f"padding:2px 10px 2px 0;vertical-align:top;border-top:1px solid {RULE}"
        rows = [
            (muted(number), line, source_line(text), source_line(effects))
            for number, line, text, effects in self._shown()
        ]
        head = (muted("step"), muted("line"), "", flush_left(muted("what it did")))
        cells = (table_row(*(tag("td", cell, style=style) for cell in row)) for row in (head, *rows))
        table = tag("table", *cells, style="border-collapse:collapse;table-layout:auto;margin:4px 0;font-size:12px")
        edge = FAILED if self.fault else WARNED if self.ending else NEUTRAL
        return card(edge, headline(self.kernel, *self._facts), table, *self._remarks())

    def _remarks(self) -> list[Html]:
        remarks = [remark(prose(text), WARNED) for text in (self.ending, *self.notes) if text]
        return [*remarks, *([messages.finding(self.fault)] if self.fault else [])]


def steps_in(subject: Subject, log: Log, thread: int, begun: Walk | None = None) -> Steps:
    walk, block = (begun or Walk(log, thread)).finished(), log.request.block
    who = subject.block_index(block), subject.thread_index(block, thread)
    fault = _fault(walk, log, *who)
    notes = [_OUT_OF_TURN] * log.is_out_of_turn + [_CHILDREN] * subject.launches_kernels
    ending = _ending(subject, walk, log, fault)
    return Steps(log.call.kernel.name, *who, ending, fault, notes, log.nbytes, walk.steps)


def _fault(walk: Walk, log: Log, block: Index3, thread: Index3) -> Finding | None:
    """The runtime keeps, for each place, the fault of the first thread."""
    if walk.ending not in (None, EventKind.FAULT, EventKind.CUT):
        return None
    line = walk.steps[-1].line if walk.steps and walk.ending == EventKind.FAULT else None
    return min(
        log.faults,
        key=lambda fault: ((fault.block, fault.thread) != (block, thread), fault.line != line, fault.block != block),
        default=None,
    )


def _ending(subject: Subject, walk: Walk, log: Log, fault: Finding | None) -> str:
    if walk.ending == EventKind.END:
        return ""
    if walk.ending == EventKind.STEPS:
        return f"The thread goes on: these are its first steps, up to the limit of {log.request.most_steps:,}."
    if walk.ending == EventKind.BYTES:
        return (
            f"The thread goes on: these are its first steps, up to the limit of {format_bytes(log.results.most_bytes)}."
        )
    if walk.ending == EventKind.FAULT:
        return "The thread faults in its last step."
    if log.has_timed_out:
        return f"The steps end here, as the launch was stopped at its timeout of {log.call.timeout:g} s."
    if log.results.course.gave_up:
        return f"The steps end here, as {subject.given_up(log.results.course, subject.tracer)}."
    return "The steps end here, as a fault stops the launch." if fault else "The launch ended before this thread did."
