"""The stand-in for CuPy: the names of each of its modules."""

from __future__ import annotations

import functools
import importlib
from typing import Any

import numpy as np

from nbgpu.api.adapters import by_name
from nbgpu.compat.cupy import array, cuda, functions, generated_kernels, jit, memory, profiler, random, raw_kernels
from nbgpu.errors import CompileError, KernelFault
from nbgpu.runtime import mapped, watched

_VERSION = "14.0.0"
"""The release whose interface this follows."""
_ASSERTIONS = "allclose array_almost_equal array_almost_equal_nulp array_equal array_less array_max_ulp"
_OF_SCIPY = ("fft", "linalg", "ndimage", "signal", "special")


def get_array_module(*args: Any) -> Any:
    return importlib.import_module("cupy") if any(isinstance(value, array.ndarray) for value in args) else np


def show_config(*, _full: bool = False) -> None:
    print(f"This is nbgpu's stand-in for CuPy {_VERSION}, on {cuda.Device()!r}. NumPy does its arithmetic on the CPU.")


def _nothing(*args: Any, **named: Any) -> None:
    """For what only NVIDIA's profilers would see."""


def _pinned(make: Any) -> Any:
    return lambda *args, **named: watched.pinned_array(make(*args, **named))


def _pinned_like(make: Any) -> Any:
    return lambda a, *args, **named: make(a._values if isinstance(a, mapped.Mapped) else a, *args, **named)


def _of_scipy(name: str) -> dict[str, Any]:
    return functions.names_of(importlib.import_module(f"scipy.{name}"))


_PINNED = {
    "PinnedMemoryPool": memory.PinnedMemoryPool,
    "alloc_pinned_memory": memory.DEFAULT_PINNED_POOL.malloc,
    "set_pinned_memory_allocator": _nothing,
}

MODULES: dict[str, Any] = {
    "cupy": {
        **functions.names_of(np),
        **by_name(array.ndarray, array.array, array.asarray, array.asnumpy, array.empty, array.empty_like, array.zeros),
        **by_name(raw_kernels.RawKernel, raw_kernels.RawModule),
        **by_name(generated_kernels.ElementwiseKernel, generated_kernels.ReductionKernel),
        **by_name(functions.ufunc, functions.vectorize, functions.fuse, get_array_module, show_config),
        "asanyarray": array.asarray,
        "from_dlpack": lambda array_: array.ndarray._call(np.from_dlpack, (array_,), {}, takes_host=True),
        "get_default_memory_pool": lambda: memory.DEFAULT_POOL,
        "get_default_pinned_memory_pool": lambda: memory.DEFAULT_PINNED_POOL,
        "is_available": lambda: True,
        "__version__": _VERSION,
    },
    "cupy.linalg": functions.names_of(np.linalg),
    "cupy.fft": functions.names_of(np.fft),
    "cupy.random": random.NAMES,
    "cupy.testing": lambda: by_name(
        *(functions.on_device(getattr(np.testing, f"assert_{name}")) for name in _ASSERTIONS.split())
    ),
    "cupy.cuda": {
        **by_name(cuda.Device, cuda.Event, cuda.Stream, cuda.get_current_stream, cuda.get_elapsed_time),
        **memory.NAMES,
        **_PINNED,
        "using_allocator": memory.using_allocator,
        "get_device_id": lambda: 0,
        "is_available": lambda: True,
    },
    "cupy.cuda.device": by_name(cuda.Device),
    "cupy.cuda.stream": by_name(cuda.Event, cuda.Stream, cuda.get_current_stream, cuda.get_elapsed_time),
    "cupy.cuda.memory": {**memory.NAMES, "OutOfMemoryError": memory.OutOfMemoryError},
    "cupy.cuda.pinned_memory": _PINNED,
    "cupy.cuda.runtime": cuda.RUNTIME,
    "cupy.cuda.driver": {"CUDADriverError": KernelFault},
    "cupy.cuda.compiler": {"CompileException": CompileError},
    "cupy.cuda.nvtx": dict.fromkeys(("Mark", "RangePush", "RangePop"), _nothing),
    "cupy.cuda.profiler": dict.fromkeys(("start", "stop"), _nothing),
    "cupyx": {
        "empty_pinned": _pinned(np.empty),
        "zeros_pinned": _pinned(np.zeros),
        "empty_like_pinned": _pinned(_pinned_like(np.empty_like)),
        "zeros_like_pinned": _pinned(_pinned_like(np.zeros_like)),
        "scatter_add": array.ndarray._wrapped(np.add.at, takes_host=True),
        "rsqrt": array.ndarray._wrapped(lambda x: 1 / np.sqrt(x)),
    },
    "cupyx.jit": jit.names,
    "cupyx.profiler": by_name(profiler.benchmark, profiler.profile, profiler.time_range),
    "cupyx.scipy": {},
    **{f"cupyx.scipy.{name}": functools.partial(_of_scipy, name) for name in _OF_SCIPY},
}
