"""A program's source files, each with its headers, its language and its options."""

from __future__ import annotations

import os
from collections.abc import Sequence

from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import CompileError
from nbgpu.frontends import includes, languages, opencl_host
from nbgpu.frontends.cuda import cccl, toolkit_headers
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit

GPU_LANGUAGES = ("cuda", "hip")
SUFFIXES = {"c": ".c", "c++": ".cpp", "cuda": ".cu", "hip": ".hip"}
HEADER_SUFFIXES = (".h", ".hpp", ".hh", ".hxx", ".cuh", ".inc", ".inl")

_PLAIN = {".c": "c", ".cc": "c++", ".cpp": "c++", ".cxx": "c++"}
_DEVICE_CODE = r"\b__(global|device|constant|managed)__\b"
_GPU_NAMES = rf"{_DEVICE_CODE}|\b__host__\b|\b(cuda|hip)[A-Z_/]|<cuda\.h>|\b(dim3|make_\w+[234])\b"
_CUDA_BESIDE_OPENCL = rf"{_DEVICE_CODE}|\b(cuda|hip)[A-Z]\w*\s*\("
_CXX = (
    r"::|\b(class|namespace|new|auto|constexpr)\s+\w|\b(template|\w+_cast)\s*<|\bnullptr\b"
    r"|\b(int|float|double|size_t|cl_\w+)\s*&\s*\w+\s*[,)=]"
)
_GPU_HEADERS = (
    *("cuda", "hip/", "vector_types", "vector_functions", "device_launch", "driver_types", "nvtx", "nvTools"),
    *("cublas", "cufft", "curand", "library_types", "hipblas", "hipfft", "hiprand", "rocblas"),
)


def units(sources: Sequence[Source], lang: str | None, options: Options) -> list[Unit]:
    """A `.c` or `.cpp` file that has nothing to do with the GPU is in the language "c" or "c++"."""
    found = [Unit(source, includes.local_headers(source, options.include_dirs), "", options) for source in sources]
    named = [_plain_language(unit) or languages.choose(unit.source, lang, unit.headers.values()) for unit in found]
    if any(language not in (*GPU_LANGUAGES, *_PLAIN.values()) for language in named):
        help = "launch them from Python; or run an OpenCL host program in C or C++, which reads its `.cl` file itself"
        message = "only CUDA and HIP sources can be run as programs, and host code that calls OpenCL"
        raise CompileError(Diagnostic(message, help=f"OpenCL C and Python kernels have no host code: {help}"))
    # A file with only kernels reads as CUDA, and belongs to the HIP program around it.
    is_hip = "hip" in named
    return [
        unit._replace(language="hip" if is_hip and name == "cuda" and not unit.mentions(r"\bcuda[A-Z]") else name)
        for unit, name in zip(found, named, strict=True)
    ]


def _plain_language(unit: Unit) -> str | None:
    included = [name for source in (unit.source, *unit.headers.values()) for name in includes.included_names(source)]
    is_for_gpu = unit.mentions(_GPU_NAMES) or any(map(is_a_vendors, included))
    language = _PLAIN.get(os.path.splitext(unit.source.name or "")[1].lower())
    if opencl_host.in_unit(unit) and not (unit.mentions(_CUDA_BESIDE_OPENCL) or any(map(is_a_vendors, included))):
        return language or ("c++" if _looks_like_cxx(unit, included) else "c")
    return None if is_for_gpu else language


def _looks_like_cxx(unit: Unit, included: Sequence[str]) -> bool:
    """For a cell. Much C is not C++, as it does not cast what `malloc` gives."""
    has_bool = unit.mentions(r"\b(bool|true|false)\b") and "stdbool.h" not in included
    return has_bool or unit.mentions(_CXX) or any(not name.endswith(".h") for name in included)


def is_a_vendors(header: str) -> bool:
    return header.startswith(_GPU_HEADERS) or toolkit_headers.stand_in(header) is not None


def has_device_code(unit: Unit) -> bool:
    return unit.language in GPU_LANGUAGES and (unit.mentions(_DEVICE_CODE) or cccl.brings_kernels(unit))


def language(program: Sequence[Unit]) -> str:
    named = next((unit.language for unit in program if unit.language in GPU_LANGUAGES), None)
    return named or ("opencl" if any(map(opencl_host.in_unit, program)) else "cuda")


def file_name(unit: Unit) -> str:
    """What `__FILE__` and `assert` call it."""
    name = os.path.basename(unit.source.name or f"program{SUFFIXES[unit.language]}")
    return "".join(char if char.isprintable() and char not in '"\\' else "_" for char in name)


def with_flags(unit: Unit, flags: Sequence[str]) -> Unit:
    return unit._replace(options=unit.options.changed(flags=flags))
