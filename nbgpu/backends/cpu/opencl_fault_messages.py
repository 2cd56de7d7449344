"""The uses of images and broadcasts that OpenCL leaves undefined, as the `CHECK`s in include/opencl/ find them."""

from __future__ import annotations

import re

from nbgpu.backends.device import Call
from nbgpu.diagnostics import Finding, Span
from nbgpu.engine.abi import FaultKind, FaultRecord
from nbgpu.engine.program import AXIS_FLAG
from nbgpu.frontends.images import AXES, ImageLayout

# What the kernel did, and the remedy.
_MISTAKES = {
    "integers": (
        "gave integer coordinates to a sampler that is for floats",
        "with `CLK_NORMALIZED_COORDS_TRUE`, `CLK_FILTER_LINEAR` or a repeating mode, pass floats; "
        "unless they are normalized, the middle of pixel `x` is at `x + 0.5f`",
    ),
    "linear": (
        "asked for linear filtering of integers",
        "use `CLK_FILTER_NEAREST`, or `read_imagef` on an image of floats or of normalized integers",
    ),
    "repeat": (
        "used a repeating sampler with coordinates that are not normalized",
        "add `CLK_NORMALIZED_COORDS_TRUE`, and divide the coordinates by the image's size",
    ),
    "type": (
        "used an image through the function for another type of channel",
        "`read_imagef` is for floats and normalized integers, `read_imagei` for signed and `read_imageui` for unsigned "
        "ones, and so with writing; from Python, `nbgpu.image(pixels, normalized=True)` has integers read as floats",
    ),
}


def misuse(call: Call, mistake: str, span: Span | None) -> Finding:
    if mistake == "broadcast":
        headline = f"`{call.kernel.name}` asked for a broadcast from a work-item that its group does not have"
        help = "the id must be below `get_local_size`, or `get_sub_group_size`; the last group may be a smaller one"
        return Finding("assert", headline, span, "the result is undefined", help=help)
    did, help = _MISTAKES[mistake]
    named = re.match(r"\w+\s*\(\s*(\w+)", span.text[span.column - 1 :]) if span else None
    layout = _layouts(call).get(named[1]) if named else None
    detail = f"`{named[1]}` has channels of {layout.channel_type}" if named and layout and mistake == "type" else ""
    return Finding("image", f"`{call.kernel.name}` {did}", span, detail or "the result is undefined", help=help)


def outside(call: Call, record: FaultRecord, name: str, span: Span | None) -> Finding:
    axis, writes = (record.length - AXIS_FLAG) % 256, record.kind == FaultKind.WRITE
    layout = _layouts(call).get(name)
    extent = AXES[layout.kind][axis] if layout else "size"
    place, limit = ("the layer", "count of layers") if extent == "layers" else ("xyz"[axis], extent)
    guard = "guard the access with `get_image_width` and its kin"
    return Finding(
        "out-of-bounds",
        f"`{call.kernel.name}` {'wrote' if writes else 'read'} outside the image `{name}`",
        span,
        f"{place} is {record.offset}, but its {limit} is {record.size}",
        array=name,
        index=record.offset,
        size=record.size,
        help=guard if writes else f"read through a sampler with `CLK_ADDRESS_CLAMP_TO_EDGE`, or {guard}",
    )


def _layouts(call: Call) -> dict[str, ImageLayout]:
    return {call.kernel.parameters[index].name: layout for index, layout in call.images}
