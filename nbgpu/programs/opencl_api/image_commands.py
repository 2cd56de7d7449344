"""The commands on images. Each is one on a buffer, with a box that is given in pixels."""

from __future__ import annotations

import operator

import numpy as np

from nbgpu.backends.footprints import Use
from nbgpu.frontends.images import AXES
from nbgpu.programs.cuda_api.copies import ProgramCopy
from nbgpu.programs.cuda_api.state import serves
from nbgpu.programs.opencl_api import image_formats
from nbgpu.programs.opencl_api.boxes import Box
from nbgpu.programs.opencl_api.buffers import Buffers, PlainBuffer
from nbgpu.programs.opencl_api.calls import Events, Room, Uint
from nbgpu.programs.opencl_api.copies import Copies
from nbgpu.programs.opencl_api.host import Host, require
from nbgpu.programs.opencl_api.images import Image, has_slices, pitched
from nbgpu.programs.opencl_api.mapping import Mappings
from nbgpu.programs.opencl_api.queues import CommandType, Queue, Queues
from nbgpu.programs.opencl_api.ranges import braces
from nbgpu.programs.opencl_api.statuses import Failure, Status

_COLOUR_SIZE = 16


class ImageCommands:
    def __init__(self, host: Host, queues: Queues, buffers: Buffers, copies: Copies, mappings: Mappings) -> None:
        self._host, self._queues, self._buffers, self._copies, self._mappings = host, queues, buffers, copies, mappings

    def _box(self, image: Image, origin: int, region: int) -> Box:
        require(origin, "an origin")
        require(region, "its region")
        first, counts, layout = self._host.words(origin, 3), self._host.words(region, 3), image.layout
        if not all(counts) or any(map(operator.gt, map(operator.add, first, counts), layout.size)):
            title = self._host.handles.title(image)
            what = f"runs past the edge of {title}" if all(counts) else "was given a region with no pixels"
            detail = f"the origin is {braces(first)}, the region {braces(counts)}, and the image {braces(layout.size)}"
            axes = ", ".join([*AXES[layout.kind], "1", "1"][:3])
            help = f"both count pixels, and the region of an `{layout.kind}` is {{{axes}}}"
            raise Failure(Status.INVALID_VALUE, what, detail, help, "copy")
        return image.part(first, counts)

    @serves("clEnqueueReadImage", "clEnqueueWriteImage")
    def transfer(
        self, queue: Queue, image: Image, blocks: Uint, origin: int, region: int, row_pitch: int, slice_pitch: int,
        pointer: int, room: Room, events: Events,
    ) -> None:  # fmt: skip
        type = CommandType.READ_IMAGE if "Read" in self._host.state.request.name else CommandType.WRITE_IMAGE
        box = self._box(image, origin, region)
        if slice_pitch and not has_slices(image.layout):
            what = f"was given a pitch of slices for an `{image.layout.kind}`"
            raise Failure(Status.INVALID_VALUE, what, help="pass 0", kind="copy")
        hosts = pitched(image.layout, self._host.words(region, 3), row_pitch, slice_pitch, Status.INVALID_VALUE)
        self._copies.transfer(queue, type, image, box, pointer, room, hosts, blocks, events)

    @serves("clEnqueueCopyImage")
    def copy(
        self, queue: Queue, source: Image, target: Image, origin: int, targets_origin: int, region: int, events: Events
    ) -> None:
        formats = [f"{{CL_{image.layout.order}, CL_{image.layout.channel_type}}}" for image in (source, target)]
        if formats[0] != formats[1]:
            what, help = f"cannot copy from {formats[0]} to {formats[1]}", "convert the pixels in a kernel"
            raise Failure(Status.IMAGE_FORMAT_MISMATCH, what, help=help, kind="copy")
        box, targets = self._box(source, origin, region), self._box(target, targets_origin, region)
        self._copies.copy_box(queue, CommandType.COPY_IMAGE, source, box, target, targets, events)

    @serves("clEnqueueCopyImageToBuffer")
    def copy_to_buffer(
        self, queue: Queue, image: Image, buffer: PlainBuffer, origin: int, region: int, start: int, events: Events
    ) -> None:
        box = self._box(image, origin, region)
        self._copies.copy_box(queue, CommandType.COPY_IMAGE_TO_BUFFER, image, box, buffer, box.packed(start), events)

    @serves("clEnqueueCopyBufferToImage")
    def copy_from_buffer(
        self, queue: Queue, buffer: PlainBuffer, image: Image, start: int, origin: int, region: int, events: Events
    ) -> None:
        box = self._box(image, origin, region)
        self._copies.copy_box(queue, CommandType.COPY_BUFFER_TO_IMAGE, buffer, box.packed(start), image, box, events)

    @serves("clEnqueueFillImage")
    def fill(self, queue: Queue, image: Image, colour: int, origin: int, region: int, events: Events) -> None:
        require(colour, "its colour")
        box = self._box(image, origin, region)
        pixel = image_formats.pixel(image.layout, self._host.read(colour, _COLOUR_SIZE))

        def fill() -> None:
            self._buffers.refresh(image, box.start, box.end)
            np.copyto(box.view(image.buffer), np.tile(pixel, box.width // pixel.size))
            self._buffers.write_back(image, box.start, box.end)

        command = ProgramCopy(self._host.state, box.nbytes, None, fill, [image.footprint(Use.WRITE, box)])
        self._queues.submit(queue, CommandType.FILL_IMAGE, events, command, [image])

    @serves("clEnqueueMapImage")
    def map(
        self, queue: Queue, image: Image, blocks: Uint, flags: int, origin: int, region: int, row_pitch_result: int,
        slice_pitch_result: int, events: Events,
    ) -> int:  # fmt: skip
        box = self._box(image, origin, region)
        require(row_pitch_result, "the place for the rows' pitch")
        if has_slices(image.layout):
            require(slice_pitch_result, "the place for the slices' pitch")
        address = self._mappings.map_box(queue, CommandType.MAP_IMAGE, image, blocks, flags, box, events)
        for result, pitch in zip((row_pitch_result, slice_pitch_result), image.pitches, strict=True):
            self._host.give(result, "Q", pitch)
        return address
