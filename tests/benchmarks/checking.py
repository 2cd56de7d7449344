"""`.check()` beside Oclgrind's race detector, and beside itself on a tenth of the threads."""

import sys
import time

import numpy as np

import nbgpu
from tests.benchmarks.report import Row
from tests.support import oclgrind

SAXPY = """__kernel void k(__global const float* x, __global float* out) {
    int i = get_global_id(0);
    out[i] = 2.5f * x[i] + 1;
}"""
MATMUL = """__kernel void k(__global const float* x, __global float* out) {
    __local float a[16][16], b[16][16];
    int tx = get_local_id(0), ty = get_local_id(1), column = get_global_id(0), row = get_global_id(1), n = 512;
    float sum = 0;
    for (int t = 0; t < n; t += 16) {
        a[ty][tx] = x[row * n + t + tx];
        b[ty][tx] = x[(t + ty) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < 16; ++i) sum += a[ty][i] * b[i][tx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[row * n + column] = sum;
}"""
REDUCTION = """__kernel void k(__global const float* x, __global float* out) {
    __local float s[256];
    int i = get_local_id(0);
    s[i] = x[get_global_id(0)];
    for (int step = 128; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < step) s[i] += s[i + step];
    }
    if (i == 0) out[get_group_id(0)] = s[0];
}"""
ITERATION = """__kernel void k(__global const float* x, __global float* out) {
    int i = get_global_id(0), steps = 0;
    for (float v = x[i] + 0.01f; v < 100 && steps < 200; ++steps) v *= 1.03125f;
    out[i] = steps;
}"""
HISTOGRAM = """__kernel void k(__global const float* x, __global float* out) {
    int i = get_global_id(0);
    atomic_inc((__global int*)out + (i * 7 + (int)x[i]) % 256);
}"""
LAST_BLOCK = """__kernel void k(__global const float* x, __global float* out) {
    __local int last;
    out[1 + get_global_id(0)] = x[get_global_id(0)];
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) last = atomic_inc((__global int*)out) == get_num_groups(0) - 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_local_id(0); last && i < get_global_size(0); i += get_local_size(0)) out[1 + i] *= 2;
}"""
AGAINST_OCLGRIND = {
    "saxpy, 256K": (SAXPY, (1024,), (256,)),
    "tiled matmul, 2K threads": (MATMUL, (4, 2), (16, 16)),
    "reduction, 64K": (REDUCTION, (256,), (256,)),
    "histogram, 128K": (HISTOGRAM, (512,), (256,)),
    "divergent loop, 16K": (ITERATION, (64,), (256,)),
}
SCALED = {"saxpy": SAXPY, "reduction": REDUCTION, "last block": LAST_BLOCK}
ROUNDS = 3


def arguments(size):
    return [np.ones(size, np.float32), np.zeros(size + 1, np.float32)]


def timed(launcher, args):
    start = time.perf_counter()
    report = launcher.check(*args)
    seconds = time.perf_counter() - start
    assert not report.findings, report
    return seconds, report.memory_bytes


def against_oclgrind():
    """Neither time has compiling in it: Oclgrind's for a launch of one block is taken off."""
    if not oclgrind.PROGRAM:
        sys.exit("The checker's benchmarks need Oclgrind: install your system's package.")
    args = arguments(1 << 18)
    for name, (source, grid, block) in AGAINST_OCLGRIND.items():
        ours, rounds = nbgpu.compile(source)["k"][grid, block], []
        timed(ours, args)
        for _ in range(ROUNDS):
            theirs = [oclgrind.run(source, (blocks, block), args, ["--data-races"])[2] for blocks in (grid, 1)]
            rounds.append((timed(ours, args)[0], *theirs))
        mine, whole, start_up = np.min(rounds, axis=0)
        yield Row(name, mine, "Oclgrind", whole - start_up, 0.2)


def scaling():
    """The small launch is the mean of ten, so that both sides run for as long and meet the same noise."""
    for name, source in SCALED.items():
        kernel = nbgpu.compile(source)["k"]
        launches = [(kernel[blocks, 256], arguments(256 * blocks)) for blocks in (8_000, 800)]
        rounds = [
            (timed(*launches[0]), np.mean([timed(*launches[1]) for _ in range(10)], axis=0)) for _ in range(ROUNDS + 1)
        ]
        large, small = np.min(rounds[1:], axis=0)
        yield Row(f"{name}, 2M threads", large[0], "a tenth", small[0], 12)
        yield Row(f"{name}, its memory", large[1], "a tenth", small[1], 12, lambda count: f"{count / 2**20:.0f} MiB")
