"""Accesses in which each lane has an index of its own into one array."""

from __future__ import annotations

from nbgpu.engine.lower.lanes.addresses import INDEXED, Address
from nbgpu.engine.lower.lanes.patterns import Patterns
from nbgpu.engine.lower.lanes.values import Values
from nbgpu.engine.lower.lanes.writer import Writer

_FARTHEST = 1 << 30
"""With fewer items than this before and after the first address, a 32-bit sum cannot wrap back into the array."""


def suits(address: Address) -> bool:
    return address.form == INDEXED and address.scale & (address.scale - 1) == 0


class Gathers:
    def __init__(self, values: Values, patterns: Patterns, writer: Writer) -> None:
        self._values, self._patterns, self._out = values, patterns, writer

    def indices(self, address: Address) -> str:
        """As a vector of 32 bits each."""
        out, index = self._out, address.subscript
        assert index is not None
        vector = self._values.vector(index)
        if index.type == "i32":
            return vector
        return out.pure(f"{'sext' if address.signed else 'zext'} {out.wide(index.type)} {vector} to {out.wide('i32')}")

    def inside(self, address: Address, ahead: str, limit: str) -> str:
        """Whether all running lanes' offsets are below `limit`; index 0 has the offset `ahead`. A no may be wrong."""
        out, shift, type = self._out, address.scale.bit_length() - 1, self._out.wide("i32")
        first, rest = out.pure(f"ashr i64 {ahead}, {shift}"), out.pure(f"and i64 {ahead}, {address.scale - 1}")
        room = out.pure(f"call i64 @llvm.usub.sat(i64 {limit}, i64 {rest})")
        count = out.pure(f"lshr i64 {out.pure(f'add i64 {room}, {address.scale - 1}')}, {shift}")
        count = out.pure(f"call i64 @llvm.umin(i64 {count}, i64 {_FARTHEST})")
        is_near = out.pure(f"icmp ule i64 {out.pure(f'add i64 {first}, {_FARTHEST}')}, {2 * _FARTHEST}")
        count = out.pure(f"select i1 {is_near}, i64 {count}, i64 0")
        start, end = (out.splat("i32", out.pure(f"trunc i64 {value} to i32")) for value in (first, count))
        indices = self.indices(address)
        items = out.pure(f"add {type} {indices}, {start}")
        if not address.signed:
            items = out.pure(f"or {type} {items}, {out.pure(f'and {type} {indices}, splat (i32 {-(1 << 31)})')}")
        outside = out.to_bits(out.pure(f"icmp uge {type} {items}, {end}"))
        return out.pure(f"icmp eq i64 {out.pure(f'and i64 {outside}, {out.mask}')}, 0")

    def _pointer(self, address: Address, start: str, index: str) -> str:
        out = self._out
        wide = out.get(f"{'sext' if address.signed else 'zext'} i32 {index} to i64")
        return out.get(
            f"getelementptr [{address.scale} x i8], ptr {out.pure(f'inttoptr i64 {start} to ptr')}, i64 {wide}"
        )

    def load(self, address: Address, type: str) -> str:
        """Eight lanes at a time, as far as any run. Idle ones read what the first running one does."""
        out, indices = self._out, self.indices(address)
        start = self._patterns.bases(address.fixed)[0]
        out.stash(1, "i32", indices)
        with out.unless(out.all_running()):
            lane = out.get(f"call i64 @llvm.cttz(i64 {out.mask}, i1 true)")
            first = out.get(f"load i32, ptr {out.get(f'getelementptr i32, ptr %buffer1, i64 {lane}')}")
            out.stash(1, "i32", out.fill_idle("i32", indices, first))
        before, loop, after, following = out.label, out.name(), out.name(), out.name()
        out.jump(loop)
        with out.aside():
            out.start(loop)
            lane, eight, items = out.get(f"phi i64 [0, {before}], [{following}, {loop}]"), f"<8 x {type}>", "poison"
            given = out.get(f"getelementptr i32, ptr %buffer1, i64 {lane}")
            for number in range(8):  # Volatile, or LLVM would take a vector of them apart again.
                index = out.get(f"load volatile i32, ptr {out.get(f'getelementptr i32, ptr {given}, i64 {number}')}")
                element = out.get(f"load {type}, ptr {self._pointer(address, start, index)}, align 1")
                items = out.get(f"insertelement {eight} {items}, {type} {element}, i32 {number}")
            out.do(f"store {eight} {items}, ptr {out.get(f'getelementptr {type}, ptr %buffer0, i64 {lane}')}, align 1")
            out.do(f"{following} = add nuw nsw i64 {lane}, 8")
            rest = out.get(f"lshr i64 {out.mask}, {lane}")
            out.branch(out.get(f"icmp ugt i64 {rest}, 255"), loop, after)
        out.start(after)
        return out.fetch(0, type)

    def store(self, address: Address, type: str, vector: str) -> None:
        """In order, so the highest lane wins an address, as the last thread would."""
        out = self._out
        start = self._patterns.bases(address.fixed)[0]
        out.stash(1, "i32", self.indices(address))
        out.stash(0, type, vector)
        with out.each_lane() as lane:
            index = out.get(f"load i32, ptr {out.get(f'getelementptr i32, ptr %buffer1, i64 {lane}')}")
            element = out.get(f"load {type}, ptr {out.get(f'getelementptr {type}, ptr %buffer0, i64 {lane}')}")
            out.do(f"store {type} {element}, ptr {self._pointer(address, start, index)}, align 1")
