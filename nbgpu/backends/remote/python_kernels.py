"""A Python kernel on its way to an engine: its code, the values that it has frozen, and its lines for messages."""

from __future__ import annotations

import io
import linecache
import pickle
from types import CellType, FunctionType
from typing import Any

from numba import cloudpickle

from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import CompileError
from nbgpu.frontends.numba.closure import Closure, Resident
from nbgpu.frontends.numba.instance import Instance


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.lines: dict[str, list[str]] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Resident):
            raise pickle.PicklingError("it uses a device array that is no argument, and lies on this machine")
        if not isinstance(value, Closure):
            return super().reducer_override(value)
        old, code = value.function, value.function.__code__
        self.lines[code.co_filename] = linecache.getlines(code.co_filename, old.__globals__)
        # Without its globals, which `values` has as they were frozen.
        cells = tuple(CellType() for _ in code.co_freevars)
        bare = FunctionType(code, {"__name__": "__main__"}, old.__name__, old.__defaults__, cells)
        return Closure, (bare, value.signatures, value.fast_math), {"values": value.values}


def pack(instance: Instance, engine: str) -> bytes:
    pickler = _Pickler(file := io.BytesIO())
    try:
        pickler.dump(instance)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        message = f"`{instance.name}` cannot be sent to {engine}: {error}"
        raise CompileError(Diagnostic(message, instance.span, help="pass that value as an argument")) from None
    return pickle.dumps((instance.name, pickler.lines, file.getvalue()))


def unpack(packed: bytes) -> Instance:
    name, lines, pickled = pickle.loads(packed)
    for file, rows in lines.items():
        linecache.cache[file] = sum(map(len, rows)), None, rows, file
    try:
        instance: Instance = pickle.loads(pickled)
    except (ImportError, AttributeError) as error:
        message = f"`{name}` uses something that the engine's Python lacks: {error}"
        raise CompileError(Diagnostic(message, help="install it there, or define it in the notebook")) from None
    return instance
