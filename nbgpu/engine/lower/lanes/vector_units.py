"""What a processor's vector registers can do, as the compiler sees it."""

from __future__ import annotations

from typing import NamedTuple

from nbgpu.toolchain import cache, native, zig


class VectorUnit(NamedTuple):
    bytes: int
    """In a register."""
    registers: int
    masked_sizes: tuple[int, ...]
    """Of the items that one instruction can load or store in some lanes only."""


def of(target: native.Target) -> VectorUnit:
    def ask() -> VectorUnit:
        macros = zig.check(["clang", *target.flags, "-dM", "-E", "-x", "c", "-"])
        if b"__AVX512BW__" in macros:
            return VectorUnit(64, 32, (1, 2, 4, 8))
        if b"__AVX2__" in macros:
            return VectorUnit(32, 16, (4, 8))
        return VectorUnit(16, 32 if target.architecture == "aarch64" else 16, ())

    return cache.remember(ask, "vector unit", target)
