"""What lanes do together or in turn: warp operations, atomics and copies."""

from __future__ import annotations

from nbgpu.engine.abi import MatrixOperation, WarpOperation
from nbgpu.engine.ir import Instruction, Value
from nbgpu.engine.ir.printer import access_suffix
from nbgpu.engine.lower.lanes import addresses
from nbgpu.engine.lower.lanes.atomic_privatization import PrivatizedAtomics
from nbgpu.engine.lower.lanes.flow import FlowGraph
from nbgpu.engine.lower.lanes.patterns import Patterns
from nbgpu.engine.lower.lanes.scalarize import number, width
from nbgpu.engine.lower.lanes.uniformity import BALLOT, SHUFFLE, Uniformity
from nbgpu.engine.lower.lanes.values import Values
from nbgpu.engine.lower.lanes.writer import Writer

_PLAIN = ("add", "sub", "and", "or", "xor", "fadd", "fsub")
_EXTREMES = {"min": "smin", "max": "smax", "umin": "umin", "umax": "umax"}
_REDUCTIONS = {"add": "add", "sub": "add", "and": "and", "or": "or", "xor": "xor", **_EXTREMES}


class Collectives:
    def __init__(
        self,
        graph: FlowGraph,
        uniformity: Uniformity,
        values: Values,
        patterns: Patterns,
        writer: Writer,
        privatized: PrivatizedAtomics,
    ) -> None:
        self._graph, self._uniformity, self._values, self._patterns, self._out = (
            graph,
            uniformity,
            values,
            patterns,
            writer,
        )
        self._used, self._privatized = graph.used(), privatized

    def meet(self, instruction: Instruction) -> None:
        """Counts the rounds that threads would have taken, which decide whose faults are reported."""
        out = self._out
        rounds = out.get("load i64, ptr %round")
        out.do(f"store i64 {out.get(f'add i64 {rounds}, 1')}, ptr %round")
        with out.unless(out.get(f"icmp eq i64 {out.mask}, {out.get('load i64, ptr %level')}")):
            out.keep_lanes(
                out.helper("i64", "meet", "ptr %team", f"i64 {out.mask}", f"i64 {int(instruction.op != 'masked')}")
            )
        if number(instruction.args[0]) == WarpOperation.MATRIX and instruction.op == "masked":
            self._matrix(instruction)
        elif instruction.name in self._used:
            self._exchange(instruction)

    def _matrix(self, instruction: Instruction) -> None:
        """Its own result is the lanes that came."""
        out, (operation, *words) = self._out, instruction.args[3:]
        if number(operation) != MatrixOperation.MEET:
            for index, vector in enumerate([self._values.vector(word) for word in words]):
                out.do(f"store {out.wide('i32')} {vector}, ptr {self._word(index)}, align 64")
            out.helper(
                "void", "matrix", "ptr %team", f"i64 {out.get(f'zext i32 {self._values.scalar(operation)} to i64')}"
            )
        self._values.define(instruction.value, [out.mask])

    def fetch_word(self, instruction: Instruction) -> None:
        """Of the matrix operation just before."""
        if instruction.name in self._used:
            place = self._word(int(instruction.args[0].text))
            self._values.define(
                instruction.value, [self._out.get(f"load {self._out.wide('i32')}, ptr {place}, align 64")]
            )

    def _word(self, index: int) -> str:
        return self._out.pure(f"getelementptr {self._out.wide('i32')}, ptr %buffer0, i64 {index}")

    def _exchange(self, instruction: Instruction) -> None:
        """The second argument is the mask, or else the place in the program: lanes that agree on it are a group."""
        out, values = self._out, self._values
        operation, group, value, source = instruction.args
        narrow = self._graph.definitions.get(value.text)
        narrow_value = narrow.args[0] if narrow and narrow.op == "zext" else None
        if self._uniformity[group].uniform and number(operation) == BALLOT:
            if narrow_value and narrow_value.type == "i1":
                votes = values.bits(narrow_value)
            else:
                votes = out.to_bits(out.pure(f"icmp ne {out.wide('i64')} {values.vector(value)}, zeroinitializer"))
            values.define(instruction.value, [out.get(f"and i64 {out.mask}, {votes}")])
            return
        is_quick = self._uniformity[group].uniform and number(operation) == SHUFFLE
        if is_quick and narrow_value and narrow_value.type == "i32":
            value = narrow_value
        for buffer, vector in enumerate(
            [(part.type, values.vector(part)) for part in (value, source, group)[: 3 - is_quick]]
        ):
            out.stash(buffer + 1, *vector)
        lanes = ("ptr %team", f"i64 {out.mask}", f"i64 {out.warp.width}")
        if is_quick:
            out.helper("void", f"shuffle{width(value.type) // 8}", *lanes)
        else:
            out.helper("void", "exchange", *lanes, f"i64 {operation.text}")
        if self._uniformity[instruction.value].varying:
            result, widened = out.fetch(0, value.type), f"{out.wide(value.type)} {{}} to {out.wide('i64')}"
        else:
            lane = out.get(f"call i64 @llvm.cttz(i64 {out.mask}, i1 true)")
            place = out.get(f"getelementptr {value.type}, ptr %buffer0, i64 {lane}")
            result, widened = out.get(f"load {value.type}, ptr {place}"), "i32 {} to i64"
        values.define(instruction.value, [result if value.type == "i64" else out.get(f"zext {widened.format(result)}")])

    def atomic(self, instruction: Instruction) -> None:
        if instruction not in self._privatized.rivals:
            self._atomic(instruction)
            return
        pairs = ([self._out.from_table(*base) for base in pair] for pair in self._privatized.rivals[instruction])
        differ = self._out.every(self._out.pure(f"icmp ne i64 {one}, {other}") for one, other in pairs)
        self._out.either(differ, lambda: self._tally(instruction), lambda: self._atomic(instruction))

    def _tally(self, instruction: Instruction) -> None:
        out, address, type = self._out, self._patterns.of(instruction.args[0]), instruction.type
        if address.uniform:
            lanes, place, amounts = (
                "1",
                self._patterns.bases(address.whole)[0],
                out.splat(type, self._combine(instruction)),
            )
            out.do(f"store i64 {place}, ptr %buffer1")
        else:
            lanes, amounts = out.mask, self._values.vector(instruction.args[1])
            out.stash(1, "i64", self._patterns.spread(address.whole))
        out.stash(
            2,
            type,
            out.pure(f"sub {out.wide(type)} zeroinitializer, {amounts}") if instruction.flags == "sub" else amounts,
        )
        out.helper("void", f"tally{width(type) // 8}", "ptr %team", f"i64 {lanes}")

    def _add_in_turn(self, instruction: Instruction, address: str) -> None:
        """One swap for the warp. The sums are made in order, and round as they would one by one."""
        out, type, bits = self._out, instruction.type, f"i{width(instruction.type)}"
        whole, pointer = out.wide(type), out.get(f"inttoptr i64 {address} to ptr")
        given = out.fill_idle(type, self._values.vector(instruction.args[1]), "-0.0")
        again, after = out.name(), out.name()
        out.jump(again)
        out.start(again)
        old = out.get(f"load volatile {bits}, ptr {pointer}, align 1")
        start = out.get(f"bitcast {bits} {old} to {type}")
        new = out.get(f"call {type} @llvm.vector.reduce.fadd({type} {start}, {whole} {given})")
        new = out.get(f"bitcast {type} {new} to {bits}")
        pair = out.get(f"cmpxchg ptr {pointer}, {bits} {old}, {bits} {new} monotonic monotonic")
        out.branch(out.get(f"extractvalue {{ {bits}, i1 }} {pair}, 1"), after, again, likely=True)
        out.start(after)

    def _atomic(self, instruction: Instruction) -> None:
        out, address, type = self._out, self._patterns.of(instruction.args[0]), instruction.type
        is_shared = addresses.origin(address.whole, self._graph, "shared") is not None
        if address.uniform and instruction.name not in self._used and instruction.op == "atomicrmw":
            if instruction.flags in _REDUCTIONS:
                self._update(
                    instruction, self._patterns.bases(address.whole)[0], [self._combine(instruction)], is_shared
                )
                return
            if instruction.flags == "fadd" and type in ("float", "double"):
                self._add_in_turn(instruction, self._patterns.bases(address.whole)[0])
                return
        index = address.subscript if address.form == addresses.INDEXED else None
        start = self._patterns.bases(address.fixed)[0] if index else ""

        def one(scalars: list[str]) -> str:
            place = scalars[0]
            if index:
                wide = out.get(f"{'sext' if address.signed else 'zext'} {index.type} {place} to i64")
                place = out.get(f"add i64 {start}, {out.get(f'mul i64 {wide}, {address.scale}')}")
            return self._update(instruction, place, scalars[1:], is_shared)

        args = [index or instruction.args[0], *instruction.args[1:]]
        if results := self._values.each_lane(args, type if instruction.name in self._used else "void", one):
            self._values.define(instruction.value, [results])

    def _combine(self, instruction: Instruction) -> str:
        """One operand that does what all the running lanes' would."""
        out, type, reduction = self._out, instruction.type, _REDUCTIONS[instruction.flags]
        half = 1 << width(type) - 1
        neutral = {"and": -1, "umin": -1, "smin": half - 1, "smax": -half}.get(reduction, 0)
        whole, given = out.wide(type), out.fill_idle(type, self._values.vector(instruction.args[1]), str(neutral))
        return out.get(f"call {type} @llvm.vector.reduce.{reduction}({whole} {given})")

    def _update(self, instruction: Instruction, address: str, operands: list[str], is_shared: bool) -> str:
        """A block has one core to itself, so its shared memory needs no lock."""
        out, type, operation = self._out, instruction.type, instruction.flags
        pointer, given = f"ptr {out.get(f'inttoptr i64 {address} to ptr')}", [Value(type, text) for text in operands]
        if instruction.op == "cmpxchg":
            pair = out.get(f"cmpxchg {pointer}, {given[0]}, {given[1]}{access_suffix(instruction)}")
            return out.get(f"extractvalue {{ {type}, i1 }} {pair}, 0")
        if not is_shared or (operation not in _PLAIN and operation not in _EXTREMES):
            return out.get(f"atomicrmw {operation} {pointer}, {given[0]}{access_suffix(instruction)}")
        old = out.get(f"load {type}, {pointer}, align 1")
        if operation in _PLAIN:
            new = out.get(f"{operation} {type} {old}, {operands[0]}")
        else:
            new = out.get(f"call {type} @llvm.{_EXTREMES[operation]}({type} {old}, {given[0]})")
        out.do(f"store {type} {new}, {pointer}, align 1")
        return old

    def serve(self, instruction: Instruction) -> None:
        """Calls a function of native/lanes/services.h."""
        out, values = self._out, self._values

        def one(scalars: list[str]) -> str:
            return out.helper(
                instruction.type, instruction.op, "ptr %team", *(f"i64 {word}" for word in (values.thread, *scalars))
            )

        if results := values.each_lane(instruction.args, instruction.type, one):
            values.define(instruction.value, [results])

    def copy(self, instruction: Instruction) -> None:
        out = self._out

        def one(scalars: list[str]) -> str:
            to = out.get(f"inttoptr i64 {scalars[0]} to ptr")
            source = (
                f"i8 {scalars[1]}"
                if instruction.flags == "memset"
                else "ptr " + out.get(f"inttoptr i64 {scalars[1]} to ptr")
            )
            out.do(f"call void @llvm.{instruction.flags}(ptr {to}, {source}, i64 {scalars[2]}, i1 false)")
            return ""

        self._values.each_lane(instruction.args, "void", one)
