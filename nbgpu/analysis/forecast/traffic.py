"""How much of what a launch reads and writes goes past the last cache, from what neighbouring blocks share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from nbgpu.analysis.profile.counts import SECTOR_BYTES
from nbgpu.backends.cpu.metering import Use
from nbgpu.diagnostics import Index3

_ALL_KEPT, _NONE_KEPT = 0.6, 1.2
"""Of a cache's size: data that is read again and again stays in it up to the first, and is lost from the second."""
PARTIAL_WRITE = 2.8
"""A sector that is written in part costs so many that are read."""


class Traffic(NamedTuple):
    """In sectors."""

    read: float
    written: float
    footprint: float
    """The different ones in the whole launch."""


def to_memory(
    uses: Sequence[Use], grid: Index3, blocks_run: int, wave: int, read_again: float, cache: float
) -> Traffic:
    """For a launch that follows one just like it.

    `wave` blocks run at once, and keep in step. Blocks come back to `read_again` sectors after a long time.
    """
    blocks = math.prod(grid)

    def footprint(count: int) -> float:
        return sum(_union(use, grid, count, blocks_run) for use in uses)

    span = min(wave, blocks)  # So many blocks in a row find in the cache what the others have fetched.
    while span < blocks and footprint(min(2 * span, blocks)) <= _ALL_KEPT * cache:
        span = min(2 * span, blocks)
    read, written = read_again * _lost(footprint(min(wave, blocks)), cache), 0.0
    for use in uses:
        moved = max(_union(use, grid, span, blocks_run) * blocks / span, _union(use, grid, blocks, blocks_run))
        if use.is_written:
            filled = min(use.bytes / SECTOR_BYTES / moved, 1)
            written += moved * (1 if filled > 0.9 else PARTIAL_WRITE)
        else:
            read += moved
    lost = _lost(footprint(blocks), cache)
    return Traffic(read * lost, written * lost, footprint(blocks))


def _lost(footprint: float, cache: float) -> float:
    return min(max((footprint / cache - _ALL_KEPT) / (_NONE_KEPT - _ALL_KEPT), 0), 1)


def _union(use: Use, grid: Index3, count: int, blocks_run: int) -> float:
    """The different sectors of `count` blocks in a row."""
    if count == blocks_run == math.prod(grid):
        return use.seen
    total = use.each
    for axis, new in enumerate(use.new):
        total *= 1 + (min(max(count / math.prod(grid[:axis]), 1), grid[axis]) - 1) * new
    return min(max(total, use.seen * count / math.prod(grid)), use.size)
