"""Loads, stores and their checks. The common case is inline, and native/lanes/access.h does every other."""

from __future__ import annotations

from nbgpu.engine import abi, ir
from nbgpu.engine.ir import Instruction, Value
from nbgpu.engine.lower.lanes import addresses, gathers
from nbgpu.engine.lower.lanes.addresses import INDEXED, ROWS, Address
from nbgpu.engine.lower.lanes.flow import FlowGraph
from nbgpu.engine.lower.lanes.patterns import Patterns
from nbgpu.engine.lower.lanes.ranges import Ranges, Sum
from nbgpu.engine.lower.lanes.scalarize import number, width
from nbgpu.engine.lower.lanes.uniformity import Uniformity
from nbgpu.engine.lower.lanes.values import Values
from nbgpu.engine.lower.lanes.writer import Writer
from nbgpu.engine.program import SLOT_START

_MOST_SPELLED_OUT = 8
_MOST_GATHERS = 12


def accessed(instruction: Instruction) -> int:
    return width(instruction.type if instruction.op == "load" else instruction.args[1].type) // 8


def _is_interleaved(address: Address, size: int) -> bool:
    return address.form == ROWS and address.pitch in (2 * size, 3 * size, 4 * size)


class VectorMemory:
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
        self._gathers = gathers.Gathers(values, patterns, writer)
        self._spelled_out = self._gathered = 0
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
        elif address.form == ROWS:
            with out.unless(out.every([self._inside(check, address), *self._patterns.unwrapped(address)])):
                self._call("check", address, check)
        elif gathers.suits(address):
            with out.unless(self._all_inside(check, address)):
                self._call("check", address, check)
        else:
            self._call("check", address, check)

    def fail(self, instruction: Instruction) -> None:
        """The arguments are the condition, and then as a check's but for the base."""
        out, values = self._out, self._values
        failing = out.pure(f"and i64 {out.mask}, {values.bits(instruction.args[0])}")
        with out.unless(out.get(f"icmp eq i64 {failing}, 0")):
            self._report(failing, *self._details(instruction.args[1:5]), instruction)

    def load(self, instruction: Instruction, check: Instruction | None) -> None:
        out, type, size, address = (
            self._out,
            instruction.type,
            accessed(instruction),
            self._patterns.of(instruction.args[0]),
        )
        load = "load volatile" if instruction.flags else "load"
        if address.uniform:
            constant = ", !invariant.load !{}" * bool(addresses.origin(address.whole, self._graph, "table"))
            parts = [out.get(f"{load} {type}, {self._patterns.pointers(address)[0]}, align 1{constant}")]
        elif address.form == ROWS and not (address.stride or address.subscript):
            parts = [
                out.get(f"{load} {type}, {row}, align 1") for row in self._readable(instruction, check, address, [])
            ]
            if self._uniformity[instruction.value].varying:
                parts = [out.join_rows(type, [out.splat(type, value, self._warp.row) for value in parts])]
        elif found := self._patterns.as_rows(address, size):
            pointers = self._readable(instruction, check, *found)
            parts = [
                out.join_rows(
                    type, [out.get(f"{load} <{self._warp.row} x {type}>, {row}, align 1") for row in pointers]
                )
            ]
        elif _is_interleaved(address, size) or self._takes_apart(address):
            parts = [self._load_strided(instruction, check, address)]
        elif self._gathers_inline(address):
            direct, indirect = (
                (lambda: self._gathers.load(address, type)),
                (lambda: self._load_slowly(instruction, check)),
            )
            parts = [out.either(self._all_inside(check, address), direct, indirect, out.wide(type))]
        else:
            parts = [self._load_slowly(instruction, check)]
        self._values.define(instruction.value, parts)

    def _load_slowly(self, instruction: Instruction, check: Instruction | None) -> str:
        self._call(f"load{accessed(instruction)}", self._patterns.of(instruction.args[0]), check)
        return self._out.fetch(0, instruction.type)

    def _gathers_inline(self, address: Address) -> bool:
        self._gathered += gathers.suits(address)
        return gathers.suits(address) and self._gathered <= _MOST_GATHERS

    def _all_inside(self, check: Instruction | None, address: Address) -> str:
        if check is None:
            return "true"
        ahead = self._patterns.bases(address.fixed.plus(self._ranges.sum(check.args[1]), -1))[0]
        return self._gathers.inside(address, ahead, self._limit(check, 0))

    def _limit(self, check: Instruction, span: int) -> str:
        """The first offset at which an access, and `span` more bytes, would not fit."""
        size, length = self._values.scalar(check.args[3]), int(check.args[2].text)
        return self._out.pure(f"call i64 @llvm.usub.sat(i64 {size}, i64 {span + length - 1})")

    def _readable(
        self, instruction: Instruction, check: Instruction | None, rows: Address, conditions: list[str]
    ) -> list[str]:
        """Where to read each row: the memory itself, or else a copy of what the running lanes want."""
        out, size, row, pointers = self._out, accessed(instruction), self._warp.row, self._patterns.pointers(rows)
        self._patterns.prefetch(rows)
        if (direct := out.every([*conditions, self._is_direct(rows, size, check, False)])) == "true":
            return pointers
        before = out.label
        with out.unless(direct):
            spare = [
                out.get(f"getelementptr {instruction.type}, ptr %buffer0, i64 {row * n}") for n in range(len(pointers))
            ]
            keep = -row if not rows.pitch else -1 if len(pointers) == self._warp.rows else row - 1
            self._call(f"load{size}", self._patterns.of(instruction.args[0]), check, keep)
            last = out.label
        pairs = zip(pointers, spare, strict=True)
        return ["ptr " + out.get(f"phi ptr [{real[4:]}, {before}], [{ours}, {last}]") for real, ours in pairs]

    def _takes_apart(self, address: Address) -> bool:
        """Whether to spell out an access with gaps, lane by lane. That is quick to run and slow to compile."""
        self._spelled_out += address.form == ROWS
        return address.form == ROWS and self._spelled_out <= _MOST_SPELLED_OUT

    def _lane_pointers(self, address: Address) -> list[str]:
        rows = self._patterns.pointers(address)
        offsets = [lane * address.pitch for lane in range(self._warp.row)]
        return [
            self._out.pure(f"getelementptr i8, {row}, i64 {offset}")
            for row in rows * (self._warp.rows // len(rows))
            for offset in offsets
        ]

    def _load_strided(self, instruction: Instruction, check: Instruction | None, address: Address) -> str:
        out, type, size = self._out, instruction.type, accessed(instruction)

        def direct() -> str:
            if _is_interleaved(address, size):
                return out.join_rows(
                    type, [self._sift(row, type, address.pitch // size) for row in self._patterns.pointers(address)]
                )
            vector = "poison"
            for lane, pointer in enumerate(self._lane_pointers(address)):
                value = out.get(f"load {type}, ptr {pointer}, align 1")
                vector = out.get(f"insertelement {out.wide(type)} {vector}, {type} {value}, i32 {lane}")
            return vector

        is_direct = self._is_direct(address, size, check, False)
        return out.either(is_direct, direct, lambda: self._load_slowly(instruction, check), out.wide(type))

    def _sift(self, pointer: str, type: str, every: int) -> str:
        """A row of items with a few others between them, read in two halves that stop at the last one."""
        out, row = self._out, self._warp.row
        half = row * every // 2
        second = out.pure(f"getelementptr {type}, {pointer}, i64 {half - every + 1}")
        halves = [out.get(f"load <{half} x {type}>, {place}, align 1") for place in (pointer, f"ptr {second}")]
        return out.pick(
            type, half, halves[0], halves[1], (lane * every + (every - 1) * (2 * lane >= row) for lane in range(row))
        )

    def store_record(self, instruction: Instruction) -> None:
        """Each lane writes all the members of one element."""
        out, (pointer, *members), row = self._out, instruction.args, self._warp.row
        address, type, count = self._patterns.of(pointer), members[0].type, len(members)
        vectors, size = [self._values.vector(value) for value in members], width(type) // 8

        def direct() -> None:
            lanes, (first, second, *rest) = self._warp.width, vectors
            third, fourth = [*rest, "poison", "poison"][:2]
            pairs = [out.pick(type, lanes, *pair, range(2 * lanes)) for pair in ((first, second), (third, fourth))]
            for index, place in enumerate(self._patterns.pointers(address)):
                order = (member * lanes + index * row + lane for lane in range(row) for member in range(count))
                items = out.pick(type, 2 * lanes, pairs[0], pairs[1], order)
                out.do(f"store <{row * count} x {type}> {items}, {place}, align 1")

        def indirect() -> None:
            for index, vector in enumerate(vectors):
                out.stash(0, type, vector)
                self._call(f"store{size}", address._replace(fixed=address.fixed.plus(Sum({}, index * size))), None)

        out.either(self._is_direct(address, address.pitch, None, True), direct, indirect)

    def store(self, instruction: Instruction, check: Instruction | None) -> None:
        out, values, size, address = (
            self._out,
            self._values,
            accessed(instruction),
            self._patterns.of(instruction.args[0]),
        )
        (type, _), store, row = (
            (value := instruction.args[1]),
            "store volatile" if instruction.flags else "store",
            self._warp.row,
        )
        if address.uniform and self._uniformity[value].uniform:
            out.do(f"{store} {type} {values.scalar(value)}, {self._patterns.pointers(address)[0]}, align 1")
            return
        vector, found = values.vector(value), self._patterns.as_rows(address, size)

        def indirect() -> None:
            out.stash(0, type, vector)
            self._call(f"store{size}", address, check)

        def by_lanes() -> None:
            for lane, pointer in enumerate(self._lane_pointers(address)):
                one = out.get(f"extractelement {out.wide(type)} {vector}, i32 {lane}")
                out.do(f"store {type} {one}, ptr {pointer}, align 1")

        def by_rows(rows: Address, blended: bool) -> None:
            whole = f"<{row} x {type}>"
            for index, pointer in enumerate(self._patterns.pointers(rows)):
                lanes = range(index * row, index * row + row)
                part = out.pick(type, self._warp.width, vector, "poison", lanes)
                if blended:  # LLVM would make a slow masked store if the load were not volatile.
                    running = out.pick("i1", self._warp.width, out.from_bits(out.mask), "poison", lanes)
                    old = out.get(f"load volatile {whole}, {pointer}, align 1")
                    part = out.get(f"select <{row} x i1> {running}, {whole} {part}, {whole} {old}")
                out.do(f"{store} {whole} {part}, {pointer}, align 1")

        if found and (found[0].by_row or self._warp.rows == 1):
            rows, conditions = found
            self._patterns.prefetch(rows)
            # No other core writes between these items, so the idle lanes' can be written back as they are.
            is_own = any(addresses.origin(rows.whole, self._graph, op) for op in ("shared", "private"))
            blended = is_own and (self._may_be_partial() or self._is_private(rows))
            direct = out.every([*conditions, self._is_direct(rows, size, check, not blended)])
            out.either(direct, lambda: by_rows(rows, blended), indirect)
        elif address.pitch and self._takes_apart(address):
            out.either(self._is_direct(address, size, check, True), by_lanes, indirect)
        elif self._gathers_inline(address):
            out.either(self._all_inside(check, address), lambda: self._gathers.store(address, type, vector), indirect)
        else:
            indirect()

    def _may_be_partial(self) -> bool:
        return bool(self._uniformity.waiting[self._values.node])

    def _offset(self, check: Instruction) -> Sum:
        return self._ranges.sum(check.args[0]).plus(self._ranges.sum(check.args[1]), -1)

    def _is_plain(self, check: Instruction) -> bool:
        """One array and one length for the whole warp."""
        same = all(
            self._uniformity[value].uniform for value in (*self._ranges.sum(check.args[1]).terms, *check.args[3:5])
        )
        return same and 0 < (number(check.args[2]) or 0) < 1 << 32

    def _is_exact(self, address: Address) -> bool:
        """Whether its rows hold for the lanes that are not running too."""
        return addresses.classify(address.whole, self._graph, self._uniformity).form == ROWS

    def _is_private(self, address: Address) -> bool:
        """The same place in each lane's copy of a variable."""
        array = addresses.origin(address.whole, self._graph, "private")
        return array is not None and all(
            self._uniformity[term].uniform for term in address.whole.terms if term != array
        )

    def _inside(self, check: Instruction, address: Address) -> str:
        """Whether every lane's access is inside the array, unless an index wraps."""
        out, length = self._out, int(check.args[2].text)
        offset = address._replace(fixed=address.fixed.plus(self._ranges.sum(check.args[1]), -1))
        span = offset.pitch * (self._warp.row - 1)
        limit = self._limit(check, abs(span))
        lows = [out.pure(f"add i64 {start}, {span}") if span < 0 else start for start in self._patterns.starts(offset)]
        inside = out.every(out.pure(f"icmp ult i64 {low}, {limit}") for low in lows)
        if self._is_exact(address):
            self._checked.append((address.whole, length, inside))
        return inside

    def _is_direct(self, address: Address, size: int, check: Instruction | None, writes: bool) -> str:
        """When whole rows may be moved. Lanes that are not running may read, if the memory is there."""
        inside = self._inside(check, address) if check else ""
        for checked, length, condition in () if check else self._checked:
            if checked.terms == address.whole.terms and 0 <= address.whole.constant - checked.constant <= length - size:
                inside = condition
        if (
            not check
            and self._is_exact(address)
            and (variable := addresses.origin(address.whole, self._graph, "shared"))
        ):
            low, high = self._ranges.of_sum(address.whole.plus(Sum({variable: 1}), -1))
            inside = "true" if low >= -SLOT_START and high < SLOT_START else inside
        if not check and self._is_private(address):
            inside = "true"
        conditions = [inside or "true", *self._patterns.unwrapped(address)]
        return self._out.every([*conditions, self._out.all_running()] if writes or not inside else conditions)

    def _call(self, action: str, address: Address, check: Instruction | None, keep: int = -1) -> None:
        """A load leaves each lane's value in the first buffer, at the lane's number masked by `keep`."""
        out, values, start = self._out, self._values, "0"
        if address.form == ROWS:
            words = self._patterns.bases(address.fixed, each=True)
            if address.subscript:
                words += [out.pure(f"sext i32 {base} to i64") for base in values.rows(address.subscript, each=True)]
            for place, word in enumerate(words):
                out.do(f"store i64 {word}, ptr {out.pure(f'getelementptr i64, ptr %buffer1, i64 {place}')}")
        elif address.form == INDEXED:
            start = self._patterns.bases(address.fixed)[0]
            out.stash(1, "i32", self._gathers.indices(address))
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
        left = out.helper("i64", action, "ptr %team", f"ptr {site}", f"i64 {out.mask}", f"i64 {start}", *bounds)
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
