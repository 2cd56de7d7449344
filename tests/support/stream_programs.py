"""Seeded programs of streams, and a plain reachability check on each one's graph. It shares no code with the product.

One CUDA program, tests/programs/streams/steps.cu, reads the steps and does each on a line of its own.
"""

import random
from typing import NamedTuple

LEGACY, BLOCKING, NON_BLOCKING = [0], [1, 2], [3, 4]
STREAMS, EVENTS, LENGTH = 5, 3, 64
DEVICE, PINNED, MANAGED = [0, 1], [2], [3]
KINDS = [
    "kernel",
    "copy",
    "fill",
    "read",
    "write",
    "record",
    "wait",
    "sync_stream",
    "sync_event",
    "sync_device",
    "blocking_copy",
]
_WEIGHTS = [8, 4, 2, 2, 2, 5, 6, 2, 1, 0.4, 1]


class Step(NamedTuple):
    """It uses `count` elements of each array, `stride` apart."""

    kind: str
    stream: int
    event: int
    source: int
    target: int
    start: int
    targets_start: int
    count: int
    stride: int

    def elements(self, array, start):
        return {(array, start + number * self.stride) for number in range(self.count)}

    @property
    def reads(self):
        does = self.kind in ("kernel", "copy", "blocking_copy", "read")
        return self.elements(self.source, self.start) if does else set()

    @property
    def writes(self):
        does = self.kind in ("kernel", "copy", "blocking_copy", "fill", "write")
        return self.elements(self.target, self.targets_start) if does else set()


def generate(seed, length):
    chance, steps = random.Random(seed), []
    for kind in chance.choices(KINDS, _WEIGHTS, k=length):
        source, target = chance.sample(DEVICE + PINNED + MANAGED, 2)
        if kind in ("read", "write"):
            source = target = chance.choice(PINNED + MANAGED)
        count, stride = chance.choice([1, 4, 8, 12]), chance.choice([1, 1, 2, 3])
        starts = [chance.randrange(LENGTH - count * stride) for _ in range(2)]
        stream = 0 if kind == "blocking_copy" else chance.randrange(STREAMS)
        steps.append(Step(kind, stream, chance.randrange(EVENTS), source, target, *starts, count, stride))
    return steps


def ancestors(steps):
    """For each step, the earlier ones that are sure to have ended, as the edges of CUDA's rules lead back to them."""
    before, recorded, host = [], {}, set()

    def of_streams(streams):
        return {
            number for number, step in enumerate(steps[: len(before)]) if _is_queued(step) and step.stream in streams
        }

    for number, step in enumerate(steps):
        takes_turns = {0: [0, *BLOCKING]}.get(step.stream, [step.stream, *LEGACY * (step.stream in BLOCKING)])
        edges = set(host)
        if _is_queued(step) or step.kind == "sync_stream":
            edges |= of_streams(takes_turns)
        if step.kind in ("wait", "sync_event") and step.event in recorded:
            edges.add(recorded[step.event])
        if step.kind == "sync_device":
            edges |= of_streams(range(STREAMS))
        if step.kind == "record":
            recorded[step.event] = number
        before.append(edges.union(*(before[earlier] for earlier in edges)))
        is_within_device = {step.source, step.target} <= set(DEVICE)
        if not _is_queued(step) or (step.kind == "blocking_copy" and not is_within_device):
            host = {number}
    return before


def _is_queued(step):
    return not (step.kind in ("read", "write") or step.kind.startswith("sync"))


def races(steps):
    """Each pair of steps, the earlier first, that touch an element that one of them writes, in no order."""
    before = ancestors(steps)
    return {
        (first, second)
        for second, later in enumerate(steps)
        for first, earlier in enumerate(steps[:second])
        if first not in before[second]
        and (earlier.writes & (later.reads | later.writes) or earlier.reads & later.writes)
    }
