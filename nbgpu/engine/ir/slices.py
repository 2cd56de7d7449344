"""Cuts out of a module's text what one function needs, without parsing any instruction."""

from __future__ import annotations

import functools
import hashlib
import re
from collections.abc import Iterable, Sequence

_NAME = r'[@%](?:"[^"]+"|[-a-zA-Z_.$][-\w.$]*)'
_PIECE = re.compile(rf"^(?:({_NAME}) = .*|define [^@\n]*({_NAME})\(.*\{{\n(?:.*\n)*?\}})$", re.MULTILINE)
# A string, a name, or the number of a node or of a group of attributes.
_TOKEN = re.compile(rf'(c(?<![^ ]c)"[^"]*")|({_NAME})|[!#]\d+')


def pieces_of(ir: str) -> dict[str, str]:
    """The text of each type, variable and function."""
    return {match[1] or match[2]: match[0] for match in _PIECE.finditer(ir.partition("\nattributes #")[0])}


class Pieces:
    def __init__(self, texts: dict[str, str]) -> None:
        self.texts = texts
        self._read = functools.cache(self._shape_and_names)

    def _shape_and_names(self, name: str) -> tuple[bytes, list[str]]:
        """A hash of all but its names and numbers, and the names."""
        parts = _TOKEN.split(self.texts.get(name, ""))
        names, parts[2::3] = parts[2::3], ["@" if name else "" for name in parts[2::3]]
        return hashlib.sha256("".join(filter(None, parts)).encode()).digest(), list(filter(None, names))

    def needed_by(self, roots: Iterable[str]) -> list[str]:
        """The roots and all that they lead to, in an order that follows from those. Some may be only declared."""
        found = list(seen := dict.fromkeys(roots))
        for name in found:
            new = {mention: None for mention in self._read(name)[1] if mention not in seen}
            found += new
            seen |= new
        return found

    def text(self, names: Iterable[str]) -> str:
        return "\n".join(self.texts[name] for name in names if name in self.texts)

    def essence(self, names: Sequence[str]) -> list[tuple[bytes, list[object]]]:
        """What they are, without the names and numbers that depend on what else the module holds."""
        numbers: dict[str, object] = {name: number for number, name in enumerate(names) if name in self.texts}
        return [(shape, [numbers.get(name, name) for name in used]) for shape, used in map(self._read, names)]
