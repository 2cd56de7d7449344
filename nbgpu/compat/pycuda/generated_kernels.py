"""PyCUDA's `ElementwiseKernel` and `ReductionKernel`, whose parameters are declared as in C."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from nbgpu.api.adapters import Partial
from nbgpu.api.kernel import Kernel
from nbgpu.compat import generated, raw_arguments, sources
from nbgpu.compat.pycuda.gpuarray import GPUArray
from nbgpu.diagnostics import plural
from nbgpu.errors import ArgumentError


def dtype_to_ctype(dtype: Any) -> str:
    return generated.c_type(np.dtype(dtype), "pycuda::complex")


class _Generated(Partial):
    def __init__(self, name: str, parameters: str, options: Any, code: dict[str, str], **texts: Any) -> None:
        has_complex = any("complex" in str(text) for text in (parameters, *code.values(), *texts.values()))
        self._code = dict.fromkeys(("opening", "arrays", "elements", "results"), "") | code
        self._code |= {"name": name, "parameters": parameters, "types": "#include <pycuda-complex.hpp>" * has_complex}
        self._snippets = {part: generated.snippet(text) for part, text in texts.items()}
        self._options = sources.options_from(options)

    def _converted(self, kernel: Kernel, args: Sequence[Any], added: int) -> tuple[list[Any], int]:
        """With the size of the first array. The frame adds so many parameters of its own."""
        declared = generated.parameters(kernel)[:-added]
        if len(args) != len(declared):
            raise ArgumentError(f"`{kernel.name}` takes {plural(len(declared), 'argument')}, but got {len(args)}")
        converted, sizes = [], []
        for (name, type), value in zip(declared, args, strict=True):
            if type.kind == "pointer":
                value = raw_arguments.convert(name, type, array := value, GPUArray._upload)
                if isinstance(array, GPUArray) and not array.flags.forc:
                    raise ArgumentError(f"`{name}` is not contiguous", "pass a `.copy()` of it")
                sizes += [array.size] if isinstance(array, GPUArray) else []
            elif type.kind == "struct" and isinstance(value, int | float | complex | np.number):
                value = raw_arguments.convert(name, type, np.array(value, f"c{type.size}"), "")
            converted.append(value)
        if not sizes:
            raise ArgumentError(f"`{kernel.name}` needs a GPUArray among its arguments, which gives it its size")
        return converted, sizes[0]


class ElementwiseKernel(_Generated):
    _stands_for = "pycuda.elementwise.ElementwiseKernel"

    def __init__(
        self,
        arguments: str,
        operation: str,
        name: str = "kernel",
        keep: bool = False,
        options: Any = None,
        *,
        preamble: str = "",
        loop_prep: str = "",
        after_loop: str = "",
    ) -> None:
        texts = {"operation": operation, "preamble": preamble, "loop_prep": loop_prep, "after_loop": after_loop}
        super().__init__(name, arguments, options, {"arrays": "const long n = _count;"}, **texts)

    @functools.cached_property
    def _compiled(self) -> generated.Elementwise:
        return generated.Elementwise(self._code, self._snippets, self._options)

    def __call__(self, *args: Any, range: Any = None, slice: Any = None, stream: Any = None) -> None:
        converted, size = self._converted(self._compiled.kernel, args, added=3)
        if range is not None:
            indices = builtins.range(range.start or 0, range.stop, range.step or 1)
        else:
            indices = builtins.range(size)[slice or builtins.slice(None)]
        self._compiled(converted, indices, stream)


class ReductionKernel(_Generated):
    _stands_for = "pycuda.reduction.ReductionKernel"

    def __init__(
        self,
        dtype_out: Any,
        neutral: Any,
        reduce_expr: str,
        map_expr: str | None = None,
        arguments: str | None = None,
        name: str = "reduce_kernel",
        keep: bool = False,
        options: Any = None,
        preamble: str = "",
    ) -> None:
        self.dtype_out, type = np.dtype(dtype_out), dtype_to_ctype(dtype_out)
        parameters = f"{arguments or f'const {type} *in'}, {type} *_result"
        texts = {"identity": neutral, "reduce": reduce_expr, "map": map_expr or "in[i]", "preamble": preamble}
        code = {"reduce_type": type, "results": "*_result = a;", "arrays": "const long n = _length;"}
        super().__init__(name, parameters, options, code, post_map="", **texts)
        self._compiled = generated.Reduction(self._code, self._snippets, self._options)

    def __call__(self, *args: Any, stream: Any = None, out: Any = None, allocator: Any = None) -> Any:
        converted, size = self._converted(self._compiled.kernel, args, added=3)
        result = GPUArray((), self.dtype_out) if out is None else out
        last = generated.parameters(self._compiled.kernel)[-3]
        self._compiled([*converted, raw_arguments.convert(*last, result, GPUArray._upload)], 1, size, stream)
        return result
