"""Mistakes in the use of CUB and libcu++. Each is found inside the library, and shown at the user's call."""

import sys

import numpy as np

from tests.conformance.cccl import HEADERS
from tests.faults import table
from tests.faults.table import arrays, zeros


def fault(name, kind, source, *rest, **options):
    if sys.platform != "darwin":
        table.fault("cuda", name, kind, HEADERS + source, *rest, **options)


# fmt: off
fault("cub_storage_used_again_without_a_barrier", "race", """
__global__ void k(int* x) {
    using Reduce = cub::BlockReduce<int, 64>;
    __shared__ Reduce::TempStorage storage;
    int value = x[threadIdx.x];
    int sum = Reduce(storage).Sum(value);  // THERE
    /* sync */
    int squares = Reduce(storage).Sum(value * value);  // HERE
    if (threadIdx.x == 0) x[0] = sum + squares;
}""", {"/* sync */": "__syncthreads();"}, (1, 64), arrays(64), help="__syncthreads()")

fault("cub_loads_a_whole_tile_from_part_of_one", "out-of-bounds", """
__global__ void k(const int* x, int* out, int n) {
    int items[4];
    cub::BlockLoad<int, 32, 4>().Load(x, items);  // HERE
    out[threadIdx.x] = items[0];
}""", {"(x, items)": "(x, items, n, 0)"}, (1, 32), arrays(100, 32, then=[np.int32(100)]))

fault("mdspan_with_its_indices_swapped", "out-of-bounds", """
__global__ void k(float* x) {
    cuda::std::mdspan grid(x, 2, 8);
    grid(threadIdx.x, threadIdx.y) = 1;  // HERE
}""", {"threadIdx.x, threadIdx.y": "threadIdx.y, threadIdx.x"}, (1, (8, 2)), zeros(16, dtype=np.float32))

fault("flag_raised_with_a_relaxed_order", "race", """
__global__ void k(int* data, int* flag) {
    cuda::atomic_ref<int, cuda::thread_scope_device> ready(*flag);
    if (blockIdx.x == 0) {
        data[0] = 7;  // THERE
        ready.store(1, cuda::memory_order_relaxed);
    } else {
        ready.wait(0, cuda::memory_order_acquire);
        data[1] = data[0];  // HERE
    }
}""", {"order_relaxed": "order_release"}, (2, 1), zeros(2, 1))
