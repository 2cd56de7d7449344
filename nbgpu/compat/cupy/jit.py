"""`cupyx.jit`, whose kernels are compiled as Numba's are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from nbgpu.api.adapters import Partial
from nbgpu.compat.cupy.array import ndarray

_AS_IN_NUMBA = """threadIdx blockIdx blockDim gridDim grid gridsize warpsize syncthreads syncwarp shfl_sync
shfl_up_sync shfl_down_sync shfl_xor_sync"""
_ATOMICS = {"and": "and_", "or": "or_"} | {name: name for name in ("add", "sub", "exch", "min", "max", "cas", "xor")}


class _Kernel(Partial):
    _stands_for = "cupyx.jit.rawkernel"

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    def __call__(self, grid: Any, block: Any, args: Sequence[Any], shared_mem: int = 0, stream: Any = None) -> None:
        if any(hasattr(value, "__array_interface__") and value.ndim for value in args):
            raise ndarray._host_array(self._kernel.name)
        self._kernel[grid, block, stream, shared_mem](*args)

    def __getitem__(self, grid_and_block: tuple[Any, Any]) -> Callable[..., None]:
        return lambda *args, **named: self(*grid_and_block, args, **named)


def names() -> dict[str, Any]:
    from nbgpu.api.numba import decorators
    from nbgpu.frontends.numba.standin import Name

    def rawkernel(*, mode: str = "cuda", device: bool = False) -> Callable[[Any], Any]:
        def decorate(function: Any) -> Any:
            made = decorators.jit(function, device=device)
            return made if device else _Kernel(made.options())  # A copy gives none of Numba's warnings.

        return decorate

    return {
        "rawkernel": rawkernel,
        **{name: Name(name, {}) for name in _AS_IN_NUMBA.split()},
        **{f"atomic_{name}": Name(f"atomic.{path}", {}) for name, path in _ATOMICS.items()},
    }
