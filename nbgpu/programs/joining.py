"""Links the device code of several files into one, for programs that nvcc builds with `-rdc` or `-dc`."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Mapping
from pathlib import Path

from nbgpu.errors import CompileError
from nbgpu.frontends.clang import driver
from nbgpu.frontends.cuda.frontend import CudaFrontend
from nbgpu.frontends.cxx.mangling import demangle
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.programs import files
from nbgpu.toolchain import cache, zig

_DEFINED = re.compile(r"(?m)^(?:define [^@\n]*ptx_kernel [^@\n]*)?@([\w.$]+)")


def may_mend(error: CompileError) -> bool:
    """A function that only a variable's initial value names is missed as late as when the IR is compiled."""
    notes = [note for diagnostic in error.diagnostics for note in diagnostic.notes]
    is_missed_late = any("use of undefined value '@" in note for note in notes)
    return is_missed_late or any(diagnostic.code == "undefined-symbol" for diagnostic in error.diagnostics)


def private_name(symbol: str, file: str) -> str:
    """Two files may each have a `static` kernel or variable of the same name."""
    return f"{symbol}.file{file}"


def join(units: Mapping[str, Unit], warp_size: int) -> Unit | None:
    """An empty unit into which clang links all of them. None if there is no cache to keep the pieces in."""
    flags = []
    for name, unit in units.items():
        ir = _translate(unit, name, warp_size)
        path = cache.file(functools.partial(_assemble, ir), "bitcode", ir)
        if path is None:
            return None
        flags += ["-Xclang", "-mlink-bitcode-file", "-Xclang", str(path)]
    first = next(iter(units.values()))
    empty = Unit(Source("", first.source.folder), {}, first.language, first.options, keeps_instances=True)
    return files.with_flags(empty, flags)


def _translate(unit: Unit, name: str, warp_size: int) -> str:
    """Through an `#include`, so that the debug information has whole paths."""
    path = os.path.join(unit.source.folder, files.file_name(unit))
    wrapper = Source(f'#include "{path}"', unit.source.folder)
    unit = unit._replace(source=wrapper, headers={**unit.headers, path: unit.source})
    ir, _ = driver.Clang(unit, CudaFrontend().dialect(unit, warp_size)).run(
        driver.IR_FLAGS, ["-fdebug-compilation-dir=/-"]
    )
    private = {symbol for symbol in _DEFINED.findall(ir) if demangle(symbol).is_private}

    def rename(match: re.Match[str]) -> str:
        return private_name(match[0], name) if match[0][1:] in private else match[0]

    return re.sub(r'c(?<![^ ]c)"[^"]*"|[@$][\w.$]+', rename, ir)


def _assemble(ir: str, output: Path) -> bool:
    flags = ["--target=nvptx64-nvidia-cuda", "-march=sm_75", "-nogpulib", "-w", "-Xclang", "-disable-llvm-passes"]
    zig.check(["clang", *flags, "-c", "-emit-llvm", "-x", "ir", "-", "-o", output], ir.encode())
    return True
