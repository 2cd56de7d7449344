"""The types of a library's arrays, and the wider ones in which NumPy computes with them."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np

from nbgpu.backends.device import HostArray

DType = np.dtype[Any]


def _pair(part: Any) -> DType:
    """A complex type that NumPy lacks."""
    return np.dtype([("x", part), ("y", part)])


# By their numbers in library_types.h, which the two vendors share.
_LISTED: dict[int, tuple[str, Any]] = {
    0: ("R_32F", np.float32),
    1: ("R_64F", np.float64),
    2: ("R_16F", np.float16),
    3: ("R_8I", np.int8),
    4: ("C_32F", np.complex64),
    5: ("C_64F", np.complex128),
    6: ("C_16F", _pair(np.float16)),
    7: ("C_8I", _pair(np.int8)),
    8: ("R_8U", np.uint8),
    10: ("R_32I", np.int32),
    14: ("R_16BF", ml_dtypes.bfloat16),
    15: ("C_16BF", _pair(ml_dtypes.bfloat16)),
    28: ("R_8F_E4M3", ml_dtypes.float8_e4m3fn),
    29: ("R_8F_E5M2", ml_dtypes.float8_e5m2),
    1000: ("R_8F_E4M3_FNUZ", ml_dtypes.float8_e4m3fnuz),
    1001: ("R_8F_E5M2_FNUZ", ml_dtypes.float8_e5m2fnuz),
}
BY_NUMBER: dict[int, DType] = {number: np.dtype(type) for number, (_, type) in _LISTED.items()}
_IN_ROCBLAS = {150: 2, 151: 0, 152: 1, 153: 6, 154: 4, 155: 5, 160: 3, 161: 8, 162: 10, 168: 14}
BY_NUMBER |= {own: BY_NUMBER[number] for own, number in _IN_ROCBLAS.items()}
NAMES: dict[DType, str] = {np.dtype(type): name for name, type in _LISTED.values()}
BY_NAME: dict[str, DType] = {name: dtype for dtype, name in NAMES.items()}

IN_C: dict[str, DType] = {
    name: np.dtype(type)
    for names, type in (
        (["float"], np.float32),
        (["double"], np.float64),
        (["float2", "rocblas_float_complex"], np.complex64),
        (["double2", "rocblas_double_complex"], np.complex128),
        (["__half", "hipblasHalf", "rocblas_half"], np.float16),
        (["__nv_bfloat16"], ml_dtypes.bfloat16),
        (["int"], np.int32),
        (["long", "long long"], np.int64),
        (["unsigned char"], np.uint8),
        (["unsigned short"], np.uint16),
        (["unsigned"], np.uint32),
        (["unsigned long long"], np.uint64),
    )
    for name in names
}


def is_complex(dtype: DType) -> bool:
    return dtype.kind == "c" or dtype.names is not None


def is_fp8(dtype: DType) -> bool:
    return dtype.name.startswith("float8")


def widened(values: HostArray) -> HostArray:
    """Small floats become `float`. Integers become `double`, in which their products are exact and BLAS is fast."""
    if values.dtype.names:
        return values["x"].astype(np.float32) + np.complex64(1j) * values["y"].astype(np.float32)
    if values.dtype.kind in "iu":
        return values.astype(np.float64)
    return values.astype(np.float32) if values.itemsize < 4 else values


def narrowed(values: HostArray, dtype: DType) -> HostArray:
    """Rounded to nearest. The types of one byte saturate, and wider integers wrap around."""
    if values.dtype == dtype:
        return values
    if dtype.names:
        pairs = np.empty(values.shape, dtype)
        pairs["x"], pairs["y"] = narrowed(values.real, dtype["x"]), narrowed(values.imag, dtype["y"])
        return pairs
    if dtype.itemsize == 1:
        limits: Any = (ml_dtypes.finfo if is_fp8(dtype) else np.iinfo)(dtype)
        values = np.clip(values, float(limits.min), float(limits.max))
    if dtype.kind in "iu" and values.dtype.kind == "f":
        values = np.rint(values).astype(np.int64)
    return values.astype(dtype)
