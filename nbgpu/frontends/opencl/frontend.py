"""The frontend for OpenCL C."""

from __future__ import annotations

import dataclasses

from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import CompileError
from nbgpu.frontends import opencl_versions
from nbgpu.frontends.clang.driver import Dialect
from nbgpu.frontends.clang.frontend import ClangFrontend, ClangOutput
from nbgpu.frontends.includes import INCLUDE
from nbgpu.frontends.opencl import refusals
from nbgpu.frontends.opencl.library import builtins
from nbgpu.frontends.options import Options
from nbgpu.frontends.protocol import Translation
from nbgpu.frontends.unit import Unit


class OpenClFrontend(ClangFrontend):
    def dialect(self, unit: Unit, warp_size: int) -> Dialect:
        return Dialect(_flags(unit.options))

    def library(self, ir: str, warp_size: int, machine: tuple[str, ...] = ()) -> str:
        return builtins(ir, warp_size, machine)

    def compile(self, unit: Unit, warp_size: int) -> ClangOutput:
        try:
            output = super().compile(unit, warp_size)
        except CompileError as failure:
            version = opencl_versions.chosen(unit.options.flags)
            raise CompileError([refusals.explained(error, version) for error in failure.diagnostics]) from None
        refusals.refuse_lacking(unit, output.ir)
        return output

    def translate(self, unit: Unit, warp_size: int) -> Translation:
        found = super().translate(unit, warp_size)
        is_allowed = opencl_versions.allows_uneven_groups(unit.options.flags)
        kernels = [kernel._replace(allows_uneven_blocks=is_allowed) for kernel in found.kernels]
        return dataclasses.replace(found, kernels=kernels)


def _flags(options: Options) -> list[str]:
    for flag in options.flags:
        if flag.startswith("-cl-std=") and flag.partition("=")[2].upper() not in opencl_versions.NAMES:
            help = f"the versions are {', '.join(opencl_versions.NAMES)}; for C++, write the kernel in CUDA or HIP"
            raise CompileError(Diagnostic(f"`{flag}` is not supported", help=help))
    version = opencl_versions.chosen(options.flags)
    macros = opencl_versions.macros(version)
    return [
        *("-x", "cl", "--target=spir64", "-cl-no-stdinc", "-nostdinc"),
        *("-Xclang", f"-cl-std=CL{version / 100}"),  # In this form it overrides the user's own.
        *("-Xclang", "-fdeclare-opencl-builtins", "-Xclang", f"-cl-ext=-all,+{',+'.join(macros)}"),
        *(f"-D{name}=1" for name in macros if version >= 200),  # clang defines only those that change the syntax.
        *("-Xclang", "-mlong-double-64"),
        *("-include", str(INCLUDE / "opencl" / "nbgpu_prelude.h")),
        f"-ffp-contract={'on' if options.fma else 'off'}",
    ]
