"""Accesses that are likely to be adjacent, or alike, in each few lanes: `a[t / 8 * n + t % 8]`."""

from __future__ import annotations

from nbgpu.engine.ir import Instruction
from nbgpu.engine.lower.lanes.addresses import Address
from nbgpu.engine.lower.lanes.bounds import Bounds
from nbgpu.engine.lower.lanes.likely_strides import Guess
from nbgpu.engine.lower.lanes.patterns import Patterns
from nbgpu.engine.lower.lanes.writer import Writer, listed


class Segments:
    """Of one access that `Bounds.has_indices`. The guess is that of its subscript."""

    def __init__(self, address: Address, guess: Guess, patterns: Patterns, bounds: Bounds, writer: Writer) -> None:
        self._address, self._guess, self._patterns, self._bounds, self._out = address, guess, patterns, bounds, writer
        self._indices = bounds.indices(address)
        self._firsts = range(0, writer.warp.width, guess.period)

    def hold(self, check: Instruction | None, is_load: bool) -> str:
        """Whether all lanes are as guessed, and inside the array. Idle ones may read what has been checked."""
        out, (stride, period), lanes, whole = self._out, self._guess, range(self._out.warp.width), self._out.wide("i32")
        firsts = out.pick("i32", len(lanes), self._indices, "poison", (lane - lane % period for lane in lanes))
        guessed = out.pure(f"add {whole} {firsts}, {listed('i32', (lane % period * stride for lane in lanes))}")
        others = out.to_bits(out.pure(f"icmp ne {whole} {self._indices}, {guessed}"))
        agree = out.pure(f"icmp eq i64 {others}, 0")
        inside = self._bounds.all_inside(check, self._address, str(out.warp.full))
        return out.every([agree, inside, "true" if check and is_load else out.all_running()])

    def _pointers(self) -> list[str]:
        out, address = self._out, self._address
        start = out.pure(f"inttoptr i64 {self._patterns.bases(address.fixed)[0]} to ptr")
        indices = (out.pure(f"extractelement {out.wide('i32')} {self._indices}, i32 {lane}") for lane in self._firsts)
        return [
            "ptr " + out.pure(f"getelementptr [{address.scale} x i8], ptr {start}, i32 {index}") for index in indices
        ]

    def load(self, type: str) -> str:
        out, (stride, period) = self._out, self._guess
        parts = [
            out.get(f"load {f'<{period} x {type}>' if stride else type}, {each}, align 1") for each in self._pointers()
        ]
        return out.join(type, period, parts if stride else [out.splat(type, part, period) for part in parts])

    def store(self, type: str, vector: str) -> None:
        out, period = self._out, self._guess.period
        for first, pointer in zip(self._firsts, self._pointers(), strict=True):
            items = out.pick(type, out.warp.width, vector, "poison", range(first, first + period))
            out.do(f"store <{period} x {type}> {items}, {pointer}, align 1")
