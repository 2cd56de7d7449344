"""The registers of a kernel's threads: from the maker's compiler where that is installed, and otherwise estimated."""

from __future__ import annotations

from typing import NamedTuple

from nbgpu.analysis import occupancy
from nbgpu.analysis.families import Family
from nbgpu.engine.costs import Code
from nbgpu.frontends.ctype import Signature

_SPARE, _FEWEST = 8, 16
"""A compiler takes some beyond the live values, for loads ahead of their use."""
_ASSUMED_BLOCK = {"opencl": 256}
"""AMD's compilers leave room for a block of 1,024 threads, or of this many, unless the kernel states its own."""


class Registers(NamedTuple):
    count: int
    spilled: int
    """Words of a thread that are kept in memory for want of more."""
    live_words: int
    """The most, by our own count."""
    source: str = "estimated"
    """Or the compiler's name."""

    def spilled_at(self, live_words: int) -> int:
        return max(self.spilled - (self.live_words - live_words), 0)


def estimate(code: Code, kernel: Signature, family: Family, language: str) -> Registers:
    live = max(code.pieces[number].live_words for number in code.kernels[kernel.symbol])
    stated = kernel.max_threads or (kernel.required_block and kernel.required_block[0] * kernel.required_block[1] * kernel.required_block[2])
    assumed = _ASSUMED_BLOCK.get(language, 1024) if family.maker == "AMD" else 1
    most = occupancy.most_registers(family, stated or assumed)
    return Registers(min(max(live + _SPARE, _FEWEST), most), max(live - most, 0), live)
