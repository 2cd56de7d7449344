"""Tells from tokens alone which names a source declares, so that it works on code whose headers we lack."""

from __future__ import annotations

from collections.abc import Iterable

from nbgpu.frontends.cxx.lexer import Tokens

_NOT_TYPES = {"return", "else", "case", "do", "goto", "new", "delete", "sizeof", "throw", "and", "or", "not", "using"}
_BEFORE_TYPES = {"const", "volatile", "static", "extern", "inline", "typedef", "struct", "class", "enum", "union"}
_BUILT_IN = {"void", "char", "short", "int", "long", "unsigned", "float", "double", "bool", "auto", "size_t"}
_AFTER_NAMES = {"(", "=", ";", ",", ")", "[", "{", ":"}


def declared(tokens: Tokens, names: Iterable[str]) -> set[str]:
    """Those of `names` that are its own macros, variables, functions, types or enumerators."""
    parameters = {name for found in tokens.macros.values() for macro in found for name in macro.parameters or ()}
    return {
        name
        for name in names
        if name in tokens.macros
        or name in parameters
        or any(_is_declared(tokens, index) for index in tokens.places.get(name, ()))
    }


def _is_declared(tokens: Tokens, index: int) -> bool:
    before, after = tokens[index - 1].text, tokens[index + 1].text
    if before in ("struct", "class", "enum", "union", "namespace"):
        return after in ("{", ":")
    if before in ("}", "using"):
        return after == (";" if before == "}" else "=")
    if before in ("{", ",") and after in (",", "=", "}", ";", "["):
        return _is_in_list(tokens, index)
    return after in _AFTER_NAMES and _follows_type(tokens, index)


def _follows_type(tokens: Tokens, index: int) -> bool:
    at = index - 1
    while tokens[at].text in ("*", "&", "__restrict__") or (tokens[at].text == "const" and tokens[at - 1].text == "*"):
        at -= 1
    type, directive = tokens[at], tokens.directive_at(tokens[at].start)
    if (
        type.kind != "name"
        or type.text in _NOT_TYPES | _BEFORE_TYPES
        or directive != tokens.directive_at(tokens[index].start)
    ):
        return False
    if {"#", "define", "undef"} & {tokens[at - 1].text, type.text} and directive:
        return False
    # `a * b` is a product unless a statement starts with it, and there it would be of no use as one.
    opens_block = tokens[at - 1].text == "{" and tokens[at - 2].text in (")", ";", "{", "}", "else", "do")
    starts = at == 0 or opens_block or tokens[at - 1].text in (";", "}", *_BEFORE_TYPES)
    return at == index - 1 or type.text in _BUILT_IN or starts


def _is_in_list(tokens: Tokens, index: int) -> bool:
    """Whether it is an enumerator, or a later variable of a declaration such as `int a, b;`."""
    at = index - 1
    while at >= 0 and tokens[at].text not in (";", "{", "(", "["):
        at = (tokens.opener(at) if tokens[at].text in (")", "]", "}") else at) - 1
    if tokens[at].text == "{" and "enum" in (token.text for token in tokens.items[max(at - 5, 0) : at]):
        return tokens[index + 1].text != ";"
    first = next((token.text for token in tokens.items[at + 1 : index] if token.text not in _BEFORE_TYPES), "")
    return first in _BUILT_IN and tokens[at].text not in ("(", "[") and tokens[index + 1].text != "}"
