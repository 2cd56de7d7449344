"""What a kernel does with the values that it reads, as far as the checker's verdicts depend on that.

A volatile read that a loop waits on is synchronisation, and any other is data. A plain read that only seeds a
compare-and-swap loop may be stale. A ticket orders things only if the thread looks at it.
"""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from nbgpu.engine import ir
from nbgpu.engine.analysis import control_flow
from nbgpu.engine.analysis.call_graph import CallGraph
from nbgpu.engine.ir import Function, Instruction, Module
from nbgpu.engine.primitives import WARP_OPERATIONS
from nbgpu.frontends.cxx.mangling import is_of_cccl

_ORDERED_ATOMIC = re.compile(r"@_Z\d+atomic_\w+U7_Atomic")
"""One of OpenCL C 2.0, which can be a fence too."""


def is_special(instruction: Instruction) -> bool:
    """Whether it is an atomic or a volatile access."""
    return instruction.op in ("atomicrmw", "cmpxchg") or (
        instruction.op in ("load", "store") and bool(instruction.flags)
    )


class ValueUses:
    def __init__(self, module: Module, calls: CallGraph) -> None:
        self._module, self._calls = module, calls
        self._reachable = functools.cache(
            lambda name: [instruction for found in calls.reachable(name) for instruction in found]
        )
        self._definitions = functools.cache(Function.definitions)
        self._stored = functools.cache(self._values_stored)
        everything = [instruction for function in module.functions.values() for instruction in function]
        self._has_fences = any(
            instruction.op == "fence" or _ORDERED_ATOMIC.match(instruction.callee) for instruction in everything
        )
        self.signals: set[Instruction] = set()
        self.spins = False
        """Whether some loop waits on an atomic or a volatile read."""
        self.guesses: set[Instruction] = set()
        self.tested: set[Instruction] = set()
        self.consumers: dict[Instruction, str] = {}
        """Warp operations whose results are used before any branch could discard them, with the opcode that does."""
        self.carriers: set[Instruction] = set()
        """Stores and atomics whose values come from warp operations."""
        if any(instruction.callee in WARP_OPERATIONS for instruction in everything):
            self._follow_warp_values()
        has_specials = any(map(is_special, everything))
        for function in module.functions.values() if has_specials else ():
            if is_of_cccl(function.name) and control_flow.loops(function):  # Such as a barrier's wait.
                self.spins |= any(self.does(instruction, is_special) for instruction in function)
        for function in (function for function in module.functions.values() if function.span):
            self.consumers.update(self._consumed_at_once(function))
            if has_specials:
                self.signals.update(self._signals(function))
                self.guesses.update(self._guesses(function))
                compared = [
                    text
                    for instruction in function
                    if instruction.op in ("icmp", "fcmp")
                    for _, text in instruction.args
                ]
                self.tested.update(self._sources(function, compared))

    def is_ours(self, call: Instruction) -> bool:
        """Whether it calls a function of our headers, which counts as a single operation at the caller's line."""
        callee = self._module.functions.get(call.callee)
        return callee is not None and callee.span is None

    def does(self, instruction: Instruction, test: Callable[[Instruction], bool]) -> bool:
        return test(instruction) or (self.is_ours(instruction) and any(map(test, self._reachable(instruction.callee))))

    def _signals(self, function: Function) -> Iterator[Instruction]:
        blocks, definitions = function.blocks, self._definitions(function)
        for instruction in function:
            is_equality = instruction.op == "icmp" and instruction.flags in ("eq", "ne")
            if not is_equality and (instruction.op, instruction.type) != ("trunc", "i1"):
                continue
            sources = self._sources(function, [argument.text for argument in instruction.args])
            if self._has_fences:
                yield from sources
            elif instruction.op == "trunc" or instruction.args[1].text == "0":  # As in `if (*found) return;`.
                yield from (source for source in sources if not _has_varying_index(source, definitions))
        own = set(definitions.values())
        for loop in control_flow.loops(function):
            inside = {block.label for block in loop}
            # A `break` or a `return` stands in a block of its own, which only leaves.
            ends = {block.label: block.instructions[-1] for block in blocks}
            staying = {label for label in inside if inside.intersection(ends[label].labels)}
            tests = [
                ends[label]
                for label in staying
                if ends[label].args and ends[label].span and not staying.issuperset(ends[label].labels)
            ]
            outside = own - {instruction for block in loop for instruction in block.instructions}
            awaited = set(self._sources(function, [test.args[0].text for test in tests])) - outside
            self.spins |= any(self.does(instruction, is_special) for instruction in awaited)
            yield from awaited

    def _guesses(self, function: Function) -> Iterator[Instruction]:
        for instruction in function:
            if self.does(instruction, lambda inner: inner.op == "cmpxchg"):
                operands = instruction.args[1:] if instruction.op == "call" else instruction.args
                if len(operands) == 3:  # The address, the expected value and the new one.
                    yield from self._sources(function, [operands[1].text])

    def _sources(self, function: Function, names: Iterable[str]) -> Iterator[Instruction]:
        """The reads of memory that these values are worked out from."""
        pending = [(function, name) for name in names]
        seen = set(pending)
        while pending:
            owner, name = pending.pop()
            definitions = self._definitions(owner)
            if (instruction := definitions.get(name)) is None:
                continue
            if instruction.op == "load" and (variable := local_variable(instruction.args[0].text, definitions)):
                inputs = [(owner, text) for text in self._stored(owner)[variable]]
            elif instruction.op == "load" or self.does(instruction, is_special):
                yield instruction
                continue
            else:
                inputs = [(owner, text) for type, text in instruction.args if type != "ptr"]
                if (callee := self._module.functions.get(instruction.callee)) and callee.span:
                    inputs += [(callee, end.args[0].text) for end in callee if end.op == "ret" and end.args]
            pending += set(inputs) - seen
            seen.update(inputs)

    def _values_stored(self, function: Function) -> dict[str, list[str]]:
        stored = defaultdict(list)
        for instruction in function:
            if instruction.op == "store" and (
                variable := local_variable(instruction.args[1].text, self._definitions(function))
            ):
                stored[variable].append(instruction.args[0].text)
        return stored

    def _consumed_at_once(self, function: Function) -> Iterator[tuple[Instruction, str]]:
        definitions = self._definitions(function)
        for block in function.blocks:
            holders: dict[str, Instruction] = {}
            for instruction in block.instructions:
                held = [holders[text] for _, text in instruction.args if text in holders]
                if held and instruction.op == "store" and local_variable(instruction.args[1].text, definitions):
                    holders[instruction.args[1].text] = held[0]
                elif held and (instruction.op == "load" or instruction.op in ir.CASTS):
                    holders[instruction.name] = held[0]
                elif instruction.op not in ("select", "ret"):
                    yield from ((operation, instruction.op) for operation in held)
                if instruction.name and self._is_warp_operation(instruction):
                    holders[instruction.name] = instruction

    def _is_warp_operation(self, instruction: Instruction) -> bool:
        return self.does(instruction, lambda inner: inner.callee in WARP_OPERATIONS)

    def _follow_warp_values(self) -> None:
        """Through arithmetic, variables, arguments and results, in whatever order the statements run."""
        functions = {name: function for name, function in self._module.functions.items() if function.span}
        flows: dict[object, list[object]] = defaultdict(list)
        for name, function in functions.items():
            definitions = self._definitions(function)
            for instruction in function:
                inputs = [(name, local_variable(text, definitions) or text) for _, text in instruction.args]
                if self._is_warp_operation(instruction):
                    flows[None].append((name, instruction.name))
                elif instruction.op == "store":
                    flows[inputs[0]] += [
                        instruction,
                        *inputs[1:2] * bool(local_variable(instruction.args[1].text, definitions)),
                    ]
                elif instruction.op == "ret" and inputs:
                    flows[inputs[0]].append(name)
                elif callee := functions.get(instruction.callee):
                    flows[callee.name].append((name, instruction.name))
                    for source, parameter in zip(inputs[1:], callee.parameters, strict=False):
                        flows[source].append((callee.name, parameter.text))
                elif instruction.op != "getelementptr":
                    for source in inputs:
                        flows[source] += [instruction, (name, instruction.name)]
        reached, pending = set(), list(flows[None])
        while pending:
            if (node := pending.pop()) not in reached:
                reached.add(node)
                pending += flows.get(node, ())
        self.carriers = {node for node in reached if isinstance(node, Instruction)}


def _has_varying_index(load: Instruction, definitions: dict[str, Instruction]) -> bool:
    pointer = load.args[0].text if load.op == "load" else ""
    while (step := definitions.get(pointer)) and step.op == "getelementptr":
        if any(text[0] == "%" for _, text in step.args[1:]):
            return True
        pointer = step.args[0].text
    return False


def local_variable(pointer: str, definitions: dict[str, Instruction]) -> str | None:
    origin = definitions.get(ir.root(pointer, definitions))
    return origin.name if origin and origin.op == "alloca" else None
