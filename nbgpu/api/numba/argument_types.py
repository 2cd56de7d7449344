"""The types of a Python kernel's arguments: those that a call implies, and those that a signature states."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nbgpu.errors import ArgumentError
from nbgpu.frontends.numba import standin
from nbgpu.frontends.numba.instance import Kind
from nbgpu.runtime import foreign, values

_PYTHON_TYPES = ((bool, "bool"), (int, "int64"), (float, "float64"), (complex, "complex128"))
_EXAMPLE = 'write types as Numba does: "float32[:], float32[:, :], int32"'


def of_value(name: str, value: Any) -> Kind:
    if isinstance(value, np.generic):
        if value.dtype.kind in "biufc":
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
    if not dtype.isnative or dtype.hasobject or not (dtype.names or dtype.kind in "biufcmMS") or dtype.char in "gG":
        raise ArgumentError(f"`{name}` is an array of {value.dtype}, which Numba has no type for", "use `.astype(...)`")
    return Kind(dtype, len(value.shape))


def of_signature(signature: Any) -> tuple[Kind, ...]:
    """From text, from `void(...)`, or from a tuple of Numba's types."""
    standin.import_numba()
    from numba.core import sigutils, types

    try:
        # Text such as "int32" or "(int32)" stands for one argument.
        parsed = sigutils._parse_signature_string(signature) if isinstance(signature, str) else signature
        arguments, _ = sigutils.normalize_signature((parsed,) if isinstance(parsed, types.Type) else parsed)
        return tuple(map(Kind.from_numba, arguments))
    except Exception as error:
        raise ArgumentError(f"{signature!r} is not a signature: {error}", _EXAMPLE) from None


def of_example(name: str, given: Any) -> tuple[Kind, ...]:
    """`given` is a type or several, or else a value like the argument."""
    is_type = isinstance(given, str) or (type(given).__module__.startswith("numba.") and not hasattr(given, "shape"))
    return of_signature(given) if is_type else (of_value(name, given),)


def choose(kernel: str, declared: Sequence[tuple[Kind, ...]], given: Mapping[str, Any]) -> tuple[Kind, ...]:
    """The signature that the arguments fit best. Arrays must match, and numbers are converted."""
    found = tuple(of_value(name, value) for name, value in given.items())
    if not declared or found in declared:
        return found
    misfits = [
        [(name, kind) for (name, value), kind in zip(given.items(), kinds, strict=True) if not _fits(kind, value)]
        for kinds in declared
    ]
    if [] in misfits:
        return declared[misfits.index([])]
    name, kind = min(misfits, key=len)[0]
    listed = " or ".join(f"({', '.join(map(str, kinds))})" for kinds in declared)
    raise ArgumentError(
        f"`{name}` wants {kind}, but got {values.describe(given[name])}",
        f"`{kernel}` takes {listed}: convert the argument, or leave the signature out",
    )


def _fits(kind: Kind, value: Any) -> bool:
    if kind.dtype is None:
        alike = isinstance(value, tuple) and len(value) == len(kind.members)
        return alike and all(map(_fits, kind.members, value))
    if kind.rank is not None:
        return of_value("", value) == kind
    wanted = {"f": numbers.Real, "c": numbers.Complex}.get(kind.dtype.kind, numbers.Integral)
    return isinstance(value, wanted | np.bool_)
