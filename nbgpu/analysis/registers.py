"""The registers of a kernel's threads on a card: as a real back end counts them, or estimated."""

from __future__ import annotations

import math
from typing import NamedTuple

from nbgpu.analysis import occupancy
from nbgpu.analysis.families import Family
from nbgpu.engine.costs import Code
from nbgpu.frontends.ctype import Signature
from nbgpu.frontends.unit import Unit

ESTIMATED = "estimated"
_SPARE, _FEWEST = 8, 16
"""A compiler takes some beyond the live values, for loads ahead of their use."""
_ASSUMED_BLOCK = {"opencl": 256}
"""AMD's compilers leave room for a block of 1,024 threads, or of this many, unless the kernel states its own."""


class Registers(NamedTuple):
    each: int
    """Of a thread."""
    spilled: int
    """Words of a thread that are kept in memory for want of more."""
    live_words: int
    """The most at any point, by our own count."""
    source: str = ESTIMATED
    """Or the compiler's name."""

    def within(self, most: int) -> Registers:
        """An estimate gives up its spare ones first."""
        needed = self.live_words if self.source == ESTIMATED else self.each + self.spilled
        return self._replace(each=min(self.each, most), spilled=max(needed - most, self.spilled))


def estimate(code: Code, kernel: Signature, family: Family, language: str) -> Registers:
    live = max(code.pieces[number].live_words for number in code.kernels[kernel.symbol])
    return Registers(max(live + _SPARE, _FEWEST), 0, live).within(_most(kernel, family, language))


def find(code: Code, kernel: Signature, family: Family, unit: Unit) -> Registers:
    from nbgpu.frontends.vendor import register_counts

    ours = estimate(code, kernel, family, unit.language)
    if (theirs := register_counts.count(unit, kernel, family.architecture.name)) is None:
        return ours
    most, spilled = (
        _most(kernel, family, unit.language),
        max(theirs.stack_bytes - code.own_bytes[kernel.symbol], 0) // 4,
    )
    if family.maker == "NVIDIA":
        return Registers(theirs.registers, spilled, ours.live_words, theirs.compiler)
    # AMD's back end has had the limit of another card of the family, and of another block.
    return Registers(theirs.registers + spilled, 0, ours.live_words, theirs.compiler).within(most)


def _most(kernel: Signature, family: Family, language: str) -> int:
    assumed = _ASSUMED_BLOCK.get(language, 1024) if family.maker == "AMD" else 1
    return occupancy.most_registers(family, kernel.max_threads or math.prod(kernel.required_block or [assumed]))
