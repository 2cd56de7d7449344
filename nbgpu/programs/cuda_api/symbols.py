"""The kernels and variables that each file registers before `main`, by the addresses that the host knows them by."""

from __future__ import annotations

import dataclasses
import re
import time
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.device import Build
from nbgpu.diagnostics import Diagnostic, Finding
from nbgpu.engine.program import LibraryKernel
from nbgpu.errors import CompileError
from nbgpu.frontends import gaps
from nbgpu.frontends.ctype import Signature, Symbol, bare_name
from nbgpu.frontends.cxx.mangling import plain_name
from nbgpu.programs import joining
from nbgpu.programs.cuda_api.memory import Allocation, Allocator, Mirror
from nbgpu.programs.cuda_api.state import ErrorCode, ProgramState, Refusal, serves
from nbgpu.runtime import context

T = TypeVar("T", Signature, Symbol)


class RegisteredKernel(NamedTuple):
    build: Build
    signature: Signature


class _Unbuilt(NamedTuple):
    """One of Thrust's or CUB's that the program has not yet asked for."""

    owner: CpuBuild
    kernel: LibraryKernel


class SymbolTable:
    def __init__(self, state: ProgramState, memory: Allocator) -> None:
        self._state, self._memory = state, memory
        self._kernels: dict[int, RegisteredKernel | _Unbuilt | Diagnostic | str] = {}
        """With the error, or a guess at the reason, in place of a kernel that has no code."""
        self._variables: dict[int, Allocation] = {}
        self._declared: dict[int, tuple[Build, Symbol]] = {}
        self._on_other_gpus: dict[tuple[int, int], Allocation] = {}
        self.managed: list[Mirror] = []

    def move(self, build: Build, gpu: int) -> None:
        """Has it use that device's variables."""
        assert isinstance(build, CpuBuild)
        build.move_to(gpu, [mirror.twin.buffer for mirror in self.managed if mirror.twin])

    def _names(self, file: int, file_size: int, name: int, name_size: int) -> tuple[Build | None, list[str]]:
        """The file's device code, and what the name may have become there."""
        file_name, symbol = (raw.decode() for raw in self._state.agent.read((file, file_size), (name, name_size)))
        names = [joining.private_name(symbol, file_name), symbol, f"{symbol}.user"]
        return self._state.executable.builds.get(file_name), names

    @serves("RegisterFunction")
    def register_function(self, file: int, file_size: int, stub: int, name: int, name_size: int) -> None:
        build, names = self._names(file, file_size, name, name_size)
        signature = _first(build.kernels, names) if build else None
        if build and signature:
            self._kernels[stub] = RegisteredKernel(build, signature)
        elif unbuilt := _of_a_library(build, names):
            self._kernels.setdefault(stub, unbuilt)
        elif cause := _refusal(build, names[1]) or _call_of_the_host(build):
            self._kernels.setdefault(stub, cause)
        else:
            left_out = (
                [warning.message for warning in build.warnings if warning.code == "host-code-left-out"] if build else []
            )
            self._kernels.setdefault(stub, left_out[0] if left_out else "look for `#if` around it or its launch")

    @serves("RegisterVariable")
    def register_variable(self, *arguments: int) -> None:
        file, file_size, stand_in, name, name_size, size, is_managed = arguments
        build, names = self._names(file, file_size, name, name_size)
        if build is None or (symbol := _first(build.symbols, names)) is None:
            return
        variable = self._memory.add(Allocation(build.symbol(symbol), "variable", name=symbol.name))
        self._variables[stand_in], self._declared[stand_in] = variable, (build, symbol)
        if is_managed:
            self.managed.append(Mirror(stand_in, size, variable))
            self._memory.mirrors.append(self.managed[-1])
            self._memory.synchronise(self.managed[-1], to_device=False)

    @serves("LeftOut")
    def left_out(self, cause: int) -> None:
        """The program has come to a host function that does not compile here."""
        raise CompileError(gaps.cause_by_number(self._state.executable.warnings, cause))

    def kernel(self, stub: int) -> RegisteredKernel:
        found = self._kernels.get(stub, "pass the name of a `__global__` function")
        if isinstance(found, _Unbuilt):
            found = self._kernels[stub] = self._build(found)
        if isinstance(found, Diagnostic):
            raise CompileError(found)
        if isinstance(found, str):
            raise Refusal(ErrorCode.InvalidDeviceFunction, "was given a function that has no device code", help=found)
        return found

    def _build(self, unbuilt: _Unbuilt) -> RegisteredKernel:
        state, start = self._state, time.perf_counter()
        try:
            build = state.device.build_library_kernel(*unbuilt)
        except CompileError as error:
            call = state.located(Finding("call", ""), state.request.site).span
            raise CompileError([dataclasses.replace(d, span=d.span or call) for d in error.diagnostics[:1]]) from None
        state.executable.spot_check.add(build, *unbuilt)
        context.current().clock.compile_seconds += time.perf_counter() - start
        return RegisteredKernel(build, unbuilt.kernel.signature)

    def variable_at(self, address: int) -> Allocation | None:
        """The variable whose stand-in on the host `address` points into."""
        return next(
            (variable for at, variable in self._variables.items() if 0 <= address - at < variable.buffer.nbytes), None
        )

    def _variable(self, stand_in: int) -> Allocation:
        if stand_in not in self._variables:
            help = "pass a `__device__` or `__constant__` variable that is not `const`, with no `&` and no quotes"
            raise Refusal(ErrorCode.InvalidSymbol, "was not given a device variable", help=help)
        gpu, (build, symbol) = self._state.gpu, self._declared[stand_in]
        if not gpu or self._memory.mirror_at(stand_in):
            return self._variables[stand_in]
        if (stand_in, gpu) not in self._on_other_gpus:
            self.move(build, gpu)
            variable = Allocation(build.symbol(symbol), "variable", name=symbol.name, gpu=gpu)
            self._on_other_gpus[stand_in, gpu] = self._memory.add(variable)
        return self._on_other_gpus[stand_in, gpu]

    def address(self, stand_in: int) -> int:
        """Where the host's calls reach it."""
        variable = self._variable(stand_in)
        return stand_in if self._memory.mirror_at(stand_in) else variable.buffer.address

    @serves("GetSymbolAddress")
    def get_address(self, result: int, stand_in: int) -> None:
        self._state.give(result, "q", self.address(stand_in))

    @serves("GetSymbolSize")
    def get_size(self, result: int, stand_in: int) -> None:
        self._state.give(result, "q", self._variable(stand_in).buffer.nbytes)


def _call_of_the_host(build: Build | None) -> Diagnostic | None:
    """A functor that lacks `__device__` shows in the host function that passes it on, which then has no kernels."""
    left_out = (warning for warning in (build.warnings if build else ()) if isinstance(warning, gaps.LeftOut))
    causes = (cause for warning in left_out for cause in warning.causes)
    return next((cause for cause in causes if re.match(r"reference to __host__ .*__device__", cause.message)), None)


def _of_a_library(build: Build | None, names: list[str]) -> _Unbuilt | None:
    kernels = build.program.library_kernels if isinstance(build, CpuBuild) else ()
    found = next((kernel for name in names for kernel in kernels if kernel.signature.symbol.strip('@"') == name), None)
    return _Unbuilt(build, found) if found and isinstance(build, CpuBuild) else None


def _first(items: Sequence[T], names: list[str]) -> T | None:
    return next((declared for name in names for declared in items if declared.symbol.strip('@"') == name), None)


def _refusal(build: Build | None, symbol: str) -> Diagnostic | None:
    refused = gaps.refused_kernels(build.warnings if build else ())
    by_plain_name = {bare_name(name): cause for name, cause in refused.items()}
    return by_plain_name.get(plain_name(symbol))
