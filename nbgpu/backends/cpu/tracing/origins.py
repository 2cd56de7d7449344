"""Searches a launch for the last write of an element, and for the reads that its value came from."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from nbgpu.backends.cpu import profiling
from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.cpu.observation import RESULTS_SIZE
from nbgpu.backends.cpu.tracing import logs
from nbgpu.backends.cpu.tracing.places import Access, Area, Places
from nbgpu.backends.device import Call, HostArray
from nbgpu.diagnostics import Finding
from nbgpu.engine import abi
from nbgpu.frontends import dtypes

MOST_INPUTS = 100_000

_SOURCE, _START = np.dtype(abi.OriginSource), abi.OriginResults.sources.offset
_CAPACITY = (RESULTS_SIZE - _START) // _SOURCE.itemsize


class Element(NamedTuple):
    area: Area
    offset: int
    length: int
    block: int = logs.UNLIMITED
    """For one in shared memory."""
    most_writes: int = logs.UNLIMITED
    """Later ones are left out."""


class Search(NamedTuple):
    results: abi.OriginResults
    """Of the run that looked for the last write."""
    faults: list[Finding]
    reads: list[Access]
    """Array by array, in the order in which they were first made."""
    is_rough: bool = False
    """They may be more than the value came from."""
    shortfall: str = ""
    """Why some are missing: "count", "memory" or "work"."""


def search(build: CpuBuild, call: Call, element: Element, blocks: range, most_work: int) -> Search:
    """`blocks` are those that have to run, to be sure of the last write."""
    some = None if blocks == logs.all_blocks(call) else blocks  # Only a whole launch shows its progress.
    first, faults, _ = _run(build, call._replace(blocks=some), element, most_work, follows=False)
    if not first.writes or first.course.gave_up or first.course.header.exhausted:
        return Search(first, faults, [])
    writer = first.writer_block
    if not profiling.needs_every_block(build.program, call):
        blocks = range(blocks.start if first.is_dependent else writer, writer + 1)
    second, _, sources = _run(build, call._replace(blocks=blocks), element._replace(block=writer), most_work, True)
    if second.course.header.exhausted or second.course.gave_up:
        return Search(first, faults, [], shortfall="work" if second.course.gave_up else "memory")
    sources = sources[np.argsort(sources["order"])]
    _, firsts = np.unique(sources["address"] << np.uint64(8) | sources["length"], return_index=True)
    is_cut = second.course.header.count > _CAPACITY or len(firsts) > MOST_INPUTS
    places = Places(build.program, call, build.variables, second.shared)
    reads: dict[tuple[str, Any, str], Access] = {}
    for address, site, length, is_real, _ in sources[np.sort(firsts)[:MOST_INPUTS]].tolist():
        if area := places.area(address, site):
            offset, length = area.widened(address - area.start, length)
            for read in places.accesses(
                area, area.start + offset, content_at(build, area, offset, length), site, is_real
            ):
                reads.setdefault((read.array, read.index, read.member), read)
    order = {area.name: place for place, area in enumerate(places.areas)}
    listed = sorted(reads.values(), key=lambda read: order[read.array])
    return Search(first, faults, listed, bool(second.is_rough), "count" * is_cut)


def content_at(build: CpuBuild, area: Area, offset: int, length: int) -> bytes:
    """As the launch starts."""
    if area.buffer is None:
        return b"\xff" * length
    return build.memory.segment(area.buffer).bytes[area.buffer.offset + offset :][:length].tobytes()


def _run(
    build: CpuBuild, call: Call, element: Element, most_work: int, follows: bool
) -> tuple[abi.OriginResults, list[Finding], HostArray]:
    with build.observing(call, discard_writes=True) as observation:
        memory, area = observation.results, element.area
        memory[:_START] = 0
        results: Any = abi.OriginResults.from_buffer(memory.data)
        results.course.most_work, results.capacity, results.follows = most_work, _CAPACITY, follows
        results.address, results.length = element.offset + area.start * (area.slot is None), element.length
        results.slot = 0 if area.slot is None else area.slot + 1
        results.block, results.most_writes = element.block, element.most_writes
        arrays = (each for each in Places(build.program, call, build.variables).areas if each.slot is None)
        results.grain = min([4, *(dtypes.scalar_of(each.element).size or 4 for each in arrays)])
        faults = logs.faults_of(build, call, observation)
        count = min(observation.record_count, _CAPACITY)
        sources = memory[_START:][: count * _SOURCE.itemsize].view(_SOURCE).copy()
        return abi.OriginResults.from_buffer_copy(memory.data), faults, sources
