"""What one build of a kernel for lanes is fixed to, and what comes of it."""

from __future__ import annotations

import math
from typing import NamedTuple

from nbgpu.diagnostics import Index3

LONGEST_AXIS = 1 << 30
"""With fewer threads than this along each axis of the grid, a thread's global index fits any 32-bit type."""

MOST_ROWS = 4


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


EXPORT = "nbgpu_lanes"


class Warp(NamedTuple):
    """How a block's threads lie in vectors. Along a row, only `threadIdx.x` changes."""

    block: Index3
    size: int
    """The device's warp size."""
    width: int
    """The lanes in a vector."""
    row: int
    regular: bool
    """False when the block is too narrow or too odd to have rows; then a row is the whole vector."""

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


def arrange(block: Index3, warp_size: int, cooperates: bool) -> Warp:
    """A kernel with no warp operation cannot tell how wide its warps are, so any width will do."""
    for width in (warp_size,) if cooperates else (32, 16):
        row = width if block[1] * block[2] == 1 else math.gcd(block[0], width)
        if row * MOST_ROWS >= width:
            return Warp(block, warp_size, width, row, True)
    width = warp_size if cooperates else 32
    return Warp(block, warp_size, width, width, False)
