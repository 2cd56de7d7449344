"""Chooses a warp's width, and tells when threads would be faster from a rough count of the cycles either way."""

from __future__ import annotations

from nbgpu.engine.ir import Block, Function, Instruction, Value
from nbgpu.engine.lower.lanes.flow import COLLECTIVE, FlowGraph, FlowNode, Loop
from nbgpu.engine.lower.lanes.memory import VectorMemory, Way
from nbgpu.engine.lower.lanes.scalarize import number
from nbgpu.engine.lower.lanes.target import Unsuitable
from nbgpu.engine.lower.lanes.uniformity import Uniformity
from nbgpu.engine.lower.lanes.values import VECTOR_MATHS
from nbgpu.engine.lower.lanes.vector_units import VectorUnit
from nbgpu.engine.lower.lanes.walks import Walks

_LARGEST_WIDE = 2000
"""Instructions, with registers of 64 bytes."""
_LARGE_ITEM = 16
"""Bytes. A `float4` takes four times the registers."""
_PASSES = 16
"""What a loop is taken to repeat."""

# As 32 lanes, and as 32 threads.
_ARITHMETIC, _COSTLY, _MATHS = (2, 12), (20, 130), (60, 500)
_ACCESSES: dict[Way, tuple[int, int]] = {
    "uniform": (2, 30),
    "broadcast": (4, 30),
    "rows": (6, 30),
    "segments": (12, 30),
    "shuffled": (12, 30),
    "walk": (25, 30),
    "strided": (30, 30),
    "scattered": (55, 50),
}
_WALKING = (200, 30)
"""Each lane has a line of the cache to keep, where a thread has one."""
_CHASING, _BRANCH = (55, 400), (4, 100)
"""A thread waits for a load before it knows the next address, and guesses some of its branches wrongly."""
_THREAD_START = 150
_IDLE_LANES = 1.8
"""The price of a loop that lanes leave at different times."""


def widths(function: Function, unit: VectorUnit) -> list[int]:
    """For a kernel that cannot tell, the widest first. Wide warps share their scalar work, and hide more latency."""
    block = max(function.blocks, key=lambda block: (_carried_bytes(block), len(block.instructions)))
    room, ops = unit.bytes * unit.registers * 3 // 4, [instruction.op for instruction in block.instructions]
    # If none fits, many sums of few operands are a tile, whose operands have to stay in the cache.
    fitting = (lanes for lanes in (64, 32, 16) if lanes * _carried_bytes(block) <= room)
    widest = next(fitting, 32 if ops.count("load") < ops.count("phi") else 64)
    is_slow_to_compile = sum(1 for _ in function) * (64 // unit.bytes) > _LARGEST_WIDE
    lengths = (number(call.args[3]) or 0 for call in function if call.callee == "@lanes.check")
    has_large_items = max(lengths, default=0) >= _LARGE_ITEM and all(
        call.callee != "@lanes.barrier" for call in function
    )
    widest = min(widest, 32) if is_slow_to_compile or has_large_items else widest
    return [lanes for lanes in (64, 32, 16) if lanes <= widest]


def _carried_bytes(block: Block) -> int:
    """In floats, from pass to pass of a loop."""
    return sum({"float": 4, "double": 8}.get(each.type, 0) for each in block.instructions if each.op == "phi")


def refuse_if_slower(graph: FlowGraph, uniformity: Uniformity, memory: VectorMemory, walks: Walks) -> None:
    """A thread that waits costs more than any gather, so only kernels in which none does are weighed."""
    if any(instruction.op == "allocate" for _, instruction in graph):
        raise Unsuitable("it calls malloc, and a whole warp at once could exhaust the heap")
    if any(node.barrier for node in graph.nodes) or any(instruction.op in COLLECTIVE for _, instruction in graph):
        return
    lanes, threads = 0.0, float(_THREAD_START)
    for node in graph.nodes:
        costs = [_cycles(instruction, node, graph, memory, walks) for instruction in node.body]
        if node.loop and uniformity.splits(node) and all(edge.target in node.loop.nodes for edge in node.targets):
            costs.append(_BRANCH)
        loops = list(node.loops())
        passes, idle = _PASSES ** len(loops), _IDLE_LANES if uniformity.divergent.intersection(loops) else 1
        lanes += sum(own for own, _ in costs) * passes * idle
        threads += sum(own for _, own in costs) * passes
    if lanes > threads:
        raise Unsuitable("its threads mostly reach for scattered addresses, which is slower in vectors")


def _cycles(
    instruction: Instruction, node: FlowNode, graph: FlowGraph, memory: VectorMemory, walks: Walks
) -> tuple[int, int]:
    if instruction.op in ("load", "store") and not graph.reads_table(instruction):
        way = memory.way(node, instruction)
        if way in ("strided", "scattered") and node.loop:
            if walks.goes_on(instruction, node.loop):
                return _WALKING
            if _leads_to(instruction.value, instruction.args[0], node.loop, graph):
                return _CHASING
        return _ACCESSES[way]
    if instruction.op == "maths":
        return _MATHS if instruction.flags in VECTOR_MATHS else (_MATHS[1], _MATHS[1])
    if instruction.op in ("fdiv", "llvm.sqrt", "sdiv", "udiv", "srem", "urem"):
        return _COSTLY
    return (
        (0, 0) if instruction.type in ("i64", "void") else _ARITHMETIC
    )  # Most 64-bit integers are parts of addresses.


def _leads_to(source: Value, result: Value, loop: Loop, graph: FlowGraph) -> bool:
    pending, seen = [result], {result}
    while pending:
        name = pending.pop().text
        if (place := graph.places.get(name)) and place in loop.nodes:
            given = {
                *graph.definitions[name].args,
                *(edge.writes[name] for edge in place.sources if name in edge.writes),
            }
            pending += given - seen
            seen |= given
    return source in seen
