"""Finds what lockstep would do differently from threads, which can wait for each other anywhere."""

from __future__ import annotations

from collections.abc import Iterator

from nbgpu.engine.abi import SITE_BITS
from nbgpu.engine.ir import Instruction, Value
from nbgpu.engine.lower.lanes import spin_loops
from nbgpu.engine.lower.lanes.flow import COLLECTIVE, LOCKSTEP, FlowGraph, FlowNode
from nbgpu.engine.lower.lanes.ranges import Ranges
from nbgpu.engine.lower.lanes.scalarize import number
from nbgpu.engine.lower.lanes.target import Unsuitable
from nbgpu.engine.lower.lanes.uniformity import BALLOT, Uniformity

_MOST_BARRIERS = 64


class OutOfOrder(Unsuitable):
    """Unrolling may be to blame."""


def site(barrier: Instruction) -> int:
    """Barriers on one line of one function are one barrier, whoever called the function."""
    return int(barrier.args[1].text) % (1 << SITE_BITS)


def refuse_hazards(graph: FlowGraph, ranges: Ranges, uniformity: Uniformity) -> None:
    barriers = [node.barrier for node in graph.nodes if node.barrier]
    constants = [instruction.args[1] for instruction in barriers]
    for _, instruction in graph:
        constants += (
            instruction.args[-2:]
            if instruction.op in ("check", "fail")
            else instruction.args[:1]
            if instruction.op in COLLECTIVE
            else ()
        )
        constants += instruction.args[1:2] if instruction.op in LOCKSTEP else ()
    if None in map(number, constants):
        raise Unsuitable("it chooses a warp operation as it runs")
    if len(set(map(site, barriers))) > _MOST_BARRIERS:
        raise Unsuitable(f"it has more than {_MOST_BARRIERS} barriers")
    if "print" in (ops := {instruction.op for _, instruction in graph}) and ops.intersection(COLLECTIVE):
        raise Unsuitable("it both prints and has warp operations")
    spin_loops.refuse(graph, ranges)
    for node in graph.nodes:
        if uniformity.waiting[node]:
            _check_barrier(node, uniformity)
            for instruction in node.body:
                if instruction.op in COLLECTIVE:
                    _check_collective(instruction, node, graph, uniformity)


def _ahead(
    node: FlowNode, uniformity: Uniformity, stops: tuple[str, ...]
) -> Iterator[tuple[FlowNode, list[Instruction]]]:
    """Where the waiting lanes can get before a barrier or one of `stops`, and the warp operations on the way."""
    seen = {edge.target for edge in uniformity.waiting[node] if edge.target}
    pending = list(seen)
    while pending:
        reached, met = pending.pop(), []
        for instruction in reached.body:
            if instruction.op in COLLECTIVE:
                met.append(instruction)
                if instruction.op in stops:
                    break
        else:
            fresh = set() if reached.barrier else set(reached.successors) - seen
            seen |= fresh
            pending += fresh
        yield reached, met


def _check_barrier(node: FlowNode, uniformity: Uniformity) -> None:
    """The other lanes run on while these are parked. They may end, or be reported at another barrier."""
    for reached, _ in _ahead(node, uniformity, ()) if node.barrier else ():
        same = node.barrier and reached.barrier and site(reached.barrier) == site(node.barrier)
        if same or reached.dominates(node):
            raise Unsuitable("a warp's lanes may come to a barrier by different ways")


def _check_collective(instruction: Instruction, node: FlowNode, graph: FlowGraph, uniformity: Uniformity) -> None:
    others = [other for _, met in _ahead(node, uniformity, LOCKSTEP) for other in met]
    if instruction.op in LOCKSTEP:
        if any(other.op in LOCKSTEP and int(other.args[1].text) <= int(instruction.args[1].text) for other in others):
            raise OutOfOrder("its lanes would not meet again where the source has them meet")
        return
    mask = number(instruction.args[1])
    for other in others:
        differs = mask is not None and number(other.args[1]) not in (None, mask)
        pairs = other.op in LOCKSTEP or (other.args[0] == instruction.args[0] and not differs)
        if pairs and not _names_only_present(instruction.args[1], node, graph, uniformity):
            raise Unsuitable("a warp operation may wait for lanes that are in another branch")


def _names_only_present(mask: Value, node: FlowNode, graph: FlowGraph, uniformity: Uniformity) -> bool:
    """Whether a mask comes from a ballot, and every lane that has left since then voted no."""

    def source(value: Value) -> Instruction | None:
        instruction = graph.definitions.get(value.text)
        return (
            source(instruction.args[0]) or instruction
            if instruction and instruction.op in ("zext", "trunc")
            else instruction
        )

    ballot = source(mask)
    if not ballot or ballot.op not in ("masked", "converged") or number(ballot.args[0]) != BALLOT:
        return False
    vote, place = source(ballot.args[2]), graph.places[ballot.name]
    return all(
        edge.source.index < place.index
        or (vote and edge.source.condition == vote.value and edge is edge.source.targets[1])
        or (edge.source.index >= node.index and node.loop is place.loop)
        for edge in uniformity.waiting[node]
    )
