"""Finds loops that may wait for another thread. In lockstep, that thread might never get its turn."""

from __future__ import annotations

from collections import defaultdict

from nbgpu.engine.ir import Instruction, Value
from nbgpu.engine.lower.lanes.addresses import origin
from nbgpu.engine.lower.lanes.flow import FlowGraph, FlowNode, Loop
from nbgpu.engine.lower.lanes.ranges import Ranges
from nbgpu.engine.lower.lanes.scalarize import number
from nbgpu.engine.lower.lanes.target import Unsuitable

_WRITES = ("store", "atomicrmw", "cmpxchg")
_MEMORY = "memory"


def refuse(graph: FlowGraph, ranges: Ranges) -> None:
    finder = _Finder(graph, ranges)
    if any(node.loop and finder.may_wait(instruction, node.loop) for node, instruction in graph):
        raise Unsuitable("it may wait in a loop for another thread")


class _Finder:
    def __init__(self, graph: FlowGraph, ranges: Ranges) -> None:
        self._graph, self._ranges = graph, ranges
        self._users: dict[str | FlowNode, list[str | FlowNode]] = defaultdict(list)
        """A node stands for its branch."""
        for node in graph.nodes:
            for instruction in (*node.body, *filter(None, [node.barrier])):
                for _, text in instruction.args:
                    self._users[text].append(instruction.name or _MEMORY)
            if node.condition:
                self._users[node.condition.text].append(node)
            for edge in node.targets:
                for name, value in edge.writes.items():
                    self._users[value.text].append(name)

    def may_wait(self, instruction: Instruction, loop: Loop) -> bool:
        if instruction.op == "step":  # After a fence or a sleep.
            return bool(number(instruction.args[0]))
        if instruction.op not in ("atomicrmw", "cmpxchg") and not (instruction.op == "load" and instruction.flags):
            return False
        reach = self._influenced(instruction.name)
        branches = {node for node in reach if isinstance(node, FlowNode)}
        if not reach:
            return False
        if self._retries(instruction, loop):
            return bool(loop.outer and branches - loop.nodes)
        if instruction.op == "load":
            return bool(branches) or not origin(self._ranges.sum(instruction.args[0]), self._graph, "shared")
        counts = instruction.flags in ("add", "sub") and number(instruction.args[1])
        return not counts or bool(branches and self._may_be_undone(instruction))

    def _influenced(self, name: str) -> set[str | FlowNode]:
        found: set[str | FlowNode] = set()
        pending: list[str | FlowNode] = [name]
        while pending:
            fresh = set(self._users[pending.pop()]) - found
            found |= fresh
            pending += fresh
        return found

    def _may_be_undone(self, counter: Instruction) -> bool:
        """A counter that goes down again is a lock."""
        terms = {term for term, count in self._ranges.sum(counter.args[0]).terms.items() if count == 1}
        return any(
            (instruction.flags, instruction.args[1]) != (counter.flags, counter.args[1])
            and terms.intersection(self._ranges.sum(instruction.args[0]).terms)
            for _, instruction in self._graph
            if instruction.op in _WRITES
        )

    def _plain(self, value: Value) -> Value:
        source = self._graph.definitions.get(value.text)
        return self._plain(source.args[0]) if source and source.op == "bitcast" else value

    def _retries(self, instruction: Instruction, loop: Loop) -> bool:
        """Whether it is part of a loop that swaps against the value just seen, until that works. Some lane's will."""
        always = [node for node in loop.nodes if node.loop is loop and node.dominates(loop.latch)]
        body = [other for node in always for other in node.body]
        for swap in (other for other in body if other.op == "cmpxchg"):
            expected = self._plain(swap.args[1]).text
            source, carried = self._graph.definitions.get(expected), loop.latch.targets[0].writes.get(expected)
            is_read = source and source in body and source.op == "load" and source.args[0] == swap.args[0]
            is_fresh = is_read or (carried and self._plain(carried) == swap.value)
            if is_fresh and instruction in (swap, source) and any(self._ends_if_equal(n, swap, loop) for n in always):
                return True
        return False

    def _ends_if_equal(self, node: FlowNode, swap: Instruction, loop: Loop) -> bool:
        test = self._graph.definitions.get(node.condition.text) if node.condition else None
        if not test or test.op not in ("icmp", "fcmp") or test.flags[-2:] not in ("eq", "ne"):
            return False
        compares = set(map(self._plain, test.args)) == {swap.value, self._plain(swap.args[1])}
        return compares and node.targets[test.flags.endswith("ne")].target not in loop.nodes
