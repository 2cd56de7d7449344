"""A port for OpenCL C 2.0 or 3.0, where a warp is a run of 32 work-items in a sub-group. See helpers/sub_groups.cl."""

from __future__ import annotations

from collections.abc import Iterable

from nbgpu.porting.draft import Draft
from nbgpu.porting.syntax import Node, Tree
from nbgpu.porting.to_opencl.spaces import FunctionCopy, library_name
from nbgpu.porting.to_opencl.uniformity import is_collective

_LANES = 32


def is_in_warp(name: str) -> bool:
    """Whether a function of the language works among the lanes of a warp, and not the whole block."""
    return is_collective(name) and not name.startswith("__syncthreads")


def users(tree: Tree, instances: Iterable[FunctionCopy]) -> list[Node]:
    """The functions that work among a warp's lanes, themselves or through a call. Kernels come first."""
    reached = {instance.function: [each.function for each in instance.reached()] for instance in instances}
    own = {function for function in reached if any(is_in_warp(library_name(tree, node)) for node in function.walk())}
    found = (function for function, callees in reached.items() if own.intersection(callees))
    return sorted(found, key=lambda function: (not function.has("CUDAGlobal"), function.place.expansion))


def warn_of_size(draft: Draft, function: Node) -> None:
    message = (
        "the driver chooses the size of a sub-group: the port asks for 32 where it can, and takes any multiple; "
        "with another size a kernel prints why and returns, and without the extensions it does not build"
    )
    help = "leave out `-cl-std` for a port that goes through local memory, and runs on any device"
    offset = function.place.expansion
    draft.warn("sub-group-size", message, offset if draft.origin(offset) else -1, help)


def check_width(draft: Draft, width: Node) -> None:
    """Of a shuffle. HIP allows 64, which local memory can serve and a sub-group of 32 cannot."""
    given, offset = width.bare, width.begin.expansion
    help = "use `warpSize`, or leave out `-cl-std`"
    if given.kind == "IntegerLiteral":
        if int(given["value"]) > _LANES:
            draft.manual("warp-size", f"a shuffle among {given['value']} lanes needs a wider sub-group", offset, help)
    elif draft.unit.language == "hip" and not (given.target and given.target.name == "warpSize"):
        draft.warn("warp-size", "a shuffle stays among 32 lanes, even if this width is more", offset, help)
