"""`SourceModule`, and the functions that come from it."""

from __future__ import annotations

import inspect
import json
import re
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nbgpu.api import adapters
from nbgpu.api.kernel import Launcher
from nbgpu.compat import raw, raw_arguments, sources
from nbgpu.compat.pycuda import memory
from nbgpu.compat.pycuda.contexts import Attribute, Event, require_context
from nbgpu.diagnostics import plural
from nbgpu.errors import ArgumentError, LaunchError, warn_user
from nbgpu.frontends import dtypes
from nbgpu.frontends.ctype import CType
from nbgpu.runtime import values

_CLASSES = {format: np.dtype(format).type for format in "bBhHiIlLqQfd"}
_MARK = b"nbgpu's stand-in for a cubin\n"
_NOT_IN_C = re.compile(r"\btemplate\s*<|#\s*include\s*<(thrust/|cub/|curand_kernel|cooperative_groups|cuda_fp16)")

function_attribute: Any = Attribute(  # type: ignore[call-arg]
    "function_attribute",  # type: ignore[arg-type]
    ["MAX_THREADS_PER_BLOCK", "SHARED_SIZE_BYTES", "NUM_REGS", "MAX_DYNAMIC_SHARED_SIZE_BYTES"],
)


class Function(raw.Function):
    _stands_for, _upload = "pycuda.driver.Function", "`gpuarray.to_gpu`, or wrap it in `In`, `Out` or `InOut`"
    _formats: Sequence[str] | None = None

    def __call__(self, *args: Any, time_kernel: bool = False, **named: Any) -> float | None:
        launcher, converted = self._prepare(*args, **named)
        start = Event().record() if time_kernel else None
        self._run(launcher, converted)
        seconds = Event().record().synchronize().time_since(start) / 1e3 if start else None
        for value in args:
            if isinstance(value, memory.ArgumentHandler):
                value._finish(named.get("stream"))
        return seconds

    def _prepare(
        self, *args: Any, block: Any = None, grid: Any = (1, 1), stream: Any = None, shared: int = 0, texrefs: Any = ()
    ) -> tuple[Launcher, Sequence[Any]]:
        require_context()
        if block is None:
            raise LaunchError("a launch must specify its block size", "pass `block=(x, y, z)`")
        return self._launcher(grid, block, stream, shared), self._converted(args)

    def _convert(self, name: str, type: CType, value: Any) -> Any:
        if value.__class__ in (int, float, complex):
            help = f"pass `{'np.uintp' if type.kind == 'pointer' else dtypes.spell(type)}({value})`"
            raise values.mismatch(name, type, "a value of NumPy's", value, f"{help}: PyCUDA cannot tell its size")
        given = value._to_device() if isinstance(value, memory.ArgumentHandler) else value
        return raw_arguments.convert(name, type, given, self._upload)

    def prepare(self, arg_types: Sequence[Any], texrefs: Any = None) -> Function:
        """`arg_types` are the letters of the `struct` module, NumPy's types, or None for a pointer."""
        text = "".join(type if isinstance(type, str) else _letter(type) for type in arg_types)
        pieces = re.findall(r"(\d*)(\S)", text)
        self._formats = [
            format
            for count, letter in pieces
            for format in ([count + "s"] if letter == "s" else letter * int(count or 1))
        ]
        return self

    def prepared_call(self, grid: Any, block: Any, *args: Any, shared_size: int = 0) -> None:
        self.prepared_async_call(grid, block, None, *args, shared_size=shared_size)

    def prepared_async_call(self, grid: Any, block: Any, stream: Any, *args: Any, shared_size: int = 0) -> None:
        require_context()
        name = self._signature.name
        if self._formats is None:
            raise LaunchError(f"`{name}` has not been prepared", 'call `.prepare("...")` with its arguments\' types')
        if len(args) != len(self._formats):
            raise ArgumentError(
                f"`{name}` was prepared for {plural(len(self._formats), 'argument')}, but got {len(args)}"
            )
        self._run(
            self._launcher(grid, block, stream, shared_size), self._converted(list(map(_packed, self._formats, args)))
        )

    def prepared_timed_call(self, grid: Any, block: Any, *args: Any, shared_size: int = 0) -> Callable[[], float]:
        start = Event().record()
        self.prepared_call(grid, block, *args, shared_size=shared_size)
        end = Event().record()
        return lambda: end.synchronize().time_since(start) / 1e3

    def get_attribute(self, attr: Attribute) -> int:
        return int(getattr(self, attr.name.lower()))

    def set_attribute(self, attr: Attribute, value: int) -> None:
        if attr is not function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES:
            raise ArgumentError(f"`{attr}` cannot be set")
        self._allow_shared(value)

    def set_cache_config(self, fc: int) -> None:
        """A hint, even on a GPU."""


def _letter(type: Any) -> str:
    is_number = inspect.isclass(type) and issubclass(type, np.number)
    return np.dtype(type).char if is_number else "P"


def _packed(format: str, value: Any) -> Any:
    """With the type that `prepare` gave it, which the parameter's must then match."""
    if format == "P" or (isinstance(value, raw_arguments.Pointer) and format in "lLqQ"):
        return np.uintp(value) if isinstance(value, int) else value
    if value.__class__ is _CLASSES.get(format):
        return value
    try:
        if format in "FD":
            return np.dtype(format).type(value)
        content = struct.pack(format, bytes(value.data) if format.endswith("s") and hasattr(value, "data") else value)
    except (struct.error, TypeError, OverflowError) as error:
        raise ArgumentError(f"`prepare` gave the type {format!r} to {values.describe(value)}: {error}") from None
    return np.frombuffer(content, f"V{len(content)}" if format.endswith("s") else format)[0]


class SourceModule(adapters.Partial):
    _stands_for = "pycuda.compiler.SourceModule"

    def __init__(
        self,
        source: str,
        nvcc: str = "nvcc",
        options: Sequence[str] | None = None,
        keep: bool = False,
        no_extern_c: bool = False,
        arch: str | None = None,
        code: str | None = None,
        cache_dir: Any = None,
        include_dirs: Sequence[str] | None = None,
    ) -> None:
        require_context()
        located, flags = sources.locate(source), [*(options or ()), *[f"-arch={arch}"] * bool(arch)]
        self._code = raw.Code(located, sources.options_from(flags, include_dirs))
        self._remedy = 'write `extern "C"` before `__global__`' * no_extern_c
        if not no_extern_c and 'extern "C++"' not in source and (found := _NOT_IN_C.search(located.code)):
            where = located.span_at(located.text, found.start(), len(found[0]))
            warn_user(
                f'PyCUDA puts a source inside `extern "C"`, where nvcc refuses this\n\n{where.render()}\n\n'
                'help: pass `no_extern_c=True`, and write `extern "C"` before each `__global__`'
            )

    def get_function(self, name: str) -> Function:
        return Function(self._code, self._code.kernel(name, self._remedy))

    def get_global(self, name: str) -> tuple[raw_arguments.Pointer, int]:
        content = self._code.variable(name)
        return raw_arguments.Pointer(content), content.size


def compile(
    source: str,
    nvcc: str = "nvcc",
    options: Sequence[str] | None = None,
    keep: bool = False,
    no_extern_c: bool = False,
    arch: str | None = None,
    code: str | None = None,
    cache_dir: Any = None,
    include_dirs: Sequence[str] | None = None,
    target: str = "cubin",
) -> bytes:
    """What it gives holds the source, and only `module_from_buffer` can read it."""
    given = {"options": options, "no_extern_c": no_extern_c, "arch": arch, "include_dirs": include_dirs}
    module = SourceModule(source, **given)._code.module  # type: ignore[arg-type]
    if target == "ptx":
        return next(iter(module.kernels.values())).asm("ptx").encode()
    return _MARK + json.dumps({"source": source, **given}, default=str).encode()


def module_from_buffer(buffer: bytes, options: Any = (), message_handler: Any = None) -> SourceModule:
    if not bytes(buffer).startswith(_MARK):
        raise adapters.gap(
            "pycuda.driver.module_from_buffer", "a cubin or PTX is a GPU's; use `SourceModule` on its source"
        )
    return SourceModule(**json.loads(bytes(buffer).removeprefix(_MARK)))
