"""Which NumPy dtypes stand for which C types."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from nbgpu.frontends.ctype import CType

DType = np.dtype[Any]

_CODES = {"bool": "b", "int": "i", "char": "i", "uint": "u", "float": "f", "pointer": "u"}
# By the end of the C type's name.
_FLOAT8 = {
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "e4m3_fnuz": "float8_e4m3fnuz",
    "e5m2_fnuz": "float8_e5m2fnuz",
}
SMALL_FLOATS = ("bfloat16", *_FLOAT8.values())
"""The names of the dtypes that come from ml_dtypes."""
_C_NAMES = {
    **{name: f"__nbgpu_fp8_{format}" for format, name in _FLOAT8.items()},
    "bool": "bool",
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "short",
    "uint16": "unsigned short",
    "int32": "int",
    "uint32": "unsigned int",
    "int64": "long long",
    "uint64": "unsigned long long",
    "float16": "__half",
    "bfloat16": "__nbgpu_bfloat16",
    "float32": "float",
    "float64": "double",
    "complex64": "float2",
    "complex128": "double2",
}


def bfloat16() -> DType:
    return small_float("bfloat16")


def small_float(name: str) -> DType:
    import ml_dtypes

    dtype: DType = np.dtype(getattr(ml_dtypes, name))
    return dtype


def are_a_float_and_its_bits(one: DType, other: DType) -> bool:
    return one.itemsize == other.itemsize and any(
        real.name in SMALL_FLOATS and bits.kind == "u" for real, bits in ((one, other), (other, one))
    )


def _small_float_name(type: CType) -> str | None:
    if type.kind == "float8":
        return _FLOAT8[type.name.partition("fp8_")[2]]
    return "bfloat16" if type.kind == "bfloat" else None


def c_name(dtype: DType) -> str | None:
    return _C_NAMES.get(dtype.name)


@functools.lru_cache(maxsize=1024)
def dtype_of(type: CType) -> DType:
    """The dtype with `type`'s layout. A vector or an array is a dtype with a shape."""
    if name := _small_float_name(type):
        return small_float(name)
    if type.kind in _CODES and type.size <= 8:
        return np.dtype(f"{_CODES[type.kind]}{type.size}")
    if type.element and type.element.size and type.kind in ("vector", "array"):
        return np.dtype(
            (
                dtype_of(type.item if type.kind == "array" else type.element),
                type.shape or type.size // type.element.size,
            )
        )
    if type.kind == "struct":
        names = [field.name for field in type.fields]
        return np.dtype(
            {
                "names": [name if names.index(name) == i else f"{name}_{i}" for i, name in enumerate(names)],
                "formats": [_field_dtype(field.type) for field in type.fields],
                "offsets": [field.offset for field in type.fields],
                "itemsize": type.size,
            }
        )
    return np.dtype(f"V{type.size}")


def _field_dtype(type: CType) -> DType:
    """Flattens an array of vectors, since NumPy cannot nest shapes."""
    base, shape = unwrap(dtype_of(type))
    return np.dtype((base, shape))


def unwrap(dtype: DType) -> tuple[DType, tuple[int, ...]]:
    shape: tuple[int, ...] = ()
    while dtype.shape:
        dtype, shape = dtype.base, shape + dtype.shape
    return dtype, shape


def scalar_of(type: CType) -> CType:
    """The type itself, or the element of a vector or an array of any depth."""
    return scalar_of(type.element) if type.kind in ("vector", "array") and type.element else type


@functools.lru_cache(maxsize=1024)
def fits(dtype: DType, type: CType) -> bool:
    """Whether an array of `dtype` holds values of `type`, or the numbers that make them up."""
    scalar = scalar_of(type)
    if dtype.hasobject or not dtype.isnative:
        return False
    if scalar.kind == "opaque":  # void, or a union: only the size can be checked.
        return scalar.size in (0, dtype.itemsize)
    if dtype.names is None and dtype.kind not in "cS":
        return _same_number(dtype, scalar)
    wanted = next((member for member in (type, type.item) if member.size == dtype.itemsize), None)
    if dtype.kind == "S":
        return scalar.kind == "char"
    return wanted is not None and _same_layout(dtype, wanted)


def _same_number(dtype: DType, type: CType) -> bool:
    if name := _small_float_name(type):  # Their bits can be passed, or taken, as unsigned integers.
        return dtype.name in (name, f"uint{8 * type.size}")
    if dtype.name in SMALL_FLOATS:
        return (type.kind, type.size) == ("uint", dtype.itemsize)
    if type.kind in ("char", "pointer"):  # Plain char has no sign of its own; nor has an address.
        return dtype.kind in "iuS" and dtype.itemsize == type.size
    return type.kind in _CODES and dtype == dtype_of(type)


def _same_layout(dtype: DType, type: CType) -> bool:
    """The same numbers at the same offsets. Names do not matter, and the dtype may spell out padding."""
    given = dict(_dtype_leaves(dtype, 0))
    wanted = _type_leaves(type, 0)
    covered = {offset + byte for offset, leaf in wanted for byte in range(leaf.size)}
    starts = {offset for offset, leaf in wanted}
    blobs = {offset + byte for offset, leaf in wanted if leaf.kind == "opaque" for byte in range(leaf.size)}
    return all(
        leaf.kind == "opaque" or (offset in given and given[offset].isnative and _same_number(given[offset], leaf))
        for offset, leaf in wanted
    ) and all(offset in starts or offset in blobs or offset not in covered for offset in given)


def _dtype_leaves(dtype: DType, start: int) -> list[tuple[int, DType]]:
    base, shape = unwrap(dtype)
    if base.kind in "cS" and base.itemsize > 1:
        part = np.dtype(f"{base.byteorder}f{base.itemsize // 2}" if base.kind == "c" else "S1")
        base, shape = part, (*shape, base.itemsize // part.itemsize)
    if shape:
        return [leaf for i in range(math.prod(shape)) for leaf in _dtype_leaves(base, start + i * base.itemsize)]
    if base.fields is None or base.names is None:
        return [(start, base)]
    return [leaf for name in base.names for leaf in _dtype_leaves(base.fields[name][0], start + base.fields[name][1])]


def _type_leaves(type: CType, start: int) -> list[tuple[int, CType]]:
    if type.kind in ("vector", "array") and (element := type.element):
        return [leaf for i in range(type.length) for leaf in _type_leaves(element, start + i * element.size)]
    if type.kind == "struct":
        return [leaf for field in type.fields for leaf in _type_leaves(field.type, start + field.offset)]
    return [(start, type)]


def spell(type: CType) -> str:
    """The dtype for an array of `type`, as Python source."""
    scalar = scalar_of(type)
    if name := _small_float_name(scalar):
        return f"ml_dtypes.{name}"
    dtype = dtype_of(scalar)
    return f"np.{dtype!r}" if dtype.kind == "V" else f"np.{'bool_' if dtype.kind == 'b' else dtype.name}"
