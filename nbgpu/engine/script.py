"""What the numbers in a traced kernel's log stand for."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from nbgpu.diagnostics import Span
from nbgpu.frontends.ctype import CType, Signature


class Variable(NamedTuple):
    name: str
    type: CType
    last_line: int
    """Zero if it is in scope to its function's end."""


class Point(NamedTuple):
    """Where a thread comes to a line."""

    span: Span
    loops: tuple[int, ...]
    """Those around it, outermost first."""
    goes_on: bool
    """The statement has several lines, and comes back to this one."""


class Loop(NamedTuple):
    inner: tuple[int, ...]
    slots: range
    """Of the variables that are declared inside it, which each pass starts without."""


@dataclass
class Script:
    functions: list[str] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    kernels: dict[str, Signature] = field(default_factory=dict)
    """By their symbols, with `const` on each pointer that nothing is written through."""
    elements: dict[str, CType] = field(default_factory=dict)
    """Of a Python kernel's arrays, by their names. Its signature has no fields for records or complex numbers."""
    types: dict[int, CType] = field(default_factory=dict)
    """Of the user's variables outside any thread, by the numbers of their arrays."""
