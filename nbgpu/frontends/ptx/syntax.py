"""Splits the text of an `asm` into declarations, labels, braces and instructions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

NAME = r"[%$A-Za-z_][\w$]*"
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_PIECE = re.compile(rf"\s*(?:(?P<brace>[{{}}])|(?P<label>{NAME})\s*:(?!:)|(?P<statement>[^;]*)(?:;|\Z))")
_INSTRUCTION = re.compile(rf"(?:@\s*(!?\s*{NAME})\s+)?([A-Za-z]\w*(?:\s*\.[\w:]+)*)(.*)", re.DOTALL)
_DECLARATION = re.compile(r"\.reg\s*\.(\w+)\s+([^.]+)")
_DECLARED = re.compile(rf"\s*({NAME})\s*(?:<\s*(\d{{1,4}})\s*>)?\s*")
_WITHOUT_EFFECT = (".pragma", ".loc ", ".file")


class Unsupported(Exception):
    def __init__(self, what: str, help: str = "") -> None:
        super().__init__(what)
        self.what, self.help = what, help


class Brace(NamedTuple):
    opens: bool


class Label(NamedTuple):
    name: str


class Declaration(NamedTuple):
    type: str
    names: list[str]


class Instruction:
    """Whoever translates it takes the qualifiers that it knows. One that is left over is refused."""

    def __init__(self, guard: str | None, name: str, operands: list[str]) -> None:
        self.guard, self.name, self.operands = guard, name, operands
        self.opcode, *self.qualifiers = name.split(".")

    def take(self, *choices: str) -> str | None:
        """The first qualifier that is one of these."""
        found = next((qualifier for qualifier in self.qualifiers if qualifier in choices), None)
        if found:
            self.qualifiers.remove(found)
        return found

    def need(self, *choices: str) -> str:
        if found := self.take(*choices):
            return found
        raise self.unsupported()

    def exactly(self, count: int) -> list[str]:
        if len(self.operands) != count:
            help = f"in this form it takes {count}"
            raise Unsupported(f"the PTX instruction `{self.name}` with {len(self.operands)} operands", help)
        return self.operands

    def unsupported(self) -> Unsupported:
        return Unsupported(f"the PTX instruction `{self.name}`")


Piece = Brace | Label | Declaration | Instruction


def parse(text: str) -> Iterator[Piece]:
    """The statement's operands are `%0` and so on, and a register's name has one percent sign at most."""
    for piece in _PIECE.finditer(_COMMENT.sub(" ", text)):
        statement = (piece["statement"] or "").strip()
        if piece["brace"]:
            yield Brace(piece["brace"] == "{")
        elif piece["label"]:
            yield Label(piece["label"])
        elif declaration := _DECLARATION.fullmatch(statement):
            yield Declaration(declaration[1], [name for part in split(declaration[2]) for name in _declared(part)])
        elif instruction := _INSTRUCTION.fullmatch(statement):
            yield Instruction(instruction[1], "".join(instruction[2].split()), split(instruction[3]))
        elif statement and not statement.startswith(_WITHOUT_EFFECT):
            raise Unsupported(f"the PTX `{' '.join(statement.split())[:60]}`")


def split(text: str) -> list[str]:
    """At the commas outside brackets."""
    return [part.strip() for part in re.findall(r"(?:\{[^}]*\}|\[[^\]]*\]|[^,])+", text) if part.strip()]


def elements(operand: str, count: int) -> list[str]:
    """Of a vector in braces. One alone may go without them."""
    parts = split(operand[1:-1]) if operand.startswith("{") else [operand]
    if len(parts) != count:
        raise Unsupported(f"the PTX operand `{operand}`", f"the instruction takes {count} registers here")
    return parts


def pair(operand: str) -> tuple[str, str | None]:
    """Of `d|p`, where the second is optional."""
    first, _, second = operand.partition("|")
    return first.strip(), second.strip() or None


def _declared(text: str) -> list[str]:
    if not (match := _DECLARED.fullmatch(text)):
        raise Unsupported(f"the PTX register `{text}`")
    return [f"{match[1]}{number}" for number in range(int(match[2]))] if match[2] else [match[1]]
