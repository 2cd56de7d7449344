"""`cuda.float32x4` and its like. A vector cannot be changed and never reaches an array, so it is a named tuple."""

from __future__ import annotations

import collections
import functools
from typing import Any

from numba.core import cgutils, types

from nbgpu.frontends.numba.names import VECTORS
from nbgpu.frontends.numba.target.code import Emitter, Typed, named, number, refuse


@functools.cache
def _constructor(element: str, count: int) -> Any:
    name = f"{element}x{count}"
    scalar = getattr(types, element)
    vector = types.NamedUniTuple(scalar, count, collections.namedtuple(name, list("xyzw"[:count])))

    @named(name)
    def function(x: Any, y: Any = None, z: Any = None, w: Any = None) -> Typed:
        """From numbers and shorter vectors."""
        given = [type for type in (x, y, z, w) if type != types.none]
        parts = [part for type in given for part in (type if isinstance(type, types.NamedUniTuple) else [type])]
        if len([number(part, name) for part in parts]) != count:
            refuse(f"`cuda.{name}` wants {count} numbers, but got {len(parts)}")

        def emit(code: Emitter, *args: Any) -> Any:
            context, builder = code.context, code.builder
            values: list[Any] = []
            for type, value in zip(given, args, strict=False):
                values += cgutils.unpack_tuple(builder, value) if isinstance(type, types.NamedUniTuple) else [value]
            converted = [context.cast(builder, value, part, scalar) for value, part in zip(values, parts, strict=True)]
            return context.make_tuple(builder, vector, converted)

        return vector, [x, y, z, w], emit

    return function


NAMES = {name: _constructor(*shape) for name, shape in VECTORS.items()}
