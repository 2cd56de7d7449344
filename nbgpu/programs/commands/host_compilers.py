"""`gcc` and `g++`. The system's own do the work, but for a source or a link that involves the GPU.

GNU's C++ library and ours lay out their types differently, so one program cannot have both. Each C++ object
therefore gets a record of its sources, from which a link with GPU code compiles it again.
"""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from nbgpu.backends import hardware
from nbgpu.errors import ArgumentError, Error
from nbgpu.frontends import opencl_host
from nbgpu.frontends.unit import Unit
from nbgpu.programs import files, nvcc_flags, saved
from nbgpu.programs.commands import inputs
from nbgpu.programs.nvcc_flags import CommandLine

NAMES = ("gcc", "g++", "cc", "c++")

# Each would list headers too, or write a file.
_NOT_FOR_A_LISTING = re.compile(r"-(c|MM?D?|MP|M[FTQ].+|o.+|save-temps.*|Wp,-M.*)")
_OF_OPENCL = re.compile(r"(CL|OpenCL)/.+")
_OF_A_RUNTIME = re.compile(r"cuda(_\w+)?\.h|hip/.+|(thrust|cub)/.+")


def main(tool: str, root: str, *arguments: str) -> int:
    """`root` is the toolkit's folder."""
    # A wrapper such as ccache looks along PATH for the compiler, and must not find this again.
    os.environ["PATH"] = os.pathsep.join(path for path in os.get_exec_path() if hardware.STAND_IN_PREFIX not in path)
    command = [hardware.real_command(tool) or tool, *arguments]
    try:
        line = nvcc_flags.read(arguments)
        sources = [name for name in line.inputs if inputs.is_source(name, line)]
        units = {name: inputs.unit(name, line, _language(tool, name, line)) for name in sources}
        languages = {name: _language_for_us(unit, command, name, sources, root) for name, unit in units.items()}
        is_ours = any(languages.values()) or (not line.values.keys() & {"c", "M"} and _links_ours(line))
    except (Error, OSError):  # The compiler knows more flags than we do, and says best what is wrong.
        units, is_ours = {}, False
    if is_ours:
        from nbgpu.programs import stand_ins
        from nbgpu.programs.commands import compiling

        def read_source(name: str) -> Unit:
            if name not in units:
                raise ArgumentError(f"{name} is not a source")
            return inputs.unit(name, line, languages[name] or units[name].language)

        print(f"{tool}: nbgpu's stand-in takes over for GPU code. What it builds runs on the CPU.", file=sys.stderr)
        return stand_ins.reporting(tool, lambda: compiling.carry_out(line, read_source))
    if not (units and "c" in line.values) or "M" in line.values:
        os.execvp(command[0], command)
    status = subprocess.call(command, close_fds=False)  # Make's job server is among the descriptors.
    for name, unit in units.items():
        # C is linked as it is, unless it needs GCC's own linker or OpenMP.
        if not status and (unit.language == "c++" or any(re.match("-f(lto|openmp)", word) for word in arguments)):
            _note(Path(line.last("o") or f"{Path(name).stem}.o"), unit)
    return status


def _language(tool: str, name: str, line: CommandLine) -> str:
    named = line.last("x") or ("c" if name.endswith(".c") and not tool.endswith("++") else "c++")
    if named not in ("c", "c++", "hip"):
        raise ArgumentError(f"{name} is neither C nor C++")
    return named


def _language_for_us(unit: Unit, command: Sequence[str], name: str, sources: Sequence[str], root: str) -> str | None:
    """None if the system's compiler can take it. That tells which of the `#include` lines count."""
    wanted = {header for header in inputs.included(unit) if _is_a_toolkits(header, root)}
    wanted -= {header for header in wanted if any(path.endswith(os.sep + header) for path in unit.headers)}
    if not (wanted or opencl_host.in_unit(unit)):
        return None
    words, listing = iter(command), []
    for word in words:
        if word in ("-o", "-MF", "-MT", "-MQ"):
            next(words, None)
        elif not _NOT_FOR_A_LISTING.fullmatch(word) and (word == name or word not in sources):
            listing.append(word)
    result = subprocess.run([*listing, "-M", "-MG", "-D__NBGPU_LISTING_HEADERS"], capture_output=True)
    read = os.fsdecode(result.stdout).split()
    if not result.returncode:
        wanted = {header for header in wanted if any(f"/{path}".endswith(f"/{header}") for path in read)}
    if wanted:
        return "hip" if any(header.startswith(("hip", "roc")) for header in wanted) else "cuda"
    # A header that was not found is listed as it was written. With OpenCL installed, the system's is used.
    return unit.language if any(_OF_OPENCL.fullmatch(path) and not os.path.exists(path) for path in read) else None


def _is_a_toolkits(header: str, root: str) -> bool:
    is_named = files.is_a_vendors(header) and os.path.isfile(os.path.join(root, "include", header))
    return is_named or bool(_OF_A_RUNTIME.fullmatch(header))


def _links_ours(line: CommandLine) -> bool:
    paths = [*line.inputs, *(path for _, path in inputs.libraries(line) if path)]
    return any(saved.is_ours(saved.read(path)) for path in paths if os.path.isfile(path))


def _note(path: Path, unit: Unit) -> None:
    """Linkers ignore what follows an object's last section."""
    if path.is_file():
        with contextlib.suppress(OSError), open(path, "ab") as file:
            file.write(saved.record(saved.Contents([unit]), is_ours=False))
