"""Shuffles and votes. On 64 lanes they behave as CUDA's do there: a full mask widens, and a ballot has 64 bits."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.core import types

from nbgpu.frontends.numba.target.code import I32, I64, Emitter, Typed, builtin, integer, named, number

_SHUFFLE, _BALLOT, _MATCH = range(3)  # As in warp_operations.h.
_FULL = 0xFFFFFFFF


class Warps:
    def __init__(self, size: int) -> None:
        self._size = size
        self._lanes = types.int64 if size == 64 else types.int32
        self._width = I64 if size == 64 else I32

    def names(self) -> dict[str, Any]:
        unsigned = types.uint64 if self._size == 64 else types.uint32

        @builtin
        def syncwarp(mask: Any = _FULL) -> Typed:
            return types.none, [integer(mask, "syncwarp")], lambda code, lanes: self._ballot(code, lanes, I64(0))

        def active(code: Emitter) -> Any:
            return code.resize(code.call(I64, "__nbgpu_converged", I32(_BALLOT), I64(1), I32(0)), self._width)

        def below(code: Emitter) -> Any:
            one = self._width(1)
            return code.builder.sub(code.builder.shl(one, code.resize(code.register("lane"), self._width)), one)

        return {
            "warpsize": np.int32(self._size),
            "syncwarp": syncwarp,
            "activemask": named("activemask")(lambda: (unsigned, [], active)),
            "lanemask_lt": named("lanemask_lt")(lambda: (unsigned, [], below)),
            "shfl_sync": named("shfl_sync")(lambda mask, value, src_lane: self._shuffle("", mask, value)),
            "shfl_up_sync": named("shfl_up_sync")(lambda mask, value, delta: self._shuffle("up", mask, value)),
            "shfl_down_sync": named("shfl_down_sync")(lambda mask, value, delta: self._shuffle("down", mask, value)),
            "shfl_xor_sync": named("shfl_xor_sync")(lambda mask, value, lane_mask: self._shuffle("xor", mask, value)),
            **{f"{name}_sync": self._vote(name) for name in ("ballot", "any", "all", "eq")},
            **{f"match_{name}_sync": self._match(name) for name in ("any", "all")},
        }

    def _mask(self, code: Emitter, mask: Any) -> Any:
        builder, wide = code.builder, code.resize(mask, I64)
        if self._size == 32:
            return builder.and_(wide, I64(_FULL))
        return builder.select(builder.icmp_unsigned("==", wide, I64(_FULL)), I64(-1), wide)

    def _operate(self, code: Emitter, operation: int, mask: Any, value: Any, lane: Any = None) -> Any:
        return code.call(I64, "__nbgpu_masked", I32(operation), self._mask(code, mask), value, lane or I32(0))

    def _ballot(self, code: Emitter, mask: Any, vote: Any) -> Any:
        return self._operate(code, _BALLOT, mask, code.resize(vote, I64))

    def _shuffle(self, kind: str, mask: Any, value: Any) -> Typed:
        type = _promoted(number(value, "shfl_sync"))

        def emit(code: Emitter, lanes: Any, mine: Any, given: Any) -> Any:
            builder, lane = code.builder, code.register("lane")
            given = builder.and_(given, I32(self._size - 1))  # The instruction reads only these bits.
            move = {"up": builder.sub, "down": builder.add, "xor": builder.xor}.get(kind)
            source = move(lane, given) if move else given
            source = builder.select(builder.icmp_unsigned("<", source, I32(self._size)), source, lane)
            bits = code.bits(mine)
            result = self._operate(code, _SHUFFLE, lanes, code.resize(bits, I64), source)
            return builder.bitcast(code.resize(result, bits.type), mine.type)

        return type, [integer(mask, "shfl_sync"), type, types.int32], emit

    def _vote(self, name: str) -> Any:
        def emit(code: Emitter, mask: Any, vote: Any) -> Any:
            builder = code.builder
            votes = self._ballot(code, mask, builder.not_(vote) if name == "all" else vote)
            if name == "ballot":
                return code.resize(votes, self._width)
            none = builder.icmp_unsigned("==", votes, I64(0))
            if name == "eq":
                return builder.or_(none, builder.icmp_unsigned("==", votes, self._ballot(code, mask, I64(1))))
            return none if name == "all" else builder.not_(none)

        result = self._lanes if name == "ballot" else types.boolean
        return named(f"{name}_sync")(lambda mask, predicate: (result, [integer(mask, name), types.boolean], emit))

    def _match(self, name: str) -> Any:
        result = self._lanes if name == "any" else types.Tuple([self._lanes, types.boolean])

        def emit(code: Emitter, mask: Any, value: Any) -> Any:
            builder = code.builder
            alike = self._operate(code, _MATCH, mask, code.resize(code.bits(value), I64))
            if name == "any":
                return code.resize(alike, self._width)
            same = builder.icmp_unsigned("==", alike, self._ballot(code, mask, I64(1)))
            lanes = code.resize(builder.select(same, alike, I64(0)), self._width)
            return code.context.make_tuple(builder, result, [lanes, same])

        @named(f"match_{name}_sync")
        def function(mask: Any, value: Any) -> Typed:
            return result, [integer(mask, "match"), _promoted(number(value, "match"))], emit

        return function


def _promoted(type: Any) -> Any:
    """A GPU moves 32 or 64 bits."""
    if getattr(type, "bitwidth", 8) >= 32:
        return type
    return types.float32 if isinstance(type, types.Float) else types.int32
