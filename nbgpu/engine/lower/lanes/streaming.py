"""Finds the stores that may pass the cache by, which spares reading each line before it is overwritten.

That pays when a kernel's arrays would not stay in the cache anyway, for an array that it does not read.
The locked instruction with which a runner takes its next blocks makes them visible.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from nbgpu.engine.ir import Instruction
from nbgpu.engine.lower.lanes import addresses
from nbgpu.engine.lower.lanes.flow import FlowGraph
from nbgpu.engine.lower.lanes.ranges import Ranges
from nbgpu.engine.lower.lanes.writer import Writer
from nbgpu.engine.program import SIZE_OFFSET

LINE = 64
_LARGEST_CACHE = 32 << 20
_MOST_STORES = 4


class Streaming:
    def __init__(self, graph: FlowGraph, ranges: Ranges, pointers: Collection[int], writer: Writer) -> None:
        self._pointers, self._out = sorted(pointers), writer
        roots = {
            each: addresses.root(whole, graph, ranges, pointers)
            for _, each in graph
            if each.op in ("load", "store", "record")
            and not addresses.origin(whole := ranges.sum(each.args[0]), graph, "table")
        }
        read = {root for access, root in roots.items() if access.op == "load"}
        stores = [
            access
            for access, root in roots.items()
            if access.op != "load" and isinstance(root, int) and root not in read
        ]
        signals = any(each.op in ("fence", "atomicrmw", "cmpxchg", "step", "copy") for _, each in graph)
        self._stores = [] if signals or None in read or len(stores) > _MOST_STORES else stores

    def condition(self, store: Instruction, pointers: Sequence[str], row_bytes: int) -> str:
        """When all lanes fill whole lines, and the launch is large."""
        out, total, places = self._out, "0", "0"
        if store not in self._stores or row_bytes % LINE:
            return "false"
        for offset in self._pointers:
            total = out.pure(f"add i64 {total}, {out.from_table(addresses.ARGUMENTS, offset + SIZE_OFFSET)}")
        for pointer in pointers:
            places = out.pure(f"or i64 {places}, {out.pure(f'ptrtoint {pointer} to i64')}")
        is_aligned = out.pure(f"icmp eq i64 {out.pure(f'and i64 {places}, {LINE - 1}')}, 0")
        return out.every([out.pure(f"icmp ugt i64 {total}, {_LARGEST_CACHE}"), is_aligned, out.all_running()])
