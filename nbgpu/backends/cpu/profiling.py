"""Runs a launch under the profiler, and reads what it counted."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.cpu.fault_messages import FaultExplainer
from nbgpu.backends.cpu.observation import RESULTS_SIZE
from nbgpu.backends.device import Call, HostArray
from nbgpu.diagnostics import Span
from nbgpu.engine import abi
from nbgpu.engine.program import Program
from nbgpu.errors import DeviceError

BUDGET = 30_000_000
"""Accesses and branches of single threads, after which no further block starts."""

_SITE, _TOUCH = np.dtype(abi.SiteCounts), np.dtype(abi.Touch)
_GOLDEN_SECTION = 0.6180339887


class Counted(NamedTuple):
    sites: HostArray
    """The counters and the costliest global and shared request, for each of `spans`."""
    spans: list[Span | None]
    touches: HostArray
    """Single threads' accesses: the first of each site."""
    has_all_touches: bool
    blocks: int
    """How many ran."""
    explainer: FaultExplainer
    idle_threads: int
    steps: int
    most_steps: int
    """Of one thread."""
    distinct_sectors: float
    """Those that the whole launch reads, and those that it writes. From a sample, it errs on the low side."""


def count(build: CpuBuild, call: Call, every_block: bool) -> Counted:
    with build.observing(call, discard_writes=True) as observation:
        program, memory = observation.program, observation.results
        start = abi.ProfilerResults.sites.offset
        middle = start + len(program.sites) * _SITE.itemsize
        if middle > RESULTS_SIZE:
            raise DeviceError("the source is too large to profile", "put the kernel in a source of its own")
        blocks, waits = math.prod(call.geometry.grid), program.entries[call.kernel.symbol].polls
        step, budget = (1, 2**63) if every_block or needs_every_block(program, call) else (stride(blocks), BUDGET)
        capacity = (RESULTS_SIZE - middle) // _TOUCH.itemsize
        memory[:middle] = 0
        results = abi.ProfilerResults.from_buffer(memory.data)
        results.site_count, results.touch_capacity = len(program.sites), capacity
        results.stride, results.budget, results.may_spin = step, budget, waits
        build.run(call, build.plan(call), lambda text: None, observation)
        observation.require_room()
        return Counted(
            memory[start:middle].view(_SITE).copy(),
            program.sites,
            memory[middle:][: observation.record_count * _TOUCH.itemsize].view(_TOUCH).copy(),
            not results.dropped_touches,
            observation.blocks_done,
            build.explainer(call, True),
            results.idle_threads,
            results.steps,
            results.most_steps,
            sum(
                _distinct(reach, blocks / max(observation.blocks_done, 1)) for both in results.reaches for reach in both
            ),
        )


def _distinct(reach: abi.Reach, scale: float) -> float:
    """Other blocks have as many sectors to themselves, as far as there is room between the first and the last."""
    return float(min(reach.common + (reach.distinct - reach.common) * scale, reach.end - reach.first))


def needs_every_block(program: Program, call: Call) -> bool:
    """A block that waits for another needs all of them, in order."""
    return program.entries[call.kernel.symbol].polls and program.spins


def stride(blocks: int) -> int:
    """From one block of a sample to the next."""
    step = max(round(blocks * _GOLDEN_SECTION), 1)
    while math.gcd(step, blocks) != 1:
        step += 1
    return step
