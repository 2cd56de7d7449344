"""Tells when threads would be faster, from a rough count of the cycles that a warp takes either way."""

from __future__ import annotations

from nbgpu.engine.lower.lanes.addresses import ROWS
from nbgpu.engine.lower.lanes.flow import COLLECTIVE, FlowGraph
from nbgpu.engine.lower.lanes.patterns import Patterns
from nbgpu.engine.lower.lanes.scalarize import width
from nbgpu.engine.lower.lanes.target import Unsuitable
from nbgpu.engine.lower.lanes.uniformity import Uniformity
from nbgpu.engine.lower.lanes.values import VECTOR_MATHS

_PASSES = 16
"""What a loop is taken to repeat."""

# As lanes, and as 32 threads.
_ARITHMETIC, _COSTLY, _MATHS = (2, 12), (20, 130), (60, 500)
_ADJACENT, _STRIDED, _GATHERED = (6, 30), (45, 30), (120, 30)
_THREAD_START = 150
_IDLE_LANES = 1.5
"""The price of a loop that lanes leave at different times."""


def refuse_if_slower(graph: FlowGraph, uniformity: Uniformity, patterns: Patterns) -> None:
    """A thread that waits costs more than any gather, so only kernels in which none does are weighed."""
    if any(instruction.op == "allocate" for _, instruction in graph):
        raise Unsuitable("it calls malloc, and a whole warp at once could exhaust the heap")
    if any(node.barrier for node in graph.nodes) or any(instruction.op in COLLECTIVE for _, instruction in graph):
        return
    lanes, threads = 0.0, float(_THREAD_START)
    for node, instruction in graph:
        if instruction.op in ("load", "store"):
            address, size = (
                patterns.of(instruction.args[0]),
                width(instruction.type if instruction.op == "load" else instruction.args[1].type) // 8,
            )
            pitch = patterns.likely_pitch(address)
            adjacent = pitch == size or (address.form == ROWS and 0 <= address.pitch <= 4 * size)
            costs = _ADJACENT if adjacent else _STRIDED if address.form == ROWS else _GATHERED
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
