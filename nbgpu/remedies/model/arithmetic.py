"""C's and Python's arithmetic, on all threads at once. None is a number that the model does not know."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nbgpu.remedies.model.tree import Node

Numbers = np.ndarray[Any, Any]
"""One for each thread, or a single one for all."""

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/.": np.true_divide,
    "//": np.floor_divide,
    "%%": np.mod,
    "%": np.fmod,
    "<<": np.left_shift,
    ">>": np.right_shift,
    "min": np.minimum,
    "max": np.maximum,
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "&&": np.logical_and,
    "||": np.logical_or,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "/": lambda a, b: a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b,
    "**": lambda a, b: np.power(a, np.abs(b)),
}
_UNARY: dict[str, Callable[[Any], Any]] = {
    "-": np.negative,
    "+": np.positive,
    "!": np.logical_not,
    "~": np.invert,
    "abs": np.abs,
    "floor": np.floor,
    "floorf": np.floor,
    "ceil": np.ceil,
    "ceilf": np.ceil,
}
_BYTES = {"char": 1, "short": 2, "int": 4, "long": 8, "half": 2, "float": 4, "double": 8}


def number(text: str, is_python: bool = False) -> Numbers | None:
    whole = re.fullmatch(r"(0[xX][\da-fA-F]+|0[bB][01]+|\d+)([uUlL]*)", text.replace("'", ""))
    if not whole:
        real = re.fullmatch(r"([\d.]+(?:[eE][-+]?\d+)?)([fF]?)", text)
        return np.asarray(float(real[1]), "f4" if real[2] else "f8") if real else None
    value, suffix = int(whole[1], 8 if re.fullmatch(r"0[0-7]+", whole[1]) else 0), whole[2].lower()
    is_wide = is_python or "l" in suffix or value >> 31 + ("u" in suffix)
    return np.asarray(value % 2**64, "u8").astype(f"{'u' if 'u' in suffix else 'i'}{8 if is_wide else 4}")


def constant(node: Node) -> Numbers | None:
    """The value of an expression that has only numbers."""
    if node.kind == "unary":
        return unary(node.text, constant(node.parts[0]))
    if node.kind == "binary":
        return binary(node.text, *map(constant, node.parts))
    return number(node.text) if node.kind == "number" else None


def unary(operator: str, operand: object) -> Numbers | None:
    if not isinstance(operand, np.ndarray) or operator not in _UNARY or (operator == "~" and operand.dtype.kind == "f"):
        return None
    return np.asarray(_UNARY[operator](operand.astype(_common(operand, operand), copy=False)))


def binary(operator: str, left: object, right: object) -> Numbers | None:
    if not (isinstance(left, np.ndarray) and isinstance(right, np.ndarray) and operator in _OPERATORS):
        return None
    type = _common(left, left if operator in ("<<", ">>") else right)
    if type.kind == "f" and operator in ("<<", ">>", "&", "|", "^"):
        return None
    return np.asarray(_OPERATORS[operator](left.astype(type, copy=False), right.astype(type, copy=False)))


def choose(condition: Numbers, chosen: Numbers, other: Numbers) -> Numbers:
    type = chosen.dtype if chosen.dtype == other.dtype else _common(chosen, other)
    return np.where(condition, chosen.astype(type, copy=False), other.astype(type, copy=False))


def is_equal(first: object, second: object) -> bool:
    """Both are known, and the same in every thread."""
    return isinstance(first, np.ndarray) and isinstance(second, np.ndarray) and bool((first == second).all())


def _common(left: Numbers, right: Numbers) -> np.dtype[Any]:
    """C's usual conversions."""
    types: list[np.dtype[Any]] = [np.dtype("i4"), left.dtype, right.dtype]
    return max(types, key=lambda type: (type.kind == "f", type.itemsize, type.kind == "u"))


def dtype_of(words: Sequence[str]) -> np.dtype[Any] | None:
    """Of a type that is a plain number."""
    for word in words:
        if exact := re.fullmatch(r"(u?int(?:8|16|32|64))_t|(u?int(?:32|64)|float(?:32|64)|bool)", word):
            return np.dtype(exact[1] or exact[2])
    if "size_t" in words or "ptrdiff_t" in words:
        return np.dtype("u8" if "size_t" in words else "i8")
    is_unsigned = any(word == "unsigned" or (word[0] == "u" and word[1:] in _BYTES) for word in words)
    name = next((name for name in ("char", "short", "long", *_BYTES) if name in words or f"u{name}" in words), "")
    if name in ("half", "float", "double"):
        return np.dtype(f"f{_BYTES[name]}")
    return np.dtype(f"{'u' if is_unsigned else 'i'}{_BYTES.get(name, 4)}") if name or is_unsigned else None


def size_of(words: Sequence[str]) -> int | None:
    for word in words:
        if vector := re.fullmatch(rf"u?({'|'.join(_BYTES)})([2348])", word):
            return _BYTES[vector[1]] * int(vector[2])
    type = dtype_of(words)
    return None if type is None else type.itemsize
