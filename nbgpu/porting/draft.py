"""A port in the making: a text that passes edit in turn, and notes that point back to the original."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterable

from nbgpu.diagnostics import Diagnostic, Note, NoteLevel, Span
from nbgpu.frontends import includes, opencl_versions
from nbgpu.frontends.cxx.lexer import Tokens
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.frontends.vendor import standard
from nbgpu.porting import edits, syntax
from nbgpu.porting.edits import Edit
from nbgpu.porting.result import Origin, PortedFile


class Draft:
    def __init__(self, unit: Unit, file: PortedFile) -> None:
        self.unit, self.file = unit, file
        self.preamble = ""
        """What clang reads ahead of the text."""
        self.instance = unit.instance
        self.version: tuple[str, ...] = ()
        """For a port to OpenCL C, the flag that names its version."""
        self.written_out: set[str] = set()
        """Macros of which some uses were."""
        self._notes: dict[object, Note] = {}
        self._tokens: Tokens | None = None
        self._tree: syntax.Tree | None = None

    @property
    def text(self) -> str:
        return self.file.text

    @property
    def tokens(self) -> Tokens:
        self._tokens = self._tokens or Tokens(self.text)
        return self._tokens

    @property
    def is_for_opencl_2(self) -> bool:
        """Or for 3.0. These have sub-groups, and a pointer with no address space is generic there."""
        return opencl_versions.chosen(self.version) >= 200

    def tree(self) -> syntax.Tree:
        """Of the text as it is now, read as the original's language."""
        self._tree = self._tree or syntax.parse(self.as_unit(self.unit.language))
        return self._tree

    def as_unit(self, language: str) -> Unit:
        is_original = language == self.unit.language
        flags = [flag for flag in self.unit.options.flags if is_original and re.match(r"-(cl-)?std=", flag)]
        flags += self.version if language == "opencl" else ()
        options = self.unit.options.changed(defines={}, include_dirs=(), flags=flags)
        source = Source(self.text, self.unit.source.folder)
        return Unit(source, {}, language, options, *((self.instance, self.preamble) if is_original else ()))

    def edit(self, changes: Iterable[Edit]) -> None:
        self.become(edits.apply(self.file, changes))

    def become(self, file: PortedFile) -> None:
        if file.text != self.text:
            self._tokens = self._tree = None
        self.file = file

    def origin(self, offset: int) -> Origin | None:
        return self.file.origins[bisect.bisect_left(edits.line_breaks(self.text), offset)]

    @property
    def notes(self) -> tuple[Note, ...]:
        return tuple(sorted(self._notes.values(), key=lambda note: (note.file or "", note.line or 0)))

    @property
    def has_failed(self) -> bool:
        return any(note.level == "manual" and not note.host for note in self._notes.values())

    def note(self, level: NoteLevel, code: str, message: str, offset: int, help: str = "", host: bool = False) -> None:
        """About the word at `offset`. There is no note on the port's own lines, unless it is a manual one."""
        origin = self.origin(offset) if offset >= 0 else None
        if origin or level == "manual" or offset < 0:
            word = re.compile(r"\w+|\S").match(self.text, max(offset, 0))
            span = original_span(self.unit, origin, word[0] if word else "")
            self._notes.setdefault((origin, code, message), Note(level, code, message, span, help, host))

    def note_line(self, level: NoteLevel, code: str, message: str, line: int, help: str = "") -> None:
        """About a line of the source that the text no longer has."""
        origin = Origin(self.unit.source.name, line)
        self._notes[origin, code, message] = Note(level, code, message, original_span(self.unit, origin), help, True)

    def note_span(self, level: NoteLevel, code: str, message: str, span: Span | None, help: str) -> None:
        """About a place in the original."""
        self._notes[span, code, message] = Note(level, code, message, span, help)

    def info(self, code: str, message: str, offset: int) -> None:
        self.note("info", code, message, offset)

    def warn(self, code: str, message: str, offset: int, help: str = "") -> None:
        self.note("warning", code, message, offset, help)

    def manual(self, code: str, message: str, offset: int, help: str = "") -> None:
        self.note("manual", code, message, offset, help)

    def offset(self, error: Diagnostic) -> int:
        """Where in the text an error of clang's is; negative if it is elsewhere."""
        breaks = [-1, *edits.line_breaks(self.text)]
        is_here = error.span and not error.file and 0 < error.span.line <= len(breaks)
        return min(breaks[error.span.line - 1] + error.span.column, len(self.text)) if error.span and is_here else -1


def original_span(unit: Unit, origin: Origin | None, word: str = "") -> Span | None:
    """`word` on that line of the original, or else all of the line."""
    source = next(
        (source for source in (unit.source, *unit.headers.values()) if origin and source.name == origin.file), None
    )
    if origin is None or source is None:
        return None
    text = source.span(origin.line).text
    found = re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text) if word else None
    start, end = found.span() if found else (len(text) - len(text.lstrip()), len(text.rstrip()))
    return Span(origin.line, start + 1, max(end - start, 1), text, origin.file)


def with_macros(unit: Unit, file: PortedFile) -> PortedFile:
    """With the options' macros written in, so that the port stands alone."""
    _, definitions = unit.options.split_macros()
    rows = "".join(f"#define {definition}\n" for definition in definitions)
    return edits.joined([edits.added(rows + "\n"), file]) if rows else file


def is_ours(header: str, language: str) -> bool:
    """Whether our clang has the header, and reads it fast."""
    if standard.is_standard(header):
        return header in ("float.h", "cfloat", "stddef.h", "stdbool.h") and language != "opencl"
    return (includes.INCLUDE / language / header).is_file()


def start(tokens: Tokens) -> int:
    """After an opening comment that stands apart, such as a licence."""
    gap = tokens.text.rfind("\n\n", 0, tokens[0].start)
    return gap + 2 if gap >= 0 and not any(token.start < gap < token.end for token in tokens.comments) else 0


def top(tokens: Tokens) -> int:
    """Where helpers go: after the `#include`s and pragmas at the start."""
    text, position, index, depth = tokens.text, start(tokens), 0, 0
    waiting = False
    while directive := tokens.directive_at(tokens[index].start):
        depth += directive.name.startswith("if") - (directive.name == "endif")
        waiting |= directive.name == "include" or any(token.text in ("OPENCL", "once") for token in directive.tokens)
        if waiting and not depth:
            position, waiting = min(directive.end + 1, len(text)), False
        index = tokens.index(directive.end)
    return position


def insert_at_top(draft: Draft, text: str) -> None:
    if text:
        position = top(draft.tokens)
        before = "\n" * (position > 0 and not draft.text.endswith("\n\n", 0, position))
        after = "\n" * (not draft.text.startswith("\n", position))
        draft.edit([edits.put(position, position, edits.added(f"{before}{text}\n{after}"))])
