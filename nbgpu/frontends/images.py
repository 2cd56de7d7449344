"""OpenCL's images and samplers as plain data. The numbers are those of include/opencl/image_constants.h.

The host API has the same ones for orders and types.
"""

from __future__ import annotations

import math
import re
import struct
from typing import Any, NamedTuple

from nbgpu.diagnostics import Index3
from nbgpu.frontends.ctype import CType

ORDERS = {"R": 0x10B0, "A": 0x10B1, "RG": 0x10B2, "RA": 0x10B3, "RGBA": 0x10B5, "BGRA": 0x10B6, "ARGB": 0x10B7}
ORDERS |= {"ABGR": 0x10C3, "INTENSITY": 0x10B8, "LUMINANCE": 0x10B9}
ADDRESSING = {"none": 0, "clamp_to_edge": 2, "clamp": 4, "repeat": 6, "mirrored_repeat": 8}
FILTERS = {"nearest": 0x10, "linear": 0x20}
AXES = {
    "image1d_t": ("width",),
    "image1d_buffer_t": ("width",),
    "image1d_array_t": ("width", "layers"),
    "image2d_t": ("width", "height"),
    "image2d_array_t": ("width", "height", "layers"),
    "image3d_t": ("width", "height", "depth"),
}

_DESCRIPTOR = struct.Struct("<Q5i4x")
"""`image_of`, in include/opencl/sampling.h."""
_ACCESS = {"ro": "read_only", "wo": "write_only", "rw": "read_write"}


class ChannelType(NamedTuple):
    number: int
    dtype: str
    size: int
    is_normalized: bool = False
    """Kernels see its integers as floats, from 0 or -1 to 1."""


CHANNEL_TYPES = {
    "SNORM_INT8": ChannelType(0x10D0, "int8", 1, True),
    "SNORM_INT16": ChannelType(0x10D1, "int16", 2, True),
    "UNORM_INT8": ChannelType(0x10D2, "uint8", 1, True),
    "UNORM_INT16": ChannelType(0x10D3, "uint16", 2, True),
    "SIGNED_INT8": ChannelType(0x10D7, "int8", 1),
    "SIGNED_INT16": ChannelType(0x10D8, "int16", 2),
    "SIGNED_INT32": ChannelType(0x10D9, "int32", 4),
    "UNSIGNED_INT8": ChannelType(0x10DA, "uint8", 1),
    "UNSIGNED_INT16": ChannelType(0x10DB, "uint16", 2),
    "UNSIGNED_INT32": ChannelType(0x10DC, "uint32", 4),
    "HALF_FLOAT": ChannelType(0x10DD, "float16", 2),
    "FLOAT": ChannelType(0x10DE, "float32", 4),
}


class ImageLayout(NamedTuple):
    """How the bytes of a buffer are an image: channel after channel, with x the fastest axis and no gaps."""

    kind: str
    """A key of `AXES`."""
    size: Index3
    """Along those axes, and 1 along the rest."""
    order: str
    channel_type: str

    @property
    def nbytes(self) -> int:
        return math.prod(self.size) * self.pixel_bytes

    @property
    def pixel_bytes(self) -> int:
        return channels(self.order) * CHANNEL_TYPES[self.channel_type].size

    @property
    def shape(self) -> tuple[int, ...]:
        """As an array of channels."""
        return *reversed(self.size[: len(AXES[self.kind])]), channels(self.order)

    @property
    def channel(self) -> CType:
        type = CHANNEL_TYPES[self.channel_type]
        number: Any = type.dtype.rstrip("0123456789")
        return CType(number, type.dtype, type.size)

    def descriptor(self, address: int) -> bytes:
        """What the engine's kernels, and ports, take for the image whose pixels are at `address`."""
        return _DESCRIPTOR.pack(address, *self.size, ORDERS[self.order], CHANNEL_TYPES[self.channel_type].number)


class Sampler(NamedTuple):
    addressing: str
    filter: str
    normalized: bool

    @property
    def argument(self) -> bytes:
        """What a `sampler_t` parameter is given, on any device."""
        return struct.pack("<I", ADDRESSING[self.addressing] | FILTERS[self.filter] | self.normalized)

    @classmethod
    def of(cls, argument: bytes) -> Sampler:
        addressing = next(name for name, bits in ADDRESSING.items() if bits == argument[0] & 14)
        return cls(addressing, "linear" if argument[0] & FILTERS["linear"] else "nearest", bool(argument[0] & 1))


def channels(order: str) -> int:
    return len(order) if len(order) <= 4 else 1


def handle_type(pointee: str) -> CType | None:
    """In debug information, an image or a sampler is a pointer to a struct of such a name."""
    if pointee == "opencl_sampler_t":
        return CType("sampler", "sampler_t", 4)
    if match := re.fullmatch(r"opencl_(image\w+)_(ro|wo|rw)_t", pointee):
        kind, access = f"{match[1]}_t", _ACCESS[match[2]]
        return CType("image", f"{access} {kind}", _DESCRIPTOR.size, element=CType("opaque", kind, 0), space=access)
    return None
