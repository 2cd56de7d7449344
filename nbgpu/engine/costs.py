"""A kernel as a GPU's compiler would leave it, reduced to what takes time. The meter counts each part's runs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

from nbgpu.diagnostics import Span

Pipe = Literal["float", "integer", "double", "special", "tensor", "shuffle", "own memory", "other"]
"""What executes an instruction. A tensor core's is a product of 16 by 8 by 16 halves, or one that takes as long."""
Space = Literal["global", "shared", "constant", "own", "register"]

Work = Mapping[Pipe, float]
"""Instructions of one warp."""


class Access(NamedTuple):
    """A load, a store or an atomic, with the neighbours that a compiler joins to it."""

    span: Span | None
    kind: int
    """`AccessFlag.READ`, `WRITE` or `UPDATE`."""
    length: int
    instructions: int


class Chain(NamedTuple):
    """The longest series of instructions in a piece of which each waits for the one before."""

    arithmetic: int = 0
    doubles: int = 0
    near: int = 0
    """Loads from shared memory and a thread's own, and shuffles."""
    far: int = 0
    """Loads from global memory, and atomics there whose result is used."""


class Piece(NamedTuple):
    """Straight code with no barrier inside."""

    work: Mapping[Span | None, Work]
    """By line. Each of `accesses` is among the "other" instructions."""
    accesses: range
    chain: Chain
    span: Span | None
    """Of the chain's last load from global memory, or else of its end."""
    ends_in_barrier: bool
    live_words: int
    """The most 32-bit values that a thread holds at any point of it."""

    @property
    def instructions(self) -> float:
        return sum(count for work in self.work.values() for count in work.values())


class Code(NamedTuple):
    """Of all the kernels in a program."""

    pieces: list[Piece]
    accesses: list[Access]
    kernels: dict[str, list[int]]
    """The pieces that each may run, by its symbol."""
    own_bytes: dict[str, int]
    """Its variables that cannot be kept in registers, as an array is whose index is not constant."""
