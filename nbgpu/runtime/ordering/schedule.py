"""The model behind a timeline: when each piece of work could start, on a GPU with two copy engines.

A piece starts as soon as the host has submitted it, what it waits for has ended, and its engine is free. Kernels share
the GPU by their threads. The host's own code takes no time.
"""

from __future__ import annotations

import collections
import heapq
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from nbgpu.runtime.ordering.work import Wait, Work

RESIDENT_THREADS = 40 * 1024
"""A kernel with so many fills the GPU, as it does a T4."""


class Delay(NamedTuple):
    """Work could have run beside another stream's, but for this."""

    cause: str
    """One of a `Hold`'s, or "default stream"."""
    title: str
    site: Hashable
    seconds: float


class Schedule(NamedTuple):
    starts: dict[int, float]
    """By each step's number."""
    delays: list[Delay]


class _Engine:
    def __init__(self) -> None:
        self._running: list[tuple[float, float]] = []
        """The end of each piece, and its share."""
        self._load = self._latest_start = 0.0

    def take(self, ready: float, seconds: float, share: float) -> float:
        """Gives the start. Pieces come in the order in which they are ready."""
        start = max(ready, self._latest_start)
        while self._running and (self._running[0][0] <= start or self._load + share > 1 + 1e-9):
            end, freed = heapq.heappop(self._running)
            start, self._load = max(start, end), self._load - freed
        heapq.heappush(self._running, (start + seconds, share))
        self._load, self._latest_start = self._load + share, start
        return start


def schedule(steps: Sequence[Work | Wait]) -> Schedule:
    """What the first ones wait for, and is not among them, has ended."""
    by_number = {step.number: step for step in steps}
    before: dict[int, list[int]] = {}
    followers = collections.defaultdict(list)
    latest_wait: tuple[int, ...] = ()
    for step in steps:
        numbers = (*step.after, *(step.implied if isinstance(step, Work) else ()), *latest_wait)
        before[step.number] = [number for number in dict.fromkeys(numbers) if number in by_number]
        for number in before[step.number]:
            followers[number].append(step.number)
        latest_wait = (step.number,) if isinstance(step, Wait) else latest_wait

    engines: dict[Hashable, _Engine] = collections.defaultdict(_Engine)
    starts: dict[int, float] = {}
    ends: dict[int, float] = {}
    left = {number: len(earlier) for number, earlier in before.items()}
    ready = [(0.0, number) for number, count in left.items() if not count]
    while ready:
        start, number = heapq.heappop(ready)
        seconds = 0.0
        if isinstance(step := by_number[number], Work) and step.engine:
            seconds, share = step.seconds, min(step.threads / RESIDENT_THREADS, 1) if step.threads else 1
            start = engines[step.track.gpu, step.engine].take(start, seconds, share)
        starts[number], ends[number] = start, start + seconds
        for follower in followers[number]:
            left[follower] -= 1
            if not left[follower]:
                heapq.heappush(ready, (max(ends[earlier] for earlier in before[follower]), follower))
    return Schedule(starts, _delays(by_number, before, ends))


def _delays(steps: dict[int, Work | Wait], before: dict[int, list[int]], ends: dict[int, float]) -> list[Delay]:
    """Follows what each piece last waited for, past markers and the host, to the work that it did not run beside."""
    found = []
    traced: dict[int, tuple[Work | None, Work | Wait | None]] = {}
    """That work, and the step to blame. There is none if the stream or an event asked for the wait."""
    for number, step in steps.items():
        last = max(before[number], key=ends.__getitem__, default=None)  # Of equals the first, which is one asked for.
        blocker, blamed = traced[last] if last is not None else (None, None)
        if isinstance(step, Wait):
            blamed = blamed if isinstance(blamed, Wait) else step
        elif last in step.implied and last not in step.after:
            is_default = step.track is step.track.gpu.default
            blamed = step if is_default else steps[last or 0]
        if not (isinstance(step, Work) and step.engine and step.seconds):
            traced[number] = blocker, blamed
            continue
        traced[number] = step, None
        if blocker and blamed and blocker.track.name != step.track.name and _could_overlap(blocker, step):
            cause = blamed.cause if isinstance(blamed, Wait) else "default stream"
            found.append(Delay(cause, blamed.title, blamed.site, min(blocker.seconds, step.seconds)))
    return found


def _could_overlap(first: Work, second: Work) -> bool:
    is_small = 0 < first.threads + second.threads <= RESIDENT_THREADS
    return first.engine != second.engine or first.track.gpu is not second.track.gpu or is_small
