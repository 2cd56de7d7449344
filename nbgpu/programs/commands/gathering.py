"""Gathers a program from a link's command line, and takes from each archive what a linker would."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Callable, Sequence
from typing import NamedTuple

from nbgpu.backends import hardware
from nbgpu.errors import ArgumentError
from nbgpu.frontends.unit import Unit
from nbgpu.programs import building, files, linking, saved
from nbgpu.programs.commands import binaries, inputs
from nbgpu.programs.nvcc_flags import CommandLine
from nbgpu.programs.saved import Contents

_LIBRARY = re.compile(r"lib(.+?)\.(a|so(\.\d+)*)")
_OF_THE_LANGUAGE = re.compile(r"_Z(T[VIS])?(NK?)?(S[tsoi]|10__cxxabiv1)|_Z(n[wa]|d[la])|_ZT[IS]P?K?[a-z]$")
_REBUILD = (
    "compile its sources with the `g++` that the stand-ins put on PATH, into objects or a static library; "
    'or call it as a shared library, through `extern "C"` functions'
)


class _Piece(NamedTuple):
    """A source, an object, or a member of an archive."""

    name: str
    contents: Contents
    code: bytes | None = None
    """Its machine code, if that has the names which the program's will have."""

    def symbols(self, warp_size: int) -> binaries.Symbols:
        compiled = (building.host_object(unit, "0", warp_size)[0] for unit in self.contents.units)
        parts = [*map(binaries.symbols, [self.code] if self.code else [*compiled, *self.contents.objects])]
        return binaries.Symbols(*(frozenset().union(*(part[field] for part in parts)) for field in range(3)))


def gather(line: CommandLine, read_source: Callable[[str], Unit], warp_size: int) -> Contents:
    pieces: list[_Piece] = []
    optional: list[_Piece] = []
    foreign: dict[str, bytes] = {}
    flags, found = [], []
    for name, path in inputs.libraries(line):
        if path := path or _of_the_system(name):
            found.append(path)
        else:
            flags.append(f"-l{name}")
    for name in dict.fromkeys([*line.inputs, *found]):
        if name not in found and inputs.is_source(name, line):
            pieces.append(_Piece(name, Contents([read_source(name)])))
            continue
        content, library = saved.read(name), _LIBRARY.fullmatch(os.path.basename(name))
        if content.startswith(binaries.ARCHIVE) and saved.has_record(content):
            is_whole = name in line.whole or (library and f"-l{library[1]}" in line.whole) or "shared" in line.values
            (pieces if is_whole else optional).extend(_piece(name, member) for member in binaries.members(content))
        elif saved.has_record(content) or binaries.is_object(content):
            pieces.append(_piece(name, content))
        elif library and linking.is_replaced(library[1]):
            flags.append(f"-l{library[1]}")
        elif content.startswith(binaries.ARCHIVE) or binaries.is_shared_library(content):
            foreign[os.path.abspath(name)] = content
        elif content.startswith(binaries.THIN_ARCHIVE):
            raise ArgumentError(f"{name} is a thin archive", "make it without `T` among the letters after `ar`")
        elif not name.endswith(files.HEADER_SUFFIXES):
            help = f"name the source in its place; sources end in {', '.join(inputs.SOURCE_SUFFIXES)}"
            raise ArgumentError(f"{name} is neither a source, an object nor a library", help)
    pieces += _needed(pieces, optional, warp_size) if optional else []
    _check_border(pieces, foreign, warp_size)
    # Two shared libraries may each hold the same third.
    units = list(
        {(unit.source, unit.options.flags): unit for piece in pieces for unit in piece.contents.units}.values()
    )
    if not units:
        raise ArgumentError("no source file was named")
    objects = list(dict.fromkeys(content for piece in pieces for content in piece.contents.objects))
    return Contents([*units, *saved.for_the_linker([*flags, *(f"-l:{path}" for path in foreign)])], objects)


def _of_the_system(name: str) -> str | None:
    if linking.is_replaced(name) or not (compiler := hardware.real_command("cc")):
        return None
    path = subprocess.run([compiler, f"-print-file-name=lib{name}.so"], capture_output=True, text=True).stdout.strip()
    return path if os.path.isabs(path) and binaries.is_shared_library(saved.read(path)) else None


def _piece(name: str, content: bytes) -> _Piece:
    if contents := saved.parse(content):
        return _Piece(name, contents, content if saved.is_ours(content) and binaries.is_object(content) else None)
    if saved.has_record(content) or not binaries.is_object(content):
        raise ArgumentError(f"{name} is damaged", "build it again")
    if b"\0.nv_fatbin\0" in content or b"\0.hip_fatbin\0" in content or b"\0__nv_relfatbin\0" in content:
        raise ArgumentError(f"{name} was built for a GPU", "build it again with the stand-in, as after `make clean`")
    return _Piece(name, Contents(objects=[content]), content)


def _needed(pieces: Sequence[_Piece], optional: Sequence[_Piece], warp_size: int) -> list[_Piece]:
    """Those that define a missing name. Host code does not show what kernels call, so device code comes if it can."""
    taken = [piece.symbols(warp_size) for piece in pieces]
    left = {number: piece.symbols(warp_size) for number, piece in enumerate(optional)}
    while True:
        defined = {name for symbols in taken for name in symbols.defined}
        missing = {"main", *(name for symbols in taken for name in symbols.needed)} - defined
        chosen = [number for number, symbols in left.items() if symbols.defined & missing]
        chosen += [
            number
            for number, symbols in left.items()
            if any(unit.mentions(r"\b__(device|constant|managed)__\b") for unit in optional[number].contents.units)
            and not symbols.strong & defined
        ]
        if not chosen:
            return [piece for number, piece in enumerate(optional) if number not in left]
        taken.append(left.pop(chosen[0]))


def _check_border(pieces: Sequence[_Piece], libraries: dict[str, bytes], warp_size: int) -> None:
    """GNU's C++ library lays out its types otherwise than ours, and a linker cannot see that in a struct."""
    uses_ours = any(unit.mentions(r"\bstd\b") for piece in pieces for unit in piece.contents.units)
    objects = [(piece.name, content) for piece in pieces for content in piece.contents.objects]
    for name, content in (*objects, *libraries.items()):
        if not binaries.is_shared_library(content):
            is_refused = binaries.is_cxx(content) and (uses_ours or binaries.uses_gnus_library(content))
        elif is_refused := uses_ours and binaries.is_cxx(content):
            called = binaries.symbols(content).defined & {n for p in pieces for n in p.symbols(warp_size).needed}
            is_refused = any(symbol.startswith("_Z") and not _OF_THE_LANGUAGE.match(symbol) for symbol in called)
        if is_refused:
            message = f"{name} is C++ from another compiler, whose `std::` types are not those of the cpu device"
            raise ArgumentError(message, _REBUILD)
