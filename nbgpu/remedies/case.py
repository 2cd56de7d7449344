"""A launch that went wrong, replayed on the model; and the means to try an edit on it."""

from __future__ import annotations

import copy
import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nbgpu.diagnostics import Index3, Span
from nbgpu.frontends.texts import Text
from nbgpu.remedies.dialects import DIALECTS
from nbgpu.remedies.model import replay
from nbgpu.remedies.model.arithmetic import Numbers
from nbgpu.remedies.model.c_code import CCode
from nbgpu.remedies.model.evaluation import TooLong
from nbgpu.remedies.model.python_code import PythonCode
from nbgpu.remedies.model.trace import Access, Frame, Launch, Trace
from nbgpu.remedies.model.tree import Code, Node, Unreadable

_MOST_THREADS = 1 << 17
"""Of a larger launch only some blocks are replayed."""
_REPLAY_BUDGET = 30_000_000
"""In steps of one thread. Work is counted, and not time, so that the advice is the same on every machine."""
_TRIALS_BUDGET = 12 * _REPLAY_BUDGET


class Advice(NamedTuple):
    help: str = ""
    notes: tuple[str, ...] = ()


class Edit(NamedTuple):
    """A remedy in words, and the same for the model: what takes the place of each node."""

    words: str
    changes: Mapping[object, Node] = {}
    launch: Launch | None = None


class Case:
    """Raises Unreadable where the model cannot follow. `blocks` are those that a sample must have."""

    def __init__(self, language: str, texts: Sequence[Text], launch: Launch, blocks: Iterable[Index3]) -> None:
        self.dialect, self.launch, self._wanted = DIALECTS[language], launch, list(blocks)
        self.code: Code = PythonCode(texts) if language == "numba" else CCode(texts, self.dialect.position_type)
        self._budget, self._skips, self._samples = _TRIALS_BUDGET, False, launch.threads > _MOST_THREADS
        try:
            self.trace = self._replay(launch, {})
        except TooLong:
            self._skips, self._samples = True, True
            self.trace = self._replay(launch, {})

    def tried(self, edit: Edit) -> Trace | None:
        try:
            return self._replay(edit.launch or self.launch, edit.changes)
        except Unreadable:
            return None

    def after(self, relaunch: Edit) -> Case | None:
        """The same kernel in another launch."""
        other, trace = copy.copy(self), self.tried(relaunch)
        if trace is None:
            return None
        other.launch, other.trace = trace.launch, trace
        return other

    def _replay(self, launch: Launch, changes: Mapping[object, Node]) -> Trace:
        blocks = _sample(launch.grid, self._wanted) if self._samples else np.arange(math.prod(launch.grid))
        given = min(self._budget, _REPLAY_BUDGET)
        self._budget -= given
        trace, left = replay.replay(self.code, launch, blocks, changes, given, self._skips)
        self._budget += left
        return trace

    def is_at(self, node: Node, span: Span | None) -> bool:
        first, last = self.code.line(node.start), self.code.line(node.end)
        return span is not None and first <= span.line <= last and self.code.file(node.start) == span.file

    def accesses_at(self, span: Span | None, thread: int | None) -> list[Access]:
        """Those that a thread makes in that line; first the ones that start where the span does."""
        if span is None or thread is None:
            return []
        found = [each for each in self.trace.accesses if each.mask[thread] and self.is_at(each.statement, span)]
        return sorted(found, key=lambda access: len(self.code.before(access.node)) != span.column - 1)

    def numbers(self, frame: Frame, expression: Node | str) -> Numbers | None:
        """An integer expression's values where a frame stands."""
        node = self.code.parse(expression, frame.path[-1]) if isinstance(expression, str) else expression
        value = replay.evaluate(self.code, self.trace, frame, node)
        return value.astype("i8") if isinstance(value, np.ndarray) and value.dtype.kind != "f" else None

    def number(self, access: Access, expression: Node | str, frame: Frame | None = None) -> int | None:
        """Its value, if that is the same in all threads that make an access."""
        values = self.numbers(frame or access.frames[-1], expression)
        own = None if values is None else np.broadcast_to(values, access.mask.shape)[access.mask]
        return int(own[0]) if own is not None and (own == own[0]).all() else None

    def at_thread(self, access: Access, expression: Node | str, thread: int) -> int | None:
        values = self.numbers(access.frames[-1], expression)
        return None if values is None else int(values[thread] if values.ndim else values)

    def loads(self, sources: Iterable[Node]) -> list[Access]:
        """The reads of memory among some expressions, one for each."""
        wanted = set(sources)
        return list(
            {each.node: each for each in self.trace.accesses if each.kind == "read" and each.node in wanted}.values()
        )

    def positions(self, nodes: Iterable[Node]) -> set[str]:
        """Such as `thread.x`. A `global` one stands for its thread and its block too."""
        found = {part.text for node in nodes for part in node.walk() if part.kind == "position"}
        return found | {f"{what}{name[-2:]}" for name in found if name[:-2] == "global" for what in ("thread", "block")}

    @functools.cached_property
    def bodies(self) -> list[Node]:
        """Of the functions that ran."""
        paths = (event.frames[-1].path if isinstance(event, Access) else event.path for event in self.trace.events)
        return list(dict.fromkeys(path[0] for path in paths if path))

    @functools.cached_property
    def counters(self) -> set[str]:
        """The variables that change from pass to pass of a loop."""
        loops = [node for body in self.bodies for node in body.walk() if node.kind == "loop"]
        assignments = [
            node for loop in loops for part in loop.parts[2:] for node in part.walk() if node.kind == "assign"
        ]
        return {
            target.text
            for node in assignments
            if (target := node.parts[0]).kind == "name" and (node.text != "=" or target.text in node.parts[1].names())
        }

    def is_fixed(self, frame: Frame, node: Node) -> bool:
        """It is the same in every thread and in every pass."""
        sources = [
            node,
            *(each for name in node.names() & frame.variables.keys() for each in frame.variables[name].sources),
        ]
        if any(source.names() & self.counters for source in sources):
            return False
        return all("size" in name for name in self.positions(sources)) and self.numbers(frame, node) is not None


def _sample(grid: Index3, wanted: list[Index3]) -> Numbers:
    """The corners, and the first block's neighbours."""
    corners = itertools.product(*({0, size - 1} for size in grid))
    blocks = {*corners, *wanted, (1, 0, 0), (2, 0, 0), (0, 1, 0), (0, 0, 1)}
    inside = [block for block in blocks if all(place < size for place, size in zip(block, grid, strict=True))]
    return np.array(sorted(x + grid[0] * (y + grid[1] * z) for x, y, z in inside))
