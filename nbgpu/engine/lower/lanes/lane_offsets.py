"""Integers that are a base for each row plus a constant for each lane, though with no one stride: `t / 8`, `t ^ 1`."""

from __future__ import annotations

import operator
from typing import NamedTuple

from nbgpu.engine.ir import Instruction, Value
from nbgpu.engine.lower.lanes.flow import FlowGraph
from nbgpu.engine.lower.lanes.ranges import Ranges, factor
from nbgpu.engine.lower.lanes.scalarize import number, width
from nbgpu.engine.lower.lanes.uniformity import Uniformity, trailing_zeros

_BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_FARTHEST = 1 << 24


class Offsets(NamedTuple):
    """Each lane's value is its offset plus the row's base, wrapped around."""

    of_lanes: tuple[int, ...]
    zeros: int
    """How many of the base's low bits are zero."""

    def within(self, zeros: int) -> tuple[int, ...] | None:
        """The lanes' low bits, if they have all the higher ones in common."""
        if zeros > self.zeros or len({offset >> zeros for offset in self.of_lanes}) > 1:
            return None
        return tuple(offset % (1 << zeros) for offset in self.of_lanes)


class LaneOffsets:
    def __init__(self, graph: FlowGraph, ranges: Ranges, uniformity: Uniformity, row: int) -> None:
        self._graph, self._ranges, self._uniformity, self._row = graph, ranges, uniformity, row
        self._known: dict[Value, Offsets | None] = {}

    def __getitem__(self, value: Value) -> tuple[int, ...] | None:
        """From the row's first lane."""
        if (found := self._of(value)) is None:
            return None
        offsets = tuple(offset - found.of_lanes[0] for offset in found.of_lanes)
        return offsets if max(map(abs, offsets)) < _FARTHEST else None

    def _of(self, value: Value) -> Offsets | None:
        if (constant := number(value)) is not None:
            return Offsets((constant,) * self._row, 64)
        if value not in self._known:
            shape, instruction = self._uniformity[value], self._graph.definitions.get(value.text)
            found = self._work_out(instruction) if instruction and not shape.uniform else None
            if found is None and shape.stride is not None:
                found = Offsets(tuple(lane * shape.stride for lane in range(self._row)), shape.zeros)
            self._known[value] = found
        return self._known[value]

    def _work_out(self, instruction: Instruction) -> Offsets | None:
        op = instruction.op
        if op not in ("add", "sub", "mul", "shl", "lshr", "ashr", "trunc", "sext", "zext", *_BITWISE):
            return None
        first, second, bits = (
            self._of(instruction.args[0]),
            self._of(instruction.args[-1]),
            width(instruction.args[0].type),
        )
        if first is None or second is None or bits < 8:
            return None
        if op in ("add", "sub"):
            return Offsets(
                tuple(map(getattr(operator, op), first.of_lanes, second.of_lanes)), min(first.zeros, second.zeros)
            )
        if (times := factor(instruction)) is not None:
            return Offsets(
                tuple(offset * times for offset in first.of_lanes), min(first.zeros + trailing_zeros(times), 64)
            )
        if op == "trunc":
            return first
        zeros = min(first.zeros, second.zeros, bits - 1)
        low, other = first.within(zeros), second.within(zeros)
        if op in ("sext", "zext"):
            known = self._ranges.known(instruction.args[0])
            is_exact = known and (op == "sext" or known[0] >= 0) and known[1] - known[0] + _FARTHEST < 1 << bits
            if low is None and is_exact and self[instruction.args[0]]:
                return first._replace(zeros=zeros)
            return Offsets(low, zeros) if low else None
        if low is None or other is None:
            return None
        if op in _BITWISE:
            return Offsets(tuple(map(_BITWISE[op], low, other)), zeros)
        shift = number(instruction.args[1])
        if op not in ("lshr", "ashr") or shift is None or not 0 <= shift < bits:
            return None
        return Offsets(tuple(offset >> shift for offset in low), max(zeros - shift, 0))
