"""Checks each index against its own axis: `a[0, n]` is inside the allocation, and still wrong."""

from __future__ import annotations

from typing import Any

from numba.core import cgutils, types

from nbgpu.frontends.numba.target.code import BYTES, I64, VOID, Emitter

READ, WRITE, UPDATE = range(3)
"""As the engine numbers its faults."""


def check(code: Emitter, array_type: Any, array: Any, index_type: Any, index: Any, access: int) -> None:
    builder = code.builder
    is_tuple = isinstance(index_type, types.BaseTuple)
    parts = zip(index_type, cgutils.unpack_tuple(builder, index), strict=True) if is_tuple else [(index_type, index)]
    used = [(type, value) for type, value in parts if type != types.none]
    fields = code.context.make_array(array_type)(code.context, builder, array)
    axis = 0
    for type, value in used:
        if isinstance(type, types.Integer):
            extent = builder.extract_value(fields.shape, axis)
            wide = code.context.cast(builder, value, type, types.int64)
            # A signed index may count from the end.
            lowest = builder.neg(extent) if type.signed else I64(0)
            where = I64(axis), I64(array_type.ndim), I64(access)
            code.call(VOID, "__nbgpu_index", builder.bitcast(fields.data, BYTES), wide, lowest, extent, *where)
        axis += array_type.ndim - len(used) + 1 if isinstance(type, types.EllipsisType) else 1
