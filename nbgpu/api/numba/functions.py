"""The module of a function that Python has compiled itself, in a plain cell or an imported file."""

from __future__ import annotations

from collections.abc import Set
from types import FunctionType

from nbgpu.api import adapters
from nbgpu.api.numba.kernel import PythonBuildSet, PythonKernel
from nbgpu.api.symbols import Symbols
from nbgpu.errors import ArgumentError
from nbgpu.frontends.numba import script
from nbgpu.frontends.options import Options


class FunctionModule(PythonBuildSet):
    def __init__(self, function: FunctionType) -> None:
        super().__init__(script.source_of(function), {}, "numba", adapters.options())
        self._variables, self._instances = function.__globals__, {}
        self.kernels, self.symbols, self.warnings, self._declared = {}, Symbols(), [], {}

    def adopt(self, kernel: PythonKernel) -> None:
        self.kernels, self._declared = {kernel.name: kernel}, {kernel.name: [kernel._as_template()]}
        kernel._compile_signatures()

    def _read_outside(self, function: FunctionType, names: Set[str]) -> Set[str]:
        is_users = function.__globals__ is self._variables
        return (names & self._variables.keys()) - set(function.__code__.co_freevars) if is_users else set()

    def _with(self, options: Options) -> PythonBuildSet:
        help = "it reads Python's variables: make the kernel in a function that takes the constants"
        raise ArgumentError("a kernel under `numba.cuda.jit` takes no `defines`", help)
