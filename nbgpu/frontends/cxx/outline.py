"""Splits C++ into its declarations by brackets alone, so that it works on code whose headers we lack."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from nbgpu.frontends.cxx.lexer import Token, scan

DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(\w*)((?:.*\\\n)*.*)")

_OPENERS, _CLOSERS = frozenset("([{"), frozenset(")]}")
_CLASS_KEYS = {"struct", "class", "union", "enum"}
_ACCESS = {"public", "protected", "private"}
_NOT_FUNCTIONS = re.compile(r"__\w+__|__declspec|alignas|decltype|noexcept|sizeof|static_assert")


class Unbalanced(Exception):
    """The brackets do not pair up, which the compiler will explain better."""


class OutlineEntry(NamedTuple):
    start: int
    end: int
    head: tuple[str, ...]
    """The tokens outside brackets and template parameters; an opening bracket stands for all that it holds."""
    function: str | None = None
    """Its name, if it is one."""
    tail: int = 0
    """Where a function's initialisers and body start; `end` if it has none."""
    members: tuple[OutlineEntry, ...] = ()


def declarations(code: str, statement_macros: Collection[str]) -> list[OutlineEntry]:
    """Those of all namespaces. `code` has no comments or literals; `statement_macros` expand to whole ones."""
    tokens = list(_tokens(code))
    return list(_OutlineReader(tokens, statement_macros).read(0, len(tokens)))


def _tokens(code: str) -> Iterator[Token]:
    """Where the branches of an `#if` each open a bracket, only the first is seen."""
    groups: list[list[int]] = []  # For each `#if`: the depth at its start, and whether this branch is hidden.
    position = depth = 0
    for directive in [*DIRECTIVE.finditer(code), None]:
        if not any(hidden for _, hidden in groups):
            for token in scan(code, position, directive.start() if directive else None):
                depth += (token.text in _OPENERS) - (token.text in _CLOSERS)
                yield token
        if directive is None:
            return
        position = directive.end()
        if directive[1].startswith("if"):
            groups.append([depth, directive[1] == "if" and directive[2].strip() == "0"])
        elif directive[1].startswith("el") and groups:
            groups[-1][1] = depth != groups[-1][0]
        elif directive[1] == "endif" and groups:
            groups.pop()


class _OutlineReader:
    def __init__(self, tokens: list[Token], statement_macros: Collection[str]) -> None:
        self._tokens, self._macros = tokens, statement_macros
        self._texts = [*(token.text for token in tokens), ""]
        self._closer: dict[int, int] = {}
        opened: list[int] = []
        for index, text in enumerate(self._texts):
            if text in _OPENERS:
                opened.append(index)
            elif text in _CLOSERS:
                if not opened:
                    raise Unbalanced
                self._closer[opened.pop()] = index
        if opened:
            raise Unbalanced

    def read(self, position: int, stop: int) -> Iterator[OutlineEntry]:
        while position < stop:
            if self._texts[position] in (";", "}"):  # The brace ends a namespace.
                position += 1
            elif self._texts[position] in _ACCESS:
                position += 2
            else:
                found, position = self._one(position, stop)
                if found:
                    yield found

    def _one(self, first: int, stop: int) -> tuple[OutlineEntry | None, int]:
        """The declaration that starts at `first`, or None for the opening of a namespace; and where the next does."""
        texts = self._texts
        head: list[str] = []
        function = tail = None
        members: tuple[OutlineEntry, ...] = ()
        position = first
        if texts[first] in self._macros:
            position = self._closer[first + 1] if texts[first + 1] == "(" else first
            return self._made(first, position, [texts[first]]), position + 1
        while position < stop and (text := texts[position]) not in (";", "}"):
            if text == "template" and texts[position + 1] == "<":
                position = self._after_angles(position + 1, stop)
                continue
            if text == "{" and ("namespace" in head or head == ["extern"]):
                return None, position + 1
            if text == "(" and function is None:
                function = _function_name(head)
            elif function and tail is None and text in (":", "{", "try"):
                tail = position
            if text == "{" and function and (tail == position or texts[position - 1] in (")", "}", "try", "...")):
                position = self._closer[position]
                if texts[position + 1] != "catch":
                    return self._made(first, position, head, function, tail), position + 1
            elif text == "{" and not members and "=" not in head and _CLASS_KEYS.intersection(head) - {"enum"}:
                members = () if "enum" in head else tuple(self.read(position + 1, self._closer[position]))
            if tail is None:
                head.append(text)
            position = self._closer.get(position, position) + 1
        last = position if texts[position] == ";" else position - 1
        return self._made(first, last, head, function)._replace(members=members), last + 1

    def _made(
        self, first: int, last: int, head: list[str], function: str | None = None, tail: int | None = None
    ) -> OutlineEntry:
        end = self._tokens[last].start + len(self._texts[last])
        body = end if tail is None else self._tokens[tail].start
        return OutlineEntry(self._tokens[first].start, end, tuple(head), function, body)

    def _after_angles(self, position: int, stop: int) -> int:
        depth = 0
        while position < stop and self._texts[position] not in (";", "{"):
            depth += {"<": 1, ">": -1}.get(self._texts[position], 0)
            position = self._closer.get(position, position) + 1
            if depth == 0:
                break
        return position


def _function_name(head: list[str]) -> str | None:
    """What is declared, if a bracket after `head` opens a function's parameters."""
    if "operator" in head:
        return "operator"
    if not head or "=" in head or head[0] in ("typedef", "using") or _NOT_FUNCTIONS.fullmatch(head[-1]):
        return None
    if len(head) > 1 and head[-2] in _CLASS_KEYS:  # As in `struct ALIGNED(16) Particle`.
        return None
    if head[-1] == ">" and "<" in head:
        return head[head.index("<") - 1]
    return ("~" if head[-2:-1] == ["~"] else "") + head[-1]
