"""Addresses in optimised code as sums: what is known of them at compile time, and which of them are neighbours.

Sums of 32 bits or more are taken not to overflow, as those that lead into an array do not.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from nbgpu.engine.costs import Space
from nbgpu.engine.ir import Function, Instruction, Value
from nbgpu.engine.ir.layout import Layout

WIDEST = 16
"""Bytes that one instruction moves."""
_MOST_TERMS = 8
_INDEX_TYPES = ("i32", "i64", "ptr")
_SAME_NUMBER = ("sext", "zext", "bitcast", "ptrtoint", "inttoptr", "freeze")


class Sum(NamedTuple):
    terms: frozenset[tuple[str, int]]
    """Names with their factors. In an address, one is a pointer."""
    constant: int = 0


def _add(*parts: tuple[Sum, int]) -> Sum:
    factors: Counter[str] = Counter()
    for part, factor in parts:
        for name, own in part.terms:
            factors[name] += own * factor
    constant = sum(part.constant * factor for part, factor in parts)
    return Sum(frozenset(pair for pair in factors.items() if pair[1]), constant)


class LinearAddresses:
    def __init__(self, function: Function, layout: Layout, spaces: Mapping[str, Space]) -> None:
        """Definitions must come before their uses. `spaces` has the globals and the parameters."""
        self._layout, self._spaces, self._definitions = layout, spaces, function.definitions()
        self.sums: dict[str, Sum] = {}
        """Of the instructions that only add, scale and widen."""
        for instruction in function:
            parts = self._parts(instruction) if instruction.type in _INDEX_TYPES else None
            if parts and len((total := _add(*parts)).terms) <= _MOST_TERMS:
                self.sums[instruction.name] = total

    def of(self, value: Value) -> Sum:
        if value.text.lstrip("-").isdigit():
            return Sum(frozenset(), int(value.text))
        return self.sums.get(value.text) or Sum(frozenset({(value.text, 1)}))

    def origins(self, pointer: Value) -> set[str]:
        """The variables and parameters that it may point into; and any load or call that gave it."""
        found, seen, pending = set(), {pointer.text}, [pointer.text]
        while pending:
            source = self._definitions.get(name := pending.pop())
            if source and source.op in ("getelementptr", "bitcast", "phi", "select", "freeze"):
                pending += {text for type, text in source.args if type == "ptr"} - seen
                seen.update(pending)
            elif name[0] in "%@":
                found.add(name)
        return found

    def space(self, pointer: Value) -> Space:
        """Global, unless it is known to be another."""
        spaces = set(map(self._space_of, self.origins(pointer)))
        return spaces.pop() if len(spaces) == 1 else "global"

    def _space_of(self, origin: str) -> Space:
        source = self._definitions.get(origin)
        if source and source.op == "inttoptr":  # As PTX's addresses in shared memory are.
            starts = (self._definitions.get(name) for name, _ in self.of(source.value).terms)
            return "shared" if any(start and "shared_start" in start.callee for start in starts) else "global"
        return "own" if source and source.op == "alloca" else self._spaces.get(origin, "global")

    def alignment(self, address: Sum, around: frozenset[str] = frozenset()) -> int:
        """Of an address in shared memory, whose arrays a compiler aligns as it likes."""
        parts = (factor * self._alignment_of(name, around) for name, factor in address.terms if factor % WIDEST)
        return math.gcd(WIDEST, address.constant, *parts)

    def _alignment_of(self, name: str, around: frozenset[str]) -> int:
        if name in around or self._spaces.get(name) == "shared":
            return WIDEST
        source = self._definitions.get(name)
        if source is None or source.op not in ("phi", "select", "mul", "and") or len(around) > _MOST_TERMS:
            return 1
        operands = source.args[source.op == "select" :]
        each = [self.alignment(self.of(operand), around | {name}) for operand in operands]
        return math.prod(each) if source.op == "mul" else max(each) if source.op == "and" else min(each)

    def _parts(self, instruction: Instruction) -> list[tuple[Sum, int]] | None:
        op, operands = instruction.op, [self.of(argument) for argument in instruction.args]
        if op == "getelementptr":
            return [(operands[0], 1), *self._steps(instruction, operands[1:])]
        if op in _SAME_NUMBER and instruction.args[0].type in _INDEX_TYPES:
            return [(operands[0], 1)]
        if op in ("add", "sub") or (op == "or" and "disjoint" in instruction.flags):
            return [(operands[0], 1), (operands[1], -1 if op == "sub" else 1)]
        if op in ("mul", "shl") and not operands[1].terms:
            return [(operands[0], operands[1].constant if op == "mul" else 1 << operands[1].constant % 64)]
        return None

    def _steps(self, step: Instruction, indices: list[Sum]) -> Iterator[tuple[Sum, int]]:
        type = step.element_type
        for depth, index in enumerate(indices):
            offset, type = self._layout.member(type, 0 if index.terms else index.constant) if depth else (0, type)
            yield (Sum(frozenset(), offset), 1) if depth and not index.terms else (index, self._layout.size(type))
