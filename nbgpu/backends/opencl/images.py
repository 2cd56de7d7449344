"""A driver's own images and samplers. They last for one launch, and the pixels stay in a buffer."""

from __future__ import annotations

from typing import Any

import pyopencl

from nbgpu.backends.driver import DriverError
from nbgpu.frontends.images import AXES, CHANNEL_TYPES, ORDERS, ImageLayout, Sampler

cl: Any = pyopencl
_FIRST = (0, 0, 0)


def sampler(context: Any, given: Sampler) -> Any:
    addressing = getattr(cl.addressing_mode, given.addressing.upper())
    return cl.Sampler(context, given.normalized, addressing, getattr(cl.filter_mode, given.filter.upper()))


def filled(queue: Any, layout: ImageLayout, buffer: Any) -> Any:
    """An image with the buffer's pixels."""
    kind = getattr(cl.mem_object_type, layout.kind.removesuffix("_t").upper())
    format = cl.ImageFormat(ORDERS[layout.order], CHANNEL_TYPES[layout.channel_type].number)
    if format not in cl.get_supported_image_formats(queue.context, cl.mem_flags.READ_WRITE, kind):
        raise DriverError("other", f"it has no {layout.kind} of {layout.order} and {layout.channel_type}; `cpu` has")
    sizes = dict(zip(AXES[layout.kind], layout.size, strict=False))
    description = cl.ImageDescriptor()
    layers = sizes.pop("layers", 0)
    description.image_type, description.shape, description.pitches = kind, tuple(sizes.values()), (0, 0)
    description.array_size = layers  # After the shape, which sets it too.
    description.num_mip_levels = description.num_samples = 0
    description.buffer = buffer if layout.kind == "image1d_buffer_t" else None
    image = cl.Image(queue.context, cl.mem_flags.READ_WRITE, format, desc=description)
    if layout.kind != "image1d_buffer_t":
        # `enqueue_copy` refuses images of one dimension.
        cl._cl._enqueue_copy_buffer_to_image(queue, buffer, image, 0, _FIRST, layout.size)
    return image


def copy_back(queue: Any, layout: ImageLayout, image: Any, buffer: Any) -> None:
    if layout.kind != "image1d_buffer_t":  # That one lies in the buffer.
        cl._cl._enqueue_copy_image_to_buffer(queue, image, buffer, _FIRST, layout.size, 0)
