"""Loads and stores. Each takes the quickest way that its addresses allow, and falls back on a helper as it runs."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Literal

from nbgpu.engine.ir import Instruction, Value
from nbgpu.engine.lower.lanes import addresses
from nbgpu.engine.lower.lanes.addresses import ROWS, Address, accessed
from nbgpu.engine.lower.lanes.batches import Batches
from nbgpu.engine.lower.lanes.bounds import Bounds
from nbgpu.engine.lower.lanes.flow import Edge, FlowGraph, FlowNode
from nbgpu.engine.lower.lanes.likely_strides import Guess
from nbgpu.engine.lower.lanes.patterns import Patterns
from nbgpu.engine.lower.lanes.permutations import Permutations
from nbgpu.engine.lower.lanes.ranges import Sum
from nbgpu.engine.lower.lanes.scalarize import width
from nbgpu.engine.lower.lanes.segments import Segments
from nbgpu.engine.lower.lanes.streaming import LINE, Streaming
from nbgpu.engine.lower.lanes.uniformity import Uniformity
from nbgpu.engine.lower.lanes.values import Values
from nbgpu.engine.lower.lanes.vector_units import VectorUnit
from nbgpu.engine.lower.lanes.walks import Walks
from nbgpu.engine.lower.lanes.writer import Writer
from nbgpu.engine.program import SLOT_START

_LONG_PERIOD = 16
_ALIGNED = {"streamed": f"align {LINE}, !nontemporal !{{i32 1}}"}

Way = Literal["uniform", "broadcast", "rows", "segments", "shuffled", "walk", "strided", "scattered"]


class VectorMemory:
    def __init__(
        self,
        graph: FlowGraph,
        uniformity: Uniformity,
        values: Values,
        patterns: Patterns,
        bounds: Bounds,
        walks: Walks,
        streaming: Streaming,
        writer: Writer,
        unit: VectorUnit,
    ) -> None:
        self._graph, self._uniformity, self._values, self._out = graph, uniformity, values, writer
        self._warp, self._patterns, self._bounds, self._walks, self._unit = writer.warp, patterns, bounds, walks, unit
        self._permutations = Permutations(writer, unit)
        self._streaming = streaming
        self._batches = Batches(values, patterns, bounds, writer)
        self._own_items: dict[tuple[str, object], tuple[Value, list[str]]] = {}
        """What this block has loaded from threads' own arrays, each with its array."""
        self.has_scattered = False

    def enter(self, node: FlowNode) -> None:
        self._own_items = {}
        self._batches.enter(node)

    def way(self, node: FlowNode, instruction: Instruction, check: Instruction | None = None) -> Way:
        """How it is expected to go."""
        address, size, is_load = self._patterns.of(instruction.args[0]), accessed(instruction), instruction.op == "load"
        if address.uniform:
            return "uniform"
        if is_load and address.form == ROWS and not (address.stride or address.subscript):
            return "broadcast"
        offsets, likely = self._patterns.offsets(address), self._patterns.likely(address)
        if address.pitch == size if address.form == ROWS else not offsets and likely == (size, self._warp.row):
            return "rows"
        if offsets and (self._permutations.is_close if is_load else self._permutations.stores_whole)(offsets, size):
            return "shuffled"
        strides = (size, 0) if is_load else (size,)
        if (
            likely
            and likely.stride in strides
            and self._bounds.has_indices(address)
            and address.scale <= (likely.stride or address.scale)
        ):
            return "segments"
        if likely and likely.stride == size and not offsets and likely.period >= _LONG_PERIOD:
            return "rows"
        if self._walks.of(node, instruction, check):
            return "walk"
        return "strided" if offsets else "scattered"

    def load(self, instruction: Instruction, check: Instruction | None) -> None:
        out, type, address = self._out, instruction.type, self._patterns.of(instruction.args[0])
        load, way = "load volatile" if instruction.flags else "load", self.way(self._values.node, instruction, check)
        self._note(way)
        key = type, (frozenset(address.whole.terms.items()), address.whole.constant)
        if key in self._own_items and not instruction.flags:
            parts = self._own_items[key][1]
        elif way == "uniform":
            constant = ", !invariant.load !{}" * bool(addresses.origin(address.whole, self._graph, "table"))
            parts = [out.get(f"{load} {type}, {self._patterns.pointers(address)[0]}, align 1{constant}")]
        elif way == "broadcast":
            rows = self._readable(instruction, check, address, [])
            parts = [out.get(f"{load} {type}, {row}, align 1") for row in rows]
            if self._uniformity[instruction.value].varying:
                parts = [out.join_rows(type, [out.splat(type, value, self._warp.row) for value in parts])]
        elif way == "rows" and (found := self._patterns.as_rows(address, accessed(instruction))):
            parts = [self._load_rows(instruction, check, self._from_first_running(found[0], check), found[1])]
        elif way == "segments":
            segments = self._segments(address)
            ways = (lambda: segments.load(type)), (lambda: self._load_slowly(instruction, check))
            parts = [out.either(segments.hold(check, True), *ways, out.wide(type))]
        elif way == "walk" and (walk := self._walks.of(self._values.node, instruction, check)):
            parts = [self._batches.load(instruction, check, walk)]
        elif way == "shuffled" or (way == "strided" and self._permutations.spells_out()):
            apart = self._from_first_running(self._patterns.with_offsets(address), check)
            parts = [self._load_shuffled(instruction, check, apart)]
        else:
            parts = [self._load_slowly(instruction, check)]
        if array := self._interleaved(address):
            self._own_items[key] = array, parts
        self._values.define(instruction.value, parts)

    def _note(self, way: Way) -> None:
        self.has_scattered |= way in ("strided", "scattered")

    def _interleaved(self, address: Address) -> Value | None:
        """Its array, if that is a thread's own and is reached in no other way."""
        array = addresses.origin(address.whole, self._graph, "private")
        return array if array and self._graph.definitions[array.text].args[2:] else None

    def _segments(self, address: Address) -> Segments:
        pitch, period = self._patterns.likely(address) or Guess()
        return Segments(address, Guess(pitch // address.scale, period), self._patterns, self._bounds, self._out)

    def _load_slowly(self, instruction: Instruction, check: Instruction | None) -> str:
        self._bounds.move("load", accessed(instruction), self._patterns.of(instruction.args[0]), check)
        return self._out.fetch(0, instruction.type)

    def _from_first_running(self, rows: Address, check: Instruction | None) -> Address:
        """In `if (t >= step) s[t - step]`, idle lanes are outside in the usual case. A slot has room for that."""
        is_row = self._warp.rows == 1 and 0 < rows.pitch * self._warp.row < SLOT_START and not rows.offsets
        if not (check and is_row and addresses.origin(rows.whole, self._graph, "shared") and self._may_be_partial()):
            return rows
        return self._patterns.rebased(rows)

    def _may_read(self, rows: Address, size: int, check: Instruction | None) -> str:
        """For all lanes."""
        direct, is_there = self._bounds.is_direct(rows, size, check)
        return direct if is_there else self._out.every([direct, self._out.all_running()])

    def _load_rows(
        self, instruction: Instruction, check: Instruction | None, rows: Address, conditions: list[str]
    ) -> str:
        out, type, row, size = self._out, instruction.type, self._warp.row, accessed(instruction)
        direct, is_there = self._bounds.is_direct(rows, size, check)
        if is_there or instruction.flags or size not in self._unit.masked_sizes or not self._may_be_partial():
            load = "load volatile" if instruction.flags else "load"
            pointers = self._readable(instruction, check, rows, conditions)
            return out.join_rows(type, [out.get(f"{load} <{row} x {type}>, {each}, align 1") for each in pointers])

        def masked() -> str:
            pointers = self._patterns.pointers(rows)
            places = enumerate(pointers * (self._warp.rows // len(pointers)))
            return out.join_rows(
                type, [out.load_some(type, row, each, out.running(n * row, row)) for n, each in places]
            )

        self._patterns.prefetch(rows)
        direct = out.every([*conditions, direct])
        return out.either(direct, masked, lambda: self._load_slowly(instruction, check), out.wide(type))

    def _readable(
        self, instruction: Instruction, check: Instruction | None, rows: Address, conditions: list[str]
    ) -> list[str]:
        """Where to read each row: the memory itself, or else a copy of what the running lanes want."""
        out, size, row, pointers = self._out, accessed(instruction), self._warp.row, self._patterns.pointers(rows)
        self._patterns.prefetch(rows)
        if (direct := out.every([*conditions, self._may_read(rows, size, check)])) == "true":
            return pointers
        before = out.label
        with out.unless(direct):
            spare = [
                out.get(f"getelementptr {instruction.type}, ptr %buffer0, i64 {row * n}") for n in range(len(pointers))
            ]
            keep = -row if not rows.pitch else -1 if len(pointers) == self._warp.rows else row - 1
            self._bounds.move("load", size, self._patterns.of(instruction.args[0]), check, keep)
            last = out.label
        pairs = zip(pointers, spare, strict=True)
        return ["ptr " + out.get(f"phi ptr [{real[4:]}, {before}], [{ours}, {last}]") for real, ours in pairs]

    def _load_shuffled(self, instruction: Instruction, check: Instruction | None, rows: Address) -> str:
        out, type, offsets = self._out, instruction.type, rows.lane_offsets(self._warp.row)
        skew = self._bounds.skew(rows, accessed(instruction), check)
        self._patterns.prefetch(rows)
        return out.either(
            self._may_read(rows, accessed(instruction), check),
            lambda: self._permutations.load(self._patterns.pointers(rows), offsets, type, skew),
            lambda: self._load_slowly(instruction, check),
            out.wide(type),
        )

    def leave(self, edge: Edge) -> None:
        """Ends the stores that the loops which it leaves have put off."""
        for loop in (loop for loop in edge.source.loops() if edge.target not in loop.nodes):
            for node in (node for node in self._graph.nodes if node.loop is loop):
                for store in (each for each in node.body if each.op == "store" and self.way(node, each) == "walk"):
                    if walk := self._walks.of(node, store):
                        self._batches.flush(store, walk)

    def store_record(self, instruction: Instruction) -> None:
        """Each lane writes all the members of one element."""
        out, (pointer, *members), row = self._out, instruction.args, self._warp.row
        address, type, count = self._patterns.of(pointer), members[0].type, len(members)
        vectors, size = [self._values.vector(value) for value in members], width(type) // 8

        def direct(how: str) -> None:
            lanes, padded = self._warp.width, 1 << (count - 1).bit_length()
            joined = out.join(type, lanes, [*vectors, *["poison"] * (padded - count)])
            for index, place in enumerate(self._patterns.pointers(address)):
                order = (member * lanes + index * row + lane for lane in range(row) for member in range(count))
                items = out.pick(type, padded * lanes, joined, "poison", order)
                out.do(f"store <{row * count} x {type}> {items}, {place}, {_ALIGNED.get(how, 'align 1')}")

        def indirect() -> None:
            for index, vector in enumerate(vectors):
                out.stash(0, type, vector)
                self._bounds.call(
                    f"store{size}", address._replace(fixed=address.fixed.plus(Sum({}, index * size))), None
                )

        out.either(
            out.every([self._bounds.is_direct(address, address.pitch, None)[0], out.all_running()]),
            lambda: self._stream_or(instruction, address, "whole", direct),
            indirect,
        )

    def store(self, instruction: Instruction, check: Instruction | None) -> None:
        out, size, address = self._out, accessed(instruction), self._patterns.of(instruction.args[0])
        value, way = instruction.args[1], self.way(self._values.node, instruction, check)
        self._note(way)
        array = self._interleaved(address)
        self._own_items = {key: known for key, known in self._own_items.items() if known[0] != array}
        if way == "uniform" and self._uniformity[value].uniform:
            store, pointer = "store volatile" if instruction.flags else "store", self._patterns.pointers(address)[0]
            out.do(f"{store} {value.type} {self._values.scalar(value)}, {pointer}, align 1")
            return
        vector = self._values.vector(value)

        def indirect() -> None:
            out.stash(0, value.type, vector)
            self._bounds.move("store", size, address, check)

        if way == "rows" and (found := self._patterns.as_rows(address, size)) and self._rows_differ(found[0]):
            rows, conditions = self._from_first_running(found[0], check), found[1]
            self._patterns.prefetch(rows)
            direct, is_there = self._bounds.is_direct(rows, size, check)
            how = self._how_to_store(instruction, rows, is_there)
            direct = out.every([*conditions, direct, *[out.all_running()] * (how == "whole")])
            out.either(
                direct,
                lambda: self._stream_or(
                    instruction, rows, how, functools.partial(self._store_rows, instruction, rows, vector)
                ),
                indirect,
            )
        elif way == "walk" and (walk := self._walks.of(self._values.node, instruction, check)):
            self._batches.store(instruction, check, walk, indirect)
        elif way == "segments":
            segments = self._segments(address)
            out.either(segments.hold(check, False), lambda: segments.store(value.type, vector), indirect)
        elif way == "shuffled" or (way == "strided" and address.pitch and self._permutations.spells_out()):
            rows = self._from_first_running(self._patterns.with_offsets(address), check)
            direct, offsets = self._bounds.is_direct(rows, size, check)[0], rows.lane_offsets(self._warp.row)
            is_whole = way == "shuffled" and self._rows_differ(rows)
            is_masked = is_whole and self._may_be_partial()

            def write() -> None:
                if is_whole:
                    self._permutations.store(self._patterns.pointers(rows), offsets, value.type, vector, is_masked)
                else:
                    self._permutations.store_each(self._patterns.pointers(rows), offsets, value.type, vector)

            out.either(direct if is_masked else out.every([direct, out.all_running()]), write, indirect)
        else:
            indirect()

    def _stream_or(self, store: Instruction, rows: Address, how: str, write: Callable[[str], None]) -> None:
        out, streams = self._out, "false"
        if self._unit.masked_sizes and not store.flags:  # x86 alone is known to gain.
            streams = self._streaming.condition(store, self._patterns.pointers(rows), rows.pitch * self._warp.row)
        out.either(
            "true" if streams == "false" else out.pure(f"xor i1 {streams}, true"),
            lambda: write(how),
            lambda: write("streamed"),
        )

    def _rows_differ(self, rows: Address) -> bool:
        return rows.by_row or self._warp.rows == 1

    def _how_to_store(self, instruction: Instruction, rows: Address, is_there: bool) -> str:
        """No other core writes between the items of a block's own memory, so the idle lanes' can be written back."""
        is_own = any(addresses.origin(rows.whole, self._graph, op) for op in ("shared", "private"))
        if self._bounds.is_private(rows):
            return "blended" if self._others_wait() else "regardless"
        if is_own and is_there and self._may_be_partial():
            return "blended"
        has_masks = accessed(instruction) in self._unit.masked_sizes and not instruction.flags
        return "masked" if has_masks and self._may_be_partial() else "whole"

    def _store_rows(self, instruction: Instruction, rows: Address, vector: str, how: str) -> None:
        out, row, type = self._out, self._warp.row, instruction.args[1].type
        whole, store = f"<{row} x {type}>", "store volatile" if instruction.flags else "store"
        if how == "masked" and self._unit.bytes < 64 and not self._warp.padding:  # AVX2's masked store is slow on AMD.
            usual, rare = (
                lambda way=way: self._store_rows(instruction, rows, vector, way) for way in ("whole", "some")
            )
            out.either(out.all_running(), usual, rare)
            return
        for index, pointer in enumerate(self._patterns.pointers(rows)):
            part = out.pick(type, self._warp.width, vector, "poison", range(index * row, index * row + row))
            if how in ("masked", "some"):
                out.store_some(type, row, part, pointer, out.running(index * row, row))
                continue
            if how == "blended":
                # LLVM would make a masked store if the load were not volatile, and loads wait for those.
                old = out.get(f"load volatile {whole}, {pointer}, align 1")
                part = out.get(f"select <{row} x i1> {out.running(index * row, row)}, {whole} {part}, {whole} {old}")
            out.do(f"{store} {whole} {part}, {pointer}, {_ALIGNED.get(how, 'align 1')}")

    def _others_wait(self) -> bool:
        """Whether there may be idle lanes that have not ended."""
        nodes = self._values.node, *(node for node in self._graph.nodes if node.barrier)
        return any(self._uniformity.waiting[node] for node in nodes)

    def _may_be_partial(self) -> bool:
        """Other than after a fault."""
        node, warp = self._values.node, self._warp
        leaves = (other for other in self._graph.nodes[: node.index] if self._uniformity.splits(other))
        return bool(self._uniformity.waiting[node] or warp.padding or warp.threads % warp.width) or any(
            edge.target is None for other in leaves for edge in other.targets
        )
