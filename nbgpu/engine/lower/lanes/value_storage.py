"""Where a value stays between blocks: in a variable that LLVM puts in registers or, across a barrier, in memory."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from nbgpu.engine.ir import Value
from nbgpu.engine.ir.layout import round_up
from nbgpu.engine.lower.lanes.flow import FlowGraph, FlowNode
from nbgpu.engine.lower.lanes.scalarize import width
from nbgpu.engine.lower.lanes.uniformity import Uniformity
from nbgpu.engine.lower.lanes.writer import Writer


@dataclass
class Home:
    type: str
    size: int
    names: list[str]
    """One for each row that has a base of its own."""
    readers: set[FlowNode] = field(default_factory=set)
    regions: dict[int, None] = field(default_factory=dict)

    @property
    def alignment(self) -> int:
        return min(self.size, 64)


class ValueStorage:
    def __init__(self, graph: FlowGraph, uniformity: Uniformity, writer: Writer) -> None:
        self._graph, self._uniformity, self._out = graph, uniformity, writer
        self._storage: dict[str, Home] = {}
        self.guests: dict[Value, Value] = {}
        self.turns: dict[int, list[str]] = defaultdict(list)
        """What opens a warp's turn in each region."""

    def __contains__(self, name: str) -> bool:
        return name in self._storage

    def share(self, value: Value, owner: Value) -> None:
        """The two are never needed at once."""
        self.guests[value] = owner

    def __getitem__(self, value: Value) -> Home:
        value = self.guests.get(value, value)
        if value.text not in self._storage:
            shape, warp = self._uniformity[value], self._out.warp
            type, size = value.type, 1 << (max(width(value.type), 8) - 1).bit_length() - 3
            if shape.varying:
                type, size = ("i64", 8) if type == "i1" else (f"<{warp.width} x {type}>", size * warp.width)
            names = [f"home{len(self._storage)}.{row}" for row in range(warp.rows if shape.by_row else 1)]
            self._storage[value.text] = Home(type, size, names)
        return self._storage[value.text]

    def places(self, value: Value) -> list[str]:
        """As the region that is being written knows them."""
        home = self[value]
        home.regions[self._out.region] = None
        return list(map(self._out.own, home.names))

    def place(self) -> tuple[list[str], int]:
        """What opens the function, and the bytes in a warp's frame. This fills `turns`."""
        out, opening, offset = self._out, [], 0
        has_barrier = any(node.barrier for node in self._graph.nodes)
        for name, home in sorted(self._storage.items(), key=lambda pair: -pair[1].size):
            is_kept = has_barrier and self._crosses_barrier(name, home)
            for row in home.names:
                for out.region in home.regions:
                    place, turn = out.own(row), self.turns[out.region]
                    if is_kept:
                        turn.append(f"{place} = getelementptr i8, ptr {out.own('frame')}, i64 {offset}")
                        continue
                    opening.append(f"{place} = alloca {home.type}, align {home.alignment}")
                    # Or LLVM would carry the last warp's value along every path that skips the assignment.
                    turn.append(f"store {home.type} undef, ptr {place}, align {home.alignment}")
                offset += home.size * is_kept
        return opening, round_up(offset, 64)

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
