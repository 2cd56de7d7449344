"""The bytes that a piece of work reads or writes."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from nbgpu.backends.buffers import Buffer, HostArray
from nbgpu.diagnostics import Span


class Use(enum.IntEnum):
    READ, WRITE, ATOMIC = range(3)


class Pattern:
    """Bytes with gaps between them. Few are ever compared, so their runs are worked out only then."""

    def __init__(self, key: Hashable, find_runs: Callable[[], HostArray]) -> None:
        """Equal keys mean equal runs."""
        self.key, self._find_runs = key, find_runs

    @functools.cached_property
    def runs(self) -> HostArray:
        """A row with the start and the end of each, in order, counted from the footprint's start."""
        return self._find_runs()


class Footprint(NamedTuple):
    use: Use
    base: int
    """The address of the allocation, from which the two below count."""
    start: int
    end: int
    pattern: Pattern | None = None
    """Without one it has all the bytes between."""
    name: str = ""
    item_size: int = 1
    line_at: Callable[[int], Span | None] | None = None
    """For a kernel: a line that does this to the byte at an offset from `base`."""
    origin: int = 0
    """Where the first element of `name` is."""
    verb: str = ""
    """For a message, if "reads" or "writes" would mislead."""
    is_the_hosts: bool = False
    """It can collide only with what the host itself reads and writes."""


def of_buffer(use: Use, buffer: Buffer) -> Footprint:
    return Footprint(use, buffer.base, buffer.offset, buffer.offset + buffer.nbytes)


def strided(use: Use, base: int, first: int, shape: Sequence[int], strides: Sequence[int], item_size: int) -> Footprint:
    """Of an array whose first element is `first` bytes from `base`."""
    if 0 in shape:
        return Footprint(use, base, first, first)
    start, width, axes = first, item_size, list[tuple[int, int]]()
    for step, count, stride in sorted(
        (abs(stride), count, stride) for count, stride in zip(shape, strides, strict=True)
    ):
        start += min(stride, 0) * (count - 1)
        if step <= width and not axes:
            width += step * (count - 1)
        elif count > 1:
            axes.append((count, step))
    end = start + width + sum((count - 1) * step for count, step in axes)
    pattern = Pattern((width, *axes), functools.partial(_rows, width, axes)) if axes else None
    return Footprint(use, base, start, end, pattern)


def masked(footprint: Footprint, view: HostArray, mask: HostArray) -> Footprint:
    """The part of `view`, which `footprint` is of, where `mask` is true."""
    shape, strides, size = view.shape, view.strides, view.itemsize

    def find_runs() -> HostArray:
        lowest = sum(min(stride, 0) * (count - 1) for count, stride in zip(shape, strides, strict=True))
        places = np.nonzero(np.broadcast_to(mask, shape))
        starts = np.sort(np.dot(strides, places)) - lowest
        return merged(starts, starts + size)

    return footprint._replace(pattern=Pattern((shape, strides, hash(mask.tobytes())), find_runs))


def _rows(width: int, axes: Sequence[tuple[int, int]]) -> HostArray:
    starts = np.sort(functools.reduce(np.add.outer, [np.arange(count) * step for count, step in axes]), axis=None)
    return merged(starts, starts + width)


def merged(starts: HostArray, ends: HostArray) -> HostArray:
    """Runs, from stretches whose starts and ends are both in order. Those that meet become one."""
    is_first = np.ones(len(starts), bool)
    is_first[1:] = starts[1:] > ends[:-1]
    return np.stack([starts[is_first], ends[np.roll(is_first, -1)]], axis=1).astype(np.int64)


def first_in_common(
    start: int, end: int, pattern: Pattern | None, other_start: int, other_end: int, other: Pattern | None
) -> int | None:
    """The lowest address that two footprints share. Their ends are given as addresses."""
    if start >= other_end or other_start >= end:
        return None
    if pattern is None and other is None:
        return max(start, other_start)
    sides = [
        (low, np.array([[0, high - low]]) if each is None else each.runs)
        for low, high, each in ((start, end, pattern), (other_start, other_end, other))
    ]
    (origin, few), (their_origin, many) = sorted(sides, key=lambda side: len(side[1]))
    if not len(few):
        return None
    few = few + (origin - their_origin)
    following = np.searchsorted(many[:, 1], few[:, 0], "right")  # The first of theirs that ends after each starts.
    theirs = many[np.minimum(following, len(many) - 1), 0]
    meets = (following < len(many)) & (theirs < few[:, 1])
    first = int(meets.argmax())
    return their_origin + int(max(few[first, 0], theirs[first])) if meets[first] else None
