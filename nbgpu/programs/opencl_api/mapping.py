"""Buffers and images that are mapped into the program. It can reach one only until it is unmapped, as with a GPU."""

from __future__ import annotations

import collections

from nbgpu.backends.footprints import Footprint, Use
from nbgpu.diagnostics import Finding, format_bytes
from nbgpu.programs.cuda_api.agent import Site
from nbgpu.programs.cuda_api.copies import ProgramCopy
from nbgpu.programs.cuda_api.state import serves
from nbgpu.programs.opencl_api.boxes import Box
from nbgpu.programs.opencl_api.buffers import Buffers, Memory, PlainBuffer
from nbgpu.programs.opencl_api.calls import Events, Uint
from nbgpu.programs.opencl_api.host import Host
from nbgpu.programs.opencl_api.queues import CommandType, Queue, Queues
from nbgpu.programs.opencl_api.statuses import Failure, Status

_READ, _WRITE, _INVALIDATE = 1, 2, 4


class Mappings:
    def __init__(self, host: Host, queues: Queues, buffers: Buffers) -> None:
        self._host, self._queues, self._buffers = host, queues, buffers
        self._counts: collections.Counter[Memory] = collections.Counter()
        """For each whole buffer, its own mappings and those of its parts."""
        self._unmapped: dict[Memory, Site] = {}
        self._written: dict[tuple[Memory, int], Footprint] = {}
        """By its pointer, each mapping that the host may write to."""

    def _transfer(self, box: Box, touched: list[Footprint]) -> ProgramCopy:
        """What a GPU may have to copy. Here it is the same memory."""
        return ProgramCopy(self._host.state, box.nbytes, None, lambda: None, touched)

    @serves("clEnqueueMapBuffer")
    def map(
        self, queue: Queue, memory: PlainBuffer, blocks: Uint, flags: int, start: int, size: int, events: Events
    ) -> int:
        return self.map_box(queue, CommandType.MAP_BUFFER, memory, blocks, flags, Box(start, size), events)

    def map_box(
        self, queue: Queue, type: CommandType, memory: Memory, blocks: int, flags: int, box: Box, events: Events
    ) -> int:
        start, size = box.start, box.end - box.start
        if not size or flags > _INVALIDATE:
            help = "pass a size above 0, and `CL_MAP_READ`, `CL_MAP_WRITE`, both, or `CL_MAP_WRITE_INVALIDATE_REGION`"
            raise Failure(Status.INVALID_VALUE, f"was given {size} bytes and the flags {flags:#x}", help=help)
        self._buffers.require_inside(memory, start + size)
        self._buffers.require_access(memory, bool(flags & _READ), bool(flags & (_WRITE | _INVALIDATE)))
        written = memory.footprint(Use.WRITE, box)
        touched = [written._replace(is_the_hosts=True), *[written._replace(use=Use.READ)] * (flags != _INVALIDATE)]
        self._queues.submit(queue, type, events, self._transfer(box, touched), [memory], blocks)
        if not memory.pointer:
            whole, segment = memory.whole, memory.segment
            if not (self._counts[whole] or self._host.state.agent.map(segment.address, segment.size, segment.offset)):
                raise Failure(Status.MAP_FAILURE, f"could not map {format_bytes(size)} into the program")
            self._counts[whole] += 1
        self._host.handles.hold(memory)  # Or a release would turn what the program sees into zeros.
        memory.mappings.append(address := (memory.pointer or memory.buffer.address) + start)
        if flags != _READ:
            self._written[memory, address] = written
        return address

    @serves("clEnqueueUnmapMemObject")
    def unmap(self, queue: Queue, memory: Memory, address: int, events: Events) -> None:
        if address not in memory.mappings:
            what = f"was given a pointer that is no mapping of {self._host.handles.title(memory)}"
            raise Failure(Status.INVALID_VALUE, what, help="pass what the call that mapped it gave, and only once")
        whole, site = memory.whole, self._host.state.request.site

        written = self._written.pop((memory, address), None)

        def work() -> None:
            if written:
                queue.stream.submit(self._transfer(Box(0, 0), [written]))
            if memory.pointer:
                return
            self._counts[whole] -= 1
            if not self._counts[whole]:
                self._host.state.agent.unmap(whole.segment.address, whole.segment.size)
                self._unmapped[whole] = site

        self._queues.enqueue(queue, CommandType.UNMAP_MEM_OBJECT, events, work, [memory])
        memory.mappings.remove(address)
        self._host.handles.let_go(memory)

    def explain_crash(self, address: int) -> Finding | None:
        """If the host has reached for a buffer."""
        handles = self._host.handles
        if isinstance(memory := handles.near(address), Memory):
            detail, noun = f"this is {handles.title(memory)}", memory.noun.title()
            help = f"copy it with `clEnqueueRead{noun}` and `clEnqueueWrite{noun}`, or map it with `clEnqueueMap{noun}`"
            return Finding("device-pointer", "the host used a `cl_mem` as a pointer", detail=detail, help=help)
        for whole, site in reversed(self._unmapped.items()):
            if 0 <= address - whole.buffer.address < whole.buffer.nbytes:
                detail = f"{handles.title(whole)} was unmapped at {self._host.state.place(site)}"
                headline, help = "the host used a mapping that had ended", "unmap it later, or map it again"
                return Finding("use-after-free", headline, detail=detail, help=help)
        return None
