"""Describes a launch to the part that works out remedies."""

from __future__ import annotations

import numpy as np

from nbgpu.backends.device import Argument, Buffer, Call, Local
from nbgpu.engine.program import Program
from nbgpu.frontends.ctype import CType
from nbgpu.frontends.languages import LANGUAGES
from nbgpu.remedies.advisor import Advisor
from nbgpu.remedies.model.trace import Launch, Memory, Pointer, Value

_DTYPES = {"int": "i", "uint": "u", "char": "i", "bool": "u", "float": "f"}


def advisor(program: Program, call: Call, warp_size: int) -> Advisor:
    grid, block, shared_bytes, *_ = call.geometry
    reader = _Reader(call, LANGUAGES[program.language].has_python_arrays)
    offsets = call.offsets or [0] * len(call.arguments)
    arguments = {
        name: reader.value(name, type, argument, offset)
        for (name, type), argument, offset in zip(call.kernel.parameters, call.arguments, offsets, strict=True)
    }
    launch = Launch(call.kernel.name, grid, block, shared_bytes, arguments, warp_size, bool(call.offsets))
    return Advisor(program.language, program.texts, launch, is_readable=not any(call.geometry.missing))


class _Reader:
    def __init__(self, call: Call, has_axes: bool) -> None:
        self._call, self._has_axes = call, has_axes
        self._memories: dict[int, Memory] = {}

    def value(self, name: str, type: CType, argument: Argument, offset: int = 0) -> Value:
        if isinstance(argument, bytes):
            return self._packed(name, type, argument)
        if argument is None or type.element is None:
            return None
        item = type.element.item
        size = max(item.size, 1)
        if isinstance(argument, Local):
            return Pointer.to(Memory(name, "local", (argument.nbytes // size,), size, item.name))
        given = next((bound.shape for bound in self._call.buffers if bound.name == name), ())
        shape = given if self._has_axes else (argument.nbytes // size,)
        memory = self._memories.setdefault(argument.address, Memory(name, "global", shape, size, item.name, given))
        return Pointer.to(memory, offset)._replace(shape=(*shape, *type.element.shape), item_size=size)

    def _packed(self, name: str, type: CType, content: bytes) -> Value:
        if type.kind == "struct":
            return {own: self._packed(f"{name}.{own}", kind, content[start:]) for own, start, kind in type.fields}
        if type.kind == "pointer":
            address = int.from_bytes(content[: type.size], "little")
            buffer: Buffer | None = next(
                (each.buffer for each in self._call.buffers if each.buffer.address == address), None
            )
            return self.value(name, type, buffer)
        is_number = type.kind in _DTYPES and type.size in (1, 2, 4, 8) and len(content) >= type.size
        return np.frombuffer(content, f"{_DTYPES[type.kind]}{type.size}", 1).reshape(()) if is_number else None
