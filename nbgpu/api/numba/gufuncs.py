"""`guvectorize` for the cuda target."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nbgpu.api.numba import argument_types, loops, memory, rules, ufuncs
from nbgpu.backends.device import HostArray
from nbgpu.diagnostics import plural
from nbgpu.errors import ArgumentError, warn_user
from nbgpu.frontends.numba.instance import Instance, Kind
from nbgpu.frontends.numba.standin import Jitted

_GROUPS = r"\([\w,]*\)(?:,\([\w,]*\))*"


class GUFunc(loops.Loop):
    """It is its own builder, as `numba.guvectorize` wants one."""

    _stands_for = "numba.cuda.vectorizers.CUDAGeneralizedUFunc"

    def __init__(
        self,
        func: Any,
        sig: str,
        identity: Any = None,
        cache: bool = False,
        targetoptions: Any = None,
        writable_args: Any = (),
    ) -> None:
        super().__init__(func, {"cache": cache, "writable_args": writable_args, **(targetoptions or {})})
        self.signature, sides = sig, re.sub(r"\s", "", sig).split("->")
        if len(sides) != 2 or not all(re.fullmatch(_GROUPS, side) for side in sides):
            raise rules.ArrayError(f"{sig!r} is not a layout with inputs and outputs", 'write it as "(m,n),(n)->(m)"')
        self._inputs, self._outputs = (
            [re.findall(r"\w+", group) for group in re.findall(r"\(.*?\)", side)] for side in sides
        )
        for symbol in set().union(*self._outputs).difference(*self._inputs):
            raise rules.ArrayError(f"in {sig!r} no input gives the size `{symbol}`")
        self._cores: dict[tuple[Any, ...], tuple[Jitted, tuple[Kind, ...]]] = {}
        """By the inputs' dtypes."""

    def add(self, sig: Any = None) -> None:
        kinds, result = argument_types.with_result(sig)
        if result is not None and str(result) != "none":
            raise ArgumentError(f"`{self.__name__}` cannot return {result}", "write the result into its last argument")
        groups = [*self._inputs, *self._outputs]
        if len(kinds) != len(groups) or any(
            (kind.rank or 0) != len(group) and (group or kind.rank != 1)
            for kind, group in zip(kinds, groups, strict=True)
        ):
            raise rules.ArrayError(f"the signature {sig} of `{self.__name__}` does not fit {self.signature!r}")
        if any(kind.rank is None for kind in kinds[len(self._inputs) :]):
            raise ArgumentError(
                "an output must be an array", "declare a single one as `float32[:]`, and write `out[0]`"
            )
        # Its arguments are views, of whatever order.
        types = Instance.types_of([kind if kind.rank is None else kind._replace(layout="A") for kind in kinds])
        self._cores[tuple(kind.dtype for kind in kinds[: len(self._inputs)])] = Jitted(self.pyfunc, [types]), kinds

    def build_ufunc(self) -> GUFunc:
        return self

    def disable_compile(self) -> None:
        """It never has more than its signatures."""

    def __call__(self, *args: Any, out: Any = None, stream: Any = 0) -> Any:
        """The outputs may follow the inputs. The results are on the device if an argument is."""
        count, wanted = len(self._inputs), len(self._outputs)
        if len(args) != count and (len(args) != count + wanted or out is not None):
            counts = f"{plural(count, 'input')}, and then all of its {plural(wanted, 'output')} or none"
            raise ArgumentError(f"`{self.__name__}` takes {counts}, but got {len(args) + (out is not None)} arguments")
        outs = args[count:] or (out if isinstance(out, tuple) else (out,) * wanted)
        operands = [loops.operand(value) for value in args[:count]]
        core, kinds = self._choose(operands, args)
        shape, sizes = self._shapes(operands)
        targets = [
            loops.target_for(given, shape + tuple(sizes[symbol] for symbol in group), kind.dtype)
            for given, group, kind in zip(outs, self._outputs, kinds[count:], strict=True)
        ]
        inputs = [
            loops.on_device(values.astype(kind.dtype, copy=False))
            for values, kind in zip(operands, kinds, strict=False)
        ]
        # A single number that is declared as an array is one of one element.
        passed = [
            values[..., None] if kind.rank and not group else values
            for values, kind, group in zip([*inputs, *targets], kinds, [*self._inputs, *self._outputs], strict=True)
        ]
        self._run(core, shape, passed, [kind.rank or 0 for kind in kinds], stream)
        stays = any(map(memory.is_on_device, (*args, *outs)))
        results = tuple(
            loops.deliver(target, given, stays, stream) for target, given in zip(targets, outs, strict=True)
        )
        return results if wanted > 1 else results[0]

    def _choose(self, operands: Sequence[HostArray], args: Sequence[Any]) -> tuple[Jitted, tuple[Kind, ...]]:
        """As in Numba, a host array may be narrowed, and is never widened."""
        given = tuple(values.dtype for values in operands)

        def fits(dtype: Any, own: Any, value: Any) -> bool:
            return dtype == own or (np.can_cast(dtype, own) and not memory.is_on_device(value))

        for types in (given, *self._cores):
            if types in self._cores and all(map(fits, types, given, args)):
                return self._cores[types]
        listed = " or ".join(f"({', '.join(map(str, types))})" for types in self._cores) or "nothing"
        message = f"`{self.__name__}` has no matching signature for ({', '.join(map(str, given))})"
        raise ArgumentError(message, f"it takes {listed}: convert the arguments with `.astype(...)`")

    def _shapes(self, operands: Sequence[HostArray]) -> tuple[tuple[int, ...], dict[str, int]]:
        """The shape to loop over, and the size of each symbol."""
        sizes: dict[str, int] = {}
        outer = []
        for number, (values, group) in enumerate(zip(operands, self._inputs, strict=True), 1):
            rank = values.ndim - len(group)
            pairs = zip(group, values.shape[rank:], strict=True)
            if rank < 0 or any(sizes.setdefault(symbol, size) != size for symbol, size in pairs):
                known = ", ".join(f"{symbol} = {size}" for symbol, size in sizes.items())
                message = f"argument {number} of `{self.__name__}` has the shape {values.shape}"
                raise rules.ArrayError(f"{message}, which does not fit {self.signature!r}{known and ' with '}{known}")
            outer.append(values.shape[:rank])
        shape = outer[0] if math.prod(outer[0]) == 1 == max(map(math.prod, outer)) else self._broadcast(outer)
        if set(outer) - {shape, (), (1,)}:
            warn_user(
                f"`{self.__name__}` broadcasts {', '.join(map(str, outer))}; on a GPU they must be equal or single"
            )
        return shape, sizes


def guvectorize(*args: Any, **kwargs: Any) -> Callable[[Any], Any]:
    """Makes a generalised ufunc of a function of arrays, given its signatures and a layout such as "(n)->()"."""
    *signatures, layout = args
    options = {name: value for name, value in kwargs.items() if name not in ("target", "identity")}
    return lambda function: ufuncs.built(GUFunc(function, layout, targetoptions=options), *signatures or [[]])
