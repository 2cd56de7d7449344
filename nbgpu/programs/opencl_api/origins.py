"""Where a kernel's text came from, so that a message names the line that the user can edit."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from nbgpu.frontends.source import SIZE_LIMIT, Source, decode
from nbgpu.programs.opencl_api.host import Host

_LITERAL = re.compile(r'"([^"\\\n]{1,255})"')
_IGNORED = re.compile(r'\\[nt]|[\s"\\]')


def source_of(content: bytes, host: Host) -> Source:
    """A file of the same text; or its place in the host's source; or else the call that brought it."""
    state, folder, text = host.state, host.folder, decode(content)
    sources = state.executable.sources.values()
    for name in _file_names(sources, folder, state.child.pid):
        path = Path(folder, name)
        with contextlib.suppress(OSError):
            if path.is_file() and path.stat().st_size <= SIZE_LIMIT and path.read_bytes().rstrip() == content.rstrip():
                return Source(text, folder, name)
    for source in sources:
        if line := _line_in(source, text):
            return Source(text, folder, source.name, line)
    return Source(text, folder, f"the source given at {state.place(state.request.site)}")


def _file_names(sources: Iterable[Source], folder: str, pid: int) -> Iterator[str]:
    for source in sources:
        yield from _LITERAL.findall(source.text)
    yield from map(os.fsdecode, Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0"))
    yield from sorted(path.name for path in Path(folder).glob("*.cl"))


def _line_in(source: Source, text: str) -> int | None:
    """That of its first line, if it has each of its lines on one of the source's, as a literal."""
    wanted, rows = ([_IGNORED.sub("", row) for row in each.rstrip().split("\n")] for each in (text, source.text))
    for start in range(len(rows) - len(wanted) + 1):
        if any(wanted) and all(row in rows[start + index] for index, row in enumerate(wanted)):
            return source.first_line + start
    return None
