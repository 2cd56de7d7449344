"""A short loop with more sums than there are registers, as when each thread has a tile of a product.

Each pass would load and store every sum. So the loop only keeps their operands, and on the way out the sums are made
a few at a time, in registers. Each has the same operations in the same order.
"""

from __future__ import annotations

import collections
from collections.abc import Callable
from typing import NamedTuple

from nbgpu.engine.ir import Instruction, Value
from nbgpu.engine.lower.lanes import counters
from nbgpu.engine.lower.lanes.counters import Counter
from nbgpu.engine.lower.lanes.flow import Edge, FlowGraph, FlowNode, Loop
from nbgpu.engine.lower.lanes.scalarize import number, width
from nbgpu.engine.lower.lanes.uniformity import Uniformity
from nbgpu.engine.lower.lanes.value_storage import ValueStorage
from nbgpu.engine.lower.lanes.values import Values
from nbgpu.engine.lower.lanes.vector_units import VectorUnit
from nbgpu.engine.lower.lanes.writer import Writer

_FEWEST_SUMS = 24
_FEWEST_PASSES, _MOST_PASSES = 4, 64
_ADDITIONS, _PRODUCTS = ("llvm.fmuladd", "llvm.fma", "fadd", "fsub", "add"), ("fmul", "mul")


class _Sum(NamedTuple):
    phi: Value
    start: Value
    steps: list[Instruction]
    """Of one pass. The last gives the phi's next value."""
    result: Value
    """What has it after the loop."""

    @property
    def operands(self) -> list[Value]:
        own = {self.phi, *(step.value for step in self.steps)}
        return [value for step in self.steps for value in step.args if value not in own]


class _Tile(NamedTuple):
    counter: Counter
    passes: int
    exit: Edge
    sums: list[_Sum]
    kept: dict[Value, str]
    """Where each operand is, for all passes."""


class Tiles:
    def __init__(
        self,
        graph: FlowGraph,
        uniformity: Uniformity,
        storage: ValueStorage,
        values: Values,
        writer: Writer,
        unit: VectorUnit,
    ) -> None:
        self._graph, self._uniformity, self._values, self._out, self._unit = graph, uniformity, values, writer, unit
        self._storage = storage
        self._tiles: dict[FlowNode, _Tile] = {}

    def take_out(self) -> None:
        """Takes the sums out of their loops in the graph."""
        for loop in self._graph.loops:
            if tile := self._find(loop):
                uses = self._graph.uses()
                self._tiles[loop.header], steps = tile, {step for each in tile.sums for step in each.steps}
                loop.header.body = [instruction for instruction in loop.header.body if instruction not in steps]
                for each in tile.sums:
                    outer = loop.outer
                    comes_round = outer and outer.latch.targets[0].writes.get(each.start.text) == each.result
                    if comes_round and uses[each.start] == 1:  # Then it is summed in place.
                        self._storage.share(each.result, each.start)
                    del tile.exit.writes[each.result.text]
                    for edge in loop.header.sources:
                        del edge.writes[each.phi.text]

    def _find(self, loop: Loop) -> _Tile | None:
        graph, header = self._graph, loop.header
        if (
            len(loop.nodes) > 2
            or len(header.sources) > 2
            or len(header.phis) < _FEWEST_SUMS
            or self._uniformity.splits(header)
        ):
            return None
        counter = next(counters.of(loop, graph), None)
        first, limit = (number(counter.start), number(counter.limit)) if counter else (None, None)
        if counter is None or first is None or limit is None or not (known := counter.range(first, limit)):
            return None
        exit = next(edge for edge in header.targets if edge.target is not loop.latch)
        uses = graph.uses()
        sums = list(filter(None, (self._sum(phi.value, loop, exit, uses) for phi in header.phis)))
        places = {instruction: place for place, instruction in enumerate(header.body)}
        sums.sort(key=lambda each: places[each.steps[-1]])
        operands, passes = (
            dict.fromkeys(value for each in sums for value in each.operands),
            (known[1] - first) // counter.step + 1,
        )
        if len(sums) < max(_FEWEST_SUMS, 2 * len(operands)) or not _FEWEST_PASSES <= passes <= _MOST_PASSES:
            return None
        sizes = {value: width(value.type) // 8 * self._out.warp.width * passes for value in operands}
        kept = {value: self._out.variable(f"[{size} x i8]", max(size, 64)) for value, size in sizes.items()}
        return _Tile(counter, passes, exit, sums, kept)

    def _sum(self, phi: Value, loop: Loop, exit: Edge, uses: collections.Counter[Value]) -> _Sum | None:
        """If nothing else in the loop looks at it."""
        graph, writes = (
            self._graph,
            {edge.source is loop.latch: edge.writes.get(phi.text) for edge in loop.header.sources},
        )
        start, update = writes[False], graph.definitions.get((writes[True] or phi).text)
        if not (start and update and update.op in _ADDITIONS and phi in update.args and self._uniformity[phi].varying):
            return None
        results = [name for name, value in exit.writes.items() if value == update.value]
        if (uses[phi], uses[update.value], len(results), width(phi.type) >= 32) != (1, 2, 1, True):
            return None
        if self._uniformity.blends(exit, results[0]) or any(
            self._uniformity.blends(edge, phi.text) for edge in loop.header.sources
        ):
            return None
        given = (graph.definitions.get(value.text) for value in update.args if uses[value] == 1)
        products = [each for each in given if each and each.op in _PRODUCTS and each in loop.header.body]
        return _Sum(phi, start, [*products, update], Value(phi.type, results[0]))

    def keep_operands(self, node: FlowNode) -> None:
        if tile := self._tiles.get(node):
            out, (phi, start, step, *_) = self._out, tile.counter
            done = out.get(
                f"udiv {phi.type} {out.get(f'sub {phi.type} {self._values.scalar(phi)}, {start.text}')}, {step}"
            )
            for value, place in tile.kept.items():
                whole, vector = out.wide(value.type), self._values.vector(value)
                own = out.get(f"getelementptr {whole}, ptr {place}, {phi.type} {done}")
                out.do(f"store {whole} {vector}, ptr {own}, align 64")

    def leave(self, edge: Edge, put: Callable[[Value, list[str]], None]) -> None:
        if (tile := self._tiles.get(edge.source)) and edge is tile.exit:
            nbytes = max(width(each.phi.type) for each in tile.sums) // 8 * self._out.warp.width
            most = max(self._unit.registers * self._unit.bytes * 3 // 4 // nbytes, 1)
            size = -(-len(tile.sums) // -(-len(tile.sums) // most))
            for first in range(0, len(tile.sums), size):
                for each, vector in self._add_up(tile, tile.sums[first : first + size]).items():
                    put(each, [vector])

    def _add_up(self, tile: _Tile, sums: list[_Sum]) -> dict[Value, str]:
        out, starts = self._out, [self._values.vector(each.start) for each in sums]
        before, loop, after, following, ends = out.label, out.name(), out.name(), out.name(), [out.name() for _ in sums]
        out.jump(loop)
        with out.aside():
            out.start(loop)
            done, known = out.get(f"phi i64 [0, {before}], [{following}, {loop}]"), {}
            for each, start, end in zip(sums, starts, ends, strict=True):
                known[each.phi] = out.get(f"phi {out.wide(each.phi.type)} [{start}, {before}], [{end}, {loop}]")
            for each, end in zip(sums, ends, strict=True):
                for value in (value for value in each.operands if value not in known):
                    place = out.get(f"getelementptr {out.wide(value.type)}, ptr {tile.kept[value]}, i64 {done}")
                    known[value] = out.get(f"load {out.wide(value.type)}, ptr {place}, align 64")
                for step in each.steps:
                    args = [Value(out.wide(value.type), known[value]) for value in step.args]
                    known[step.value] = self._values.spell(step, out.wide(step.type), args)
                whole = out.wide(each.phi.type)
                out.do(f"{end} = bitcast {whole} {known[each.steps[-1].value]} to {whole}")
            out.do(f"{following} = add nuw nsw i64 {done}, 1")
            out.branch(out.get(f"icmp ult i64 {following}, {tile.passes}"), loop, after)
        out.start(after)
        return {each.result: end for each, end in zip(sums, ends, strict=True)}
