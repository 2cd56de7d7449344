"""Turns the launches that a kernel has written down into calls, in the order in which they are to run."""

from __future__ import annotations

import ctypes
import dataclasses
import math
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from nbgpu.backends.cpu.segments import Segment
from nbgpu.backends.device import Argument, BoundBuffer, Buffer, Call, Geometry
from nbgpu.backends.specs import Limits
from nbgpu.diagnostics import Finding, Index3, Span, format_bytes, unravel
from nbgpu.engine import abi
from nbgpu.engine.program import Program
from nbgpu.errors import KernelFault, warn_user
from nbgpu.frontends import architectures
from nbgpu.frontends.ctype import Signature

if TYPE_CHECKING:
    from nbgpu.backends.cpu.fault_messages import FaultExplainer

QUEUE_SIZE = 64 << 20

_TAIL_LAUNCH = 3
_RECORDS, _RECORD_SIZE = abi.Children.records.offset, ctypes.sizeof(abi.ChildRecord)
_PRIVATE_SPACES = {"shared": "shared memory", "dynamic": "shared memory", "thread": "a thread's own variable"}


class Origin(NamedTuple):
    """Where a kernel was launched by another."""

    parent: Call
    span: Span | None
    block: Index3
    thread: Index3
    is_tail: bool
    known: int
    """The checker's record of all that came before the launch."""
    parent_base: int
    """How many blocks had run before the parent's."""

    @property
    def note(self) -> str:
        who = f"thread {self.thread} of block {self.block} of `{self.parent.kernel.name}`"
        return f"launched{f' at {self.span}' if self.span else ''} by {who}"


class Child(NamedTuple):
    call: Call
    origin: Origin | None = None
    """None for the launch that the host made."""

    def with_origin(self, findings: list[Finding]) -> list[Finding]:
        if self.origin is None:
            return findings
        pairs = zip(self.call.kernel.parameters, self.call.offsets, strict=True)
        offsets = {parameter.name: offset for parameter, offset in pairs if offset}
        result = []
        for finding in findings:
            notes = [*finding.notes, self.origin.note]
            if finding.index is not None and (offset := offsets.get(finding.array or "")):
                notes.append(f"`{finding.array}` points {offset} bytes into its array, and the index counts from there")
            span = finding.span or self.origin.span
            result.append(dataclasses.replace(finding, span=span, notes=tuple(notes), _is_of_child=True))
        return result


class ChildQueue:
    def __init__(self, segment: Segment, program: Program) -> None:
        self.address, self._memory, self._program = segment.address, segment.bytes.data, program
        self._header = abi.Children.from_buffer(self._memory)
        self._header.used, self._header.capacity = 0, QUEUE_SIZE - _RECORDS
        self._told: set[Span | None] = set()

    def __bool__(self) -> bool:
        return bool(self._header.used)

    def take(self, explainer: FaultExplainer, base: int) -> list[Child]:
        """Those of the launch that has just ended: block by block, with the tail launches last."""
        records = sorted(self._records(), key=lambda found: (found[0].request.stream == _TAIL_LAUNCH, found[0].block))
        self._header.used = 0
        return [child for record in records if (child := self._child(*record, explainer, base))]

    def _records(self) -> Iterator[tuple[abi.ChildRecord, bytes, list[abi.Region]]]:
        position, end = _RECORDS, _RECORDS + self._header.used
        while position < end:
            record = abi.ChildRecord.from_buffer_copy(self._memory, position)
            start, table = position + _RECORD_SIZE, position + _RECORD_SIZE + 8 * record.words
            regions = (abi.Region * record.words).from_buffer_copy(self._memory, table)
            yield record, bytes(self._memory[start:table]), list(regions)
            position = table + ctypes.sizeof(regions)

    def _child(
        self, record: abi.ChildRecord, packed: bytes, regions: list[abi.Region], explainer: FaultExplainer, base: int
    ) -> Child | None:
        parent, request, span = explainer.call, record.request, explainer.place(record.where)[0]
        block, thread = unravel(record.block, parent.geometry.grid), unravel(record.thread, parent.geometry.block)
        origin = Origin(parent, span, block, thread, request.stream == _TAIL_LAUNCH, record.known, base)
        about = Finding("launch", "", span, block=block, thread=thread)
        if record.kernel not in self._program.children:
            headline = f"`{parent.kernel.name}` launched through a pointer that is not a kernel's"
            raise KernelFault([dataclasses.replace(about, kind="crash", headline=headline)])
        kernel, places = self._program.children[record.kernel]
        geometry = Geometry(tuple(request.grid), tuple(request.block), request.shared_bytes, 3)
        if problem := self._problem(kernel, geometry):
            if span not in self._told:
                self._told.add(span)
                headline = f"`{parent.kernel.name}` failed to launch `{kernel.name}`, and goes on, as on a GPU"
                warn_user(str(dataclasses.replace(about, headline=headline, detail=problem, severity="warning")))
            return None
        arguments: list[Argument] = []
        offsets, named = [], []
        for (name, type), place in zip(kernel.parameters, places, strict=True):
            value = packed[place : place + type.size].ljust(type.size, b"\0")
            for inner in type.pointer_offsets():
                self._refuse_private(regions[(place + inner) // 8], f"`{name}` of `{kernel.name}`", explainer, about)
            address = struct.unpack("Q", value)[0] if type.kind == "pointer" else 0
            buffer = _buffer_at(address, regions[place // 8], parent) if address else None
            arguments.append(buffer if type.kind == "pointer" else value)
            offsets.append(address - buffer.address if buffer else 0)
            if buffer and buffer.allocation and type.element:
                named.append(BoundBuffer(name, max(type.element.item.size, 1), buffer))
        others = [bound for bound in parent.buffers if all(bound.buffer != own.buffer for own in named)]
        return Child(Call(kernel, geometry, arguments, [*others, *named], parent.timeout, offsets, None, False), origin)

    def _problem(self, kernel: Signature, geometry: Geometry) -> str:
        limits, threads = Limits(), math.prod(geometry.block)
        for what, sizes, most in (("grid", geometry.grid, limits.grid), ("block", geometry.block, limits.block)):
            if not all(0 < size <= limit for size, limit in zip(sizes, most, strict=True)):
                return f"the {what} is {sizes}"
        if threads > (most_threads := min(kernel.max_threads or limits.threads, limits.threads)):
            return f"a block has {threads} threads, and the limit is {most_threads}"
        shared = geometry.shared_bytes + self._program.entries[kernel.symbol].static_shared
        limit = architectures.TABLE[self._program.arch].most_shared if self._program.opts_in else limits.shared_bytes
        return f"a block has {shared} bytes of shared memory, and the limit is {format_bytes(limit)}" * (shared > limit)

    def _refuse_private(self, region: abi.Region, what: str, explainer: FaultExplainer, about: Finding) -> None:
        array = explainer.array(region.id)
        if array.space in _PRIVATE_SPACES:
            headline = f"`{explainer.call.kernel.name}` passed a pointer to {_PRIVATE_SPACES[array.space]} to a kernel"
            detail = f"{what} points to `{array.name}`" if array.name else what
            help = "a child can reach only global memory: use an argument, a `__device__` variable or `malloc`"
            finding = dataclasses.replace(about, kind="address-space", headline=headline, detail=detail, help=help)
            raise KernelFault([dataclasses.replace(finding, array=array.name or None)])


def _buffer_at(address: int, region: abi.Region, parent: Call) -> Buffer:
    """The parent's own view of an allocation, if it has one there, and otherwise all of it."""
    views = [bound.buffer for bound in parent.buffers if bound.buffer.base == region.base]
    inside = [view for view in views if 0 <= address - view.address < view.nbytes]
    widest = max(inside or views, key=lambda view: view.nbytes, default=None)
    return widest or Buffer(region.base or address, region.size, None)
