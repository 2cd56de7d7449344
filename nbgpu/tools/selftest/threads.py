"""Cases for threads that work together: in a warp, in a block and in a grid."""

from __future__ import annotations

import numpy as np

from nbgpu.diagnostics import format_bytes
from nbgpu.tools.selftest.bench import Bench, NotApplicable, expect

_MOST_SHARED_BYTES = 227 << 10
_SPARE_SHARED_BYTES = 1 << 10  # For the kernel's static part, and what a driver keeps there.


def require_nvidia(bench: Bench, oldest: int) -> None:
    """For what has no port, and came with the architecture `oldest`."""
    if bench.device.backend not in ("cuda", "cpu") or bench.device.warp_size != 32:
        raise NotApplicable("nbgpu has it only for NVIDIA's GPUs and `cpu`")
    arch = bench.module("steps.cu").arch or ""
    if int("".join(filter(str.isdigit, arch)) or oldest) < oldest:
        raise NotApplicable(f"it needs sm_{oldest}, and this is {arch}")


def indices(bench: Bench) -> str:
    kernel, limits = bench.kernel("indices.cu"), bench.device.limits
    most = min(limits.threads, limits.block[0], 1024)
    for grid, block in (((4, 3, 2), (5, 3, 2)), ((2, 1, 1), (most, 1, 1)), ((70_000, 1, 1), (1, 1, 1))):
        wanted = np.moveaxis(np.indices((*grid[::-1], *block[::-1]), np.int32), 0, -1)
        kernel[grid, block](out := np.full(wanted.shape, -1, np.int32))
        expect(f"the indices in a grid of {grid} and blocks of {block}", out, wanted)
    return f"up to {most} threads in a block"


def barriers(bench: Bench) -> None:
    scan, x = bench.kernel("barriers.cu"), bench.integers(40, bench.threads)
    for n, which in ((x.size, ""), (x.size - bench.threads + 7, ", where some threads return first")):
        scan[len(x), bench.threads](x, sums := np.zeros(n, np.int32), n)
        expect(f"the running sums{which}", sums, x.cumsum(1).ravel()[:n])


def _reverse(bench: Bench, nbytes: int) -> None:
    x = bench.integers(3, count := nbytes // 4)
    wanted = x[:, ::-1] - x[:, np.arange(count) % 16]
    bench.kernel("shared.cu")[len(x), bench.threads, 4 * count](x, count)
    expect(f"what went through {format_bytes(nbytes)} of shared memory", x, wanted)


def dynamic_shared_memory(bench: Bench) -> None:
    _reverse(bench, 1200)


def large_shared_memory(bench: Bench) -> str:
    _reverse(bench, nbytes := min(bench.device.limits.shared_bytes, _MOST_SHARED_BYTES) - _SPARE_SHARED_BYTES)
    return format_bytes(nbytes)


def warps(bench: Bench) -> str:
    width = bench.device.warp_size
    x = bench.integers(max(bench.threads // width, 1), width)
    bench.kernel("warps.hip")[1, x.size](x, out := np.zeros((*x.shape, 6), np.int64))
    lanes = np.arange(width)
    wanted = {
        "`warpSize`": width,
        "a sum by `__shfl_xor`": x.sum(1, keepdims=True),
        "`__shfl_down`": x[:, np.where(lanes + 3 < width, lanes + 3, lanes)],
        "`__shfl` in groups of 8": x[:, lanes // 8 * 8 + 2],
        "`__ballot`": ((x & 1).astype(np.int64) << lanes).sum(1, keepdims=True),
        "`__all`": np.arange(len(x))[:, None] > 0,
    }
    for column, (what, values) in enumerate(wanted.items()):
        expect(f"{what}, by warp and lane", out[..., column], values)
    return f"{width} lanes"


def partial_warps(bench: Bench) -> None:
    width = bench.device.warp_size
    x = bench.integers(width + 10)
    bench.kernel("masks.hip")[1, x.size](x, out := np.zeros_like(x))
    threads = np.arange(x.size)
    wanted = np.where(threads < width, x[1] + width // 2, x[width + 1] + 5) * (threads % 2)
    expect("a shuffle among the odd lanes", out, wanted)


def atomics(bench: Bench) -> None:
    is_wide = bench.device.backend != "opencl"  # There, atomics on 64 bits are an extension.
    x, bins, (most, swapped) = bench.integers(64, bench.threads), np.zeros(16, np.int32), np.zeros((2, 2), np.int32)
    total, wide = np.zeros(1, np.float32), np.zeros(1, np.uint64)
    kernel = bench.kernel("atomics.cu", defines={"WIDE": int(is_wide)})
    kernel[len(x), bench.threads](x, bins, most, swapped, total, wide)
    expect("a histogram through shared memory", bins, np.bincount(x.ravel() & 15, minlength=16))
    expect("`atomicMax`", most[0], x.max())
    expect("the count of threads whose `atomicCAS` won", swapped[1], 1)
    expect("a sum of floats", total[0], (x & 15).sum())
    if is_wide:
        expect("a sum of 64 bits", int(wide[0]), int(x.sum()) << 24)


def grid_sync(bench: Bench) -> None:
    require_nvidia(bench, 60)
    x = bench.integers(4 * bench.threads)
    wanted = x[::-1].copy()
    bench.kernel("grid.cu")[4, bench.threads](x)
    expect("an array that was reversed in place", x, wanted)
