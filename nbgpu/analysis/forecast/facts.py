"""What a forecast is made of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from nbgpu.diagnostics import Index3


@dataclass(frozen=True)
class Cause:
    """A line of the source, and its share of what sets the time."""

    line: int
    text: str
    file: str | None
    share: float


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Facts:
    kernel: str
    gpu: str
    grid: Index3
    block: Index3
    seconds: float
    """An estimate of the kernel's own time, as one of many launches in a row."""
    low: float
    """With `high`, the range in which a measured time is likely to lie."""
    high: float
    limit: str
    """What sets the time: one of `parts`."""
    parts: Mapping[str, float]
    """The seconds that the launch would take if each thing alone limited it, the longest first."""
    causes: list[Cause]
    """The lines behind `limit`, the most responsible first."""
    occupancy: float
    """The share of a multiprocessor's warps that the kernel's blocks can fill, from 0 to 1."""
    occupancy_limit: str
    """What leaves no room for another block: "threads", "blocks", "registers" or "shared memory"."""
    waves: float
    """The blocks, over as many as the card holds at once."""
    registers: int
    """Of a thread."""
    registers_from: str
    """Either "estimated", or the compiler that counted them."""
    spilled_bytes: int
    """Of a thread."""
    shared_bytes: int
    """Of a block."""
    blocks_run: int
    """How many were sampled."""
    advice: list[str]
    """What would help."""
    notes: list[str]
    """What else the estimate rests on."""
