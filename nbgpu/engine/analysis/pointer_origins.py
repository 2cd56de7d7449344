"""Which of a kernel's parameters a pointer comes from, in whatever order the statements run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from nbgpu.engine import ir
from nbgpu.engine.analysis.value_uses import local_variable
from nbgpu.engine.ir import Module

Name = tuple[str, str]
"""A function, and a value in it."""

_UNKNOWN = -1


def origins(module: Module, kernels: Iterable[str]) -> dict[Name, int]:
    """The place among the kernel's parameters, for each pointer that can come from only one."""
    flows: dict[object, list[object]] = defaultdict(list)
    pending: list[tuple[object, int]] = [
        ((kernel, parameter.text), place)
        for kernel in kernels
        for place, parameter in enumerate(module.functions[kernel].parameters)
    ]
    for name, function in module.functions.items():
        definitions = function.definitions()
        for instruction in function:
            result, pointers = (
                (name, instruction.name),
                [(name, text) for type, text in instruction.args if type == "ptr"],
            )
            address = ir.address(instruction)
            variable = local_variable(address.text, definitions) if address else None
            if callee := module.functions.get(instruction.callee):
                flows[callee.name].append(result)
                for argument, parameter in zip(instruction.args[1:], callee.parameters, strict=False):
                    flows[name, argument.text].append((callee.name, parameter.text))
            elif instruction.op == "store" and variable:
                flows[name, instruction.args[0].text].append((name, variable, "content"))
            elif instruction.op == "ret" and pointers:
                flows[pointers[0]].append(name)
            elif instruction.type != "ptr":
                continue
            elif instruction.op == "load" and variable:
                flows[name, variable, "content"].append(result)
            elif instruction.op in ("getelementptr", "bitcast", "select", "phi"):
                for pointer in pointers:
                    flows[pointer].append(result)
            else:
                pending.append((result, _UNKNOWN))
    found: dict[object, int] = {}
    while pending:
        node, place = pending.pop()
        if found.get(node) not in (place, _UNKNOWN):
            found[node] = place if node not in found else _UNKNOWN
            pending += [(later, found[node]) for later in flows.get(node, ())]
    return {node: place for node, place in found.items() if isinstance(node, tuple) and place != _UNKNOWN}
