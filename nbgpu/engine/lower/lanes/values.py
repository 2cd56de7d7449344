"""Gives each value in the form that is asked for: a base for each row, a vector, or a bit for each lane."""

from __future__ import annotations

from collections.abc import Callable

from nbgpu.engine import abi
from nbgpu.engine.ir import BINARY, CASTS, Instruction, Value
from nbgpu.engine.ir.layout import round_up
from nbgpu.engine.ir.printer import instruction_text
from nbgpu.engine.lower.lanes import operations
from nbgpu.engine.lower.lanes.flow import FlowGraph, FlowNode
from nbgpu.engine.lower.lanes.ranges import wrapped
from nbgpu.engine.lower.lanes.scalarize import number, width
from nbgpu.engine.lower.lanes.target import Unsuitable
from nbgpu.engine.lower.lanes.uniformity import Uniformity
from nbgpu.engine.lower.lanes.value_storage import ValueStorage
from nbgpu.engine.lower.lanes.writer import Writer, listed

VECTOR_MATHS = frozenset(
    "expf exp2f logf log2f log10f sinf cosf tanhf erff erfcf powf exp log sin cos pow".split()  # noqa: SIM905
)
"""Those in native/lanes/maths.c. The others go to the C library, one lane at a time."""

_DIVISIONS = ("sdiv", "udiv", "srem", "urem")
_CHEAPER_THAN_KEPT = ("thread", "lane", "field", "table", "shared", "private")
_CHEAP, _MOST_STEPS = ("add", "sub", "mul", "shl", "lshr", "and", "or", "sext", "zext", "trunc"), 8
_WITH_FLAG = ("llvm.abs", "llvm.ctlz", "llvm.cttz", "llvm.is.fpclass")
_SWAPPED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
_INVARIANT = ", !invariant.load !{}"


def _cheaper_than_a_frame(graph: FlowGraph, uniformity: Uniformity) -> dict[str, int]:
    """The scalars that follow in a few steps from the arguments and the indices, with those steps."""
    steps: dict[str, int] = {}
    for _, instruction in graph:
        if instruction.op in _CHEAPER_THAN_KEPT or graph.reads_table(instruction):
            steps[instruction.name] = 0
        elif instruction.op in _CHEAP and not uniformity[instruction.value].varying:
            count = 1 + sum(steps.get(text, _MOST_STEPS) for _, text in instruction.args if text[0] == "%")
            if count <= _MOST_STEPS:
                steps[instruction.name] = count
    return steps


class Values:
    """Blocks are written last to first, so each knows which of its values later ones have asked for."""

    def __init__(self, graph: FlowGraph, uniformity: Uniformity, storage: ValueStorage, writer: Writer) -> None:
        self._graph, self._uniformity, self._storage, self._out = graph, uniformity, storage, writer
        self._warp = writer.warp
        self.node = graph.nodes[0]
        self.thread = "0"
        """Its number in the block, while `each_lane` is at work."""
        self.block_x = ""
        """`blockIdx.x`, if that changes from turn to turn."""
        self._has_heap = any(instruction.op in ("allocate", "release") for _, instruction in graph)
        self._remade = _cheaper_than_a_frame(graph, uniformity)
        self.private_bytes = 0
        self._private: dict[str, int] = {}
        for _, instruction in graph:
            if instruction.op == "private":
                size, alignment, *copies = (int(value.text) for value in instruction.args)
                self._private[instruction.name] = start = round_up(self.private_bytes, max(alignment, 64))
                self.private_bytes = start + size * self._warp.width * max([1, *copies])

    def enter(self, node: FlowNode) -> None:
        self.node, self._out.known, self._out.region = node, {}, node.region

    def define(self, value: Value, parts: list[str]) -> None:
        """`parts` is the vector of a varying value, and otherwise the bases."""
        self._out.known["vector" if self._uniformity[value].varying else "rows", value] = " ".join(parts)

    def at_home(self, value: Value, like: Value) -> list[str]:
        """In the form in which `like` is kept."""
        shape = self._uniformity[like]
        if shape.varying:
            return [self.bits(value) if value.type == "i1" else self.vector(value)]
        return self.rows(value, shape.by_row)

    def scalar(self, value: Value) -> str:
        return self.rows(value)[0]

    def rows(self, value: Value, each: bool = False) -> list[str]:
        if value.text[0] != "%":
            bases = [value.text]
        else:
            bases = self._remember("rows", value, lambda: " ".join(self._rows(value))).split()
        return bases * (self._warp.rows // len(bases)) if each else bases

    def first_lanes(self, value: Value) -> list[str]:
        """For each row. The value must have `LaneOffsets`."""
        if not self._uniformity[value].varying:
            return self.rows(value, each=True)
        instruction = self._graph.definitions[value.text]

        def make() -> str:
            columns = map(self.first_lanes, instruction.args)
            return " ".join(self._on_scalars(instruction, list(row)) for row in zip(*columns, strict=True))

        return self._remember("first lanes", value, make).split()

    def vector(self, value: Value) -> str:
        return self._remember("vector", value, lambda: self._vector(value))

    def bits(self, value: Value) -> str:
        return self._remember("bits", value, lambda: self._bits(value))

    def each_lane(self, args: list[Value], type: str, action: Callable[[list[str]], str]) -> str:
        """Does something scalar for each running lane, lowest first, and gives the vector of results."""
        out = self._out
        if any(
            width(operand_type) not in (8, 16, 32, 64)
            for operand_type in (type, *(a.type for a in args))
            if operand_type != "void"
        ):
            raise Unsuitable("it has an instruction that lanes lack")
        if not all(self._uniformity[value].uniform for value in args[3:]):
            raise Unsuitable("it has an instruction that lanes lack")
        scalars = [self.scalar(value) if self._uniformity[value].uniform else "" for value in args]
        for index, vector in enumerate(
            ["" if known else self.vector(a) for a, known in zip(args, scalars, strict=True)]
        ):
            if vector:
                out.stash(index + 1, args[index].type, vector)
        with out.each_lane() as lane:
            for index, (argument_type, _) in enumerate(args):
                if not scalars[index]:
                    place = out.get(f"getelementptr {argument_type}, ptr %buffer{index + 1}, i64 {lane}")
                    scalars[index] = out.get(f"load {argument_type}, ptr {place}")
            self.thread = self._thread_in(lane)
            result, self.thread = action(scalars), "0"
            if type != "void":
                out.do(f"store {type} {result}, ptr {out.get(f'getelementptr {type}, ptr %buffer0, i64 {lane}')}")
        return out.fetch(0, type) if type != "void" else ""

    def _thread_in(self, lane: str) -> str:
        out, warp = self._out, self._warp
        place = out.get(f"add i64 {out.own('first')}, {lane}")
        if not warp.padding:
            return place
        rows = out.get(f"udiv i64 {place}, {warp.block[0]}")
        return out.get(f"sub i64 {place}, {out.get(f'mul i64 {rows}, {warp.padding}')}")

    def _remember(self, form: str, value: Value, make: Callable[[], str]) -> str:
        if (form, value) not in self._out.known:
            result = make()
            self._out.known[form, value] = result
        return self._out.known[form, value]

    def _local(self, value: Value) -> Instruction | None:
        """The instruction, if the value is to be worked out in this block."""
        instruction = self._graph.definitions[value.text]
        if instruction.op == "phi":
            return None
        widened = instruction.op in ("sext", "zext") and self._uniformity[value].varying and instruction.type == "i64"
        place = self._graph.places[value.text]
        is_remade = value.text in self._remade and place.region != self.node.region
        return (
            instruction if widened or is_remade or instruction.op in _CHEAPER_THAN_KEPT or place is self.node else None
        )

    def _load(self, value: Value) -> list[str]:
        home = self._storage[value]
        home.readers.add(self.node)
        return [
            self._out.get(f"load {home.type}, ptr {place}, align {home.alignment}")
            for place in self._storage.places(value)
        ]

    # One number for each row.

    def _rows(self, value: Value) -> list[str]:
        instruction, by_row = self._local(value), self._uniformity[value].by_row
        if instruction is None:
            return self._load(value)
        if instruction.op in _CHEAPER_THAN_KEPT:
            return [self._built_in(instruction, row) for row in range(self._warp.rows if by_row else 1)]
        if instruction.op == "load":
            pointer = self._out.pure(f"inttoptr i64 {self.scalar(instruction.args[0])} to ptr")
            return [self._out.pure(f"load {value.type}, ptr {pointer}, align 1{_INVARIANT}")]
        columns = [self.rows(argument, by_row) for argument in instruction.args]
        return [self._on_scalars(instruction, list(row)) for row in zip(*columns, strict=True)]

    def _built_in(self, instruction: Instruction, row: int) -> str:
        out, warp, op = self._out, self._warp, instruction.op
        given = int(instruction.args[0].text) if instruction.args else 0
        if op == "private":
            start = self._private[instruction.name] + given * row * warp.row
            return out.pure(f"add i64 {out.own('private')}, {start}")
        if op == "field" and 4 * given == abi.Block.index.offset and self.block_x:
            return self.block_x
        if op in ("field", "table", "shared"):
            offset = {"field": 4 * given, "table": given, "shared": abi.Block.shared.offset}[op]
            loaded = out.pure(
                f"load {instruction.type}, ptr {out.pure(f'getelementptr i8, ptr %b, i64 {offset}')}{_INVARIANT}"
            )
            return out.pure(f"add i64 {loaded}, {given}") if op == "shared" else loaded
        index = out.pure(f"add nuw nsw i32 {out.own('thread')}, {row * warp.row}")
        if op == "lane":
            return out.pure(f"urem i32 {index}, {warp.size}")
        if given == 3 or (given == 0 and warp.block[0] == warp.threads):
            return index
        for size in warp.block[:given]:
            index = out.pure(f"udiv i32 {index}, {size}")
        return out.pure(f"urem i32 {index}, {warp.block[given]}")

    def _on_scalars(self, instruction: Instruction, args: list[str]) -> str:
        out, type = self._out, instruction.type
        if instruction.op == "region":
            call = ("ptr %b", f"i64 {self.thread}", f"i64 {args[0]}", f"i32 {args[1]}")
            return out.helper("i64", "region", *call, attributes="" if self._has_heap else "willreturn memory(none)")
        if instruction.op in _DIVISIONS and number(instruction.args[1]) in (None, 0, -1):
            # A row that is not running may hold anything, and the processor would trap.
            unsafe = out.pure(f"icmp eq {type} {args[1]}, 0")
            if instruction.op[0] == "s":
                lowest = out.pure(f"icmp eq {type} {args[0]}, {-(1 << width(type) - 1)}")
                overflows = out.every([lowest, out.pure(f"icmp eq {type} {args[1]}, -1")])
                unsafe = out.pure(f"or i1 {unsafe}, {overflows}")
            args = [args[0], out.pure(f"select i1 {unsafe}, {type} 1, {type} {args[1]}")]
        return self.spell(
            instruction, type, [Value(old.type, new) for old, new in zip(instruction.args, args, strict=True)]
        )

    def spell(self, instruction: Instruction, type: str, args: list[Value]) -> str:
        if instruction.op in BINARY or instruction.op in CASTS or instruction.op in ("select", "fneg"):
            return self._out.pure(
                instruction_text(Instruction(instruction.op, type, args, flags=instruction.flags)).strip()
            )
        if instruction.op in _WITH_FLAG[:3]:
            args = [args[0], Value("i1", "false")]
        return self._out.pure(f"call {type} @{instruction.flags or instruction.op}({', '.join(map(str, args))})")

    # A number for each lane.

    def _vector(self, value: Value) -> str:
        out, shape, type = self._out, self._uniformity[value], value.type
        if shape.uniform:
            return out.splat(type, self.scalar(value))
        if not shape.varying:
            vector = out.join_rows(type, [out.splat(type, base, self._warp.row) for base in self.rows(value)])
            if not shape.stride:
                return vector
            steps = (wrapped(lane % self._warp.row * shape.stride, width(type)) for lane in range(self._warp.width))
            return out.pure(f"add {out.wide(type)} {vector}, {listed(type, steps)}")
        if ("bits", value) in out.known and self._local(value) is None:
            return out.from_bits(self.bits(value))
        if (instruction := self._local(value)) is None:
            return out.from_bits(self.bits(value)) if type == "i1" else self._load(value)[0]
        return self._on_vectors(instruction)

    def _on_vectors(self, instruction: Instruction) -> str:
        out, op, type = self._out, instruction.op, instruction.type
        by_variable = op in _DIVISIONS and number(instruction.args[1]) in (None, 0, -1)
        if by_variable and (1 < width(type) <= 32 or type == "i64"):
            return self._divide(instruction)
        if by_variable and width(type) > 64:  # The library's division does not trap, but LLVM must not see a zero.
            whole, (dividend, divisor) = out.wide(type), map(self.vector, instruction.args)
            return out.pure(f"{op} {whole} {dividend}, {out.fill_idle(type, divisor, '1')}")
        if op == "maths" and instruction.flags in VECTOR_MATHS:
            for index, vector in enumerate([self.vector(value) for value in instruction.args]):
                out.stash(index, type, vector)
            out.helper("void", instruction.flags, "ptr %buffer0", "ptr %buffer1", f"i64 {self._warp.width}")
            return out.fetch(0, type)
        if op in ("member", "members"):
            regroup = operations.member if op == "member" else operations.members
            return regroup(out, instruction, [self.vector(value) for value in instruction.args])
        if op == "region":
            out.stash(1, type, self.vector(instruction.args[0]))
            lanes = ("ptr %team", f"i64 {out.mask}", f"i64 {self._warp.width}")
            out.helper("void", "regions", *lanes, f"i64 {instruction.args[1].text}")
            return out.fetch(0, type)
        if by_variable or op in ("maths", "frem", "llvm.ldexp", "llvm.powi"):
            return self._one_by_one(instruction)
        args = [Value(out.wide(value.type), self.vector(value)) for value in instruction.args]
        if op in _WITH_FLAG:
            args[1] = instruction.args[1]
        elif op == "select" and self._uniformity[instruction.args[0]].uniform:
            args[0] = Value("i1", self.scalar(instruction.args[0]))
        elif op in ("llvm.fptosi.sat", "llvm.fptoui.sat") and instruction.args[0].type in ("float", "double"):
            return operations.saturate(out, instruction, [args[0].text])
        return self.spell(instruction, out.wide(type), args)

    def _divide(self, instruction: Instruction) -> str:
        op, type, divisor = instruction.op, instruction.type, instruction.args[1]
        given = [self.vector(value) for value in instruction.args]
        shared = self.scalar(divisor) if self._uniformity[divisor].uniform else ""
        if type == "i64":
            return operations.divide_longs(self._out, op, given, shared, lambda: self._one_by_one(instruction))
        return operations.divide(self._out, op, type, given, shared)

    def _one_by_one(self, instruction: Instruction) -> str:
        return self.each_lane(
            instruction.args, instruction.type, lambda scalars: self._on_scalars(instruction, scalars)
        )

    # A bit for each lane.

    def _bits(self, value: Value) -> str:
        out, shape, warp = self._out, self._uniformity[value], self._warp
        if not shape.varying:
            ones, bases = (1 << warp.row) - 1, [out.pure(f"freeze i1 {base}") for base in self.rows(value)]
            return self._pack([out.pure(f"select i1 {base}, i64 {ones}, i64 0") for base in bases])
        if (instruction := self._local(value)) is None:
            return self._load(value)[0]
        if instruction.op in ("and", "or", "xor"):
            return out.pure(f"{instruction.op} i64 {self.bits(instruction.args[0])}, {self.bits(instruction.args[1])}")
        if instruction.op == "select":
            condition, yes, no = map(self.bits, instruction.args)
            changed = out.pure(f"and i64 {condition}, {out.pure(f'xor i64 {yes}, {no}')}")
            return out.pure(f"xor i64 {no}, {changed}")
        return (instruction.op == "icmp" and self._count(instruction)) or out.to_bits(self.vector(value))

    def _pack(self, rows: list[str]) -> str:
        first, *rest = rows * (self._warp.rows // len(rows))
        for index, bits in enumerate(rest, 1):
            first = self._out.pure(f"or i64 {first}, {self._out.pure(f'shl i64 {bits}, {index * self._warp.row}')}")
        return first

    def _count(self, instruction: Instruction) -> str:
        """`i < n` holds for a row's first few lanes, so it needs no vector."""
        out, row, (left, right), sign, test = (
            self._out,
            self._warp.row,
            instruction.args,
            instruction.flags[:-2],
            instruction.flags[-2:],
        )
        if self._uniformity[left].stride == 0:
            left, right, test = right, left, _SWAPPED.get(test, test)
        if (self._uniformity[left].stride, self._uniformity[right].stride) != (1, 0) or left.type not in ("i32", "i64"):
            return ""
        if sign and not self._uniformity.never_wraps(left, sign == "s"):
            return ""
        type, by_row, rows = left.type, self._uniformity[left].by_row or self._uniformity[right].by_row, []
        for base, limit in zip(self.rows(left, by_row), self.rows(right, by_row), strict=True):
            gap = out.pure(f"sub {type} {limit}, {base}")
            gap = gap if type == "i64" else out.pure(f"zext i32 {gap} to i64")
            meets = out.pure(f"icmp ult i64 {gap}, {row}")
            bits = out.pure(f"select i1 {meets}, i64 {out.pure(f'shl i64 1, {gap}')}, i64 0")
            if sign:
                below = bits if test in ("lt", "ge") else out.pure(f"shl i64 {bits}, 1")
                below = out.pure(f"and i64 {out.pure(f'add i64 {below}, -1')}, {(1 << row) - 1}")
                bits = out.pure(f"select i1 {out.pure(f'icmp {sign}le {type} {base}, {limit}')}, i64 {below}, i64 0")
            rows.append(bits)
        bits = self._pack(rows)
        return out.pure(f"xor i64 {bits}, {self._warp.full}") if test in ("ne", "ge", "gt") else bits
