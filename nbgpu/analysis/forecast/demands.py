"""The cycles for which a launch keeps each part of a multiprocessor busy, line by line."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from nbgpu.analysis.cards import Card
from nbgpu.analysis.forecast import traffic
from nbgpu.analysis.occupancy import Residence
from nbgpu.analysis.profile.counts import BANK_BYTES, BANKS, SECTOR_BYTES
from nbgpu.analysis.registers import Registers
from nbgpu.backends.cpu.metering import Metered
from nbgpu.backends.device import HostArray
from nbgpu.diagnostics import Index3, Span
from nbgpu.engine import abi
from nbgpu.engine.costs import Code, Piece, Work

SCHEDULERS = 4
_PORT_WIDTH = 64
"""Bytes a cycle between one multiprocessor and L2."""
_TENSOR_FLOPS, _MOST_TENSOR_FLOPS = 2 * 16 * 8 * 16, 2560
"""Of one instruction; and of a cycle, as the rates beyond that take instructions that the cpu device lacks."""
_CONSTANT_CYCLES = 2

ByLine = dict[Span | None, float]


class Sample(NamedTuple):
    """What is known of a launch before a card is chosen."""

    code: Code
    metered: Metered
    pieces: list[int]
    """The kernel's."""
    own_bytes: int
    grid: Index3
    threads: int
    shared_bytes: int
    """With `threads`, of a block."""


class Demands:
    def __init__(self, sample: Sample, card: Card, registers: Registers, residence: Residence) -> None:
        self._sample, self._card, self._family, self._registers = sample, card, card.family, registers
        blocks, self.multiprocessors = math.prod(sample.grid), card.multiprocessors // card.dies
        self._resident = min(residence.blocks, -(-blocks // self.multiprocessors))
        self._share = self.multiprocessors / min(blocks, self.multiprocessors)
        """Of L2 and of memory, those that are busy get so many times their share."""
        self.cycles: dict[str, ByLine] = defaultdict(lambda: defaultdict(float))
        """Summed over all blocks."""
        self._l1_bytes = card.family.l1_bytes - self._resident * sample.shared_bytes * (card.family.maker == "NVIDIA")
        self.misses = self._misses_of_l1()
        """For each access, in sectors."""
        pieces = sample.code.pieces
        # Spills that our own count does not explain come from how a compiler has ordered the longest piece.
        fullest = max(sample.pieces, key=lambda n: (max(pieces[n].live_words, registers.each), pieces[n].instructions))
        for number in sample.pieces:
            self._issue(pieces[number], sample.metered.runs[number], number == fullest)
        self._access()
        self.traffic = self._move()

    def pipes(self, work: Work) -> dict[str, float]:
        """Cycles of the whole multiprocessor."""
        card, family, warp = self._card, self._family, self._family.warp_size
        a_cycle = 1e6 / card.multiprocessors / card.megahertz
        cycles = {
            "arithmetic": work.get("float", 0) * warp / family.float_lanes,
            "instructions": work.get("integer", 0) * warp / family.integer_lanes,
            "doubles": work.get("double", 0) * 2 * warp / (card.double_teraflops * a_cycle),
            "special functions": work.get("special", 0) * warp / family.special_lanes,
        }
        if family.maker == "AMD":  # One unit does all of those, and other instructions are issued beside it.
            cycles["instructions"] = sum(cycles.values())
        else:
            rate = min(card.tensor_teraflops * a_cycle, _MOST_TENSOR_FLOPS)
            cycles["tensor cores"] = work.get("tensor", 0) * _TENSOR_FLOPS / rate
            cycles["instructions"] = max(cycles["instructions"], sum(work.values()) / SCHEDULERS)
        return cycles

    def _issue(self, piece: Piece, runs: float, is_fullest: bool) -> None:
        a_shuffle = self._family.warp_size / self._family.memory_lanes
        for line, work in piece.work.items():
            for part, cycles in self.pipes(work).items():
                self.cycles[part][line] += runs * cycles
            self.cycles["shared memory"][line] += runs * work.get("shuffle", 0) * a_shuffle
            self.cycles["local memory"][line] += runs * work.get("own memory", 0) * self._an_own_word
        # Each spill is stored and loaded where the most are live. Elsewhere, only what the code there works on is.
        lacking = min(max(piece.live_words - self._registers.each, 0), piece.instructions, self._registers.spilled)
        moved = 2 * (self._registers.spilled if is_fullest else lacking)
        self.cycles["local memory"][piece.span] += runs * moved * self._an_own_word

    @functools.cached_property
    def _an_own_word(self) -> float:
        """A thread's own memory lies in global memory, and stays in a cache only while that of all threads fits."""
        family, sample = self._family, self._sample
        size = max((sample.own_bytes + BANK_BYTES * self._registers.spilled) * sample.threads * self._resident, 1)
        past_l1 = max(1 - self._l1_bytes / size, 0.5 * (family.maker == "AMD"))  # AMD's passes on every store.
        past_l2 = max(1 - self._cache_bytes * self._share / self.multiprocessors / size, 0)
        a_byte = max(1 / family.l1_width, past_l1 / self._l2_width, past_l2 / self._memory_width)
        return family.warp_size * BANK_BYTES * a_byte

    @property
    def _cache_bytes(self) -> float:
        return self._card.cache_megabytes / self._card.dies * 2**20

    @property
    def _memory_width(self) -> float:
        card = self._card
        a_cycle = card.gigabytes_a_second * 1e3 * card.family.memory_share / card.megahertz
        return a_cycle / card.multiprocessors * self._share

    @property
    def _l2_width(self) -> float:
        return min(self._family.l2_width * self._share, _PORT_WIDTH)

    def _misses_of_l1(self) -> HostArray:
        """Between those of the two caches that the meter has tried, whose sizes are nearest to a block's share."""
        misses = self._sample.metered.accesses["misses"]
        size = max(self._l1_bytes / self._resident / SECTOR_BYTES / abi.SMALLEST_CACHE, 1)
        place = min(math.log2(size) / abi.CACHE_STEP_SHIFT, abi.CACHES - 1)
        return misses[:, int(place)] * (1 - place % 1) + misses[:, int(place) + 1] * (place % 1)

    def _access(self) -> None:
        family, counts, accesses = self._family, self._sample.metered.accesses, self._sample.code.accesses
        lanes = family.warp_size
        issue = np.array([access.instructions for access in accesses]) * lanes / family.memory_lanes
        # Even what all lanes share must be delivered to each. NVIDIA's cards can do that for two lanes at a time.
        delivered = np.array([access.length for access in accesses]) * lanes / (2 if family.maker == "NVIDIA" else 1)
        pass_bytes = BANKS * BANK_BYTES
        shared = np.maximum(
            counts["shared_requests"] * np.maximum(issue, delivered / family.shared_width),
            counts["shared_passes"] * max(pass_bytes / family.shared_width, family.maker == "NVIDIA"),
        )
        l1 = np.maximum.reduce([
            counts["requests"] * np.maximum(issue, delivered / max(family.l1_width, pass_bytes)),
            counts["lines"] * family.line_cycles,
            counts["passes"] if family.maker == "NVIDIA" else counts["bytes"] / family.l1_width,
        ])  # fmt: skip
        constant = (counts["constant_passes"] - counts["constant_requests"]) * _CONSTANT_CYCLES
        whole = np.minimum(counts["bytes"] / SECTOR_BYTES, counts["sectors"])
        written = whole + (counts["sectors"] - whole) * traffic.PARTIAL_WRITE
        for number, access in enumerate(accesses):
            sectors = self.misses[number] if access.kind == abi.AccessFlag.READ else written[number]
            self.cycles["shared memory"][access.span] += shared[number]
            self.cycles["L1 cache"][access.span] += l1[number]
            self.cycles["constant memory"][access.span] += constant[number]
            self.cycles["L2 cache"][access.span] += sectors * SECTOR_BYTES / self._l2_width

    def _move(self) -> traffic.Traffic:
        sample, counts = self._sample, self._sample.metered.accesses
        again = float((counts["misses"][:, -2] - counts["misses"][:, -1]).sum())
        cache, wave = self._cache_bytes / SECTOR_BYTES, self._resident * self.multiprocessors
        moved = traffic.to_memory(sample.metered.uses, sample.grid, sample.metered.blocks_run, wave, again, cache)
        writes = np.array([access.kind != abi.AccessFlag.READ for access in sample.code.accesses], bool)
        for total, shares in ((moved.read, self.misses), (moved.written, counts["sectors"] * writes)):
            each = total * SECTOR_BYTES / self._memory_width / max(shares.sum(), 1)
            for access, share in zip(sample.code.accesses, shares, strict=True):
                self.cycles["memory"][access.span] += share * each
        return moved
