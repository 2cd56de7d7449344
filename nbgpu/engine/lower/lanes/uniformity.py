"""How each value varies across a warp, and where other lanes may be waiting while a block runs.

Each depends on the other, so both grow together from the most hopeful guess until nothing changes.
"""

from __future__ import annotations

from typing import NamedTuple

from nbgpu.engine.abi import WarpOperation
from nbgpu.engine.ir import Instruction, Value
from nbgpu.engine.lower.lanes.flow import Edge, FlowGraph, FlowNode, Loop
from nbgpu.engine.lower.lanes.ranges import Ranges, factor, wrapped
from nbgpu.engine.lower.lanes.scalarize import number, width
from nbgpu.engine.lower.lanes.target import Warp

SHUFFLE, BALLOT, MATCH = WarpOperation.SHUFFLE, WarpOperation.BALLOT, WarpOperation.MATCH


class Shape(NamedTuple):
    """In each row, a value is a base plus the lane's place in the row times `stride`."""

    stride: int | None = 0
    """None if there is no such pattern."""
    by_row: bool = False
    """The rows' bases may differ."""
    zeros: int = 0
    """How many of the base's low bits are zero."""

    @property
    def varying(self) -> bool:
        return self.stride is None

    @property
    def uniform(self) -> bool:
        return self.stride == 0 and not self.by_row

    def join(self, other: Shape) -> Shape:
        if self.stride is None or self.stride != other.stride:
            return VARYING
        return Shape(self.stride, self.by_row or other.by_row, min(self.zeros, other.zeros))


VARYING = Shape(None)


def trailing_zeros(constant: int) -> int:
    return (constant & -constant).bit_length() - 1 if constant else 64


class Uniformity:
    def __init__(self, graph: FlowGraph, ranges: Ranges, warp: Warp) -> None:
        self._graph, self._ranges, self._warp = graph, ranges, warp
        self._uniformity: dict[str, Shape] = {}
        self.waiting: dict[FlowNode, frozenset[Edge]] = {node: frozenset() for node in graph.nodes}
        """The edges by which other lanes may have gone ahead to later blocks."""
        self.divergent: set[Loop] = set()
        """The loops that lanes may leave at different times."""
        self._changed = True
        while self._changed:
            self._changed = False
            for node in graph.nodes:
                self._visit(node)

    def __getitem__(self, value: Value) -> Shape:
        if value.text[0] == "%":
            return self._uniformity.get(value.text) or Shape(zeros=64)
        constant = number(value)
        return Shape(zeros=0 if constant is None else trailing_zeros(constant))

    def assume(self, value: Value, shape: Shape) -> None:
        """For a value that the lowering makes up."""
        self._uniformity[value.text] = shape

    def splits(self, node: FlowNode) -> bool:
        return node.condition is not None and not self[node.condition].uniform

    def blends(self, edge: Edge, name: str) -> bool:
        """Whether other lanes may have set a variable that this edge sets."""
        if name in self._graph.results:
            return self._graph.results[name] in self.divergent
        return self.is_awaited(edge)

    def is_awaited(self, edge: Edge) -> bool:
        return any(other.target is edge.target for other in self.waiting[edge.source])

    def after(self, node: FlowNode, taken: list[Edge]) -> tuple[FlowNode | None, frozenset[Edge]]:
        """The block that runs once lanes have taken these edges, and who waits meanwhile."""
        edges = self.waiting[node].union(edge for edge in taken if edge.target)
        first = min((edge.target for edge in edges if edge.target), key=lambda other: other.index, default=None)
        return first, frozenset(edge for edge in edges if edge.target is not first)

    def spread(self, shape: Shape) -> int | None:
        """How many low bits tell a row's lanes apart, if they all have the same higher ones."""
        if shape.stride is None or shape.stride < 0:
            return None
        bits = (shape.stride * (self._warp.row - 1)).bit_length()
        return bits if bits <= shape.zeros else None

    def never_wraps(self, value: Value, signed: bool) -> bool:
        """Whether a value with a stride has it as a whole number too."""
        shape, known, bits = self[value], self._ranges.known(value), width(value.type)
        if shape.stride is None:
            return False
        if (spread := self.spread(shape)) is not None and spread < bits:
            return True
        # Two neighbours in such a range differ by less than a wrap would make them.
        return known is not None and (signed or known[0] >= 0) and known[1] - known[0] + abs(shape.stride) < 1 << bits

    def _visit(self, node: FlowNode) -> None:
        for instruction in node.body:
            if instruction.name:
                self._widen(instruction.name, self._of(instruction))
        for loop in node.loops():
            leaving = (edge for edge in self.waiting[node] if edge.source in loop.nodes)
            if loop not in self.divergent and any(edge.target not in loop.nodes for edge in leaving):
                self.divergent.add(loop)
                self._changed = True
        for edge in node.targets:
            for name, value in edge.writes.items():
                self._widen(name, VARYING if self.blends(edge, name) else self[value])
        # A block is skipped if no lane has come. After a barrier, every lane that has not ended is there.
        choices = [] if node.barrier else [node.targets] if self.splits(node) else [[edge] for edge in node.targets]
        for taken in [[], *choices]:
            following, others = self.after(node, taken)
            if following and not others <= self.waiting[following]:
                self.waiting[following] |= others
                self._changed = True

    def _widen(self, name: str, shape: Shape) -> None:
        old = self._uniformity.get(name)
        new = (old or shape).join(shape)
        if new != old:
            self._uniformity[name], self._changed = new, True

    def _of(self, instruction: Instruction) -> Shape:
        op, warp = instruction.op, self._warp
        args = [self[value] for value in instruction.args]
        if op in ("thread", "lane"):
            axis, aligned = int(instruction.args[0].text) if instruction.args else 3, trailing_zeros(warp.row)
            if axis in (1, 2):
                return Shape(0, (warp.block[0] * (warp.block[1] if axis == 2 else 1)) % warp.width != 0)
            return Shape(1, warp.rows > 1 and (axis == 3 or warp.block[0] != warp.row), aligned)
        if op == "private":
            return Shape(int(instruction.args[0].text), warp.rows > 1)
        if op in ("masked", "converged"):
            operation = number(instruction.args[0])
            alike = args[3].uniform if operation == SHUFFLE else operation != MATCH
            return Shape() if alike and args[1].uniform else VARYING
        if op in ("atomicrmw", "cmpxchg", "allocate", "release", "word", "member", "members") or VARYING in args:
            return VARYING
        by_row = any(shape.by_row for shape in args)
        if op == "select":
            return args[1].join(args[2]).join(args[1]._replace(by_row=by_row)) if args[0].stride == 0 else VARYING
        stride, zeros = self._pattern(instruction, args) if instruction.type[0] == "i" else (None, 0)
        if stride is not None and (instruction.type != "i1" or stride == 0):
            return Shape(wrapped(stride, width(instruction.type)), by_row, min(zeros, 64))
        return Shape(0, by_row) if all(shape.stride == 0 for shape in args) else VARYING

    def _pattern(self, instruction: Instruction, args: list[Shape]) -> tuple[int | None, int]:
        """The stride and the zeros, where doing the operation on the bases alone gives the result's base."""
        op, strides, zeros = instruction.op, [shape.stride or 0 for shape in args], [shape.zeros for shape in args]
        if op in ("add", "sub"):
            return strides[0] + (strides[1] if op == "add" else -strides[1]), min(zeros)
        if (times := factor(instruction)) is not None:
            return strides[0] * times, zeros[0] + trailing_zeros(times)
        if op == "mul" and not any(strides):
            return 0, sum(zeros)
        if op == "trunc" or (op in ("sext", "zext") and self.never_wraps(instruction.args[0], op == "sext")):
            return strides[0], zeros[0]
        if op not in ("and", "or", "xor", "lshr", "ashr", "udiv", "urem", "icmp") or strides[1]:
            return None, 0
        spread, constant = self.spread(args[0]), number(instruction.args[1])
        if spread is None or spread >= width(instruction.args[0].type):
            return None, 0
        if op == "icmp":  # A row lies wholly on one side of a multiple of its length.
            at_or_below = instruction.flags[1:] in ("le", "gt")
            edge = (0 if constant is None else trailing_zeros(constant + 1)) if at_or_below else zeros[1]
            return 0 if edge >= spread and instruction.flags not in ("eq", "ne") else None, 0
        if op == "and" and zeros[1] >= spread:
            return 0, max(zeros)
        if op == "and" and constant is not None and trailing_zeros(constant + 1) >= spread:
            return strides[0], zeros[0]
        if op in ("or", "xor", "urem") and zeros[1] >= spread and (op != "urem" or constant):
            return strides[0], min(zeros)
        if constant and (
            trailing_zeros(constant) >= spread if op == "udiv" else op in ("lshr", "ashr") and constant >= spread
        ):
            return 0, 0
        return None, 0
