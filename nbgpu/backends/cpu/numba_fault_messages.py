"""The faults that only a Python kernel has."""

from __future__ import annotations

import math
import re

from nbgpu.backends.device import Call, Geometry
from nbgpu.diagnostics import Finding, Span, plural
from nbgpu.engine.abi import FaultRecord
from nbgpu.engine.program import AXIS_FLAG, Array


def is_index(record: FaultRecord) -> bool:
    return bool(record.length >= AXIS_FLAG)


def raised(kernel: str, text: str, span: Span | None) -> Finding:
    """`text` is the exception's class and its message."""
    name, _, reason = text.partition(": ")
    did = "failed an assertion" if name == "AssertionError" else f"raised {name}"
    return Finding("assert", f"{kernel} {did}", span, reason)


def index(record: FaultRecord, array: Array, span: Span | None, geometry: Geometry, did: str, title: str) -> Finding:
    """`did` has the kernel and the verb; `title` is the array's."""
    rank, axis = divmod(record.length - AXIS_FLAG, 256)
    written = re.match(r"(?:[\w.]+\(\s*)?([\w.]+)\s*(?:\[([^\[\]()]*)\]$|,|\[[^=]*\]$)", span.marked if span else "")
    local = written[1] if written else array.name
    name = array.name or local
    named = f"`{local}`" if local else "it"
    extent = plural(record.size, "element") + (f" along axis {axis}" if rank > 1 else "")
    subscripts = [part.strip() for part in written[2].split(",")] if written and written[2] else []
    subscript = subscripts[axis] if len(subscripts) == rank else ""
    return Finding(
        "out-of-bounds",
        f"{did} {'before the start' if record.offset < 0 else 'past the end'} of {title if array.name else named}",
        span,
        f"index {record.offset}, but {named} has {extent}",
        array=name or None,
        index=record.offset,
        size=record.size,
        help=_remedy(record, array, geometry, subscript and f"{subscript} < {local}.shape[{axis}]"),
    )


def swapped_axes(record: FaultRecord, array: Array, call: Call) -> str:
    """The launch covers the array one way round, and the index that failed is the thread's along the other."""
    (grid, block, *_), axis = call.geometry, (record.length - AXIS_FLAG) % 256
    shape = next((bound.shape for bound in call.buffers if bound.name == array.name), ())
    if len(shape) != 2:
        return ""
    position = [
        record.block // math.prod(grid[:i]) % grid[i] * block[i] + record.thread // math.prod(block[:i]) % block[i]
        for i in (0, 1)
    ]
    for i in (0, 1):  # The thread's x, and then its y.
        fitting = [-(-size // block[i]) == grid[i] for size in shape]
        if position[i] == record.offset and fitting[1 - axis] and not fitting[axis]:
            return (
                f"x and y look swapped: the launch's {'xy'[i]} covers the {shape[1 - axis]} elements of axis "
                f"{1 - axis}, but is used for axis {axis}; swap the two indices, or the launch's two sizes"
            )
    return ""


def _remedy(record: FaultRecord, array: Array, geometry: Geometry, guard: str) -> str:
    if array.space == "dynamic":
        return "the launch gives the size of dynamic shared memory, in bytes: `[grid, block, 0, bytes]`"
    if record.offset < 0:
        return "a negative index counts from the end, and this one goes back further than the start"
    if array.space == "shared" and record.offset < max(geometry.block):
        return f"a block has {math.prod(geometry.block)} threads: use smaller blocks, or a larger array"
    if array.space == "argument" and geometry.threads > record.size:
        how = f"with `if {guard}:`" if guard else "so that the extra ones skip it"
        return f"the launch has {geometry.threads} threads; guard the access {how}"
    return "check the index arithmetic"
