"""One small syntax tree for C and Python, which remembers where each part was written."""

from __future__ import annotations

import abc
import bisect
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from nbgpu.frontends.texts import Constant, Text

Kind = Literal[
    # Expressions. A `position` is such as `thread.x`, however the language spells it.
    "number", "name", "position", "unknown", "unary", "binary", "choice", "assign", "index", "member", "call", "cast",
    "tuple",
    # Statements.
    "block", "sequence", "if", "loop", "declare", "do", "barrier", "return", "break", "continue",
]  # fmt: skip

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


class Unreadable(Exception):
    """The model does not reach this code, or this launch."""


@dataclass(eq=False)
class Node:
    """The parts of each kind that has several:

    `if`: the condition, and one or two branches. `loop`: the start, the condition, the step and the body.
    `declare`: the first value, and an array's extents. `index`: the array, and its subscripts.
    A `block` has a scope, and a `sequence` none. A `do` is an expression as a statement.
    """

    kind: Kind
    text: str = ""
    """A name, a number or an operator. In a `block`, the bracket that opens it, if it has one."""
    parts: list[Node] = field(default_factory=list)
    start: int = 0
    end: int = 0
    is_written: bool = False
    """The source between `start` and `end` is just this, so it can be quoted and edited. Not so inside a macro."""
    type: tuple[str, ...] = ()
    """The words of a declaration's or a cast's type."""

    @property
    def key(self) -> object:
        """The same for all copies of a macro's argument."""
        return (self.start, self.end, self.kind) if self.is_written else self

    def walk(self) -> Iterator[Node]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def holds(self, other: Node) -> bool:
        return self.start <= other.start and other.end <= self.end

    def names(self) -> set[str]:
        return {node.text for node in self.walk() if node.kind == "name"}

    def is_a(self, kind: Kind, *texts: str) -> bool:
        return self.kind == kind and (not texts or self.text in texts)

    def operands(self, operator: str) -> list[Node]:
        """The terms of a sum, the factors of a product, and so on."""
        if self.is_a("binary", operator):
            return [operand for part in self.parts for operand in part.operands(operator)]
        return [self]


class Function(NamedTuple):
    name: str
    parameters: list[Node]
    """Declarations."""
    body: Node
    template: tuple[str, ...] = ()
    constants: Mapping[str, Constant] = {}


class Code(abc.ABC):
    """All the user's texts, end to end. A function is parsed when it is first asked for."""

    is_python = False
    position_type = "i8"

    def __init__(self, texts: Sequence[Text]) -> None:
        self.texts = texts
        self.text = "".join(f"{part.text}\n" for part in texts)
        self.starts = [0, *itertools.accumulate(len(part.text) + 1 for part in texts)]
        self.variables: list[Node] = []
        """Declared outside all functions."""
        self.constants: list[str] = []
        """The macros that stand for a number."""

    @abc.abstractmethod
    def function(self, name: str, arguments: int | None = None) -> Function | None: ...

    def kernel(self, name: str, arguments: int) -> Function | None:
        return self.function(name, arguments)

    @abc.abstractmethod
    def _parse(self, text: str, is_statement: bool) -> Node: ...

    def parse(self, text: str, at: Node, is_statement: bool = False) -> Node:
        """New code, as if it stood in the place of `at`."""
        parsed = self._parse(text, is_statement)
        for node in parsed.walk():
            node.start, node.end, node.is_written = at.start, at.end, False
        return parsed

    def quote(self, node: Node) -> str:
        return " ".join(self.text[node.start : node.end].split())

    def line(self, offset: int) -> int:
        number = bisect.bisect_right(self.starts, offset) - 1
        return self.texts[number].first_line + self.text.count("\n", self.starts[number], offset)

    def file(self, offset: int) -> str | None:
        return self.texts[bisect.bisect_right(self.starts, offset) - 1].file

    def before(self, node: Node) -> str:
        """What its first line has ahead of it."""
        return self.text[self.text.rfind("\n", 0, node.start) + 1 : node.start]

    def after(self, node: Node) -> str:
        return self.text[node.end : self.text.find("\n", node.end)]
