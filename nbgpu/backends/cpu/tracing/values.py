"""From a variable's bytes to Python's values, and from those to text."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nbgpu.frontends import dtypes
from nbgpu.frontends.ctype import CType

Index = int | tuple[int, ...]

_SINGLE, _DOUBLE = struct.Struct("f"), struct.Struct("d")
_MOST_SHOWN = 16
_NAME = re.compile(r"(?<![\w.])(?<!->)[^\W\d]\w*")
_REMARKS = re.compile(r'//.*|/\*.*?\*/|"(?:\\.|[^"\\])*"')


class Pointer(NamedTuple):
    """A pointer's value. It may lie outside its array. One that is near none has no name, and its address as index."""

    array: str
    index: Index  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"&{subscripted(self.array, self.index)}" if self.array else f"{self.index:#x}"


class Single(float):
    """A `float` of C's, which prints with no more digits than it has."""

    def __repr__(self) -> str:
        return str(np.float32(self))


def subscripted(name: str, index: Index) -> str:
    """A variable that is no array has the index `()`."""
    listed = ", ".join(map(str, index)) if isinstance(index, tuple) else str(index)
    return f"{name}[{listed}]" if listed else name


def decoded(type: CType, content: bytes, pointer: Callable[[int], Any]) -> Any:
    """A vector is a tuple, an array a list and a struct a dict. What has no layout, such as a union, stays bytes."""
    kind, size, element = type.kind, type.size, type.element
    if kind in ("int", "uint", "char"):
        return int.from_bytes(content[:size], "little", signed=kind != "uint")
    if kind == "float" and size in (4, 8):
        return Single(_SINGLE.unpack_from(content)[0]) if size == 4 else _DOUBLE.unpack_from(content)[0]
    if kind in ("float", "bfloat", "float8") and size <= 2:
        return Single(np.frombuffer(content, dtypes.dtype_of(type), 1)[0])
    if kind == "bool":
        return any(content[:size])
    if kind == "pointer":
        return pointer(int.from_bytes(content[:size], "little"))
    if kind in ("vector", "array") and element:
        members = [decoded(element, content[place * element.size :], pointer) for place in range(type.length)]
        return members if kind == "array" else tuple(members)
    if type.name in ("complex64", "complex128") and [own.name for own in type.fields] == ["real", "imag"]:
        return complex(np.frombuffer(content, type.name, 1)[0])
    if kind == "struct":
        fields = [(name, decoded(own, content[offset:], pointer)) for name, offset, own in type.fields]
        return tuple(value for _, value in fields) if type.name == "tuple" else dict(fields)
    return bytes(content[:size])


def spelled(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{name} = {spelled(member)}' for name, member in value.items())}}}"
    if isinstance(value, list | tuple) and not isinstance(value, Pointer):
        listed = ", ".join([*map(spelled, value[:_MOST_SHOWN]), *["..."] * (len(value) > _MOST_SHOWN)])
        return f"[{listed}]" if isinstance(value, list) else f"({listed})"
    return f"bytes {value.hex(' ', -4)}" if isinstance(value, bytes) else "null" if value is None else repr(value)


def telling(variables: dict[str, Any]) -> dict[str, Any]:
    """All but the arrays' own names for their starts."""
    return {
        name: value
        for name, value in variables.items()
        if not (isinstance(value, Pointer) and value.array == name and not np.any(value.index))
    }


def used_by(line: str, variables: dict[str, Any], is_python: bool) -> dict[str, Any]:
    """In the line's order."""
    names = _NAME.findall(line.partition("#")[0] if is_python else _REMARKS.sub("", line))
    return telling({name: variables[name] for name in names if name in variables})


def listed(variables: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {spelled(value)}" for name, value in variables.items())
