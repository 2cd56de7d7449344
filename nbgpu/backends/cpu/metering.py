"""Runs some blocks of a launch under the meter, and scales what it counted to the whole grid."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from nbgpu.backends.cpu import profiling
from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.cpu.observation import RESULTS_SIZE
from nbgpu.backends.device import Call, HostArray
from nbgpu.engine import abi
from nbgpu.errors import DeviceError

BUDGET, MOST_BLOCKS = 20_000_000, 256
"""Instructions of single threads, and blocks, after which no further block starts."""

_PIECE, _ACCESS = np.dtype(abi.PieceCounts), np.dtype(abi.AccessCounts)
_NO_BLOCK = 2**64 - 1


class Use(NamedTuple):
    """The sectors of one allocation that are read, or those that are written."""

    is_written: bool
    size: int
    """Of the whole allocation."""
    seen: int
    """The different ones in the blocks that ran."""
    each: float
    """The different ones of a block, on average."""
    new: tuple[float, ...]
    """For each axis, the share of a block's that its neighbour there does not use."""
    bytes: float
    """What all requests of the launch ask for."""


class Metered(NamedTuple):
    """The counts are of the whole launch. Each array has an entry for each piece, or for each access."""

    blocks_run: int
    runs: HostArray
    """By warps."""
    lanes: HostArray
    of_longest: HostArray
    """The runs by a block's longest warp, on average."""
    of_very_longest: HostArray
    accesses: dict[str, HostArray]
    """By the fields of `abi.AccessCounts`."""
    uses: list[Use]
    hottest: float
    """The most atomics that queue at one sector."""


def count(build: CpuBuild, call: Call) -> Metered:
    with build.observing(call, discard_writes=True) as observation:
        program, memory = observation.program, observation.results
        assert program.code
        pieces, accesses = len(program.code.pieces), len(program.code.accesses)
        start = abi.MeterResults.pieces.offset
        middle = start + pieces * _PIECE.itemsize
        if (end := middle + accesses * abi.STRATA * _ACCESS.itemsize) > RESULTS_SIZE:
            raise DeviceError("the kernel is too large to forecast", "unroll less of it")
        memory[:end] = 0
        results, grid = abi.MeterResults.from_buffer(memory.data), call.geometry.grid
        results.piece_count, results.access_count = pieces, accesses
        results.stride = 0 if profiling.needs_every_block(program, call) else profiling.stride(math.prod(grid))
        results.budget, results.most_blocks = BUDGET, MOST_BLOCKS
        results.may_spin = program.entries[call.kernel.symbol].polls
        results.neighbours[:] = [0, *(math.prod(grid[:axis]) if grid[axis] > 1 else _NO_BLOCK for axis in range(3))]
        build.run(call, build.plan(call), lambda text: None, observation)
        observation.require_room()
        by_access = memory[middle:end].view(_ACCESS).reshape(accesses, abi.STRATA)
        return _scaled(results, memory[start:middle].view(_PIECE), by_access, math.prod(grid))


def _scaled(results: abi.MeterResults, pieces: HostArray, accesses: HostArray, blocks: int) -> Metered:
    neighbours, others = results.blocks
    weights = np.array([1, (blocks - neighbours) / max(others, 1)])
    uses = [
        Use(
            bool(is_written),
            array.count,
            use.distinct,
            float(np.dot(use.by_blocks, weights)) / blocks,
            tuple(1 - use.in_common[axis] / max(use.by_neighbour[axis], 1) for axis in (1, 2, 3)),
            float(np.dot(use.bytes, weights)),
        )
        for array, both in zip(results.arrays, results.uses, strict=True)
        for is_written, use in enumerate(both)
        if use.distinct
    ]
    return Metered(
        neighbours + others,
        pieces["runs"] @ weights,
        pieces["lanes"] @ weights,
        pieces["of_longest"] @ weights / blocks,
        pieces["of_very_longest"].astype(float),
        {name: np.tensordot(accesses[name], weights, (1, 0)) for name in _ACCESS.names or ()},
        uses,
        max(results.hottest[0], results.hottest[1] * blocks / (neighbours + others)),
    )
