"""Runs clang over a source, for unoptimised IR in which every access still has its line."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from nbgpu.diagnostics import Diagnostic, Span, format_bytes
from nbgpu.errors import CompileError
from nbgpu.frontends import architectures, includes
from nbgpu.frontends.clang import messages, precompiled
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.toolchain import cccl_wheel, opencl_wheel, zig

MAIN_FILE = "kernel"
_MOST_MENDS = 5
INSTANCE = "__nbgpu_instance"
_COMMON_FLAGS = (
    *("-fno-caret-diagnostics", "-fno-color-diagnostics", "-fno-diagnostics-show-option"),
    *("-fno-diagnostics-fixit-info", "-fdiagnostics-print-source-range-info", "-fno-crash-diagnostics"),
    *(
        "-Wuninitialized",
        "-Wno-unknown-pragmas",
        "-Wno-unknown-cuda-version",
        "-Wno-pragma-once-outside-header",
    ),
    *("-Wno-unused-command-line-argument", "-ferror-limit=100", "-fno-math-errno", "-O1"),
)
# Optimising first would delete the very accesses that are out of bounds.
IR_FLAGS = (
    *("-S", "-emit-llvm", "-g", "-fdebug-compilation-dir=.", "-Xclang", "-debug-info-kind=standalone"),
    *("-Xclang", "-disable-llvm-passes", "-Xclang", "-disable-lifetime-markers", "-fno-strict-aliasing"),
    "-funroll-loops",  # Or every loop is marked as if it had `#pragma nounroll`.
)
_BAD_HEADER = re.compile(rb"PCH|AST file|precompiled|\.entry\b|PLEASE submit")
_FAST_MATH_FLAGS = ("-freciprocal-math", "-fapprox-func")


Fixup = Callable[[Unit, str, Callable[[str], Source | None]], Unit | None]
"""From a unit, clang's log and a way to find its files, to the unit with those errors mended, if they can be."""


class Dialect(NamedTuple):
    """How clang is to read a source."""

    flags: Sequence[str]
    has_standard_headers: bool = False
    fixup: Fixup | None = None


class Clang:
    def __init__(self, unit: Unit, dialect: Dialect, main_file: str = MAIN_FILE) -> None:
        self._unit, self._dialect, self._main_file = unit, dialect, main_file
        self._mends_left = _MOST_MENDS
        self.files_read: list[str] = []
        self._files: dict[str, Source | None] = {main_file: unit.source}
        options = unit.options
        flags, self._macros = _split_off_macros(unit, dialect)
        self.command = [
            "clang",
            *dialect.flags,
            *_COMMON_FLAGS,
            *(_FAST_MATH_FLAGS if options.fast_math else ()),
            *(f"-I{folder}" for folder in options.include_dirs),
            *flags,
        ]

    def run(self, flags: Sequence[str], passing: Sequence[str] = ()) -> tuple[str, str]:
        """clang's output and its log. `passing` are flags that do not change how a header is read."""
        plain = [*self.command, *flags]
        precompiles = self._dialect.has_standard_headers and "-E" not in flags
        command, header = precompiled.apply(self._unit, plain) if precompiles else (plain, None)
        result = self._invoke([*command, "-o", "-", *passing])
        if header and result.returncode and (result.returncode != 1 or _BAD_HEADER.search(result.stderr)):
            header.unlink(missing_ok=True)
            result = self._invoke([*plain, "-o", "-", *passing])
        self.files_read = [path for path in self.files_read if path != str(header)]
        log = result.stderr.decode(errors="replace")
        if result.returncode:
            language, fixup = self._unit.language, self._dialect.fixup
            if fixup and self._mends_left and (mended := fixup(self._unit, log, self.find)):
                self._unit, self._files = mended, {self._main_file: mended.source}
                self._mends_left -= 1
                return self.run(flags, passing)
            errors = [
                diagnostic
                for diagnostic in messages.read_log(log, self.find, language)
                if diagnostic.severity == "error"
            ]
            raise CompileError(errors or crash(result.returncode))
        return result.stdout.decode(errors="replace").replace("\r\n", "\n"), log

    def _invoke(self, command: Sequence[str]) -> subprocess.CompletedProcess[bytes]:
        unit = self._unit
        text = f'{self._macros}#line {unit.source.first_line} "{self._main_file}"\n{unit.source.text}\n'
        if unit.instance:
            text += f'\n#line 1 "<instance>"\nextern "C" {{ __device__ auto {INSTANCE} = &{unit.instance}; }}\n'
        with tempfile.TemporaryDirectory(prefix="nbgpu-") as scratch:
            listing = Path(scratch, "read")
            asked = (
                word
                for option in ("-dependency-file", str(listing), "-MT", "ir", "-MV", "-sys-header-deps")
                for word in ("-Xclang", option)
            )
            command = [*command, *self._remapped_headers(scratch), *asked, "-"]
            folder = unit.source.folder
            result = zig.run(
                command, text.encode(), folder if os.path.isdir(folder) else scratch, precompiled.patience(unit)
            )
            names = re.findall(r'"[^"]*"|\S+', listing.read_text("utf-8", "replace") if listing.exists() else "")
        self.files_read = [self.path(name.strip('"')) for name in names[1:] if name != "\\"]
        return result

    @property
    def other_files(self) -> list[str]:
        """Files of the user's that clang read besides the unit's known headers."""
        return [path for path in self.files_read if path not in self._unit.headers and not is_library(path)]

    def _remapped_headers(self, scratch: str) -> list[str]:
        """Has clang read our cleaned copy of each header, so a later edit cannot change this module."""
        flags = []
        for number, (path, header) in enumerate(self._unit.headers.items()):
            if ";" not in path:
                copy = Path(scratch, f"{number}.h")
                copy.write_bytes(header.text.encode())
                flags += ["-Xclang", "-remap-file", "-Xclang", f"{path};{copy}"]
        return flags

    def path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self._unit.source.folder, name))

    def find(self, name: str) -> Source | None:
        """The user's file that clang calls `name`."""
        if name not in self._files:
            path = self.path(name)
            if path in self._unit.headers or is_library(path) or name.startswith("<"):
                self._files[name] = self._unit.headers.get(path)
            else:  # Included through a macro or a flag, or named by the user's own #line.
                text = Source.from_file(path).original if os.path.isfile(path) else ""
                self._files[name] = Source(text, "", includes.display_name(path, self._unit.source.folder))
        return self._files[name]

    def locate(self, name: str, line: int, column: int) -> Span | None:
        source = self.find(name)
        return source.span(line, column) if source else None


def _split_off_macros(unit: Unit, dialect: Dialect) -> tuple[list[str], str]:
    """The flags but for `-D`, and all macros as lines of source: `-D N=8` must not reach our own headers."""
    flags, definitions = unit.options.split_macros()
    flags, _ = architectures.split_flags(flags)  # The dialect has them in clang's own words.
    rows = ['#line 1 "<options>"', unit.preamble, *(f"#define {definition}\n" for definition in definitions)]
    if definitions and dialect.has_standard_headers:
        rows.append("#include <assert.h>")  # Again, in case one of them is NDEBUG.
    return flags, "\n".join([*rows, ""])


def is_library(path: str) -> bool:
    folders = includes.INCLUDE, zig.home(), cccl_wheel.home(), opencl_wheel.home()
    return path.startswith(tuple(map(str, filter(None, folders))))


def crash(status: int) -> Diagnostic:
    return Diagnostic(
        f"the compiler crashed (status {status})",
        help=f"it has {format_bytes(zig.MEMORY_LIMIT)} of memory and a limited stack: "
        "look for a macro, a template or brackets that nest without end",
    )
