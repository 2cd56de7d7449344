"""Finds the accesses with which each lane walks along memory of its own, as when each thread has a row of a matrix.

These are made for many passes at once: a load ahead of time, and a store afterwards. The loop has nothing that orders
threads, so only a thread's own accesses could tell, and those go to other arrays.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from nbgpu.engine.ir import Instruction, Value
from nbgpu.engine.lower.lanes import addresses
from nbgpu.engine.lower.lanes.counters import step_of
from nbgpu.engine.lower.lanes.flow import COLLECTIVE, EFFECTS, SERVICES, FlowGraph, FlowNode, Loop
from nbgpu.engine.lower.lanes.ranges import Ranges, Sum, factor
from nbgpu.engine.lower.lanes.uniformity import Uniformity

_ORDERS_THREADS = (*COLLECTIVE, *SERVICES, "fence", "copy", "cmpxchg", "votes")
_WRITES = ("store", "record", "atomicrmw")
_LONGEST_STEP = 1 << 16


class Walk(NamedTuple):
    loop: Loop
    scope: Loop
    """The outermost one throughout which what has been read stays true."""
    counters: list[tuple[Value, bool, int]]
    """The 32-bit indices that must not wrap around meanwhile: whether each is signed, and its step."""
    rivals: list[tuple[int, int]]
    """The pairs of pointer arguments that must not overlap."""


class Walks:
    def __init__(self, graph: FlowGraph, ranges: Ranges, uniformity: Uniformity, pointers: Collection[int]) -> None:
        """`pointers` has the offsets of the pointer arguments."""
        self._graph, self._ranges, self._uniformity, self._pointers = graph, ranges, uniformity, pointers
        self._steps: dict[tuple[str, Loop], int | None] = {}

    def of(self, node: FlowNode, access: Instruction, check: Instruction | None = None) -> Walk | None:
        loop, whole, size = node.loop, self._ranges.sum(access.args[0]), addresses.accessed(access)
        if not loop or size < 4 or not node.dominates(loop.latch) or addresses.origin(whole, self._graph, "private"):
            return None
        counters = self._counters(whole, loop, size)
        if counters is None or any(self._step(value, loop) != 0 for value in (check.args[1:5] if check else ())):
            return None
        exits = (member for member in loop.nodes if any(edge.target not in loop.nodes for edge in member.targets))
        if access.op == "store" and any(map(self._uniformity.splits, exits)):
            return None
        scope, rivals = None, []
        for outer in node.loops() if access.op == "load" else [loop]:
            if (found := self._rivals(access, outer, outer is loop)) is None:
                break
            scope, rivals = outer, found
        return Walk(loop, scope, counters, rivals) if scope else None

    def _rivals(self, access: Instruction, loop: Loop, is_its_own: bool) -> list[tuple[int, int]] | None:
        """None if the loop may use the same items. It may read one, and then write it in the same pass."""
        body = [each for member in self._graph.nodes[loop.header.index : loop.latch.index + 1] for each in member.body]
        if any(each.op in _ORDERS_THREADS or (each.op in ("load", "store") and each.flags) for each in body):
            return None
        whole, roots = self._ranges.sum(access.args[0]), set()
        for other in body:
            is_rival = other.op in _WRITES or (other.op == "load" and access.op == "store")
            if (
                other is access
                or not is_rival
                or addresses.origin(self._ranges.sum(other.args[0]), self._graph, "table")
            ):
                continue
            first, second = sorted((access, other), key=body.index)
            is_update = (first.op, second.op) == ("load", "store") and addresses.accessed(first) == addresses.accessed(
                second
            )
            if not (is_its_own and is_update and self._ranges.sum(other.args[0]) == whole):
                roots.add(self._root(self._ranges.sum(other.args[0])))
        own = self._root(whole)
        if roots and (own is None or None in roots or own in roots):
            return None
        return sorted((own, other) for other in roots if isinstance(own, int) and isinstance(other, int))

    def goes_on(self, access: Instruction, loop: Loop) -> bool:
        """Whether a load or a store comes to the next item with each pass."""
        return self._counters(self._ranges.sum(access.args[0]), loop, addresses.accessed(access)) is not None

    def _counters(self, whole: Sum, loop: Loop, size: int) -> list[tuple[Value, bool, int]] | None:
        """None unless the address goes on by `size` with each pass."""
        found, advance = [], 0
        for term, count in whole.terms.items():
            widened = self._graph.widened(term)
            step = self._step(widened[0] if widened else term, loop)
            if step is None or not 0 <= step < _LONGEST_STEP:
                return None
            if widened and step:
                found.append((*widened, step))
            advance += count * step
        return found if advance == size else None

    def _root(self, whole: Sum) -> int | str | None:
        return addresses.root(whole, self._graph, self._ranges, self._pointers)

    def _step(self, value: Value, loop: Loop) -> int | None:
        """What each pass adds to a value, if that is a constant."""
        if (value.text, loop) not in self._steps:
            self._steps[value.text, loop] = self._work_out(value, loop)
        return self._steps[value.text, loop]

    def _work_out(self, value: Value, loop: Loop) -> int | None:
        graph = self._graph
        left = graph.results.get(value.text)
        if (left.header if left else graph.places.get(value.text)) not in loop.nodes:
            return 0
        instruction = graph.definitions[value.text]
        if instruction in loop.header.phis:
            return step_of(value, loop, graph)
        if instruction.op in (*EFFECTS, "phi", "region"):
            return 0 if graph.reads_table(instruction) else None
        steps = [step for argument in instruction.args if (step := self._step(argument, loop)) is not None]
        if len(steps) < len(instruction.args):
            return None
        if instruction.op in ("add", "sub"):
            return steps[0] + (steps[1] if instruction.op == "add" else -steps[1])
        if instruction.op == "trunc" or factor(instruction) is not None:
            return steps[0] * (1 if instruction.op == "trunc" else factor(instruction) or 0)
        return None if any(steps) else 0
