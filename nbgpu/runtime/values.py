"""Numbers, vectors and structs passed by value, as the bytes that a kernel expects."""

from __future__ import annotations

import math
import numbers
import struct
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from nbgpu.errors import ArgumentError
from nbgpu.frontends import dtypes
from nbgpu.frontends.ctype import CType
from nbgpu.runtime import foreign

Addresser = Callable[[str, CType, Any], int]
"""Gives the address for a pointer inside a value."""

_REAL_CODES = {2: "<e", 4: "<f", 8: "<d"}
_PLAIN: dict[tuple[object, str, int], Callable[[Any], bytes]] = {
    (given, kind, struct.calcsize(f"<{code}")): struct.Struct(f"<{code}").pack
    for kind, codes in (("int", "bhiq"), ("uint", "BHIQ"), ("float", "fd"))
    for code in codes
    for given in (int, np.int32, np.int64, *(float, np.float32, np.float64) * (kind == "float"))
}
"""By the class of a value, and the kind and size of its parameter."""


def describe(value: Any) -> str:
    if hasattr(value, "dtype") and getattr(value, "shape", ()) != ():
        return f"an array of {value.dtype} with shape {tuple(value.shape)}"
    if isinstance(value, np.generic):
        return f"the {value.dtype} {value}"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    if isinstance(value, int) and value.bit_length() > 256:
        return f"an int of {value.bit_length()} bits"
    text = repr(value)
    return text if value is None else f"the {type(value).__name__} {text if len(text) < 60 else text[:57] + '...'}"


def mismatch(name: str, type: CType, wanted: str, value: Any, help: str = "") -> ArgumentError:
    return ArgumentError(f"`{name}` ({type.declare()}) wants {wanted}, but got {describe(value)}", help)


def pack(name: str, type: CType, value: Any, address_of: Addresser) -> bytes:
    if plain := _PLAIN.get((value.__class__, type.kind, type.size)):
        try:
            return plain(value)
        except (struct.error, OverflowError):  # What follows explains it.
            pass
    if type.kind == "pointer":
        return address_of(name, type, value).to_bytes(8, "little")
    if not isinstance(value, (int, float)) and (host := foreign.on_host(value)):
        value = host.array
        is_one_struct = value.dtype.names and value.size == 1 and type.kind != "array"
        value = value.reshape(())[()] if value.ndim == 0 or is_one_struct else value
    if type.kind in ("bool", "int", "uint", "char"):
        return _integer(name, type, value)
    if type.kind in ("float", "bfloat", "float8"):
        return _real(name, type, value)
    if isinstance(value, np.void):
        if value.dtype.itemsize != type.size or not dtypes.fits(value.dtype, type):
            raise mismatch(name, type, "a value of the same layout", value, f"use {dtypes.spell(type)}, or a tuple")
        return value.tobytes()
    return _aggregate(name, type, value, address_of)


def _integer(name: str, type: CType, value: Any) -> bytes:
    if type.kind == "char" and isinstance(value, str | bytes) and len(value) == 1 and ord(value) < 128:
        value = ord(value)
    if not isinstance(value, (int, np.integer, np.bool_, numbers.Integral)):
        help = "convert it with `int(...)`, or divide with `//`" if isinstance(value, numbers.Real) else _order(value)
        raise mismatch(name, type, "True or False" if type.kind == "bool" else "an integer", value, help)
    bits, signed = 8 * type.size, type.kind in ("int", "char")
    low, high = (
        (0, 1) if type.kind == "bool" else (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
    )
    if not low <= int(value) <= high:
        raise mismatch(
            name,
            type,
            f"an integer from {low} to {high}",
            value,
            "declare the parameter with a type that holds it",
        )
    return int(value).to_bytes(type.size, "little", signed=signed)


def _real(name: str, type: CType, value: Any) -> bytes:
    is_number = isinstance(value, (float, np.floating, np.bool_, numbers.Real)) or (
        isinstance(value, np.generic) and value.dtype.name in dtypes.SMALL_FLOATS
    )
    if not is_number:
        raise mismatch(name, type, "a number", value, _order(value))
    try:
        if type.kind == "float8":
            return _float8(float(value), type)
        return _bfloat(float(value)) if type.kind == "bfloat" else struct.pack(_REAL_CODES[type.size], float(value))
    except OverflowError:
        raise mismatch(
            name, type, "a number within its range", value, "declare the parameter with a wider type"
        ) from None


def _float8(number: float, type: CType) -> bytes:
    narrow = np.array(number).astype(dtypes.dtype_of(type))
    if math.isfinite(number) and not math.isfinite(narrow.item()):
        raise OverflowError
    return narrow.tobytes()


def _bfloat(number: float) -> bytes:
    if math.isfinite(number) and number:  # Round to eight significant bits first, so that the rest is exact.
        step = max(math.frexp(number)[1], -125) - 8
        number = math.copysign(math.ldexp(round(math.ldexp(number, -step)), step), number)
    return struct.pack("<f", number)[2:]


def _order(value: Any) -> str:
    return "check the order of the arguments" if hasattr(value, "shape") else ""


def _aggregate(name: str, type: CType, value: Any, address_of: Addresser) -> bytes:
    if type.element:
        labels = [f"{name}[{index}]" for index in range(type.length)]
        parts = [(label, index * type.element.size, type.element) for index, label in enumerate(labels)]
        wanted = f"a tuple of {type.length}"
    elif type.kind == "struct":
        parts = [(f"{name}.{field.name}", field.offset, field.type) for field in type.fields]
        wanted = f"a tuple of its fields ({', '.join(field.name for field in type.fields)})"
    else:
        raise mismatch(name, type, f"a NumPy structured scalar of {type.size} bytes", value)
    if isinstance(value, Mapping) and set(value) == {field.name for field in type.fields}:
        value = [value[field.name] for field in type.fields]
    elif type.kind == "vector" and isinstance(value, complex | np.complexfloating):
        value = (value.real, value.imag)
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != len(parts):
        raise mismatch(name, type, wanted, value)
    packed = bytearray(type.size)
    for (label, offset, part), member in zip(parts, value, strict=True):
        packed[offset : offset + part.size] = pack(label, part, member, address_of)
    return bytes(packed)
