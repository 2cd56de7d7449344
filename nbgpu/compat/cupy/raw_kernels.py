"""`cupy.RawKernel` and `cupy.RawModule`. As in CuPy, they are compiled when first used."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nbgpu.api.adapters import Partial, gap
from nbgpu.api.kernel import Launcher
from nbgpu.compat import raw, sources
from nbgpu.compat.cupy import cuda, memory, nvrtc

_REMEDY = 'write `extern "C"` before `__global__`, or name it in a `RawModule`\'s `name_expressions`'
_ATTRIBUTES = ("max_threads_per_block", "shared_size_bytes", "max_dynamic_shared_size_bytes")


class _Function(raw.Function):
    _stands_for, _upload = "cupy.RawKernel", "`cupy.asarray`"

    def _prepare(
        self, grid: Any, block: Any, args: Sequence[Any], *, shared_mem: int = 0, stream: Any = None
    ) -> tuple[Launcher, Sequence[Any]]:
        return self._launcher(grid, block, stream or cuda.current_stream(), shared_mem), self._converted(args)


class RawModule(Partial):
    _stands_for = "cupy.RawModule"

    def __init__(
        self,
        code: str | None = None,
        *,
        path: str | None = None,
        options: Sequence[str] = (),
        backend: str = "nvrtc",
        translate_cucomplex: bool = False,
        enable_cooperative_groups: bool = False,
        name_expressions: Sequence[str] | None = None,
        jitify: bool | None = None,
    ) -> None:
        if code is None:
            raise gap("cupy.RawModule(path=...)", "a cubin or a PTX file is a GPU's; give its source as `code`")
        self.code, self.options, self.backend, self.name_expressions = code, options, backend, name_expressions
        self.enable_cooperative_groups = enable_cooperative_groups
        self._source = sources.locate(code)
        self._compiled: raw.Code | None = None

    @property
    def _code(self) -> raw.Code:
        self._compiled = self._compiled or raw.Code(self._source, nvrtc.options_for([self._source], self.options))
        return self._compiled

    def compile(self, log_stream: Any = None) -> None:
        self._code  # noqa: B018

    def _function(self, name: str) -> _Function:
        return _Function(self._code, self._code.kernel(name, "" if name in (self.name_expressions or ()) else _REMEDY))

    def get_function(self, name: str) -> RawKernel:
        kernel = object.__new__(RawKernel)
        kernel._adopt(self, name)
        kernel.compile()
        return kernel

    def get_global(self, name: str) -> memory.MemoryPointer:
        return memory.MemoryPointer._to(self._code.variable(name))


class RawKernel:
    """`check`, `profile` and `time` take what a call takes."""

    def __init__(
        self,
        code: str,
        name: str,
        options: Sequence[str] = (),
        backend: str = "nvrtc",
        translate_cucomplex: bool = False,
        *,
        enable_cooperative_groups: bool = False,
        jitify: bool | None = None,
    ) -> None:
        module = RawModule(code, options=options, backend=backend, enable_cooperative_groups=enable_cooperative_groups)
        self._adopt(module, name)

    def _adopt(self, module: RawModule, name: str) -> None:
        self._module, self.name, self._most_shared = module, name, 48 << 10
        self._found: _Function | None = None
        self.code, self.options, self.backend = module.code, module.options, module.backend

    @property
    def _function(self) -> _Function:
        self._found = self._found or self._module._function(self.name)
        return self._found

    def compile(self, log_stream: Any = None) -> None:
        self._function  # noqa: B018

    def __call__(self, grid: Any, block: Any, args: Sequence[Any], **named: Any) -> None:
        self._function._run(*self._function._prepare(grid, block, args, **named))

    @property
    def max_dynamic_shared_size_bytes(self) -> int:
        return self._most_shared

    @max_dynamic_shared_size_bytes.setter
    def max_dynamic_shared_size_bytes(self, nbytes: int) -> None:
        self._function._allow_shared(nbytes)
        self._most_shared = nbytes

    @property
    def attributes(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in _ATTRIBUTES}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._function, name)
