"""All that `numba.cuda` has outside a kernel, by its path. A `%%kernel` cell and `nbgpu.compat` offer the same."""

from __future__ import annotations

from typing import Any

from nbgpu.api.numba import decorators, devices, gufuncs, memory, passing, reduction, streams, ufuncs
from nbgpu.api.numba.dispatcher import Dispatcher
from nbgpu.frontends.numba import standin

NAMES: dict[str, Any] = {
    **memory.NAMES,
    **streams.NAMES,
    **devices.NAMES,
    "jit": decorators.jit,
    "compile_ptx": decorators.compile_ptx,
    "compile_ptx_for_current_device": decorators.compile_ptx_for_current_device,
    "dispatcher.CUDADispatcher": Dispatcher,
    **{home + hint.__name__: hint for hint in (passing.In, passing.Out, passing.InOut) for home in ("", "args.")},
    **dict.fromkeys(("reduce", "Reduce"), reduction.Reduce),
    "vectorize": ufuncs.vectorize,
    "guvectorize": gufuncs.guvectorize,
    "implementation": standin.IMPLEMENTATION,
}
