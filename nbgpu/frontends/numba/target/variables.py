"""Keeps a copy of each of the user's variables in memory, where the tracer looks for it, as C has them."""

from __future__ import annotations

import contextvars
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from nbgpu.frontends.ctype import CType, Field
from nbgpu.frontends.numba.instance import with_fields
from nbgpu.frontends.numba.target.code import BYTES, I64, VOID, Emitter, describe

are_wanted = contextvars.ContextVar("are_wanted", default=False)

Plain = tuple[Any, ...]
"""A type as metadata holds it: its dtype's name, "pointer" or "tuple"; its size; then each member's offset and type."""


class Copies:
    """Of one function's. A name has one for each type that it takes."""

    def __init__(self, context: Any, file: str, line: int) -> None:
        self._context, self._place = context, (file, line)
        self._made: dict[tuple[str, Any], Any] = {}

    def set(self, builder: Any, name: str, type: Any, value: Any) -> None:
        type, code = types.unliteral(type), Emitter(self._context, builder)
        if (plain := self._plain(type)) is None:
            return
        words = list(self._words(builder, type, value, plain, 0))
        if (name, type) not in self._made:
            self._made[name, type] = cgutils.alloca_once(builder, words[0][1].type if len(plain) == 2 else _room(plain))
            self._made[name, type].set_metadata("variable", describe(builder.module, *self._place, name, plain))
        start = builder.bitcast(self._made[name, type], BYTES)
        for offset, word in words:
            place = cgutils.gep(builder, start, offset) if offset else start
            builder.store(word, builder.bitcast(place, word.type.as_pointer()))
        code.call(VOID, "__nbgpu_variable", start)

    def _plain(self, type: Any) -> Plain | None:
        if isinstance(type, types.Array | types.Record):
            return "pointer", 8
        if isinstance(type, types.Number | types.Boolean):
            return str(type), np.dtype(str(type)).itemsize
        members = [self._plain(types.unliteral(each)) for each in type] if isinstance(type, types.BaseTuple) else []
        if not members or not all(member and member[0] != "pointer" for member in members):
            return None
        offsets = np.cumsum([0, *(-(-member[1] // 8) * 8 for member in members if member)]).tolist()
        return "tuple", offsets[-1], *zip(offsets, members, strict=False)

    def _words(self, builder: Any, type: Any, value: Any, plain: Plain, start: int) -> Any:
        """What to store, each with its offset."""
        if isinstance(type, types.BaseTuple):
            for own, member, (offset, inner) in zip(type, cgutils.unpack_tuple(builder, value), plain[2:], strict=True):
                yield from self._words(builder, types.unliteral(own), member, inner, start + offset)
        elif isinstance(type, types.Array):
            yield start, self._context.make_array(type)(self._context, builder, value).data
        else:
            yield start, value if plain[0] == "pointer" else self._context.get_value_as_data(builder, type, value)


def _room(plain: Plain) -> Any:
    return ir.ArrayType(I64, plain[1] // 8)


def ctype(plain: Plain) -> CType:
    name, size, *members = plain
    if name == "tuple":
        return CType("struct", name, size, fields=tuple(Field("", offset, ctype(inner)) for offset, inner in members))
    return CType("pointer", "", size) if name == "pointer" else with_fields(np.dtype(name))
