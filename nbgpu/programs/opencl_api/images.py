"""Image objects. One keeps the pitches of the array or the buffer that it lies in; any other has no gaps."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Iterator, Sequence

import numpy as np

from nbgpu.backends.device import Buffer
from nbgpu.diagnostics import Index3
from nbgpu.frontends.images import AXES, CHANNEL_TYPES, ORDERS, ImageLayout
from nbgpu.programs.cuda_api.state import serves
from nbgpu.programs.opencl_api import buffers, image_formats
from nbgpu.programs.opencl_api.boxes import Box
from nbgpu.programs.opencl_api.buffers import Buffers, Flag, Memory, PlainBuffer
from nbgpu.programs.opencl_api.calls import Info, Room, Uint, numbered, uint, ulong
from nbgpu.programs.opencl_api.host import Host
from nbgpu.programs.opencl_api.objects import Context
from nbgpu.programs.opencl_api.platforms import MOST_LAYERS, MOST_PIXELS, MOST_PIXELS_IN_3D, MOST_PIXELS_OF_A_BUFFER
from nbgpu.programs.opencl_api.statuses import Failure, Status

_NAMES = ("image2d_t", "image3d_t", "image2d_array_t", "image1d_t", "image1d_array_t", "image1d_buffer_t")
_TYPES = {name: number for number, name in enumerate(_NAMES, 0x10F1)}
_KINDS = {number: name for name, number in _TYPES.items()}
_MOST = {"image3d_t": MOST_PIXELS_IN_3D, "image1d_buffer_t": MOST_PIXELS_OF_A_BUFFER}
_DESCRIPTION = struct.Struct("I6Q2IQ")
"""`cl_image_desc`."""
_KERNEL_READ_AND_WRITE = 1 << 12


class Image(Memory):
    noun = "image"
    layout: ImageLayout
    box: Box
    """Of all its pixels."""

    def part(self, origin: Sequence[int], region: Sequence[int]) -> Box:
        """Both count pixels."""
        size, box, (x, y, z), (width, rows, slices) = self.layout.pixel_bytes, self.box, origin, region
        start = z * box.slice_pitch + y * box.row_pitch + x * size
        return box._replace(start=start, width=width * size, rows=rows, slices=slices)

    @property
    def pitches(self) -> tuple[int, int]:
        """Of a row and of a slice, as a program is told them."""
        if self.layout.kind == "image1d_array_t":
            return self.box.row_pitch, self.box.row_pitch
        return self.box.row_pitch, self.box.slice_pitch if has_slices(self.layout) else 0


def has_slices(layout: ImageLayout) -> bool:
    return AXES[layout.kind][-1] in ("depth", "layers")


def pitched(layout: ImageLayout, region: Sequence[int], row_pitch: int, slice_pitch: int, status: Status) -> Box:
    """So many pixels in an array. A pitch of 0 leaves no gap. The layers of a 1-D array are slices, a row each."""
    width, rows, slices = region[0] * layout.pixel_bytes, region[1], region[2]
    is_stack = layout.kind == "image1d_array_t"
    row_pitch = row_pitch or width
    least = row_pitch * (1 if is_stack else rows)
    slice_pitch = (slice_pitch if has_slices(layout) else 0) or least
    if row_pitch < width or not least <= slice_pitch < 2**48:
        detail = f"a row has {width} bytes and a slice {least}, and the pitches are {row_pitch} and {slice_pitch}"
        help = "a pitch counts bytes, and 0 stands for no gap"
        raise Failure(status, "has pixels that do not fit their pitches", detail, help)
    return Box(0, width, rows, slices, slice_pitch if is_stack else row_pitch, slice_pitch * (rows if is_stack else 1))


class Images:
    def __init__(self, host: Host, buffers: Buffers) -> None:
        self._host, self._buffers = host, buffers

    @serves("clCreateImage")
    def create(self, context: Context, flags: int, format: int, description: int, pointer: int, room: Room) -> Image:
        status = Status.INVALID_IMAGE_DESCRIPTOR
        if not description:
            raise Failure(status, "was given a null pointer as its description")
        fields = _DESCRIPTION.unpack(self._host.read(description, _DESCRIPTION.size))
        type, width, height, depth, layers, row_pitch, slice_pitch, levels, samples, handle = fields
        help = "start the `cl_image_desc` with zeros, and set its `image_type` and its sizes"
        if type not in _KINDS:
            raise Failure(status, f"was given {type:#x} as the type of image", help=help)
        if levels or samples:
            raise Failure(status, "asks for mipmaps or several samples, which the cpu device lacks", help=help)
        kind, sizes = _KINDS[type], {"width": width, "height": height, "depth": depth, "layers": layers}
        if kind != "image2d_t" and bool(handle) != (kind == "image1d_buffer_t"):
            raise Failure(status, f"was given {'a' if handle else 'no'} buffer for an `{kind}`")
        x, y, z, *_ = (*(sizes[axis] for axis in AXES[kind]), 1, 1)
        layout = self._layout(kind, (x, y, z), format)
        if handle:
            parent = self._host.handles.find(handle, PlainBuffer, status)
            return self._in_buffer(context, flags, layout, row_pitch, pointer, parent)
        return self._create(context, flags, layout, row_pitch, slice_pitch, pointer, room, status)

    @serves("clCreateImageWithProperties")
    def create_with_properties(
        self, context: Context, properties: int, flags: int, format: int, description: int, pointer: int, room: Room
    ) -> Image:
        if self._host.properties(properties):
            raise Failure(Status.INVALID_PROPERTY, "was given a property, and an image has none", help="pass NULL")
        return self.create(context, flags, format, description, pointer, room)

    @serves("clCreateImage2D")
    def create_2d(
        self, context: Context, flags: int, format: int, width: int, height: int, pitch: int, pointer: int, room: Room
    ) -> Image:
        layout = self._layout("image2d_t", (width, height, 1), format)
        return self._create(context, flags, layout, pitch, 0, pointer, room, Status.INVALID_IMAGE_SIZE)

    @serves("clCreateImage3D")
    def create_3d(
        self, context: Context, flags: int, format: int, width: int, height: int, depth: int, row_pitch: int,
        slice_pitch: int, pointer: int, room: Room,
    ) -> Image:  # fmt: skip
        if depth == 1:
            raise Failure(Status.INVALID_IMAGE_SIZE, "was given a depth of 1", help="`clCreateImage` allows that")
        layout = self._layout("image3d_t", (width, height, depth), format)
        return self._create(context, flags, layout, row_pitch, slice_pitch, pointer, room, Status.INVALID_IMAGE_SIZE)

    def _layout(self, kind: str, size: Index3, format: int) -> ImageLayout:
        if not format:
            raise Failure(Status.INVALID_IMAGE_FORMAT_DESCRIPTOR, "was given a null pointer as its format")
        names = image_formats.named(*struct.unpack("2I", self._host.read(format, 8)))
        for axis, count in zip(AXES[kind], size, strict=False):
            if not 0 < count <= (most := MOST_LAYERS if axis == "layers" else _MOST.get(kind, MOST_PIXELS)):
                detail = f"an `{kind}` has from 1 to {most}"
                raise Failure(Status.INVALID_IMAGE_SIZE, f"was given {count} for the {axis}", detail)
        return ImageLayout(kind, size, *names)

    def _create(
        self, context: Context, flags: int, layout: ImageLayout, row_pitch: int, slice_pitch: int, pointer: int,
        room: int, status: Status,
    ) -> Image:  # fmt: skip
        buffers.check_flags(flags)
        buffers.check_pointer(flags, pointer)
        if (row_pitch or slice_pitch) and not pointer:
            raise Failure(status, "was given a pitch, and no array", help="pass 0: a pitch describes the host's array")
        hosts = _given(layout, row_pitch, slice_pitch, status)
        buffers.require_room(pointer, room if pointer else -1, hosts.end, Status.INVALID_HOST_PTR)
        box = hosts if flags & Flag.USE_HOST_PTR else _given(layout, 0, 0, status)
        image = Image(context, self._buffers.allocate(box.end), flags or Flag.READ_WRITE, pointer, None)
        self._buffers.start(image, box, pointer, hosts)
        return self._add(image, layout, box)

    def _in_buffer(
        self, context: Context, flags: int, layout: ImageLayout, row_pitch: int, pointer: int, parent: PlainBuffer
    ) -> Image:
        buffers.check_flags(flags)
        own = buffers.inherited(flags, parent)
        buffers.check_pointer(flags, pointer)
        if parent.context is not context:
            raise Failure(Status.INVALID_CONTEXT, "was given a buffer of another context")
        box = _given(layout, row_pitch, 0, Status.INVALID_IMAGE_DESCRIPTOR)
        if box.slice_pitch > parent.buffer.nbytes:
            what = f"runs past the end of {self._host.handles.title(parent)}"
            detail = f"its pixels take {box.slice_pitch} bytes, and the buffer has {parent.buffer.nbytes}"
            raise Failure(Status.INVALID_IMAGE_SIZE, what, detail)
        return self._add(Image(context, parent.buffer.view(0, box.end), own, parent.pointer, parent), layout, box)

    def _add(self, image: Image, layout: ImageLayout, box: Box) -> Image:
        image.layout, image.box, image.type = layout, box, _TYPES[layout.kind]
        image.size, image.offset = box.slices * box.slice_pitch, 0
        return self._host.handles.add(image)

    @contextlib.contextmanager
    def packed(self, image: Image, is_written: bool) -> Iterator[Buffer]:
        """The pixels with no gaps, as a kernel takes them."""
        if image.box.end == image.layout.nbytes:
            yield image.buffer
            return
        buffer = self._buffers.allocate(image.layout.nbytes)
        own, copy = image.box.view(image.buffer), _given(image.layout, 0, 0, Status.INVALID_VALUE).view(buffer)
        try:
            np.copyto(copy, own)
            yield buffer
            if is_written:
                np.copyto(own, copy)
        finally:
            self._buffers.free(buffer)

    @serves("clGetSupportedImageFormats")
    def formats(self, context: Context, flags: int, type: Uint, room: Uint, result: int, count_result: int) -> None:
        buffers.check_flags(flags & ~_KERNEL_READ_AND_WRITE)
        if type not in _KINDS:
            raise Failure(Status.INVALID_VALUE, f"was given {type:#x} as the type of image")
        if result and not room:
            raise Failure(Status.INVALID_VALUE, "has no room for its answer", help="ask for the count first")
        if result:
            self._host.write(result, b"".join(uint(*format) for format in list(image_formats.SUPPORTED)[:room]))
        self._host.give(count_result, "I", len(image_formats.SUPPORTED))

    @serves("clGetImageInfo")
    def info(self, image: Image) -> Info:
        layout, (row_pitch, slice_pitch) = image.layout, image.pitches
        sizes = dict(zip(AXES[layout.kind], layout.size, strict=False))
        return numbered(
            0x1110, FORMAT=uint(ORDERS[layout.order], CHANNEL_TYPES[layout.channel_type].number),
            ELEMENT_SIZE=ulong(layout.pixel_bytes), ROW_PITCH=ulong(row_pitch), SLICE_PITCH=ulong(slice_pitch),
            **{axis.upper(): ulong(sizes.get(axis, 0)) for axis in ("width", "height", "depth", "layers")},
            BUFFER=ulong(image.parent.handle if image.parent else 0), NUM_MIP_LEVELS=uint(0), NUM_SAMPLES=uint(0),
        )  # fmt: skip


def _given(layout: ImageLayout, row_pitch: int, slice_pitch: int, status: Status) -> Box:
    """A whole image with the pitches that it is made with."""
    box = pitched(layout, layout.size, row_pitch, slice_pitch, status)
    if row_pitch % layout.pixel_bytes or (has_slices(layout) and slice_pitch % (row_pitch or box.width)):
        help = f"a row's pitch is a multiple of a pixel's {layout.pixel_bytes} bytes, and a slice's of a row's"
        raise Failure(status, f"was given the pitches {row_pitch} and {slice_pitch}", help=help)
    return box
