"""The arguments of a raw kernel. PyCUDA and CuPy pass bytes and check nothing, so a misfit is an error here."""

from __future__ import annotations

from typing import Any

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.errors import ArgumentError, warn_user
from nbgpu.frontends import dtypes
from nbgpu.frontends.ctype import CType
from nbgpu.runtime import mapped, values
from nbgpu.runtime.arrays import DeviceArray

_PYTHON_TYPES: dict[type, Any] = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}
_INTEGERS = ("bool", "int", "uint", "char")


class Pointer(mapped.Mapped):
    """Device memory with no type. `_values` are its bytes."""

    _copied_from: dtypes.DType | None = None
    """The dtype of the array that last filled it."""
    _array: HostArray | None = None
    """The same memory with its shape and dtype, if it was taken from an array."""
    _read_as: tuple[CType, mapped.Mapped] | None = None
    """The type of the parameter that it was last given for, and its elements as that."""

    def __init__(self, values: HostArray) -> None:
        self._values = values

    def __int__(self) -> int:
        return mapped.address_of(self._values)

    __index__ = __int__


def bytes_of(values: HostArray) -> HostArray:
    """From the first element on, in the order of memory: all of a dense array, or else the rest of its allocation."""
    if _is_dense(values):
        return values.ravel("K").view(np.uint8)
    return mapped.at(mapped.address_of(values))


def first_bytes(content: HostArray, count: int) -> HostArray:
    """For a copy or a fill."""
    if count > content.size:
        raise ArgumentError(f"{count} bytes do not fit in this device memory, which has {content.size} from here on")
    return content[:count]


def _is_dense(values: HostArray) -> bool:
    return bool(values.flags.forc or values.transpose(np.argsort(values.strides)).flags.f_contiguous)


def memory_of(value: Any) -> HostArray | None:
    """The values of a device array or a pointer, or the bytes from an address. None for anything else."""
    if isinstance(value, mapped.Mapped):
        return value._values
    if isinstance(value, np.ndarray):
        return value if mapped.holds(value) else None
    return mapped.at(int(value)) if isinstance(value, int | np.int64 | np.uint64) else mapped.view_of(value)


def convert(name: str, type: CType, value: Any, upload: str) -> Any:
    """As a launch takes it. `upload` is the library's call for copying an array to the device."""
    if type.kind != "pointer" or type.element is None:
        return _by_value(name, type, value)
    if isinstance(value, Pointer):
        if value._read_as is None or value._read_as[0] is not type:
            value._read_as = type, Pointer(_pointed_to(name, type, type.element, value))
        return value._read_as[1]
    if value is None or isinstance(value, DeviceArray):
        return value
    if isinstance(value, mapped.Mapped) and value._passed_as[0] is type:
        return value
    is_address = isinstance(value, int | np.integer)
    if is_address and not value:
        return None
    found = None if is_address and value < 1 << 32 else memory_of(value)
    if found is None:
        help = f"it is on the host; copy it with {upload}" if hasattr(value, "strides") and not is_address else ""
        raise values.mismatch(name, type, "device memory", value, help or "check the order of the arguments")
    if is_address:
        return _typed(found, type.element)
    converted = _elements(name, type.element, found)
    return value if converted is found and isinstance(value, mapped.Mapped) else converted


def _pointed_to(name: str, type: CType, element: CType, pointer: Pointer) -> HostArray:
    content = pointer._values
    if pointer._array is not None and pointer._array.flags.forc:
        return _elements(name, element, pointer._array)
    if pointer._copied_from is not None and not _reads_as(pointer._copied_from, element):
        warn_user(
            f"`{name}` ({type.declare()}) points to memory that was filled from an array of {pointer._copied_from}\n\n"
            f"help: convert that with `.astype({dtypes.spell(element)})` before it is copied"
        )
    return _typed(content, element)


def _elements(name: str, element: CType, found: HostArray) -> HostArray:
    if not _reads_as(found.dtype, element) or (found.flags.c_contiguous and dtypes.fits(found.dtype, element)):
        return found  # The launch explains a dtype that does not fit.
    if not _is_dense(found):
        warn_user(
            f"`{name}` is a view with gaps, and a raw kernel gets only the address of its first element\n\n"
            "help: pass a `.copy()` of it, unless the kernel is given its strides"
        )
    return _typed(bytes_of(found), element)


def _reads_as(dtype: dtypes.DType, element: CType) -> bool:
    """Whether C code would mean to take an array of `dtype` for `element`s."""
    scalar = dtypes.scalar_of(element)
    if dtypes.fits(dtype, element) or scalar.kind in ("opaque", "char"):
        return True
    if scalar.kind == "struct":  # Bytes, or numbers of a type that it has.
        return dtype.itemsize == 1 or any(_reads_as(dtype, field.type) for field in scalar.fields if not dtype.names)
    if dtype.kind == "c":
        return scalar.kind == "float" and 2 * scalar.size == dtype.itemsize
    return dtype.kind in "biu" and scalar.kind in _INTEGERS and scalar.size == dtype.itemsize


def _typed(content: HostArray, element: CType) -> HostArray:
    if not element.size:
        return content
    return content[: content.size - content.size % element.size].view(dtypes.unwrap(dtypes.dtype_of(element))[0])


def _by_value(name: str, type: CType, value: Any) -> Any:
    if value.__class__ is int and type.kind in _INTEGERS:  # It goes as 8 bytes, of which a GPU reads the low ones.
        return value
    given = _PYTHON_TYPES[value.__class__](value) if value.__class__ in _PYTHON_TYPES else value
    wanted = dtypes.dtype_of(type)
    if isinstance(given, np.generic) and given.dtype == wanted:
        return given
    if not isinstance(given, np.generic | np.ndarray):
        is_single = isinstance(given, mapped.Mapped) and not given.shape
        help = (
            "a kernel gets its address; `.item()` gives the number" if is_single else "check the order of the arguments"
        )
        raise values.mismatch(name, type, "a value", value, help)
    is_number = type.kind not in ("struct", "vector", "array", "opaque")
    help = f"pass `{dtypes.spell(type)}(...)`" if is_number else f"pass one element of {dtypes.spell(type)}"
    if given.nbytes != type.size:
        raise values.mismatch(
            name,
            type,
            f"{type.size} bytes",
            value,
            f"{help}; this has the wrong size, {given.nbytes} bytes, and on a GPU the kernel would read garbage",
        )
    if is_number and given.dtype.kind != "V" and not _reads_as(given.dtype, type):
        raise values.mismatch(name, type, f"a {wanted}", value, f"{help}; a GPU would take its bits, unconverted")
    return np.frombuffer(given.tobytes(), wanted)[0]
