"""The values that pass to and from an extension, as 64-bit words. include/cxx/nbgpu/torch/values.h is the other end."""

from __future__ import annotations

import itertools
import numbers
import struct
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from nbgpu.compat.torch.loans import Loans

NONE, BOOL, INT, FLOAT, TEXT, TENSOR, LIST, TUPLE, DICT, DTYPE, DEVICE, OPTIONS, SLICE, ELLIPSIS, FORMAT, BRACES = (
    range(16)
)

_DTYPE_NAMES = {
    **dict(enumerate(("uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"))),
    8: "complex32",
    9: "complex64",
    10: "complex128",
    11: "bool",
    15: "bfloat16",
    23: "float8_e5m2",
    24: "float8_e4m3fn",
    25: "float8_e5m2fnuz",
    26: "float8_e4m3fnuz",
    27: "uint16",
    28: "uint32",
    29: "uint64",
}
_DTYPES = {number: getattr(torch, name) for number, name in _DTYPE_NAMES.items()}
_DTYPE_NUMBERS = {dtype: number for number, dtype in _DTYPES.items()}
_FORMATS = torch.contiguous_format, torch.preserve_format, torch.channels_last, torch.channels_last_3d
_WORD, _DOUBLE = struct.Struct("q"), struct.Struct("d")


class TensorOptions(NamedTuple):
    """None for what is not set."""

    dtype: Any = None
    device: Any = None
    requires_grad: bool | None = None
    pin_memory: bool | None = None
    memory_format: Any = None


class Braces(list[Any]):
    """C++'s `{}`: an empty list, or no value."""


class Unfit(Exception):
    """C++ has no such value."""


def write(value: Any, words: list[int], loans: Loans) -> None:
    if isinstance(value, torch.Tensor):
        if value.dtype not in _DTYPE_NUMBERS or value.layout is not torch.strided or value.is_meta:
            raise Unfit(f"a tensor of {value.dtype} and {value.layout} on {value.device}")
        is_cuda, address = loans.lend(value)
        words += TENSOR, id(value), _DTYPE_NUMBERS[value.dtype], is_cuda, value.is_contiguous(), value.requires_grad
        words += address, value.storage_offset(), value.dim(), *value.shape, *value.stride()
    elif isinstance(value, bool | np.bool_):
        words += BOOL, bool(value)
    elif isinstance(value, int | np.integer) and -(2**63) <= value < 2**63:
        loans.lend_if_address(int(value))
        words += INT, int(value)
    elif isinstance(value, list | tuple):
        words += LIST, len(value)
        for item in value:
            write(item, words, loans)
    elif value is None:
        words += NONE, 0
    elif isinstance(value, numbers.Real):
        words += FLOAT, *_WORD.unpack(_DOUBLE.pack(value))
    elif isinstance(value, str | torch.device):
        text = str(value).encode(errors="replace")
        words += TEXT if isinstance(value, str) else DEVICE, len(text), *np.frombuffer(_padded(text), "q").tolist()
    elif isinstance(value, torch.dtype) and value in _DTYPE_NUMBERS:
        words += DTYPE, _DTYPE_NUMBERS[value]
    elif isinstance(value, Mapping):
        words += DICT, len(value)
        for pair in value.items():
            write(pair, words, loans)
    else:
        raise Unfit(f"a {type(value).__name__}")


def _padded(text: bytes) -> bytes:
    return text + bytes(-len(text) % 8)


def read(words: Iterator[int], loans: Loans) -> Any:
    kind, number = next(words), next(words)
    if kind == INT:
        return number
    if kind == TENSOR:
        return loans.tensors[number]
    if kind in (TEXT, DEVICE):
        count = -(-number // 8)
        text = struct.pack(f"{count}q", *itertools.islice(words, count))[:number].decode(errors="replace")
        return text if kind == TEXT else torch.device(text)
    if kind in _CONTAINERS:
        return _CONTAINERS[kind]([read(words, loans) for _ in range(number)])
    return _SIMPLE[kind](number)


_CONTAINERS: dict[int, Any] = {
    LIST: list,
    TUPLE: tuple,
    DICT: dict,
    OPTIONS: TensorOptions._make,
    SLICE: lambda parts: slice(*parts),
}
_SIMPLE: dict[int, Any] = {
    NONE: lambda _: None,
    BOOL: bool,
    FLOAT: lambda bits: _DOUBLE.unpack(_WORD.pack(bits))[0],
    DTYPE: _DTYPES.get,
    FORMAT: _FORMATS.__getitem__,
    ELLIPSIS: lambda _: ...,
    BRACES: lambda _: Braces(),
}
