"""The parameters of CuPy's generated kernels, such as "float32 x, raw T y", bound to a call's values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.compat import generated
from nbgpu.compat.cupy.array import ndarray
from nbgpu.diagnostics import plural
from nbgpu.errors import ArgumentError
from nbgpu.frontends import dtypes
from nbgpu.runtime import mapped


class Parameter(NamedTuple):
    name: str
    type: str
    """A dtype's name, or a letter that stands for whatever a call brings."""
    is_raw: bool
    is_output: bool


def parse(text: str, is_output: bool) -> tuple[Parameter, ...]:
    parameters = []
    for words in (part.split() for part in text.split(",") if part.strip()):
        *marks, type, name = words if len(words) > 1 else ("?", "", "")
        if set(marks) - {"raw", "const"} or not (len(type) == 1 or type in np.sctypeDict):
            raise ArgumentError(f"{' '.join(words)!r} is not a parameter", "write `float32 x`, `T x` or `raw T x`")
        parameters.append(Parameter(name, type, "raw" in marks, is_output))
    return tuple(parameters)


class Bound(NamedTuple):
    """A parameter in one call. All calls with the same of these share a kernel."""

    parameter: Parameter
    dtype: dtypes.DType
    rank: int | None
    """Of a raw array; 0 for any other array, and None for a number."""

    @property
    def c_type(self) -> str:
        return "float16" if self.dtype == np.float16 else generated.c_type(self.dtype, "complex")


def bind(kernel: str, parameters: Sequence[Parameter], args: Sequence[Any]) -> tuple[tuple[Bound, ...], list[Any]]:
    """With each argument's values. Outputs that were left out are None."""
    inputs = sum(not parameter.is_output for parameter in parameters)
    if len(args) not in (inputs, len(parameters)):
        raise ArgumentError(
            f"`{kernel}` takes {plural(inputs, 'argument')}, or {len(parameters)} with its outputs, but got {len(args)}"
        )
    given = [_values(kernel, value) for value in args] + [None] * (len(parameters) - len(args))
    letters: dict[str, dtypes.DType] = {}
    pairs = list(zip(parameters, given, strict=True))
    for parameter, value in sorted(
        pairs, key=lambda pair: (not isinstance(pair[1], np.ndarray), not pair[0].is_output)
    ):
        if len(parameter.type) == 1 and value is not None:
            letters.setdefault(parameter.type, np.result_type(value))
    bound = []
    for parameter, value in pairs:
        dtype = letters.get(parameter.type) if len(parameter.type) == 1 else np.dtype(parameter.type)
        if dtype is None:
            raise ArgumentError(
                f"nothing tells the type `{parameter.type}` of `{parameter.name}`", "pass the output too"
            )
        is_array = isinstance(value, np.ndarray)
        if is_array and value.dtype != dtype:
            message = f"Type is mismatched: `{parameter.name}` wants {dtype}, but got an array of {value.dtype}"
            raise ArgumentError(message, f"convert it with `.astype(cupy.{dtype})`")
        if parameter.is_output and not is_array and value is not None:
            raise ArgumentError(f"the output `{parameter.name}` wants an array, but got {value!r}")
        rank = (np.ndim(value) if parameter.is_raw else 0) if is_array or value is None else None
        bound.append(Bound(parameter, dtype, rank))
    return tuple(bound), given


def _values(kernel: str, value: Any) -> Any:
    if isinstance(value, int | float | complex | np.generic):
        return value
    if (found := mapped.view_of(value)) is not None:
        return found
    if isinstance(value, np.ndarray):
        raise ndarray._host_array(kernel)
    raise ArgumentError(f"Unsupported type {type(value)}: `{kernel}` wants device arrays or numbers")


def code(
    name: str, bound: Sequence[Bound], texts: str, ranks: dict[str, int], indices: tuple[str, str]
) -> dict[str, str]:
    """For the frames. `ranks` are those of the indexers, and `indices` pick an input's and an output's element.

    A parameter keeps its own name, for the messages of faults, and an inner scope gives that name to the element.
    """
    has_complex = "complex" in texts or any(one.dtype.kind == "c" for one in bound)
    letters = {one.parameter.type: one.c_type for one in bound if len(one.parameter.type) == 1}
    parts: dict[str, list[str]] = {part: [] for part in ("parameters", "opening", "arrays", "elements", "results")}
    sizes = []
    for one in bound:
        own, type = one.parameter.name, one.c_type
        pointer = f"{'' if one.parameter.is_output or one.parameter.is_raw else 'const '}{type} *"
        parts["parameters"].append(f"{type if one.rank is None else pointer} {own}")
        if one.rank is None:
            continue
        parts["opening"].append(f"{pointer}_{own}_start = {own};")
        if one.parameter.is_raw:
            sizes += (names := [f"_{own}_{axis}" for axis in range(one.rank)])
            parts["arrays"].append(f"CArray<{type}, {one.rank}> {own}{{_{own}_start, {{{{{', '.join(names)}}}}}}};")
        elif one.parameter.is_output:
            parts["results"].append(f"{type} &{own} = _{own}_start[{indices[1]}];")
        else:
            parts["elements"].append(f"const {type} {own} = _{own}_start[{indices[0]}];")
    for indexer, rank in ranks.items():
        sizes += (names := [f"{indexer}_{axis}" for axis in range(rank)])
        parts["arrays"].append(f"CIndexer<{rank}> {indexer}{{{{{', '.join(names)}}}}};")
    parts["parameters"] += [f"long {size}" for size in sizes]
    types = ["#include <cupy/carray.cuh>", *["#include <cupy/complex.cuh>"] * has_complex]
    types += [f"typedef {type} {letter};" for letter, type in letters.items()]
    joined = {part: (", " if part == "parameters" else " ").join(texts) for part, texts in parts.items()}
    return {"name": name, "types": "\n".join(types), **joined}


def sizes(bound: Sequence[Bound], arrays: Sequence[HostArray]) -> list[int]:
    """The arguments that `code` adds for raw arrays."""
    return [size for one, array in zip(bound, arrays, strict=True) if one.rank for size in array.shape]
