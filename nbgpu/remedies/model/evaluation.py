"""Evaluates expressions for all threads at once, and writes down each access that they make."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np

from nbgpu.remedies.model import arithmetic
from nbgpu.remedies.model.arithmetic import Numbers
from nbgpu.remedies.model.trace import Access, Axis, Frame, Guard, Mask, Pointer, Trace, Value, Variable
from nbgpu.remedies.model.tree import Code, Node, Unreadable

_STEP_COST = 1500
"""What a step of the model costs besides its threads, in threads."""
_ZERO = Node("number", "0")


class TooLong(Unreadable):
    """The launch has more threads or passes than a replay can afford."""


def truth(value: Value) -> Mask | None:
    if isinstance(value, Pointer):
        return np.asarray(True)
    return np.asarray(value != 0) if isinstance(value, np.ndarray) else None


class Evaluator:
    """A subclass adds calls and statements."""

    def __init__(self, code: Code, trace: Trace, changes: Mapping[object, Node], budget: int) -> None:
        self.code, self.trace, self.changes, self.budget = code, trace, changes, budget
        self.mask: Mask = np.ones(len(trace.blocks) * trace.block_size, bool)
        self.variables: dict[str, Variable] = {}
        self.guards: tuple[Guard, ...] = ()
        self.callers: tuple[Frame, ...] = ()
        self.path: tuple[Node, ...] = ()
        self.doubt = 0
        self.may_part = False
        """One of the unknown conditions around here may differ among the threads of a block."""
        self._own_loads: set[Node] = set()
        self._sources: set[Node] = set()
        self._positions: dict[str, Numbers] = {}

    def call(self, node: Node) -> Value:
        return None

    def value(self, node: Node) -> Value:
        node = self.changes.get(node.key, node) if self.changes else node
        self.budget -= _STEP_COST + len(self.mask)
        if self.budget < 0:
            raise TooLong
        kind, text, parts = node.kind, node.text, node.parts
        if kind == "number":
            return arithmetic.number(text, self.code.is_python)
        if kind == "position":
            return self.position(text)
        if kind == "binary":
            return self._binary(node)
        if kind == "choice":
            return self._choice(node)
        if kind == "assign":
            return self._assign(node)
        if kind == "call":
            return self.call(node)
        if kind == "cast":
            return converted(self.value(parts[0]), node.type)
        if kind == "tuple":
            return tuple(map(self.value, parts))
        if node.is_a("unary", "&"):
            place = self.place(parts[0])
            if not isinstance(place, Pointer) and parts[0].kind == "name":
                self.set(parts[0].text, Variable(None))
            return place._replace(shape=place.shape or (0,), axes=()) if isinstance(place, Pointer) else None
        if kind == "unary" and text != "*":
            return arithmetic.unary(text, self.value(parts[0]))
        place, sources = self.sourced(node, is_place=True)
        if isinstance(place, Pointer) and not place.shape:
            self.access(node, "read", place, sources)
            self._sources.add(node)
            is_own = place.memory.space == "thread" or any(axis.values is None for axis in place.axes)
            if is_own or place.offset is None or self._differs(sources):
                self._own_loads.add(node)
            return None
        self._sources |= sources - {node}
        return place

    def sourced(self, node: Node, is_place: bool = False) -> tuple[Value, frozenset[Node]]:
        """With the expressions that went into it."""
        outer, self._sources = self._sources, {node}
        try:
            return self.place(node) if is_place else self.value(node), frozenset(self._sources)
        finally:
            self._sources = outer

    def tested(self, node: Node) -> tuple[Mask | None, bool]:
        """A condition; and, if it is not known, whether it may differ within a block."""
        value, sources = self.sourced(node)
        self._sources |= sources - {node}
        return truth(value), value is None and self._differs(sources)

    def _differs(self, sources: frozenset[Node]) -> bool:
        return any(
            part.kind == "call" or part in self._own_loads or part.text.startswith(("thread.", "global."))
            for source in sources
            for part in source.walk()
        )

    def depend_on(self, sources: frozenset[Node]) -> None:
        self._sources |= sources

    def place(self, node: Node) -> Value:
        """An element is given as a pointer with no shape, and is not read."""
        node = self.changes.get(node.key, node) if self.changes else node
        if node.kind == "name":
            variable = self.variables.get(node.text, Variable(None))
            self._sources |= variable.sources
            return variable.value
        if node.kind == "index":
            return self.subscripted(self.value(node.parts[0]), node.parts[1:])
        if node.is_a("unary", "*"):
            return self.subscripted(self.value(node.parts[0]), [_ZERO])
        if node.kind == "member":
            is_arrow = node.type == ("->",)
            owner = self.subscripted(self.value(node.parts[0]), [_ZERO]) if is_arrow else self.place(node.parts[0])
            return _member(owner, node.text)
        return None if node.kind == "unknown" else self.value(node)

    def subscripted(self, array: Value, subscripts: list[Node]) -> Value:
        for node in subscripts:
            index = self.value(node)
            if isinstance(array, Pointer) and array.shape and not node.is_a("unknown", "slice"):
                array = self._stepped(array, node, index if isinstance(index, np.ndarray) else None)
            elif type(array) is tuple and isinstance(index, np.ndarray) and not index.ndim:
                array = array[int(index)] if -len(array) <= index < len(array) else None
            else:
                self.trace.has_gaps |= array is None or isinstance(array, Pointer)
                array = None
        return array

    def _stepped(self, array: Pointer, node: Node, index: Numbers | None) -> Pointer:
        (extent, *rest), offset = array.shape, None
        index = None if index is None else index.astype("i8")
        if index is not None and array.offset is not None:
            counted = np.where(index < 0, index + extent, index) if self.code.is_python else index
            offset = np.asarray(array.offset + counted * (math.prod(rest) * array.item_size))
        return array._replace(offset=offset, shape=tuple(rest), axes=(*array.axes, Axis(node, index, extent)))

    def access(
        self, node: Node, kind: Literal["read", "write", "atomic"], place: Pointer, sources: frozenset[Node]
    ) -> None:
        if self.mask.any():
            frames = *self.callers, Frame(self.path, self.variables)
            self.trace.events.append(
                Access(node, kind, place, self.mask, sources, self.guards, frames, not self.doubt, self.code.is_python)
            )

    def position(self, name: str) -> Numbers:
        if name not in self._positions:
            what, axis = name[:-2], "xyz".find(name[-1])
            _, grid, block, *_ = self.trace.launch
            thread = np.arange(len(self.mask)) % self.trace.block_size // math.prod(block[:axis]) % block[axis]
            number = np.repeat(self.trace.blocks // math.prod(grid[:axis]) % grid[axis], self.trace.block_size)
            values = {"thread": thread, "block": number, "global": number * block[axis] + thread}
            sizes = {"block_size": block[axis], "grid_size": grid[axis], "global_size": grid[axis] * block[axis]}
            self._positions[name] = np.asarray({**values, **sizes}[what], self.code.position_type)
        return self._positions[name]

    @contextlib.contextmanager
    def under(self, guard: Guard, condition: Mask | None, may_part: bool = True) -> Iterator[None]:
        """Only the threads that pass run what is inside. If it is not known which do, all run it, in doubt."""
        before = self.mask, self.guards, self.doubt, self.may_part
        self.guards = *self.guards, guard
        if condition is None:
            self.doubt, self.may_part = self.doubt + 1, self.may_part or may_part
        else:
            self.mask = self.mask & (condition == guard.holds)
        yield
        self.mask, self.guards, self.doubt, self.may_part = before

    def _binary(self, node: Node) -> Value:
        operator, left = node.text, self.value(node.parts[0])
        if operator in ("&&", "||"):
            with self.under(Guard(node.parts[0], operator == "&&", node), truth(left)):
                right = self.value(node.parts[1])
            return arithmetic.binary(operator, truth(left), truth(right))
        right = self.value(node.parts[1])
        return right if operator == "," else combined(operator, left, right)

    def _choice(self, node: Node) -> Value:
        condition, values = truth(self.value(node.parts[0])), []
        for holds, part in zip((True, False), node.parts[1:], strict=True):
            with self.under(Guard(node.parts[0], holds, node), condition):
                values.append(self.value(part))
        return None if condition is None else merged(condition, values[0], values[1], self.mask)

    def _assign(self, node: Node) -> Value:
        (target, source), operator = node.parts, node.text.split()[0]
        value, sources = self.sourced(source)
        operator = operator[0] if operator in ("++", "--") else operator[:-1]
        if target.kind == "tuple":
            known = value if type(value) is tuple and len(value) == len(target.parts) else [None] * len(target.parts)
            parts = source.parts if source.kind == "tuple" and known is value else [source] * len(known)
            for each, member, part in zip(target.parts, known, parts, strict=True):
                own = frozenset([part]).union(
                    *(self.variables.get(name, Variable(None)).sources for name in part.names())
                )
                self._store(each, "", Variable(member, own, part))
            return None
        old, new = self._store(target, operator, Variable(value, sources, None if operator else source))
        return old if node.text.endswith("after") else new

    def _store(self, target: Node, operator: str, new: Variable) -> tuple[Value, Value]:
        """Gives what it held, and what it holds."""
        place, sources = self.sourced(target, is_place=True)
        if isinstance(place, Pointer) and not place.shape:
            if operator:
                self.access(target, "read", place, sources)
            self.access(target, "write", place, sources)
            return None, None
        if operator:
            new = Variable(combined(operator, place, new.value), new.sources | sources - {target})
        root = next((part for part in target.walk() if part.kind == "name"), None)
        if target.kind == "name" or (target.kind == "member" and root):
            self.set((root or target).text, new if target.kind == "name" else Variable(None))
        return place, new.value

    def set(self, name: str, new: Variable) -> None:
        """Frames keep the dictionary as it was, so it is copied."""
        old = self.variables.get(name, Variable(np.asarray(0), doubt=self.doubt))
        value = new.value
        if old.dtype is not None and isinstance(value, np.ndarray):
            value = value.astype(old.dtype, copy=False)
        if self.doubt > old.doubt:
            value = None
        elif name in self.variables and not self.mask.all():
            is_partial = old.value is not None and not self.mask[self.present()].all()
            value = merged(self.mask, value, old.value, self.present()) if is_partial else value
            new = new._replace(sources=new.sources | old.sources) if is_partial else new
        self.variables = {
            **self.variables,
            name: old._replace(value=value, sources=new.sources, definition=new.definition),
        }

    def present(self) -> Mask:
        """The threads that have not returned."""
        return self.mask


def combined(operator: str, left: Value, right: Value) -> Value:
    if isinstance(right, Pointer) and operator == "+":
        left, right = right, left
    if not isinstance(left, Pointer) or isinstance(right, Pointer) or operator not in ("+", "-"):
        return arithmetic.binary(operator, left, right)
    step = math.prod(left.shape[1:]) * left.item_size * (1 if operator == "+" else -1)
    if not isinstance(right, np.ndarray) or left.offset is None:
        return left._replace(offset=None)
    return left._replace(offset=np.asarray(left.offset + right.astype("i8") * step), axes=())


def merged(condition: Mask, chosen: Value, other: Value, among: Mask) -> Value:
    if not (among & ~condition).any():
        return chosen
    if not (among & condition).any():
        return other
    if isinstance(chosen, np.ndarray) and isinstance(other, np.ndarray):
        return arithmetic.choose(condition, chosen, other)
    if isinstance(chosen, Pointer) and isinstance(other, Pointer) and chosen.memory == other.memory:
        offset = merged(condition, chosen.offset, other.offset, among)
        return chosen._replace(offset=offset if isinstance(offset, np.ndarray) else None)
    return None


def converted(value: Value, type: tuple[str, ...]) -> Value:
    if isinstance(value, Pointer):
        size = arithmetic.size_of(type) if "*" in type else None
        return value._replace(item_size=size, shape=(0,), axes=()) if size and size != value.item_size else value
    dtype = arithmetic.dtype_of(type)
    return value.astype(dtype, copy=False) if isinstance(value, np.ndarray) and dtype is not None else value


def _member(owner: Value, name: str) -> Value:
    if isinstance(owner, dict):
        found: Value = owner.get(name)
        return found
    if not isinstance(owner, Pointer):
        return None
    if not owner.shape:
        return owner._replace(member=f"{owner.member}.{name}")
    if name == "shape":
        return tuple(np.asarray(extent, "i8") for extent in owner.shape)
    return np.asarray(math.prod(owner.shape), "i8") if name == "size" else None
