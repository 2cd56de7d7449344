"""`print`, with the formats that it has on a GPU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from nbgpu.frontends.numba.target.code import BYTES, I32, Emitter, refuse
from nbgpu.frontends.numba.target.threads import Register


def emitter(function: Any, signature: Any) -> Callable[..., Any] | None:
    if function is not print:
        return None

    def emit(code: Emitter, *args: Any) -> Any:
        format, values = _listed(code, signature.args, args, " ")
        printf = cgutils.get_or_insert_function(code.builder.module, ir.FunctionType(I32, [BYTES], True), "printf")
        code.builder.call(printf, [code.text(f"{format}\n"), *values])
        return code.context.get_dummy_value()

    return emit


def _listed(code: Emitter, kinds: Any, values: Any, separator: str) -> tuple[str, list[Any]]:
    items = [_item(code, type, value) for type, value in zip(kinds, values, strict=True)]
    return separator.join(format for format, _ in items), [value for _, listed in items for value in listed]


def _item(code: Emitter, type: Any, value: Any) -> tuple[str, list[Any]]:
    context, builder = code.context, code.builder
    if isinstance(type, types.StringLiteral):
        return type.literal_value.replace("%", "%%"), []
    if isinstance(type, types.Boolean):
        return "%s", [builder.select(value, code.text("True"), code.text("False"))]
    if isinstance(type, types.Integer):
        return "%lld" if type.signed else "%llu", [context.cast(builder, value, type, types.int64)]
    if isinstance(type, types.Float):
        return "%f", [context.cast(builder, value, type, types.float64)]
    if isinstance(type, types.Module) and isinstance(first := getattr(type.pymod, "x", None), Register):
        return "(%d, %d, %d)", [code.register(first.name, axis) for axis in range(3)]
    if not isinstance(type, types.BaseTuple):
        refuse(f"a kernel cannot print {type}", 'it can print numbers and fixed text, as in `print("x is", x[i])`')
    format, values = _listed(code, type, cgutils.unpack_tuple(builder, value), ", ")
    return f"({format}{',' * (len(type) == 1)})", values
