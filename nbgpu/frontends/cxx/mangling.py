"""Reads the mangled names of the Itanium C++ ABI, as far as nbgpu needs them."""

from __future__ import annotations

import re
from typing import NamedTuple

_OPENING = re.compile(r"_Z(N[KV]*)?(?:St)?")
_PART = re.compile(r"(L?)(\d+)")
_SCALARS = {
    "c": "char",
    "h": "uchar",
    "s": "short",
    "t": "ushort",
    "i": "int",
    "j": "uint",
    "l": "long",
    "m": "ulong",
    "f": "float",
    "d": "double",
    "Dh": "half",
    "v": "void",
}


class MangledName(NamedTuple):
    parts: tuple[str, ...]
    """The namespaces and classes, and lastly the name itself, up to any template arguments."""
    is_private: bool
    """It is `static`, or lies in a namespace with no name."""
    rest: str
    """Template arguments and parameter types, still mangled."""


def demangle(symbol: str) -> MangledName:
    """`symbol` may be spelled as in IR. A C name, and one that starts with an operator, is its own only part."""
    symbol = symbol.strip('@"')
    opening = _OPENING.match(symbol)
    if opening is None:
        return MangledName((symbol,), False, "")
    parts: list[str] = []
    position, is_private = opening.end(), "_GLOBAL__N" in symbol
    while (opening[1] or not parts) and (part := _PART.match(symbol, position)):
        position = part.end() + int(part[2])
        parts.append(symbol[part.end() : position])
        is_private |= bool(part[1])
    return MangledName(tuple(parts) or (symbol,), is_private, symbol[position:])


def plain_name(symbol: str) -> str:
    """The unqualified name inside a mangled one."""
    return demangle(symbol).parts[-1]


def is_of_cccl(symbol: str) -> bool:
    """Whether it is a function of Thrust, CUB or libcu++, or a lambda in one."""
    return re.match(r'@"?_ZZ?NK?V?K?(6thrust|3cub|4cuda)', symbol) is not None


def parameter_types(mangled: str) -> list[str] | None:
    """The types in a name's `rest`, as OpenCL C spells them. None but for the few forms that its built-ins use."""
    seen: list[str] = []
    position = 0

    def take(pattern: str) -> re.Match[str] | None:
        nonlocal position
        match = re.compile(pattern).match(mangled, position)
        position = match.end() if match else position
        return match

    def read() -> str:
        if match := take("Dh|[chstijlmfdv]"):
            return _SCALARS[match[0]]
        if match := take(r"S(\d?)_"):
            return seen[int(match[1]) + 1 if match[1] else 0]
        if match := take(r"Dv(\d+)_"):
            type = read() + match[1]
        elif take("P"):
            type = read() + "*"
        elif match := take(r"U3AS(\d)V?K?|VK?|K"):
            space = f"__attribute__((address_space({match[1]}))) " if match[1] else ""
            type = space + ("const " if "K" in match[0] else "") + read()
        elif take("U7_Atomic"):
            type = read()
        elif take("9ocl_event"):
            type = "void*"
        elif take("11ocl_sampler"):
            type = "uint"
        elif match := take(r"\d+ocl_(image[123]d(?:_array|_buffer)?)_(?:ro|wo|rw)"):
            type = f"const cl::{match[1]}_t&"
        elif match := take("12(memory_order|memory_scope)"):
            type = match[1]
        else:
            raise ValueError(mangled)
        seen.append(type)
        return type

    types = []
    try:
        while position < len(mangled) and mangled != "v":
            types.append(read())
    except (ValueError, IndexError):
        return None
    return types
