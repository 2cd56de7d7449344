"""The code of a walk: each pass uses one vector of a batch, and native/lanes/walks.h moves whole batches."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import NamedTuple

from nbgpu.engine import abi
from nbgpu.engine.ir import Instruction
from nbgpu.engine.lower.lanes.addresses import ARGUMENTS, SCATTERED, accessed
from nbgpu.engine.lower.lanes.bounds import Bounds
from nbgpu.engine.lower.lanes.flow import FlowNode
from nbgpu.engine.lower.lanes.patterns import Patterns
from nbgpu.engine.lower.lanes.values import Values
from nbgpu.engine.lower.lanes.walks import Walk
from nbgpu.engine.lower.lanes.writer import Writer
from nbgpu.engine.program import BASE_OFFSET, SIZE_OFFSET


class _Variables(NamedTuple):
    batch: str
    left: str
    """How many of its vectors are still to be used."""


class Batches:
    def __init__(self, values: Values, patterns: Patterns, bounds: Bounds, writer: Writer) -> None:
        self._values, self._patterns, self._bounds, self._out = values, patterns, bounds, writer
        self._variables: dict[Instruction, _Variables] = {}
        self._emptied: dict[FlowNode, list[str]] = {}

    def _of(self, access: Instruction, walk: Walk) -> _Variables:
        if access not in self._variables:
            size = ctypes.sizeof(abi.Batch)
            own = self._variables[access] = _Variables(
                self._out.variable(f"[{size} x i8]", size), self._out.variable("i64", 8)
            )
            for loop, variable in zip((walk.scope, walk.loop), own, strict=True):
                for edge in (edge for edge in loop.header.sources if edge.source is not loop.latch):
                    self._emptied.setdefault(edge.source, []).append(variable)
        return self._variables[access]

    def enter(self, node: FlowNode) -> None:
        """Empties those of the loops that it leads to, which have been written already."""
        for variable in self._emptied.get(node, ()):
            self._out.do(f"store i64 0, ptr {variable}")

    def load(self, load: Instruction, check: Instruction | None, walk: Walk) -> str:
        place = self._next("read_ahead", load, check, walk, self._are_apart(walk))
        return self._out.get(f"load {self._out.wide(load.type)}, ptr {place}, align 64")

    def store(self, store: Instruction, check: Instruction | None, walk: Walk, at_once: Callable[[], None]) -> None:
        out, value = self._out, store.args[1]

        def later() -> None:
            place = self._next("write_behind", store, check, walk, "true")
            out.do(f"store {out.wide(value.type)} {self._values.vector(value)}, ptr {place}, align 64")

        out.either(self._are_apart(walk), later, at_once)

    def flush(self, store: Instruction, walk: Walk) -> None:
        """On the way out of its loop."""
        out, (batch, left) = self._out, self._of(store, walk)
        given = f"ptr {batch}", f"i64 {out.mask}", f"i64 {out.warp.width}", f"i64 {out.get(f'load i64, ptr {left}')}"
        out.helper("void", f"flush{accessed(store)}", *given)

    def _next(self, action: str, access: Instruction, check: Instruction | None, walk: Walk, may_batch: str) -> str:
        """Where this pass has its vector."""
        out, size, (batch, count) = self._out, accessed(access), self._of(access, walk)
        depth = abi.BATCH_BYTES // size
        with out.unless(out.get(f"icmp ne i64 {out.get(f'load i64, ptr {count}')}, 0")):
            most = out.get(f"select i1 {out.every([may_batch, *self._unwrapped(walk, depth)])}, i64 {depth}, i64 1")
            address = self._patterns.of(access.args[0])._replace(form=SCATTERED)
            self._bounds.call(f"{action}{size}", address, check, -1, most, f"ptr {batch}")
            filled = out.get(f"getelementptr i8, ptr {batch}, i64 {abi.Batch.count.offset}")
            out.do(f"store i64 {out.get(f'load i64, ptr {filled}')}, ptr {count}")
        left = out.get(f"load i64, ptr {count}")
        out.do(f"store i64 {out.get(f'add i64 {left}, -1')}, ptr {count}")
        vectors = out.get(f"getelementptr i8, ptr {batch}, i64 {abi.Batch.vectors.offset}")
        number = out.get(f"sub i64 {depth}, {left}")
        return out.get(f"getelementptr [{size * out.warp.width} x i8], ptr {vectors}, i64 {number}")

    def _unwrapped(self, walk: Walk, depth: int) -> list[str]:
        out, conditions = self._out, []
        for index, signed, step in walk.counters:
            last = f"splat (i32 {(1 << 32 - signed) - 1 - step * depth})"
            wraps = out.pure(f"icmp {'s' if signed else 'u'}gt {out.wide('i32')} {self._values.vector(index)}, {last}")
            conditions.append(out.pure(f"icmp eq i64 {out.pure(f'and i64 {out.to_bits(wraps)}, {out.mask}')}, 0"))
        return conditions

    def _are_apart(self, walk: Walk) -> str:
        out, conditions = self._out, []
        for pair in walk.rivals:
            bases = [out.from_table(ARGUMENTS, offset + BASE_OFFSET) for offset in pair]
            for offset, base, other in zip(pair, bases, bases[::-1], strict=True):
                size = out.from_table(ARGUMENTS, offset + SIZE_OFFSET)
                conditions.append(out.pure(f"icmp uge i64 {out.pure(f'sub i64 {other}, {base}')}, {size}"))
        return out.every(conditions)
