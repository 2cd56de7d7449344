"""The types of a Python kernel's arguments: those that a call implies, and those that a signature states."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nbgpu.api.numba import rules
from nbgpu.errors import ArgumentError, Unsupported
from nbgpu.frontends.numba import standin
from nbgpu.frontends.numba.instance import Kind
from nbgpu.runtime import foreign, values
from nbgpu.runtime.mapped import Mapped

_PYTHON_TYPES = ((bool, "bool"), (int, "int64"), (float, "float64"), (complex, "complex128"))
_EXAMPLE = 'write types as Numba does: "float32[:], float32[:, :], int32"'


def of_value(name: str, value: Any) -> Kind:
    if isinstance(value, np.generic):
        if value.dtype.kind in "biufcmM" or value.dtype.names:
            return Kind(value.dtype)
    elif isinstance(value, Mapped) and value.dtype.names and not value.shape:
        return Kind(value.dtype)
    elif hasattr(value, "shape") and hasattr(value, "dtype"):
        return _of_array(name, value)
    if isinstance(value, tuple):
        members = tuple(of_value(f"{name}[{number}]", member) for number, member in enumerate(value))
        return Kind(None, None, members, value.__class__ if hasattr(value, "_fields") else None)
    for type, dtype in _PYTHON_TYPES:
        if isinstance(value, type):
            return Kind(np.dtype("uint64" if dtype == "int64" and value >= 2**63 else dtype))  # type: ignore[operator]
    help = "pass `np.array(...)`" if isinstance(value, list | range | np.void) else ""
    raise ArgumentError(f"`{name}` wants an array, a number or a tuple, but got {values.describe(value)}", help)


def _of_array(name: str, value: Any) -> Kind:
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        dtype = foreign.as_numpy(torch.empty(0, dtype=value.dtype, device="cpu")).dtype
        dtype = np.dtype("V2") if value.dtype == torch.bfloat16 else dtype
    else:
        dtype = np.dtype(value.dtype)
    if not dtype.isnative or dtype.hasobject or not (dtype.names or dtype.kind in "biufcmMSU") or dtype.char in "gG":
        raise ArgumentError(f"`{name}` is an array of {value.dtype}, which Numba has no type for", "use `.astype(...)`")
    return Kind(dtype, len(value.shape))


def of_signature(signature: Any) -> tuple[Kind, ...]:
    return with_result(signature)[0]


def with_result(signature: Any) -> tuple[tuple[Kind, ...], Any]:
    """From text, from `void(...)`, or from a tuple of Numba's types. The result's type is Numba's, or None."""
    standin.import_numba()
    from numba.core import sigutils, types

    try:
        # Text such as "int32" or "(int32)" stands for one argument.
        parsed = sigutils._parse_signature_string(signature) if isinstance(signature, str) else signature
        arguments, result = sigutils.normalize_signature((parsed,) if isinstance(parsed, types.Type) else parsed)
        return tuple(map(Kind.from_numba, arguments)), result
    except Unsupported:
        raise
    except Exception as error:
        raise ArgumentError(f"{signature!r} is not a signature: {error}", _EXAMPLE) from None


def of_example(name: str, given: Any) -> tuple[Kind, ...]:
    """`given` is a type or several, or else a value like the argument."""
    is_type = isinstance(given, str) or (type(given).__module__.startswith("numba.") and not hasattr(given, "shape"))
    return of_signature(given) if is_type else (_in_any_order(of_value(name, given)),)


def _in_any_order(kind: Kind) -> Kind:
    return kind._replace(members=tuple(map(_in_any_order, kind.members)), layout="C" if kind.rank is None else "A")


def choose(
    kernel: str, declared: Sequence[tuple[Kind, ...]], found: tuple[Kind, ...], given: Mapping[str, Any]
) -> tuple[Kind, ...]:
    """The signature that `given`, of the kinds `found`, fits best. Arrays must match, and numbers are converted."""
    if not declared:
        return found
    misfits = [
        [(name, kind) for name, kind, own in zip(given, kinds, found, strict=True) if not _fits(kind, own)]
        for kinds in declared
    ]
    fitting = [kinds for kinds, wrong in zip(declared, misfits, strict=True) if not wrong]
    if not fitting:
        name, kind = min(misfits, key=len)[0]
        listed = " or ".join(f"({', '.join(map(str, kinds))})" for kinds in declared)
        raise ArgumentError(
            f"`{name}` wants {kind}, but got {values.describe(given[name])}",
            f"`{kernel}` takes {listed}: convert the argument, or leave the signature out",
        )
    best = min(
        fitting, key=lambda kinds: (tuple(map(_as_given, kinds, found)) != found, sum(map(_differ, kinds, found)))
    )
    for name, kind, own in zip(given, best, found, strict=True):
        if _differ(kind, own):
            message = f"the signature of `{kernel}` wants `{name}` contiguous in {kind.layout} order, and it is not"
            rules.refuse(message, "write `[:]` for each axis, which takes any strides")
    return tuple(map(_as_given, best, found))


def _fits(kind: Kind, own: Kind) -> bool:
    if kind.dtype is None or own.dtype is None:
        alike = kind.dtype is own.dtype and len(own.members) == len(kind.members)
        return alike and all(map(_fits, kind.members, own.members))
    if kind.rank is not None or own.rank is not None or kind.dtype.kind not in "biufc":
        return (kind.dtype, kind.rank) == (own.dtype, own.rank)
    return own.dtype.kind in {"f": "biuf", "c": "biufc"}.get(kind.dtype.kind, "biu")


def _differ(kind: Kind, own: Kind) -> bool:
    return kind.layout not in ("A", own.layout)


def _as_given(kind: Kind, own: Kind) -> Kind:
    """With the order of its argument."""
    return kind._replace(members=tuple(map(_as_given, kind.members, own.members)), layout=own.layout)
