"""A C preprocessor for the user's own macros, which keeps track of where each token was written."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from nbgpu.frontends.cxx.lexer import Directive, Macro, Tokens
from nbgpu.remedies.model.tree import Unreadable

_MOST_WORDS = 400_000


class Word(NamedTuple):
    kind: str
    text: str
    start: int
    end: int
    is_written: bool = True
    """It comes from no macro's body."""
    use: tuple[int, int] | None = None
    """Where the outermost macro that led to it is used."""


class Preprocessor:
    """`holds` decides the condition of an `#if`."""

    def __init__(self, holds: Callable[[list[Word]], bool]) -> None:
        self.macros: dict[str, Macro] = {}
        self._holds, self._count = holds, 0

    def read(self, text: str) -> list[Word]:
        tokens, position = Tokens(text), 0
        words: list[Word] = []
        defined = {macro.directive.start: macro for macros in tokens.macros.values() for macro in macros}
        groups: list[bool | None] = []  # For each open `#if`: whether this branch counts; None once one has.
        for directive in [*tokens.directives, Directive("", len(text), len(text), ())]:
            name, is_active = directive.name, all(groups)
            if is_active:
                words += self.expand([Word(*token) for token in tokens.between(position, directive.start)])
            position = directive.end
            if name.startswith("if"):
                groups.append(self._condition(directive) if is_active else None)
            elif name.startswith("el") and groups:
                groups[-1] = (name == "else" or self._condition(directive)) if groups[-1] is False else None
            elif name == "endif" and groups:
                groups.pop()
            elif is_active and directive.start in defined:
                self.macros[defined[directive.start].name] = defined[directive.start]
            elif is_active and name == "undef" and directive.tokens:
                self.macros.pop(directive.tokens[0].text, None)
        return words

    def _condition(self, directive: Directive) -> bool:
        words = [Word(*token) for token in directive.tokens]
        if directive.name.endswith("def"):
            return (bool(words) and words[0].text in self.macros) != directive.name.endswith("ndef")
        for index, word in enumerate(words):
            if word.kind == "name" and "defined" in (before.text for before in words[max(index - 2, 0) : index]):
                words[index] = word._replace(kind="number", text=str(int(word.text in self.macros)))
        words = list(self.expand([word for word in words if word.text != "defined"]))
        return self._holds([word._replace(kind="number", text="0") if word.kind == "name" else word for word in words])

    def expand(self, words: Sequence[Word], open: frozenset[str] = frozenset()) -> Iterator[Word]:
        index = 0
        while index < len(words):
            word, macro = words[index], self.macros.get(words[index].text)
            is_called = index + 1 < len(words) and words[index + 1].text == "("
            if macro is None or word.text in open or (macro.parameters is not None and not is_called):
                yield word
                index += 1
                continue
            arguments, last = ([], index) if macro.parameters is None else _arguments(words, index + 1)
            given = dict(zip(macro.parameters or (), arguments, strict=False))
            use, body = word.use or (word.start, words[last].end), []
            for token in macro.body:
                if token.text in given:
                    body += [part._replace(use=use) for part in self.expand(given[token.text], open)]
                else:
                    body.append(Word(token.kind, token.text, *use, False, use))
            self._count += len(body)
            if self._count > _MOST_WORDS:
                raise Unreadable
            yield from self.expand(body, open | {word.text})
            index = last + 1


def _arguments(words: Sequence[Word], opening: int) -> tuple[list[list[Word]], int]:
    """With the place of the closing bracket."""
    parts: list[list[Word]] = [[]]
    depth = 0
    for index in range(opening + 1, len(words)):
        text = words[index].text
        depth += (text == "(") - (text == ")")
        if depth < 0:
            return parts, index
        if text == "," and depth == 0:
            parts.append([])
        else:
            parts[-1].append(words[index])
    return parts, len(words) - 1
