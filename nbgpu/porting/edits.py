"""Changes to a text, and where each line of the outcome came from."""

from __future__ import annotations

import bisect
import difflib
import functools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nbgpu.frontends.source import Source
from nbgpu.porting.result import Origin, PortedFile


class Edit(NamedTuple):
    """Puts `text` in place of the characters from `start` up to `end`. Where they are equal, it inserts."""

    start: int
    end: int
    text: str
    origins: tuple[Origin | None, ...] | None = None
    """Those of the lines of `text`, if it comes from elsewhere."""


def unchanged(source: Source) -> PortedFile:
    lines = range(source.first_line, source.first_line + source.text.count("\n") + 1)
    return PortedFile(source.text, tuple(Origin(source.name, line) for line in lines))


def aligned(source: Source, text: str) -> PortedFile:
    """A text that somebody else has made of the source, with the origins that its lines seem to have."""
    origins: list[Origin | None] = []
    rows = text.split("\n")
    for _, first, last, start, end in difflib.SequenceMatcher(None, source.text.split("\n"), rows).get_opcodes():
        lines = (first + step for step in range(end - start))
        origins += [Origin(source.name, source.first_line + line) if line < last else None for line in lines]
    return PortedFile(text, tuple(origins))


def added(text: str) -> PortedFile:
    """Lines of the port's own."""
    return PortedFile(text, (None,) * (text.count("\n") + 1))


def put(start: int, end: int, piece: PortedFile) -> Edit:
    return Edit(start, end, piece.text, piece.origins)


def joined(pieces: Iterable[PortedFile], separator: str = "") -> PortedFile:
    writer = _Writer()
    for number, piece in enumerate(pieces):
        if number:
            writer.write(*added(separator))
        writer.write(*piece)
    return writer.file()


def apply(file: PortedFile, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> PortedFile:
    """The text from `start` to `end` with the edits made. A line has the origin of its first visible character.

    Insertions at one place keep their order, and come before a replacement that starts there. An edit that starts
    inside a replacement is left out.
    """
    breaks, writer = line_breaks(file.text), _Writer()

    def origins(text: str, first: int, last: int) -> Sequence[Origin | None]:
        found = file.origins[bisect.bisect_left(breaks, first) : bisect.bisect_left(breaks, last) + 1]
        return found + found[-1:] * (text.count("\n") + 1 - len(found))

    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end > edit.start, -edit.end)):
        if edit.start >= start:
            writer.write(file.text[start : edit.start], origins("", start, edit.start))
            writer.write(edit.text, edit.origins or origins(edit.text, edit.start, edit.end))
            start = edit.end
    end = len(file.text) if end is None else end
    writer.write(file.text[start:end], origins("", start, max(start, end)))
    return writer.file()


@functools.lru_cache(maxsize=4)
def line_breaks(text: str) -> list[int]:
    return [match.start() for match in re.finditer("\n", text)]


class _Writer:
    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._origins: list[Origin | None] = [None]
        self._is_blank = True

    def write(self, text: str, origins: Sequence[Origin | None]) -> None:
        self._pieces.append(text)
        if self._is_blank:
            self._origins[-1] = origins[0]
        if count := text.count("\n"):
            self._origins += origins[1 : count + 1]
        self._is_blank = (self._is_blank or count > 0) and not text[text.rfind("\n") + 1 :].strip()

    def file(self) -> PortedFile:
        return PortedFile("".join(self._pieces), tuple(self._origins))


def reindented(piece: PortedFile, old: str, new: str) -> PortedFile:
    """Each line but the first has the indentation `new` in place of `old`."""
    return piece._replace(text=re.sub(rf"\n{old}(?=[^\n])", "\n" + new, piece.text))


def whole_lines(text: str, start: int, end: int) -> tuple[int, int]:
    """The stretch to delete: with its indentation and line break if nothing else is on its lines."""
    left = text.rfind("\n", 0, start) + 1
    right = text.find("\n", end) + 1 or len(text)
    return (start, end) if text[left:start].strip() or text[end:right].strip() else (left, right)


def indentation(text: str, offset: int) -> str:
    """That of the line which holds `offset`."""
    row = text[text.rfind("\n", 0, offset) + 1 : offset]
    return row[: len(row) - len(row.lstrip())]
