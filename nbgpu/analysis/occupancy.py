"""How many blocks of a kernel one of a card's multiprocessors holds, and what stops it at that."""

from __future__ import annotations

from typing import NamedTuple

from nbgpu.analysis.families import Family
from nbgpu.engine.ir.layout import round_up

_PARTS, _REGISTER_STEP = 4, 8
"""A multiprocessor's registers are in four parts, each with its own warps, and are handed out eight at a time."""
_MOST_REGISTERS = {"NVIDIA": 255, "AMD": 256}


class Residence(NamedTuple):
    blocks: int
    """Zero if not even one fits."""
    occupancy: float
    """The share of the warps that it has room for."""
    cause: str
    """What leaves no room for another block: "threads", "blocks", "registers" or "shared memory"."""


def residence(family: Family, threads: int, shared_bytes: int, registers: int) -> Residence:
    architecture, lanes = family.architecture, round_up(threads, family.warp_size)
    warps = _PARTS * (family.registers // _PARTS // (round_up(registers, _REGISTER_STEP) * family.warp_size))
    room = architecture.room(lanes, shared_bytes) | {"registers": warps * family.warp_size // lanes}
    cause = min(("threads", "blocks", "registers", "shared memory"), key=room.__getitem__)
    return Residence(room[cause], room[cause] * lanes / architecture.resident_threads, cause)


def most_registers(family: Family, threads: int) -> int:
    """For each thread, if a block of so many is to fit."""
    lanes = round_up(threads, _PARTS * family.warp_size)
    return min(family.registers // lanes // _REGISTER_STEP * _REGISTER_STEP, _MOST_REGISTERS[family.maker])
