"""Source text as people paste and save it, made fit for the compiler with every line in its place."""

from __future__ import annotations

import functools
import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from nbgpu.diagnostics import Diagnostic, Span, format_bytes
from nbgpu.errors import ArgumentError, CompileError
from nbgpu.frontends.cxx.lexer import NOT_CODE, blank

SIZE_LIMIT = 2 << 20

_TYPOGRAPHY = (
    rf"{NOT_CODE}"
    r"""| (?P<string>[\u201c-\u201e\u2033](?:\\.|[^"\\\n\u201c-\u201e\u2033])*["\u201c-\u201e\u2033])
        | (?P<character>[\u2018\u2019\u2032](?:\\.|[^\\\n]){1,4}?['\u2018\u2019\u2032])
        | (?P<other>[^\x00-\x7f])"""
)
_LAUNCH = re.compile(r"(?<![<\s])\s*(<[ \t]*<[ \t]*<)(?!<)[^;]{1,2000}?(>[ \t]*>[ \t]*>)(?=\s*\()")
_MINUS_SIGNS = "\u2010\u2011\u2212\uff0d"
DASHES = "\u2012\u2013\u2014\u2015"


@dataclass(frozen=True)
class Source:
    """A cell, a string or a file."""

    original: str
    folder: str
    """Where `#include "..."` looks first."""
    name: str | None = None
    first_line: int = 1
    """The number that the editor shows beside the first line: 2 in a cell, below the magic."""

    @classmethod
    def from_text(cls, text: str, first_line: int = 1) -> Source:
        _check_size(len(text), "the source")
        try:
            folder = os.getcwd()
        except OSError:  # It has been deleted, which matters only to a source with local headers.
            folder = os.path.abspath(os.sep)
        return cls(text, folder, first_line=first_line)

    @classmethod
    def from_file(cls, file: str | os.PathLike[str]) -> Source:
        path = Path(file).expanduser()
        try:
            if path.exists() and not path.is_file():
                raise OSError(0, "it is not a file")
            _check_size(path.stat().st_size, str(path))
            content = path.read_bytes()
        except OSError as error:
            hint = "" if path.is_absolute() else f"a relative path starts from {os.getcwd()}"
            raise CompileError(Diagnostic(f"cannot read {path}: {error.strerror}", help=hint)) from None
        return cls(decode(content), str(path.absolute().parent), str(path))

    @functools.cached_property
    def text(self) -> str:
        """What the compiler is given."""
        text = self.original.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
        if "\0" in text:
            message = f"{self.name or 'the source'} is not text: it holds NUL characters"
            raise CompileError(Diagnostic(message, help="save the kernel as plain text, in UTF-8"))
        if not text.isascii():
            text = text.encode(errors="replace").decode()  # Lone surrogates cannot be written out.
            text = re.sub(_TYPOGRAPHY, _plain, text, flags=re.VERBOSE | re.DOTALL)
        return _join_chevrons(text)

    @functools.cached_property
    def code(self) -> str:
        """`text` with comments and literals blanked out."""
        return blank(self.text)

    @functools.cached_property
    def _lines(self) -> list[str]:
        return self.text.rstrip().split("\n")

    def span(self, line: int, byte_column: int = 1, byte_end: int | None = None) -> Span:
        """The place that clang means, which counts columns in bytes. The default end is the token's."""
        last = self.first_line + len(self._lines) - 1
        # clang misses a closing brace in the blank lines at the end. Any later line comes from a `#line`.
        if self.text and last < line <= self.first_line + self.text.count("\n") + 1:
            line, byte_column, byte_end = last, len(self._lines[-1].encode()) + 1, None
        index = line - self.first_line
        text = self._lines[index] if 0 <= index < len(self._lines) else ""

        def characters(column: int) -> int:
            return len(text.encode()[: max(column - 1, 0)].decode(errors="ignore"))

        start = characters(byte_column)
        word = re.match(r"\w+", text[start:])
        length = characters(byte_end) - start if byte_end else word.end() if word else 1
        return Span(line, start + 1, max(length, 1), text, self.name)

    def span_at(self, text: str, offset: int, length: int) -> Span:
        start, end = text.rfind("\n", 0, offset) + 1, text.find("\n", offset)
        line = self.first_line + text.count("\n", 0, offset)
        return Span(line, offset - start + 1, length, text[start : end if end >= 0 else None], self.name)


def _plain(match: re.Match[str]) -> str:
    """What was typed, before a web page or a word processor prettified it."""
    found = match.group()
    if match["string"] or match["character"]:
        quote = '"' if match["string"] else "'"
        return quote + found[1:-1] + quote
    if not match["other"]:
        return found
    category = unicodedata.category(found)
    if category == "Cf":  # Zero-width spaces and joiners, soft hyphens, byte-order marks.
        return ""
    if category.startswith("Z") or found == "\x85":
        return " "
    # A dash that touches its operand may have been `-` or `--`, and a wrong guess would compile.
    around = match.string[max(match.start() - 1, 0) : match.end() + 1].replace(found, "")
    return "-" if found in _MINUS_SIGNS or (found in DASHES and len(around) == 2 and around.isspace()) else found


def decode(content: bytes) -> str:
    """Unicode in any of its encodings, with or without a mark; or else Windows' old Western one."""
    if not content:  # Of which UnicodeDammit would log that it could not be decoded.
        return ""
    import json

    from bs4 import UnicodeDammit

    return UnicodeDammit(content, [json.detect_encoding(content), "cp1252", "latin-1"]).unicode_markup or ""


def _join_chevrons(text: str) -> str:
    """Mend `k << <g, b >> > (x)`, which is how Visual Studio formats a launch."""
    if not re.search(r"<[ \t]+<|>[ \t]+>", text):
        return text
    code = blank(text)
    for match in _LAUNCH.finditer(code):
        if code.endswith("operator", 0, match.start()):
            continue
        for group, chevrons in ((1, "<<<"), (2, ">>>")):
            start, end = match.span(group)
            text = text[:start] + chevrons.ljust(end - start) + text[end:]
    return text


def _check_size(size: int, what: str) -> None:
    if size > SIZE_LIMIT:
        raise CompileError(
            Diagnostic(
                f"{what} is too large: {format_bytes(size)}, and the limit is {format_bytes(SIZE_LIMIT)}",
                help="pass large tables to the kernel as arrays",
            )
        )


def source_of(source: str | bytes | os.PathLike[str], function: str) -> Source:
    if isinstance(source, os.PathLike):
        return Source.from_file(source)
    if not isinstance(source, str | bytes):
        raise ArgumentError(f"`{function}` wants source text or a path, but got a {type(source).__name__}")
    if isinstance(source, str) and "\n" not in source and os.path.isfile(source):
        raise ArgumentError(f"{source!r} is a file's name, and a string is source text", "pass a `pathlib.Path`")
    return Source.from_text(source if isinstance(source, str) else decode(source))
