"""Puts into words the faults of a grid-wide sync and of launches from a kernel."""

from __future__ import annotations

import dataclasses
import math

from nbgpu.backends.cpu.children import QUEUE_SIZE
from nbgpu.backends.cpu.fault_messages import FaultExplainer
from nbgpu.diagnostics import Finding, format_bytes, plural, unravel
from nbgpu.engine.abi import FaultKind, FaultRecord


def explain(explainer: FaultExplainer, record: FaultRecord) -> Finding:
    """Of any fault."""
    kind, call = FaultKind(record.kind), explainer.call
    if kind not in (FaultKind.PLAIN_LAUNCH, FaultKind.GRID_SKIPPED, FaultKind.LAUNCHES):
        return explainer.explain(record)
    as_trap = FaultRecord.from_buffer_copy(record)
    as_trap.kind = FaultKind.TRAP
    placed, kernel = explainer.explain(as_trap), f"`{call.kernel.name}`"
    if kind == FaultKind.PLAIN_LAUNCH:
        launch = "hipLaunchCooperativeKernel" if explainer.program.language == "hip" else "cudaLaunchCooperativeKernel"
        headline = f"{kernel} syncs its grid, and its launch was not cooperative"
        return dataclasses.replace(placed, headline=headline, help=f"launch it from the host, with `{launch}`")
    if kind == FaultKind.LAUNCHES:
        headline = f"{kernel} launched more kernels than can be pending: they have {format_bytes(QUEUE_SIZE)}"
        return dataclasses.replace(placed, headline=headline, help="let one thread launch for its whole block")
    skipper = unravel(record.offset, call.geometry.grid)
    return dataclasses.replace(
        placed,
        kind="barrier-divergence",
        headline=f"some blocks of {kernel} never reach a sync of the grid, so a GPU would wait for ever",
        detail=f"block {placed.block} waits here, and {plural(record.length, 'block')} ended without coming",
        block=skipper,
        thread=(0, 0, 0),
        threads=record.length * math.prod(call.geometry.block),
        other_block=placed.block,
        help="every block must sync the grid equally often: guard the work, and not the sync",
    )
