"""The happens-before relation of streams, events and the host, and the hazards that it leaves."""

from __future__ import annotations

import abc
import collections
import itertools
import math
import threading
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from nbgpu.backends.device import Memory
from nbgpu.backends.footprints import Footprint, Use
from nbgpu.diagnostics import Span
from nbgpu.runtime.ordering.pending import Pending, Touch
from nbgpu.runtime.ordering.work import Chain, Clock, Gpu, Track, Wait, Work, unawaited

MOST_STEPS = 4096
_LARGEST_BATCH = 1 << 15
_MOST_HAZARDS = 8
"""For one footprint."""
_NO_CLOCK: Clock = {}


class Hazard(NamedTuple):
    """Two uses of the same bytes, which nothing orders."""

    earlier: Touch
    work: Work | None
    """The later one's, or None for the host itself."""
    footprint: Footprint
    address: int
    """The first that they share."""
    offset: int
    """The same byte, counted from the later footprint's base."""


def causes(hazards: Sequence[Hazard]) -> list[Hazard]:
    """Of one piece of work's, latest first. A wait for these would cover the others."""
    kept: list[Hazard] = []
    for hazard in hazards:
        if not any(later.earlier.work.follows(hazard.earlier.work) for later in kept):
            kept.append(hazard)
    return kept


class Client(abc.ABC):
    """Whoever gives an `Order` its work: a program, or Python."""

    minds_staging = False
    """Whether a blocking copy from pageable memory counts as pending. Even NVIDIA's samples ignore that."""

    outlives_errors = False
    """It goes on after a launch in which the checker has found an error, so that launch needs its place too."""

    takes_batches = False
    """It can be told of hazards as late as the next wait. Finding them together costs less. It has to `settle` last."""

    @abc.abstractmethod
    def call(self) -> tuple[str, Hashable]:
        """The name of the function that the user is calling, and the site of that call."""

    @abc.abstractmethod
    def span(self, site: Any) -> Span | None: ...

    @abc.abstractmethod
    def report_hazards(self, hazards: Sequence[Hazard]) -> None:
        """They are of one piece of work, which the order has taken in full. So this may raise."""


class Order:
    def __init__(self, client: Client, is_needed: bool = True) -> None:
        self.client = client
        self.is_needed = is_needed
        """False while nothing can collide: there are only default streams, and no memory that the host shares."""
        self.steps: collections.deque[Work | Wait] = collections.deque(maxlen=MOST_STEPS)
        """The latest, for the timeline."""
        self.aliases: dict[int, int] = {}
        """For an allocation that stands in for other memory, the address of that."""
        self.pending = Pending()
        self._gpus: dict[Hashable, Gpu] = {}
        self._watched: dict[Memory, bool] = {}
        self._numbers, self._stream_numbers = itertools.count(), itertools.count(1)
        self._freed: collections.deque[tuple[int, int]] = collections.deque()
        self._unsettled: list[tuple[Work, Sequence[Footprint]]] = []
        self._last_awaited: Clock = _NO_CLOCK
        self._lock = threading.RLock()

    # Streams.

    def gpu(self, key: Hashable, name: str, on_cpu: bool = True) -> Gpu:
        return self._gpus.get(key) or self._gpus.setdefault(key, Gpu(name, on_cpu))

    def track(self, gpu: Gpu, is_blocking: bool, origin: Any = None, noun: str = "stream") -> Track:
        self.is_needed = True
        return Track(gpu, f"{noun} {next(self._stream_numbers)}", is_blocking, origin)

    def branch(self, parent: Track, after: Sequence[Work]) -> Track:
        """For work that comes after `after`, and not after the rest of its stream's. `close` it afterwards."""
        track = Track(parent.gpu, parent.name, False, parent.origin, parent.parent or parent)
        self.add(track, after)
        return track

    def close(self, track: Track) -> None:
        """It gets no more work. What it has goes on."""
        if track.chain:
            track.gpu.spare[track.chain], track.chain = None, None

    def watches(self, memory: Memory) -> bool:
        """Whether work in this memory is given its bytes."""
        if memory not in self._watched:
            self._watched[memory] = memory.tell_of_frees(self)
        return self._watched[memory]

    # Work.

    def add(self, track: Track, after: Sequence[Work] = ()) -> Work:
        """The next piece of a stream's work. Until it is given a title and bytes, it is a marker."""
        with self._lock:
            gpu, last = track.gpu, track.last
            before = [last, *after] if last else after
            implied: Sequence[Work] = ()
            if track.is_blocking:
                if (legacy := gpu.default.last) and not (last and last.number > legacy.number):
                    implied = [legacy]
            elif track is gpu.default and gpu.blocking:
                implied = list(gpu.blocking.values())
                gpu.blocking.clear()
            if last and not (after or implied):
                chain, clock = last.chain, last.clock
            else:
                chain, clock = self._join(track, [*before, *implied])
            work = track.last = chain.last = Work(next(self._numbers), track, chain, clock)
            work.after = tuple([each.number for each in before])
            if implied:
                work.implied = tuple([each.number for each in implied])
            gpu.unawaited[chain] = None
            if track.is_blocking:
                gpu.blocking[chain] = work
            self.steps.append(work)
            return work

    def _join(self, track: Track, before: Sequence[Work]) -> tuple[Chain, Clock]:
        spare, chain = track.gpu.spare, track.chain
        if chain is None:
            chain = next((each.chain for each in before if each.chain in spare and each.chain.last is each), None)
        clock, is_shared = _NO_CLOCK, True
        for each in before:
            if each.is_awaited or each.tick <= clock.get(each.chain, 0):
                continue
            theirs = each.clock if each.chain is chain else each.whole_clock
            if not clock:
                clock = theirs
                continue
            clock, is_shared = unawaited(clock) if is_shared else clock, False
            clock.update({other: tick for other, tick in theirs.items() if tick > clock.get(other, other.awaited)})
        chain = track.chain = chain or _spare_chain(track.gpu, clock) or Chain(track.gpu)
        spare.pop(chain, None)
        return chain, clock

    def mark(self, track: Track, after: Sequence[Work] = ()) -> Work:
        """A marker that knows its line."""
        work = self.add(track, after)
        work.title, work.site = self.client.call()
        return work

    def hazards(self, work: Work | None, footprints: Iterable[Footprint]) -> list[Hazard]:
        """Of `work`, or with None of the host."""
        with self._lock:
            self._forget_freed()
            if not self.pending.chains or (work and not self.pending.could_collide(work)):
                return []
            found = []
            for own in footprints:
                if own.start < own.end and not (work and own.is_the_hosts):
                    base = self.aliases.get(own.base, own.base)
                    collisions = self.pending.collisions(work, own.use, base + own.start, base + own.end, own.pattern)
                    for touch, address in itertools.islice(collisions, _MOST_HAZARDS):
                        found.append(Hazard(touch, work, own, address, address - base))
            return sorted(found, key=lambda hazard: -hazard.earlier.work.number)

    def touch(self, work: Work, footprints: Sequence[Footprint]) -> None:
        """Gives `work` its bytes, and has the host wait as its call does."""
        if work.hold.cause:
            self.steps.append(Wait(next(self._numbers), (work.number,), work.title, work.site, work.hold.cause))
        if self.client.takes_batches and not work.hold.awaits and len(self._unsettled) < _LARGEST_BATCH:
            self._unsettled.append((work, footprints))
        else:
            self.settle()
            self._touch(work, footprints)

    def settle(self) -> None:
        if self._unsettled:
            unsettled, self._unsettled = self._unsettled, []
            for work, footprints in unsettled:
                self._touch(work, footprints)

    def _are_apart(self, batch: Sequence[tuple[Work, Sequence[Footprint]]]) -> bool:
        """Whether no two chains come near the same bytes, which a sort tells more quickly than any search."""
        stretches = [
            ((base := self.aliases.get(each.base, each.base)) + each.start, base + each.end, id(work.chain))
            for work, footprints in batch
            for each in footprints
        ]
        reach, owner = -math.inf, 0
        for start, end, chain in sorted(stretches):
            if start < reach and chain != owner:
                return False
            reach, owner = max(reach, end), chain
        return True

    def _touch(self, work: Work, footprints: Sequence[Footprint]) -> None:
        with self._lock:
            found, awaits = causes(self.hazards(work, footprints)) if footprints else [], work.hold.awaits
            if awaits == "earlier work" and not self.client.minds_staging:
                awaits = "itself"
            if awaits == "earlier work":
                self._await(work, work.tick - 1)
            if awaits == "itself":
                self._await(work, work.tick)
            else:
                for own in footprints:
                    if own.start < own.end:
                        self.pending.add(Touch(work, own, self.aliases.get(own.base, own.base)))
        if found:
            self.client.report_hazards(found)

    def if_added(self, track: Track) -> Work:
        """The stream's next piece, which is not added."""
        with self._lock:
            gpu = track.gpu
            others = gpu.blocking.values() if track is gpu.default else [gpu.default.last] * track.is_blocking
            before = [track.last, *others]
            apart = Track(Gpu(gpu.name), track.name, False)
            return Work(next(self._numbers), track, *self._join(apart, [each for each in before if each]))

    def steps_after(self, number: int) -> list[Work | Wait]:
        with self._lock:
            return [step for step in self.steps if step.number > number]

    # The host.

    def wait(self, works: Sequence[Work]) -> None:
        with self._lock:
            if (batch := self._unsettled) and not self.pending.chains:
                ticks = {work.chain: work.tick for work in works}
                if all(work.tick <= ticks.get(work.chain, 0) for work, _ in batch) and self._are_apart(batch):
                    self._unsettled = []
            for work in works:
                self._await(work, work.tick)
            if works:
                numbers = tuple([work.number for work in works])
                self.steps.append(Wait(next(self._numbers), numbers, *self.client.call(), "wait"))

    def wait_for_stream(self, track: Track) -> None:
        """That includes what the legacy default stream has put in its way."""
        if track.gpu.unawaited and (track.is_blocking or track is track.gpu.default):
            self.add(track)
        self.wait([track.last] if track.last and track.gpu.unawaited else [])

    def wait_for_gpu(self, gpu: Gpu) -> None:
        with self._lock:
            self.wait([chain.last for chain in gpu.unawaited if chain.last])

    def wait_for_all(self) -> None:
        for gpu in list(self._gpus.values()):
            self.wait_for_gpu(gpu)

    def excuse(self, work: Work) -> None:
        """The host may have waited for it by some means of its own, such as a flag."""
        with self._lock:
            self._await(work, work.tick, is_sure=False)

    def _await(self, work: Work, tick: int, is_sure: bool = True) -> None:
        self.settle()
        others = () if work.clock is self._last_awaited else work.clock.items()
        self._last_awaited = work.clock if is_sure else _NO_CLOCK
        for chain, last in (*others, (work.chain, tick)):
            if last > chain.awaited:
                chain.awaited = last
                self.pending.retire(chain)
            if is_sure and chain.last and chain.last.tick == last:
                chain.gpu.unawaited.pop(chain, None)
                chain.gpu.blocking.pop(chain, None)

    def host_uses(self, footprints: Iterable[Footprint]) -> None:
        """Each piece of work that the host collides with is reported once."""
        self.settle()
        with self._lock:
            found = self.hazards(None, footprints)
            for touch in dict.fromkeys(hazard.earlier for hazard in found):
                self.pending.remove(touch)
        if found:
            self.client.report_hazards(causes(found))

    def is_free_for_host(self, use: Use, start: int, end: int) -> bool:
        return next(self.pending.collisions(None, use, start, end), None) is None

    def forget(self, address: int, nbytes: int) -> None:
        """The memory has been freed. May be called by the garbage collector, at any moment and on any thread."""
        address = self.aliases.pop(address, address)
        if self.pending.chains:
            self._freed.append((address, address + nbytes))

    def _forget_freed(self) -> None:
        while self._freed:
            self.pending.forget(*self._freed.popleft())


def _spare_chain(gpu: Gpu, clock: Clock) -> Chain | None:
    """The one that has been spare for longest, if work with this clock comes after all of it."""
    chain = next(iter(gpu.spare), None)
    if chain is None or chain.last is None or chain.last.tick <= max(chain.awaited, clock.get(chain, 0)):
        return chain
    gpu.spare[chain] = gpu.spare.pop(chain)
    return None
