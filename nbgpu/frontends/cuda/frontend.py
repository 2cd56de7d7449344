"""The frontend for CUDA and HIP."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from nbgpu.frontends.clang.driver import Clang, Dialect
from nbgpu.frontends.clang.frontend import ClangFrontend, ClangOutput
from nbgpu.frontends.ctype import Template
from nbgpu.frontends.cuda import cccl, command_line, leaving_out, nvcc_fixups, vendor_rules
from nbgpu.frontends.cxx.templates import find_templates
from nbgpu.frontends.debuginfo import DebugInfo
from nbgpu.frontends.protocol import Translation
from nbgpu.frontends.unit import Unit


def like_nvcc(flags: Sequence[str]) -> Dialect:
    """For device code, and for a program's host code."""
    return Dialect(flags, has_standard_headers=True, fixup=nvcc_fixups.mend)


class CudaFrontend(ClangFrontend):
    def dialect(self, unit: Unit, warp_size: int) -> Dialect:
        return like_nvcc(command_line.flags(unit, warp_size))

    def compile(self, unit: Unit, warp_size: int) -> ClangOutput:
        with ThreadPoolExecutor(1) as pool:
            job = pool.submit(vendor_rules.constant_warp_sizes, unit, self.dialect(unit, warp_size))
            output, left_out = leaving_out.compile_what_can_be(unit, partial(super().compile, warp_size=warp_size))
            found = [*left_out, *job.result(), *vendor_rules.host_uses_of_variables(unit)]
        is_relaxed = unit.language == "hip" or f"-D{vendor_rules.RELAXED}" in unit.options.flags
        if not is_relaxed and unit.mentions(r"\b(std|constexpr)\b"):
            found += vendor_rules.host_constexpr_calls(unit, output.ir, DebugInfo(output.ir, output.clang.locate))
        if cccl.brings_kernels(unit):
            found += vendor_rules.unmarked_lambdas(unit, output.ir, DebugInfo(output.ir, output.clang.locate))
        return output._replace(warnings=found)

    def translate(self, unit: Unit, warp_size: int) -> Translation:
        translation = super().translate(unit, warp_size)
        if unit.language != "cuda" or " asm " not in translation.ir:
            return translation
        from nbgpu.frontends.cuda import inline_ptx  # Few sources need it.

        return inline_ptx.expand(translation, unit, warp_size)

    def templates(self, unit: Unit, clang: Clang) -> list[Template]:
        return find_templates(clang.run(["-E"])[0]) if unit.mentions(r"\btemplate\b") else []
