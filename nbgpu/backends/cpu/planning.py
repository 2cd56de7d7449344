"""Chooses between lanes and threads for a launch. The choice follows from the code and the geometry alone."""

from __future__ import annotations

import math
import os

from nbgpu.backends.device import Call, Geometry, Plan
from nbgpu.engine import build
from nbgpu.engine.lower.lanes.target import LONGEST_AXIS, LanesLibrary, LanesRequest
from nbgpu.engine.program import Program
from nbgpu.frontends.options import checked_lowering

# Lanes take a compile for each shape of block, which a launch smaller than these would not repay.
_FEWEST_THREADS = 16384
_FEWEST_WITH_A_LOOP = 512
_SMALLEST_BLOCK = 8


class Planner:
    def __init__(self, program: Program, warp_size: int, lowering: str) -> None:
        self._program, self._warp_size, self._lowering = program, warp_size, lowering
        self._built: dict[LanesRequest, LanesLibrary | str] = {}
        self._threads = program.library
        self._racing: set[str] = set()
        self._latest: dict[str, tuple[Geometry, str, Plan]] = {}

    def plan(self, call: Call) -> Plan:
        """Compiles whatever the launch still needs. The plan's code is that of lanes, and None for threads."""
        wanted = (self._lowering == "auto" and os.environ.get("NBGPU_LOWERING")) or self._lowering
        latest = self._latest.get(call.kernel.symbol)
        if not (latest and latest[0] == call.geometry and latest[1] == wanted):
            plan = self._choose(call, checked_lowering(wanted, "NBGPU_LOWERING"))
            if plan.code is None:
                self.threads()
            self._latest[call.kernel.symbol] = latest = call.geometry, wanted, plan
        return latest[2]

    def keep_to_threads(self, symbol: str) -> None:
        """For a kernel with a race. Lanes let one warp run far ahead of the next, which a GPU seldom does."""
        self._racing.add(symbol)
        self._latest.pop(symbol, None)

    def threads(self) -> bytes:
        self._threads = self._threads or build.threads(self._program)
        return self._threads

    def _choose(self, call: Call, wanted: str) -> Plan:
        entry, (grid, block, *_) = self._program.entries[call.kernel.symbol], call.geometry
        if self._program.observer:
            return Plan("threads", f"the {self._program.observer} watches one thread at a time")
        if entry.obstacle or wanted == "threads":
            return Plan("threads", entry.obstacle or "they were asked for")
        if any(call.geometry.missing):
            return Plan("threads", "its work-groups are not all of one size")
        if wanted == "auto" and call.kernel.symbol in self._racing:
            return Plan("threads", "it has a race, and threads keep its warps in step as a GPU would")
        if wanted == "auto" and call.geometry.threads < (_FEWEST_WITH_A_LOOP if entry.loops else _FEWEST_THREADS):
            return Plan("threads", "the launch is small")
        if wanted == "auto" and math.prod(block) < _SMALLEST_BLOCK:
            return Plan("threads", "its blocks would leave most lanes empty")
        huge = any(blocks * threads > LONGEST_AXIS for blocks, threads in zip(grid, block, strict=True))
        request = LanesRequest(call.kernel.symbol, block, self._warp_size, huge, wanted == "lanes")
        if request not in self._built:
            self._built[request] = build.lanes(self._program, request)
        if isinstance(result := self._built[request], str):
            return Plan("threads", result)
        return Plan(
            "lanes", "they were asked for" if request.forced else "they suit this kernel and this launch", result
        )
