"""Writes the function that runs a block.

Lanes that take a branch are added to the target's mask, and the earliest block that has lanes runs next.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from nbgpu.engine import abi
from nbgpu.engine.ir import Instruction, Value
from nbgpu.engine.lower.lanes.atomic_privatization import PrivatizedAtomics
from nbgpu.engine.lower.lanes.bounds import Bounds
from nbgpu.engine.lower.lanes.collectives import Collectives
from nbgpu.engine.lower.lanes.flow import ACCESSES, COLLECTIVE, EFFECTS, SERVICES, Edge, FlowGraph, FlowNode
from nbgpu.engine.lower.lanes.memory import VectorMemory
from nbgpu.engine.lower.lanes.patterns import Patterns
from nbgpu.engine.lower.lanes.ranges import Ranges
from nbgpu.engine.lower.lanes.streaming import Streaming
from nbgpu.engine.lower.lanes.target import Warp
from nbgpu.engine.lower.lanes.tiles import Tiles
from nbgpu.engine.lower.lanes.turns import Turns
from nbgpu.engine.lower.lanes.uniformity import Uniformity
from nbgpu.engine.lower.lanes.value_storage import ValueStorage
from nbgpu.engine.lower.lanes.values import Values
from nbgpu.engine.lower.lanes.vector_units import VectorUnit
from nbgpu.engine.lower.lanes.walks import Walks
from nbgpu.engine.lower.lanes.writer import Writer


class VectorFunction:
    def __init__(
        self,
        graph: FlowGraph,
        ranges: Ranges,
        uniformity: Uniformity,
        warp: Warp,
        pointers: Collection[int],
        unit: VectorUnit,
    ) -> None:
        """`pointers` has the offsets of the pointer arguments."""
        self._graph, self._uniformity, self._warp = graph, uniformity, warp
        self._out = out = Writer(warp)
        self._storage = ValueStorage(graph, uniformity, out)
        self._values = Values(graph, uniformity, self._storage, out)
        patterns = Patterns(graph, ranges, uniformity, self._values, out)
        self._bounds, self.walks = (
            Bounds(graph, ranges, uniformity, self._values, patterns, out),
            Walks(graph, ranges, uniformity, pointers),
        )
        self.memory = VectorMemory(
            graph,
            uniformity,
            self._values,
            patterns,
            self._bounds,
            self.walks,
            Streaming(graph, ranges, pointers, out),
            out,
            unit,
        )
        privatized = PrivatizedAtomics(graph, ranges, pointers)
        self._collectives = Collectives(graph, uniformity, self._values, patterns, out, privatized)
        self.turns = Turns(graph, uniformity, self._storage, self._values, out)
        self._label = self.turns.label
        self._awaited = {edge.target for edges in uniformity.waiting.values() for edge in edges}
        self._may_be_empty = self._awaited.union(*(node.successors for node in graph.nodes if uniformity.splits(node)))
        self._tiles = Tiles(graph, uniformity, self._storage, self._values, out, unit)
        self._unset = self._plan_unsetting()
        self.stack_bytes = 0

    def write(self, header: str) -> str:
        out, bodies = self._out, []
        self._tiles.take_out()
        for node in reversed(self._graph.nodes):
            out.rows = []
            self._block(node)
            bodies.append(out.rows)
        out.rows, out.known = [], {}
        self.stack_bytes = self.turns.open(self.memory.has_scattered)
        for rows in reversed(bodies):
            out.rows += rows
        self.turns.close()
        self.stack_bytes += 16 * self._warp.width * len(out.rows)  # More than all spills could take.
        return "\n".join([*out.declarations.values(), f"{header} {{", *out.rows, "}"])

    def _plan_unsetting(self) -> dict[FlowNode, list[Value]]:
        """Where each variable that is set a few lanes at a time has no value yet, or LLVM would keep its last."""
        graph, plan = self._graph, defaultdict(list)
        for name, loop in graph.results.items():
            plan[loop.header.dominator or graph.nodes[0]].append(graph.definitions[name].value)
        for node in (node for node in graph.nodes if node in self._awaited):
            above = node.dominator
            while above and above.loop and node not in above.loop.nodes:
                above = above.dominator
            plan[above or graph.nodes[0]] += [phi.value for phi in node.phis]
        return plan

    def _block(self, node: FlowNode) -> None:
        out, values = self._out, self._values
        values.enter(node)
        self._bounds.enter()
        out.start(self._label(node))
        out.skip, out.mask = (
            self._label(self._uniformity.after(node, [])[0]),
            out.get(f"load i64, ptr %mask{node.index}"),
        )
        if node in self._may_be_empty:
            out.do(f"store i64 0, ptr %mask{node.index}")
            out.branch(out.get(f"icmp ne i64 {out.mask}, 0"), label := out.name(), out.skip)
            out.start(label)
        for value in (value for value in self._unset.get(node, ()) if value not in self._storage.guests):
            self._put(value, ["undef"] * len(self._storage.places(value)))
        self.memory.enter(node)
        self._tell_progress(node)
        needed, check = self._needed(node), None
        for instruction in node.body:
            if instruction.op == "check" and self._bounds.cannot_fail(instruction):
                continue
            if instruction.op in EFFECTS:
                if check and not self._bounds.goes_with(check, instruction):
                    self._bounds.check(check)
                    check = None
                self._effect(instruction, check)
                check = instruction if instruction.op == "check" else None
            elif instruction.op == "region" or (instruction.name in needed and instruction.type != "i1"):
                values.at_home(instruction.value, instruction.value)
            if instruction.name in self._storage:
                self._put(instruction.value, values.at_home(instruction.value, instruction.value))
        if check:
            self._bounds.check(check)
        self._tiles.keep_operands(node)
        self._leave(node)

    def _tell_progress(self, node: FlowNode) -> None:
        """Before a loop if it follows at once, and else on each pass: another loop may run in between."""
        out = self._out
        for loop in (loop for loop in self._graph.loops if loop.place):
            before = self._graph.nodes[loop.header.index - 1]
            is_only_way = all(edge.source in (before, loop.latch) for edge in loop.header.sources)
            if node is (before if is_only_way else loop.header):
                record = out.get(
                    f"load ptr, ptr {out.get(f'getelementptr i8, ptr %b, i64 {abi.Block.progress.offset}')}"
                )
                for value, field in zip(loop.place, (abi.Progress.where, abi.Progress.outer), strict=True):
                    out.do(
                        f"store volatile {value}, ptr {out.get(f'getelementptr i8, ptr {record}, i64 {field.offset}')}"
                    )

    def _needed(self, node: FlowNode) -> set[str]:
        """What is worked out where it stands. The rest, mostly parts of addresses, waits until it is asked for."""
        needed = {value.text for edge in node.targets for value in edge.writes.values()}
        needed.update(value.text for value in [node.condition] if value)
        for instruction in reversed(node.body):
            if instruction.op in EFFECTS or instruction.name in needed or instruction.name in self._storage:
                needed.update(text for _, text in instruction.args[instruction.op in ACCESSES :])
        return needed

    def _effect(self, instruction: Instruction, check: Instruction | None) -> None:
        if instruction.op in ("load", "store"):
            (self.memory.load if instruction.op == "load" else self.memory.store)(instruction, check)
        elif instruction.op == "record":
            self.memory.store_record(instruction)
        elif instruction.op == "fail":
            self._bounds.fail(instruction)
        elif instruction.op in COLLECTIVE:
            self._collectives.meet(instruction)
        elif instruction.op == "word":
            self._collectives.fetch_word(instruction)
        elif instruction.op in ("atomicrmw", "cmpxchg"):
            self._collectives.atomic(instruction)
        elif instruction.op == "copy":
            self._collectives.copy(instruction)
        elif instruction.op in SERVICES:
            self._collectives.serve(instruction)
        elif instruction.op == "fence":
            self._out.do(f"fence {instruction.flags}")
        elif instruction.op == "votes":
            self._values.define(instruction.value, [self._out.get("load i64, ptr %voted")])

    def _put(self, variable: Value, parts: list[str]) -> None:
        home = self._storage[variable]
        for part, place in zip(parts, self._storage.places(variable), strict=True):
            self._out.do(f"store {home.type} {part}, ptr {place}, align {home.alignment}")

    def _leave(self, node: FlowNode) -> None:
        out, uniformity = self._out, self._uniformity
        if node.barrier:
            self.turns.park(node, node.barrier)
        elif node.condition is None:
            self._take(node.targets[0], out.mask)
            out.jump(self._label(uniformity.after(node, node.targets)[0]))
        elif uniformity.splits(node):
            taken = out.get(f"and i64 {out.mask}, {self._values.bits(node.condition)}")
            for edge, mask in zip(node.targets, (taken, out.get(f"xor i64 {out.mask}, {taken}")), strict=True):
                if edge.writes and node.loop and edge.target not in node.loop.nodes:
                    with out.unless(out.get(f"icmp eq i64 {mask}, 0"), likely=False):
                        self._take(edge, mask)
                else:
                    self._take(edge, mask)
            out.jump(self._label(uniformity.after(node, node.targets)[0]))
        else:
            out.branch(self._values.scalar(node.condition), *(labels := (out.name(), out.name())))
            for edge, label in zip(node.targets, labels, strict=True):
                with out.aside():
                    out.start(label)
                    self._take(edge, out.mask)
                    out.jump(self._label(uniformity.after(node, [edge])[0]))

    def _take(self, edge: Edge, mask: str) -> None:
        """All values are read before any is set, since one phi may feed another."""
        out, updates = self._out, []
        self.memory.leave(edge)
        for name, value in edge.writes.items():
            variable = Value(value.type, name)
            if self._storage.guests.get(value) == variable:
                self._storage[variable].readers.add(edge.source)
                continue
            parts, home = self._values.at_home(value, variable), self._storage[variable]
            if self._uniformity.blends(edge, name):
                old = out.get(f"load {home.type}, ptr {self._storage.places(variable)[0]}, align {home.alignment}")
                if value.type == "i1":
                    kept = out.get(f"and i64 {out.get(f'freeze i64 {old}')}, {out.get(f'xor i64 {mask}, -1')}")
                    parts = [out.get(f"or i64 {kept}, {out.get(f'and i64 {parts[0]}, {mask}')}")]
                else:
                    lanes = f"{out.wide('i1')} {out.from_bits(mask)}"
                    parts = [out.get(f"select {lanes}, {home.type} {parts[0]}, {home.type} {old}")]
            updates.append((variable, parts))
        self._tiles.leave(edge, self._put)
        for update in updates:
            self._put(*update)
        if edge.target:
            place = f"ptr %mask{edge.target.index}"
            if self._uniformity.is_awaited(edge):
                mask = out.get(f"or i64 {mask}, {out.get(f'load i64, {place}')}")
            out.do(f"store i64 {mask}, {place}")
