"""Element-wise and reduction kernels: the user's snippets of C++, set into the frames in include/."""

from __future__ import annotations

import dataclasses
import string
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nbgpu.api.kernel import Kernel
from nbgpu.api.library_streams import for_launch
from nbgpu.api.module import Module
from nbgpu.backends.device import HostArray
from nbgpu.compat import sources
from nbgpu.errors import ArgumentError
from nbgpu.frontends import dtypes
from nbgpu.frontends.ctype import Parameter, Signature
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.runtime import mapped
from nbgpu.runtime.streams import Stream

_ELEMENTWISE_BLOCK, _REDUCTION_BLOCK = 256, 128
_MOST_BLOCKS = 1 << 20


def snippet(text: Any) -> Source:
    """As a header, which has no first line of its own, so blank ones bring it to its place in the cell."""
    found = sources.locate(str(text))
    return dataclasses.replace(found, original="\n" * (found.first_line - 1) + found.original, first_line=1)


def c_type(dtype: dtypes.DType, complex_template: str) -> str:
    if dtype.kind == "c":
        return f"{complex_template}<{dtypes.c_name(np.dtype(dtype.char.lower()))}>"
    if (name := dtypes.c_name(dtype)) is None:
        raise ArgumentError(f"a generated kernel cannot take {dtype}", "write it as a raw kernel")
    return name


class _Framed(Module):
    """A frame includes each snippet as a header that is on no disk, so that a message has the snippet's own line."""

    def __init__(self, frame: str, code: Mapping[str, str], snippets: Mapping[str, Source], options: Options) -> None:
        self._snippets = {str(sources.INCLUDE / name): source for name, source in snippets.items()}
        text = string.Template((sources.INCLUDE / frame).read_text("utf-8")).substitute(code)
        super().__init__(Source(text, str(sources.INCLUDE), f"nbgpu's frame around `{code['name']}`"), "cuda", options)
        self._unit = self._unit_for(self.options, None)

    def _unit_for(self, options: Options, instance: str | None) -> Unit:
        unit = super()._unit_for(options, instance)
        return unit._replace(headers={**unit.headers, **self._snippets})


class Elementwise:
    """The snippets are `preamble`, `loop_prep`, `operation` and `after_loop`; elementwise.cu shows the rest."""

    def __init__(self, code: Mapping[str, str], snippets: Mapping[str, Source], options: Options) -> None:
        self.kernel = _Framed("elementwise.cu", code, snippets, options)[code["name"]]

    def __call__(self, args: Sequence[Any], indices: range, stream: Stream | None) -> None:
        if indices:
            blocks = min(-(-len(indices) // _ELEMENTWISE_BLOCK), _MOST_BLOCKS)
            self.kernel[blocks, _ELEMENTWISE_BLOCK, for_launch(stream), 0](
                *args, indices.start, indices.step, len(indices)
            )


class Reduction:
    """The snippets are `preamble`, `identity`, `map`, `reduce` and `post_map`; reduction.cu shows the rest."""

    def __init__(self, code: Mapping[str, str], snippets: Mapping[str, Source], options: Options) -> None:
        self.kernel = _Framed("reduction.cu", {**code, "block": str(_REDUCTION_BLOCK)}, snippets, options)[code["name"]]

    def __call__(self, args: Sequence[Any], results: int, length: int, stream: Stream | None) -> None:
        """Each result is made of `length` elements that lie together."""
        if results:
            block = min(1 << max(length - 1, 0).bit_length(), _REDUCTION_BLOCK)
            self.kernel[min(results, _MOST_BLOCKS), block, for_launch(stream), 0](*args, results, length)


def packed(values: HostArray) -> HostArray:
    """In C order and in device memory."""
    return (
        values if values.flags.c_contiguous and values.flags.writeable and mapped.holds(values) else mapped.of(values)
    )


def parameters(kernel: Kernel) -> Sequence[Parameter]:
    [declared] = kernel.module._declared[kernel.name]
    assert isinstance(declared, Signature)
    return declared.parameters
