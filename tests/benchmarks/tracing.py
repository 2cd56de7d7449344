"""The last thread of a million, traced and shown after an edit, beside the edit to result of the same kernel."""

import functools
import tracemalloc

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


def run(source, launch, edit):
    launcher, args = launched(source, launch, edit)
    launcher(*args)


def shown(view, source, launch, edit):
    launcher, args = launched(source, launch, edit + (100 if view == "thread" else 200))
    getattr(launcher.trace(*args), view)(int(np.prod(launch[0])) - 1, 255)._repr_html_()


def measure():
    """All start from new source, and NumPy arrays."""
    ways = run, functools.partial(shown, "thread"), functools.partial(shown, "stepper")
    for name, (source, launch) in KERNELS.items():
        result, thread, stepper = medians(7, *(timed(functools.partial(way, source, launch(1024))) for way in ways))
        yield Row(name, thread, "edit to result", result, 3)
        yield Row(f"{name}, in the stepper", stepper, "edit to result", result, 3)
    (traced, args), (plain, _) = (launched(TILED, KERNELS["Tiled matmul"][1](256), edit) for edit in (300, 301))
    traced.trace(*args).thread()
    after, never = np.min([(traced(*args).seconds, plain(*args).seconds) for _ in range(100)], axis=0)
    yield Row("A launch of a kernel that was traced", after, "never traced", never, 1.1)


def peak(source, launch):
    """Python's own, which has the log, for arrays of one size."""
    launcher, args = launched(source, launch, 0)
    trace = launcher.trace(*args)
    trace.thread()
    tracemalloc.start()
    trace.thread(int(np.prod(launch[0])) - 1, 255)
    _, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return most


def memory():
    for name, (source, launch) in KERNELS.items():
        large, small = (peak(source, launch(side)) for side in (1024, 32))
        yield Row(f"{name}, 1M threads", large, "1024 threads", small, 1.1, format_bytes)
