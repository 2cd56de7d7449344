"""A Python source, which is run once to define its kernels."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from typing import Any

from nbgpu.api.module import Module
from nbgpu.api.numba import decorators, host
from nbgpu.api.numba.kernel import PythonBuildSet, PythonKernel
from nbgpu.api.symbols import Symbols
from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import ArgumentError
from nbgpu.frontends.numba import script, standin
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.runtime import context


class PythonModule(Module, PythonBuildSet):
    def __init__(self, source: Source, options: Options, variables: Mapping[str, Any]) -> None:
        """`variables` are the notebook's."""
        start = time.perf_counter()
        if options.flags or options.include_dirs:
            raise ArgumentError("Python kernels take no compiler flags or include folders", "`-D N=8` gives a constant")
        standin.import_numba()
        PythonBuildSet.__init__(self, source, {}, "numba", options)
        self._variables = variables
        self._instances = {}
        self._device = context.find_device(self.options.device)
        self.symbols = Symbols()

        self._host = {**host.NAMES, "jit": decorators.jit_for(lambda function: self)}
        self._namespace = script.run(source, self.options.defines, variables, self._host)
        kernels: dict[str, PythonKernel] = {}
        for name, value in self._namespace.items():
            if isinstance(value, PythonKernel) and value.module is self and value not in kernels.values():
                value.name, kernels[name] = name, value
        builds = [build for kernel in kernels.values() for _, build in kernel._compile_signatures()]
        self.kernels = kernels
        self._declared = {name: [kernel._as_template()] for name, kernel in kernels.items()}
        self.warnings = list(self._remarks())
        self._cached = bool(builds) and all(build.cached for build in builds)
        self._deferred = not builds
        self._seconds = time.perf_counter() - start

    def _remarks(self) -> Iterator[Diagnostic]:
        if not self.kernels and "jit" not in self._unit.source.text:
            yield Diagnostic("the source has no kernel", None, "warning", "a kernel is a function under `@cuda.jit`")

    def _exports(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        """All but the kernels. The stand-ins for `cuda` and `numba` stay here, and their parts displace nothing."""

        def is_shared(name: str, value: Any) -> bool:
            is_cuda = isinstance(value, standin.Name) and not standin.path_of(value)
            if is_cuda or isinstance(value, standin.Numba) or value is self._host["jit"]:
                return False
            is_part = isinstance(value, standin.Name) or any(value is part for part in self._host.values())
            return not (name.startswith("__") or name in self.kernels or (is_part and name in variables))

        return {name: value for name, value in self._namespace.items() if is_shared(name, value)}

    def _with(self, options: Options) -> PythonModule:
        return PythonModule(self._unit.source, options, self._variables)
