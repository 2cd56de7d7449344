"""Loops whose variable goes up by a constant until it reaches a limit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from nbgpu.engine import ir
from nbgpu.engine.ir import Builder, Instruction, Value
from nbgpu.engine.lower.lanes.flow import FlowGraph, FlowNode, Loop
from nbgpu.engine.lower.lanes.scalarize import number, width

Range = tuple[int, int]
_OPPOSITES = {"sge": "slt", "sgt": "sle", "uge": "ult", "ugt": "ule", "eq": "ne"}
_NEAR = 1 << 16


class Counter(NamedTuple):
    """The loop goes on while `phi + lead` is `relation` to `limit`."""

    phi: Value
    start: Value
    step: int
    lead: int
    relation: str
    limit: Value
    node: FlowNode
    """The one that tests it."""

    def range(self, start: int, limit: int) -> Range | None:
        distance = limit + (self.relation[1:] == "le") - start - self.lead
        last = start - (-distance // self.step) * self.step
        is_reached = distance % self.step == 0 if self.relation == "ne" else self.relation[0] == "s" or start >= 0
        fits = last + self.step < 1 << width(self.phi.type) - 1
        return (start, last) if distance >= 0 and is_reached and fits else None


def step_of(phi: Value, loop: Loop, graph: FlowGraph) -> int | None:
    root, step = _split(loop.latch.targets[0].writes.get(phi.text, ir.i64(0)), graph)
    return step if root == phi else None


def _split(value: Value, graph: FlowGraph) -> tuple[Value, int]:
    """As another value plus a constant."""
    source = graph.definitions.get(value.text)
    if source and source.op == "add" and (constant := number(source.args[1])) is not None:
        root, rest = _split(source.args[0], graph)
        return root, rest + constant
    return value, 0


def of(loop: Loop, graph: FlowGraph) -> Iterator[Counter]:
    for node in graph.nodes[loop.header.index : loop.latch.index]:
        test = graph.definitions.get(node.condition.text) if node.condition and node.loop is loop else None
        stays = [edge.target in loop.nodes for edge in node.targets]
        if not test or test.op != "icmp" or stays[0] == stays[1] or not node.dominates(loop.latch):
            continue
        (phi, lead), relation = _split(test.args[0], graph), test.flags if stays[0] else _OPPOSITES.get(test.flags)
        if graph.definitions.get(phi.text) not in loop.header.phis or relation not in _OPPOSITES.values():
            continue
        starts = {edge.writes.get(phi.text) for edge in loop.header.sources if edge.source is not loop.latch}
        step = step_of(phi, loop, graph) or 0
        if len(starts) == 1 and (start := starts.pop()) and step > 0 and lead in (0, step):
            yield Counter(phi, start, step, lead, str(relation), test.args[1], node)


def ranges(graph: FlowGraph) -> dict[str, Range]:
    """Of those that go from one constant to another, and so are the same in idle lanes."""
    found = {}
    for counter in (counter for loop in graph.loops for counter in of(loop, graph)):
        start, limit = number(counter.start), number(counter.limit)
        if start is not None and limit is not None and (known := counter.range(start, limit)):
            found[counter.phi.text] = known
    return found


def make_uniform(graph: FlowGraph, known: Callable[[Value], Range | None]) -> bool:
    """A loop from `x - 1` to `x + 1` gets a counter from -1 to 1, which shows that all lanes leave it together."""
    changed = False
    for loop in graph.loops:
        for counter in list(of(loop, graph)):
            (root, start), (other, limit), type = (
                _split(counter.start, graph),
                _split(counter.limit, graph),
                counter.phi.type,
            )
            if root != other or type not in ("i32", "i64") or counter.relation[0] == "u" or root.text[0] != "%":
                continue
            farthest = max(map(abs, known(root) or [1 << 63]))
            is_near = max(abs(start), abs(limit), counter.step) < _NEAR and farthest + 4 * _NEAR < 1 << width(type) - 1
            if is_near and counter.range(start, limit):
                _count(graph, loop, counter, start, limit)
                changed = True
    return changed


def _count(graph: FlowGraph, loop: Loop, counter: Counter, start: int, limit: int) -> None:
    type, node, builder = counter.phi.type, counter.node, Builder()
    phi = Instruction("phi", type, [], ir.fresh())
    loop.header.phis.append(phi)
    graph.definitions[phi.name], graph.places[phi.name] = phi, loop.header
    following = builder.add("add", type, phi.value, Value(type, str(counter.step)))
    for edge in loop.header.sources:
        edge.writes[phi.name] = following if edge.source is loop.latch else Value(type, str(start))
    assert node.condition
    test, tested = graph.definitions[node.condition.text], following if counter.lead else phi.value
    node.condition = builder.add("icmp", "i1", tested, Value(type, str(limit)), flags=test.flags)
    graph.rewrite(node, [*node.body, *builder.instructions])
