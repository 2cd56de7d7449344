"""Reads, writes, copies and fills. Each moves a box of bytes, which for the plain calls is one row."""

from __future__ import annotations

import numpy as np

from nbgpu.backends.footprints import Use
from nbgpu.programs.cuda_api.copies import ProgramCopy
from nbgpu.programs.cuda_api.state import serves
from nbgpu.programs.opencl_api.boxes import Box
from nbgpu.programs.opencl_api.buffers import Buffers, Memory, PlainBuffer, require_room
from nbgpu.programs.opencl_api.calls import Events, Room, Uint
from nbgpu.programs.opencl_api.host import Host, require
from nbgpu.programs.opencl_api.queues import CommandType, Queue, Queues
from nbgpu.programs.opencl_api.statuses import Failure, Status
from nbgpu.runtime.commands import Direction, Fill
from nbgpu.runtime.ordering.work import RETURNS

_PATTERN_SIZES = [1 << power for power in range(8)]
_MIGRATION_FLAGS = 0b11
_READS = (CommandType.READ_BUFFER, CommandType.READ_BUFFER_RECT, CommandType.READ_IMAGE)


class Copies:
    def __init__(self, host: Host, queues: Queues, buffers: Buffers) -> None:
        self._host, self._queues, self._buffers = host, queues, buffers

    @serves("clEnqueueReadBuffer", "clEnqueueWriteBuffer")
    def plain(
        self,
        queue: Queue,
        memory: PlainBuffer,
        blocks: Uint,
        start: int,
        size: int,
        pointer: int,
        room: Room,
        events: Events,
    ) -> None:
        type = CommandType.READ_BUFFER if "Read" in self._host.state.request.name else CommandType.WRITE_BUFFER
        self.transfer(queue, type, memory, Box(start, size), pointer, room, Box(0, size), blocks, events)

    @serves("clEnqueueReadBufferRect", "clEnqueueWriteBufferRect")
    def rectangle(
        self, queue: Queue, memory: PlainBuffer, blocks: Uint, origin: int, hosts_origin: int, region: int,
        row_pitch: int, slice_pitch: int, hosts_row_pitch: int, hosts_slice_pitch: int, pointer: int, room: Room,
        events: Events,
    ) -> None:  # fmt: skip
        reads = "Read" in self._host.state.request.name
        type = CommandType.READ_BUFFER_RECT if reads else CommandType.WRITE_BUFFER_RECT
        box = self._box(origin, region, row_pitch, slice_pitch)
        hosts = self._box(hosts_origin, region, hosts_row_pitch, hosts_slice_pitch)
        self.transfer(queue, type, memory, box, pointer, room, hosts, blocks, events)

    def transfer(
        self, queue: Queue, type: CommandType, memory: Memory, box: Box, pointer: int, room: int, hosts: Box,
        blocks: int, events: Events,
    ) -> None:  # fmt: skip
        reads, state, buffers = type in _READS, self._host.state, self._buffers
        buffers.require_access(memory, reads, not reads)
        require(pointer, "the host's array")
        buffers.require_inside(memory, box.end)
        require_room(pointer, room, hosts.end)

        def work() -> None:
            buffers.refresh(memory, box.start, box.end)
            buffers.move(memory, box, pointer, hosts, reads)
            if not reads:
                buffers.write_back(memory, box.start, box.end)

        direction: Direction = "to the host" if reads else "to the device"
        own, other = (Use.READ, Use.WRITE) if reads else (Use.WRITE, Use.READ)
        command = ProgramCopy(
            state, box.nbytes, direction, work, [memory.footprint(own, box), hosts.footprint(other, pointer)]
        )
        self._queues.submit(queue, type, events, command, [memory], blocks)

    def _box(self, origin: int, region: int, row_pitch: int, slice_pitch: int) -> Box:
        require(origin, "an origin")
        require(region, "its region")
        (x, y, z), (width, rows, slices) = self._host.words(origin, 3), self._host.words(region, 3)
        if not (width and rows and slices):
            help = "a region is {bytes, rows, slices}, and a flat one has 1 slice"
            raise Failure(Status.INVALID_VALUE, f"was given the region {width, rows, slices}", help=help, kind="copy")
        row_pitch = row_pitch or width
        slice_pitch = slice_pitch or rows * row_pitch
        if row_pitch < width or not rows * row_pitch <= slice_pitch < 2**63 or slice_pitch % row_pitch:
            detail = f"{rows} rows of {width} bytes, with pitches of {row_pitch} and {slice_pitch}"
            help = "the region's width and both pitches count bytes, and a slice holds whole rows"
            raise Failure(Status.INVALID_VALUE, "has a region that does not fit its pitches", detail, help, "copy")
        return Box(z * slice_pitch + y * row_pitch + x, width, rows, slices, row_pitch, slice_pitch)

    @serves("clEnqueueCopyBuffer")
    def copy(
        self,
        queue: Queue,
        source: PlainBuffer,
        target: PlainBuffer,
        start: int,
        targets_start: int,
        size: int,
        events: Events,
    ) -> None:
        if not size:
            raise Failure(Status.INVALID_VALUE, "was given 0 bytes to copy", kind="copy")
        self.copy_box(
            queue, CommandType.COPY_BUFFER, source, Box(start, size), target, Box(targets_start, size), events
        )

    @serves("clEnqueueCopyBufferRect")
    def copy_rectangle(
        self, queue: Queue, source: PlainBuffer, target: PlainBuffer, origin: int, targets_origin: int, region: int,
        row_pitch: int, slice_pitch: int, targets_row_pitch: int, targets_slice_pitch: int, events: Events,
    ) -> None:  # fmt: skip
        box = self._box(origin, region, row_pitch, slice_pitch)
        targets = self._box(targets_origin, region, targets_row_pitch, targets_slice_pitch)
        self.copy_box(queue, CommandType.COPY_BUFFER_RECT, source, box, target, targets, events)

    def copy_box(
        self, queue: Queue, type: CommandType, source: Memory, box: Box, target: Memory, targets: Box, events: Events
    ) -> None:
        buffers = self._buffers
        buffers.require_inside(source, box.end)
        buffers.require_inside(target, targets.end)
        if np.shares_memory(box.view(source.buffer), targets.view(target.buffer)):
            help = f"copy through a second {source.noun}"
            raise Failure(Status.MEM_COPY_OVERLAP, "would write over its own source", help=help, kind="copy")

        def copy() -> None:
            buffers.refresh(source, box.start, box.end)
            buffers.refresh(target, targets.start, targets.end)
            np.copyto(targets.view(target.buffer), box.view(source.buffer))
            buffers.write_back(target, targets.start, targets.end)

        touched = [target.footprint(Use.WRITE, targets), source.footprint(Use.READ, box)]
        command = ProgramCopy(self._host.state, box.nbytes, "within the device", copy, touched)
        self._queues.submit(queue, type, events, command, [source, target])

    @serves("clEnqueueFillBuffer")
    def fill(
        self, queue: Queue, memory: PlainBuffer, pattern: int, step: int, start: int, size: int, events: Events
    ) -> None:
        require(pattern, "its pattern")
        if step not in _PATTERN_SIZES or start % step or size % step:
            what = f"cannot fill {size} bytes from byte {start} with a pattern of {step}"
            help = "a pattern has 1, 2, 4 and so on to 128 bytes, and the offset and the size are multiples of that"
            raise Failure(Status.INVALID_VALUE, what, help=help, kind="copy")
        self._buffers.require_inside(memory, start + size)
        element = np.frombuffer(self._host.read(pattern, step), f"u{step}" if step <= 8 else f"V{step}").reshape(())

        def work() -> None:
            command = Fill(self._host.state.device, memory.buffer.view(start, size), element)
            command.hold = RETURNS
            queue.stream.submit(command)
            self._buffers.write_back(memory, start, start + size)

        self._queues.enqueue(queue, CommandType.FILL_BUFFER, events, work, [memory])

    @serves("clEnqueueMigrateMemObjects")
    def migrate(self, queue: Queue, count: Uint, handles: int, flags: int, events: Events) -> None:
        if not (count and handles) or flags & ~_MIGRATION_FLAGS:
            raise Failure(Status.INVALID_VALUE, "wants some buffers, and `CL_MIGRATE_` flags or 0")
        buffers = [self._host.handles.find(handle, Memory) for handle in self._host.words(handles, count)]
        self._queues.enqueue(queue, CommandType.MIGRATE_MEM_OBJECTS, events, None, buffers)
