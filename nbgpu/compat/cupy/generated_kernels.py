"""`cupy.ElementwiseKernel` and `cupy.ReductionKernel`. They are compiled for each set of types that a call brings."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nbgpu.api.adapters import Partial
from nbgpu.api.kernel import Kernel
from nbgpu.backends.device import HostArray
from nbgpu.compat import generated, raw_arguments
from nbgpu.compat.cupy import cuda, nvrtc, parameters
from nbgpu.compat.cupy.array import ndarray
from nbgpu.compat.cupy.parameters import Bound
from nbgpu.errors import ArgumentError
from nbgpu.runtime import mapped


class _Generated(Partial):
    def __init__(self, in_params: str, out_params: str, name: str, options: Sequence[str], **texts: Any) -> None:
        self.in_params, self.out_params = parameters.parse(in_params, False), parameters.parse(out_params, True)
        self.params = self.in_params + self.out_params
        self.name, self.nin, self.nout, self.nargs = name, len(self.in_params), len(self.out_params), len(self.params)
        self._texts = " ".join(map(str, texts.values()))
        self._snippets = {part: generated.snippet(text) for part, text in texts.items()}
        self._options = nvrtc.options_for(self._snippets.values(), options)
        self._compiled: dict[object, Any] = {}

    def _outputs(self, bound: Sequence[Bound], args: Sequence[Any], shape: tuple[int, ...]) -> list[Any]:
        outputs = list(args[self.nin :]) or [ndarray._empty(shape, one.dtype) for one in bound[self.nin :]]
        for parameter, output in zip(self.out_params, outputs, strict=True):
            if parameter.is_raw and len(args) == self.nin:
                raise ArgumentError(f"the raw output `{parameter.name}` must be passed")
            if not parameter.is_raw and output.shape != shape:
                raise ArgumentError(f"the output `{parameter.name}` wants the shape {shape}, but has {output.shape}")
        return outputs

    def _run(
        self, kernel: Kernel, bound: Sequence[Bound], values: Sequence[Any], launch: Callable[[list[Any]], None]
    ) -> None:
        """`values` are in the order in which the kernel reads them. What is not packed so goes as a copy."""
        packed = [
            one.dtype.type(value) if one.rank is None else generated.packed(value)
            for one, value in zip(bound, values, strict=True)
        ]
        declared = generated.parameters(kernel)
        converted = [
            raw_arguments.convert(*parameter, value, "") for parameter, value in zip(declared, packed, strict=False)
        ]
        launch([*converted, *parameters.sizes(bound, packed)])
        for one, value, copy in zip(bound, values, packed, strict=True):
            may_be_written = one.rank is not None and (one.parameter.is_output or one.parameter.is_raw)
            if may_be_written and copy is not value and value.flags.writeable:
                np.copyto(value, copy)


def _broadcast_shape(bound: Sequence[Bound], values: Sequence[Any]) -> tuple[int, ...] | None:
    shapes = [value.shape for one, value in zip(bound, values, strict=False) if _is_broadcast(one, value)]
    return np.broadcast_shapes(*shapes) if shapes else None


def _is_broadcast(one: Bound, value: Any) -> bool:
    return isinstance(value, np.ndarray) and not one.parameter.is_raw


def _spread(value: HostArray, shape: tuple[int, ...]) -> HostArray:
    return value if value.shape == shape else np.broadcast_to(value, shape)


class ElementwiseKernel(_Generated):
    _stands_for = "cupy.ElementwiseKernel"

    def __init__(
        self,
        in_params: str,
        out_params: str,
        operation: str,
        name: str = "kernel",
        reduce_dims: bool = True,
        preamble: str = "",
        no_return: bool = False,
        return_tuple: bool = False,
        **kwargs: Any,
    ) -> None:
        loop = {part: kwargs.get(part, "") for part in ("loop_prep", "after_loop")}
        options = kwargs.get("options", ())
        super().__init__(in_params, out_params, name, options, operation=operation, preamble=preamble, **loop)
        self.operation, self.preamble, self.no_return, self.return_tuple = operation, preamble, no_return, return_tuple

    def __call__(self, *args: Any, size: int | None = None, stream: Any = None, block_size: int = 128) -> Any:
        bound, given = parameters.bind(self.name, self.params, args)
        shape = _broadcast_shape(bound, given)
        if (shape is None) == (size is None) and (size is not None or any(one.rank for one in bound)):
            raise ArgumentError("`size` is for a kernel whose arrays are all `raw`, and such a kernel needs it")
        shape = shape or (() if size is None else (int(size),))
        outputs = self._outputs(bound, args, shape)
        values: list[Any] = [*given[: self.nin], *map(mapped.view_of, outputs)]
        values = [
            _spread(value, shape) if _is_broadcast(one, value) else value
            for one, value in zip(bound, values, strict=True)
        ]
        if (key := (bound, len(shape))) not in self._compiled:
            code = parameters.code(self.name, bound, self._texts, {"_ind": len(shape)}, ("i", "i"))
            code["elements"] += f" {code['results']}" + " _ind.place = &i;" * ("_ind.get" in self._texts)
            self._compiled[key] = generated.Elementwise(code, self._snippets, self._options)
        run, stream = self._compiled[key], stream or cuda.current_stream()
        self._run(run.kernel, bound, values, lambda ready: run([*ready, *shape], range(math.prod(shape)), stream))
        if self.no_return:
            return None
        return outputs[0] if self.nout == 1 and not self.return_tuple else tuple(outputs)


class ReductionKernel(_Generated):
    _stands_for = "cupy.ReductionKernel"

    def __init__(
        self,
        in_params: str,
        out_params: str,
        map_expr: str,
        reduce_expr: str,
        post_map_expr: str,
        identity: Any,
        name: str = "reduce_kernel",
        reduce_type: str | None = None,
        reduce_dims: bool = True,
        preamble: str = "",
        options: Sequence[str] = (),
    ) -> None:
        texts = {"map": map_expr, "reduce": reduce_expr, "post_map": post_map_expr, "preamble": preamble}
        super().__init__(in_params, out_params, name, options, identity="" if identity is None else identity, **texts)
        self.identity, self.reduce_type = identity, reduce_type

    def __call__(
        self, *args: Any, axis: Any = None, keepdims: bool = False, out: Any = None, stream: Any = None
    ) -> Any:
        args = args if out is None else (*args, out)
        bound, given = parameters.bind(self.name, self.params, args)
        shape = _broadcast_shape(bound[: self.nin], given) or ()
        numbers = np.arange(len(shape))
        reduced = sorted(np.ravel(numbers if axis is None else numbers[np.asarray(axis, int)]).tolist())
        kept = [number for number in range(len(shape)) if number not in reduced]
        results, length = (math.prod(shape[number] for number in part) for part in (kept, reduced))
        if not length and self.identity is None:
            raise ArgumentError(f"`{self.name}` has no identity, so it cannot reduce an array with no elements")
        left = tuple(1 if n in reduced else size for n, size in enumerate(shape) if keepdims or n not in reduced)
        outputs = self._outputs(bound, args, left)
        values = [
            _spread(value, shape).transpose(kept + reduced) if _is_broadcast(one, value) else value
            for one, value in zip(bound[: self.nin], given, strict=False)
        ]
        if bound not in self._compiled:
            code = parameters.code(self.name, bound, self._texts, {"_in_ind": 1, "_out_ind": 1}, ("_j", "_i"))
            code["reduce_type"] = self.reduce_type or bound[self.nin].c_type
            self._compiled[bound] = generated.Reduction(code, self._snippets, self._options)
        run, stream = self._compiled[bound], stream or cuda.current_stream()
        self._run(
            run.kernel,
            bound,
            [*values, *map(mapped.view_of, outputs)],
            lambda ready: run([*ready, results * length, results], results, length, stream),
        )
        return outputs[0] if self.nout == 1 else tuple(outputs)
