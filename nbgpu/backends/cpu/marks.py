"""Reads the footprints of a checked launch from the marks that observers/footprints.h leaves."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from nbgpu.backends.cpu.segments import Segment
from nbgpu.backends.cpu.session import Session
from nbgpu.backends.device import BoundBuffer, Buffer, Call, HostArray
from nbgpu.backends.footprints import Footprint, Pattern, Use, merged
from nbgpu.diagnostics import Span
from nbgpu.engine import abi

SIZE = 128 << 20

_MARK = np.dtype(abi.Mark)
_START = abi.Marks.marks.offset
_ALL = np.uint64(2**64 - 1)


def prepare(session: Session) -> Segment:
    segment = session.own_memory("marks", SIZE)
    header = abi.Marks.from_buffer(segment.bytes.data)
    header.count, header.capacity = 0, (SIZE - _START) // _MARK.itemsize
    return segment


def are_full(segment: Segment) -> bool:
    header = abi.Marks.from_buffer(segment.bytes.data)
    return bool(header.count == header.capacity)


def footprints(
    segment: Segment, call: Call, variables: Sequence[BoundBuffer], sites: Sequence[Span | None]
) -> list[Footprint]:
    """One for each use of each allocation."""
    marks = np.frombuffer(segment.bytes, _MARK, abi.Marks.from_buffer(segment.bytes.data).count, _START)
    marks = marks[np.lexsort((marks["address"], marks["key"] & 3))]
    uses, bases = marks["key"] & 3, marks["base"]
    edges = [0, *(np.flatnonzero((uses[1:] != uses[:-1]) | (bases[1:] != bases[:-1])) + 1).tolist(), len(marks)]
    found, named = [], [*_pointed_to(call), *call.buffers, *variables]
    for first, end in itertools.pairwise(edges) if len(marks) else ():
        own, base = marks[first:end], int(bases[first])
        runs = _runs(own) - base
        start, stop = int(runs[0, 0]), int(runs[-1, 1])
        runs -= start
        pattern = Pattern(hash(runs.tobytes()), runs.view) if len(runs) > 1 else None
        name, item_size, origin = _name(named, base, start)
        line_at = functools.partial(_line_at, own, base, sites)
        found.append(Footprint(Use(uses[first]), base, start, stop, pattern, name, item_size, line_at, origin))
    return found


def _pointed_to(call: Call) -> list[BoundBuffer]:
    """A program's pointers, which come with their whole allocations."""
    return [
        BoundBuffer(name, max(type.element.item.size, 1), value.view(offset, value.nbytes - offset))
        for (name, type), value, offset in zip(call.kernel.parameters, call.arguments, call.offsets, strict=False)
        if isinstance(value, Buffer) and type.element
    ]


def _name(named: Sequence[BoundBuffer], base: int, start: int) -> tuple[str, int, int]:
    """With its item size and its offset, of the argument that starts nearest before the first byte."""
    views = [bound for bound in named if bound.buffer.base == base and bound.buffer.offset <= start]
    bound = max(views, key=lambda bound: bound.buffer.offset, default=None)
    return (bound.name, bound.item_size, bound.buffer.offset) if bound else ("", 1, 0)


def _runs(marks: HostArray) -> HostArray:
    """As addresses. Most words have all their bits or none, and only the others are taken apart."""
    pages, firsts = np.unique(marks["address"].astype(np.int64), return_index=True)
    words = np.bitwise_or.reduceat(marks["bits"], firsts)
    addresses = pages[:, None] + 64 * np.arange(words.shape[1])
    is_whole = words == _ALL
    is_partial = (words != 0) & ~is_whole
    bits = np.unpackbits(words[is_partial].view(np.uint8), bitorder="little").reshape(-1, 64)
    word, bit = np.nonzero(np.diff(bits.view(np.int8), axis=1, prepend=np.int8(0), append=np.int8(0)))
    parts, whole = addresses[is_partial][word] + bit, addresses[is_whole]
    return merged(np.sort(np.concatenate([whole, parts[::2]])), np.sort(np.concatenate([whole + 64, parts[1::2]])))


def _line_at(marks: HostArray, base: int, sites: Sequence[Span | None], offset: int) -> Span | None:
    page, byte = divmod(offset, abi.PAGE_BYTES)
    there = marks[marks["address"] == base + page * abi.PAGE_BYTES]
    keys = there["key"][(there["bits"][:, byte // 64] >> np.uint64(byte % 64) & np.uint64(1)).astype(bool)]
    return next(filter(None, (sites[key >> 2] for key in keys.tolist())), None)
