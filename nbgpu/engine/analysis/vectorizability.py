"""What can be told about lanes from a kernel alone, before a launch gives the shape of its blocks."""

from __future__ import annotations

from nbgpu.engine import primitives
from nbgpu.engine.analysis import control_flow
from nbgpu.engine.analysis.call_graph import CallGraph

_LARGEST_INLINED = 60_000


def obstacle(symbol: str, calls: CallGraph) -> str:
    """What rules out lanes for a kernel, whatever its block."""
    functions = calls.reachable(symbol)
    if any(function.name in calls.recursive for function in functions):
        return "it is recursive"
    sizes: dict[str, int] = {}
    for function in functions:
        for instruction in function:
            if reason := primitives.traits(instruction.callee).rules_out_lanes:
                return reason
        sizes[function.name] = sum(
            sum(sizes[name] for name in calls.targets(instruction)) or 1 for instruction in function
        )
    return "it is very large" if sizes[symbol] > _LARGEST_INLINED else ""


def has_loop(symbol: str, calls: CallGraph) -> bool:
    """Whether the user's own code has one, so that few threads may still be much work."""
    return any(function.span and control_flow.loops(function) for function in calls.reachable(symbol))
