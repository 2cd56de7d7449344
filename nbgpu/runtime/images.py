"""Arrays as OpenCL's images, and samplers, as Python passes them."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

from nbgpu.errors import ArgumentError
from nbgpu.frontends import images
from nbgpu.frontends.ctype import CType
from nbgpu.frontends.images import CHANNEL_TYPES, ImageLayout, Sampler
from nbgpu.runtime import foreign, values
from nbgpu.runtime.arrays import DeviceArray

_USUAL_ORDERS = {1: "R", 2: "RG", 4: "RGBA"}


class Image(NamedTuple):
    pixels: Any
    order: str | None = None
    normalized: bool = False


def image(pixels: Any, order: str | None = None, *, normalized: bool = False) -> Image:
    """An array for an OpenCL image parameter, where the array alone does not tell its format.

    `order` names the channels along the last axis, such as "BGRA" or "LUMINANCE"; by default they are R, RG or RGBA.
    With `normalized`, integers of 8 or 16 bits are floats to the kernel: from 0 to 1, or from -1 if they are signed.
    """
    return Image(pixels, order and _one_of(str(order).upper(), images.ORDERS, "order"), bool(normalized))


def sampler(addressing: str = "clamp_to_edge", filter: str = "nearest", *, normalized: bool = False) -> Sampler:
    """The value for an OpenCL `sampler_t` parameter.

    `addressing` is "clamp_to_edge", "clamp", "repeat", "mirrored_repeat" or "none", and `filter` is "nearest" or
    "linear". With `normalized`, coordinates run from 0 to 1.
    """
    addressing, filter = _one_of(addressing, images.ADDRESSING, "addressing"), _one_of(filter, images.FILTERS, "filter")
    if addressing.endswith("repeat") and not normalized:
        raise ArgumentError(f"a sampler with {addressing!r} needs coordinates from 0 to 1", "pass `normalized=True`")
    return Sampler(addressing, filter, bool(normalized))


def sampler_argument(name: str, type: CType, value: Any) -> bytes:
    if not isinstance(value, Sampler):
        raise values.mismatch(name, type, "a sampler", value, 'pass one such as `nbgpu.sampler("clamp", "linear")`')
    return value.argument


def laid_out(name: str, type: CType, value: Any) -> tuple[ImageLayout, CType, Any]:
    """The layout, the pointer to a channel that the pixels are to be bound as, and the pixels."""
    pixels, order, normalized = value if isinstance(value, Image) else Image(value)
    host = None if isinstance(pixels, DeviceArray) else foreign.on_host(pixels)
    array, kind = host.array if host else pixels, type.element.name if type.element else ""
    axes = images.AXES[kind]
    form = ", ".join(reversed(axes))
    if not (host or isinstance(pixels, DeviceArray)) or len(array.shape) - len(axes) not in (0, 1) or not array.size:
        raise values.mismatch(name, type, f"an array of shape ({form}) or ({form}, channels)", pixels)
    count = array.shape[-1] if len(array.shape) > len(axes) else 1
    order = order or _USUAL_ORDERS.get(count)
    if order is None or images.channels(order) != count:
        wanted = f"{images.channels(order)} for {order}" if order else "1, 2 or 4"
        help = "add a fourth channel, as with `np.insert(pixels, 3, 0, axis=-1)`" * (count == 3)
        raise values.mismatch(name, type, f"a last axis of channels, {wanted}", pixels, help)
    fitting = {known.dtype: title for title, known in CHANNEL_TYPES.items() if known.is_normalized == normalized}
    if array.dtype.name not in fitting:
        wanted = f"{'normalized ' * normalized}channels of {', '.join(fitting)}"
        raise values.mismatch(name, type, wanted, pixels, "convert it with `.astype(...)`")
    width, height, depth = (int(array.shape[len(axes) - 1 - axis]) if axis < len(axes) else 1 for axis in range(3))
    layout = ImageLayout(kind, (width, height, depth), order, fitting[array.dtype.name])
    channel = layout.channel._replace(const=type.space == "read_only")
    return layout, CType("pointer", type.name, 8, element=channel), pixels


def _one_of(word: str, words: Collection[str], what: str) -> str:
    if not isinstance(word, str) or word not in words:
        raise ArgumentError(f"there is no {what} {word!r}", f"choose among {', '.join(words)}")
    return word
