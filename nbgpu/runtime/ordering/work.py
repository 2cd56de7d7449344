"""Pieces of work with their vector clocks, and the streams that they are on."""

from __future__ import annotations

import collections
from collections.abc import Hashable
from typing import Any, Literal, NamedTuple

Engine = Literal["", "kernel", "copy in", "copy out", "copy", "host"]
"""What does the work on a GPU. A marker, such as an event, needs none."""
Clock = dict["Chain", int]


class Hold(NamedTuple):
    """How a call keeps the host."""

    cause: Literal["", "pageable", "wait"] = ""
    awaits: Literal["", "earlier work", "itself"] = ""
    """What is sure to have ended when the call returns."""


RETURNS = Hold()
WAITS = Hold("wait", "itself")
WAITS_FOR_PAGEABLE = Hold("pageable", "itself")
WAITS_UNSEEN = Hold("", "itself")
"""For a copy that is part of other work."""
STAGES = Hold("pageable")
"""An asynchronous copy from pageable memory has taken its source when it returns."""
WAITS_AND_STAGES = Hold("wait", "earlier work")
"""So has `cudaMemcpy`, whose last bytes may still be on their way."""


def hold_of_copy(engine: Engine, is_pageable: bool, is_asynchronous: bool) -> Hold:
    """As CUDA's documents have it."""
    if engine not in ("copy in", "copy out"):
        return RETURNS
    if not is_pageable:
        return RETURNS if is_asynchronous else WAITS
    if engine == "copy out":
        return WAITS_FOR_PAGEABLE if is_asynchronous else WAITS
    return STAGES if is_asynchronous else WAITS_AND_STAGES


class Chain:
    """Work of which each piece comes after the one before. Most are a stream's, for as long as that lives."""

    __slots__ = ("awaited", "gpu", "last", "touches")

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.last: Work | None = None
        self.awaited = 0
        """The host has waited for its work up to this tick."""
        self.touches: Any = None
        """What `Pending` keeps for it."""


class Track:
    """A stream, as the order sees it."""

    __slots__ = ("chain", "gpu", "is_blocking", "last", "name", "origin", "parent")

    def __init__(self, gpu: Gpu, name: str, is_blocking: bool, origin: Any = None, parent: Track | None = None) -> None:
        self.gpu, self.name = gpu, name
        self.is_blocking = is_blocking
        """It takes turns with the legacy default stream."""
        self.origin = origin
        """What tells the user which stream it is."""
        self.parent = parent
        """If it is only one node of a graph, or one command of a queue that keeps no order: that stream."""
        self.chain: Chain | None = None
        self.last: Work | None = None


class Gpu:
    """The streams of one device."""

    def __init__(self, name: str, on_cpu: bool = True) -> None:
        self.name, self.on_cpu = name, on_cpu
        self.default = Track(self, "the default stream", is_blocking=False)
        self.unawaited: dict[Chain, None] = {}
        self.blocking: dict[Chain, Work] = {}
        """The work that the default stream's next piece has to wait for."""
        self.spare: collections.OrderedDict[Chain, None] = collections.OrderedDict()
        """Those that no stream has. Taking them again keeps the clocks short."""


class Work:
    __slots__ = (
        "_whole_clock", "after", "chain", "clock", "engine", "hold", "implied", "is_checked", "number", "seconds",
        "site", "threads", "tick", "title", "track",
    )  # fmt: skip

    def __init__(self, number: int, track: Track, chain: Chain, clock: Clock) -> None:
        self.number, self.track, self.chain = number, track, chain
        self.tick: int = chain.last.tick + 1 if chain.last else 1
        self.clock = clock
        """For each other chain, the tick of its latest work that comes before this. It is shared, and never changed."""
        self._whole_clock: Clock | None = None
        self.after: tuple[int, ...] = ()
        """The numbers of the work that its stream and its events make it wait for."""
        self.implied: tuple[int, ...] = ()
        """And of what the legacy default stream does."""
        self.title = ""
        self.site: Hashable = None
        self.engine: Engine = ""
        self.hold, self.seconds, self.threads, self.is_checked = RETURNS, 0.0, 0, False

    @property
    def is_awaited(self) -> bool:
        return self.tick <= self.chain.awaited

    def follows(self, other: Work) -> bool:
        """Whether `other`, which was submitted before this, is sure to have ended when this starts."""
        chain = other.chain
        return chain is self.chain or other.tick <= chain.awaited or other.tick <= self.clock.get(chain, 0)

    @property
    def whole_clock(self) -> Clock:
        """With itself."""
        if self._whole_clock is None:
            self._whole_clock = unawaited(self.clock) | {self.chain: self.tick}
        return self._whole_clock


class Wait(NamedTuple):
    """The host's."""

    number: int
    after: tuple[int, ...]
    title: str
    site: Hashable
    cause: str


def unawaited(clock: Clock) -> Clock:
    return {chain: tick for chain, tick in clock.items() if tick > chain.awaited}
