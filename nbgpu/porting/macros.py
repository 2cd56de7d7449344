"""Writes out one use of a macro, for when its definition cannot be edited to suit every use."""

from __future__ import annotations

import re
from collections.abc import Iterable

from nbgpu.frontends.cxx.lexer import Macro, Tokens
from nbgpu.porting.edits import Edit, indentation


def use_end(tokens: Tokens, offset: int) -> int:
    """Where the use of a macro that starts at `offset` ends."""
    index = tokens.index(offset)
    macros = tokens.macros.get(tokens[index].text, ())
    takes_arguments = any(macro.parameters is not None for macro in macros)
    return tokens[tokens.closer(index + 1) if takes_arguments and tokens[index + 1].text == "(" else index].end


def written_out(tokens: Tokens, offset: int, spellings: Iterable[int]) -> Edit | None:
    """One level of the use at `offset`. `spellings` are tokens that it gave, which tell which definition holds."""
    index, seen = tokens.index(offset), list(spellings)
    earlier = [macro for macro in tokens.macros.get(tokens[index].text, ()) if macro.directive.start < offset]
    proven = [macro for macro in earlier if any(macro.directive.start < at < macro.directive.end for at in seen)]
    if not proven and len({tokens.spelled(macro.body) for macro in earlier}) != 1:
        return None
    macro = (proven or earlier)[-1]
    values: dict[str, str] = {}
    if macro.parameters is not None:
        if tokens[index + 1].text != "(":
            return None
        given = [tokens.spelled(part) for part in tokens.arguments(index + 1)]
        if macro.parameters[-1:] == ("__VA_ARGS__",):
            given[len(macro.parameters) - 1 :] = [", ".join(given[len(macro.parameters) - 1 :])]
        values = dict(zip(macro.parameters, given, strict=False))
    text = _substituted(tokens, macro, values, indentation(tokens.text, offset))
    joins = bool(text) and text[0] in "+-&*/<>=" and tokens.text[offset - 1] in "+-&*/<>="
    return Edit(offset, use_end(tokens, offset), " " * joins + text)


def _substituted(tokens: Tokens, macro: Macro, values: dict[str, str], indent: str) -> str:
    pieces: list[str] = []
    body = macro.body
    margin = indentation(tokens.text, body[0].start) if body else ""
    for before, token in zip((None, *body), body, strict=False):
        gap = tokens.text[before.end : token.start] if before else ""
        text = values.get(token.text, token.text)
        if token.text == "##" or (before and before.text == "##"):
            gap, text = "", "" if token.text == "##" else text
        elif before and before.text == "#" and token.text in values:
            gap, text = pieces.pop()[:-1], '"' + re.sub(r'["\\]', r"\\\g<0>", " ".join(text.split())) + '"'
        elif before and not gap and text[:1] in "+-&" and pieces[-1][-1:] == text[:1]:
            gap = " "  # Or `-x` with x as `-1` would become a decrement.
        pieces.append(re.sub(rf"[ \t]*\\\n(?:{margin})?", "\n" + indent, gap) + text)
    return "".join(pieces)
