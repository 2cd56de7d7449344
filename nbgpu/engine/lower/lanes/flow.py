"""The kernel's blocks in the order that a warp takes them: forward only, with each loop in one piece."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from nbgpu.engine import ir
from nbgpu.engine.ir import Block, Builder, Instruction, Value, graphs, printer
from nbgpu.engine.lower.lanes.target import Unsuitable

ACCESSES = ("load", "store", "record", "check", "atomicrmw", "cmpxchg")
"""The instructions whose first argument is an address."""
LOCKSTEP = ("converged", "step")
COLLECTIVE = ("masked", *LOCKSTEP)
SERVICES = ("enter", "exit", "allocate", "release", "print")
EFFECTS = frozenset({*ACCESSES, *COLLECTIVE, *SERVICES, "fail", "copy", "fence", "votes", "word"})


@dataclass(eq=False)
class FlowNode:
    """A block. With two targets it takes the first if `condition` holds; a target of None ends the thread."""

    body: list[Instruction]
    index: int = 0
    condition: Value | None = None
    targets: list[Edge] = field(default_factory=list)
    barrier: Instruction | None = None
    """Ends the block."""
    phis: list[Instruction] = field(default_factory=list)
    sources: list[Edge] = field(default_factory=list)
    dominator: FlowNode | None = None
    loop: Loop | None = None
    region: int = 0
    """The same for all nodes that are joined other than by a barrier. It is less than 64."""

    def dominates(self, other: FlowNode | None) -> bool:
        while other and other.index > self.index:
            other = other.dominator
        return other is self

    def loops(self) -> Iterator[Loop]:
        """Innermost first."""
        loop = self.loop
        while loop:
            yield loop
            loop = loop.outer

    @property
    def successors(self) -> list[FlowNode]:
        return [edge.target for edge in self.targets if edge.target]


@dataclass(eq=False)
class Edge:
    source: FlowNode
    target: FlowNode | None
    writes: dict[str, Value] = field(default_factory=dict)
    """What the target's phis, and the results of the loops that it leaves, are set to."""


@dataclass(eq=False)
class Loop:
    header: FlowNode
    latch: FlowNode
    nodes: set[FlowNode]
    outer: Loop | None = None
    place: list[Value] = field(default_factory=list)
    """In the source, as the runtime's Progress has it."""


class FlowGraph:
    def __init__(self, blocks: list[Block]) -> None:
        self.nodes = _connect(blocks)
        self.loops: list[Loop] = []
        self.results: dict[str, Loop] = {}
        """Lanes leave a loop at different times, so each value that is used after one is copied on the way out."""
        self._find_loops()
        self._order()
        self._name_loops()
        self._find_regions()
        self.definitions = {
            instruction.name: instruction
            for node in self.nodes
            for instruction in (*node.phis, *node.body)
            if instruction.name
        }
        self.places = {
            instruction.name: node
            for node in self.nodes
            for instruction in (*node.phis, *node.body)
            if instruction.name
        }
        self._close_loops()

    def __iter__(self) -> Iterator[tuple[FlowNode, Instruction]]:
        return ((node, instruction) for node in self.nodes for instruction in node.body)

    def __str__(self) -> str:
        """For a dump. It reads like IR, and is none."""
        rows = []
        for node in self.nodes:
            rows.append(
                f"block{node.index}:" + "".join(f"  ; in the loop of block{loop.header.index}" for loop in node.loops())
            )
            rows += map(printer.instruction_text, [*node.body, *filter(None, [node.barrier])])
            for edge, when in zip(node.targets, [f"if {node.condition} " if node.condition else "", ""], strict=False):
                writes = "".join(f", {name} = {value}" for name, value in edge.writes.items())
                rows.append(f"  {when}{f'go to block{edge.target.index}' if edge.target else 'end'}{writes}")
        return "\n".join(rows)

    def rewrite(self, node: FlowNode, body: list[Instruction]) -> None:
        node.body = body
        self.definitions.update((instruction.name, instruction) for instruction in body if instruction.name)
        self.places.update((instruction.name, node) for instruction in body if instruction.name)

    def widened(self, term: Value) -> tuple[Value, bool] | None:
        """The 32-bit index that a value extends, and whether with its sign."""
        source = self.definitions.get(term.text)
        is_index = source and source.op in ("sext", "zext") and source.args[0].type == "i32"
        return (source.args[0], source.op == "sext") if source and is_index else None

    def reads_table(self, instruction: Instruction) -> bool:
        """Whether it loads an argument, or something else that stays the same throughout the launch."""
        source = self.definitions.get(instruction.args[0].text) if instruction.op == "load" else None
        if source and source.op == "add" and source.args[1].text[0].isdigit():
            source = self.definitions.get(source.args[0].text)
        return source is not None and source.op == "table" and not instruction.flags

    def uses(self) -> collections.Counter[Value]:
        """How often each value is read."""
        found = collections.Counter(value for _, instruction in self for value in instruction.args)
        for node in self.nodes:
            found.update(value for edge in node.targets for value in edge.writes.values())
            found.update(value for value in (node.condition, node.barrier and node.barrier.args[0]) if value)
        return found

    def used(self) -> set[str]:
        return {value.text for value in self.uses()}

    def _find_loops(self) -> None:
        places = {node: place for place, node in enumerate(self.nodes)}
        order = graphs.reverse_postorder(self.nodes[0], lambda node: node.successors)
        _find_dominators(order)
        for header in order:
            back = [edge for edge in header.sources if edge.source.index >= header.index]
            if not all(header.dominates(edge.source) for edge in back):
                raise Unsuitable("it jumps into the middle of a loop")
            if back:
                latch = _join(back, header)
                self.loops.append(Loop(header, latch, {header, latch}))
                places[latch] = places[header]
        for loop in self.loops:
            pending = [loop.latch]
            while pending:
                found = {edge.source for edge in pending.pop().sources} - loop.nodes
                loop.nodes |= found
                pending += found
            loop.outer = loop.header.loop
            for node in loop.nodes:
                node.loop = loop
        for node, place in places.items():
            node.index = place

    def _order(self) -> None:
        """Keeps to the order of the source where it can."""
        latches = {loop.latch for loop in self.loops}
        ready, done, current = [self.nodes[0]], {}, None
        while ready:
            node = min((node for node in ready if not current or node in current.nodes), key=lambda node: node.index)
            ready.remove(node)
            done[node] = True
            current = node.loop.outer if node.loop and node in latches else node.loop
            for target in node.successors:
                if target not in done and all(edge.source in done or edge.source in latches for edge in target.sources):
                    ready.append(target)
        self.nodes = list(done)
        _find_dominators(self.nodes)

    def _find_regions(self) -> None:
        left = dict.fromkeys(self.nodes)
        for region in itertools.count():
            if not (pending := list(left)[:1]):
                return
            while pending:
                if (node := pending.pop()) in left:
                    del left[node]
                    node.region = region % 64
                    pending += [] if node.barrier else node.successors
                    pending += (edge.source for edge in node.sources if not edge.source.barrier)

    def _name_loops(self) -> None:
        """A loop's own probe comes after those of the loops that were unrolled inside it."""
        for node in self.nodes:
            for probe in (instruction for instruction in node.body if instruction.op == "probe"):
                if node.loop and not any(value.text.startswith("%") for value in probe.args):
                    node.loop.place = probe.args
            node.body = [instruction for instruction in node.body if instruction.op != "probe"]

    def _close_loops(self) -> None:
        edges = [edge for node in self.nodes for edge in node.targets]
        written = [(edge, list(edge.writes.items())) for edge in edges]
        for node in self.nodes:
            for instruction in (*node.body, *filter(None, [node.barrier])):
                instruction.args = [self._as_seen(value, node) for value in instruction.args]
            node.condition = node.condition and self._as_seen(node.condition, node)
        for edge, writes in written:
            for name, value in writes:
                edge.writes[name] = self._as_seen(value, edge.source)

    def _as_seen(self, value: Value, node: FlowNode) -> Value:
        place = self.places.get(value.text)
        left = [loop for loop in place.loops() if node not in loop.nodes] if place else []
        if not place or not left:
            return value
        loop = left[-1]
        name = f"{value.text}.after{loop.header.index}"
        if name not in self.results:
            self.results[name] = loop
            self.definitions[name] = Instruction("phi", value.type, [], name)
            for inside in self.nodes[place.index : loop.latch.index]:
                for edge in inside.targets:
                    if edge.target and edge.target not in loop.nodes and place.dominates(inside):
                        edge.writes[name] = self._as_seen(value, inside)
        return Value(value.type, name)


def _link(source: FlowNode, target: FlowNode | None, writes: dict[str, Value] | None = None) -> None:
    source.targets.append(Edge(source, target, writes or {}))
    if target:
        target.sources.append(source.targets[-1])


def _connect(blocks: list[Block]) -> list[FlowNode]:
    """Splits blocks at barriers, and makes a chain of branches of each switch."""
    bare = {block.label for block in blocks[1:] if block.instructions[0].op in ("ret", "unreachable")}
    heads = {block.label: FlowNode([]) for block in blocks if block.label not in bare}
    for block in blocks:
        if block.label in heads:
            heads[block.label].phis = [instruction for instruction in block.instructions if instruction.op == "phi"]
    nodes: list[FlowNode] = []

    def follow(node: FlowNode) -> FlowNode:
        nodes.append(FlowNode([]))
        _link(node, nodes[-1])
        return nodes[-1]

    def branch(node: FlowNode, label: str, source: str) -> None:
        target = heads.get(label)
        phis = [phi for phi in target.phis if source in phi.labels] if target else []
        _link(node, target, {phi.name: phi.args[phi.labels.index(source)] for phi in phis})

    for block in (block for block in blocks if block.label in heads):
        nodes.append(node := heads[block.label])
        *body, last = block.instructions
        for instruction in body:
            if instruction.op == "barrier":
                node.barrier, node = instruction, follow(node)
                node.body.append(Instruction("votes", instruction.type, [], instruction.name))
            elif instruction.op != "phi":
                node.body.append(instruction)
        if last.op == "switch":
            cases: dict[str, list[Value]] = {}
            for value, label in zip(last.args[1:], last.labels[1:], strict=True):
                cases.setdefault(label, []).append(value)
            for label, values in cases.items():
                node.condition = _is_among(last.args[0], values, node)
                branch(node, label, block.label)
                node = follow(node)
        elif len(set(last.labels)) == 2:
            node.condition = last.args[0]
            branch(node, last.labels[0], block.label)
        branch(node, "" if not last.labels else last.labels[0 if last.op == "switch" else -1], block.label)
    return nodes


def _is_among(value: Value, cases: list[Value], node: FlowNode) -> Value:
    builder = Builder()
    found, *others = [builder.add("icmp", "i1", value, case, flags="eq") for case in cases]
    for other in others:
        found = builder.add("or", "i1", found, other)
    node.body += builder.instructions
    return found


def _join(back: list[Edge], header: FlowNode) -> FlowNode:
    """A latch, where lanes wait for each other before the loop's next pass."""
    latch = FlowNode([], index=max(edge.source.index for edge in back), sources=back)
    names = {phi.name: ir.fresh() for phi in header.phis}
    header.sources = [edge for edge in header.sources if edge not in back]
    for edge in back:
        edge.target = latch
    if len(back) == 1:
        _link(latch, header, back[0].writes)
        back[0].writes = {}
        return latch
    latch.phis = [Instruction("phi", phi.type, [], names[phi.name]) for phi in header.phis]
    for edge in back:
        edge.writes = {names[name]: value for name, value in edge.writes.items()}
    _link(latch, header, {phi.name: Value(phi.type, names[phi.name]) for phi in header.phis})
    return latch


def _find_dominators(order: list[FlowNode]) -> None:
    """Numbers the nodes too."""
    dominators = graphs.immediate_dominators(order, lambda node: (edge.source for edge in node.sources))
    for index, node in enumerate(order):
        node.index, node.dominator = index, dominators.get(node)
