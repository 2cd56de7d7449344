"""The formats that an image may have, and a colour as a pixel of one."""

from __future__ import annotations

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.frontends.images import CHANNEL_TYPES, ORDERS, ImageLayout
from nbgpu.programs.opencl_api.statuses import Failure, Status

_GREYS, _OF_BYTES = ("INTENSITY", "LUMINANCE"), ("BGRA", "ARGB", "ABGR")
_OPENCLS_ORDERS = {*range(0x10B0, 0x10C4)}
_OPENCLS_TYPES = {*range(0x10D0, 0x10E1)}


def _is_read_as_float(channel_type: str) -> bool:
    return "SIGNED" not in channel_type


def _go_together(order: str, channel_type: str) -> bool:
    if order in _GREYS:
        return _is_read_as_float(channel_type)
    return order not in _OF_BYTES or CHANNEL_TYPES[channel_type].size == 1


SUPPORTED = {
    (ORDERS[order], type.number): (order, name)
    for order in ORDERS
    for name, type in CHANNEL_TYPES.items()
    if _go_together(order, name)
}
"""The names of each order and type of channel, by their numbers."""


def named(order: int, type: int) -> tuple[str, str]:
    if found := SUPPORTED.get((order, type)):
        return found
    detail = f"its order is {order:#x}, and its type of channel is {type:#x}"
    if order in _OPENCLS_ORDERS and type in _OPENCLS_TYPES:
        help = "`clGetSupportedImageFormats` lists those it has; for three channels, use `CL_RGBA`"
        raise Failure(Status.IMAGE_FORMAT_NOT_SUPPORTED, "was given a format that the cpu device lacks", detail, help)
    help = "the order comes first, as in `{CL_RGBA, CL_UNORM_INT8}`"
    raise Failure(Status.INVALID_IMAGE_FORMAT_DESCRIPTOR, "was given no valid format", detail, help)


def pixel(layout: ImageLayout, colour: bytes) -> HostArray:
    """The bytes that a kernel would write for a colour of four `float`s, `int`s or `uint`s."""
    type = CHANNEL_TYPES[layout.channel_type]
    dtype, places = np.dtype(type.dtype), [0] if layout.order in _GREYS else list(map("RGBA".index, layout.order))
    values = np.frombuffer(colour, "f4" if _is_read_as_float(layout.channel_type) else f"{dtype.kind}4")[places]
    with np.errstate(over="ignore"):
        if type.is_normalized:
            values = np.rint(np.nan_to_num(values) * np.float32(np.iinfo(dtype).max))
        if dtype.kind != "f":
            values = values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        return values.astype(dtype).view(np.uint8)
