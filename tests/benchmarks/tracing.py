"""The last thread of a million, traced and shown after an edit, beside the edit to result of the same kernel."""

import functools

import numpy as np

import nbgpu
from nbgpu.diagnostics import format_bytes
from tests.benchmarks.forecast import TILED
from tests.benchmarks.latency import medians, timed
from tests.benchmarks.report import Row

SAXPY = """__global__ void k(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i] + EDIT;
}"""
REDUCTION = """__global__ void k(const float* x, float* sums) {
    __shared__ float s[256];
    int t = threadIdx.x;
    s[t] = x[blockIdx.x * 256 + t] + EDIT;
    for (int step = 128; step > 0; step /= 2) {
        __syncthreads();
        if (t < step) s[t] += s[t + step];
    }
    if (t == 0) sums[blockIdx.x] = s[0];
}"""
X, Y, Z = np.ones((3, 1 << 20), np.float32)
# Each has its source, and its grid, block and arguments for a side of a square of threads.
KERNELS = {
    "saxpy": (SAXPY, lambda side: (side * side // 256, 256, (2, X, Y, side * side))),
    "Tree reduction": (REDUCTION, lambda side: (side * side // 256, 256, (X, Y))),
    "Tiled matmul": (TILED, lambda side: ((side // 16, side // 16), (16, 16), (X, Y, Z, side, 1024))),
}


def launched(source, launch, edit):
    grid, block, args = launch
    return nbgpu.compile(source.replace("EDIT", f"{edit}.f"))["k"][grid, block], args


def traced(source, launch, edit):
    launcher, args = launched(source, launch, edit)
    steps = launcher.trace(*args).thread(int(np.prod(launch[0])) - 1, 255)
    steps._repr_html_()
    return steps


def run(source, launch, edit):
    launcher, args = launched(source, launch, edit)
    launcher(*args)


def measure():
    """Both start from new source, and NumPy arrays."""
    for name, (source, launch) in KERNELS.items():
        result, trace = medians(
            7,
            timed(functools.partial(run, source, launch(1024))),
            timed(functools.partial(lambda *given: traced(*given[:2], given[2] + 100), source, launch(1024))),
        )
        yield Row(name, trace, "edit to result", result, 3)


def memory():
    for name, (source, launch) in KERNELS.items():
        large, small = (traced(source, launch(side), 0).memory_bytes for side in (1024, 32))
        yield Row(f"{name}, 1M threads", large, "1024 threads", small, 1, format_bytes)
