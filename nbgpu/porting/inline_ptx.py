"""Before any port from CUDA, writes out as plain CUDA each `asm` that has a portable meaning.

Every line stays in its place, so the port's origins and notes hold for the original.
"""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nbgpu.diagnostics import Note
from nbgpu.frontends.cxx.lexer import Token, Tokens
from nbgpu.frontends.ptx import counterparts, translation, types
from nbgpu.frontends.ptx.syntax import Unsupported
from nbgpu.frontends.ptx.writer import CONSTANT, Register, Writer
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.porting import edits
from nbgpu.porting.draft import original_span
from nbgpu.porting.edits import Edit
from nbgpu.porting.result import Origin, Ported

KEYWORDS = ("asm", "__asm__", "__asm")
_CONSTRAINTS = {"h": "u16", "r": "u32", "l": "u64", "f": "f32", "d": "f64", "n": CONSTANT, "i": CONSTANT}
_HAS_EFFECT = re.compile(r"\+\+|--|[^=!<>]=(?!=)|\w\s*\(")
_ESCAPES = {"n": "\n", "t": " ", "r": " ", "\n": ""}
_PREFIX = "ptx"


class _Operand(NamedTuple):
    constraint: str
    expression: str
    is_open: bool
    """It is a macro, or may have a macro's parameters, so it could stand for anything."""


class PlainSource:
    def __init__(self, unit: Unit) -> None:
        self._original = unit
        self._notes: list[Note] = []
        self._reasons: dict[Origin, tuple[str, str]] = {}
        self._headers: set[str] = set()
        source, headers = self._plain(unit.source), {path: self._plain(file) for path, file in unit.headers.items()}
        # These lines come before the first, and have no origin.
        added = [f"#include <{name}>\n" for name in sorted(self._headers) if not unit.mentions(re.escape(name))]
        text, first_line = "".join(added) + source.text, source.first_line - len(added)
        self.unit = unit._replace(
            source=dataclasses.replace(source, original=text, first_line=first_line), headers=headers
        )

    def explain(self, ported: Ported) -> Ported:
        """The port of `unit`, as one of the original."""
        source = self._original.source

        def is_added(origin: Origin | None) -> bool:
            return origin is not None and origin.file == source.name and origin.line < source.first_line

        notes = list(self._notes)
        rewritten = {Origin(note.file, note.line or 0): note.span for note in notes}
        for note in ported.notes:
            origin = Origin(note.file, note.line) if note.line is not None else None
            if origin in self._reasons and note.code == "inline-assembly":
                note = dataclasses.replace(note, message=self._reasons[origin][0], help=self._reasons[origin][1])
            elif origin in rewritten:
                note = dataclasses.replace(note, span=rewritten[origin])
            notes += [] if is_added(origin) else [note]
        origins = tuple(None if is_added(origin) else origin for origin in ported.source.origins)
        ordered = tuple(sorted(notes, key=lambda note: (note.file or "", note.line or 0)))
        return dataclasses.replace(ported, source=ported.source._replace(origins=origins), notes=ordered)

    def _plain(self, source: Source) -> Source:
        tokens, changes = Tokens(source.text), []
        for index in sorted(index for word in KEYWORDS for index in tokens.places.get(word, ())):
            opening = next((at for at in range(index + 1, index + 4) if tokens[at].text == "("), None)
            if opening is None or re.fullmatch(r'"\s*"', tokens[opening + 1].text):
                continue
            origin = Origin(source.name, source.first_line + source.text.count("\n", 0, tokens[index].start))
            try:
                rows = self._rows(tokens, opening, origin)
            except Unsupported as refusal:
                text = tokens.spelled(tokens.items[opening : tokens.closer(opening)])
                self._reasons[origin] = _known_by_name(text) or (f"{refusal.what} is not translated", refusal.help)
            else:
                changes += [_replacement(tokens, index, tokens.closer(opening), rows)] if rows is not None else []
        return dataclasses.replace(source, original=edits.apply(edits.unchanged(source), changes).text)

    def _rows(self, tokens: Tokens, opening: int, origin: Origin) -> list[str] | None:
        literals, *lists = _sections(tokens, opening)
        outputs, inputs = ([*_operands(tokens, part)] for part in [*lists, [], []][:2])
        writer, rows = _translated(_text(tokens, literals), outputs, inputs)
        if writer.counterpart:
            self._reasons[origin] = _only_nvidias(*writer.counterpart)
            return None
        self._headers |= writer.headers
        span = original_span(self._original, origin, tokens[opening - 1].text)
        self._notes.append(Note("info", "inline-assembly", "this PTX is written out as plain code", span))
        if writer.has_shuffles:
            message = "PTX's shuffle reads among 32 lanes, so in a wider warp each half keeps to itself"
            self._notes.append(Note("warning", "warp-size", message, span, "use `__shfl_sync` with `warpSize`"))
        return rows


def _only_nvidias(name: str, instead: str) -> tuple[str, str]:
    return f"the PTX instruction `{name}` runs only on NVIDIA's GPUs", instead


def _known_by_name(text: str) -> tuple[str, str] | None:
    found = ((re.search(rf"\b(?:{start})[\w.:]*", text), instead) for start, instead in counterparts.BY_NAME.items())
    return next((_only_nvidias(name[0], instead) for name, instead in found if name), None)


def _sections(tokens: Tokens, opening: int) -> list[list[Token]]:
    """What stands between the colons."""
    sections: list[list[Token]] = [[]]
    index, end = opening + 1, tokens.closer(opening)
    while index < end:
        last = tokens.closer(index) if tokens[index].text == "(" else index
        if tokens[index].text in (":", "::"):
            sections += [[] for _ in tokens[index].text]
        else:
            sections[-1] += tokens.items[index : last + 1]
        index = last + 1
    return sections


def _text(tokens: Tokens, literals: Sequence[Token]) -> str:
    """With one percent sign for a register, as the translation wants it."""
    parts = []
    for token in literals:
        macros = tokens.macros.get(token.text, ())
        if len(macros) == 1 and macros[0].parameters is None and all(part.kind == "string" for part in macros[0].body):
            parts.append(_text(tokens, macros[0].body))
        elif token.kind == "string" and token.text[0] == '"':
            parts.append(re.sub(r"(?s)\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token.text[1:-1]))
        else:
            raise Unsupported("inline PTX that a macro puts together", "write out each use, or write it in C++")
    return "".join(parts).replace("%=", "").replace("%%", "%")


def _operands(tokens: Tokens, section: Sequence[Token]) -> Iterator[_Operand]:
    position = 0
    while position < len(section):
        constraint = section[position].text.strip('"')
        opening = tokens.index(section[position].end)
        if constraint.lstrip("=+&") not in _CONSTRAINTS or tokens[opening].text != "(":
            raise Unsupported("inline PTX with such an operand", "write it in C++")
        inside = tokens.items[opening + 1 : tokens.closer(opening)]
        expression = re.sub(r"\s*\\?\n\s*", " ", tokens.spelled(inside))
        is_open = tokens.directive_at(section[position].start) or expression in tokens.macros
        yield _Operand(constraint, f"({expression})" if is_open else expression, bool(is_open))
        position += len(inside) + 4


def _translated(text: str, outputs: list[_Operand], inputs: list[_Operand]) -> tuple[Writer, list[str]]:
    """An operand stands in the code as it is written, unless that could change what it means."""
    registers, before, after = {}, [], []
    is_single = text.count(";") <= 1
    for number, (constraint, expression, is_open) in enumerate(outputs + inputs):
        type, name = _CONSTRAINTS[constraint[-1]], f"{_PREFIX}_{number}"
        uses, addresses = (len(re.findall(rf"{start}%{number}\b", text)) for start in ("", r"\[\s*"))
        type = types.POINTER if type == "u64" and number >= len(outputs) and uses == addresses else type
        is_pure = not _HAS_EFFECT.search(expression)
        if type == CONSTANT or (
            is_pure and ((is_single and not is_open) or number < len(outputs) or type == types.POINTER)
        ):
            registers[f"%{number}"] = Register(types.grouped(expression), type, is_exact=False)
            continue
        if "+" in constraint:
            raise Unsupported("inline PTX that updates an expression with a call in it", "give it a variable")
        registers[f"%{number}"] = Register(name, type)
        first = "" if number < len(outputs) else f" = {types.cast(type, expression)}"
        before.append(f"{types.c_name(type)} {name}{first};")
        after += [f"{expression} = {name};"] * (number < len(outputs))
    # A register that the statement leaves declared is its own; a later one that uses it is refused.
    writer = translation.translate(f"{{ {text}; }}", registers, [{}], _PREFIX)
    if len(writer.scopes) > 1 or text.count("{") != text.count("}"):
        raise Unsupported("inline PTX that spans several `asm`s", "join them into one")
    return writer, [*before, *writer.rows, *after]


def _replacement(tokens: Tokens, first: int, last: int, rows: list[str]) -> Edit:
    """The rows are dealt out over the lines that the statement had."""
    text, start, end = tokens.text, tokens[first].start, tokens[last].end
    in_macro = tokens.directive_at(start) is not None
    has_semicolon = tokens[last + 1].text == ";" and tokens.directive_at(tokens[last + 1].start) == tokens.directive_at(
        start
    )
    if len(rows) == 1 and not rows[0].startswith(("if", "{")):
        rows = [rows[0].removesuffix(";")]
    elif has_semicolon:
        rows, end = ["{", *rows, "}"], tokens[last + 1].end
    else:
        rows = ["do {", *rows, "} while (0)"]
    count = text.count("\n", start, end) + 1
    cuts = [-(-len(rows) * line // count) for line in range(count + 1)]
    lines = [" ".join(rows[low:high]) for low, high in itertools.pairwise(cuts)]
    return Edit(start, end, (" \\" * in_macro + "\n" + edits.indentation(text, start) + "  ").join(lines))
