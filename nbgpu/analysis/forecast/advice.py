"""Says what would make a launch faster, as far as the counts behind its forecast support that."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from nbgpu.analysis.cards import Card
from nbgpu.analysis.forecast.demands import Sample
from nbgpu.analysis.forecast.model import Estimate
from nbgpu.analysis.occupancy import Residence
from nbgpu.analysis.profile.counts import BANK_BYTES, BANKS, SECTOR_BYTES
from nbgpu.analysis.registers import Registers
from nbgpu.diagnostics import plural

_WASTEFUL = 1.5
"""So many times what would do."""
_UNEVEN = 4
_REUSE = "Let each thread work out several results from what it has loaded."
_FIXED = {
    "arithmetic": "Arithmetic sets the time, so only fewer operations would help much.",
    "tensor cores": "The tensor cores set the time, so only fewer products would help much.",
    "special functions": "{line} keeps the units for roots, powers and conversions busy. Work out once what repeats.",
    "constant memory": "{line} reads constant memory at several addresses in a warp, which are served in turn. "
    "Pass that array as an argument.",
    "atomics": "{line} has atomics that queue at one address. Combine the values within the block first, "
    "and let one thread of it do the atomic.",
    "starting blocks": "The blocks end as fast as they can be started. Give each more threads, or more work.",
    "launch": "The kernel is over as soon as it is launched. Give it more work, or join it to the next one.",
    "instructions": "{line} has the most instructions. Indices, comparisons and loops take turns from the arithmetic: "
    "make sizes constants, and let each thread work out several results.",
}
_MORE_ROOM = {
    "registers": "Fewer registers for each thread would leave room for more warps.",
    "shared memory": "Less shared memory for each thread would leave room for more warps.",
    "blocks": "Larger blocks would leave room for more warps.",
    "threads": "Smaller blocks would fill it better.",
}


def advise(sample: Sample, card: Card, registers: Registers, residence: Residence, estimate: Estimate) -> list[str]:
    of_limit = _Limit(sample, card, registers, residence, estimate).advice()
    return [of_limit] if estimate.limit == "launch" else [*_idleness(sample, card, estimate), of_limit]


def _idleness(sample: Sample, card: Card, estimate: Estimate) -> Iterator[str]:
    blocks, multiprocessors = math.prod(sample.grid), card.multiprocessors // card.dies
    metered, lanes = sample.metered, card.family.warp_size
    sizes = np.array([piece.instructions for piece in sample.code.pieces])
    issued = max(float(sizes @ metered.runs), 1)
    usual, longest = issued / blocks / -(-sample.threads // lanes), float(sizes @ metered.of_very_longest)
    if estimate.limit == "latency" and longest > _UNEVEN * usual:
        yield (
            f"One warp has {longest / usual:,.0f} times the work of the average one, and the launch waits for it. "
            "Share its work among all threads."
        )
    elif blocks * _WASTEFUL < multiprocessors:
        yield (
            f"With {plural(blocks, 'block')}, most of the card's {multiprocessors} multiprocessors have nothing to do. "
            "Share the work among more blocks."
        )
    elif blocks > multiprocessors and (busy := blocks / multiprocessors / -(-blocks // multiprocessors)) < 0.75:
        yield (
            f"The {blocks} blocks do not go evenly into {multiprocessors} multiprocessors, which are idle for "
            f"{1 - busy:.0%} of the time. More and smaller blocks would even that out."
        )
    if (active := float(sizes @ metered.lanes) / issued / lanes) * _WASTEFUL < 1:
        is_ragged = sample.threads / (-(-sample.threads // lanes) * lanes) < _WASTEFUL * active
        remedy = (
            f"Give each block a multiple of {lanes} threads."
            if is_ragged
            else "Give neighbouring threads the same path."
        )
        yield f"{1 - active:.0%} of the lanes of its warps are idle. {remedy}"


class _Limit:
    def __init__(
        self, sample: Sample, card: Card, registers: Registers, residence: Residence, estimate: Estimate
    ) -> None:
        self._sample, self._card, self._registers = sample, card, registers
        self._residence, self._estimate = residence, estimate
        span = next(iter(estimate.lines[estimate.limit]), None)
        self._line = f"L{str(span)[1:]}" if span else "The kernel"
        self._own = np.array([access.span == span for access in sample.code.accesses], bool)

    def advice(self) -> str:
        if (limit := self._estimate.limit) in _FIXED:
            return _FIXED[limit].format(line=self._line)
        return {
            "memory": self._memory,
            "L2 cache": self._caches,
            "L1 cache": self._caches,
            "shared memory": self._shared,
            "local memory": self._local,
            "latency": self._latency,
            "doubles": self._doubles,
        }[limit]()

    def _total(self, name: str) -> float:
        """Of the line."""
        return float(self._sample.metered.accesses[name][self._own].sum())

    def _fewest(self, requests: str, width: int) -> float:
        """The sectors or the passes that the line would take if a warp's elements lay side by side."""
        lengths = np.array([access.length for access in self._sample.code.accesses], float)
        each = np.maximum(lengths * self._card.family.warp_size / width, 1)
        return float((self._sample.metered.accesses[requests] * each)[self._own].sum())

    def _scattered(self) -> str:
        waste = self._total("sectors") / max(self._fewest("requests", SECTOR_BYTES), 1)
        remedy = "Let neighbouring threads use neighbouring elements, through a tile in shared memory if need be."
        return f"{self._line} touches {waste:.2g} times the sectors that it needs. {remedy}" * (waste > _WASTEFUL)

    def _memory(self) -> str:
        traffic = self._estimate.traffic
        if (times := (traffic.read + traffic.written) / traffic.footprint) > _WASTEFUL:
            again = f"Its data is moved {times:.2g} times over. Let each block work on a larger tile of it."
            return self._scattered() or again
        return self._scattered() or "It moves its data once, at the memory's speed, so only moving less would help."

    def _caches(self) -> str:
        again = f"{self._line} asks the cache for the same data again and again."
        remedy = _REUSE if self._estimate.limit == "L1 cache" else "Let each block keep a larger tile in shared memory."
        if self._total("bytes") < _WASTEFUL * self._estimate.traffic.footprint * SECTOR_BYTES:
            again, remedy = "It moves its data once, at the cache's speed,", "so only moving less would help."
        return self._scattered() or f"{again} {remedy}"

    def _shared(self) -> str:
        needed = self._fewest("shared_requests", BANKS * BANK_BYTES)
        if not needed:
            return f"{self._line} has the most shuffles. Let each thread combine more values by itself first."
        if (waste := self._total("shared_passes") / needed) > _WASTEFUL:
            where = "`.profile()` shows which lanes meet."
            return f"{self._line} takes {waste:.2g} times the passes that it needs, as lanes meet in one bank. {where}"
        return f"{self._line} keeps shared memory busy. {_REUSE}"

    def _local(self) -> str:
        if not self._registers.spilled:
            return (
                f"A thread keeps {self._sample.own_bytes} bytes of its variables in memory, and not in registers. "
                "Index its arrays only by constants, or in loops of a fixed length."
            )
        bounds = f", or state the block with `__launch_bounds__({self._sample.threads})`"
        is_assumed = self._card.family.maker == "AMD" and self._registers.each < 256 and self._sample.threads <= 512
        return (
            f"A thread has {self._registers.each} registers, and spills {self._registers.spilled} more words to "
            f"memory. Let it hold fewer values at once{bounds * is_assumed}."
        )

    def _latency(self) -> str:
        waits = f"{self._line} waits for one result after another, and too few other warps fill the gaps."
        if self._estimate.waves < 1:
            return f"{waits} More threads, each with less to do, would."
        room = _MORE_ROOM[self._residence.cause] if self._residence.occupancy <= 0.5 else ""
        return f"{waits} {room or 'Let each thread load several elements before it uses any.'}"

    def _doubles(self) -> str:
        ratio = self._card.teraflops / self._card.double_teraflops
        if ratio < _UNEVEN:
            return _FIXED["arithmetic"]
        return (
            f"{self._line} works in double precision, which this card does {ratio:.0f} times slower. If floats are "
            "meant, look for a constant such as `0.5` that should be `0.5f`."
        )
