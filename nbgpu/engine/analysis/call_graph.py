"""Who calls whom: the order of functions, and recursion."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from nbgpu.engine.ir import Function, Instruction, Module


class CallGraph:
    """A call through a pointer counts as a call of every function whose address is taken."""

    def __init__(self, module: Module, pointed_to: Iterable[str]) -> None:
        self._module = module
        self.pointed_to = [name for name in pointed_to if name in module.functions]
        self._callees = {
            name: list(dict.fromkeys(target for instruction in function for target in self.targets(instruction)))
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
        return [self._module.functions[descendant] for descendant in self._walk([name], set())]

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
