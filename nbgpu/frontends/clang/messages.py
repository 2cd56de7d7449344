"""Turns clang's log into diagnostics that stand on the user's own lines."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import cast

from nbgpu.diagnostics import Diagnostic, Severity, Span
from nbgpu.frontends.clang import advice
from nbgpu.frontends.source import Source

_MESSAGE = re.compile(
    r"(?:(?P<file>.+?):(?P<line>\d+):(?P<column>\d+):(?P<ranges>(?:\{[\d:-]+\})*):? |[\w.]+: )?"
    r"(?P<severity>fatal error|error|warning|note): (?P<text>.*)"
)
_INCLUDED_FROM = re.compile(r"In file included from (.+):(\d+):")
_UNSHOWN = "of a library"
"""A warning from inside Thrust or CUB. Its notes go with it."""
_MOST_ERRORS = 5
_MOST_WARNINGS = 20
_MOST_NOTES = 3
_LONGEST_TEXT = 500


@dataclass
class _Entry:
    severity: str
    text: str
    span: Span | None
    included_at: Span | None
    notes: list[tuple[str, Span | None]] = field(default_factory=list)


def read_log(log: str, find: Callable[[str], Source | None], language: str) -> list[Diagnostic]:
    files = {match["file"] for row in log.splitlines() if (match := _MESSAGE.fullmatch(row)) and match["file"]}
    source = "\n".join(found.text for found in map(find, files) if found)
    return list(dict.fromkeys(advice.improve(diagnostic, language, source) for diagnostic in as_logged(log, find)))


def as_logged(log: str, find: Callable[[str], Source | None]) -> list[Diagnostic]:
    """`find` gives the user's file of that name, or None for one of a library."""
    entries: list[_Entry] = []
    included_at = None
    for row in log.splitlines():
        if including := _INCLUDED_FROM.fullmatch(row):
            source = find(including[1])
            included_at = source.span(int(including[2])) if source else included_at
        elif (match := _MESSAGE.fullmatch(row)) and "too many errors" not in row:
            text, span = _tidy(match["text"]), _span(match, find)
            if match["severity"] == "warning" and span is None and "cuda_cccl" in (match["file"] or ""):
                entries.append(_Entry(_UNSHOWN, text, span, included_at))
            elif match["severity"] != "note":
                entries.append(_Entry(match["severity"].removeprefix("fatal "), text, span, included_at))
            elif entries:
                entries[-1].notes.append((text, span))
    return list(dict.fromkeys(_diagnostic(entry) for entry in entries if entry.severity != _UNSHOWN))


def summarize(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """The few that are worth reading."""
    errors = [diagnostic for diagnostic in diagnostics if diagnostic.severity == "error"]
    if not errors:
        return diagnostics[:_MOST_WARNINGS]
    # One error a cause: whatever follows from a missing feature is noise.
    missing = [error for error in errors if advice.is_missing_feature(error)]
    by_line = {(diagnostic.file, diagnostic.line): diagnostic for diagnostic in reversed(missing[:1] or errors)}
    return [error for error in errors if error in by_line.values()][:_MOST_ERRORS]


def _diagnostic(entry: _Entry) -> Diagnostic:
    """An error inside a library is shown at the user's line that led there."""
    span = entry.span or next((span for _, span in entry.notes if span), entry.included_at)
    notes = [
        f"{text} ({place})" if place and place != span else text
        for text, place in entry.notes
        if (place and place != span) or "candidate function not viable" in text
    ]
    return Diagnostic(entry.text, span, cast(Severity, entry.severity), notes=tuple(dict.fromkeys(notes))[:_MOST_NOTES])


def _span(match: re.Match[str], find: Callable[[str], Source | None]) -> Span | None:
    source = find(match["file"]) if match["file"] else None
    if source is None:
        return None
    line, column = int(match["line"]), int(match["column"])
    end = re.search(rf"\{{{line}:{column}-{line}:(\d+)\}}", match["ranges"])
    return source.span(line, column, int(end[1]) if end else None)


def _tidy(text: str) -> str:
    text = re.sub(r" \(vector of \d+ '[^']*' values\)|__private |\b(THRUST|CUB)_\d+_SM_\w+::|\b__4::", "", text)
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "..."
