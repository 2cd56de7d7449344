"""A program's source files, each with its headers, its language and its options."""

from __future__ import annotations

import os
from collections.abc import Sequence

from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import CompileError
from nbgpu.frontends import includes, languages
from nbgpu.frontends.cuda import cccl, toolkit_headers
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit

GPU_LANGUAGES = ("cuda", "hip")
HEADER_SUFFIXES = (".h", ".hpp", ".hh", ".hxx", ".cuh", ".inc", ".inl")

_PLAIN = {".c": "c", ".cc": "c++", ".cpp": "c++", ".cxx": "c++"}
_DEVICE_CODE = r"\b__(global|device|constant|managed)__\b"
_GPU_NAMES = rf"{_DEVICE_CODE}|\b__host__\b|\b(cuda|hip)[A-Z_/]|<cuda\.h>|\b(dim3|make_\w+[234])\b"
_GPU_HEADERS = (
    *("cuda", "hip/", "vector_types", "vector_functions", "device_launch", "driver_types", "nvtx", "nvTools"),
    *("cublas", "cufft", "curand", "library_types", "hipblas", "hipfft", "hiprand", "rocblas"),
)


def units(sources: Sequence[Source], lang: str | None, options: Options) -> list[Unit]:
    """A `.c` or `.cpp` file that has nothing to do with the GPU is in the language "c" or "c++"."""
    found = [Unit(source, includes.local_headers(source, options.include_dirs), "", options) for source in sources]
    named = [_plain_language(unit) or languages.choose(unit.source, lang, unit.headers.values()) for unit in found]
    if any(language not in (*GPU_LANGUAGES, *_PLAIN.values()) for language in named):
        help = "OpenCL C and Python kernels have no host code: compile them, and launch them from Python"
        raise CompileError(Diagnostic("only CUDA and HIP sources can be run as programs", help=help))
    # A file with only kernels reads as CUDA, and belongs to the HIP program around it.
    is_hip = "hip" in named
    return [
        unit._replace(language="hip" if is_hip and name == "cuda" and not unit.mentions(r"\bcuda[A-Z]") else name)
        for unit, name in zip(found, named, strict=True)
    ]


def _plain_language(unit: Unit) -> str | None:
    included = (name for source in (unit.source, *unit.headers.values()) for name in includes.included_names(source))
    is_for_gpu = unit.mentions(_GPU_NAMES) or any(map(_is_a_vendors, included))
    return None if is_for_gpu else _PLAIN.get(os.path.splitext(unit.source.name or "")[1].lower())


def _is_a_vendors(header: str) -> bool:
    return header.startswith(_GPU_HEADERS) or toolkit_headers.stand_in(header) is not None


def has_device_code(unit: Unit) -> bool:
    return unit.language in GPU_LANGUAGES and (unit.mentions(_DEVICE_CODE) or cccl.brings_kernels(unit))


def language(program: Sequence[Unit]) -> str:
    return next((unit.language for unit in program if unit.language in GPU_LANGUAGES), "cuda")


def file_name(unit: Unit) -> str:
    """What `__FILE__` and `assert` call it."""
    name = os.path.basename(unit.source.name or f"program.{'hip' if unit.language == 'hip' else 'cu'}")
    return "".join(char if char.isprintable() and char not in '"\\' else "_" for char in name)


def with_flags(unit: Unit, flags: Sequence[str]) -> Unit:
    return unit._replace(options=unit.options.changed(flags=flags))
