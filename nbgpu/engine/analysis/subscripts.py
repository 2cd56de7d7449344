"""What the checker watches of an index: the rows that it must stay in, and the arithmetic that may overflow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from nbgpu.engine.analysis.value_uses import local_variable
from nbgpu.engine.ir import Function, Instruction, Module, Value
from nbgpu.engine.ir.layout import array_shape


def inner_indices(pointer: str, definitions: dict[str, Instruction], module: Module) -> Iterator[tuple[Value, int]]:
    """Each index of `a[i][j]` but the first, with the length of its row."""
    while (step := definitions.get(pointer)) and step.op == "getelementptr" and len(step.args) == 3:
        pointer, (shape, _) = step.args[0].text, array_shape(step.element_type)
        before, variable = definitions.get(pointer), module.globals.get(pointer)
        outer = variable.type if variable else before.element_type if before else ""
        is_row_pointer = (
            before and before.op == "getelementptr" and len(before.args) == 2 and outer == step.element_type
        )
        if shape and shape[0] and (is_row_pointer or len(array_shape(outer)[0]) > len(shape)):
            yield step.args[2], shape[0]


def signed_arithmetic(module: Module) -> set[Instruction]:
    """The user's sums and products of `int`s that go into an index, by way of variables, arguments and results."""
    functions = {name: function for name, function in module.functions.items() if function.span}
    sources: dict[object, list[object]] = defaultdict(list)
    for function in functions.values():
        _add_sources(function, functions, sources)
    reached, pending = set(), list(sources[None])
    while pending:
        if (node := pending.pop()) not in reached:
            reached.add(node)
            pending += sources.get(node, ())
    return {node for node in reached if isinstance(node, Instruction)}


def _add_sources(function: Function, functions: dict[str, Function], sources: dict[object, list[object]]) -> None:
    name, definitions = function.name, function.definitions()
    for instruction in function:
        result, op = (name, instruction.name), instruction.op
        numbers = [(name, text) for type, text in instruction.args if type != "ptr"]
        if op == "getelementptr":
            sources[None] += numbers
        elif op in ("load", "store") and (variable := local_variable(instruction.args[-1].text, definitions)):
            sources[result if op == "load" else (name, variable)] += [(name, variable)] if op == "load" else numbers
        elif op == "ret":
            sources[name] += numbers
        elif callee := functions.get(instruction.callee):
            sources[result].append(callee.name)
            for argument, parameter in zip(instruction.args[1:], callee.parameters, strict=False):
                sources[callee.name, parameter.text].append((name, argument.text))
        elif instruction.name:
            may_overflow = op in ("add", "sub", "mul") and instruction.type == "i32" and "nsw" in instruction.flags
            sources[result] += [*numbers, *[instruction] * may_overflow]
