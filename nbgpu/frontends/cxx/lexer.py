"""A lexer for the C family that keeps offsets, and the preprocessor directives among its tokens."""

from __future__ import annotations

import bisect
import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

# These patterns are compiled on first use, to keep `import nbgpu` quick.
_TOKEN = r"""(?sx)(?:[^\S\n]|\\\n)* (?:
        (?P<newline>\n)
      | (?P<comment>//(?:\\\n|[^\n])* | /\*.*?(?:\*/|\Z))
      | (?P<string>(?:u8|[uUL])?(?:R"(?P<delimiter>[^\s()\\]{0,16})\(.*?\)(?P=delimiter)" | "(?:\\.|[^"\\\n])*"))
      | (?P<character>(?:u8|[uUL])?'(?:\\.|[^'\\\n]){1,10}')
      | (?P<number>\.?\d(?:[eEpP][-+]|'\w|[\w.])*)
      | (?P<name>[\w$]+)
      | (?P<symbol><<<|>>>|\.\.\.|<<=|>>=|->\*|::|\#\#|->|\+\+|--|<<|>>|&&|\|\||[-+*/%&|^<>=!]=|\S)
      | \Z
    )"""
_COMMENT_OR_LITERAL = r"""
    //(?:\\\n|[^\n])* | /\*.*?(?:\*/|\Z)
  | \b(?:u8|[uUL])?R"(?P<delimiter>[^\s()\\]{0,16})\(.*?(?:\)(?P=delimiter)"|\Z)
  | "(?:\\.|[^"\\\n])*"? | '(?:\\.|[^'\\\n]){1,10}'
"""
_NUMBER = r"(?P<number>\b\d[\w.]*(?:'\w[\w.]*)+)"  # 1'000'000 holds no character literal.
NOT_CODE = f"{_NUMBER} | {_COMMENT_OR_LITERAL}"
"""A verbose pattern for comments and literals, finished or not."""
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPENERS = {closer: opener for opener, closer in _CLOSERS.items()}


class Token(NamedTuple):
    kind: str
    """One of name, number, string, character, symbol and comment."""
    text: str
    start: int
    end: int


class Directive(NamedTuple):
    name: str
    """Such as `define`; empty for a lone `#`."""
    start: int
    """The offset of the `#`."""
    end: int
    """The offset of the line break that ends it."""
    tokens: tuple[Token, ...]
    """What follows the name."""


class Macro(NamedTuple):
    name: str
    parameters: tuple[str, ...] | None
    """None if it takes no brackets. `...` is `__VA_ARGS__`."""
    body: tuple[Token, ...]
    directive: Directive


def blank(text: str) -> str:
    """`text` with spaces in place of its comments and literals."""
    return re.sub(f"(?sx){NOT_CODE}", lambda match: match["number"] or re.sub(r"[^\n]", " ", match.group()), text)


def scan(code: str, start: int = 0, end: int | None = None) -> Iterator[Token]:
    """The tokens of a stretch, without comments. Each `>` of `>>` is one, since it may close a template's list."""
    for match in re.compile(_TOKEN).finditer(code, start, len(code) if end is None else end):
        if (kind := match.lastgroup) in (None, "newline", "comment"):
            continue
        assert kind
        if match[kind] in (">>", ">>>"):
            yield from (Token(kind, ">", offset, offset + 1) for offset in range(*match.span(kind)))
        else:
            yield Token(kind, match[kind], *match.span(kind))


class Tokens:
    """The tokens of a text, those of directives included and comments apart. Indices count tokens."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.items: list[Token] = []
        self.comments: list[Token] = []
        self.directives: list[Directive] = []
        line_start = 0
        for match in re.compile(_TOKEN).finditer(text):
            kind = match.lastgroup
            if kind is None or kind == "newline":
                self._end_line(line_start, match.start(kind) if kind else len(text))
                line_start = len(self.items)
            else:
                found = self.comments if kind == "comment" else self.items
                found.append(Token(kind, match[kind], *match.span(kind)))
        self._starts = [token.start for token in self.items]
        self._directive_starts = [directive.start for directive in self.directives]

    def _end_line(self, first: int, end: int) -> None:
        if first < len(self.items) and self.items[first].text == "#":
            mark, *rest = self.items[first:]
            self.directives.append(Directive(rest[0].text if rest else "", mark.start, end, tuple(rest[1:])))

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Token]:
        return iter(self.items)

    def __getitem__(self, index: int) -> Token:
        """Beyond either end there is an empty token, so looking around needs no guard."""
        if 0 <= index < len(self.items):
            return self.items[index]
        edge = 0 if index < 0 else len(self.text)
        return Token("symbol", "", edge, edge)

    def index(self, offset: int) -> int:
        """Of the first token that starts at `offset` or after it."""
        return bisect.bisect_left(self._starts, offset)

    def comment_index(self, offset: int) -> int:
        """Of the first comment that starts at `offset` or after it."""
        return bisect.bisect_left(self.comments, offset, key=lambda comment: comment.start)

    def after(self, offset: int) -> Token:
        return self[self.index(offset)]

    def before(self, offset: int) -> Token:
        return self[self.index(offset) - 1]

    def between(self, start: int, end: int) -> list[Token]:
        return self.items[self.index(start) : self.index(end)]

    @functools.cached_property
    def places(self) -> dict[str, list[int]]:
        """The indices of each name."""
        found: dict[str, list[int]] = {}
        for index, token in enumerate(self.items):
            if token.kind == "name":
                found.setdefault(token.text, []).append(index)
        return found

    def closer(self, opening: int) -> int:
        """The index of the bracket that closes the one at `opening`; past the end if none does."""
        return self._match(range(opening, len(self.items)), _CLOSERS[self[opening].text], len(self.items))

    def opener(self, closing: int) -> int:
        return self._match(range(closing, -1, -1), _OPENERS[self[closing].text], -1)

    def _match(self, indices: range, other: str, default: int) -> int:
        own, depth = self[indices.start].text, 0
        for index in indices:
            text = self.items[index].text
            depth += (text == own) - (text == other)
            if depth == 0:
                return index
        return default

    def statement_end(self, index: int) -> int:
        """The index of the `;` or `}` that ends the statement which starts at `index`, not counting an `else`."""
        while self[index].text not in (";", "{", "}", ""):
            index = self.closer(index) + 1 if self[index].text == "(" else index + 1
        return self.closer(index) if self[index].text == "{" else index

    def spelled(self, part: Sequence[Token]) -> str:
        """As it is written, from the first token to the last."""
        return self.text[part[0].start : part[-1].end] if part else ""

    def arguments(self, opening: int) -> list[list[Token]]:
        """What the round bracket at `opening` holds, split as the preprocessor splits a macro's arguments."""
        parts: list[list[Token]] = [[]]
        depth = 0
        for token in self.items[opening + 1 : self.closer(opening)]:
            depth += (token.text == "(") - (token.text == ")")
            if token.text == "," and depth == 0:
                parts.append([])
            else:
                parts[-1].append(token)
        return parts

    def directive_at(self, offset: int) -> Directive | None:
        index = bisect.bisect_right(self._directive_starts, offset) - 1
        return self.directives[index] if index >= 0 and offset < self.directives[index].end else None

    @functools.cached_property
    def macros(self) -> dict[str, list[Macro]]:
        """Every definition of each name, in order. Conditions are not evaluated."""
        found: dict[str, list[Macro]] = {}
        for directive in self.directives:
            if directive.name == "define" and directive.tokens:
                macro = _read_macro(directive)
                found.setdefault(macro.name, []).append(macro)
        return found

    def words(self, part: Iterable[Token]) -> set[str]:
        """Their texts, with all that the macros among them may stand for."""
        found = {token.text for token in part}
        pending = list(found & self.macros.keys())
        while pending:
            new = {token.text for macro in self.macros[pending.pop()] for token in macro.body} - found
            found |= new
            pending += new & self.macros.keys()
        return found


def _read_macro(directive: Directive) -> Macro:
    name, *rest = directive.tokens
    texts = [token.text for token in rest]
    if texts[:1] != ["("] or rest[0].start != name.end or ")" not in texts:
        return Macro(name.text, None, tuple(rest), directive)
    close = texts.index(")")
    parameters = tuple(text.replace("...", "__VA_ARGS__") for text in texts[1:close] if text != ",")
    return Macro(name.text, parameters, tuple(rest[close + 1 :]), directive)
