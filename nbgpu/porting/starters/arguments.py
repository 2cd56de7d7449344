"""An example for each argument of a ported kernel, as the fields that the templates ask for."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nbgpu.errors import ArgumentError
from nbgpu.frontends.ctype import CType, Parameter

_SHOWN = 8
# OpenCL's name, and that in C++.
_NAMES = {
    "int8": ("char", "signed char"), "int16": ("short", "short"), "int32": ("int", "int"),
    "int64": ("long", "long long"), "uint8": ("uchar", "unsigned char"), "uint16": ("ushort", "unsigned short"),
    "uint32": ("uint", "unsigned"), "uint64": ("ulong", "unsigned long long"),
    "float32": ("float", "float"), "float64": ("double", "double"),
}  # fmt: skip
_KINDS = {"int": "int", "char": "int", "uint": "uint", "float": "float"}


class Argument(NamedTuple):
    roles: set[str]
    """Which of a template's lines it has."""
    fields: dict[str, str]


def example(index: int, parameter: Parameter, start: bytes | None, side: str, items: str) -> Argument:
    """`start` is the first value of a variable that became a parameter. `side` and `items` name constants."""
    name, type = parameter.name or f"argument{index}", parameter.type
    inner = type.element if type.kind == "pointer" else type
    if type.kind == "opaque" or (inner and inner.pointer_offsets()):
        message = f"there is no example for the parameter `{type.declare(name)}`"
        raise ArgumentError(message, "port the other kernels by themselves, and write this one's host code by hand")
    number = _number(inner) if inner else None
    if start and number and not np.isfinite(np.frombuffer(start, number)).all():
        number = None
    dtype = np.dtype(number or "uint8")
    width = max(inner.size if inner else 0, 1) // dtype.itemsize
    fields = {"name": name, "index": str(index), "declaration": type.declare(name), "dtype": dtype.name}
    fields |= {"number": _NAMES[dtype.name][0], "c_type": _NAMES[dtype.name][1], "initialiser": ""}
    if type.kind != "pointer":
        fields |= {"passed": f"h_{name}", "variable": type._replace(const=False).declare(f"h_{name}")}
        if number and type.kind in _KINDS:
            value = "2.0" if dtype.kind == "f" else "1" if dtype.itemsize == 1 else side
            return Argument({"any", "number"}, fields | {"value": value})
        return Argument({"any", "record"}, fields | {"count": str(width)})
    if type.space == "local":
        return Argument({"any", "local"}, fields)
    is_output = type.space != "constant" and not (inner and (inner.const or inner.item.const))
    roles = {"any", "buffer", *["output"] * is_output}
    fields |= {"passed": f"d_{name}", "pointer": _writable(type).declare(f"d_{name}"), "shown": str(_SHOWN)}
    if start is None:
        count = items if width == 1 else f"{width} * {items}"
        return Argument({*roles, "filled" if number else "zeroed"}, fields | {"count": count})
    values = np.frombuffer(start, dtype)
    fields |= {"count": str(values.size), "shown": str(min(values.size, _SHOWN))}
    if not any(start):
        return Argument({*roles, "zeroed"}, fields)
    listed = ", ".join(map(str, values))
    return Argument({*roles, "given"}, fields | {"value": listed, "initialiser": f" = {{{listed}}}"})


def _number(type: CType) -> str | None:
    """The NumPy type of all the numbers in it. None if they differ, and so it is given as bytes."""
    if type.kind in _KINDS:
        name = f"{_KINDS[type.kind]}{8 * type.size}"
        return name if name in _NAMES else None
    parts = [type.element] if type.kind in ("array", "vector") and type.element else [f.type for f in type.fields]
    found = set(map(_number, parts))
    return found.pop() if len(found) == 1 else None


def _writable(type: CType) -> CType:
    return type._replace(const=False, element=type.element and _writable(type.element))
