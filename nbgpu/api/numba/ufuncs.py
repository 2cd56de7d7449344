"""`vectorize` for the cuda target."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from nbgpu.api.numba import argument_types, loops, memory, reduction, transfers
from nbgpu.diagnostics import plural
from nbgpu.errors import ArgumentError, warn_user
from nbgpu.frontends.numba import closure
from nbgpu.frontends.numba.instance import Instance, Kind
from nbgpu.frontends.numba.standin import Jitted

_Types = tuple[Any, ...]


class UFunc(loops.Loop):
    """It is its own builder, as `numba.vectorize` wants one."""

    _stands_for = "numba.cuda.vectorizers.CUDAUFuncDispatcher"

    def __init__(self, func: Any, identity: Any = None, cache: bool = False, targetoptions: Any = None) -> None:
        super().__init__(func, {"cache": cache, **(targetoptions or {})})
        self._cores: dict[_Types, tuple[Jitted, Any]] = {}
        """With the result's dtype, by the arguments'."""
        self._reduction = functools.cache(reduction.Reduce)

    def add(self, sig: Any = None) -> None:
        kinds, result = argument_types.with_result(sig)
        core = Jitted(self.pyfunc, [sig if result else Instance.types_of(kinds)])
        names = list(core.parameters.parameters)
        if len(kinds) != len(names) or any(kind.rank is not None or kind.dtype is None for kind in kinds):
            message = f"`{self.__name__}` takes {plural(len(names), 'number')}, and its signature is {sig}"
            raise ArgumentError(message, "`guvectorize` is for functions of arrays")
        if result is None:
            from nbgpu.frontends.numba.target import translation

            instance = Instance(self.__name__, closure.capture(core), dict(zip(names, kinds, strict=True)), None, None)
            result = translation.typed(instance, self._module._unit.source).signature.return_type
        self._cores[tuple(kind.dtype for kind in kinds)] = core, Kind.from_numba(result).dtype

    def build_ufunc(self) -> UFunc:
        return self

    def disable_compile(self) -> None:
        """It never has more than its signatures."""

    def __call__(self, *args: Any, out: Any = None, stream: Any = 0, **kws: Any) -> Any:
        """The result is on the device if an argument is."""
        if kws:
            warn_user(
                f"`{self.__name__}` ignores {', '.join(kws)}: on the cuda target it takes only `out` and `stream`"
            )
        operands: list[Any] = [value if np.isscalar(value) else loops.operand(value) for value in args]
        types = self._choose(operands)
        core, result = self._cores[types]
        shape = self._broadcast([np.shape(value) or (1,) * np.isscalar(value) for value in operands])
        target = loops.target_for(out, shape, result)
        passed = [
            np.array(value).astype(dtype)[()] if np.isscalar(value) else loops.on_device(value)
            for value, dtype in zip(operands, types, strict=True)
        ]
        self._run(core, shape, [*passed, target], [0] * (len(args) + 1), stream)
        return loops.deliver(target, out, any(map(memory.is_on_device, args)), stream)

    def _choose(self, operands: list[Any]) -> _Types:
        """An array must have a signature's very dtype, and a number is converted."""
        given = tuple(np.asarray(value).dtype for value in operands)
        if given in self._cores:
            return given
        fitting = [
            types
            for types in self._cores
            if len(types) == len(given)
            and all(np.isscalar(value) or value.dtype == dtype for value, dtype in zip(operands, types, strict=True))
        ]
        if len(fitting) == 1:
            return fitting[0]
        if not self._cores:
            raise ArgumentError(f"`{self.__name__}` has no signature", 'write `@vectorize(["float32(float32)"], ...)`')
        listed = " or ".join(f"({', '.join(map(str, types))})" for types in fitting or self._cores)
        raise ArgumentError(
            f"`{self.__name__}` has {'several versions' if fitting else 'no matching version'} "
            f"for ({', '.join(map(str, given))})",
            f"it takes {listed}, and on the cuda target no array is converted: use `.astype(...)` or `np.float32(...)`",
        )

    def reduce(self, arg: Any, stream: Any = 0) -> Any:
        values = reduction.vector(arg)
        core, _ = self._cores[self._choose([values, values])]
        if not values.size:
            raise ArgumentError(f"`{self.__name__}` cannot reduce an empty array")
        return transfers.download(self._reduction(core)._total(values, None, stream), None, stream)[0]


def built(builder: Any, signatures: Any) -> Any:
    for signature in signatures if isinstance(signatures, list | tuple) else [signatures]:
        builder.add(signature)
    return builder.build_ufunc()


def vectorize(ftylist_or_function: Any = (), target: str = "cuda", **kws: Any) -> Callable[[Any], Any]:
    """Makes a ufunc of a function of numbers, for each of its signatures."""
    options = {name: value for name, value in kws.items() if name != "identity"}
    return lambda function: built(UFunc(function, targetoptions=options), ftylist_or_function)
