"""Rewrites a build file by a list of patterns."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from nbgpu.diagnostics import Note, NoteLevel
from nbgpu.frontends.source import Source
from nbgpu.porting.edits import Edit

_COMMENT = re.compile(r'"(?:\\.|[^"\\\n])*"|(?<![\\$])(#.*)')


class Rule(NamedTuple):
    pattern: str
    new: str | Callable[[re.Match[str]], str] | None
    """As for `re.sub`. None leaves it."""
    why: str = ""
    """With `{}` for what matched. By default it says what that is called in the port."""
    level: NoteLevel = "info"
    help: str = ""
    beside: str = ""
    """Something that must be on the same line, for a flag that other tools have too."""


def flag(pattern: str) -> str:
    """As a whole word of a command."""
    return rf"(?<![^\s=\"',;(>:])(?:{pattern})(?![^\s\"',;)>\\])"


def code_of(source: Source) -> str:
    """With comments blanked out."""
    return _COMMENT.sub(lambda match: " " * len(match[0]) if match[1] else match[0], source.text)


def apply(source: Source, rules: Iterable[Rule]) -> tuple[list[Edit], list[Note]]:
    """Where two rules match one place, the earlier has it."""
    code, changes, notes = code_of(source), [], []
    is_taken, joined = bytearray(len(code)), code.replace("\\\n", "  ")
    for rule in rules:
        for match in re.finditer(rule.pattern, code):
            start, end = match.span()
            if any(is_taken[start:end]) or not re.search(rule.beside, _line_at(joined, start)):
                continue
            is_taken[start:end] = b"\1" * (end - start)
            new = rule.new(match) if callable(rule.new) else None if rule.new is None else match.expand(rule.new)
            if new is not None:
                changes.append(Edit(start, end + (not new and code[end : end + 1] == " "), new))
            old = " ".join(match[0].split())
            if rule.why or new not in (None, match[0]):
                usual = f"`{old}` becomes `{new}`" if new else f"`{old}` is left out, as the port has no use for it"
                span = source.span_at(source.text, start, len(match[0].partition("\n")[0]))
                notes.append(Note(rule.level, "build-file", rule.why.format(old) or usual, span, rule.help, True))
    return changes, notes


def _line_at(text: str, offset: int) -> str:
    return text[text.rfind("\n", 0, offset) + 1 :].partition("\n")[0]
