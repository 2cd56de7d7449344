"""Takes an index apart into the coordinates that it was made of, and finds names for their limits."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nbgpu.remedies.case import Case
from nbgpu.remedies.model.arithmetic import Numbers
from nbgpu.remedies.model.trace import Access, Frame, Mask, Pointer
from nbgpu.remedies.model.tree import Node


class Coordinate(NamedTuple):
    """`row * width + column` has two. Each must lie from zero up to its extent."""

    terms: list[Node]
    values: Numbers
    extent: int
    limit: str = ""
    """The extent, where the index or the language has a name for it."""
    stride: int = 1
    shift: int = 0
    """Added to the terms: its share of the constant in `cell - width`."""

    def text(self, case: Case) -> str:
        shift = f" {'+-'[self.shift < 0]} {abs(self.shift)}" if self.shift else ""
        return " + ".join(map(case.code.quote, self.terms)) + shift

    def outside(self, access: Access) -> Mask:
        found: Mask = access.mask & ((self.values < -self.extent * access.counts_back) | (self.values >= self.extent))
        return found


def coordinates(case: Case, access: Access) -> list[Coordinate]:
    pointer, found = access.pointer, []
    if access.index is None or not pointer.axes:
        return []
    array = next((case.code.quote(node) for node in access.node.walk() if node.kind == "name"), "")
    for number, (node, values, extent) in enumerate(pointer.axes):
        if values is None:
            continue
        if len(pointer.axes) == 1 and not case.code.is_python:  # The pointer may start anywhere in its array.
            assert pointer.offset is not None
            starts = np.broadcast_to(pointer.offset - values * pointer.item_size, access.mask.shape)[access.mask]
            if starts.min() != starts.max():
                continue
            extent = (access.memory.count * access.memory.item_size - int(starts[0])) // pointer.item_size
        limit = f"{array}.shape[{number}]" if case.code.is_python else ""
        found += _split(case, access, Coordinate([node], np.broadcast_to(values, access.mask.shape), extent, limit))
    return [coordinate for coordinate in found if all(term.is_written for term in coordinate.terms)]


def definition(case: Case, access: Access, node: Node) -> Node:
    """What a variable was set to, if that still holds here; any other expression itself."""
    frame = access.frames[-1]
    variable = frame.variables.get(node.text) if node.kind == "name" else None
    if variable is None or variable.definition is None or node.text in case.counters:
        return node
    own, defined = case.numbers(frame, node), case.numbers(frame, variable.definition)
    holds = own is not None and defined is not None and ((own == defined) | ~access.mask).all()
    return variable.definition if holds else node


def mirror_of(case: Case, access: Access, coordinate: Coordinate) -> Node | None:
    """`n - i`, if it runs from the extent down where it was meant to start one below."""
    node = definition(case, access, coordinate.terms[0])
    if len(coordinate.terms) > 1 or not node.is_a("binary", "-") or not all(part.is_written for part in node.parts):
        return None
    length, counted = (
        case.number(access, node.parts[0].operands("+")[-1]),
        case.numbers(access.frames[-1], node.parts[1]),
    )
    if (
        length is None
        or counted is None
        or not counted.ndim
        or coordinate.values[access.mask].max() != coordinate.extent
    ):
        return None
    return node if length in (coordinate.extent, counted[access.mask].max() + 1) else None


def _split(case: Case, access: Access, whole: Coordinate) -> list[Coordinate]:
    frame = access.frames[-1]
    terms = [term for node in whole.terms for term in node.operands("+")]
    terms = definition(case, access, terms[0]).operands("+") if len(terms) == 1 else terms
    rows = []
    for term in terms if len(terms) > 1 else ():
        factors = definition(case, access, term).operands("*")
        fixed = [factor for factor in factors if case.is_fixed(frame, factor)]
        major = [factor for factor in factors if factor not in fixed]
        if fixed and len(major) == 1 and not _is_a_tile(case, access, major[0], fixed):
            rows.append((int(np.prod([case.number(access, factor) or 0 for factor in fixed])), term, major, fixed))
    stride, term, major, fixed = max(rows, key=lambda row: row[0], default=(0, terms[0], [], []))
    if stride < 2 or whole.extent % stride:
        return _neighbour(case, access, whole)
    minor = [other for other in terms if other is not term]
    values = [case.numbers(frame, node) for node in (*major, *minor)]
    known = [np.broadcast_to(each, access.mask.shape) for each in values if each is not None]
    if len(known) < len(values):
        return [whole]
    limit = " * ".join(map(case.code.quote, fixed)) if all(factor.is_written for factor in fixed) else ""
    parts = (
        Coordinate(major, known[0], whole.extent // stride, "", whole.stride * stride),
        Coordinate(minor, sum(known[2:], known[1]), stride, limit, whole.stride),
    )
    return [coordinate for part in parts for coordinate in _split(case, access, part)]


def _neighbour(case: Case, access: Access, whole: Coordinate) -> list[Coordinate]:
    """`cell + 1` is in the next column, and `cell - width` in the row before."""
    node = definition(case, access, whole.terms[0])
    if len(whole.terms) > 1 or not node.is_a("binary", "+", "-") or not case.is_fixed(access.frames[-1], node.parts[1]):
        return [whole]
    rest = (case.number(access, node.parts[1]) or 0) * (1 if node.text == "+" else -1) * whole.stride
    parts = _split(case, access, whole._replace(terms=node.parts[:1], values=whole.values - rest // whole.stride))
    for place, part in enumerate(parts):
        shift = round(rest / part.stride)
        parts[place], rest = (
            part._replace(values=part.values + shift, shift=part.shift + shift),
            rest - shift * part.stride,
        )
    return parts if len(parts) > 1 else [whole]


def _is_a_tile(case: Case, access: Access, major: Node, fixed: list[Node]) -> bool:
    """As in `blockIdx.x * blockDim.x` or `pass * TILE`, where the terms are one coordinate together."""
    stride = int(np.prod([case.number(access, factor) or 0 for factor in fixed]))
    is_given = any(factor.names() & case.launch.arguments.keys() for factor in fixed)
    sources = [major, definition(case, access, major)]
    is_per_thread = any(name.startswith("thread") for name in case.positions(sources))
    return bool(case.positions(fixed)) or (stride in case.launch.block and not is_given and not is_per_thread)


def varying(case: Case, frame: Frame, node: Node) -> Iterator[Node]:
    """The variables and positions in it that differ from thread to thread, or from pass to pass."""
    return (part for part in node.walk() if part.kind in ("name", "position") and _varies(case, frame, part))


def _varies(case: Case, frame: Frame, node: Node) -> bool:
    return not isinstance(getattr(frame.variables.get(node.text), "value", None), Pointer | dict) and not case.is_fixed(
        frame, node
    )


class Limits:
    """The numbers that have names where a frame stands: arguments first, then constants and the sizes of arrays."""

    def __init__(self, case: Case, frame: Frame) -> None:
        self._case, self._frame = case, frame

    @functools.cached_property
    def named(self) -> dict[str, int]:
        case, frame = self._case, self._frame
        names = sorted(
            frame.variables.keys() - {"warpSize"}, key=lambda name: (name not in case.launch.arguments, name)
        )
        for name, variable in frame.variables.items():
            if isinstance(variable.value, dict):
                names += [f"{name}.{member}" for member in variable.value]
        used = {word for word in case.code.constants if word in case.code.quote(frame.path[0])}
        names += sorted(case.code.constants, key=lambda name: name not in used)
        nodes = {name: case.code.parse(name, frame.path[-1]) for name in names if name}
        values = {name: case.numbers(frame, node) for name, node in nodes.items() if case.is_fixed(frame, node)}
        return {name: int(value.max()) for name, value in values.items() if value is not None}

    @property
    def arguments(self) -> dict[str, int]:
        return {
            name: value for name, value in self.named.items() if name.partition(".")[0] in self._case.launch.arguments
        }

    def exactly(self, value: int, taken: frozenset[str] = frozenset()) -> str:
        """Where several names fit, one that is not `taken`."""
        fitting = sorted((name for name, own in self.named.items() if own == value), key=lambda name: name in taken)
        return next(iter(fitting), "")

    def product(self, value: int) -> str:
        for count in (2, 3):
            for names in itertools.combinations_with_replacement(self.arguments, count):
                if np.prod([self.arguments[name] for name in names]) == value and len(set(names)) == count:
                    return " * ".join(names)
        return next((f"{name} * {name}" for name, own in self.arguments.items() if own * own == value), "")
