"""What is known of an integer in every lane, running or not: its range, and its parts as a sum."""

from __future__ import annotations

from typing import NamedTuple

from nbgpu.engine.ir import Instruction, Value
from nbgpu.engine.lower.lanes import counters
from nbgpu.engine.lower.lanes.counters import Range
from nbgpu.engine.lower.lanes.flow import FlowGraph
from nbgpu.engine.lower.lanes.scalarize import number, width
from nbgpu.engine.lower.lanes.target import LONGEST_AXIS, Warp

_MOST_TERMS = 8


def wrapped(value: int, bits: int) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def factor(instruction: Instruction) -> int | None:
    """The constant that a `mul` or a `shl` multiplies by."""
    constant = number(instruction.args[1]) if instruction.op in ("mul", "shl") else None
    if constant is None or instruction.op == "mul":
        return constant
    return 1 << constant if 0 <= constant < width(instruction.type) else None


class Sum(NamedTuple):
    """Of 64-bit values, each times a constant."""

    terms: dict[Value, int]
    constant: int = 0

    def plus(self, other: Sum, times: int = 1) -> Sum:
        terms = dict(self.terms)
        for value, count in other.terms.items():
            terms[value] = wrapped(terms.get(value, 0) + times * count, 64)
        constant = wrapped(self.constant + times * other.constant, 64)
        return Sum({value: count for value, count in terms.items() if count}, constant)


class Ranges:
    def __init__(self, graph: FlowGraph, warp: Warp, huge_grid: bool) -> None:
        self._warp, self._huge_grid = warp, huge_grid
        self._ranges = counters.ranges(graph)
        self._sums: dict[str, Sum] = {}
        for _, instruction in graph:
            if instruction.type[0] == "i" and instruction.type != "i1":
                half = 1 << width(instruction.type) - 1
                if (found := self._work_out(instruction)) and -half <= found[0] <= found[1] < half:
                    self._ranges[instruction.name] = found
            if instruction.type == "i64" and (total := self._add_up(instruction)) and len(total.terms) <= _MOST_TERMS:
                self._sums[instruction.name] = total

    def known(self, value: Value) -> Range | None:
        """As a signed number. Where there is a range, no step towards the value has wrapped around."""
        constant = number(value)
        return self._ranges.get(value.text) if constant is None else (constant, constant)

    def of(self, value: Value) -> Range:
        half = 1 << width(value.type) - 1
        return self.known(value) or (-half, half - 1)

    def sum(self, value: Value) -> Sum:
        constant = number(value)
        return self._sums.get(value.text) or Sum({value: 1}) if constant is None else Sum({}, constant)

    def of_sum(self, total: Sum) -> Range:
        low = high = total.constant
        for value, count in total.terms.items():
            ends = [count * end for end in self.of(value)]
            low, high = low + min(ends), high + max(ends)
        return low, high

    def _add_up(self, instruction: Instruction) -> Sum | None:
        if instruction.op in ("add", "sub"):
            return self.sum(instruction.args[0]).plus(
                self.sum(instruction.args[1]), 1 if instruction.op == "add" else -1
            )
        times = factor(instruction)
        return None if times is None else Sum({}).plus(self.sum(instruction.args[0]), times)

    def _work_out(self, instruction: Instruction) -> Range | None:
        op, warp = instruction.op, self._warp
        if op in ("thread", "field"):
            axis = int(instruction.args[0].text)
            if op == "field":
                if axis >= 3 or self._huge_grid:
                    return None
                return 0, LONGEST_AXIS // (warp.block[axis] - warp.padding * (axis == 0)) - 1
            overhangs = axis == 3 or (warp.block[axis] == warp.threads and axis == 0)
            return 0, (warp.warps * warp.width if overhangs else warp.block[axis]) - 1
        if op == "lane":
            return 0, warp.size - 1
        if op == "select":
            first, second = map(self.of, instruction.args[1:])
            return min(first[0], second[0]), max(first[1], second[1])
        if not instruction.args or instruction.args[0].type[0] != "i":
            return None
        if op == "zext" and (instruction.args[0].type == "i1" or self.of(instruction.args[0])[0] < 0):
            return 0, (1 << width(instruction.args[0].type)) - 1
        if op in ("zext", "sext", "trunc"):
            return (-1, 0) if instruction.args[0].type == "i1" else self.of(instruction.args[0])
        return (
            self._of_pair(instruction)
            if len(instruction.args) == 2 and instruction.args[1].type == instruction.type
            else None
        )

    def _of_pair(self, instruction: Instruction) -> Range | None:
        op, (low, high), (least, most) = instruction.op, self.of(instruction.args[0]), self.of(instruction.args[1])
        if op in ("add", "sub"):
            return (low + least, high + most) if op == "add" else (low - most, high - least)
        if op == "shl" and (times := factor(instruction)):
            return low * times, high * times
        if op == "mul":
            products = low * least, low * most, high * least, high * most
            return min(products), max(products)
        if op == "and" and (low >= 0 or least >= 0):
            return 0, min(end for start, end in ((low, high), (least, most)) if start >= 0)
        if op in ("or", "xor") and low >= 0 and least >= 0:
            return 0, (1 << max(high, most).bit_length()) - 1
        if op in ("llvm.smin", "llvm.smax"):
            pick = min if op == "llvm.smin" else max
            return pick(low, least), pick(high, most)
        if op == "llvm.umin" and least >= 0:
            return 0, most
        if least != most or least <= 0:
            return None
        if op == "urem":
            return 0, most - 1
        if op in ("lshr", "udiv") and low < 0:
            low, high = 0, (1 << width(instruction.type)) - 1
        if op in ("lshr", "ashr") and least < width(instruction.type):
            return low >> least, high >> least
        return (low // least, high // least) if op == "udiv" else None
