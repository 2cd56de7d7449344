"""The stand-in for PyCUDA: the names of each of its modules."""

from __future__ import annotations

import functools
from typing import Any

from nbgpu import errors
from nbgpu.api import adapters
from nbgpu.api.adapters import by_name
from nbgpu.compat.pycuda import compiler, contexts, generated_kernels, gpuarray, memory

_VERSION = 2025, 1
"""The release whose interface this follows."""


def _with_a_context() -> dict[str, Any]:
    return {"device": contexts.Device(0), "context": contexts.make_default_context()}


MODULES: dict[str, Any] = {
    "pycuda": {"VERSION": _VERSION, "VERSION_STATUS": "", "VERSION_TEXT": "{}.{} (nbgpu's stand-in)".format(*_VERSION)},
    "pycuda.autoinit": _with_a_context,
    "pycuda.autoprimaryctx": _with_a_context,
    "pycuda.driver": {
        **memory.NAMES,
        **by_name(contexts.Device, contexts.Context, contexts.Stream, contexts.Event, contexts.LogicError),
        **by_name(contexts.ctx_flags, contexts.event_flags, contexts.host_alloc_flags, contexts.mem_attach_flags),
        **by_name(contexts.func_cache, contexts.device_attribute, compiler.function_attribute),
        **by_name(compiler.Function, compiler.module_from_buffer, errors.Error, errors.CompileError),
        "LaunchError": errors.KernelFault,
        "MemoryError": errors.DeviceError,
        "init": lambda flags=0: None,
        "get_version": lambda: (*adapters.CUDA_VERSION, 0),
        "get_driver_version": lambda: adapters.CUDA_VERSION_NUMBER,
        **dict.fromkeys(("start_profiler", "stop_profiler"), lambda: None),
    },
    "pycuda.compiler": {
        **by_name(compiler.SourceModule, compiler.compile),
        "DEFAULT_NVCC_FLAGS": [],
        "DynamicSourceModule": compiler.SourceModule,
    },
    "pycuda.gpuarray": gpuarray.NAMES,
    "pycuda.cumath": gpuarray.MATHS,
    "pycuda.curandom": gpuarray.RANDOM,
    "pycuda.elementwise": by_name(generated_kernels.ElementwiseKernel),
    "pycuda.reduction": by_name(generated_kernels.ReductionKernel),
    "pycuda.tools": {
        **by_name(contexts.make_default_context, memory.DeviceMemoryPool, generated_kernels.dtype_to_ctype),
        "context_dependent_memoize": functools.cache,
        "clear_context_caches": lambda: None,
    },
}
