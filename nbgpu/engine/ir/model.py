"""LLVM IR as plain objects.

Attributes and metadata are not kept. Those that promise things (`noalias`, `inbounds`, `noundef`,
alignment) would let the optimiser assume away the mistakes that we are here to catch.
"""

from __future__ import annotations

import itertools
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

from nbgpu.diagnostics import Span
from nbgpu.frontends.ctype import CType

GLOBAL_NAME = re.compile(r'c(?<![^ ]c)"[^"]*"|(@(?:"[^"]+"|[-\w.$]+))')
CASTS = frozenset(
    "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint inttoptr bitcast".split()  # noqa: SIM905
)

_serial = itertools.count()


class Value(NamedTuple):
    type: str
    text: str

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


def i32(number: int) -> Value:
    return Value("i32", str(int(number)))


def i64(number: int) -> Value:
    return Value("i64", str(int(number)))


def fresh() -> str:
    """A local name that nothing else has."""
    return f"%n.{next(_serial)}"


@dataclass(slots=True, eq=False)
class Instruction:
    op: str
    type: str
    """Of the result."""
    args: list[Value]
    """A call's callee comes first, and a store's address last."""
    name: str = ""
    flags: str = ""
    """What follows the opcode: `volatile`, `nsw`, a predicate, an atomic operation."""
    labels: list[str] = field(default_factory=list)
    """Where a branch goes, or where each of a phi's values comes from."""
    span: Span | None = None
    """None in our headers and the standard library's."""
    element_type: str = ""
    """What an alloca holds, or what a getelementptr steps through."""
    indices: tuple[int, ...] = ()
    """The path to the member, for extractvalue and insertvalue."""
    ordering: str = ""
    """An atomic's, such as `seq_cst`. A cmpxchg has two."""
    alignment: int = 0
    """Of an alloca or an access. Zero is the type's own."""
    invariant: bool = False
    """A load that gives the same value throughout a launch."""
    assembly: str = ""
    """The text of an `asm`."""
    claimed_alignments: tuple[int, ...] = ()
    """What the source's types claim for each address. For the checker, and never written out."""
    scope: str = ""
    """A fence's, likewise."""
    unroll: str = ""
    """On a loop's branch back, what a pragma asks for, as LLVM's metadata. For the forecast."""

    @property
    def value(self) -> Value:
        return Value(self.type, self.name)

    @property
    def callee(self) -> str:
        return self.args[0].text if self.op == "call" else ""

    def __reduce__(self) -> tuple[object, ...]:
        """Several times as quick to pickle as the slots one by one."""
        return Instruction, _FIELDS(self)


_FIELDS = operator.attrgetter(*(member.name for member in fields(Instruction)))

BINARY = frozenset(
    "add sub mul udiv sdiv urem srem shl lshr ashr and or xor fadd fsub fmul fdiv frem icmp fcmp".split()  # noqa: SIM905
)


class Builder:
    """Collects new instructions, all at one place in the source."""

    def __init__(self, span: Span | None = None) -> None:
        self.instructions: list[Instruction] = []
        self.span = span

    def add(self, op: str, type: str, *args: Value, flags: str = "", name: str = "", **others: Any) -> Value:
        """`others` are more fields of the Instruction."""
        name = "" if type == "void" else name or fresh()
        self.instructions.append(Instruction(op, type, list(args), name, flags, span=self.span, **others))
        return Value(type, name)

    def call(self, type: str, callee: str, *args: Value, name: str = "") -> Value:
        return self.add("call", type, Value("ptr", callee), *args, name=name)

    def alloca(self, type: str, alignment: int = 8, name: str = "") -> Value:
        return self.add("alloca", "ptr", name=name, element_type=type, alignment=alignment)

    def store(self, value: Value, address: Value) -> None:
        self.add("store", "void", value, address, alignment=1)

    def offset(self, pointer: Value, nbytes: int) -> Value:
        return self.add("getelementptr", "ptr", pointer, i64(nbytes), element_type="i8")

    def branch(self, *labels: str, condition: Value | None = None) -> None:
        self.add("br", "void", *([condition] if condition else []), labels=list(labels))

    def copy(self, to: Value, source: Value, size: int) -> None:
        self.call("void", "@llvm.memcpy.p0.p0.i64", to, source, i64(size), Value("i1", "false"))

    def keep(self, instruction: Instruction) -> None:
        self.instructions.append(instruction)


@dataclass(slots=True, eq=False)
class Block:
    label: str
    instructions: list[Instruction]

    @property
    def first(self) -> Instruction:
        """After its phis."""
        return next(instruction for instruction in self.instructions if instruction.op != "phi")


@dataclass(frozen=True)
class Declaration:
    """A variable as the source names it."""

    name: str
    type: CType
    span: Span | None
    last_line: int = 0
    """Of its scope. Only the tracer asks for it, and only C has any."""


@dataclass(eq=False)
class Function:
    name: str
    type: str
    parameters: list[Value]
    blocks: list[Block]
    span: Span | None = None
    variables: dict[str, Declaration] = field(default_factory=dict)
    """By alloca."""
    attributes: str = ""
    inlining: Literal["", "noinline", "inlinehint", "alwaysinline"] = ""
    linkage: str = "internal"
    source_name: str = ""

    def __iter__(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions

    def definitions(self) -> dict[str, Instruction]:
        return {instruction.name: instruction for instruction in self if instruction.name}

    def prepend(self, instructions: Sequence[Instruction]) -> None:
        self.blocks[0].instructions[:0] = instructions

    def rewrite(self, change: Callable[[Instruction, Builder], None]) -> None:
        """Replace each instruction by what `change` builds, which must `keep` it if it is to stay."""
        for block in self.blocks:
            builder = Builder()
            for instruction in block.instructions:
                builder.span = instruction.span
                change(instruction, builder)
            block.instructions = builder.instructions

    def substitute(self, names: dict[str, str]) -> None:
        for instruction in self if names else ():
            instruction.args = [Value(type, names.get(text, text)) for type, text in instruction.args]


@dataclass(eq=False)
class Global:
    name: str
    type: str
    initializer: str | None
    """None when it is only declared."""
    alignment: int = 1
    shared: bool = False
    constant_memory: bool = False
    declaration: Declaration | None = None
    linkage: str = "internal"


@dataclass
class Module:
    types: dict[str, str] = field(default_factory=dict)
    globals: dict[str, Global] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)


def names_in(text: str) -> list[str]:
    """The globals and functions that a constant mentions."""
    return [name for name in GLOBAL_NAME.findall(text) if name] if "@" in text else []


def root(pointer: str, definitions: dict[str, Instruction]) -> str:
    """The pointer that `pointer` was derived from by arithmetic."""
    while (source := definitions.get(pointer)) and source.op in ("getelementptr", "bitcast"):
        pointer = source.args[0].text
    return pointer


def address(instruction: Instruction) -> Value | None:
    """The memory that a load, a store or an atomic touches."""
    if instruction.op == "store":
        return instruction.args[1]
    return instruction.args[0] if instruction.op in ("load", "atomicrmw", "cmpxchg") else None
