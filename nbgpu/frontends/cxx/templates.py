"""Finds kernel templates in preprocessed source: until one is instantiated, the IR has no trace of it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from nbgpu.frontends.ctype import Template, TemplateParameter
from nbgpu.frontends.cxx.lexer import blank, scan

_LINE_MARKER = re.compile(r'^# \d+ ".*"([ \d]*)$', re.MULTILINE)
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_TYPE_WORDS = {"int", "unsigned", "long", "short", "char", "bool", "auto", "typename", "class"}


def find_templates(preprocessed: str) -> list[Template]:
    tokens = [token.text for token in scan(blank(_user_text(preprocessed)))]
    found: dict[tuple[str, int, int], Template] = {}
    scopes: list[str] = []
    start = position = 0
    while position < len(tokens):
        token = tokens[position]
        if token == "template" and tokens[position + 1 : position + 2] == ["<"]:
            template, position = _read_template(tokens, position + 1, [name for name in scopes if name])
            if template:  # A declaration comes before its definition, and holds the defaults.
                shape = template.name, len(template.template_parameters), len(template.parameters)
                found.setdefault(shape, template)
            continue
        if token == "{":
            head = tokens[start:position]
            if "namespace" in head or head == ["extern"]:
                scopes.append("".join(word for word in head if word not in ("inline", "namespace", "extern")))
            else:
                position = _closer(tokens, position)
        elif token == "}" and scopes:
            scopes.pop()
        position += 1
        if token in ("{", "}", ";"):
            start = position
    return list(found.values())


def _user_text(preprocessed: str) -> str:
    """Leaves out system headers, which the preprocessor's line markers flag with a 3."""
    first, *rest = _LINE_MARKER.split(preprocessed)
    kept = [text for flags, text in zip(rest[::2], rest[1::2], strict=True) if "3" not in flags]
    return re.sub(r"(?m)^[ \t]*#.*", "", "\n".join([first, *kept]))


def _read_template(tokens: list[str], opening: int, scopes: list[str]) -> tuple[Template | None, int]:
    """Reads from the `<` after `template` to the end of the parameters; also says where it stopped."""
    closing = _closer(tokens, opening)
    is_kernel = False
    position = closing + 1
    while position < len(tokens) and tokens[position] not in ("(", "{", ";"):
        if tokens[position] == "__attribute__":
            end = _closer(tokens, position + 1)
            is_kernel |= "global" in tokens[position:end]
            position = end
        elif tokens[position] in ("<", "["):
            position = _closer(tokens, position)
        position += 1
    declared = _split(tokens[opening + 1 : closing])
    if not (is_kernel and declared and tokens[position : position + 1] == ["("]):
        return None, position
    end = _closer(tokens, position)
    name = "::".join([*scopes, tokens[position - 1]])
    parameters = [_undecorated(part) for part in _split(tokens[position + 1 : end]) if part != ["void"]]
    text = f"{name}<{', '.join(map(spell, declared))}>({', '.join(map(spell, parameters))})"
    return Template(name, tuple(map(_template_parameter, declared)), tuple(parameters), text), end + 1


def _template_parameter(tokens: list[str]) -> TemplateParameter:
    head, *default = _split(tokens, "=")
    is_type = head[0] in ("typename", "class") and len([word for word in head if word != "..."]) <= 2
    named = len(head) > 1 and head[-1].isidentifier() and head[-1] not in _TYPE_WORDS
    name = head[-1] if named else ""
    return TemplateParameter(name, is_type, spell(default[0]) if default else None, "..." in head)


def _undecorated(tokens: list[str]) -> tuple[str, ...]:
    return tuple(word for word in _split(tokens, "=")[0] if word not in ("__restrict__", "__restrict"))


def _closer(tokens: Sequence[str], opening: int) -> int:
    """Where the bracket at `opening` closes. Angle brackets count only outside all others."""
    expected: list[str] = []
    for position in range(opening, len(tokens)):
        token = tokens[position]
        if token in _CLOSERS and (token != "<" or not expected or expected[-1] == ">"):
            expected.append(_CLOSERS[token])
        elif token == ";" and expected[-1:] == [">"]:  # It was a comparison.
            return opening
        elif expected and token == expected[-1]:
            expected.pop()
        if not expected:
            return position
    return opening


def _split(tokens: Sequence[str], separator: str = ",") -> list[list[str]]:
    parts: list[list[str]] = [[]]
    position = 0
    while position < len(tokens):
        end = _closer(tokens, position) if tokens[position] in _CLOSERS else position
        if tokens[position] == separator:
            parts.append([])
        else:
            parts[-1] += tokens[position : end + 1]
        position = end + 1
    return [part for part in parts if part]


def spell(tokens: Sequence[str]) -> str:
    return re.sub(r" (?=[*&,)\]\[>]|<(?!<)|::|\.\.\.)|(?<=[(\[<]) |(?<=::) ", "", " ".join(tokens))
