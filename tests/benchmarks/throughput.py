"""The same OpenCL C kernels on the engine and on PoCL, with their results compared."""

import time

import numpy as np
import pyopencl as cl

import nbgpu

from .. import pocl
from .report import Row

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
KERNELS = {
    "saxpy, 4M": (SAXPY, (1 << 14,), (256,)),
    "tiled matmul, 512 x 512": (MATMUL, (32, 32), (16, 16)),
    "reduction, 4M": (REDUCTION, (1 << 14,), (256,)),
    "divergent loop, 256K": (ITERATION, (1 << 10,), (256,)),
}


def measure():
    queue = pocl.find_queue()
    x = np.random.default_rng(0).random(1 << 22, np.float32)
    for name, (source, grid, block) in KERNELS.items():
        ours, theirs = nbgpu.compile(source)["k"][grid, block], pocl.build(source)
        our_args = nbgpu.to_device(x), nbgpu.zeros(x.shape, x.dtype)
        result = np.zeros_like(x)
        their_args = pocl.to_device(x), pocl.to_device(result)
        rounds = []
        for _ in range(7):
            start = time.perf_counter()
            ours(*our_args)
            middle = time.perf_counter()
            theirs(queue, tuple(np.multiply(grid, block)), block, *their_args).wait()
            rounds.append((middle - start, time.perf_counter() - middle))
        cl.enqueue_copy(queue, result, their_args[1])
        np.testing.assert_allclose(our_args[1].get(), result, rtol=1e-5)
        mine, other = np.min(rounds, axis=0)
        yield Row(name, mine, "PoCL", other)
