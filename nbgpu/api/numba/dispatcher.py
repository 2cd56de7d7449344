"""A Python kernel with the methods that Numba's own has, and its warnings."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from types import MethodType
from typing import Any, TextIO

import numpy as np

from nbgpu.api.adapters import Partial, gap
from nbgpu.api.kernel import Launcher
from nbgpu.api.library_streams import ForeignStream
from nbgpu.api.numba import argument_types, rules
from nbgpu.api.numba.kernel import PythonKernel
from nbgpu.backends.device import Resources
from nbgpu.backends.specs import COOPERATIVE_MULTIPROCESSORS
from nbgpu.frontends import architectures
from nbgpu.frontends.numba.instance import Instance, Kind
from nbgpu.runtime import geometry, launch, mapped
from nbgpu.runtime.streams import Stream

_FEWEST_BLOCKS = 128


class _ForAll(geometry.Threads):
    """Unlike `over`, it is one of Numba's ways to launch."""


class _Nothing(Launcher):
    def __call__(self, /, *args: Any, **named: Any) -> Any:
        """There are no tasks."""


class Overload(Partial):
    """A kernel for one set of types."""

    _stands_for = "numba.cuda.dispatcher._Kernel"

    def __init__(self, kernel: PythonKernel, kinds: tuple[Kind, ...]) -> None:
        self._kernel, self._kinds = kernel, kinds
        self._instance: Instance = kernel._compiled(kinds, kernel.module._instances.__getitem__)
        self.argument_types = self._instance.numba_types()

    def _resources(self) -> Resources:
        kernel = self._kernel
        _, build = kernel._compiled(self._kinds, lambda key: kernel.module._place(kernel._options, key))
        return build.resources(build.kernels[0])

    @property
    def shared_mem_per_block(self) -> int:
        return self._resources().shared_bytes

    @property
    def max_threads_per_block(self) -> int:
        return self._instance.max_threads or self._resources().max_threads

    @property
    def regs_per_thread(self) -> int:
        if (registers := self._resources().registers) is None:
            raise gap(f"{self._stands_for}.regs_per_thread", "only a GPU's compiler can count registers")
        return registers

    @property
    def cooperative(self) -> bool:
        return self._resources().syncs_grid

    def max_cooperative_grid_blocks(self, blockdim: Any, dynsmemsize: int = 0) -> int:
        each = architectures.OLDEST.occupancy(int(np.prod(blockdim)), self.shared_mem_per_block + dynsmemsize)
        return each * COOPERATIVE_MULTIPROCESSORS

    def inspect_asm(self, cc: Any = None) -> str:
        return self._kernel._asm(self._kinds, "ptx")

    def inspect_llvm(self) -> str:
        return self._kernel._asm(self._kinds, "llvm")

    def inspect_types(self, file: TextIO | None = None) -> None:
        from nbgpu.frontends.numba.target import translation

        annotated = translation.typed(self._instance, self._kernel.module._unit.source).type_annotation
        print(f"{self._kernel.name} {self.argument_types}", "-" * 80, annotated, "=" * 80, sep="\n", file=file)


class Dispatcher(Partial, PythonKernel):
    _stands_for = "numba.cuda.dispatcher.CUDADispatcher"
    _warns = False
    """Of what is slow on a GPU. In a `%%kernel` cell host arrays are the usual thing."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def configure(self, griddim: Any, blockdim: Any, stream: Any = 0, sharedmem: int = 0) -> Launcher:
        return self[griddim, blockdim, stream, sharedmem]

    def __getitem__(self, configuration: Any) -> Launcher:
        if self._warns and isinstance(configuration, tuple) and len(configuration) > 2:
            if hasattr(configuration[2], "__cuda_stream__") and not isinstance(configuration[2], Stream):
                configuration = (
                    *configuration[:2],
                    ForeignStream(configuration[2].__cuda_stream__()[1]),
                    *configuration[3:],
                )
            elif isinstance(configuration[2], int) and configuration[2] and len(configuration) == 3:
                help = f"give a size of shared memory as the fourth: `[grid, block, 0, {configuration[2]}]`"
                rules.refuse(f"to Numba the third value of a launch is a stream, and it is {configuration[2]}", help)
        return self._launcher(geometry.Blocks(configuration))

    def forall(self, ntasks: int, tpb: int = 0, stream: Stream | int | None = 0, sharedmem: int = 0) -> Launcher:
        """Numba's name for `over`."""
        shape = _ForAll((ntasks or 1, 1, 1), tpb or None, None, sharedmem, stream)
        return self._launcher(shape) if ntasks else _Nothing(self, shape)

    def _launch(
        self, shape: geometry.Blocks | geometry.Threads, args: Sequence[Any], named: Mapping[str, Any]
    ) -> launch.Launch:
        launched = super()._launch(shape, args, named)
        # What has other options, or is launched with `over`, is not code for Numba. The grader does both.
        if self._warns and self._options is self.module.options and shape.__class__ is not geometry.Threads:
            if launched.grid not in self._shared.grids:
                self._warn_of_grid(launched.grid)
            for value in args:
                if not isinstance(value, mapped.Mapped | int | float) and _is_on_host(value):
                    message = f"Host array given to `{self.name}`: each launch copies it to the device and back."
                    rules.warn_of_speed("CUDA_WARN_ON_IMPLICIT_COPY", f"{message} Use `cuda.to_device` once.")
                    break
        return launched

    def _warn_of_grid(self, grid: tuple[int, int, int]) -> None:
        self._shared.grids.add(grid)
        if (blocks := math.prod(grid)) < _FEWEST_BLOCKS:
            message = f"Grid size {blocks} would leave most of a GPU idle, which wants {_FEWEST_BLOCKS} blocks or more."
            rules.warn_of_speed("CUDA_LOW_OCCUPANCY_WARNINGS", message)

    @property
    def overloads(self) -> dict[tuple[Any, ...], Overload]:
        """By their signatures, as declared, or else as the launches so far have brought them."""
        compiled = self._packed_signatures() or list(self._shared.instances)
        pairs = zip(self._signatures or compiled, compiled, strict=True)
        return {Instance.types_of(declared): Overload(self, kinds) for declared, kinds in pairs}

    @property
    def signatures(self) -> list[tuple[Any, ...]]:
        return list(self.overloads)

    @property
    def specialized(self) -> bool:
        return len(self._signatures) == 1

    def compile(self, sig: Any) -> Overload:
        kinds = tuple(kind.packed() for kind in self._counted(argument_types.of_signature(sig)))
        self._compiled(kinds, lambda key: self.module._place(self._options, key))
        return Overload(self, kinds)

    def _for_each(self, signature: Any, read: Callable[[Overload], Any], is_single: bool = False) -> Any:
        if signature is not None:
            return read(self.compile(getattr(signature, "args", signature)))
        found = {types: read(overload) for types, overload in self.overloads.items()}
        return next(iter(found.values())) if is_single else found

    def inspect_asm(self, signature: Any = None) -> Any:
        return self._for_each(signature, Overload.inspect_asm)

    def inspect_llvm(self, signature: Any = None) -> Any:
        return self._for_each(signature, Overload.inspect_llvm)

    def inspect_types(self, file: TextIO | None = None) -> None:
        self._for_each(None, lambda overload: overload.inspect_types(file))

    def get_shared_mem_per_block(self, signature: Any = None) -> Any:
        return self._for_each(signature, lambda overload: overload.shared_mem_per_block, self.specialized)

    def get_max_threads_per_block(self, signature: Any = None) -> Any:
        return self._for_each(signature, lambda overload: overload.max_threads_per_block, self.specialized)

    def get_regs_per_thread(self, signature: Any = None) -> Any:
        return self._for_each(signature, lambda overload: overload.regs_per_thread, self.specialized)


def _is_on_host(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return not mapped.holds(value)
    if isinstance(value, tuple):
        return any(map(_is_on_host, value))
    return getattr(value, "is_cuda", None) is False  # A tensor.
