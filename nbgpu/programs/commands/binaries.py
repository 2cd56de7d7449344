"""Reads and writes objects and archives, as far as choosing among them needs."""

from __future__ import annotations

import io
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from nbgpu.toolchain import cache, native, zig

ARCHIVE = b"!<arch>\n"
THIN_ARCHIVE = b"!<thin>\n"
DATA = Path(__file__).parent / "data"

_HEADER_SIZE, _SIZE_FIELD = 60, slice(48, 58)
_TABLES = (b"/ ", b"//", b"/SYM64/")


class Symbols(NamedTuple):
    defined: frozenset[str]
    strong: frozenset[str]
    """Those of `defined` that a program may have only once."""
    needed: frozenset[str]


def is_object(content: bytes) -> bool:
    return content.startswith(b"\x7fELF") and content[16:18] == b"\1\0"


def is_shared_library(content: bytes) -> bool:
    return content.startswith(b"\x7fELF") and content[16:18] == b"\3\0"


def is_cxx(content: bytes) -> bool:
    """By its symbols, among which is the name of its source."""
    return bool(re.search(rb"\0_Z[A-Z\d]|\.(cpp|cc|cxx)\0", content))


def uses_gnus_library(content: bytes) -> bool:
    return bool(re.search(rb"\0_Z(T[VIS])?(NK?)?S[tsoi]|\0_Z\w*(St\d|__cxx11)|\0__cxa_throw\0", content))


def symbols(content: bytes) -> Symbols:
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    tables = [part for part in ELFFile(io.BytesIO(content)).iter_sections() if isinstance(part, SymbolTableSection)]
    rows = [
        (symbol.name, symbol["st_info"]["bind"], symbol["st_shndx"] != "SHN_UNDEF")
        for table in tables
        for symbol in table.iter_symbols()
    ]
    return Symbols(
        frozenset(name for name, binding, is_defined in rows if is_defined and binding != "STB_LOCAL"),
        frozenset(name for name, binding, is_defined in rows if is_defined and binding == "STB_GLOBAL"),
        frozenset(name for name, binding, is_defined in rows if not is_defined and binding == "STB_GLOBAL"),
    )


def members(archive: bytes) -> Iterator[bytes]:
    place = len(ARCHIVE)
    while (header := archive[place : place + _HEADER_SIZE])[_SIZE_FIELD].strip().isdigit():
        start, size = place + _HEADER_SIZE, int(header[_SIZE_FIELD])
        if not header.startswith(_TABLES):
            yield archive[start : start + size]
        place = start + size + size % 2


def archive(objects: Sequence[bytes]) -> bytes:
    return _made_from(objects, "ar", "rcs")


def guarded(objects: Sequence[bytes]) -> bytes:
    """One object of them all, which the system's linker refuses with a message."""
    source = DATA / "guard.c"
    guard = cache.remember(lambda: native.compile_object(source, native.host()), "guard", source.read_bytes())
    return _made_from([*objects, guard], "ld.lld", "--threads=1", "-r", "-o")


def _made_from(objects: Sequence[bytes], *command: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="nbgpu-") as folder:
        output, inputs = Path(folder, "output"), [Path(folder, f"{number}.o") for number in range(len(objects))]
        for path, content in zip(inputs, objects, strict=True):
            path.write_bytes(content)
        zig.check([*command, output, *inputs])
        return output.read_bytes()
