"""What the compiler, the engine and the porter have to say about a line of source, as data and as text."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass, field
from typing import Any, Literal

Index3 = tuple[int, int, int]
Severity = Literal["error", "warning", "note"]
NoteLevel = Literal["info", "warning", "manual"]
FindingKind = Literal[
    # Of kernels.
    "out-of-bounds", "assert", "crash", "barrier-divergence", "race", "uninitialized", "misaligned", "warp-mask",
    "row-overrun", "restrict", "address-space", "async-copy", "image",
    # Of work on streams.
    "unsynchronized",
    # Of whole programs.
    "call", "copy", "launch", "host-pointer", "device-pointer", "use-after-free",
]  # fmt: skip

_WIDEST_LINE = 160
_TAB = "    "


@dataclass(frozen=True)
class Span:
    """A stretch of one line. Lines and columns count characters from 1, as an editor does."""

    line: int
    column: int = 1
    length: int = 1
    text: str = ""
    """The whole line."""
    file: str | None = None
    """None for a cell or a string."""

    def __str__(self) -> str:
        return f"line {self.line}" + (f" of {self.file}" if self.file else "")

    @property
    def marked(self) -> str:
        return self.text[self.column - 1 :][: self.length]

    def render(self, label: str = "", digits: int = 0) -> str:
        """The line under its number, with carets below the stretch."""
        start = self.column - 1
        before, marked = self.text[:start], self.marked
        after = self.text[start + self.length :]
        if len(self.text) > _WIDEST_LINE:
            third = _WIDEST_LINE // 3
            before = before if len(before) <= third else "..." + before[-third:]
            rest = marked[third:] + after
            marked, after = marked[:third], rest if len(rest) <= third else rest[:third] + "..."
        number = str(self.line).rjust(digits)
        gutter = " " * (len(number) + 2)
        rows = [f"{gutter[1:]}--> {self.file}"] if self.file else []
        rows.append(f"  {number} | {(before + marked + after).replace(chr(9), _TAB)}".rstrip())
        rows.append(f"{gutter} | {' ' * _width(before)}{'^' * max(1, _width(marked))} {label}".rstrip())
        return "\n".join(rows)


def _width(text: str) -> int:
    """Cells that `text` takes in a fixed-width font."""
    return sum(
        0 if unicodedata.combining(char) else 2 if unicodedata.east_asian_width(char) in "WF" else 1
        for char in text.replace("\t", _TAB)
    )


class _Located:
    span: Span | None

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def column(self) -> int | None:
        return self.span.column if self.span else None

    @property
    def file(self) -> str | None:
        return self.span.file if self.span else None


@dataclass(frozen=True)
class Diagnostic(_Located):
    """An error or a warning from compiling."""

    message: str
    span: Span | None = None
    severity: Severity = "error"
    help: str = ""
    notes: tuple[str, ...] = ()
    code: str = ""
    """A stable name, where a program may need to tell this one from the rest."""

    def __str__(self) -> str:
        body = [self.span.render()] if self.span else []
        body += [f"  note: {note}" for note in self.notes]
        return paragraphs(self.message, "\n".join(body), self.help and f"help: {self.help}")


@dataclass(frozen=True)
class Finding(_Located):
    """Something that a kernel did wrong while it ran."""

    kind: FindingKind
    headline: str
    span: Span | None = None
    detail: str = ""
    severity: Severity = "error"
    block: Index3 | None = None
    thread: Index3 | None = None
    threads: int = 1
    """How many threads did the same."""
    counted_all: bool = True
    """False when the launch was cut short, so that `threads` is a lower bound."""
    array: str | None = None
    index: int | None = None
    size: int | None = None
    other_line: int | None = None
    help: str = ""
    notes: tuple[str, ...] = ()
    other_span: Span | None = None
    """With the three below, the other side of a race."""
    other_detail: str = ""
    other_block: Index3 | None = None
    other_thread: Index3 | None = None
    address: int | None = None
    """Of an access through a pointer that belongs to no array."""
    variables: dict[str, Any] = field(default_factory=dict, compare=False)
    """Those of `thread` at that moment, by their names. docs/tracing.md says when some are missing."""
    _values: str = field(default="", repr=False, compare=False)
    """Those of them that the line uses, in words."""
    _is_of_child: bool = field(default=False, repr=False, compare=False)
    """Its kernel was launched by another."""

    @property
    def message(self) -> str:
        detail = f"{self.other_detail} at {self.other_span}, and {self.detail}" if self.other_span else self.detail
        return f"{self.headline}: {detail}" if detail else self.headline

    @property
    def row(self) -> dict[str, object]:
        """For the `.rows` of a result."""
        names = "kind", "severity", "message", "file", "line", "other_line", "array", "index", "block", "thread", "help"
        return {name: getattr(self, name) for name in names}

    @property
    def _values_row(self) -> str:
        """With two threads in the message, it says whose they are."""
        return self._values and f"thread {self.thread} has " * bool(self.other_span) + self._values

    @property
    def evidence(self) -> str:
        """The marked lines, and the threads."""
        body = [self.span.render(self.detail) if self.span else self.detail and f"  {self.detail}"]
        if self.span and self.other_span:
            digits = len(str(max(self.span.line, self.other_span.line)))
            body = [self.other_span.render(self.other_detail, digits), self.span.render(self.detail, digits)]
            if self.span.line == self.other_span.line and self.span.text == self.other_span.text:
                body[1] = body[1].rpartition("\n")[2]
        body += [f"  {note}" for note in (self._values_row, *self.notes) if note]
        if self.block is not None:
            where = f"in block {self.block}, thread {self.thread}"
            count = f"{self.threads} threads in all" if self.counted_all else f"at least {self.threads} threads"
            body.append(f"  first {where}; {count}" if self.threads > 1 else f"  {where}")
        return "\n".join(filter(None, body))

    def __str__(self) -> str:
        return paragraphs(self.headline, self.evidence, self.help and f"help: {self.help}")


@dataclass(frozen=True)
class Note(_Located):
    """What a port has to say about a line of the original."""

    level: NoteLevel
    """`info` is a safe change, `warning` builds but may behave differently, and `manual` was not translated."""
    code: str
    """A stable name, such as `warp-size`."""
    message: str
    span: Span | None = None
    help: str = ""
    host: bool = False
    """It is about host code, so the kernels can run in spite of it."""

    @property
    def row(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("level", "code", "message", "file", "line", "help")}

    def __str__(self) -> str:
        headline = f"{self.level} [{self.code}]: {self.message}"
        return paragraphs(headline, self.span.render() if self.span else "", self.help and f"help: {self.help}")


def unravel(number: int, shape: Index3) -> Index3:
    """A block's or a thread's index, from its number."""
    return number % shape[0], number // shape[0] % shape[1], number // shape[0] // shape[1]


def ravel(index: Index3, shape: Index3) -> int:
    return index[0] + shape[0] * (index[1] + shape[1] * index[2])


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def format_bytes(count: int) -> str:
    for unit, size in (("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= size:
            return f"{count / size:.1f}".removesuffix(".0") + f" {unit}"
    return plural(count, "byte")
