"""The faults that only a Python kernel has."""

from __future__ import annotations

import re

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


def index(record: FaultRecord, array: Array, span: Span | None, did: str, title: str) -> Finding:
    """`did` has the kernel and the verb; `title` is the array's."""
    rank, axis = divmod(record.length - AXIS_FLAG, 256)
    written = re.match(r"(?:[\w.]+\(\s*)?([\w.]+)\s*(?:,|\[[^=]*\]$)", span.marked if span else "")
    local = written[1] if written else array.name
    name = array.name or local
    named = f"`{local}`" if local else "it"
    extent = plural(record.size, "element") + (f" along axis {axis}" if rank > 1 else "")
    return Finding(
        "out-of-bounds",
        f"{did} {'before the start' if record.offset < 0 else 'past the end'} of {title if array.name else named}",
        span,
        f"index {record.offset}, but {named} has {extent}",
        array=name or None,
        index=record.offset,
        size=record.size,
        help=_plain_remedy(record, array),
    )


def _plain_remedy(record: FaultRecord, array: Array) -> str:
    if array.space == "dynamic" and record.offset >= 0:
        return "the launch gives the size of dynamic shared memory, in bytes: `[grid, block, 0, bytes]`"
    if record.offset < 0:
        return "a negative index counts from the end, and this one goes back further than the start"
    return ""
