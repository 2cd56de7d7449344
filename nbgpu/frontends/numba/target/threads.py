"""Indices, barriers, fences and bit counting."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from numba.core import types

from nbgpu.frontends.numba.target.code import I1, I32, I64, VOID, Emitter, Typed, builtin, integer, named, refuse


class Register:
    """Stands for one of the engine's variables, and is typed as an int32."""

    def __init__(self, name: str, index: int = 0) -> None:
        self.name, self.index = name, index


def _per_axis(name: str, with_offset: bool) -> Any:
    @named(name)
    def function(ndim: Any) -> Typed:
        count = getattr(ndim, "literal_value", None)
        if count not in (1, 2, 3):
            refuse(f"`cuda.{name}` wants the constant 1, 2 or 3")
        type = types.int64 if count == 1 else types.UniTuple(types.int64, count)

        def emit(code: Emitter, _: Any) -> Any:
            builder, values = code.builder, []
            for axis in range(count):
                blocks, size, thread = (
                    builder.zext(code.register(word, axis), I64)
                    for word in ("block_index" if with_offset else "grid_size", "block_size", "thread_index")
                )
                values.append(builder.add(builder.mul(blocks, size), thread if with_offset else I64(0)))
            return values[0] if count == 1 else code.context.make_tuple(builder, type, values)

        return type, [ndim], emit

    return function


@builtin
def syncthreads() -> Typed:
    return types.none, [], lambda code: code.call(I64, "__nbgpu_barrier", I32(0))


def _voting_barrier(name: str) -> Any:
    def emit(code: Emitter, vote: Any) -> Any:
        builder = code.builder
        counted = builder.not_(vote) if name == "and" else vote
        count = builder.trunc(code.call(I64, "__nbgpu_barrier", builder.zext(counted, I32)), I32)
        if name == "count":
            return count
        return builder.zext(builder.icmp_signed("==" if name == "and" else "!=", count, I32(0)), I32)

    return named(f"syncthreads_{name}")(lambda predicate: (types.int32, [types.boolean], emit))


@builtin
def sync() -> Typed:
    return types.none, [], lambda code: code.call(VOID, "__nbgpu_grid_barrier")


_GRID_GROUP = ModuleType("cuda.cg.GridGroup")
vars(_GRID_GROUP)["sync"] = sync


@builtin
def this_grid() -> Typed:
    """A group has no state, so it is typed as a module that has its methods."""
    return types.Module(_GRID_GROUP), [], lambda code: code.context.get_dummy_value()


@builtin
def threadfence() -> Typed:
    return types.none, [], lambda code: code.builder.fence("seq_cst")


@builtin
def threadfence_block() -> Typed:
    return types.none, [], lambda code: code.builder.fence("seq_cst", "block")


@builtin
def nanosleep(ns: Any) -> Typed:
    return types.none, [types.uint32], lambda code, _: code.call(VOID, "__nbgpu_pause")


@builtin
def popc(x: Any) -> Typed:
    type = integer(x, "popc")
    return type, [type], lambda code, value: code.builder.ctpop(value)


@builtin
def clz(x: Any) -> Typed:
    type = integer(x, "clz")
    return type, [type], lambda code, value: code.builder.ctlz(value, I1(0))


@builtin
def brev(x: Any) -> Typed:
    type = types.uint64 if integer(x, "brev").bitwidth == 64 else types.uint32
    return type, [type], lambda code, value: code.call(value.type, f"llvm.bitreverse.{value.type}", value)


@builtin
def ffs(x: Any) -> Typed:
    def emit(code: Emitter, value: Any) -> Any:
        builder = code.builder
        position = builder.add(code.resize(builder.cttz(value, I1(0)), I32), I32(1))
        return builder.select(builder.icmp_signed("==", value, value.type(0)), I32(0), position)

    return types.uint32, [integer(x, "ffs")], emit


@builtin
def selp(test: Any, a: Any, b: Any) -> Typed:
    type = types.unliteral(a)
    if type != types.unliteral(b):
        refuse(f"`cuda.selp` wants two values of one type, but got {type} and {types.unliteral(b)}")
    return type, [types.boolean, type, type], lambda code, *values: code.builder.select(*values)


_REGISTERS = {"threadIdx": "thread_index", "blockIdx": "block_index", "blockDim": "block_size", "gridDim": "grid_size"}
NAMES: dict[str, Any] = {
    **{
        f"{name}.{axis}": Register(word, index) for name, word in _REGISTERS.items() for index, axis in enumerate("xyz")
    },
    "laneid": Register("lane"),
    "grid": _per_axis("grid", with_offset=True),
    "gridsize": _per_axis("gridsize", with_offset=False),
    "syncthreads": syncthreads,
    **{f"syncthreads_{name}": _voting_barrier(name) for name in ("count", "and", "or")},
    "cg.this_grid": this_grid,
    "threadfence": threadfence,
    "threadfence_block": threadfence_block,
    "threadfence_system": threadfence,
    "nanosleep": nanosleep,
    "popc": popc,
    "clz": clz,
    "brev": brev,
    "ffs": ffs,
    "selp": selp,
}
