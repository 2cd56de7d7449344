import numpy as np

import nbgpu
from tests.faults.table import arrays, fault, zeros

START = "from numba import cuda, float32, int32\n@cuda.jit"
SYNC = {"pass  # sync": "cuda.syncthreads()"}

# fmt: off
fault("numba", "reverse_without_a_barrier", "race", START + """
def k(x):
    s = cuda.shared.array(64, int32)
    t = cuda.threadIdx.x
    s[t] = x[t]  # THERE
    pass  # sync
    x[t] = s[63 - t]  # HERE
""", SYNC, (1, 64), arrays(64), help="cuda.syncthreads()")

fault("numba", "reduction_without_a_barrier", "race", START + """
def k(x, out):
    s = cuda.shared.array(128, int32)
    t = cuda.threadIdx.x
    s[t] = x[cuda.grid(1)]
    cuda.syncthreads()
    step = 64
    while step > 0:
        if t < step:
            s[t] += s[t + step]  # HERE
        pass  # sync
        step //= 2
    if t == 0:
        out[cuda.blockIdx.x] = s[0]
""", SYNC, (2, 128), arrays(256, 2))

fault("numba", "maximum_without_an_atomic", "race", START + """
def k(x, best):
    best[0, 1] = max(best[0, 1], x[cuda.grid(1)])  # HERE
""", {"best[0, 1] = max(best[0, 1], ": "cuda.atomic.max(best, (0, 1), "}, (2, 32), zeros(64, (2, 2), dtype=np.float32), help="cuda.atomic.max")

fault("numba", "count_read_too_soon", "race", START + """
def k(count, out):
    cuda.atomic.add(count, 0, 1)  # THERE
    pass  # sync
    if cuda.threadIdx.x == 63:
        out[0] = count[0]  # HERE
""", SYNC, (1, 64), zeros(1, 1))

LOCK = START + """
def k(lock, total):
    while cuda.atomic.compare_and_swap(lock, 0, 1) != 0:
        pass
    cuda.threadfence()
    total[0] += 1  # HERE
    pass  # fence
    cuda.atomic.exch(lock, 0, 0)
"""
fault("numba", "lock_without_a_fence", "race", LOCK, {"pass  # fence": "cuda.threadfence()"}, (3, 40), zeros(1, 1), help="cuda.threadfence()")
fault("numba", "lock_with_a_block_fence", "race", LOCK.replace("pass  # fence", "cuda.threadfence_block()"), {"_block": ""}, (3, 40), zeros(1, 1), help="_block")

fault("numba", "exchange_in_a_warp", "race", START + """
def k(x):
    s = cuda.shared.array(32, int32)
    t = cuda.threadIdx.x
    s[t] = x[t]  # THERE
    pass  # sync
    x[t] = s[t ^ 1]  # HERE
""", {"pass  # sync": "cuda.syncwarp()"}, (1, 32), arrays(32))

fault("numba", "barrier_in_a_branch", "barrier-divergence", START + """
def k(x):
    if cuda.threadIdx.x < 16:
        cuda.syncthreads()  # HERE
    x[cuda.threadIdx.x] = 1
""", {"cuda.threadIdx.x < 16": "cuda.blockIdx.x < 16"}, (1, 32), zeros(32))

fault("numba", "return_before_a_barrier", "barrier-divergence", START + """
def k(x):
    if cuda.threadIdx.x >= x.size:
        return
    cuda.syncthreads()  # HERE
    x[cuda.threadIdx.x % x.size] += 0
""", {"cuda.threadIdx.x >= x.size": "x.size == 0", "    x[cuda.threadIdx.x % x.size] += 0\n": ""}, (1, 32), zeros(20), severity="warning")

fault("numba", "shared_element_never_written", "uninitialized", START + """
def k(x):
    s = cuda.shared.array((4, 9), float32)
    t = cuda.threadIdx.x
    s[t // 8, t % 8] = x[t]
    cuda.syncthreads()
    x[t] = s[t // 8, t % 8 + 1]  # HERE
""", {"% 8 + 1": "% 8 ^ 1"}, (1, 32), arrays(32, dtype=np.float32))

fault("numba", "adds_to_an_empty_array", "uninitialized", START + """
def k(out):
    out[cuda.grid(1)] += 1  # HERE
""", {"+=": "="}, (1, 32), lambda: [nbgpu.empty(32, np.float64)])

fault("numba", "sum_over_lanes_that_returned", "warp-mask", START + """
def k(x, total):
    t = cuda.threadIdx.x
    if t >= x.size:
        return
    v = x[t] if t < x.size else 0
    for step in (16, 8, 4, 2, 1):
        v += cuda.shfl_down_sync(0xffffffff, v, step)  # HERE
    if t == 0:
        total[0] = v
""", {"t >= x.size": "t < 0"}, (1, 32), arrays(20, 1))

fault("numba", "x_and_y_swapped", "out-of-bounds", START + """
def k(image):
    x, y = cuda.grid(2)
    image[x, y] = 1  # HERE
""", {"[x, y]": "[y, x]"}, ((4, 2), (16, 16)), zeros((32, 64)), help="swapped")
