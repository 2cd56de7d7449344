"""Where a value stays between blocks: in a variable that LLVM puts in registers or, across a barrier, in memory."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from nbgpu.engine.ir import Value
from nbgpu.engine.ir.layout import round_up
from nbgpu.engine.lower.lanes.flow import FlowGraph, FlowNode
from nbgpu.engine.lower.lanes.scalarize import width
from nbgpu.engine.lower.lanes.target import Warp
from nbgpu.engine.lower.lanes.uniformity import Uniformity


@dataclass
class Home:
    type: str
    size: int
    places: list[str]
    """One for each row that has a base of its own."""
    readers: set[FlowNode] = field(default_factory=set)

    @property
    def alignment(self) -> int:
        return min(self.size, 64)


class ValueStorage:
    def __init__(self, graph: FlowGraph, uniformity: Uniformity, warp: Warp) -> None:
        self._graph, self._uniformity, self._warp = graph, uniformity, warp
        self._storage: dict[str, Home] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._storage

    def __getitem__(self, value: Value) -> Home:
        if value.text not in self._storage:
            shape, warp = self._uniformity[value], self._warp
            type, size = value.type, 1 << (max(width(value.type), 8) - 1).bit_length() - 3
            if shape.varying:
                type, size = ("i64", 8) if type == "i1" else (f"<{warp.width} x {type}>", size * warp.width)
            places = [f"%home{len(self._storage)}.{row}" for row in range(warp.rows if shape.by_row else 1)]
            self._storage[value.text] = Home(type, size, places)
        return self._storage[value.text]

    def place(self) -> tuple[list[str], list[str], int]:
        """What opens the function, what opens each warp's turn, and the bytes in a warp's frame."""
        opening, turn, offset = [], [], 0
        kept: dict[int, list[str]] = defaultdict(list)
        has_barrier = any(node.barrier for node in self._graph.nodes)
        for name, home in self._storage.items():
            if has_barrier and self._crosses_barrier(name, home):
                kept[home.size] += home.places
                continue
            opening += [f"{place} = alloca {home.type}, align {home.alignment}" for place in home.places]
            # Or LLVM would carry the last warp's value along every path that skips the assignment.
            turn += [f"store {home.type} undef, ptr {place}, align {home.alignment}" for place in home.places]
        for size in sorted(kept, reverse=True):
            for place in kept[size]:
                turn.append(f"{place} = getelementptr i8, ptr %frame, i64 {offset}")
                offset += size
        return opening, turn, round_up(offset, 64)

    def _crosses_barrier(self, name: str, home: Home) -> bool:
        loop = self._graph.results.get(name)
        origin = loop.nodes if loop else {self._graph.places[name]}
        seen = home.readers - origin
        pending = list(seen)
        while pending:
            for source in (edge.source for edge in pending.pop().sources):
                if source.barrier:
                    return True
                if source not in seen and source not in origin:
                    seen.add(source)
                    pending.append(source)
        return False
