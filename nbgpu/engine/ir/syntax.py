"""The pieces of LLVM's text form: lists, types and typed values."""

from __future__ import annotations

import re

from nbgpu.engine.ir.model import Value

_PUNCTUATION = re.compile(r'"[^"]*"|[][(){}<>,]')
_NESTING = re.compile(r'[\[({<"]')
_WORD_TYPE = re.compile(r'%"[^"]*"|[-%\w.$]+')
_ATTRIBUTES = re.compile(
    r"(?:\s*(?:noundef|nonnull|noalias|signext|zeroext|inreg|returned|readonly|writeonly|readnone|writable|immarg"
    r"|nocapture|nofree|dead_on_unwind|dead_on_return|align \d+"
    r"|(?:dereferenceable(?:_or_null)?|captures|nofpclass|range|alignstack|dead_on_return)\([^()]*\))(?=\s|$))*\s*"
)
_TYPED_ATTRIBUTE = re.compile(r"(?:byval|sret|byref|elementtype)\(")


def split(text: str) -> list[str]:
    """Splits at the commas that are outside all brackets and quotes."""
    if not _NESTING.search(text):
        return text.split(", ") if text else []
    parts, depth, start = [], 0, 0
    for match in _PUNCTUATION.finditer(text):
        mark = match.group()
        depth += (mark in "([{<") - (mark in ")]}>")
        if mark == "," and depth == 0:
            parts.append(text[start : match.start()].strip())
            start = match.end()
    return [*parts, text[start:].strip()]


def closing(text: str, opening: int) -> int:
    """The position just after the bracket that closes the one at `opening`."""
    depth = 0
    for match in _PUNCTUATION.finditer(text, opening):
        depth += (match.group() in "([{<") - (match.group() in ")]}>")
        if depth == 0:
            return match.end()
    raise ValueError(f"unbalanced brackets in {text[:200]}")


def skip_attributes(text: str) -> str:
    while True:
        match = _ATTRIBUTES.match(text)
        text = text[match.end() :] if match else text
        typed = _TYPED_ATTRIBUTE.match(text)
        if not typed:
            return text
        text = text[closing(text, typed.end() - 1) :]


def take_type(text: str) -> tuple[str, str]:
    """The type that `text` starts with, and what follows it."""
    word = _WORD_TYPE.match(text)
    end = word.end() if word else closing(text, 0)
    return text[:end], text[end:].lstrip()


def typed_value(text: str) -> Value:
    type, rest = take_type(text)
    return Value(type, rest if rest[:1] in "%@" else skip_attributes(rest))


def members(aggregate: str) -> list[str]:
    """What is listed inside a struct, array or vector, be it a type or a constant."""
    depth = 2 if aggregate.startswith("<{") else 1
    return split(aggregate[depth:-depth].strip())
