"""`cuda.jit` and `cuda.compile_ptx`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from nbgpu.api.adapters import gap
from nbgpu.api.numba import argument_types, rules
from nbgpu.api.numba.dispatcher import Dispatcher
from nbgpu.api.numba.functions import FunctionModule
from nbgpu.api.numba.kernel import PythonBuildSet
from nbgpu.frontends.numba import standin

_OTHER_OPTIONS = {"fastmath", "max_registers", "extensions", "boundscheck", "nopython", "no_cpython_wrapper"}


def jit_for(module_of: Callable[[FunctionType], PythonBuildSet]) -> Callable[..., Any]:
    """Its kernels belong to the modules that `module_of` gives."""

    def jit(
        func_or_sig: Any = None,
        device: bool = False,
        inline: str | bool = "never",
        forceinline: bool = False,
        link: Any = (),
        debug: bool | None = None,
        opt: bool | None = None,
        lineinfo: bool = False,
        cache: bool = False,
        launch_bounds: int | tuple[int, ...] | None = None,
        lto: bool | None = None,
        shared_memory_carveout: int | str | None = None,
        **kws: Any,
    ) -> Any:
        """Makes a kernel, or with `device=True` a function for kernels. With signatures it is compiled at once.

        Of the other options, only `launch_bounds` changes anything here.
        """
        if link or kws.get("extensions"):
            option = "link" if link else "extensions"
            raise gap(f"numba.cuda.jit({option}=...)", "write device functions in Python, and pass plain arrays")
        for name in kws.keys() - _OTHER_OPTIONS:
            rules.refuse(f"`cuda.jit` has no option `{name}`", "check its spelling, or leave it out")
        if kws.get("boundscheck"):
            rules.refuse("`cuda.jit` cannot check bounds on a GPU", "leave out `boundscheck`: `cpu` checks them anyway")
        is_function = isinstance(getattr(func_or_sig, "py_func", func_or_sig), FunctionType)
        given = [] if is_function or func_or_sig is None else func_or_sig
        signatures = given if isinstance(given, list) else [given]

        def decorate(function: Any) -> Any:
            jitted = standin.Jitted(function, signatures, bool(kws.get("fastmath")))
            if device:
                return jitted
            for signature in signatures:
                if str(result := argument_types.with_result(signature)[1]).lower() != "none":
                    message = f"a kernel returns nothing, and the signature of `{jitted.__name__}` says {result}"
                    rules.refuse(message, "write `void(...)`, or add `device=True`")
            module = module_of(jitted.py_func)
            kernel = Dispatcher(module, jitted, launch_bounds[0] if isinstance(launch_bounds, tuple) else launch_bounds)
            functools.update_wrapper(kernel, jitted.py_func, ("__name__", "__qualname__", "__doc__"), ())
            if isinstance(module, FunctionModule):  # A cell's module does this once the cell has run.
                kernel._warns = True
                module.adopt(kernel)
            return kernel

        return decorate(func_or_sig) if is_function else decorate

    return jit


jit = jit_for(FunctionModule)


def compile_ptx(
    pyfunc: Any,
    sig: Any,
    debug: Any = None,
    lineinfo: bool = False,
    device: bool = False,
    fastmath: bool = False,
    cc: Any = None,
    opt: Any = None,
    abi: str = "numba",
    abi_info: Any = None,
    forceinline: bool = False,
    launch_bounds: Any = None,
) -> tuple[str, Any]:
    """A kernel's PTX as `asm` gives it, and the type of its result."""
    if device:
        raise gap("numba.cuda.compile_ptx(device=True)", "call the function from a kernel, and compile that")
    kernel = jit(pyfunc, launch_bounds=launch_bounds)
    kinds = tuple(kind.packed() for kind in kernel._counted(argument_types.of_signature(sig)))
    return kernel.options(fast_math=fastmath)._asm(kinds, "ptx"), standin.import_numba().types.none


def compile_ptx_for_current_device(
    pyfunc: Any,
    sig: Any,
    debug: Any = None,
    lineinfo: bool = False,
    device: bool = False,
    fastmath: bool = False,
    opt: Any = None,
    abi: str = "numba",
    abi_info: Any = None,
    forceinline: bool = False,
    launch_bounds: Any = None,
) -> tuple[str, Any]:
    return compile_ptx(pyfunc, sig, device=device, fastmath=fastmath, launch_bounds=launch_bounds)
