"""CUDA C++ that another library is given as a Python string, on the lines that it has in the user's cell or file."""

from __future__ import annotations

import collections
import dataclasses
import linecache
import os
import shlex
import sys
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path

from nbgpu.api import adapters
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.programs import nvcc_flags

INCLUDE = Path(__file__).parent / "include"
"""The headers that CuPy and PyCUDA bring, and the frames of their generated kernels."""

_SHORTEST_ROW = 3


def locate(text: str) -> Source:
    """A string that was formatted or put together is found too, if half of its lines stand somewhere as they are."""
    source = Source.from_text(text)
    rows = [(number, row.strip()) for number, row in enumerate(text.split("\n")) if len(row.strip()) >= _SHORTEST_ROW]
    for file, running in _python_texts():
        lines = linecache.getlines(file)
        starts = collections.Counter(
            line - number + 1 for line, written in enumerate(lines) for number, row in rows if row in written
        )
        start = max(starts, key=lambda start: (starts[start], start <= running, -abs(running - start)), default=0)
        if start > 0 and 2 * starts[start] >= len(rows):
            return dataclasses.replace(source, first_line=start, name=file if os.path.isfile(file) else None)
    return source


def _python_texts() -> Iterator[tuple[str, int]]:
    """The files that are running, with their lines, down to the cell or script; then the cells, the latest first;
    then the modules beside the notebook or the script.
    """
    for frame, line in traceback.walk_stack(sys._getframe()):
        if not frame.f_globals.get("__name__", "").startswith("nbgpu"):
            yield frame.f_code.co_filename, line
        if frame.f_code.co_name == "<module>":
            break
    for file, entry in reversed(list(linecache.cache.items())):
        if len(entry) > 1 and entry[1] is None:  # It has no time on a disk.
            yield file, sys.maxsize
    for module in list(sys.modules.values()):
        file = str(getattr(module, "__dict__", {}).get("__file__"))
        if file.endswith(".py") and os.path.dirname(file) in (os.getcwd(), sys.path[0]):
            yield file, sys.maxsize


def options_from(flags: Iterable[str] | None, include_dirs: Iterable[str] | None = None) -> Options:
    """`flags` are nvcc's or NVRTC's. Those that have no effect here are passed over, as a library's user expects."""
    words = [word for flag in flags or () for word in (shlex.split(flag) if flag.startswith("--") else [flag])]
    given, usual = nvcc_flags.read(words).options, adapters.options()
    return usual.changed(
        include_dirs=[*given.include_dirs, *(include_dirs or ()), *usual.include_dirs, INCLUDE],
        flags=[*given.flags, *usual.flags],
        fast_math=given.fast_math or usual.fast_math,
        fma=given.fma and usual.fma,
    )
