"""What a compiler's command line names: sources, objects and libraries."""

from __future__ import annotations

import dataclasses
import os
import platform
import re
from collections.abc import Iterator

from nbgpu.frontends import includes
from nbgpu.frontends.cuda import command_line
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.programs import files
from nbgpu.programs.nvcc_flags import CommandLine

SOURCE_SUFFIXES = (".cu", ".hip", ".cpp", ".cc", ".cxx", ".c")
_BINARY = re.compile(r".*\.(o|obj|a|so(\.\d+)*)")
_SYSTEM_HEADERS = ("/usr/local/include", "/usr/include")
_OF_A_TOOLKIT = ("driver_types.h", "hip/hip_runtime_api.h")
_OF_THE_GPU = re.compile(r"(cu|nv|npp|nccl|hip|roc)|(cub|thrust|CL)/")


def is_source(name: str, line: CommandLine) -> bool:
    return name.endswith(SOURCE_SUFFIXES) or (bool(line.last("x")) and not _BINARY.fullmatch(name))


def unit(name: str, line: CommandLine, language: str) -> Unit:
    """`language` is the compiler's. That of nvcc and hipcc gives way for a file that has nothing to do with the GPU."""
    source, options = Source.from_file(name), line.options
    options = options.changed(include_dirs=[folder for folder in options.include_dirs if not _is_replaced(folder)])
    if language in files.GPU_LANGUAGES and line.last("x") not in ("cu", "hip"):
        [found] = files.units([source], language, options)
    else:
        found = Unit(source, includes.local_headers(source, options.include_dirs), language, options)
    flags = [flag for flag in options.flags if not flag.startswith(("-l", "-L"))]
    flags += line.values.get("machine-flag", ()) if found.language not in files.GPU_LANGUAGES else ()
    flags += [*_as_nvcc(found), *_system_folders(found)]
    is_c = name.endswith(".c") and line.last("x") in (None, "c") and not found.mentions(r"\b__global__\b")
    if is_c and found.language in files.GPU_LANGUAGES:  # The runtime's headers are C++, but the names must stay C's.
        closed = dataclasses.replace(source, original=source.original + "\n}")
        found, flags = found._replace(source=closed, preamble='extern "C" {'), [*flags, "-Wno-main"]
    return files.with_flags(found, flags)


def _is_replaced(folder: str) -> bool:
    """Whether it has a toolkit's headers, or the C library's. Ours take their place."""
    return folder == "/usr/include" or any(os.path.isfile(os.path.join(folder, name)) for name in _OF_A_TOOLKIT)


def included(unit: Unit) -> list[str]:
    return [name for source in (unit.source, *unit.headers.values()) for name in includes.included_names(source)]


def _as_nvcc(unit: Unit) -> list[str]:
    """Thrust and its kin must know that the compiler is clang."""
    has_cccl = any(name.startswith(("thrust/", "cub/", "cuda/")) for name in included(unit))
    is_asked = unit.language == "cuda" and unit.mentions(r"\b__NVCC__\b") and not has_cccl
    return ["-D__NVCC__", "-D__CUDACC_VER_BUILD__=0"] * is_asked


def _system_folders(unit: Unit) -> list[str]:
    """Only for a source that needs a library of the system's, such as zlib."""
    ours = command_line.library_folders()
    names = {name for name in included(unit) if not _OF_THE_GPU.match(name)}
    names = {name for name in names if not any((folder / name).exists() for folder in ours)}
    is_needed = any(os.path.isfile(os.path.join(folder, name)) for folder in _SYSTEM_HEADERS for name in names)
    folders = (*_SYSTEM_HEADERS, f"/usr/include/{platform.machine()}-linux-gnu")
    return [f"-idirafter{folder}" for folder in folders] * is_needed


def libraries(line: CommandLine) -> Iterator[tuple[str, str | None]]:
    """Each name after `-l`, with its file if that is in a folder after `-L`."""
    folders = [flag[2:] for flag in line.flags if flag.startswith("-L")]
    folders += filter(None, os.environ.get("LIBRARY_PATH", "").split(os.pathsep))
    for name in dict.fromkeys(flag[2:] for flag in line.flags if flag.startswith("-l")):
        names = [name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"]
        paths = (os.path.join(folder, file) for folder in folders for file in names)
        yield name, next(filter(os.path.isfile, paths), None)
