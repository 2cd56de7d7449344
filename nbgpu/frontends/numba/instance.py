"""A kernel with the types of its arguments, and the flat parameters that a device sees."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nbgpu.diagnostics import Span
from nbgpu.frontends.ctype import CType, Parameter, Signature, TypeKind
from nbgpu.frontends.numba import standin
from nbgpu.frontends.numba.closure import Closure
from nbgpu.frontends.unit import Unit

_KINDS: dict[str, TypeKind] = {"b": "bool", "i": "int", "u": "uint", "f": "float"}
_INTEGER = CType("int", "int64", 8)


class Kind(NamedTuple):
    """The type of an argument: a number, an array in C order, or a tuple of kinds."""

    dtype: np.dtype[Any] | None
    rank: int | None = None
    """None but for an array."""
    members: tuple[Kind, ...] = ()
    named: Any = None
    """The class of a named tuple."""

    def __str__(self) -> str:
        if self.dtype is None:
            labels = [f"{name}=" for name in self.named._fields] if self.named else [""] * len(self.members)
            return f"({', '.join(f'{label}{kind}' for label, kind in zip(labels, self.members, strict=True))})"
        return ("record" if self.dtype.names else str(self.dtype)) + (
            "" if self.rank is None else f"[{', '.join(':' * self.rank) or '()'}]"
        )

    @classmethod
    def from_numba(cls, type: Any) -> Kind:
        from numba import types
        from numba.np.numpy_support import as_dtype

        if isinstance(type, types.Array):
            return cls(as_dtype(type.dtype), type.ndim)
        if isinstance(type, types.BaseTuple):
            return cls(None, members=tuple(map(cls.from_numba, type)))
        return cls(as_dtype(type))

    def to_numba(self, types: Any) -> Any:
        """`types` is Numba's module of that name."""
        from numba.np.numpy_support import from_dtype

        if self.dtype is None:
            return types.BaseTuple.from_types([member.to_numba(types) for member in self.members], self.named)
        return from_dtype(self.dtype) if self.rank is None else types.Array(from_dtype(self.dtype), self.rank, "C")


@dataclass(eq=False)
class Instance:
    name: str
    closure: Closure
    arguments: dict[str, Kind]
    span: Span | None
    fingerprint: str | None
    """None when the compiled code must not be kept on disk."""

    @classmethod
    def of(cls, unit: Unit) -> Instance:
        assert isinstance(unit.python, Instance)
        return unit.python

    @property
    def key(self) -> tuple[object, ...]:
        from importlib.metadata import version

        return str(self), self.fingerprint, repr(self.arguments), version("numba"), np.__version__

    def numba_types(self) -> tuple[Any, ...]:
        return tuple(kind.to_numba(standin.import_numba().types) for kind in self.arguments.values())

    def signature(self, symbol: str) -> Signature:
        parameters = (parameter for name, kind in self.arguments.items() for parameter in _parameters(name, kind))
        return Signature(self.name, symbol, tuple(parameters), self.span)

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{name}: {kind}' for name, kind in self.arguments.items())})"


def ctype_of(dtype: np.dtype[Any]) -> CType:
    return CType(_KINDS.get(dtype.kind, "opaque"), "record" if dtype.names else dtype.name, dtype.itemsize)


def _parameters(name: str, kind: Kind) -> Iterator[Parameter]:
    """In the order of Numba's CUDA target. An array's first two words are of no use on a device."""
    if kind.dtype is None:
        for number, member in enumerate(kind.members):
            yield from _parameters(f"{name}[{number}]", member)
    elif kind.rank is not None:
        yield from (Parameter(f"{name}.{word}", _INTEGER) for word in ("meminfo", "parent", "size", "itemsize"))
        yield Parameter(name, CType("pointer", "", 8, element=ctype_of(kind.dtype)))
        for word in ("shape", "strides"):
            yield from (Parameter(f"{name}.{word}[{axis}]", _INTEGER) for axis in range(kind.rank))
    elif kind.dtype.kind == "c":
        part = ctype_of(np.dtype(f"f{kind.dtype.itemsize // 2}"))
        yield from (Parameter(f"{name}.{word}", part) for word in ("real", "imag"))
    else:
        yield Parameter(name, ctype_of(kind.dtype))


def flatten(kinds: Sequence[Kind], values: Sequence[Any]) -> list[Any]:
    """One value for each flat parameter."""
    flat: list[Any] = []
    for kind, value in zip(kinds, values, strict=True):
        if kind.dtype is None:
            flat += flatten(kind.members, value)
        elif kind.rank is not None:
            size, strides = 1, []
            for extent in reversed(value.shape):
                strides.append(size * kind.dtype.itemsize)
                size *= extent
            flat += [0, 0, size, kind.dtype.itemsize, value, *value.shape, *reversed(strides)]
        else:
            flat += [value.real, value.imag] if kind.dtype.kind == "c" else [value]
    return flat
