"""Cuts out of a module's text what one function needs, without parsing any instruction."""

from __future__ import annotations

import itertools
import re

_NAME = r'[@%](?:"[^"]+"|[-a-zA-Z_.$][-\w.$]*)'
_PIECE = re.compile(rf"^(?:({_NAME}) = .*|define [^@\n]*({_NAME})\(.*\{{\n(?:.*\n)*?\}})$", re.MULTILINE)
_MENTION = re.compile(rf'(?<![^ ])c"[^"]*"|{_NAME}')
_NUMBERED = re.compile(r'((?<![^ ])c"[^"]*")|[!#]\d+')


class Pieces:
    """A module's types, variables and functions, each as its text."""

    def __init__(self, ir: str) -> None:
        self.texts = {match[1] or match[2]: match[0] for match in _PIECE.finditer(ir.partition("\nattributes #")[0])}
        self._mentions: dict[str, list[str]] = {}

    def needed_by(self, *roots: str) -> list[str]:
        """The roots and all that they lead to, in an order that follows from those alone. Some may be only declared."""
        found = list(dict.fromkeys(roots))
        seen = set(found)
        for name in found:
            if name not in self._mentions:
                names = dict.fromkeys(_MENTION.findall(self.texts.get(name, "")))
                self._mentions[name] = [mention for mention in names if mention[0] != "c"]
            found += itertools.filterfalse(seen.__contains__, self._mentions[name])
            seen.update(self._mentions[name])
        return found

    def text(self, names: list[str]) -> str:
        return "\n".join(self.texts[name] for name in names if name in self.texts)

    def essence(self, names: list[str]) -> str:
        """Their text without the names and numbers that depend on what else the module holds."""
        numbers = {name: f"{name[0]}.{number}" for number, name in enumerate(names) if name in self.texts}
        text = _MENTION.sub(lambda match: numbers.get(match[0], match[0]), self.text(names))
        return _NUMBERED.sub(r"\1", text)
