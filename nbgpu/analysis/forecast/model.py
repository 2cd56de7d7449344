"""From what a launch demands to its time: the parts work side by side, and blocks hide each other's waits."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import NamedTuple

from nbgpu.analysis.cards import Card
from nbgpu.analysis.forecast.demands import SCHEDULERS, ByLine, Demands, Sample
from nbgpu.analysis.forecast.traffic import Traffic
from nbgpu.analysis.occupancy import Residence
from nbgpu.analysis.registers import Registers
from nbgpu.backends.device import HostArray
from nbgpu.engine.abi import AccessFlag
from nbgpu.engine.costs import Piece, Pipe

OVERLAP = 2.5
"""Times that overlap add as the sides of a box in this norm: two equal ones take 1.32 times either. It is fitted."""
_ATOMIC_CYCLES = 3
"""Between two at one address in L2."""
_BARRIER_CYCLES = 30
_ISSUE = ("instructions", "arithmetic", "doubles", "special functions", "tensor cores")
_NEAR = ("shared memory", "L1 cache", "constant memory")
_MOSTLY = 0.7


class Estimate(NamedTuple):
    seconds: float
    parts: dict[str, float]
    """The seconds that the launch would take if each thing alone limited it."""
    lines: dict[str, ByLine]
    """Shares of each part."""
    limit: str
    waves: float
    traffic: Traffic
    longest_block: float
    """How many times an average block's time the longest takes."""


class _Path(NamedTuple):
    """The cycles of one warp that has the multiprocessor to itself."""

    waiting: float
    """For global memory."""
    working: float
    lines: ByLine


def estimate(sample: Sample, card: Card, registers: Registers, residence: Residence) -> Estimate:
    family, metered, hertz = card.family, sample.metered, card.megahertz * 1e6
    demands, blocks = Demands(sample, card, registers, residence), math.prod(sample.grid)
    of_block = {part: sum(lines.values()) / blocks for part, lines in demands.cycles.items()}
    of_block["starting blocks"] = family.start_interval * hertz
    near = [of_block.get(part, 0) for part in _NEAR]
    # On NVIDIA's cards, L1 and shared memory are one unit.
    inside = _overlap(
        max(of_block.get(part, 0) for part in _ISSUE), *([sum(near)] if family.maker == "NVIDIA" else near)
    )
    outside = max(of_block.get("memory", 0), of_block.get("L2 cache", 0) + of_block["local memory"])
    busy = _overlap(inside, outside)
    in_phases = any(sample.code.pieces[number].ends_in_barrier for number in sample.pieces if metered.runs[number])
    usual, longest = (
        _path(sample, card, demands, runs, in_phases) for runs in (metered.of_longest, metered.of_very_longest)
    )

    # A block with barriers fetches and computes in turns, and only another block can fill the gaps.
    alone = _overlap(usual.waiting + usual.working, busy)
    if in_phases:
        alone = max(usual.waiting + outside + _overlap(usual.working, inside), alone)
    alone += family.turnover * hertz

    def wave(count: int) -> float:
        together = ((count * busy) ** OVERLAP + alone**OVERLAP - busy**OVERLAP) ** (1 / OVERLAP)
        return count and float(max(together, count * of_block["starting blocks"]))

    most = -(-blocks // demands.multiprocessors)
    full, tail = divmod(most, residence.blocks)
    slowest, queue = longest.waiting + longest.working, metered.hottest * _ATOMIC_CYCLES
    cycles = _overlap(max(full * wave(residence.blocks) + wave(tail), slowest), queue)

    exposed = (full + bool(tail)) * (usual.waiting + usual.working + family.turnover * hertz)
    parts = {part: each * most / hertz for part, each in of_block.items()}
    parts |= {"latency": max(exposed, slowest) / hertz, "atomics": queue / hertz, "launch": family.launch}
    lines = {**demands.cycles, "latency": (longest if slowest > exposed else usual).lines, "atomics": _atomics(sample)}
    parts = {part: float(seconds) for part, seconds in sorted(parts.items(), key=lambda pair: -pair[1]) if seconds}
    return Estimate(
        float(family.launch + cycles / hertz),
        parts,
        {part: _shares(lines.get(part, {})) for part in parts},
        _limit(parts),
        blocks / (demands.multiprocessors * residence.blocks),
        demands.traffic,
        slowest / max(usual.waiting + usual.working, 1),
    )


def _overlap(*times: float) -> float:
    return float(sum(time**OVERLAP for time in times) ** (1 / OVERLAP))


def _limit(parts: dict[str, float]) -> str:
    """The instructions go by the kind that most of their time is for, if there is one."""
    first = next(iter(parts))
    kinds = (kind for kind in parts if kind in _ISSUE[1:] and parts[kind] >= _MOSTLY * parts[first])
    return next(kinds, first) if first == "instructions" else first


def _shares(lines: ByLine) -> ByLine:
    total = sum(lines.values())
    return {line: float(own / total) for line, own in sorted(lines.items(), key=lambda pair: -pair[1]) if own}


def _atomics(sample: Sample) -> ByLine:
    lines: ByLine = defaultdict(float)
    for access, requests in zip(sample.code.accesses, sample.metered.accesses["requests"], strict=True):
        lines[access.span] += requests * (access.kind == AccessFlag.UPDATE)
    return lines


def _path(sample: Sample, card: Card, demands: Demands, runs: HostArray, in_phases: bool) -> _Path:
    family, waiting, working = card.family, 0.0, 0.0
    lines: ByLine = defaultdict(float)
    a_double = max(2 * family.arithmetic_latency, SCHEDULERS * demands.pipes({"double": 1})["doubles"])
    for number in (number for number in sample.pieces if runs[number]):
        piece, total = sample.code.pieces[number], Counter[Pipe]()
        for work in piece.work.values():
            total.update(work)
        chain = piece.chain
        dependent = (
            chain.arithmetic * family.arithmetic_latency + chain.doubles * a_double + chain.near * family.shared_latency
        )
        work_cycles = (
            max(dependent, SCHEDULERS * max(demands.pipes(total).values())) + _BARRIER_CYCLES * piece.ends_in_barrier
        )
        # Behind a barrier, every warp waits for what any of them has missed.
        warps = -(-sample.threads // family.warp_size) if in_phases else 1
        wait_cycles = chain.far and chain.far * _latency(
            sample, card, demands, piece, warps / sample.metered.runs[number]
        )
        waiting, working = waiting + runs[number] * wait_cycles, working + runs[number] * work_cycles
        lines[piece.span] += runs[number] * (wait_cycles + work_cycles)
    return _Path(waiting, working, lines)


def _latency(sample: Sample, card: Card, demands: Demands, piece: Piece, weight: float) -> float:
    """Of one of the waits for global memory in a piece. `weight` makes the launch's counts those of one run."""
    family, counts, missed = card.family, sample.metered.accesses, 0.0
    for number in piece.accesses:
        is_atomic = sample.code.accesses[number].kind == AccessFlag.UPDATE
        missed += weight * min(math.inf if is_atomic else demands.misses[number], counts["requests"][number])
    past_l1 = min(missed / piece.chain.far, 1)
    past_l2 = min(demands.traffic.read / max(demands.misses.sum(), 1), 1)
    beyond = family.l2_latency + past_l2 * (family.memory_latency - family.l2_latency)
    return float(family.l1_latency + past_l1 * (beyond - family.l1_latency))
