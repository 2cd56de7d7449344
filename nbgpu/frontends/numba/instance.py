"""A kernel with the types of its arguments, and the flat parameters that a device sees."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nbgpu.diagnostics import Span
from nbgpu.errors import Unsupported
from nbgpu.frontends.ctype import CType, Field, Parameter, Signature, TypeKind
from nbgpu.frontends.numba import standin
from nbgpu.frontends.numba.closure import Closure
from nbgpu.frontends.unit import Unit

_KINDS: dict[str, TypeKind] = {"b": "bool", "i": "int", "u": "uint", "f": "float"}
_INTEGER = CType("int", "int64", 8)


class Kind(NamedTuple):
    """The type of an argument: a number, a record, an array, or a tuple of kinds."""

    dtype: np.dtype[Any] | None
    rank: int | None = None
    """None but for an array."""
    members: tuple[Kind, ...] = ()
    named: Any = None
    """The class of a named tuple."""
    layout: str = "C"
    """An array's order: "C", "F", or "A" for any strides."""

    def __str__(self) -> str:
        if self.dtype is None:
            labels = [f"{name}=" for name in self.named._fields] if self.named else [""] * len(self.members)
            return f"({', '.join(f'{label}{kind}' for label, kind in zip(labels, self.members, strict=True))})"
        axes = ["::1" if self.layout == "F" and not axis else ":" for axis in range(self.rank or 0)]
        element = "record" if self.dtype.names else str(self.dtype)
        return element if self.rank is None else f"{element}[{', '.join(axes) or '()'}]"

    def packed(self) -> Kind:
        """What a signature is compiled for before any call: C order, where it takes any."""
        layout = "C" if self.layout == "A" else self.layout
        return self._replace(members=tuple(member.packed() for member in self.members), layout=layout)

    @classmethod
    def from_numba(cls, type: Any) -> Kind:
        from numba import types
        from numba.np.numpy_support import as_dtype

        if isinstance(type, types.Array):
            layout = "C" if type.layout == "F" and type.ndim < 2 else type.layout
            return cls(as_dtype(type.dtype), type.ndim, layout=layout)
        if isinstance(type, types.BaseTuple):
            return cls(None, members=tuple(map(cls.from_numba, type)))
        if isinstance(type, types.CPointer):
            raise Unsupported(f"nbgpu's stand-in for numba lacks parameters such as {type}", "pass an array")
        return cls(as_dtype(type))

    def to_numba(self, types: Any) -> Any:
        """`types` is Numba's module of that name."""
        from numba.np.numpy_support import from_dtype

        if self.dtype is None:
            return types.BaseTuple.from_types([member.to_numba(types) for member in self.members], self.named)
        element = from_dtype(self.dtype)
        return element if self.rank is None else types.Array(element, self.rank, self.layout)


@dataclass(eq=False)
class Instance:
    name: str
    closure: Closure
    arguments: dict[str, Kind]
    span: Span | None
    fingerprint: str | None
    """None when the compiled code must not be kept on disk."""
    max_threads: int | None = None

    @classmethod
    def of(cls, unit: Unit) -> Instance:
        assert isinstance(unit.python, Instance)
        return unit.python

    @property
    def key(self) -> tuple[object, ...]:
        from importlib.metadata import version

        return str(self), self.fingerprint, repr(self.arguments), self.max_threads, version("numba"), np.__version__

    @property
    def elements(self) -> dict[str, CType]:
        return {name: with_fields(kind.dtype) for name, kind in self.arguments.items() if kind.dtype is not None}

    def numba_types(self) -> tuple[Any, ...]:
        return self.types_of(self.arguments.values())

    @staticmethod
    def types_of(kinds: Iterable[Kind]) -> tuple[Any, ...]:
        return tuple(kind.to_numba(standin.import_numba().types) for kind in kinds)

    def signature(self, symbol: str, in_full: bool = False) -> Signature:
        """`in_full` it is that of Numba's CUDA target. The engine is not told of an array what it can work out."""
        parameters = (part for name, kind in self.arguments.items() for part in _parameters(name, kind, in_full))
        return Signature(self.name, symbol, tuple(parameters), self.span, self.max_threads)

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{name}: {kind}' for name, kind in self.arguments.items())})"


def ctype_of(dtype: np.dtype[Any]) -> CType:
    return CType(_KINDS.get(dtype.kind, "opaque"), "record" if dtype.names else dtype.name, dtype.itemsize)


def with_fields(dtype: np.dtype[Any]) -> CType:
    """A record or a complex number is a struct."""
    if dtype.subdtype:
        type = with_fields(dtype.base)
        for count in reversed(dtype.shape):
            type = CType("array", "", type.size * count, element=type, length=count)
        return type
    parts = np.dtype([(name, f"f{dtype.itemsize // 2}") for name in ("real", "imag")]) if dtype.kind == "c" else dtype
    fields = tuple(Field(name, own[1], with_fields(own[0])) for name, own in (parts.fields or {}).items())
    return ctype_of(dtype)._replace(kind="struct", fields=fields) if fields else ctype_of(dtype)


def _parameters(name: str, kind: Kind, in_full: bool) -> Iterator[Parameter]:
    if kind.dtype is None:
        for number, member in enumerate(kind.members):
            yield from _parameters(f"{name}[{number}]", member, in_full)
    elif kind.rank is not None:
        if in_full:
            yield from (Parameter(f"{name}.{word}", _INTEGER) for word in ("meminfo", "parent", "size", "itemsize"))
        yield Parameter(name, CType("pointer", "", 8, element=ctype_of(kind.dtype)))
        for word in ("shape", "strides") if in_full or kind.layout != "C" else ("shape",):
            yield from (Parameter(f"{name}.{word}[{axis}]", _INTEGER) for axis in range(kind.rank))
    elif kind.dtype.names:
        yield Parameter(name, CType("pointer", "", 8, element=ctype_of(kind.dtype)))
    elif kind.dtype.kind in "mM":
        yield Parameter(name, _INTEGER)
    elif kind.dtype.kind == "c":
        part = ctype_of(np.dtype(f"f{kind.dtype.itemsize // 2}"))
        yield from (Parameter(f"{name}.{word}", part) for word in ("real", "imag"))
    else:
        yield Parameter(name, ctype_of(kind.dtype))
