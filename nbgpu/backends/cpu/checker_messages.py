"""Puts the checker's records into words."""

from __future__ import annotations

import dataclasses
import re
from typing import NamedTuple

from nbgpu.backends.cpu import misuse_messages
from nbgpu.backends.cpu.children import Origin
from nbgpu.backends.cpu.fault_messages import FaultExplainer, subscripts, title
from nbgpu.diagnostics import Finding, Index3, Severity, Span, unravel
from nbgpu.engine.abi import CheckerProblem, CheckerRecord, Hint, RegionId
from nbgpu.engine.program import Array
from nbgpu.frontends.languages import LANGUAGES, Spelling

_VERBS = ("reads", "writes", "atomically updates")
_SHARED_SPACES = ("shared", "dynamic", "local")


class _RaceSide(NamedTuple):
    span: Span | None
    block: Index3
    thread: Index3
    kind: int


class CheckerExplainer:
    def __init__(self, explainer: FaultExplainer, warp_size: int, base: int, origin: Origin | None) -> None:
        """The records count the launch's blocks from `base`."""
        self._base, self._origin = base, origin
        self._explainer, self._warp_size = explainer, warp_size
        self._language, self._geometry = LANGUAGES[explainer.program.language], explainer.call.geometry
        self._kernel = f"`{explainer.call.kernel.name}`"

    def explain(self, record: CheckerRecord) -> Finding | None:
        """None for what is no finding by itself."""
        span, notes = self._explainer.place(record.where)
        problem = CheckerProblem(record.problem)
        finding: Finding | None
        record.block -= self._base
        if problem <= CheckerProblem.RACE_LOCK and record.other_block < self._base:
            finding = self._race_with_parent(record, span, self._origin) if self._origin else None
        elif problem <= CheckerProblem.RACE_LOCK:
            record.other_block -= self._base
            finding = self._race(record, span)
        elif problem == CheckerProblem.UNWRITTEN:
            finding = self._unwritten(record, span)
        elif problem == CheckerProblem.MISALIGNED:
            finding = self._misaligned(record, span)
        elif problem <= CheckerProblem.BARRIER_CALLERS:
            finding = self._barrier(record, span)
        elif problem <= CheckerProblem.MASK_STRAY_ZERO:
            finding = self._mask(record, span)
        else:
            finding = misuse_messages.explain(self._explainer, record, span)
        if finding is None:
            return None
        finding = dataclasses.replace(
            finding,
            block=finding.block or unravel(record.block, self._geometry.grid),
            thread=finding.thread or self._explainer.thread(record.block, record.thread),
            threads=record.count,
            counted_all=self._explainer.counted_all,
            notes=(*finding.notes, *(notes if finding.span == span else ())),
        )
        return self._advised(record, finding)

    def _advised(self, record: CheckerRecord, finding: Finding) -> Finding:
        """The advisor knows of indices, branches and barriers, and not of fences, flags or other kernels."""
        advisor, problem = self._explainer.advisor, record.problem
        is_plain = not record.hints & (Hint.BLOCK_SCOPE | Hint.BARRIER_FLAG) and finding.other_block is not None
        if problem in (CheckerProblem.RACE, CheckerProblem.RACE_SAME_VALUE) and is_plain and not self._origin:
            advised = advisor.race(finding, problem == CheckerProblem.RACE_SAME_VALUE)
            may_be_locked = record.hints & Hint.ATOMICS and advised.help != finding.help
            return dataclasses.replace(advised, help=advised.help + self._if_locked) if may_be_locked else advised
        if problem == CheckerProblem.UNWRITTEN:
            return advisor.unwritten(finding)
        return advisor.barrier(finding) if finding.kind == "barrier-divergence" else finding

    @property
    def _if_locked(self) -> str:
        fence = self._language.spelling.fence
        return f". If a lock or a flag is meant to order them, put {fence} before it is released or set"

    def _spelling(self, array: Array) -> Spelling:
        flag = "CLK_LOCAL_MEM_FENCE" if array.space in _SHARED_SPACES else "CLK_GLOBAL_MEM_FENCE"
        return Spelling(*(text.format(flag) for text in self._language.spelling))

    def _element(self, array: Array, offset: int) -> tuple[str, int | None]:
        """How the source would write it, and its index."""
        index = offset // array.item_size
        if not array.name:
            return "an element", None
        if not array.shape and array.space in ("shared", "device"):
            return f"`{array.name}`", 0
        if not self._language.has_python_arrays:
            return f"`{array.name}{subscripts(index, array.shape)}`", index
        shape = next((bound.shape for bound in self._explainer.call.buffers if bound.name == array.name), array.shape)
        return f"`{array.name}{subscripts(index, shape).replace('][', ', ')}`", index

    def _race_with_parent(self, record: CheckerRecord, span: Span | None, origin: Origin) -> Finding | None:
        (grid, block, *_), parent = origin.parent.geometry, f"`{origin.parent.kernel.name}`"
        if record.problem != CheckerProblem.RACE:
            return None
        array, offset = self._explainer.locate(record.id, record.offset, span)
        element, index = self._element(array, offset)
        other_span, _ = self._explainer.place(record.other_where)
        other_block, other_thread = (
            unravel(record.other_block - origin.parent_base, grid),
            unravel(record.other_thread, block),
        )
        if (other_block, other_thread) == (origin.block, origin.thread):
            help = "a launch returns at once: do this before it, or in a kernel launched into `cudaStreamTailLaunch`"
        elif other_block == origin.block:
            help = "a child sees only what came before its launch: put `__syncthreads()` between the two"
        else:
            help = "launch it into `cudaStreamTailLaunch`, which starts when the parent's whole grid has ended"
        return Finding(
            "race",
            f"{self._kernel} races with {parent}, which launched it, on {title(array)}",
            span,
            f"the child {_VERBS[record.kind]} {element}",
            array=array.name or None,
            index=index,
            other_line=other_span.line if other_span else None,
            other_span=other_span,
            other_detail=f"thread {other_thread} of block {other_block} of {parent} {_VERBS[record.other_kind]} it",
            other_block=other_block,
            other_thread=other_thread,
            help=help,
        )

    def _race(self, record: CheckerRecord, span: Span | None) -> Finding:
        grid, thread = self._geometry.grid, self._explainer.thread
        array, offset = self._explainer.locate(record.id, record.offset, span)
        other_span, _ = self._explainer.place(record.other_where)
        own = _RaceSide(span, unravel(record.block, grid), thread(record.block, record.thread), record.kind)
        other = _RaceSide(
            other_span,
            unravel(record.other_block, grid),
            thread(record.other_block, record.other_thread),
            record.other_kind,
        )
        # Which came first is the schedule's luck. The later line is the one that needs a barrier before it.
        if span and other_span and other_span.line > span.line:
            own, other = other, own
        element, index = self._element(array, offset)

        def label(side: _RaceSide, what: str) -> str:
            where = f" of block {side.block}" if own.block != other.block else ""
            return f"thread {side.thread}{where} {_VERBS[side.kind]} {what}"

        headline, help = self._race_words(record, array, own, other)
        return Finding(
            "race",
            headline,
            own.span,
            label(own, element),
            "error" if record.problem in (CheckerProblem.RACE, CheckerProblem.RACE_LOCK) else "warning",
            own.block,
            own.thread,
            array=array.name or None,
            index=index,
            other_line=other.span.line if other.span else None,
            other_span=other.span,
            other_detail=label(other, element),
            other_block=other.block,
            other_thread=other.thread,
            help=help,
        )

    def _race_words(self, record: CheckerRecord, array: Array, own: _RaceSide, other: _RaceSide) -> tuple[str, str]:
        name, words, hints = title(array), self._spelling(array), record.hints
        if record.problem == CheckerProblem.RACE_SAME_VALUE:
            help = "today's GPUs keep the value, but no language promises it; give each element one writer"
            return f"several threads of {self._kernel} store the same value in {name}", help
        if record.problem == CheckerProblem.RACE_LOCKSTEP:
            help = (
                "NVIDIA's GPUs since Volta do not promise lockstep, and other GPUs have other warp sizes; "
                f"put {words.warp_barrier} between each write and the reads around it"
            )
            return f"{self._kernel} counts on a warp running in lockstep over `volatile` accesses to {name}", help
        if record.problem == CheckerProblem.RACE_WARP_OPERATION:
            help = f"these line the lanes up, but promise nothing about memory; add {words.warp_barrier}"
            return f"{self._kernel} counts on a shuffle, a vote or the like to order accesses to {name}", help
        if record.problem == CheckerProblem.RACE_LOCK:
            swap = words.atomic.replace("Add", "CAS").replace("_add", "_cmpxchg").replace(".add", ".compare_and_swap")
            help = f"two threads can both find it free before either sets it; take it with {swap}, in a loop"
            return f"{self._kernel} uses {name} as a lock, but tests it and sets it with no atomic", help
        if record.problem == CheckerProblem.RACE_UNFENCED:
            help = f"within a block today's GPUs keep the order; put {words.fence} before the lock or the flag is set"
            return f"{self._kernel} hands on {name} through a lock or a flag, with no fence", help

        same_block = own.block == other.block
        same_place = own.span == other.span
        is_update = own.kind != other.kind and (same_place or _writes_back(own, other) or _writes_back(other, own))
        if hints & Hint.BLOCK_SCOPE and self._language.passes_orders_as_arguments:
            help = "the scope of a fence or an atomic here does not reach other groups; use `memory_scope_device`"
        elif hints & Hint.BLOCK_SCOPE:
            help = "a fence or an atomic that ends in `_block` does not reach other blocks; use the plain one"
        elif hints & Hint.BARRIER_FLAG:
            help = f"the barrier between them does not cover this memory; it needs the flag in {words.barrier}"
        elif is_update:
            help = f"the threads overwrite each other's updates; use an atomic such as {words.atomic}, or a reduction"
        elif same_place:
            help = "which value stays is luck; give each thread an element of its own, or let only one of them write"
        elif not same_block:
            help = "blocks run in any order, and no barrier joins them; write to a second array, or use two launches"
        elif own.span and other.span and own.span.line == other.span.line:
            help = f"read into a variable, put {words.barrier} after that, and then write; or write to a second array"
        else:
            help = (
                f"all threads of the block must pass {words.barrier} between the two, so put it outside any `if` "
                "that parts them; in a loop, each pass needs one before the next as well"
            )
        if hints & Hint.ATOMICS and not hints & (Hint.BLOCK_SCOPE | Hint.BARRIER_FLAG):
            help += self._if_locked
        between = "threads of one block" if same_block else "different blocks"
        return f"{self._kernel} has a race on {name}, between {between}", help

    def _unwritten(self, record: CheckerRecord, span: Span | None) -> Finding:
        if record.id == RegionId.STACK:
            return misuse_messages.unwritten_private(self._kernel, span, self._language.has_python_arrays)
        array, offset = self._explainer.locate(record.id, record.offset, span)
        element, index = self._element(array, offset)
        if array.space in _SHARED_SPACES:
            barrier = self._spelling(array).barrier
            help = f"it starts with anything in it, in each block; write every element that is read, then {barrier}"
        elif array.space == "heap":
            help = "memory from `malloc` or `new` starts with anything in it; write it first"
        else:
            help = self._for_new_array(array, offset, span, is_atomic=bool(record.kind))
        headline = f"{self._kernel} {'updated' if record.kind else 'read'} a part of {title(array)} that nothing wrote"
        return Finding(
            "uninitialized",
            headline,
            span,
            f"{element} has no value yet",
            array=array.name or None,
            index=index,
            help=help,
        )

    def _for_new_array(self, array: Array, offset: int, span: Span | None, is_atomic: bool) -> str:
        """Zeros suit an array that the kernel adds to. One that it only reads was meant to have been filled."""
        call, name = self._explainer.call, f"`{array.name}`" if array.name else "it"
        rest = span.text[span.column - 1 :] if span else ""
        is_sum = (
            is_atomic
            or re.match(r"[^=;]*?(\+\+|--|[-+]=)", rest)
            or (span and re.search(rf"{re.escape(span.marked)}\s*=[^=].*{re.escape(span.marked)}", span.text))
        )
        nbytes = next((bound.buffer.nbytes for bound in call.buffers if bound.name == array.name), 0)
        clear = {"hip": "`hipMemset`", "opencl": "`clEnqueueFillBuffer`"}.get(
            self._explainer.program.language, "`cudaMemset`"
        )
        if call.offsets and offset and abs(offset * array.item_size - nbytes) < array.item_size**2:
            return (
                f"only its first {offset} bytes have values; the size of a copy or of {clear} is in bytes, "
                f"so multiply it by {array.item_size}"
            )
        if is_sum and call.offsets:
            return (
                f"the kernel builds on what {name} holds, and new memory holds no values; "
                f"if it is to start from zero, {clear} it first"
            )
        if is_sum:
            return (
                f"the kernel builds on what {name} holds, and an empty array has no values; "
                "if it is to start from zero, make it with `nbgpu.zeros`"
            )
        return f"nothing has put values there; copy the data into {name}, or let a kernel write it, before this launch"

    def _misaligned(self, record: CheckerRecord, span: Span | None) -> Finding:
        array, offset = self._explainer.locate(record.id, record.offset, span)
        element, index = self._element(array, offset)
        whole = " of the whole array" if offset != record.offset else ""
        steps = record.mask // array.item_size if record.mask % array.item_size == 0 else 0
        start = f"at an index that is a multiple of {steps}" if steps > 1 else f"on a multiple of {record.mask} bytes"
        return Finding(
            "misaligned",
            f"{self._kernel} made a misaligned access to {title(array)}",
            span,
            f"it starts at byte {record.offset}{whole} ({element}), and its type needs a multiple of {record.mask}",
            array=array.name or None,
            index=index,
            help=f"an NVIDIA GPU stops at this; start {start}, or access the elements one by one",
        )

    def _barrier(self, record: CheckerRecord, span: Span | None) -> Finding:
        waiter = self._explainer.thread(record.block, record.other_thread)
        finding = Finding(
            "barrier-divergence",
            f"some threads of {self._kernel} skip a barrier",
            span,
            f"thread {waiter} waits here for threads that never come",
            help="every thread of a block must reach the same barrier: move it out of the branch or the loop",
        )
        if record.problem == CheckerProblem.BARRIER_CALLERS:
            other, callers = self._explainer.place(record.other_where)
            if other and other != self._explainer.place(record.where)[0]:
                headline = f"warps of one block of {self._kernel} wait at different barriers"
                detail = f"thread {waiter} waits at {other}; today's GPUs allow this, but the language does not"
                return dataclasses.replace(finding, headline=headline, detail=detail, other_line=other.line)
            headline = f"threads of one block of {self._kernel} reach a barrier through different calls"
            detail = f"thread {waiter} waits here too, {callers[-1] if callers else 'from another call'}"
            return dataclasses.replace(finding, headline=headline, detail=detail)
        if record.problem == CheckerProblem.BARRIER_SKIPPED:
            return finding
        is_allowed = self._language.allows_return_before_barrier
        verdict = "NVIDIA's and AMD's GPUs allow this, but OpenCL does not" if is_allowed else "some devices hang"
        return dataclasses.replace(
            finding,
            headline=f"some threads of {self._kernel} return before a barrier",
            severity="warning" if is_allowed else "error",
            help=f"{verdict}; keep every thread to the last barrier, and guard only the work between barriers",
        )

    def _mask(self, record: CheckerRecord, span: Span | None) -> Finding:
        size = self._warp_size
        mask = f"{record.mask & (1 << size) - 1:#0{2 + size // 4}x}"
        detail = f"the mask is {mask}, and the lanes here are {_lanes(record.lanes)}"
        ballot = "work out the mask with a ballot before the branch, or let every lane take part"
        severity: Severity = "error"
        if not self._language.has_warps:  # Its sub-groups have no masks.
            detail = f"the work-items of the sub-group that are here are {_lanes(record.lanes)}"
        if not self._language.has_warps and record.problem in (
            CheckerProblem.MASK_ABSENT,
            CheckerProblem.MASK_RETURNED,
        ):
            headline = f"only part of a sub-group of {self._kernel} comes to a function that needs all of it"
            help = "let every work-item take part, with a neutral value; or use a `sub_group_non_uniform_` function"
        elif record.problem == CheckerProblem.MASK_OMITS_CALLER:
            headline = f"a lane of {self._kernel} is not in the mask of its own warp operation"
            help = "the mask must name every lane that makes the call"
            help += "; on 64 lanes it needs 64 bits, which `unsigned` does not have" * (
                size == 64 and record.mask < 2**32
            )
        elif record.problem == CheckerProblem.MASK_ABSENT:
            headline, help = f"a warp operation in {self._kernel} names lanes that do not take part", ballot
        elif record.problem == CheckerProblem.MASK_INEXACT:
            headline = f"the mask of a warp operation in {self._kernel} names lanes that are not active"
            help = "ROCm traps unless a mask is exactly the active lanes; pass `__activemask()`"
        elif record.problem == CheckerProblem.MASK_RETURNED:
            headline, severity = f"a warp operation in {self._kernel} names lanes that have returned", "warning"
            help = f"CUDA allows this, but HIP wants a mask of exactly the active lanes; {ballot}"
        else:
            headline = f"{self._kernel} stored a value that it shuffled from a lane that did not take part"
            severity = "warning" if record.problem == CheckerProblem.MASK_STRAY_ZERO else "error"
            help = "the value is undefined, if often zero; let every lane take part, padding with a neutral value"
        other, _ = self._explainer.place(record.other_where)
        notes = (f"the value is stored at {other}",) if other else ()
        return Finding("warp-mask", headline, span, detail, severity, notes=notes, help=help)


def _writes_back(write: _RaceSide, read: _RaceSide) -> bool:
    """As in `a[0] = a[0] + 1`, on one line or on several."""
    if not (write.span and read.span and write.kind == 1 and read.kind == 0):
        return False
    return read.span.line <= write.span.line and read.span.marked.lstrip("*") == write.span.marked.lstrip("*")


def _lanes(mask: int) -> str:
    runs = []
    while mask:
        first = (mask & -mask).bit_length() - 1
        rest = mask & mask + (1 << first)
        last = (mask ^ rest).bit_length() - 1
        runs.append(f"{first} to {last}" if last > first else str(first))
        mask = rest
    return ", ".join(runs[:4]) + ", ..." * (len(runs) > 4)
