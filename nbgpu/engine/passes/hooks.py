"""Calls of an observer, which wait to be put around the instructions that they report."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container

from nbgpu.engine import ir, primitives
from nbgpu.engine.abi import NoteKind
from nbgpu.engine.analysis.accesses import Access
from nbgpu.engine.ir import Builder, Function, Instruction, Module, Value
from nbgpu.engine.script import Script

NULL = Value("ptr", "null")


def add_steps(function: Function, stepping: Container[Instruction]) -> None:
    """Has a warp's lanes meet before each of these."""

    def change(instruction: Instruction, builder: Builder) -> None:
        if instruction in stepping:
            builder.call("void", primitives.STEP, ir.i32(0))
        builder.keep(instruction)

    function.rewrite(change)


class Hooks:
    """Code that waits to be put around instructions."""

    def __init__(self) -> None:
        self.spins = False
        self.script: Script | None = None
        self.before: dict[Instruction, Builder] = defaultdict(Builder)
        self.after: dict[Instruction, Builder] = defaultdict(Builder)
        self.prologues: dict[str, Builder] = defaultdict(Builder)

    def insert(self, module: Module) -> None:
        for function in module.functions.values() if self.before or self.after else ():
            self.insert_in(function)

    def insert_in(self, function: Function) -> None:
        def change(instruction: Instruction, builder: Builder) -> None:
            builder.instructions += self.before[instruction].instructions if instruction in self.before else ()
            builder.keep(instruction)
            builder.instructions += self.after[instruction].instructions if instruction in self.after else ()

        function.rewrite(change)
        function.prepend(self.prologues[function.name].instructions)

    def note(self, instruction: Instruction, what: int, value: Value | int = 0) -> None:
        builder = (self.after if what == NoteKind.UNMARK else self.before)[instruction]
        builder.span = instruction.span
        builder.call("void", primitives.NOTE, ir.i32(what), value if isinstance(value, Value) else ir.i64(value))

    def mark(self, call: Instruction, marks: Value | int) -> None:
        self.note(call, NoteKind.MARK, marks)
        self.note(call, NoteKind.UNMARK, marks)

    def stored_length(self, instruction: Instruction, length: Value) -> Value:
        """To be used after it. A compare-and-swap that fails has written nothing."""
        if instruction.op != "cmpxchg":
            return length
        builder = self.after[instruction]
        swapped = builder.add("extractvalue", "i1", instruction.value, indices=(1,))
        return builder.add("select", "i64", swapped, length, ir.i64(0))

    def observe(self, instruction: Instruction, access: Access, value: Value = NULL, is_after: bool = False) -> None:
        builder = (self.after if is_after else self.before)[instruction]
        builder.span = access.span

        def moved(pointer: Value) -> Value:
            return builder.offset(pointer, access.offset)

        length = access.length if access.length.type == "i64" else builder.add("zext", "i64", access.length)
        value = value if value == NULL else moved(value)
        builder.call("void", primitives.OBSERVE, moved(access.pointer), length, ir.i32(access.flags), value)
