"""A file's declarations as things to cut out, in such a way that all else keeps its line."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from nbgpu.frontends.cxx import outline
from nbgpu.frontends.cxx.outline import DIRECTIVE, OutlineEntry

_WORD = re.compile(r"[^\W\d]\w*|[{};]")
_AFTER_A_NAME = frozenset([";", ",", "=", "[", "{", ":", "<", "(", "final"])
_NO_NAMES = {
    *("auto", "bool", "char", "class", "const", "double", "enum", "float", "int", "long", "operator", "short"),
    *("struct", "union", "unsigned", "void"),
}


class Cut(NamedTuple):
    start: int
    end: int
    text: str = ""
    """What takes its place, on its first line."""


class Macros:
    """The words in all definitions of each macro, with any braces and semicolons."""

    def __init__(self, definitions: Iterable[str]) -> None:
        self._words: dict[str, set[str]] = {}
        for name, *rest in filter(None, map(_WORD.findall, definitions)):
            self._words.setdefault(name, set()).update(rest)
        self.statements = {name for name in self._words if self.expand([name]) & {";", "{", "}"}}
        """Those that stand for whole statements or declarations."""

    def expand(self, words: Iterable[str]) -> set[str]:
        """With all that the macros among them may stand for."""
        found = set(words)
        pending = list(found & self._words.keys())
        while pending:
            new = self._words[pending.pop()] - found
            found |= new
            pending += new & self._words.keys()
        return found

    def words_in(self, code: str) -> set[str]:
        return self.expand(_WORD.findall(code))


def declarations(code: str, macros: Macros) -> list[OutlineEntry]:
    """None at all where the brackets do not pair up."""
    with contextlib.suppress(outline.Unbalanced):
        return outline.declarations(code, macros.statements)
    return []


def path_to(entries: Sequence[OutlineEntry], offset: int) -> list[OutlineEntry]:
    """The declaration around `offset`, then the member of it that is, and so on."""
    found = next((entry for entry in entries if entry.start <= offset < entry.end), None)
    return [found, *path_to(found.members, offset)] if found else []


def names(entry: OutlineEntry) -> set[str]:
    """What it declares, and for a variable with an initial value perhaps more."""
    if entry.function:
        return {entry.function} - _NO_NAMES
    head = entry.head[: entry.head.index("=") + 1] if "=" in entry.head else entry.head
    if "<" in head and not {"struct", "class", "union"}.intersection(head):  # Those are its type's.
        head = head[len(head) - head[::-1].index(">") :] if ">" in head else head
    head = head[: head.index(":") + 1] if ":" in head else head
    pairs = zip(head, (*head[1:], ";"), strict=True)
    return {name for name, following in pairs if following in _AFTER_A_NAME and name.isidentifier()} - _NO_NAMES


def can_be_cut(code: str, cut: Cut) -> bool:
    """Not if it starts in one branch of an `#if` and ends elsewhere."""
    depth = 0
    for directive in DIRECTIVE.finditer(code, cut.start, cut.end):
        if depth == 0 and directive[1].startswith(("el", "endif")):
            return False
        depth += directive[1].startswith("if") - (directive[1] == "endif")
    return depth == 0


def apply(text: str, code: str, cuts: Iterable[Cut]) -> str:
    """Macros and conditions stay, as they reach beyond a declaration. `code` is `text` without its comments."""
    parts, position = [], 0
    for cut in sorted(set(cuts), key=lambda cut: (cut.start, -cut.end)):
        if cut.start < position:
            continue
        kept = [
            match for match in DIRECTIVE.finditer(code, cut.start, cut.end) if match[1] not in ("pragma", "include")
        ]
        blanked = _blanked(text, code, cut, {match.start(): match.end() for match in kept})
        room = len(blanked) - len(blanked.lstrip(" "))
        parts += [text[position : cut.start], cut.text, blanked[min(room, len(cut.text)) :]]
        position = cut.end
    return "".join([*parts, text[position:]])


def _blanked(text: str, code: str, cut: Cut, kept: Mapping[int, int]) -> str:
    parts, position = [], cut.start
    for start, end in [*kept.items(), (cut.end, cut.end)]:
        # A line that was continued still is, as the cut may lie in a macro's definition.
        parts.append(re.sub(r"\\(?!\n)|[^\n\\]", " ", text[position:start]))
        has_open_comment = re.search(r"/\*(?!.*\*/)", text[start:end])
        parts.append(code[start:end] if has_open_comment else text[start:end])
        position = end
    return "".join(parts)
