"""What a profile is made of."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from nbgpu.backends.device import HostArray
from nbgpu.diagnostics import Index3, Span

SECTOR_BYTES = 32
BANKS, BANK_BYTES = 32, 4


@dataclass(frozen=True, kw_only=True)
class Counts:
    """Of a line, or of a whole launch. A request is one warp's load, store or atomic."""

    global_loads: int = 0
    global_stores: int = 0
    """Atomics included."""
    global_sectors: int = 0
    """The 32-byte sectors that each request touches, summed."""
    fewest_sectors: int = 0
    """The same, if each request's bytes lay together from a sector's start."""
    global_bytes: int = 0
    """The different bytes that each request asks for, summed."""
    shared_requests: int = 0
    shared_passes: int = 0
    """Over the 32 banks, each of which gives one word a pass."""
    bank_conflicts: int = 0
    """Passes beyond the fewest that a request of its size needs."""
    atomic_collisions: int = 0
    """Lanes whose atomic had to wait for another lane's, at the same address."""
    branches: int = 0
    divergent_branches: int = 0
    active_lanes: int = 0
    """Summed over the requests and the branches."""
    flops: int = 0
    double_flops: int = 0
    """How many of `flops` are in double precision."""
    tensor_flops: int = 0
    """How many of `flops` are done by tensor cores."""

    @property
    def global_requests(self) -> int:
        return self.global_loads + self.global_stores

    @property
    def branch_efficiency(self) -> float:
        """The share of branches that all active lanes took alike; 1 if there are none."""
        return 1 - self.divergent_branches / self.branches if self.branches else 1.0

    @property
    def intensity(self) -> float:
        """Operations for each byte of the sectors; infinite with no global access."""
        return self.flops / (self.global_sectors * SECTOR_BYTES) if self.global_sectors else float("inf")


@dataclass(frozen=True)
class MemoryRequest:
    """The costliest request of one access in the source."""

    span: Span | None
    array: str
    space: str
    """Either global or shared."""
    verb: str
    block: Index3
    warp: int
    offsets: dict[int, int]
    """By lane, in bytes from the array's start."""
    length: int
    cost: int
    """Its sectors, or its passes."""
    waste: int
    """How many of those it need not have had."""
    total_waste: int
    """Of all requests of this access."""


@dataclass(frozen=True, eq=False)
class Touches:
    """Which threads touched which elements of one array. The four arrays have an entry for each touch."""

    array: str
    space: str
    shape: tuple[int, ...]
    elements: HostArray
    blocks: HostArray
    threads: HostArray
    """Counted within the block, x first."""
    writes: HostArray


@dataclass(frozen=True, kw_only=True)
class Line(Counts):
    number: int
    text: str
    file: str | None = None


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class LaunchCounts(Counts):
    """All that the profiler found."""

    kernel: str
    device: str
    """Where the launch would run; the counting is always done on the CPU."""
    warp_size: int
    grid: Index3
    block: Index3
    blocks_run: int
    lines: Mapping[int, Line]
    """Every line of the source, by number."""
    header_lines: list[Line]
    """The lines of included files that count for anything."""
    requests: list[MemoryRequest]
    """The most wasteful first."""
    touches: list[Touches]
    has_all_touches: bool
    idle_threads: int = 0
    """Those that touch no memory that others can see."""
    steps: int = 0
    """The accesses, branches and floating-point operations of all threads."""
    longest_thread: int = 0
    """The most of those in one thread."""
    least_bytes: int = 0
    """The different sectors that are read and those that are written, in bytes: what no cache can save."""
    registers: int | None = None
    """An estimate for each thread. It is None, as `occupancy` is, for a kernel of a program or an extension."""
    occupancy: float | None = None
    """The share of a multiprocessor's warps that the blocks can fill, on an A100 or, with 64 lanes, an MI250X."""
    occupancy_limit: str = ""
    """What leaves no room for another block."""

    @property
    def threads(self) -> int:
        return math.prod(self.grid) * math.prod(self.block)

    @property
    def sampled(self) -> bool:
        """Whether the counts are scaled up from some of the blocks."""
        return self.blocks_run < math.prod(self.grid)
