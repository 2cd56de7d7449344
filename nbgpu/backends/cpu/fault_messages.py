"""Puts the runtime's fault records into words."""

from __future__ import annotations

import dataclasses
import functools
import re
import signal
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from nbgpu.backends.cpu import numba_fault_messages, opencl_fault_messages
from nbgpu.backends.device import Call
from nbgpu.diagnostics import Finding, Index3, Span, format_bytes, plural, unravel
from nbgpu.engine.abi import SITE_BITS, FaultKind, FaultRecord
from nbgpu.engine.program import STACK_LIMIT, Array, Entry, Program
from nbgpu.frontends.languages import LANGUAGES

if TYPE_CHECKING:
    from nbgpu.remedies.advisor import Advisor

_VERBS = {FaultKind.READ: "read", FaultKind.WRITE: "wrote", FaultKind.UPDATE: "updated"}
_ADJECTIVES = {
    "shared": "shared array ",
    "dynamic": "shared array ",
    "local": "local array ",
    "thread": "per-thread array ",
    "member": "member array ",
}
WIDER_INDEX = "work it out in 64 bits from its first step on, with `size_t` or `long`"
_FAR_BELOW = 1 << 24
_NULL_PAGE = 1 << 20
_CALLS_REMEMBERED = 64 // SITE_BITS

# What happened, and the remedy.
_PLAIN_FAULTS = {
    FaultKind.TRAP: ("called `__trap()`", ""),
    FaultKind.UNREACHABLE: ("reached code that is marked as unreachable", ""),
    FaultKind.STACK: (
        "overflowed a thread's stack",
        f"check that the recursion ends; a thread has {format_bytes(STACK_LIMIT)} of stack, a GPU's most",
    ),
    FaultKind.DIVIDE: (
        "divided an integer by zero",
        "a GPU would go on with a meaningless value; test the divisor first",
    ),
    FaultKind.CALL: (
        "called through a pointer that is not a function's",
        "set the function pointer or the object before the call",
    ),
    FaultKind.FREE: ("freed memory that `malloc` or `new` had not given out, or freed it twice", ""),
}


class FaultExplainer:
    def __init__(
        self, program: Program, call: Call, by_address: Mapping[int, Array], counted_all: bool, warp_size: int
    ) -> None:
        self.program, self.call, self._warp_size = program, call, warp_size
        self._by_address, self.counted_all = by_address, counted_all
        self._kernel = f"`{call.kernel.name}`"
        self._is_python = LANGUAGES[program.language].has_python_arrays

    @functools.cached_property
    def advisor(self) -> Advisor:
        from nbgpu.backends.cpu import advising  # The profiler has no use for it.

        return advising.advisor(self.program, self.call, self._warp_size)

    def explain(self, record: FaultRecord) -> Finding:
        span, callers = self.place(record.where)
        kind, geometry = FaultKind(record.kind), self.call.geometry
        if kind in _VERBS:
            finding = self._access(record, span)
        elif kind == FaultKind.BARRIER:
            finding = self._barrier(record, span)
        elif kind == FaultKind.MATRIX:
            headline = f"only part of a warp of {self._kernel} comes to a matrix operation"
            help = "give a block whole warps, and let no branch or `return` around this depend on the lane"
            finding = Finding("warp-mask", headline, span, "all 32 lanes must do this together", help=help)
        elif kind == FaultKind.ASSERT and self.program.language == "opencl":  # It has no `assert` of its own.
            finding = opencl_fault_messages.misuse(self.call, record.text.decode(), span)
        elif kind == FaultKind.ASSERT:
            condition = record.text.decode(errors="replace")
            finding = Finding("assert", f"{self._kernel} failed an assertion", span, f"`{condition}` is false")
            finding = numba_fault_messages.raised(self._kernel, condition, span) if self._is_python else finding
        else:
            finding = Finding("crash", f"{self._kernel} {_PLAIN_FAULTS[kind][0]}", span, help=_PLAIN_FAULTS[kind][1])
        finding = dataclasses.replace(
            finding,
            block=unravel(record.block, geometry.grid),
            thread=self.thread(record.block, record.thread),
            threads=record.count,
            counted_all=self.counted_all,
            notes=(*finding.notes, *callers),
        )
        if finding.index is not None and WIDER_INDEX not in finding.help:
            return self.advisor.out_of_bounds(finding)
        return self.advisor.barrier(finding) if kind == FaultKind.BARRIER else finding

    def thread(self, block: int, number: int) -> Index3:
        """The index of a block's thread, both by their numbers."""
        geometry = self.call.geometry
        size = geometry.block_at(unravel(block, geometry.grid)) if any(geometry.missing) else geometry.block
        return unravel(number, size)

    def place(self, where: int) -> tuple[Span | None, list[str]]:
        """The place itself, and a note for each call that led to it."""
        span, *callers = self._spans(where) or [None]
        head = self.call.kernel.span  # An OpenCL kernel is called from a stub, which stands at its name or brace.
        callers = [each for each in callers if not (each and head and (str(each) == str(head) or each.marked == "{"))]
        return span, [f"called from {caller}" for caller in dict.fromkeys(callers) if caller != span]

    def array(self, id: int, span: Span | None = None) -> Array:
        """An array that was passed under several names has the one that the source uses at `span`."""
        arrays = self.program.arrays
        array = (arrays[id] if id < len(arrays) else self._by_address.get(id)) or Array("", "argument")
        for bound in self.call.buffers:
            if bound.name == name_at(span) and bound.buffer.base == id and not bound.buffer.offset:
                return array._replace(name=bound.name, item_size=bound.item_size)
        return array

    def locate(self, id: int, offset: int, span: Span | None) -> tuple[Array, int]:
        """The observers count from an allocation's start. Gives the view that a byte is in, and its offset there."""
        views = [
            bound
            for bound in self.call.buffers
            if bound.buffer.base == id and 0 <= offset - bound.buffer.offset < bound.buffer.nbytes
        ]
        if not views:
            return self.array(id, span), offset
        view = next((bound for bound in views if bound.name == name_at(span)), views[-1])
        return Array(view.name, "argument", view.item_size), offset - view.buffer.offset

    def crash(self, status: int) -> Finding:
        """The worker died under a kernel."""
        known: dict[int, Any] = {-number: number.name for number in signal.Signals}
        cause = known.get(status, f"status {status & 0xFFFFFFFF:#x}")
        if cause == "SIGKILL":
            help = "something killed the process that ran it; the system does so when memory runs out"
        elif self.program.bounds:
            help = "look for a write to constant data, or a pointer to a variable of a function that has returned"
        else:
            help = "run it with bounds checks on (without `--no-bounds`) to learn the line"
        return Finding("crash", f"{self._kernel} crashed ({cause})", self.call.kernel.span, help=help)

    def _spans(self, where: int) -> list[Span | None]:
        """The place itself, then the calls that led to it."""
        numbers = [where >> depth * SITE_BITS & (1 << SITE_BITS) - 1 for depth in range(_CALLS_REMEMBERED)]
        spans = filter(None, (self.program.sites[number] for number in numbers))
        return [span if self._is_python else _widened(span) for span in spans]

    def _barrier(self, record: FaultRecord, span: Span | None) -> Finding:
        other = (self._spans(record.offset % 2**64) or [None])[0]
        thread = self.thread(record.block, record.size)
        return Finding(
            "barrier-divergence",
            f"threads of one block of {self._kernel} wait at different barriers",
            span,
            f"some wait here, and {plural(record.length, 'other')} at {other}, first thread {thread}",
            other_line=other.line if other else None,
            help="every thread of a block must reach the same barrier: move it out of the branch or the loop",
        )

    def _access(self, record: FaultRecord, span: Span | None) -> Finding:
        did = _VERBS[FaultKind(record.kind)]
        array = self.array(record.id, span)
        if self.call.images and numba_fault_messages.is_index(record):
            return opencl_fault_messages.outside(self.call, record, array.name, span)
        if self._is_python and numba_fault_messages.is_index(record):
            return numba_fault_messages.index(record, array, span, f"{self._kernel} {did}", title(array))
        if array.space in ("none", "freed") or self._is_null_argument(array):
            return self._bad_pointer(record, array, span, did)

        # Count in the array's own elements, unless the access is not made of them.
        is_one_struct = array.space in ("thread", "shared") and not array.shape and record.length < array.item_size
        unit = 1 if record.size % array.item_size or is_one_struct else array.item_size
        index, last, count = (
            record.offset // unit,
            (record.offset + record.length - 1) // unit,
            record.size // unit,
        )
        is_bytes = unit == 1 and (record.length > 1 or array.item_size > 1 or not array.name)
        subject = title(array)
        named = f"`{array.name}`" if array.name else "it"
        if is_bytes:
            place, extent = (
                f"bytes {index} to {last}" if last > index else f"byte {index}",
                plural(count, "byte"),
            )
        else:
            place, extent = (
                f"index {index}" + (f" to {last}" if last > index else ""),
                plural(count, "element"),
            )
        if len(array.shape) > 1 and not is_bytes:
            extent += f" ({' x '.join(map(str, array.shape))})"
            place += f", which is {subscripts(index, array.shape)}" if index == last >= 0 else ""
        return Finding(
            "out-of-bounds",
            f"{self._kernel} {did} {'before the start' if index < 0 else 'past the end'} of {subject}",
            span,
            f"{place}, but {named} has {extent}",
            array=array.name or None,
            index=index,
            size=count,
            help=_plain_remedy(array, record, index, count),
        )

    def _is_null_argument(self, array: Array) -> bool:
        pairs = zip(self.call.kernel.parameters, self.call.arguments, strict=True)
        return array.space == "argument" and any(
            parameter.name == array.name and value is None for parameter, value in pairs
        )

    def _bad_pointer(self, record: FaultRecord, array: Array, span: Span | None, did: str) -> Finding:
        if array.space == "freed":
            return Finding("out-of-bounds", f"{self._kernel} {did} memory that had been freed", span)
        if array.name:
            what, detail, help = (
                "a null pointer",
                f"`{array.name}` was passed as None",
                "pass an array, or test the pointer first",
            )
        elif 0 <= record.offset < _NULL_PAGE:
            what, detail, help = (
                "a null pointer",
                "",
                "set the pointer before this line; `malloc` gives null when the heap is full",
            )
        else:
            what, detail = "a wild pointer", f"address {record.offset % 2**64:#x} is in no array"
            help = "a kernel can reach only its arguments, its own variables, and device arrays that still exist"
        headline, address = f"{self._kernel} {did} through {what}", record.offset % 2**64
        return Finding("crash", headline, span, detail, array=array.name or None, help=help, address=address)


def _plain_remedy(array: Array, record: FaultRecord, index: int, count: int) -> str:
    """What the record shows by itself. The advisor knows more, where it can follow the kernel."""
    if array.space == "dynamic" and not record.size:
        return "the launch gave no dynamic shared memory; the size goes third, in bytes: `[grid, block, bytes]`"
    if index < -max(4 * count, _FAR_BELOW):
        return f"an index this far below zero has most likely overflowed an `int`; {WIDER_INDEX}"
    if 0 < 2**32 - index <= max(count, 1 << 16):
        return f"an unsigned index has wrapped around from {index - 2**32}; keep it from going below zero"
    if array.space == "dynamic" and index >= 0:
        return f"the launch gave {plural(record.size, 'byte')} of dynamic shared memory; its size is in bytes"
    if array.space == "local" and index >= 0:
        return f"`{array.name}` was given {plural(record.size, 'byte')}; `nbgpu.local` counts bytes, not elements"
    return ""


def oversized_stack(call: Call, entry: Entry) -> Finding:
    return Finding(
        "crash",
        f"`{call.kernel.name}` would overflow a thread's stack",
        call.kernel.span,
        f"its variables take {format_bytes(entry.variable_bytes)}, and a GPU's limit is {format_bytes(STACK_LIMIT)}",
        help="keep large arrays in global memory, and pass them as arguments",
    )


def title(array: Array) -> str:
    if not array.name:
        return {"heap": "a block from `malloc` or `new`", "argument": "a device array"}.get(array.space, "an array")
    is_array = array.shape or array.space not in ("shared", "thread")
    adjective = _ADJECTIVES.get(array.space, "") if is_array else "variable "
    return f"{'the ' if adjective else ''}{adjective}`{array.name}`"


def subscripts(index: int, shape: tuple[int, ...]) -> str:
    inner: list[int] = []
    for count in reversed(shape[1:]):
        index, rest = divmod(index, count)
        inner.insert(0, rest)
    return "".join(f"[{subscript}]" for subscript in (index, *inner))


def name_at(span: Span | None) -> str | None:
    word = re.search(r"\w+", span.text[span.column - 1 :]) if span else None
    return word[0] if word else None


def _widened(span: Span) -> Span:
    """Debug information has only a column. This takes in the whole of `a[i].x` or `f(x)` from there."""
    text, start = span.text, span.column - 1
    depth, end = 0, start
    for token in re.finditer(r"\w+|->|\S", text[start:]):
        word = token[0]
        joined = word[0].isalnum() or word[0] == "_" or word in (".", "->") or (word == "*" and end == start)
        if depth == 0 and not (word in "([" or (joined and start + token.start() == end)):
            break
        depth += (word in "([") - (word in ")]")
        end = start + token.end()
    return dataclasses.replace(span, length=max(end - start, 1))
