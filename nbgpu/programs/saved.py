"""The files that the stand-ins write. Each ends with a record of its sources, from which a program is built.

An object is a real one up to there, so `ar` and `nm` work on it. A program is a script.
"""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import json
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nbgpu.errors import ArgumentError
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit

_OURS = b"\n# Built by nbgpu's stand-in for nvcc and hipcc. It runs on the CPU.\n"
_NOTED = b"\n# Built by the system's compiler. nbgpu's stand-in noted the sources.\n"
_SAVED_OPTIONS = ("include_dirs", "flags", "fast_math", "fma")
# With no current folder on the path, where a student's random.py would hide Python's.
_START = (
    "import sys; sys.path[:] = [*filter(None, sys.path), sys.argv.pop(1)]; "
    "from {} import main; sys.exit(main(*sys.argv[1:]))"
)


class Contents(NamedTuple):
    units: Sequence[Unit] = ()
    objects: Sequence[bytes] = ()
    """Machine code from another compiler, which is linked as it is."""

    @contextlib.contextmanager
    def as_program(self) -> Iterator[list[Unit]]:
        with tempfile.TemporaryDirectory(prefix="nbgpu-") as folder:
            paths = [Path(folder, f"{number}.o") for number in range(len(self.objects))]
            for path, content in zip(paths, self.objects, strict=True):
                path.write_bytes(content)
            yield [*self.units, *for_the_linker([f"-l:{path}" for path in paths])]


def for_the_linker(flags: Sequence[str]) -> list[Unit]:
    """An empty file bears these flags, so that the others are found in the cache with any libraries."""
    return [Unit(Source("", os.sep, "libraries.c"), {}, "c", Options().changed(flags=flags))] * bool(flags)


def start(module: str, *arguments: str) -> str:
    """A line of a shell script that goes on in the `main` of `module`. The arguments are quoted already."""
    python = shlex.join([sys.executable, "-c", _START.format(module), str(Path(__file__).parents[2])])
    return f'exec {python} {" ".join(arguments)} "$@"\n'


def write(path: Path, content: str | bytes, is_executable: bool) -> None:
    if path.is_file():
        path.unlink()  # As a linker does, so that the new file gets its own permissions.
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o777 if is_executable else 0o666)
    with open(descriptor, "wb") as file:
        file.write(os.fsencode(content))


def record(contents: Contents, is_ours: bool = True) -> bytes:
    """`is_ours` is false for an object that the system's linker can use too."""
    items: list[Any] = [base64.b64encode(content).decode() for content in contents.objects]
    for unit in contents.units:
        options = {name: getattr(unit.options, name) for name in _SAVED_OPTIONS}
        items.append([unit.source, unit.headers, unit.language, options, unit.preamble])
    text = json.dumps(items, default=dataclasses.asdict).replace("INFO:", r"INFO\u003a")  # See `script`.
    return (_OURS if is_ours else _NOTED) + text.encode() + b"\n"


def script(contents: Contents, image: bytes) -> bytes:
    """CMake learns about a compiler from the strings that begin with `INFO:` in a program that it has built."""
    strings = b"".join(text + b"\n" for text in re.findall(rb"INFO:[ -~]+", image))
    first = "#!/bin/sh\n" + start("nbgpu.programs.stand_ins", "run", '"$0"')
    return os.fsencode(first) + record(contents) + strings


def is_ours(content: bytes) -> bool:
    """Whether only a stand-in can link it. It may be an archive."""
    return _OURS in content


def has_record(content: bytes) -> bool:
    return _OURS in content or _NOTED in content


def parse(content: bytes) -> Contents | None:
    """None for a file with no record."""
    line = content.partition(_OURS if is_ours(content) else _NOTED)[2].partition(b"\n")[0]
    try:
        items: list[Any] = json.loads(line)
        units = [_unit(*item) for item in items if not isinstance(item, str)]
        return Contents(units, [base64.b64decode(item) for item in items if isinstance(item, str)])
    except (ValueError, TypeError):
        return None


def _unit(source: Any, headers: Any, language: str, options: Any, preamble: str = "") -> Unit:
    headers = {path: Source(**header) for path, header in headers.items()}
    return Unit(Source(**source), headers, language, Options().changed(**options), preamble=preamble)


def read(name: str) -> bytes:
    if not os.path.exists(name):
        raise ArgumentError(f"there is no file {name}")
    return Path(name).read_bytes() if os.path.isfile(name) else b""
