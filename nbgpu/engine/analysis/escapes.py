"""Which local variables need their bounds found at run time.

Bounds travel beside a pointer through arithmetic, pointer variables, arguments and results. Once a pointer
is stored anywhere else, only its address is left to go by.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from nbgpu.engine import ir
from nbgpu.engine.analysis.call_graph import CallGraph, is_indirect
from nbgpu.engine.ir import Function, Instruction, Module
from nbgpu.engine.ir.layout import Layout
from nbgpu.frontends.ctype import Signature, as_constant

_Node = tuple[str, str]
"""A function, and a value in it."""

_RESULT = "ret"
_STORED: _Node = ("", "stored")
_CAPTURED: _Node = ("", "captured")


def pointer_variables(function: Function) -> set[str]:
    """The allocas that hold a pointer and are only ever loaded and stored whole."""
    candidates = {
        instruction.name for instruction in function if instruction.op == "alloca" and instruction.element_type == "ptr"
    }
    for instruction in function:
        if instruction.op == "store" and instruction.args[0].type == "ptr":
            candidates.discard(instruction.args[0].text)
        elif not (instruction.op == "load" and instruction.type == "ptr"):
            candidates.difference_update(text for _, text in instruction.args)
    return candidates


def is_capture(address: str, definitions: dict[str, Instruction]) -> bool:
    """Whether `address` is a member of a lambda."""
    step = definitions.get(address)
    return step is not None and step.op == "getelementptr" and step.element_type.startswith("%class.anon")


def escaping_locals(module: Module, calls: CallGraph, layout: Layout) -> dict[str, list[Instruction]]:
    """For each function, the allocas that the runtime must know about.

    A number that a lambda captures by reference is left out: telling the runtime would pin it to memory.
    """
    sources: dict[_Node, list[_Node]] = defaultdict(list)
    for function in module.functions.values():
        for origin, destination in _flows(function, module, calls):
            sources[destination].append(origin)
    stored, captured = _leading_to(_STORED, sources), _leading_to(_CAPTURED, sources)
    return {
        name: [
            instruction
            for instruction in function
            if instruction.op == "alloca"
            and (
                (name, instruction.name) in stored
                or ((name, instruction.name) in captured and layout.has_array(instruction.element_type))
            )
        ]
        for name, function in module.functions.items()
    }


def written_pointers(module: Module, calls: CallGraph) -> set[_Node]:
    """The pointers through which memory may be changed."""
    sources: dict[_Node, list[_Node]] = defaultdict(list, {_STORED: [_CAPTURED]})
    for function in module.functions.values():
        for origin, destination in _flows(function, module, calls):
            sources[destination].append(origin)
        for instruction in function:
            target = instruction.args[1] if instruction.callee.startswith("@llvm.mem") else ir.address(instruction)
            if target and instruction.op != "load":
                sources[_STORED].append((function.name, target.text))
    return _leading_to(_STORED, sources)


def with_constants(module: Module, calls: CallGraph, kernels: Iterable[Signature]) -> Iterator[Signature]:
    """Each, with `const` on the pointers that nothing is written through."""
    written = written_pointers(module, calls)
    for kernel in kernels:
        changed = {
            n
            for n, (_, text) in enumerate(module.functions[kernel.symbol].parameters)
            if (kernel.symbol, text) in written
        }
        parameters = (own if n in changed else as_constant(own) for n, own in enumerate(kernel.parameters))
        yield kernel._replace(parameters=tuple(parameters))


def _flows(function: Function, module: Module, calls: CallGraph) -> list[tuple[_Node, _Node]]:
    here, variables, definitions = function.name, pointer_variables(function), function.definitions()
    flows: list[tuple[_Node, _Node]] = []
    for instruction in function:
        result, pointers = (here, instruction.name), [(here, text) for type, text in instruction.args if type == "ptr"]
        if instruction.op in ("getelementptr", "bitcast", "select", "phi", "freeze"):
            flows += [(pointer, result) for pointer in pointers]
        elif instruction.op == "load" and instruction.args[0].text in variables:
            flows.append(((here, f"*{instruction.args[0].text}"), result))
        elif instruction.op == "store" and instruction.args[0].type == "ptr":
            address = instruction.args[1].text
            in_memory = _CAPTURED if is_capture(address, definitions) else _STORED
            flows.append((pointers[0], (here, f"*{address}") if address in variables else in_memory))
        elif instruction.op == "ret":
            flows += [(pointer, (here, _RESULT)) for pointer in pointers]
        elif instruction.op in ("ptrtoint", "insertvalue"):
            flows += [(pointer, _STORED) for pointer in pointers]
        elif instruction.op in ("atomicrmw", "cmpxchg"):
            flows += [(pointer, _STORED) for pointer in pointers[1:]]
        elif instruction.callee in module.functions or is_indirect(instruction):
            for callee in calls.targets(instruction):
                pairs = zip(instruction.args[1:], module.functions[callee].parameters, strict=False)
                flows += [((here, arg.text), (callee, to.text)) for arg, to in pairs if arg.type == "ptr"]
                flows.append(((callee, _RESULT), result))
    return flows


def _leading_to(target: _Node, sources: dict[_Node, list[_Node]]) -> set[_Node]:
    found, pending = {target}, [target]
    while pending:
        fresh = set(sources.get(pending.pop(), ())) - found
        found |= fresh
        pending += fresh
    return found
