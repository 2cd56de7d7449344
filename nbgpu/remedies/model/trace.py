"""A launch as the model takes it, and the record of what its threads did."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from nbgpu.diagnostics import Index3
from nbgpu.remedies.model.arithmetic import Numbers
from nbgpu.remedies.model.tree import Node

Mask = np.ndarray[Any, Any]
Space = Literal["global", "shared", "dynamic", "local", "thread"]
"""`local` is an OpenCL argument's."""


@dataclass(frozen=True)
class Memory:
    name: str
    space: Space
    shape: tuple[int, ...] = field(compare=False)
    """As the kernel indexes it."""
    item_size: int = field(compare=False)
    type: str = field(default="", compare=False)
    """Of an element."""
    given_shape: tuple[int, ...] = field(default=(), compare=False)
    """The shape of the array that was passed for a C pointer."""
    declaration: Node | None = field(default=None, compare=False)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def is_shared(self) -> bool:
        return self.space in ("shared", "dynamic", "local")


class Axis(NamedTuple):
    """One subscript of an access."""

    node: Node
    values: Numbers | None
    extent: int


class Pointer(NamedTuple):
    memory: Memory
    offset: Numbers | None
    """In bytes."""
    shape: tuple[int, ...]
    """The axes that have no subscript yet. Empty for one element."""
    item_size: int
    axes: tuple[Axis, ...] = ()
    member: str = ""

    @classmethod
    def to(cls, memory: Memory, offset: int = 0) -> Pointer:
        return cls(memory, np.asarray(offset, "i8"), memory.shape, memory.item_size)


Value = Numbers | Pointer | tuple[Any, ...] | dict[str, Any] | None


class Launch(NamedTuple):
    kernel: str
    """With its template arguments."""
    grid: Index3
    block: Index3
    shared_bytes: int
    arguments: Mapping[str, Value]
    warp_size: int
    is_in_program: bool
    """It was made by host code, and not from Python."""

    @property
    def threads(self) -> int:
        return math.prod(self.grid) * math.prod(self.block)

    def given(self, **arguments: Value) -> Launch:
        return self._replace(arguments={**self.arguments, **arguments})


class Variable(NamedTuple):
    value: Value
    sources: frozenset[Node] = frozenset()
    """The expressions that went into its value."""
    definition: Node | None = None
    """The one that it was last set to, if that is all there is to it."""
    dtype: np.dtype[Any] | None = None
    doubt: int = 0
    """How many unknown conditions are around its declaration."""


class Guard(NamedTuple):
    """A condition that a thread has passed."""

    condition: Node
    holds: bool
    owner: Node
    """The `if`, the loop or the expression that tests it."""
    is_exit: bool = False
    """The threads that failed it returned, or left the loop."""


class Frame(NamedTuple):
    """Where a function stands."""

    path: tuple[Node, ...]
    """Its body, and the statements and blocks down to the current one."""
    variables: Mapping[str, Variable]


@dataclass(eq=False)
class Access:
    node: Node
    kind: Literal["read", "write", "atomic"]
    pointer: Pointer
    mask: Mask
    sources: frozenset[Node]
    guards: tuple[Guard, ...]
    frames: tuple[Frame, ...]
    """The kernel's first."""
    is_certain: bool
    """No condition that the model does not know is around it."""
    counts_back: bool
    """A negative index counts from the end."""

    @property
    def memory(self) -> Memory:
        return self.pointer.memory

    @property
    def statement(self) -> Node:
        return self.frames[-1].path[-1]

    @functools.cached_property
    def index(self) -> Numbers | None:
        offset = self.pointer.offset
        return None if offset is None else np.broadcast_to(offset // self.memory.item_size, self.mask.shape)

    @functools.cached_property
    def outside(self) -> Mask:
        """The threads that leave the array, or a row of it."""
        found, (memory, offset, _, item_size, axes, _) = np.zeros_like(self.mask), self.pointer
        for _, values, extent in axes if len(axes) > 1 or self.counts_back else ():
            found |= False if values is None else (values < -extent * self.counts_back) | (values >= extent)
        if offset is not None:
            found |= (offset < 0) | (offset + item_size > memory.count * memory.item_size)
        return found & self.mask


class Point(NamedTuple):
    """Threads come to a barrier, have just done a statement, or start a loop's body, which is then its node."""

    node: Node
    is_barrier: bool
    mask: Mask
    alive: Mask
    """The threads that have not returned from the kernel."""
    guards: tuple[Guard, ...]
    path: tuple[Node, ...]
    is_certain: bool
    """No condition on data may have parted the block."""


@dataclass(eq=False)
class Trace:
    launch: Launch
    blocks: Numbers
    """The numbers of those that were replayed. Their threads lie end to end."""
    events: list[Access | Point] = field(default_factory=list)
    skipped_passes: bool = False
    """The middle of a long loop was left out."""
    has_other_syncs: bool = False
    """Threads also meet in ways that the model does not follow, such as shuffles and fences."""
    has_gaps: bool = False
    """Memory may have been reached that the model lost track of."""

    @property
    def block_size(self) -> int:
        return math.prod(self.launch.block)

    @property
    def is_whole(self) -> bool:
        return len(self.blocks) == math.prod(self.launch.grid) and not self.skipped_passes

    @functools.cached_property
    def accesses(self) -> list[Access]:
        return [event for event in self.events if isinstance(event, Access)]

    @functools.cached_property
    def barriers(self) -> list[Point]:
        return [event for event in self.events if isinstance(event, Point) and event.is_barrier]

    @functools.cached_property
    def strays(self) -> list[Access]:
        return [access for access in self.accesses if access.outside.any()]

    @functools.cached_property
    def memories(self) -> list[Memory]:
        return list(dict.fromkeys(access.memory for access in self.accesses))

    def of(self, memory: Memory, *kinds: str) -> list[Access]:
        return [each for each in self.accesses if each.memory == memory and (not kinds or each.kind in kinds)]

    def thread(self, block: Index3, thread: Index3) -> int | None:
        """Its place in each mask."""
        number = int(np.ravel_multi_index(block[::-1], self.launch.grid[::-1]))
        within = int(np.ravel_multi_index(thread[::-1], self.launch.block[::-1]))
        return next((int(place) * self.block_size + within for place in np.flatnonzero(self.blocks == number)), None)

    def splits_a_block(self, some: Mask, among: Mask | bool = True) -> bool:
        rows, others = some.reshape(-1, self.block_size), (among & ~some).reshape(-1, self.block_size)
        return bool((rows.any(axis=1) & others.any(axis=1)).any())

    def touched(self, memory: Memory, *kinds: str) -> Numbers | None:
        """The elements inside it, in order. None if the model does not know them."""
        found = [np.zeros(0, "i8")]
        for access in self.of(memory, *kinds):
            if access.index is None:
                return None
            inside = access.index[access.mask & ~access.outside]
            found += [inside + step for step in range(max(access.pointer.item_size // memory.item_size, 1))]
        return np.unique(np.concatenate(found))
