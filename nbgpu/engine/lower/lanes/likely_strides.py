"""The stride that a varying integer has in most warps, such as an index clamped to an image. It is tested when used."""

from __future__ import annotations

from typing import NamedTuple

from nbgpu.engine.ir import Instruction, Value
from nbgpu.engine.lower.lanes.flow import FlowGraph
from nbgpu.engine.lower.lanes.ranges import factor
from nbgpu.engine.lower.lanes.scalarize import number
from nbgpu.engine.lower.lanes.uniformity import Uniformity

_EITHER = ("llvm.smin", "llvm.smax", "llvm.umin", "llvm.umax", "select")
_DIVISIONS, _REMAINDERS = ("sdiv", "udiv", "lshr", "ashr"), ("srem", "urem", "and")
_SHORTEST_PERIOD, _USUAL_PERIOD, _WHOLE_ROW = 4, 16, 64


class Guess(NamedTuple):
    stride: int = 0
    period: int = _WHOLE_ROW
    """It may jump after so many lanes, as `t % 8` does."""


class Guesses:
    def __init__(self, graph: FlowGraph, uniformity: Uniformity) -> None:
        self._uniformity = uniformity
        self._guesses: dict[str, Guess | None] = {}
        for node in graph.nodes * 2 if graph.loops else graph.nodes:
            for instruction in node.body:
                if instruction.type[0] == "i" and uniformity[instruction.value].varying:
                    self._guesses[instruction.name] = self._of(instruction)
            for edge in node.targets:
                for name, value in edge.writes.items():
                    self._guesses[name] = _either([self._guesses.get(name, Guess()), self[value]])

    def __getitem__(self, value: Value) -> Guess | None:
        stride = self._uniformity[value].stride
        return self._guesses.get(value.text) if stride is None else Guess(stride)

    def _of(self, instruction: Instruction) -> Guess | None:
        op, given = instruction.op, [self[value] for value in instruction.args]
        if op in _EITHER:
            return _either(given[-2:]) if given[0] or any(guess and guess.stride for guess in given) else None
        guesses = [guess for guess in given if guess]
        if len(guesses) < len(given) or not given:
            return None
        first, second, period = guesses[0].stride, guesses[-1].stride, min(guess.period for guess in guesses)
        if op in ("add", "sub"):
            return Guess(first + (second if op == "add" else -second), period)
        if (times := factor(instruction)) is not None:
            return Guess(first * times, period)
        if op in ("sext", "zext", "trunc", "llvm.abs"):
            return guesses[0]
        if op == "icmp" or not (first or second):
            return Guess(0, period)
        if op == "xor" and not (first and second) and number(instruction.args[1]) is None:
            return Guess(
                first + second, period
            )  # A butterfly's partners adjoin in its wide steps, and one half's in all.
        if second or op not in (*_DIVISIONS, *_REMAINDERS):
            return None
        period = min(period, _period(instruction, abs(first)))
        return Guess(first * (op in _REMAINDERS), period) if period >= _SHORTEST_PERIOD else None


def _period(instruction: Instruction, stride: int) -> int:
    """Of a quotient or a remainder."""
    divisor = number(instruction.args[1])
    if divisor is None:
        return _USUAL_PERIOD
    divisor = 1 << divisor % 64 if instruction.op.endswith("shr") else abs(divisor + (instruction.op == "and"))
    if divisor & (divisor - 1) and instruction.op == "and":
        return 0
    lanes = divisor // stride
    return _WHOLE_ROW if lanes >= 4 * _WHOLE_ROW else lanes & -lanes


def _either(guesses: list[Guess | None]) -> Guess | None:
    """Of a stride and a limit, the stride is the usual one."""
    known = [guess for guess in guesses if guess]
    moving = {guess.stride for guess in known} - {0}
    if len(known) < len(guesses) or len(moving) > 1:
        return None
    return Guess(sum(moving), min(guess.period for guess in known))
