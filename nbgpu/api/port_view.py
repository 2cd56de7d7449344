"""A port beside its original: two columns in a notebook, and a diff in a terminal."""

from __future__ import annotations

import bisect
import collections
import difflib
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nbgpu.diagnostics import Note, plural
from nbgpu.display.markup import (
    FAILED,
    FINE,
    WARNED,
    Html,
    bold,
    card,
    flush_left,
    headline,
    join,
    prose,
    source_line,
    tag,
)
from nbgpu.display.tables import table_row
from nbgpu.frontends.languages import TITLES
from nbgpu.frontends.unit import Unit
from nbgpu.porting.result import PortedFile

_ROWS_SHOWN_WHOLE = 120
_CONTEXT = 3
_LEVELS = ("manual", "warning", "info")
# Translucent, so that they read on a light page and on a dark one. An untrusted notebook keeps inline styles.
_TINTS = {"old": "rgba(229,83,75,", "new": "rgba(46,160,67,"}
_COLOURS = {"manual": FAILED, "warning": WARNED, "info": "#4d8fd6"}
_CELL = "padding:0 8px;text-align:left;vertical-align:top;border:none"
_NUMBER = (
    "padding:0 4px;text-align:right;vertical-align:top;border:none;font-family:monospace;line-height:1.45;opacity:0.5"
)
_ANSI = {"-": "31", "+": "32", "manual": "1;31", "warning": "1;33", "info": "36", "gap": "2"}


class PortDiff(NamedTuple):
    original: Unit
    lang: str
    ported: PortedFile
    notes: list[Note]
    headers: list[str]
    """The names of those that change too."""


class DiffRow(NamedTuple):
    old: tuple[int, str] | None
    """A line of the original, with its number."""
    new: tuple[int, str] | None
    notes: list[Note]

    @property
    def is_changed(self) -> bool:
        return not (self.old and self.new and self.old[1] == self.new[1])


def rows(port: PortDiff) -> tuple[list[DiffRow], list[Note]]:
    """Each line beside the one that it became, and the notes that are on no line of the source."""
    source, ported = port.original.source, port.ported
    old = dict(enumerate(source.text.rstrip().split("\n"), source.first_line))
    new = list(enumerate(ported.text.rstrip().split("\n"), 1))
    origins = [
        origin.line if origin and origin.file == source.name and origin.line in old else None
        for origin in ported.origins
    ]
    notes: dict[int | None, list[Note]] = collections.defaultdict(list)
    elsewhere: list[Note] = []
    told = set()
    for note in sorted(port.notes, key=lambda note: (note.line or 0, _LEVELS.index(note.level))):
        if note.level != "info" or note.message not in told:
            told.add(note.message)
            (notes[note.line] if note.file == source.name and note.line in old else elsewhere).append(note)
    found, line, index = [], source.first_line, 0
    for next_index, next_line in [*_in_order(origins[: len(new)]), (len(new), source.first_line + len(old))]:
        found += [DiffRow((number, old[number]), None, notes[number]) for number in range(line, next_line)]
        found += [DiffRow(None, line, []) for line in new[index:next_index]]
        if next_index < len(new):
            found.append(DiffRow((next_line, old[next_line]), new[next_index], notes[next_line]))
        line, index = next_line + 1, next_index + 1
    return found, elsewhere


def _in_order(origins: list[int | None]) -> list[tuple[int, int]]:
    """The most lines that can stand beside their origins with none out of order. Of equals, the first."""
    ends: list[int] = []
    chains: list[tuple[int, int]] = []
    earlier: dict[tuple[int, int], tuple[int, int] | None] = {}
    for index, line in enumerate(origins):
        if line is not None and ends[(length := bisect.bisect_left(ends, line)) : length + 1] != [line]:
            earlier[index, line] = chains[length - 1] if length else None
            ends[length : length + 1], chains[length : length + 1] = [line], [(index, line)]
    found, pair = [], chains[-1] if chains else None
    while pair:
        found.append(pair)
        pair = earlier[pair]
    return found[::-1]


def _folded(found: list[DiffRow]) -> Iterator[DiffRow | str]:
    """In a long source, the middle of a stretch that is all unchanged, or all left out, is only counted."""

    def kind(row: DiffRow) -> str:
        return "" if row.notes else "unchanged" if not row.is_changed else "left out" if row.new is None else ""

    for name, group in itertools.groupby(found, kind):
        stretch = list(group)
        if name and len(found) > _ROWS_SHOWN_WHOLE and len(stretch) > 3 * _CONTEXT:
            yield from stretch[:_CONTEXT]
            yield f"{len(stretch) - 2 * _CONTEXT} lines {name}"
            yield from stretch[-_CONTEXT:]
        else:
            yield from stretch


def summary(notes: Iterable[Note]) -> str:
    counts = collections.Counter(note.level for note in notes)
    facts = [f"{plural(counts['manual'], 'place')} to port by hand" if counts["manual"] else "all translated"]
    facts += [plural(counts["warning"], "warning")] if counts["warning"] else []
    return ", ".join(facts)


def _summary(port: PortDiff) -> str:
    return ", ".join([summary(port.notes), *(f"{name} changes too" for name in port.headers)])


def edge(notes: Iterable[Note]) -> str:
    levels = {note.level for note in notes}
    return next((_COLOURS[level] for level in _LEVELS[:2] if level in levels), FINE)


def title(port: PortDiff) -> str:
    return f"{TITLES[port.original.language]} to {TITLES[port.lang]}"


def said(note: Note, with_place: bool = False) -> str:
    place = f"{note.span}: " if with_place and note.span else ""
    return place + note.message + (f"; {note.help}" if note.help else "")


def text(port: PortDiff, coloured: bool = False) -> str:
    def painted(kind: str, line: str) -> str:
        return f"\x1b[{_ANSI[kind]}m{line}\x1b[0m" if coloured else line

    found, elsewhere = rows(port)
    width = len(str(max((row.old[0] for row in found if row.old), default=0)))
    lines = [f"{title(port)}: {_summary(port)}", ""]
    for row in _folded(found):
        if isinstance(row, str):
            lines.append(painted("gap", f"{'':{width}}   ... {row}"))
            continue
        if row.old:
            line = f"{row.old[0]:{width}} {'-' if row.is_changed else ' '} {row.old[1]}".rstrip()
            lines.append(painted("-", line) if row.is_changed else line)
        if row.new and row.is_changed:
            lines.append(painted("+", f"{'':{width}} + {row.new[1]}".rstrip()))
        lines += [painted(note.level, f"{'':{width}} = {note.level} [{note.code}]: {said(note)}") for note in row.notes]
    others = [
        painted(note.level, f"{note.level} [{note.code}]: {said(note, True)}")
        for note in elsewhere
        if note.level != "info"
    ]
    return "\n".join([*lines, *([""] if others else []), *others])


def _marked(old: str, new: str) -> list[Html]:
    """Both lines, with the words that differ tinted."""
    words = [re.findall(r"\w+|\s+|.", line) for line in (old, new)]
    sides = [Html(), Html()]
    for change, *bounds in difflib.SequenceMatcher(None, words[0], words[1], autojunk=False).get_opcodes():
        for side, tint in enumerate(_TINTS.values()):
            part = "".join(words[side][bounds[2 * side] : bounds[2 * side + 1]])
            sides[side] += tag("span", part, style=f"background:{tint}0.3)") if change != "equal" and part else part
    return sides


def _line(row: DiffRow) -> Html:
    texts = [join(side[1:] if side else ()) for side in row[:2]]
    if row.old and row.new and row.is_changed:
        texts = _marked(row.old[1], row.new[1])
    cells = []
    for side, content, tint in zip(row[:2], texts, _TINTS.values(), strict=True):
        shade = f";background:{tint}0.1)" if side and row.is_changed else ""
        cells.append(tag("td", side[0] if side else "", style=_NUMBER + shade))
        cells.append(tag("td", source_line(content), style=_CELL + shade))
    return table_row(*cells)


def _across(content: str, style: str = "") -> Html:
    return table_row(tag("td", style=_CELL), tag("td", flush_left(content), colspan=3, style=_CELL + style))


def _note(note: Note, with_place: bool = False) -> Html:
    colour, faint = _COLOURS[note.level], ";opacity:0.75" * (note.level == "info")
    label = "" if note.level == "info" else bold(note.level, colour) + " "
    style = f"border-left:3px solid {colour};padding:0 8px;margin:1px 0{faint}"
    return _across(tag("div", label, prose(said(note, with_place)), style=style))


def html(port: PortDiff) -> Html:
    found, elsewhere = rows(port)
    gutter = tag("td", style=f"{_CELL};width:2.5em")
    names = (flush_left(bold(TITLES[lang])) for lang in (port.original.language, port.lang))
    body = [table_row(*(gutter + tag("td", name, style=_CELL) for name in names))]
    for row in _folded(found):
        body += [_across(f"⋯ {row}", ";opacity:0.6")] if isinstance(row, str) else [_line(row), *map(_note, row.notes)]
    body += [_note(note, with_place=True) for note in elsewhere if note.level != "info"]
    table = tag("table", *body, style="width:100%;table-layout:fixed;border-collapse:collapse;margin:6px 0 0")
    return card(edge(port.notes), headline(title(port), _summary(port)), table)
