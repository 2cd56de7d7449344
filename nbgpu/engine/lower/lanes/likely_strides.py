"""The stride that a varying integer has in most warps, such as an index clamped to an image. It is tested when used."""

from __future__ import annotations

from nbgpu.engine.ir import Instruction, Value
from nbgpu.engine.lower.lanes.flow import FlowGraph
from nbgpu.engine.lower.lanes.ranges import factor
from nbgpu.engine.lower.lanes.scalarize import number
from nbgpu.engine.lower.lanes.uniformity import Uniformity

_EITHER = ("llvm.smin", "llvm.smax", "llvm.umin", "llvm.umax", "select")
_SHORTEST_PERIOD = 32


class Guesses:
    def __init__(self, graph: FlowGraph, uniformity: Uniformity) -> None:
        self._uniformity = uniformity
        self._strides: dict[str, int | None] = {}
        for node in graph.nodes:
            for instruction in node.body:
                if instruction.type[0] == "i" and uniformity[instruction.value].varying:
                    self._strides[instruction.name] = self._of(instruction)
            for edge in node.targets:
                for name, value in edge.writes.items():
                    self._strides[name] = _either([self._strides.get(name, 0), self[value]])

    def __getitem__(self, value: Value) -> int | None:
        stride = self._uniformity[value].stride
        return self._strides.get(value.text) if stride is None else stride

    def _of(self, instruction: Instruction) -> int | None:
        op, strides = instruction.op, [self[value] for value in instruction.args]
        if op in _EITHER:
            return _either(strides[-2:])
        if op == "icmp":
            return None if None in strides else 0
        if None in strides or not strides:
            return None
        first, second = strides[0] or 0, strides[-1] or 0
        if op in ("add", "sub"):
            return first + (second if op == "add" else -second)
        if (times := factor(instruction)) is not None:
            return first * times
        if op in ("sext", "zext", "trunc", "llvm.abs"):
            return first
        if not (first or second):
            return 0
        constant = number(instruction.args[-1])
        if second or (op in ("lshr", "ashr") and (constant or 5) < 5):
            return None
        if op == "xor" and constant is None:  # A butterfly's partners adjoin in its wide steps, and those of one half in all.
            return first
        is_long = constant is None or abs(constant) + 1 >= _SHORTEST_PERIOD
        if op in ("srem", "urem") or (op == "and" and (constant is None or constant & 31 == 31)):
            return first if is_long else None
        return 0 if op in ("lshr", "ashr") or (op in ("sdiv", "udiv") and is_long) else None


def _either(strides: list[int | None]) -> int | None:
    """Of a stride and a limit, the stride is the usual one."""
    moving = set(strides) - {0}
    return None if len(moving) > 1 else moving.pop() if moving else 0
