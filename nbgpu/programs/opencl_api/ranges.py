"""From the sizes of `clEnqueueNDRangeKernel` to a grid and a block."""

from __future__ import annotations

import math
from collections.abc import Sequence

from nbgpu.backends.device import Geometry
from nbgpu.backends.specs import Limits
from nbgpu.diagnostics import format_bytes
from nbgpu.errors import LaunchError
from nbgpu.programs.opencl_api.kernels import Kernel
from nbgpu.programs.opencl_api.statuses import Failure, Status
from nbgpu.runtime import geometry

_MOST_GROUPS = 2**31 - 1


def resolve(kernel: Kernel, sizes: Sequence[int], local: Sequence[int], limits: Limits) -> Geometry:
    """With no `local` size, one is chosen that divides the global one."""
    signature, status = kernel.signature, Status.INVALID_WORK_GROUP_SIZE
    x, y, z, *_ = (*sizes, 1, 1)
    if block := (*local, 1, 1)[:3] if local else signature.required_block:
        if not 0 < (items := math.prod(block)) <= limits.threads:
            detail = f"a work-group of {block} has {items} work-items, and it may have from 1 to {limits.threads}"
            raise Failure(status, "failed", detail, "the global size comes first, and the local size after it")
        if signature.required_block not in (None, block):
            detail = f"the local size is {block}, and `reqd_work_group_size` makes it {signature.required_block}"
            raise Failure(status, "failed", detail)
        for axis, (step, most) in enumerate(zip(block, limits.block, strict=True)):
            if step > most:
                detail = f"the local size is {step} in dimension {axis}, and the limit is {most}"
                raise Failure(Status.INVALID_WORK_ITEM_SIZE, "failed", detail)
    try:
        shape = geometry.Threads((x, y, z), block, True, 0, None).resolve(signature, "opencl", limits)
    except LaunchError:
        steps = (block or ())[: len(sizes)]
        rounded = [-(-size // step) * step for size, step in zip(sizes, steps, strict=True)]
        detail = f"the local size {braces(steps)} does not divide the global size {braces(sizes)}"
        help = f"the global size counts work-items: round it up to {braces(rounded)}, and guard the extra ones"
        raise Failure(status, "failed", detail, f"{help} in the kernel; or pass no local size") from None
    if max(shape.grid) > _MOST_GROUPS or shape.threads >= 2**63:
        help = "the sizes are an array of `size_t`, with one for each dimension"
        raise Failure(Status.INVALID_GLOBAL_WORK_SIZE, "failed", f"the global size is {braces(sizes)}", help)
    if (used := kernel.program.build.resources(signature).shared_bytes + kernel.local_bytes) > limits.shared_bytes:
        detail = f"a work-group would have {used} bytes of local memory, and the limit is {limits.shared_bytes}"
        help = "use smaller tiles; the kernel's own `__local` arrays and its arguments count together"
        raise Failure(Status.OUT_OF_RESOURCES, "failed", f"{detail} ({format_bytes(limits.shared_bytes)})", help)
    return shape._replace(dimensions=len(sizes))


def braces(sizes: Sequence[int]) -> str:
    return f"{{{', '.join(map(str, sizes))}}}"
