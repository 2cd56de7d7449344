"""Who calls whom: the order of functions, recursion, and calls through pointers."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator

from nbgpu.engine import ir, libc
from nbgpu.engine.ir import Block, Builder, Function, Instruction, Module, Value
from nbgpu.engine.program import Fault

_RESOLVE = "@nbgpu.resolve"


class CallGraph:
    """A call through a pointer counts as a call of every function whose address is taken."""

    def __init__(self, module: Module, pointed_to: Iterable[str]) -> None:
        self._module = module
        self.pointed_to = [name for name in pointed_to if name in module.functions]
        self._callees = {
            name: list(dict.fromkeys(target for item in function for target in self.targets(item)))
            for name, function in module.functions.items()
        }
        self.recursive: set[str] = set()
        """At least one function of every cycle."""
        self.bottom_up = list(self._walk(module.functions, self.recursive))
        """Callees before their callers, except around a cycle."""

    def targets(self, instruction: Instruction) -> list[str]:
        callee = instruction.callee
        if callee in self._module.functions:
            return [callee]
        return self.pointed_to if is_indirect(instruction) else []

    def callees(self, name: str) -> list[str]:
        return self._callees[name]

    def reachable(self, name: str) -> list[Function]:
        return [self._module.functions[item] for item in self._walk([name], set())]

    def _walk(self, roots: Iterable[str], cycles: set[str]) -> Iterator[str]:
        seen: set[str] = set()
        path: dict[str, Iterator[str]] = {"": iter(roots)}
        while path:
            current = next(reversed(path))
            callee = next(path[current], None)
            if callee is None:
                del path[current]
                if current:
                    yield current
            elif callee in path:
                cycles.add(callee)
            elif callee not in seen:
                seen.add(callee)
                path[callee] = iter(self._callees[callee])


def is_indirect(instruction: Instruction) -> bool:
    return instruction.op == "call" and not instruction.callee.startswith("@")


def number_function_pointers(module: Module) -> list[str]:
    """Makes a function's address a number, checked at each call; gives the functions that have one.

    A number stays good when the worker is replaced, and a wild one is a fault with a line.
    """
    numbers: dict[str, int] = {}

    def numbered(name: str) -> str:
        if name not in module.functions and name[1:] not in libc.MATHS:
            return "null" if name == "@__cxa_pure_virtual" else name
        # The low bit of a pointer to a member means "virtual", so it stays clear.
        numbers[name] = int(hashlib.sha256(name.encode()).hexdigest()[:14], 16) << 4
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
            target = builder.add("inttoptr", "ptr", builder.call("i64", _RESOLVE, number))
            unknown = builder.add("icmp", "i1", target, Value("ptr", "null"), flags="eq")
            builder.call("void", "@nbgpu.fail_if", unknown, ir.i64(Fault.CALL))
            instruction.args[0] = target
        builder.keep(instruction)

    for function in module.functions.values():
        function.rewrite(change)
    module.functions[_RESOLVE] = _resolver(numbers)
    return list(numbers)


def _resolver(numbers: dict[str, int]) -> Function:
    builder = Builder()
    number, found = Value("i64", "%number"), ir.i64(0)
    for name, own in numbers.items():
        matches = builder.add("icmp", "i1", number, ir.i64(own), flags="eq")
        found = builder.add("select", "i64", matches, Value("i64", f"ptrtoint (ptr {name} to i64)"), found)
    builder.add("ret", "void", found)
    return Function(_RESOLVE, "i64", [number], [Block("%entry", builder.instructions)])
