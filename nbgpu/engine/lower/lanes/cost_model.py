"""Tells when threads would be faster, from a rough count of the cycles that a warp takes either way."""

from __future__ import annotations

from nbgpu.engine.ir import Function
from nbgpu.engine.lower.lanes.vector_units import VectorUnit
from nbgpu.engine.lower.lanes.flow import COLLECTIVE, FlowGraph
from nbgpu.engine.lower.lanes.memory import VectorMemory, Way
from nbgpu.engine.lower.lanes.target import Unsuitable
from nbgpu.engine.lower.lanes.uniformity import Uniformity
from nbgpu.engine.lower.lanes.values import VECTOR_MATHS

_LARGEST_WIDE = 2000
_PASSES = 16
"""What a loop is taken to repeat."""

# As lanes, and as 32 threads.
_ARITHMETIC, _COSTLY, _MATHS = (2, 12), (20, 130), (60, 500)
_ACCESSES: dict[Way, tuple[int, int]] = {
    "uniform": (2, 30),
    "broadcast": (4, 30),
    "rows": (6, 30),
    "shuffled": (12, 30),
    "ahead": (10, 30),
    "strided": (30, 30),
    "scattered": (55, 50),
}
_THREAD_START = 150
_IDLE_LANES = 1.5
"""The price of a loop that lanes leave at different times."""


def widths(function: Function, unit: VectorUnit) -> list[int]:
    """For a kernel that cannot tell, the widest first. Wide warps share their scalar work, and hide more latency."""
    import os
    if "W" in os.environ: return [w for w in (64, 32, 16) if w <= int(os.environ["W"])]
    phis = ([each.type for each in block.instructions if each.op == "phi"] for block in function.blocks)
    carried = max(4 * types.count("float") + 8 * types.count("double") for types in phis)
    is_spilled_only_if_wide = 32 * carried <= unit.bytes * unit.registers < 64 * carried
    is_slow_to_compile = sum(1 for _ in function) * (64 // unit.bytes) > _LARGEST_WIDE
    return [32, 16] if is_spilled_only_if_wide or is_slow_to_compile else [64, 32, 16]


def refuse_if_slower(graph: FlowGraph, uniformity: Uniformity, memory: VectorMemory) -> None:
    """A thread that waits costs more than any gather, so only kernels in which none does are weighed."""
    if any(instruction.op == "allocate" for _, instruction in graph):
        raise Unsuitable("it calls malloc, and a whole warp at once could exhaust the heap")
    if any(node.barrier for node in graph.nodes) or any(instruction.op in COLLECTIVE for _, instruction in graph):
        return
    lanes, threads = 0.0, float(_THREAD_START)
    for node, instruction in graph:
        if instruction.op in ("load", "store"):
            costs = _ACCESSES[memory.way(node, instruction)]
        elif instruction.op == "maths":
            costs = _MATHS if instruction.flags in VECTOR_MATHS else (_MATHS[1], _MATHS[1])
        elif instruction.op in ("fdiv", "llvm.sqrt", "sdiv", "udiv", "srem", "urem"):
            costs = _COSTLY
        else:  # Most 64-bit integers are parts of addresses.
            costs = (0, 0) if instruction.type in ("i64", "void") else _ARITHMETIC
        loops = list(node.loops())
        lanes += costs[0] * _PASSES ** len(loops) * (_IDLE_LANES if uniformity.divergent.intersection(loops) else 1)
        threads += costs[1] * _PASSES ** len(loops)
    if lanes > threads:
        raise Unsuitable("its threads mostly reach for scattered addresses, which is slower in vectors")
