"""What one build of a kernel for lanes is fixed to, and what comes of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from nbgpu.diagnostics import Index3

LONGEST_AXIS = 1 << 30
"""With fewer threads than this along each axis of the grid, a thread's global index fits any 32-bit type."""

MOST_ROWS, MOST_WARPS = 4, 64
_MOST_PADDING = 0.8


class Unsuitable(Exception):
    """Lanes cannot run this kernel exactly. The message completes "it runs as threads because"."""


class LanesRequest(NamedTuple):
    symbol: str
    block: Index3
    warp_size: int
    huge_grid: bool
    forced: bool
    """Take lanes even where threads look faster."""


class LanesLibrary(NamedTuple):
    """A library that runs one block for each call of `EXPORT`."""

    library: bytes
    stack_bytes: int
    takes_strips: bool
    """Each call runs as many blocks along x as its Block says."""


EXPORT = "nbgpu_lanes"


class Warp(NamedTuple):
    """How a block's threads lie in vectors. Along a row, only `threadIdx.x` changes."""

    block: Index3
    """With its padding."""
    size: int
    """The device's warp size."""
    width: int
    """The lanes in a vector."""
    row: int
    regular: bool
    """False when the block is too narrow or too odd to have rows; then a row is the whole vector."""
    padding: int = 0
    """Idle lanes after the last `threadIdx.x`, which give a block such as 10 x 10 its rows."""

    @property
    def rows(self) -> int:
        return self.width // self.row

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    @property
    def warps(self) -> int:
        """In a block."""
        return -(-self.threads // self.width)

    @property
    def full(self) -> int:
        return (1 << self.width) - 1

    @property
    def masks(self) -> list[int]:
        """For each warp, the lanes that have a thread."""
        line = (1 << self.block[0] - self.padding) - 1
        every = sum(line << start for start in range(0, self.threads, self.block[0]))
        return [every >> first & self.full for first in range(0, self.threads, self.width)]


def arrange(block: Index3, warp_size: int, widths: Sequence[int], may_pad: bool) -> Warp:
    """The way of those that have rows in which a block takes the fewest steps."""
    is_line, ways = block[1] * block[2] == 1, []
    for padding in {0, *(-block[0] % row for row in (4, 8, 16, 32) if may_pad and not is_line)}:
        padded = (block[0] + padding, block[1], block[2])
        for width in widths:
            warp = Warp(padded, warp_size, width, width if is_line else math.gcd(padded[0], width), True, padding)
            if warp.rows <= MOST_ROWS and warp.warps <= MOST_WARPS and padding <= _MOST_PADDING * block[0]:
                ways.append(warp)
    without_rows = Warp(block, warp_size, widths[0], widths[0], False)
    return min(ways, key=lambda way: (way.warps * (2 + way.rows + way.width / 8), way), default=without_rows)
