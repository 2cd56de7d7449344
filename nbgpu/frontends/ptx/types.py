"""PTX's types, and the C++ types that hold them."""

from __future__ import annotations

import re

UNSIGNED, SIGNED, BITS = ([f"{kind}{size}" for size in (8, 16, 32, 64)] for kind in "usb")
INTEGERS = (*UNSIGNED, *SIGNED, *BITS)
FLOATS = ("f32", "f64")
HALVES = ("f16", "bf16")
PAIRS = ("f16x2", "bf16x2")
REALS = (*FLOATS, *HALVES, *PAIRS)
POINTER = "pointer"

_C_NAMES = {
    **dict(zip(UNSIGNED, ("unsigned char", "unsigned short", "unsigned", "unsigned long long"), strict=True)),
    **dict(zip(SIGNED, ("signed char", "short", "int", "long long"), strict=True)),
    "f32": "float",
    "f64": "double",
    "pred": "bool",
    POINTER: "char *",
}
_SIMPLE = re.compile(r"[\w.]+")


def width(type: str) -> int:
    if type in (POINTER, "tf32"):
        return 64 if type == POINTER else 32
    size, _, count = type.lstrip("usbf").partition("x")
    return int(size) * int(count or 1)


def held_as(type: str) -> str:
    """Untyped bits and the small floats are held as unsigned integers."""
    return type if type in _C_NAMES else f"u{width(type)}"


def c_name(type: str) -> str:
    return _C_NAMES[held_as(type)]


def unsigned(type: str) -> str:
    return f"u{width(type)}"


def limits(type: str) -> tuple[int, int]:
    size = width(type)
    return (-(1 << size - 1), (1 << size - 1) - 1) if type[0] == "s" else (0, (1 << size) - 1)


def literal(number: int) -> str:
    if number == -(1 << 63):
        return f"({number + 1}ll - 1)"
    return f"{number}{'' if abs(number) < 1 << 31 else 'll' if number < 1 << 63 else 'ull'}"


def is_simple(expression: str) -> bool:
    return _SIMPLE.fullmatch(expression) is not None


def grouped(expression: str) -> str:
    """In brackets, unless it is a name, a call or a cast of one."""
    flat, count = expression, 1
    while count:
        flat, count = re.subn(r"\([^()]*\)|\[[^\[\]]*\]", "", flat)
    return expression if not flat or is_simple(flat) else f"({expression})"


def cast(type: str, expression: str) -> str:
    return f"({c_name(type)}){grouped(expression)}"


def reinterpreted(expression: str, old: str, new: str) -> str:
    """The same bits, cut off or extended as the old type's sign says."""
    old, new = held_as(old), held_as(new)
    if old == new:
        return expression
    if old in FLOATS:
        bits = f"__float_as_uint({expression})" if old == "f32" else f"__double_as_longlong({expression})"
        return reinterpreted(bits, "u32" if old == "f32" else "s64", new)
    if new in FLOATS:
        bits = reinterpreted(expression, old, "u32" if new == "f32" else "s64")
        return f"__uint_as_float({bits})" if new == "f32" else f"__longlong_as_double({bits})"
    return cast(new, expression)
