"""Sizes and offsets of IR types. GPUs and our 64-bit processors agree: everything is naturally aligned."""

from __future__ import annotations

import re

from nbgpu.engine.ir import syntax
from nbgpu.engine.ir.model import Instruction

_SCALARS = {"ptr": 8, "double": 8, "float": 4, "half": 2, "bfloat": 2}
_SEQUENCE = re.compile(r"[\[<](\d+) x (.*)[\]>]")


def sequence(type: str) -> tuple[int, str] | None:
    """The count and the element of an array or a vector."""
    match = _SEQUENCE.fullmatch(type)
    return (int(match[1]), match[2]) if match else None


def array_shape(type: str) -> tuple[tuple[int, ...], str]:
    """The dimensions of an array, and its element."""
    shape: tuple[int, ...] = ()
    while type.startswith("[") and (parts := sequence(type)):
        shape, type = (*shape, parts[0]), parts[1]
    return shape, type


def scalar(type: str) -> str:
    """A vector's element, or the type itself."""
    parts = sequence(type)
    return parts[1] if parts and type.startswith("<") else type


def reshaped(type: str, element: str) -> str:
    """`element`, or a vector of it if `type` is a vector."""
    parts = sequence(type)
    return f"<{parts[0]} x {element}>" if parts else element


def round_up(number: int, step: int) -> int:
    return -(-number // step) * step


class Layout:
    def __init__(self, types: dict[str, str]) -> None:
        self._types = types
        self._measured: dict[str, tuple[int, int, list[int]]] = {}

    def size(self, type: str) -> int:
        return self._measure(type)[0]

    def accessed(self, type: str) -> int:
        """The bytes that a load touches: fewer than the size for a vector of three."""
        parts = sequence(type)
        return parts[0] * self.size(parts[1]) if parts else self.size(type)

    def member(self, type: str, index: int) -> tuple[int, str]:
        """The offset and the type of one part of an aggregate."""
        if parts := sequence(type):
            return index * self.size(parts[1]), parts[1]
        return self._measure(type)[2][index], syntax.members(self._types.get(type, type))[index]

    def member_count(self, struct: str) -> int:
        return len(self._measure(struct)[2])

    def has_array(self, type: str) -> bool:
        type = self._types.get(type, type)
        is_struct = type.startswith(("{", "<{"))
        return type.startswith("[") or (is_struct and any(map(self.has_array, syntax.members(type))))

    def constant_offset(self, step: Instruction) -> int | None:
        """What a getelementptr adds to its pointer, if that is known."""
        try:
            indices = [int(index.text) for index in step.args[1:]]
        except ValueError:
            return None
        type = step.element_type
        offset = indices[0] * self.size(type) if indices else 0
        for index in indices[1:]:
            part, type = self.member(type, index)
            offset += part
        return offset

    def _measure(self, type: str) -> tuple[int, int, list[int]]:
        """The size, the alignment and the members' offsets."""
        if type not in self._measured:
            self._measured[type] = self._work_out(self._types.get(type, type))
        return self._measured[type]

    def _work_out(self, type: str) -> tuple[int, int, list[int]]:
        if type.startswith(("{", "<{")):
            size, widest, offsets = 0, 1, []
            for member_size, alignment, _ in map(self._measure, syntax.members(type)):
                alignment = 1 if type.startswith("<") else alignment
                offsets.append(round_up(size, alignment))
                size, widest = offsets[-1] + member_size, max(widest, alignment)
            return round_up(size, widest), widest, offsets
        if parts := sequence(type):
            size, alignment, _ = self._measure(parts[1])
            if type.startswith("["):
                return parts[0] * size, alignment, []
            size *= parts[0]
        else:
            size = 1 if type == "opaque" else _SCALARS.get(type) or (int(type[1:]) + 7) // 8
        size = 1 << (size - 1).bit_length()
        return size, size, []
