"""Puts into words the checker's records of memory that one thread misuses, with no other thread to blame."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence

from nbgpu.backends.cpu.fault_messages import WIDER_INDEX, FaultExplainer, title
from nbgpu.diagnostics import Finding, Severity, Span, unravel
from nbgpu.engine.abi import AccessFlag, CheckerProblem, CheckerRecord, RegionId

_VERBS = ("reads", "writes", "updates")


def explain(explainer: FaultExplainer, record: CheckerRecord, span: Span | None) -> Finding | None:
    kernel, problem = f"`{explainer.call.kernel.name}`", record.problem
    if problem == CheckerProblem.LEFT_ROW:
        return _left_row(kernel, record, span)
    if problem == CheckerProblem.WRONG_SPACE:
        return _wrong_space(explainer, kernel, record, span)
    if problem in (CheckerProblem.ALIAS_AFTER_WRITE, CheckerProblem.ALIAS_AFTER_READ):
        return _alias(explainer, kernel, record, span)
    if problem in (CheckerProblem.COPY_EARLY, CheckerProblem.COPY_NOT_AWAITED):
        return _copy(explainer, kernel, record, span)
    if problem == CheckerProblem.COPY_IN_FLIGHT:
        help = (
            "a copy is done once the thread that started it has committed it and waited for it; "
            "other threads also need a barrier after that wait, and a barrier alone waits for no copy"
        )
        return dataclasses.replace(_copy(explainer, kernel, record, span), help=help)
    if problem in (CheckerProblem.TILE_START, CheckerProblem.TILE_STRIDE):
        return _tile(kernel, record, span)
    return None  # An overflow is told only as the cause of a fault: a hash may mean to have one.


def unwritten_private(kernel: str, span: Span | None, is_python: bool) -> Finding:
    name = _array_at(span)
    how = "set each element first" if is_python else "write it first, or declare it with `= {0}`"
    return Finding(
        "uninitialized",
        f"{kernel} read a part of a per-thread array that nothing wrote",
        span,
        "this has no value yet",
        array=name,
        help=f"a thread's own array starts with anything in it; {how}",
    )


def with_overflow(explainer: FaultExplainer, fault: Finding, records: Sequence[CheckerRecord]) -> Finding:
    """An access out of bounds, with the overflow in index arithmetic that came before it."""
    grid, faulted = explainer.call.geometry.grid, (fault.block, fault.thread)
    overflows = [record for record in records if record.problem == CheckerProblem.OVERFLOWED]
    own = [r for r in overflows if (unravel(r.block, grid), explainer.thread(r.block, r.thread)) == faulted]
    is_negative = fault.index is not None and fault.index < 0
    if fault.kind != "out-of-bounds" or not (own or (overflows and is_negative)):
        return fault
    first = (own or overflows)[0]
    place, _ = explainer.place(first.where)
    note = f"an `int` that goes into an index overflowed at {place}: it cannot hold {_signed(first.offset):,}"
    return dataclasses.replace(fault, notes=(note, *fault.notes), help=WIDER_INDEX if is_negative else fault.help)


def _left_row(kernel: str, record: CheckerRecord, span: Span | None) -> Finding:
    name, column = _array_at(span), _signed(record.offset)
    return Finding(
        "row-overrun",
        f"an index of {kernel} leaves its row of `{name}`, and lands in another",
        span,
        f"index {column} in a row of {record.length}",
        "warning",
        array=name,
        index=column,
        size=record.length,
        help="guard the edge of the row; if one flat index is meant, declare the array with one dimension",
    )


def _wrong_space(explainer: FaultExplainer, kernel: str, record: CheckerRecord, span: Span | None) -> Finding:
    array = explainer.array(record.id, span)
    subject = "a per-thread variable" if record.id == RegionId.STACK else title(array)
    if record.kind == AccessFlag.READ:
        headline = f"{kernel} reads {subject} with a load that only global memory has"
        help = "read it through the pointer, with no `__ldg` or its kin"
    elif record.id == RegionId.STACK:
        headline = f"{kernel} uses an atomic on {subject}"
        help = "a GPU has atomics only in global or shared memory; on a thread's own variable, use plain arithmetic"
    else:
        headline = f"{kernel} writes to {subject}, which is in constant memory"
        help = "only the host can set it; for a kernel to write, make it `__device__`, or pass an array"
    return Finding("address-space", headline, span, "a GPU faults at this", array=array.name or None, help=help)


def _alias(explainer: FaultExplainer, kernel: str, record: CheckerRecord, span: Span | None) -> Finding | None:
    signature, places = explainer.call.kernel, (record.mask, record.lanes)
    promised = next((signature.parameters[place].name for place in places if place in signature.restricted), None)
    if promised is None:
        return None
    own, other = (signature.parameters[place].name for place in places)
    is_stale = record.problem == CheckerProblem.ALIAS_AFTER_WRITE
    return Finding(
        "restrict",
        f"{kernel} got one array as `{other}` and `{own}`, though `{promised}` is declared `restrict`",
        span,
        f"this {_VERBS[record.kind]} through `{own}` what was {'written' if is_stale else 'read'} through `{other}`",
        "error" if is_stale else "warning",
        array=own,
        help="the compiler may keep old values and reorder these accesses; pass two arrays, or drop the `restrict`",
    )


def _copy(explainer: FaultExplainer, kernel: str, record: CheckerRecord, span: Span | None) -> Finding:
    wait = "`wait_group_events`" if explainer.program.language == "opencl" else "the group's `wait`"
    if record.problem == CheckerProblem.COPY_NOT_AWAITED:
        headline = f"{kernel} ends without waiting for an asynchronous copy"
        return Finding(
            "async-copy", headline, span, "this may never be done", help=f"call {wait} for it before the end"
        )
    array, offset = explainer.locate(record.id, record.offset, span)
    started, _ = explainer.place(record.other_where)
    return Finding(
        "race",
        f"{kernel} has a race on {title(array)}, with an asynchronous copy",
        span,
        f"this {_VERBS[record.kind]} it before the wait",
        array=array.name or None,
        index=offset // array.item_size,
        other_line=started.line if started else None,
        other_span=started,
        other_detail=f"this copy {_VERBS[record.other_kind]} it at any time up to its wait",
        help=f"call {wait} for the copy first; a barrier does not wait for one",
    )


def _tile(kernel: str, record: CheckerRecord, span: Span | None) -> Finding:
    """Today's GPUs move 16 bytes at most, so a tile that starts on a multiple of that works."""
    if record.problem == CheckerProblem.TILE_STRIDE:
        detail = f"its rows are {record.length} bytes apart, and wmma needs a multiple of 16"
        help = "pad the rows: to a multiple of 8 for `half`, and of 4 for `float`"
    else:
        detail = f"it starts {record.offset} bytes after a multiple of 32, where wmma needs it to start"
        help = "declare a shared array `__align__(32)`, and start each tile a multiple of 32 bytes into its array"
    severity: Severity = "warning" if record.offset == 16 else "error"
    return Finding("misaligned", f"{kernel} gives wmma a misaligned tile", span, detail, severity, help=help)


def _array_at(span: Span | None) -> str | None:
    name = re.match(r"[\w.]+(?=\s*\[)", span.marked) if span else None
    return name[0] if name else None


def _signed(number: int) -> int:
    return number - (number >> 63 << 64)
