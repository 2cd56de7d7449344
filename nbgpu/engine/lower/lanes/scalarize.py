"""Takes structs and vectors apart and makes pointers numbers, so that each value is one number in each lane."""

from __future__ import annotations

import re
from typing import Any

from nbgpu.engine import ir, libc
from nbgpu.engine.abi import WarpOperation
from nbgpu.engine.ir import BINARY, CASTS, Block, Builder, Function, Instruction, Value, syntax
from nbgpu.engine.ir.layout import Layout, round_up, sequence
from nbgpu.engine.lower.lanes.flow import EFFECTS
from nbgpu.engine.lower.lanes.target import Unsuitable, Warp

_ELEMENTWISE = frozenset(
    "abs smin smax umin umax ctpop ctlz cttz bswap bitreverse fshl fshr uadd.sat usub.sat sadd.sat ssub.sat scmp ucmp "  # noqa: SIM905
    "fabs copysign sqrt fma fmuladd minnum maxnum minimum maximum minimumnum maximumnum floor ceil trunc rint "
    "nearbyint round roundeven is.fpclass fptosi.sat fptoui.sat canonicalize ldexp powi".split()
)
_INSTRUCTIONS = {
    **{name: name for name in ("sqrt", "floor", "ceil", "trunc", "rint", "nearbyint", "round", "fma")},
    "fmin": "minnum",
    "fmax": "maxnum",
}
_PRIMITIVES = EFFECTS | {"thread", "lane", "field", "table", "shared", "region", "barrier"}
_SUFFIXES = re.compile(r"(\.(v\d+)?(i|f|bf|p)\d+)+$")
_FLOATS = {"half": 16, "bfloat": 16, "float": 32, "double": 64}
_WORDS = {"true": "1", "false": "0", "null": "0"}
_PROMISES = ("nsw", "nuw", "nneg", "samesign", "disjoint", "exact")
"""Idle lanes need not keep these."""
_MOST_PARTS = 64
_LONGEST_INLINE = {"memcpy": 64, "memmove": 64, "memset": 256}


def width(type: str) -> int:
    return _FLOATS.get(type) or int(type[1:])


def number(value: Value) -> int | None:
    """An integer constant, with its sign."""
    return int(value.text) if value.type[0] == "i" and value.text[0] in "-0123456789" else None


def flatten(function: Function, layout: Layout, warp: Warp) -> list[Block]:
    """The blocks, in which calls have become instructions named after their functions."""
    return _Flattener(layout, warp).run(function)


def _by_dominance(function: Function) -> list[Block]:
    """The blocks that can be reached, each after one that leads to it."""
    blocks = {block.label: block for block in function.blocks}
    order, seen = [function.blocks[0]], {function.blocks[0].label}
    for block in order:
        for label in block.instructions[-1].labels:
            if label not in seen:
                seen.add(label)
                order.append(blocks[label])
    return order


class _Flattener:
    def __init__(self, layout: Layout, warp: Warp) -> None:
        self._layout, self._warp = layout, warp
        self._parts: dict[str, list[Value]] = {}
        self._made: dict[str, Instruction] = {}
        self._phis: list[tuple[Instruction, list[Instruction]]] = []
        self._builder = Builder()

    def run(self, function: Function) -> list[Block]:
        blocks = {}
        for block in _by_dominance(function):
            self._builder = Builder()
            for instruction in block.instructions:
                self._parts[instruction.name] = self._convert(instruction)
            blocks[block.label] = Block(block.label, self._builder.instructions)
        for phi, parts in self._phis:
            for value, label in zip(phi.args, phi.labels, strict=True):
                if label in blocks and value.text not in ("undef", "poison"):
                    for part, given in zip(parts, self._split(value), strict=True):
                        part.args.append(given)
                        part.labels.append(label)
        return [blocks[block.label] for block in function.blocks if block.label in blocks]

    def _add(self, op: str, type: str, *args: Value, flags: str = "", **others: Any) -> Value:
        value = self._builder.add(op, type, *args, flags=flags, **others)
        self._made[value.text] = self._builder.instructions[-1]
        return value

    def _members(self, type: str) -> list[tuple[int, str]] | None:
        if type[0] not in "<[{%":
            return None
        count = parts[0] if (parts := sequence(type)) else self._layout.member_count(type)
        if count > _MOST_PARTS:
            raise Unsuitable("it handles a large struct as one value")
        return [self._layout.member(type, index) for index in range(count)]

    def _leaves(self, type: str) -> list[tuple[int, str]]:
        """The offset and the type of each number in a type."""
        if (members := self._members(type)) is None:
            return [(0, "i64" if type == "ptr" else type)]
        return [(start + offset, leaf) for start, member in members for offset, leaf in self._leaves(member)]

    def _split(self, value: Value) -> list[Value]:
        type, text = value
        if text[0] == "%":
            return self._parts[text]
        if text in ("zeroinitializer", "undef", "poison"):
            return [Value(leaf, "0.0" if leaf in _FLOATS else "0") for _, leaf in self._leaves(type)]
        if text.startswith("splat"):
            return self._split(syntax.typed_value(text[len("splat (") : -1])) * len(self._leaves(type))
        if text[0] in "<[{":
            return [part for member in syntax.members(text) for part in self._split(syntax.typed_value(member))]
        if text[0] == "@":
            return [Value("i64", f"ptrtoint (ptr {text} to i64)")]
        if text.endswith((")", '"')):
            raise Unsuitable("it has a constant that lanes lack")
        return [Value("i64" if type == "ptr" else type, _WORDS.get(text, text))]

    def _convert(self, instruction: Instruction) -> list[Value]:
        op, types = instruction.op, [leaf for _, leaf in self._leaves(instruction.type)]
        if op == "phi":
            values = [self._add("phi", type) for type in types]
            self._phis.append((instruction, [self._made[value.text] for value in values]))
            return values
        if op == "call":
            return self._call(instruction, types)
        args = [self._split(value) for value in instruction.args]
        if op in ("br", "switch", "ret", "unreachable"):
            self._builder.keep(Instruction(op, "void", [parts[0] for parts in args], labels=instruction.labels))
            return []
        if op == "freeze":  # No instruction of ours makes poison in a lane that is running.
            return args[0]
        if op == "bitcast":
            return self._reinterpret(args[0], types)
        if op in ("ptrtoint", "inttoptr"):
            return [self._resize(value, type, "zext") for value, type in zip(args[0], types, strict=True)]
        if op in BINARY or op in CASTS or op in ("select", "fneg"):
            return self._each(op, types, args, instruction.flags)
        if op in ("alloca", "getelementptr", "load", "store", "atomicrmw", "cmpxchg", "fence"):
            return self._memory(instruction, args)
        return self._rearrange(instruction, args, len(types))

    def _each(self, op: str, types: list[str], args: list[list[Value]], flags: str = "") -> list[Value]:
        kept = " ".join(word for word in flags.split() if word not in _PROMISES)
        op = "add" if "disjoint" in flags else op
        return [
            self._arithmetic(op, type, [parts[index % len(parts)] for parts in args], kept)
            for index, type in enumerate(types)
        ]

    def _arithmetic(self, op: str, type: str, args: list[Value], flags: str) -> Value:
        """LLVM writes a cast from 64 bits to 32 and back as shifts or a mask, which would hide an index's stride."""
        constant = number(args[-1]) if type == "i64" else None
        if op == "and" and constant == 0xFFFFFFFF:
            return self._add("zext", type, self._add("trunc", "i32", args[0]))
        if op in ("ashr", "lshr") and constant is not None and constant <= 32 and (high := self._high_half(args[0])):
            widened = self._add("sext" if op == "ashr" else "zext", type, high)
            return self._add("shl", type, widened, ir.i64(32 - constant))
        if op == "xor" and number(args[-1]) == -1:
            return self._add("sub", type, args[1], args[0])
        return self._add(op, type, *args, flags=flags)

    def _high_half(self, value: Value) -> Value | None:
        """The upper 32 bits of a value whose lower ones are zero."""
        if (constant := number(value)) is not None:
            return None if constant & 0xFFFFFFFF else ir.i32(constant >> 32)
        source = self._made.get(value.text)
        if source is None or source.op not in ("add", "sub", "shl", "mul"):
            return None
        first, second = source.args
        if source.op in ("add", "sub"):
            halves = self._high_half(first), self._high_half(second)
            return self._add(source.op, "i32", halves[0], halves[1]) if halves[0] and halves[1] else None
        if (factor := number(second)) is not None and source.op == "shl":
            second = ir.i64(1 << factor)
        high = self._high_half(second)
        return high and self._add("mul", "i32", self._add("trunc", "i32", first), high)

    def _resize(self, value: Value, type: str, widen: str) -> Value:
        if value.type == type:
            return value
        return self._add(widen if width(type) > width(value.type) else "trunc", type, value)

    def _cast(self, value: Value, type: str) -> Value:
        return value if value.type == type else self._add("bitcast", type, value)

    def _reinterpret(self, parts: list[Value], types: list[str]) -> list[Value]:
        old, new = width(parts[0].type), width(types[0])
        if old == new:
            return [self._cast(part, types[0]) for part in parts]
        if max(old, new) % min(old, new):
            raise Unsuitable("it has an instruction that lanes lack")
        parts, results = [self._cast(part, f"i{old}") for part in parts], []
        for start in range(0, new * len(types), new):
            if old > new:
                whole = self._add("lshr", f"i{old}", parts[start // old], Value(f"i{old}", str(start % old)))
                results.append(self._add("trunc", f"i{new}", whole))
                continue
            whole = Value(f"i{new}", "0")
            for shift in range(0, new, old):
                piece = self._add("zext", whole.type, parts[(start + shift) // old])
                piece = self._add("shl", whole.type, piece, Value(whole.type, str(shift)))
                whole = self._add("or", whole.type, whole, piece)
            results.append(whole)
        return [self._cast(value, types[0]) for value in results]

    def _rearrange(self, instruction: Instruction, args: list[list[Value]], count: int) -> list[Value]:
        if instruction.op == "shufflevector":
            return [(args[0] + args[1])[int(index.text)] for index in args[2]]
        if instruction.op in ("extractvalue", "insertvalue"):
            start, type = 0, instruction.args[0].type
            for index in instruction.indices:
                members = self._members(type) or []
                start, type = start + sum(len(self._leaves(each)) for _, each in members[:index]), members[index][1]
            if instruction.op == "extractvalue":
                return args[0][start : start + count]
            return args[0][:start] + args[1] + args[0][start + len(args[1]) :]
        if instruction.op not in ("extractelement", "insertelement"):
            raise Unsuitable("it has an instruction that lanes lack")
        (chosen,) = args[-1]

        def if_chosen(index: int, value: Value, otherwise: Value) -> Value:
            if (constant := number(chosen)) is not None:
                return value if constant == index else otherwise
            is_chosen = self._add("icmp", "i1", chosen, Value(chosen.type, str(index)), flags="eq")
            return self._add("select", value.type, is_chosen, value, otherwise)

        if instruction.op == "insertelement":
            return [if_chosen(index, args[1][0], old) for index, old in enumerate(args[0])]
        result = args[0][0]
        for index, value in enumerate(args[0][1:], 1):
            result = if_chosen(index, value, result)
        return [result]

    def _moved(self, address: Value, offset: int) -> Value:
        return self._add("add", "i64", address, ir.i64(offset)) if offset else address

    def _memory(self, instruction: Instruction, args: list[list[Value]]) -> list[Value]:
        """An access has its address first."""
        op = instruction.op
        if op == "alloca":
            size = round_up(self._layout.size(instruction.element_type), instruction.alignment)
            return [self._add("private", "i64", ir.i64(size), ir.i64(instruction.alignment))]
        if op == "getelementptr":
            return [self._step(instruction.element_type, [parts[0] for parts in args])]
        if op == "fence":
            return [self._add(op, "void", flags=instruction.flags)]
        address, leaves = (
            args[op == "store"][0],
            self._leaves(instruction.args[0].type if op == "store" else instruction.type),
        )
        if op == "cmpxchg":
            old = self._add(
                op,
                leaves[0][1],
                address,
                args[1][0],
                args[2][0],
                ordering=instruction.ordering,
                alignment=instruction.alignment,
            )
            return [old, self._add("icmp", "i1", old, args[1][0], flags="eq")]
        if op == "load" and instruction.type == "i1":  # A `bool` argument.
            return [self._add("trunc", "i1", self._add(op, "i8", address))]
        if any(width(type) not in (8, 16, 32, 64) for _, type in leaves) or (op == "atomicrmw" and leaves[1:]):
            raise Unsuitable("it accesses memory in a size that lanes lack")
        if op == "atomicrmw":
            return [
                self._add(
                    op,
                    leaves[0][1],
                    address,
                    args[1][0],
                    flags=instruction.flags.split()[-1],
                    ordering=instruction.ordering,
                    alignment=instruction.alignment,
                )
            ]
        if op == "load":
            return [
                self._add(op, type, self._moved(address, offset), flags=instruction.flags) for offset, type in leaves
            ]
        for (offset, _), value in zip(leaves, args[0], strict=True):
            self._add(op, "void", self._moved(address, offset), value, flags=instruction.flags)
        return []

    def _step(self, type: str, args: list[Value]) -> Value:
        address, offset = args[0], 0
        for position, index in enumerate(args[1:]):
            constant = number(index)
            if position and not (parts := sequence(type)):
                start, type = self._layout.member(type, constant or 0)
                offset += start
                continue
            type = parts[1] if position and parts else type
            if constant is None:
                scaled = self._add("mul", "i64", self._resize(index, "i64", "sext"), ir.i64(self._layout.size(type)))
                address = self._add("add", "i64", address, scaled)
            else:
                offset += constant * self._layout.size(type)
        return self._moved(address, offset)

    def _call(self, instruction: Instruction, types: list[str]) -> list[Value]:
        name = _SUFFIXES.sub("", instruction.callee[1:])
        kind, _, rest = name.partition(".")
        if name.startswith("llvm.lifetime"):
            return []
        args = [self._split(value) for value in instruction.args[1:]]
        first = [parts[0] for parts in args]
        if name == "lanes.thread" and not self._warp.regular:
            return [self._thread_index(int(first[0].text))]
        if name == "lanes.fail" and first[0].text == "0":
            return []
        if name == "llvm.pseudoprobe":
            return [self._add("probe", "void", *first[:2])]
        if name == "lanes.enter":
            self._add(rest, "void", *first)
            return args[1]
        if name == "lanes.matrix":  # A masked operation with more operands, and then the words of its result.
            words = [word for parts in args[2:] for word in parts]
            lanes = self._add("masked", "i64", ir.i32(WarpOperation.MATRIX), first[0], ir.i64(0), first[1], *words)
            return [lanes, *(self._add("word", "i32", ir.i32(len(words) + index)) for index in range(len(types) - 1))]
        if kind == "lanes" and rest in _PRIMITIVES:
            return [self._add(rest, types[0], *first)]
        if kind == "llvm" and rest in ("memcpy", "memmove", "memset"):
            self._copy(rest, *first[:3])
            return []
        if name in libc.MATHS and (same := _INSTRUCTIONS.get(name.removesuffix("f"))):
            return self._each(f"llvm.{same}", types, args)
        if kind == "llvm" and rest in _ELEMENTWISE:
            return self._each(name, types, args)
        if types[0] in ("float", "double") and (function := rest or name) in libc.MATHS:
            suffix = "f" if kind == "llvm" and types[0] == "float" else ""
            return self._each("maths", types, args, function + suffix)
        raise Unsuitable(f"it needs `{name}`, which lanes lack")

    def _thread_index(self, axis: int) -> Value:
        block, index = self._warp.block, self._add("thread", "i32", ir.i32(3))
        for size in block[:axis]:
            index = self._add("udiv", "i32", index, ir.i32(size))
        return self._add("urem", "i32", index, ir.i32(block[axis]))

    def _copy(self, op: str, to: Value, source: Value, length: Value) -> None:
        size, fill = number(length), number(source)
        if size is None or size > _LONGEST_INLINE[op] or (op == "memset" and fill is None):
            self._add("copy", "void", to, source, self._resize(length, "i64", "zext"), flags=op)
            return
        step = next(step for step in (4, 2, 1) if size % step == 0)
        type, offsets = f"i{8 * step}", range(0, size, step)
        if op == "memset":
            word = int.from_bytes(bytes([(fill or 0) & 255]) * step, "little", signed=True)
            values = [Value(type, str(word)) for _ in offsets]
        else:
            values = [self._add("load", type, self._moved(source, offset)) for offset in offsets]
        for offset, value in zip(offsets, values, strict=True):
            self._add("store", "void", self._moved(to, offset), value)
