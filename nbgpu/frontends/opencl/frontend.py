"""The frontend for OpenCL C."""

from __future__ import annotations

import re

from nbgpu.errors import CompileError
from nbgpu.frontends.clang import advice
from nbgpu.frontends.clang.driver import Dialect
from nbgpu.frontends.clang.frontend import ClangFrontend
from nbgpu.frontends.includes import INCLUDE
from nbgpu.frontends.opencl.library import builtins
from nbgpu.frontends.options import Options
from nbgpu.frontends.protocol import Translation
from nbgpu.frontends.unit import Unit

_EXTENSIONS = (
    "byte_addressable_store",
    "fp16",
    "fp64",
    "global_int32_base_atomics",
    "global_int32_extended_atomics",
    "int64_base_atomics",
    "int64_extended_atomics",
    "local_int32_base_atomics",
    "local_int32_extended_atomics",
)


class OpenClFrontend(ClangFrontend):
    def dialect(self, unit: Unit, warp_size: int) -> Dialect:
        return Dialect(_flags(unit.options))

    def library(self, ir: str, machine: tuple[str, ...] = ()) -> str:
        return builtins(ir, machine)

    def translate(self, unit: Unit, warp_size: int) -> Translation:
        if image := re.search(r"\bimage[123]d\w*_t\b", unit.source.code):
            where = unit.source.span_at(unit.source.text, image.start(), len(image[0]))
            raise CompileError(advice.missing_feature("images and samplers", where))
        return super().translate(unit, warp_size)


def _flags(options: Options) -> list[str]:
    extensions = ",".join(f"+cl_khr_{name}" for name in _EXTENSIONS)
    return [
        *("-x", "cl", "-cl-std=CL1.2", "--target=spir64", "-cl-no-stdinc", "-nostdinc"),
        *("-Xclang", "-fdeclare-opencl-builtins", "-Xclang", f"-cl-ext=-all,{extensions}"),
        *("-Xclang", "-mlong-double-64"),
        *("-include", str(INCLUDE / "opencl" / "nbgpu_prelude.h")),
        f"-ffp-contract={'on' if options.fma else 'off'}",
    ]
