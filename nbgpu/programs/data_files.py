"""The files that a program on an engine reads and writes. They go there before it runs, and come back afterwards."""

from __future__ import annotations

import filecmp
import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nbgpu.backends.remote.host import Session
from nbgpu.backends.remote.link import PIECE, Link
from nbgpu.backends.remote.parcels import portable
from nbgpu.frontends.unit import Unit

_LITERAL = re.compile(r'"([^"\\\n]{1,255})"')
_CONVERSION = re.compile(r"%\d*[lz]*[diusx]")


class Layout(NamedTuple):
    """By `portable` paths."""

    current: str
    folders: set[str]
    absolute: dict[str, str]
    """The absolute paths among the arguments, which are others on the engine."""


class Exchange:
    """For one run."""

    def __init__(self, link: Link, program: Sequence[Unit], args: Sequence[str]) -> None:
        self._link, self.number = link, next(link.numbers)
        given = [name for word in args for name in dict.fromkeys([word, word.partition("=")[2]]) if name]
        spelled = [name for name in _literals(program) if not os.path.isabs(name)]
        names = [name for name in (*given, *spelled) if os.path.isdir(os.path.dirname(os.path.abspath(name)))]
        wholes = [name for name in names if os.path.isdir(name) and (name in given or name.endswith("/"))]
        wholes = [name for name in wholes if not Path.cwd().is_relative_to(Path(name).resolve())]
        paths = [*names, *(path for name in wholes for path in map(str, Path(name).rglob("*")))]
        paths += [path for name in spelled for path in _matches(name)]
        self._sent = {os.path.abspath(path) for path in paths if os.path.isfile(path)}
        folders = [os.curdir, *(path if os.path.isdir(path) else os.path.dirname(path) for path in paths)]
        self._roots = {portable(root := Path(os.path.abspath(folder)).anchor): root for folder in folders}
        absolute = {name: portable(name) for name in names if os.path.isabs(name) and not name.startswith("/dev/")}
        self.layout = Layout(portable(os.curdir), set(map(portable, folders)), absolute)

    def send(self) -> None:
        self._link.call(_prepare, self.number, self.layout)
        for path in sorted(self._sent):
            with open(path, "rb") as file:
                starts = range(0, os.path.getsize(path) or 1, PIECE)
                self._link.copy(_append, (((self.number, portable(path)), file.read(PIECE)) for _ in starts))

    def fetch(self, written: dict[str, int]) -> None:
        """It never replaces a file that it has not seen, as the program may have meant to add to that."""
        for name, size in written.items():
            root, *parts = name.split("/")
            path = Path(self._roots[root], *parts)
            with tempfile.TemporaryDirectory(prefix="nbgpu-") as folder:
                with open(arrived := Path(folder, "file"), "wb") as file:
                    pieces = (((self.number, name, start), b"") for start in range(0, size, PIECE))
                    self._link.copy(_piece, pieces, file.write)
                if path.exists() and str(path) not in self._sent and not filecmp.cmp(path, arrived, shallow=False):
                    old, path = path, path.with_name(f"{path.name}.{self._link.name}")
                    print(
                        f"warning: {old} was not sent to {self._link.name}, so the program's is {path}", file=sys.stderr
                    )
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(arrived, path)

    def close(self) -> None:
        self._link.post(Session.release, self.number)


def _literals(program: Sequence[Unit]) -> Iterator[str]:
    for unit in program:
        texts = [source.text for source in (unit.source, *unit.headers.values())] + unit.options.split_macros()[1]
        yield from (name for text in texts for name in _LITERAL.findall(text))


def _matches(literal: str) -> list[str]:
    """The files that a format such as "frame%03d.pgm" can name."""
    pattern = "*".join(map(glob.escape, _CONVERSION.split(literal)))
    return glob.glob(pattern) if _CONVERSION.search(literal) and re.search(r"\.[A-Za-z]\w*$", pattern) else []


# These run on the engine.


def _prepare(session: Session, number: int, layout: Layout) -> None:
    session.held[number] = root = session.folder / f"run-{number}"
    for folder in layout.folders:
        (root / folder).mkdir(parents=True, exist_ok=True)


def _append(session: Session, number: int, name: str, piece: Any) -> bytes:
    path: Path = session.held[number] / name
    with path.open("ab") as file:
        file.write(piece)
    os.utime(path, (0, 0))
    return b""


def written_below(root: Path) -> dict[str, int]:
    """The size of each file that is new or has changed: those that were sent have no time."""
    files = ((path, path.stat()) for path in root.glob("*/**/*") if path.is_file())
    return {path.relative_to(root).as_posix(): status.st_size for path, status in files if status.st_mtime}


def _piece(session: Session, number: int, name: str, start: int, _: Any) -> bytes:
    path: Path = session.held[number] / name
    with path.open("rb") as file:
        file.seek(start)
        return file.read(PIECE)
