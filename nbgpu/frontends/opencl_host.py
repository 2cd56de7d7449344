"""Host code that calls OpenCL: how to tell it, and where Khronos's headers for it are."""

from __future__ import annotations

import re
from collections.abc import Iterable

from nbgpu.diagnostics import Diagnostic, Span
from nbgpu.errors import CompileError
from nbgpu.frontends import includes
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.toolchain import opencl_wheel

ADAPTERS = includes.INCLUDE / "opencl_host"
BINDINGS = ("cl.hpp", "cl2.hpp", "opencl.hpp")
"""Projects often bring a copy of one."""

_HEADER = re.compile(r'(?m)^[ \t]*(#)[ \t]*include[ \t]*[<"]((CL|OpenCL)/(open)?cl\w*\.h(pp)?|(cl2?|opencl)\.hpp)[>"]')
_CALL = re.compile(
    r"\bcl(GetPlatformIDs|GetDeviceIDs|CreateContext|BuildProgram|SetKernelArg|Enqueue[A-Z])\w*(?=\s*\()"
)


def find(sources: Iterable[Source]) -> Span | None:
    """The first sign of it: one of the headers, or a call in a file whose headers are not at hand."""
    for source in sources:
        headers = (match for match in _HEADER.finditer(source.text) if source.code[match.start(1)] == "#")
        if match := next(headers, None) or _CALL.search(source.code):
            return source.span_at(source.text, match.start(), len(match[0]))
    return None


def in_unit(unit: Unit) -> Span | None:
    return find([unit.source, *unit.headers.values()])


def flags(unit: Unit) -> list[str]:
    """None for a unit that does not call OpenCL."""
    if not (span := in_unit(unit)):
        return []
    folder = opencl_wheel.home()
    if not (folder or any(path.endswith("CL/cl.h") for path in unit.headers)):
        help = (
            f'run `pip install "{opencl_wheel.REQUIREMENT}"`. Where pip finds no wheel, as on Arm, add `-I DIR` '
            "for a folder that holds only Khronos's `CL/`"
        )
        raise CompileError(Diagnostic("OpenCL's headers are not installed", span, help=help))
    folders = [f"-isystem{each}" for each in (ADAPTERS, folder) if each]
    # The headers say which version they default to, and mark the calls of 1.2 that every driver still has.
    return [*folders, "-Wno-#pragma-messages", "-Wno-deprecated-declarations"]
