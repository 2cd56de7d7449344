"""Turns pointers to functions into numbers that are checked at each call."""

from __future__ import annotations

import hashlib

from nbgpu.engine import ir, libc, primitives
from nbgpu.engine.abi import FaultKind
from nbgpu.engine.analysis.call_graph import is_indirect
from nbgpu.engine.ir import Block, Builder, Function, Instruction, Module, Value

RESOLVE = "@nbgpu.resolve"


def number_of(name: str) -> int:
    """The low bit of a pointer to a member means "virtual", so it stays clear."""
    return int(hashlib.sha256(name.encode()).hexdigest()[:14], 16) << 4


def number_function_pointers(module: Module) -> list[str]:
    """Makes a function's address a number, checked at each call; gives the functions that have one.

    A number stays good when the worker is replaced, and a wild one is a fault with a line.
    """
    numbers: dict[str, int] = {}

    def numbered(name: str) -> str:
        if name not in module.functions and name[1:] not in libc.MATHS:
            return "null" if name == "@__cxa_pure_virtual" else name
        numbers[name] = number_of(name)
        return f"inttoptr (i64 {numbers[name]} to ptr)"

    for variable in module.globals.values():
        if variable.initializer and "@" in variable.initializer:
            variable.initializer = ir.GLOBAL_NAME.sub(lambda m: numbered(m[1]) if m[1] else m[0], variable.initializer)

    def change(instruction: Instruction, builder: Builder) -> None:
        first = 1 if instruction.op == "call" else 0
        instruction.args[first:] = [
            Value(type, numbered(text) if text[0] == "@" else text) for type, text in instruction.args[first:]
        ]
        if is_indirect(instruction):
            number = builder.add("ptrtoint", "i64", instruction.args[0])
            target = builder.add("inttoptr", "ptr", builder.call("i64", RESOLVE, number))
            unknown = builder.add("icmp", "i1", target, Value("ptr", "null"), flags="eq")
            builder.call("void", primitives.FAIL_IF, unknown, ir.i64(FaultKind.CALL))
            instruction.args[0] = target
        builder.keep(instruction)

    for function in module.functions.values():
        function.rewrite(change)
    module.functions[RESOLVE] = _resolver(numbers)
    return list(numbers)


def _resolver(numbers: dict[str, int]) -> Function:
    builder = Builder()
    number, found = Value("i64", "%number"), ir.i64(0)
    for name, own in numbers.items():
        matches = builder.add("icmp", "i1", number, ir.i64(own), flags="eq")
        found = builder.add("select", "i64", matches, Value("i64", f"ptrtoint (ptr {name} to i64)"), found)
    builder.add("ret", "void", found)
    return Function(RESOLVE, "i64", [number], [Block("%entry", builder.instructions)])
