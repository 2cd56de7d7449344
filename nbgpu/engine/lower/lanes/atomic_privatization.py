"""Finds the atomic additions that a core may add up by itself, and hand in when it has run its last block.

That spares a histogram a locked instruction for each item, on lines of the cache that all cores want. It takes
integers, a result that nobody reads, and a kernel that has no other way to look at that array.
"""

from __future__ import annotations

from collections.abc import Collection

from nbgpu.engine.ir import Instruction, Value
from nbgpu.engine.lower.lanes.addresses import ARGUMENTS, SYMBOLS, in_table, origin
from nbgpu.engine.lower.lanes.flow import FlowGraph
from nbgpu.engine.lower.lanes.ranges import Ranges
from nbgpu.engine.program import BASE_OFFSET

Base = tuple[str, int]
"""The table that holds an array's first address, and the offset in it."""


class PrivatizedAtomics:
    def __init__(self, graph: FlowGraph, ranges: Ranges, pointers: Collection[int]) -> None:
        """`pointers` has the offsets of the pointer arguments."""
        self._graph, self._ranges, self._pointers = graph, ranges, pointers
        self.rivals: dict[Instruction, list[tuple[Base, Base]]] = {}
        """For each such addition, the pairs of arrays that must differ. A launch may pass one array twice."""
        used = graph.used()
        sums: list[tuple[Instruction, Base]] = []
        others: set[Base] = set()
        for _, instruction in graph:
            is_global = (bases := self._bases(instruction)) != set()
            is_sum = (
                instruction.op == "atomicrmw"
                and instruction.flags in ("add", "sub")
                and instruction.type in ("i32", "i64")
            )
            is_signal = instruction.op in ("atomicrmw", "cmpxchg") or (
                instruction.op in ("load", "store") and bool(instruction.flags)
            )
            if bases is None or instruction.op in ("fence", "step", "print", "allocate", "release"):
                return
            if is_global and is_sum and instruction.name not in used:
                sums.append((instruction, bases.pop()))
            elif is_global and is_signal and instruction.name in used:
                return  # A block may learn through it that another has come this far.
            else:
                others |= bases
        for instruction, base in sums:
            rivals = others | {other for twin, other in sums if twin.type != instruction.type}
            if base not in rivals:
                self.rivals[instruction] = [(base, other) for other in sorted(rivals)]

    def _bases(self, instruction: Instruction) -> set[Base] | None:
        """The arrays in global memory that it touches; None if there is no telling."""
        count = 1 + (instruction.flags != "memset") if instruction.op == "copy" else 1
        is_access = instruction.op in ("load", "store", "record", "atomicrmw", "cmpxchg", "copy")
        found: set[Base] = set()
        for whole in map(self._ranges.sum, instruction.args[:count] if is_access else ()):
            is_own = any(origin(whole, self._graph, op) for op in ("shared", "private", "table"))
            if is_own or any(term.text.startswith("ptrtoint") for term in whole.terms):
                continue
            roots = [base for term, times in whole.terms.items() if times == 1 and (base := self._base(term))]
            if len(roots) != 1:
                return None
            found.update(roots)
        return found

    def _base(self, term: Value) -> Base | None:
        table, offset = in_table(term, self._graph, self._ranges) or ("", 0)
        if table == ARGUMENTS and offset in self._pointers:
            return table, offset + BASE_OFFSET
        return (table, offset) if table == SYMBOLS else None
