"""The checks of a warp's accesses, and the calls of native/lanes/access.h, which does whatever is not inline."""

from __future__ import annotations

from typing import Literal

from nbgpu.engine import abi, ir
from nbgpu.engine.ir import Instruction, Value
from nbgpu.engine.lower.lanes import addresses
from nbgpu.engine.lower.lanes.addresses import INDEXED, ROWS, Address, accessed
from nbgpu.engine.lower.lanes.flow import FlowGraph
from nbgpu.engine.lower.lanes.patterns import Patterns
from nbgpu.engine.lower.lanes.ranges import Ranges, Sum
from nbgpu.engine.lower.lanes.scalarize import number
from nbgpu.engine.lower.lanes.uniformity import Uniformity
from nbgpu.engine.lower.lanes.values import Values
from nbgpu.engine.lower.lanes.writer import Writer
from nbgpu.engine.program import SLOT_START

_MOST_GATHERS = 10
_FARTHEST = 1 << 30
"""With fewer items than this before and after the first address, a 32-bit sum cannot wrap back into the array."""


class Bounds:
    """A check's arguments are the address, the base, the length, the size, the array, the kind and the place."""

    def __init__(
        self,
        graph: FlowGraph,
        ranges: Ranges,
        uniformity: Uniformity,
        values: Values,
        patterns: Patterns,
        writer: Writer,
    ) -> None:
        self._graph, self._ranges, self._uniformity, self._values, self._out = graph, ranges, uniformity, values, writer
        self._warp, self._patterns = writer.warp, patterns
        self._gathers = 0
        self._checked: list[tuple[Sum, int, str]] = []
        """The ranges checked in this block, each with the condition that it is inside for all lanes."""

    def enter(self) -> None:
        self._checked = []

    def cannot_fail(self, check: Instruction) -> bool:
        low, high = self._ranges.of_sum(self._offset(check))
        length = number(check.args[2])
        return length == 0 or (length is not None and low >= 0 and high + length <= self._ranges.of(check.args[3])[0])

    def goes_with(self, check: Instruction, instruction: Instruction) -> bool:
        """Whether one test will do for a check and the access that follows it."""
        return (
            instruction.op in ("load", "store")
            and self._is_plain(check)
            and number(check.args[2]) == accessed(instruction)
            and self._ranges.sum(check.args[0]) == self._ranges.sum(instruction.args[0])
            and not self._patterns.of(instruction.args[0]).uniform
        )

    def check(self, check: Instruction) -> None:
        out, values = self._out, self._values
        if not self._is_plain(check):
            self._check_each(check)
        elif (address := self._patterns.of(check.args[0])).uniform:
            with out.unless(self._inside(check, address)):
                offset = self._patterns.bases(self._offset(check))[0]
                self._report(out.mask, [offset, *map(values.scalar, check.args[2:5])], 0, check)
        elif self._patterns.offsets(address):
            rows = self._patterns.with_offsets(address)
            with out.unless(self._inside(check, rows)):
                self.call("check", address, check)
        elif self.has_indices(address):
            with out.unless(self.all_inside(check, address)):
                self.call("check", address, check)
        else:
            self.call("check", address, check)

    def fail(self, instruction: Instruction) -> None:
        """The arguments are the condition, and then as a check's but for the base."""
        out, values = self._out, self._values
        failing = out.pure(f"and i64 {out.mask}, {values.bits(instruction.args[0])}")
        with out.unless(out.get(f"icmp eq i64 {failing}, 0")):
            self._report(failing, *self._details(instruction.args[1:5]), instruction)

    def _limit(self, check: Instruction, span: int) -> str:
        """The first offset at which an access, and `span` more bytes, would not fit."""
        size, length = self._values.scalar(check.args[3]), int(check.args[2].text)
        return self._out.pure(f"call i64 @llvm.usub.sat(i64 {size}, i64 {span + length - 1})")

    def _offset(self, check: Instruction) -> Sum:
        return self._ranges.sum(check.args[0]).plus(self._ranges.sum(check.args[1]), -1)

    def _is_plain(self, check: Instruction) -> bool:
        """One array and one length for the whole warp."""
        same = self._is_uniform(self._ranges.sum(check.args[1])) and self._is_uniform(
            Sum(dict.fromkeys(check.args[3:5], 1))
        )
        return same and 0 < (number(check.args[2]) or 0) < 1 << 32

    def _is_exact(self, address: Address) -> bool:
        """Whether its rows hold for the lanes that are not running too."""
        return bool(address.offsets) or addresses.classify(address.whole, self._graph, self._uniformity).form == ROWS

    def is_private(self, address: Address) -> bool:
        """The same place in each lane's copy of a variable."""
        array = addresses.origin(address.whole, self._graph, "private")
        return array is not None and all(
            self._uniformity[term].uniform for term in address.whole.terms if term != array
        )

    def _inside(self, check: Instruction, address: Address) -> str:
        """Whether every lane's access is where its row says, and inside the array."""
        out, length = self._out, int(check.args[2].text)
        offset = address._replace(fixed=address.fixed.plus(self._ranges.sum(check.args[1]), -1))
        if address.running:
            start, limit = self._patterns.starts(offset)[0], self._limit(check, 0)
            ends = (
                out.pure(f"add i64 {start}, {out.pure(f'mul i64 {lane}, {address.pitch}')}") for lane in address.running
            )
            return out.every(
                [*(out.pure(f"icmp ult i64 {end}, {limit}") for end in ends), *self._patterns.unwrapped(address)]
            )
        least, most = min(lanes := address.lane_offsets(self._warp.row)), max(lanes)
        limit = self._limit(check, most - least)
        lows = [out.pure(f"add i64 {start}, {least}") if least else start for start in self._patterns.starts(offset)]
        if address.subscript and min(address.step, address.scale) > 0 and self._is_uniform(offset.fixed):
            limit, unwrapped = self._before_wrapping(offset, limit), []
        else:
            unwrapped = self._patterns.unwrapped(address)
        inside = out.every([*(out.pure(f"icmp ult i64 {low}, {limit}") for low in lows), *unwrapped])
        if self._is_exact(address):
            self._checked.append((address.whole, length, inside))
        return inside

    def _is_uniform(self, total: Sum) -> bool:
        return all(self._uniformity[term].uniform for term in total.terms)

    def _before_wrapping(self, offset: Address, limit: str) -> str:
        """Lowers the limit to where the subscript would wrap, so that one comparison does for both."""
        out, indices = self._out, (1 << 32 - offset.signed) - offset.step * (self._warp.row - 1)
        end = out.pure(f"add i64 {self._patterns.bases(offset.fixed)[0]}, {indices * offset.scale}")
        return out.pure(f"call i64 @llvm.umin(i64 {limit}, i64 {out.pure(f'call i64 @llvm.smax(i64 {end}, i64 0)')})")

    def skew(self, address: Address, size: int, check: Instruction | None) -> int | None:
        """How far into its record an access is, if whole vectors may be read from the row's first record on."""
        if addresses.origin(address.whole, self._graph, "shared"):
            return address.whole.constant
        found = None if check or address.offsets else self._covering(address, size)
        return address.whole.constant - found[0].constant if found and found[1] == address.pitch else None

    def _covering(self, address: Address, size: int) -> tuple[Sum, int, str] | None:
        """The latest check in this block that has the access in its range."""
        for checked, length, condition in reversed(self._checked):
            if checked.terms == address.whole.terms and 0 <= address.whole.constant - checked.constant <= length - size:
                return checked, length, condition
        return None

    def is_direct(self, address: Address, size: int, check: Instruction | None) -> tuple[str, bool]:
        """When the running lanes may go straight to their rows, and whether idle ones may then read theirs."""
        inside = self._inside(check, address) if check else ""
        if not check and (found := self._covering(address, size)):
            inside = found[2]
        if (
            not check
            and self._is_exact(address)
            and (variable := addresses.origin(address.whole, self._graph, "shared"))
        ):
            low, high = self._ranges.of_sum(address.whole.plus(Sum({variable: 1}), -1))
            inside = "true" if low >= -SLOT_START and high < SLOT_START else inside
        if not check and self.is_private(address):
            inside = "true"
        unwrapped = self._patterns.unwrapped(address) if inside in ("", "true") else []
        return self._out.every([inside or "true", *unwrapped]), bool(inside)

    def move(
        self, action: Literal["load", "store"], size: int, address: Address, check: Instruction | None, keep: int = -1
    ) -> None:
        """By a helper, with the values in the first buffer. The first few gathers have their checks inline."""
        out, is_gather = self._out, address.form == INDEXED and address.scale == size and keep == -1
        self._gathers += is_gather

        def checked() -> None:
            out.stash(1, "i32", self.indices(address))
            given = "ptr %team", f"i64 {self._patterns.bases(address.fixed)[0]}", f"i64 {out.mask}"
            out.helper("void", f"{'gather' if action == 'load' else 'scatter'}{size}", *given)

        is_inside = self.all_inside(check, address) if is_gather and self._gathers <= _MOST_GATHERS else "false"
        out.either(is_inside, checked, lambda: self.call(f"{action}{size}", address, check, keep))

    def call(
        self, action: str, address: Address, check: Instruction | None, keep: int = -1, start: str = "0", *more: str
    ) -> None:
        """A load leaves each lane's value in the first buffer, at the lane's number masked by `keep`."""
        out, values = self._out, self._values
        if address.form == ROWS:
            words = self._patterns.bases(address.fixed, each=True)
            if address.subscript:
                words += [out.pure(f"sext i32 {base} to i64") for base in values.rows(address.subscript, each=True)]
            for place, word in enumerate(words):
                out.do(f"store i64 {word}, ptr {out.pure(f'getelementptr i64, ptr %buffer1, i64 {place}')}")
        elif address.form == INDEXED:
            start = self._patterns.bases(address.fixed)[0]
            out.stash(1, "i32", self.indices(address))
        else:
            out.stash(1, "i64", self._patterns.spread(address.whole))
        _, base, length, size, array, kind, where = check.args if check else [ir.i64(0)] * 7
        fields = abi.AccessSite(
            form=address.form,
            stride=address.stride,
            scale=address.scale,
            step=address.step,
            is_signed=address.signed,
            keep=keep,
            width=self._warp.width,
            row=self._warp.row,
            length=int(length.text),
            kind=int(kind.text),
            where=int(where.text),
        )
        site = out.constant(memoryview(bytes(fields)).cast("q").tolist())
        bounds = (f"i64 {values.scalar(value)}" for value in (base, size))
        if check:
            out.do(f"store i64 {values.scalar(array)}, ptr %array")
        left = out.helper("i64", action, "ptr %team", f"ptr {site}", f"i64 {out.mask}", f"i64 {start}", *bounds, *more)
        if check:
            out.keep_lanes(left)

    def _check_each(self, check: Instruction) -> None:
        """Lanes may be in different arrays, or move different amounts."""
        out, type = self._out, self._out.wide("i64")
        offset, (length, size) = self._patterns.spread(self._offset(check)), map(self._values.vector, check.args[2:4])
        last = out.pure(f"add {type} {length}, splat (i64 -1)")
        limit = out.pure(f"call {type} @llvm.usub.sat({type} {size}, {type} {last})")
        outside, moves = (
            out.pure(f"icmp uge {type} {offset}, {limit}"),
            out.pure(f"icmp ne {type} {length}, zeroinitializer"),
        )
        wrong = out.to_bits(out.pure(f"and {out.wide('i1')} {outside}, {moves}"))
        failing = out.pure(f"and i64 {out.mask}, {wrong}")
        with out.unless(out.get(f"icmp eq i64 {failing}, 0")):
            details, varied = self._details([ir.i64(0), *check.args[2:5]])
            out.stash(0, "i64", offset)
            self._report(failing, details, varied | 1, check)

    def _details(self, args: list[Value]) -> tuple[list[str], int]:
        """Those that are the same in all lanes, and a bit for each that is in a buffer instead."""
        varied = {
            place: self._values.vector(value) for place, value in enumerate(args) if not self._uniformity[value].uniform
        }
        for place, vector in varied.items():
            self._out.stash(place, "i64", vector)
        scalars = ["0" if place in varied else self._values.scalar(value) for place, value in enumerate(args)]
        return scalars, sum(1 << place for place in varied)

    def _report(self, failing: str, details: list[str], varied: int, instruction: Instruction) -> None:
        out = self._out
        args = [failing, *details, str(varied), *(value.text for value in instruction.args[-2:])]
        out.helper("void", "fail", "ptr %team", *(f"i64 {word}" for word in args), attributes="cold")
        out.keep_lanes(out.get(f"xor i64 {out.mask}, {failing}"))

    def indices(self, address: Address) -> str:
        """As a vector of 32 bits each."""
        out, index = self._out, address.subscript
        assert index is not None
        vector = out.pure(f"freeze {out.wide(index.type)} {self._values.vector(index)}")
        if index.type == "i32":
            return vector
        return out.pure(f"{'sext' if address.signed else 'zext'} {out.wide(index.type)} {vector} to {out.wide('i32')}")

    @staticmethod
    def has_indices(address: Address) -> bool:
        return address.form == INDEXED and address.scale & (address.scale - 1) == 0

    def all_inside(self, check: Instruction | None, address: Address, lanes: str = "") -> str:
        """Of those lanes, or the running ones. Their indices are then right as signed numbers. A no may be wrong."""
        if check is None:
            out, type = self._out, self._out.wide("i32")
            sizes = self.indices(address)
            sizes = out.pure(f"add {type} {sizes}, splat (i32 {_FARTHEST})") if address.signed else sizes
            far = out.to_bits(out.pure(f"icmp slt {type} {sizes}, zeroinitializer"))
            return out.pure(f"icmp eq i64 {out.pure(f'and i64 {far}, {out.mask}')}, 0")
        ahead = self._patterns.bases(address.fixed.plus(self._ranges.sum(check.args[1]), -1))[0]
        limit = self._limit(check, 0)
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
        return out.pure(f"icmp eq i64 {out.pure(f'and i64 {outside}, {lanes or out.mask}')}, 0")
