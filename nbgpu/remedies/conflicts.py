"""Which accesses of a replay touch the same element from different threads."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nbgpu.remedies.model.arithmetic import Numbers
from nbgpu.remedies.model.trace import Access, Memory, Trace

_CLASHES = {"read": ("write", "atomic"), "write": ("read", "write", "atomic"), "atomic": ("read", "write")}
_SEVERAL = -2


def _elements(trace: Trace, access: Access, per_block: bool) -> tuple[Numbers, Numbers]:
    """What it touches inside its array, and the thread that touches each."""
    threads = np.flatnonzero(access.mask & ~access.outside)
    if access.index is None:
        return threads[:0], threads[:0]
    return access.index[threads] + per_block * (threads // trace.block_size) * access.memory.count, threads


def collides(trace: Trace, access: Access, per_block: bool) -> bool:
    """Several threads of it touch one element."""
    elements, _ = _elements(trace, access, per_block)
    return len(np.unique(elements)) < len(elements)


def shares_elements(trace: Trace, memory: Memory) -> bool:
    """Two threads make plain writes to one element."""
    pairs = [_elements(trace, access, memory.space != "global") for access in trace.of(memory, "write")]
    if not pairs or memory.space == "thread":
        return False
    elements, threads = map(np.concatenate, zip(*pairs, strict=True))
    return len(np.unique(elements)) < len(np.unique(elements * len(trace.blocks) * trace.block_size + threads))


def crosses_blocks(trace: Trace, first: list[Access], second: list[Access]) -> bool:
    """One block touches an element in `first`, and another touches it in `second`."""
    if not (first and second) or first[0].memory.space != "global":
        return False
    sides = [[_elements(trace, access, False) for access in side] for side in (first, second)]
    (elements, threads), (others, other_threads) = (map(np.concatenate, zip(*side, strict=True)) for side in sides)
    known, places = np.unique(np.concatenate([elements, others]), return_inverse=True)
    lowest, highest = np.full(len(known), len(trace.blocks)), np.full(len(known), -1)
    np.minimum.at(lowest, places[: len(elements)], threads // trace.block_size)
    np.maximum.at(highest, places[: len(elements)], threads // trace.block_size)
    own, blocks = places[len(elements) :], other_threads // trace.block_size
    return bool(((highest[own] >= 0) & ((lowest[own] != blocks) | (highest[own] != blocks))).any())


def within_blocks(trace: Trace, memory: Memory, assumes_worst: bool) -> Iterator[tuple[int, int]]:
    """Pairs of places among the events that need a barrier between them: each access, and the latest that it clashes
    with. With `assumes_worst`, an index that comes from data clashes with all other statements."""
    members: dict[str, list[tuple[int, Access]]] = {}
    for time, event in enumerate(trace.events):
        if isinstance(event, Access) and event.memory == memory and memory.space != "thread":
            members.setdefault(event.pointer.member, []).append((time, event))
    for events in members.values():
        yield from _known_clashes(trace, events)
        for place, (time, access) in enumerate(events if assumes_worst else ()):
            for before, other in reversed(events[max(place - 64, 0) : place]):
                is_open = (access.index is None or other.index is None) and other.statement is not access.statement
                if is_open and other.kind in _CLASHES[access.kind]:
                    yield before, time
                    break


def _known_clashes(trace: Trace, events: list[tuple[int, Access]]) -> Iterator[tuple[int, int]]:
    touched = [_elements(trace, access, True) for _, access in events]
    known = np.unique(np.concatenate([elements for elements, _ in touched]))
    # For each kind of access to each element: the latest one's time and thread, and the latest of any other thread.
    latest = {kind: np.full((3, len(known)), -1) for kind in _CLASHES}
    for (time, access), (elements, threads) in zip(events, touched, strict=True):
        places, before = np.searchsorted(known, elements), -1
        for kind in _CLASHES[access.kind]:
            times, owners, others = latest[kind][:, places]
            before = max(before, int(np.max(np.where(owners == threads, others, times), initial=-1)))
        if before >= 0:
            yield before, time
        times, owners, others = latest[access.kind]
        others[places] = np.where(owners[places] == threads, others[places], times[places])
        times[places], owners[places] = time, threads
        owners[places[owners[places] != threads]] = _SEVERAL
