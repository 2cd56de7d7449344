import numpy as np

import nbgpu
from tests.remedies.bounds import HEAD, PLANE, TILES, line, plane
from tests.remedies.table import block_sums, data, doubled, image, mistake, vectors, zeros

# fmt: off
mistake("cuda hip", "no_block_index", """
__global__ void k(const float* x, float* out, int n) {
    int i = threadIdx.x;
    if (i < n) out[i] = 2 * x[i];
}""", (4, 256), vectors(), doubled, ("nothing writes the other 744", "blockIdx.x * blockDim.x + threadIdx.x"))

mistake("cuda", "no_block_index_in_an_update", """
__global__ void k(float* x, int n) {
    if (threadIdx.x < n) x[threadIdx.x] *= 2;
}""", (4, 64), lambda: dict(x=data(256), n=256), lambda x, **_: dict(x=2 * x), "blockIdx.x")

mistake("cuda", "block_index_added", HEAD.replace("* blockDim.x ", "") + "    if (i < n) out[i] = 2 * x[i];\n}", (4, 256), vectors(), doubled)
mistake("cuda", "no_thread_index", HEAD.replace(" * blockDim.x + threadIdx.x", "") + "    if (i < n) out[i] = 2 * x[i];\n}", (4, 256), vectors(), doubled)
mistake("cuda", "x_in_the_row", PLANE.replace("threadIdx.y", "threadIdx.x") + "    if (col < width && row < height) out[row * width + col] = 2 * x[row * width + col];\n}", TILES, image(), doubled, "threadIdx.y")
plane("height_for_the_stride", "int at = row * height + col;\n    if (col < width && row < height) out[at] = 2 * x[at];", image(), doubled, "row * width + col")
plane("no_stride", "if (col < width && row < height) out[row + col] = 2 * x[row + col];", image(), doubled)
plane("guard_on_the_rows_alone", "if (row < height && row * width + col < width * height)\n        out[row * width + col] = 2 * x[row * width + col];", image(), doubled, "col >= width")

mistake("cuda", "stride_of_one_block", """
__global__ void k(float* x, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x)
        x[i] += 1;
}""", (4, 64), lambda: dict(x=data(1000), n=1000), lambda x, **_: dict(x=x + 1), "blockDim.x * gridDim.x")

mistake("cuda", "the_whole_loop_in_each_thread", """
__global__ void k(const float* x, float* out, int n) {
    for (int i = 0; i < n; i++)
        out[i] += 2 * x[i];
}""", (2, 32), vectors(200), doubled)

mistake("cuda", "a_plane_of_threads_on_a_line", HEAD + "    if (i < n) out[i] += 2 * x[i];\n}", (4, (16, 16)), vectors(), doubled, "only at x")

line("sum_with_no_atomic", "if (i < n) *out += x[i];", vectors(out=1), lambda x, **_: dict(out=[x.sum()]), "atomicAdd(out, x[i])")
line("sum_through_a_variable", "if (i >= n) return;\n    float old = out[0];\n    out[0] = old + x[i];", vectors(out=1), lambda x, **_: dict(out=[x.sum()]))
line("flag_that_any_thread_may_set", "if (i < n && x[i] > 8) out[0] = 1;", vectors(out=1), lambda **_: dict(out=[1]), "atomicExch")
line("zeroed_by_the_first_thread", "if (i == 0) out[0] = 0;\n    __syncthreads();\n    if (i < n) atomicAdd(out, x[i]);", lambda: dict(x=data(1000), out=data(1), n=1000), lambda x, **_: dict(out=[x.sum()]))


def integers(out, n=200):
    return lambda: dict(x=data(n, dtype="i4"), out=zeros(out, dtype="i4"), n=n)


INTEGERS = HEAD.replace("float", "int")
mistake("cuda", "histogram_with_no_atomic", INTEGERS + "    if (i < n) out[x[i]]++;\n}", (4, 64), integers(10), lambda x, **_: dict(out=np.bincount(x)), "atomicAdd(&out[x[i]], 1)")
mistake("cuda", "maximum_with_no_atomic", INTEGERS + "    if (i < n && x[i] > out[0]) out[0] = x[i];\n}", (4, 64), integers(1), lambda x, **_: dict(out=[x.max()]), "atomicMax")

mistake("cuda", "counter_as_a_ticket", """
__global__ void k(const int* x, int* out, int* count) {
    if (x[threadIdx.x] == 3) {
        int slot = *count;
        *count += 1;
        out[slot] = 3;
    }
}""", (1, 64), lambda: dict(x=data(64, dtype="i4"), out=zeros(64, dtype="i4"), count=zeros(1, dtype="i4")),
        lambda x, **_: dict(out=np.sort(x * (x == 3))[::-1], count=[(x == 3).sum()]))

SUM = """
__global__ void k(const float* x, float* out, int n) {
    __shared__ float s[128];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    s[t] = i < n ? x[i] : 0;
    __syncthreads();
    for (int h = blockDim.x / 2; h > 0; h >>= 1) {
        if (t < h) {
            s[t] += s[t + h];
        }
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = s[0];
}"""
INNER, LOAD = "        __syncthreads();\n", "s[t] = i < n ? x[i] : 0;"


def reduction(name, edits, says=(), languages="cuda", configuration=(4, 128), **named):
    source = SUM
    for old, new in edits.items():
        assert old in source
        source = source.replace(old, new)
    mistake(languages, name, source, configuration, vectors(500, out=4), block_sums(128), says, **named)


reduction("no_barrier_in_the_loop", {INNER: ""}, "after line 9", "cuda hip")
reduction("no_barrier_at_all", {INNER: "", "    __syncthreads();\n": ""})
reduction("no_barrier_in_a_loop_without_braces", {"1) {": "1)", "        }\n" + INNER + "    }\n": "", "h) {\n            ": "h) "}, "braces")
reduction("barrier_inside_the_if", {"        }\n" + INNER: "    " + INNER + "        }\n"}, "from line 9 to after line 10")
reduction("barrier_not_called", {INNER: INNER.replace("()", "")}, "not called")
reduction("last_block_not_padded", {LOAD: "if (i < n) s[t] = x[i];"}, "put `s[t] = 0;`")
reduction("return_before_the_barriers", {LOAD: "if (i >= n) return;\n    s[t] = x[i];"}, "delete the `if` at line 4")
reduction("every_thread_stores_the_sum", {"if (t == 0) ": ""}, "threadIdx.x == 0")
reduction("every_block_stores_in_one_place", {"out[blockIdx.x]": "out[0]"}, "out[blockIdx.x]")

reduction("barrier_for_the_first_warp", {LOAD + "\n    ": LOAD + "\n    if (t < 32) "}, "delete the `if` at line 5")
reduction("all_under_the_guard", {LOAD: "if (i < n) {\n    s[t] = x[i];", "    if (t == 0)": "    }\n    if (t == 0)"}, "keep what is in it")

mistake("cuda", "barrier_under_the_guard", """
__global__ void k(const float* x, float* out, int n) {
    __shared__ float s[64];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        float mine = x[i];
        s[threadIdx.x] = mine;
        __syncthreads();
        out[i] = mine + s[threadIdx.x ^ 1];
    }
    if (i == 255) out[n] = 0;
}""", (4, 64), vectors(250, out=251), lambda x, **_: dict(out=np.r_[(x[::2] + x[1::2]).repeat(2), 0]), "end the `if` at line 4")

mistake("cuda", "a_barrier_in_each_branch", """
__global__ void k(const float* x, float* out) {
    __shared__ float s[64];
    int t = threadIdx.x;
    if (t % 2 == 0) {
        s[t] = x[t];
        __syncthreads();
    } else {
        s[t] = -x[t];
        __syncthreads();
    }
    out[t] = s[63 - t];
}""", (1, 64), lambda: dict(x=data(64), out=zeros(64)), lambda x, **_: dict(out=(x * (-1) ** np.arange(64))[::-1]), "lines 6 and 9")

mistake("cuda", "scan_in_place", """
__global__ void k(const float* x, float* out) {
    __shared__ float s[64];
    int t = threadIdx.x;
    s[t] = x[t];
    __syncthreads();
    for (int d = 1; d < 64; d *= 2) {
        if (t >= d) s[t] += s[t - d];
        __syncthreads();
    }
    out[t] = s[t];
}""", (1, 64), lambda: dict(x=data(64), out=zeros(64)), lambda x, **_: dict(out=x.cumsum()), "all must read before any writes")

mistake("cuda", "neighbours_in_place", """
__global__ void k(float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n - 1) x[i] = x[i + 1] - x[i];
}""", (4, 64), lambda: dict(x=data(256), n=256), lambda x, **_: dict(second=np.r_[np.diff(x), 0]), "second array")

mistake("cuda", "reverse_in_place", """
__global__ void k(float* x, int n) {
    x[threadIdx.x] = x[n - 1 - threadIdx.x];
}""", (1, 64), lambda: dict(x=data(64), n=64), lambda x, **_: dict(x=x[::-1]))

mistake("cuda", "tiles_with_no_second_barrier", """
#define TILE 8
__global__ void k(const float* A, const float* B, float* C, int n) {
    __shared__ float a[TILE][TILE], b[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;
    float sum = 0;
    for (int m = 0; m < n / TILE; ++m) {
        a[ty][tx] = A[row * n + m * TILE + tx];
        b[ty][tx] = B[(m * TILE + ty) * n + col];
        __syncthreads();
        for (int e = 0; e < TILE; ++e)
            sum += a[ty][e] * b[e][tx];
    }
    C[row * n + col] = sum;
}""", ((3, 3), (8, 8)), lambda: dict(A=data(24, 24), B=data(24, 24).T.copy(), C=zeros(24, 24), n=24), lambda A, B, **_: dict(C=A @ B), "after line 12")

mistake("cuda", "shared_scalar_for_each_thread", """
__global__ void k(const float* x, float* out) {
    __shared__ float v;
    v = x[threadIdx.x];
    out[threadIdx.x] = 2 * v;
}""", (1, 64), lambda: dict(x=data(64), out=zeros(64)), doubled, "each needs its own")

BINS = """
__global__ void k(const int* x, int* out, int n) {
    __shared__ int bins[10];
    CLEAR
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&bins[x[i]], 1);
    __syncthreads();
    for (int b = threadIdx.x; b < 10; b += blockDim.x) atomicAdd(&out[b], bins[b]);
}"""
for name, clear, configuration in [
    ("bins_never_cleared", "", (4, 64)),
    ("no_barrier_after_clearing", "if (threadIdx.x < 10) bins[threadIdx.x] = 0;", (4, 64)),
    ("more_bins_than_threads", "bins[threadIdx.x] = 0;\n    __syncthreads();", (25, 8)),
]:
    mistake("cuda", name, BINS.replace("CLEAR", clear), configuration, integers(10), lambda x, **_: dict(out=np.bincount(x)))

line("adds_to_an_empty_array", "if (i < n) out[i] += 2 * x[i];", lambda: dict(x=data(1000), out=nbgpu.empty(1000, np.float32), n=1000), doubled)

mistake("opencl", "local_id_for_global", """
__kernel void k(__global const float* x, __global float* out) {
    int id = get_local_id(0);
    out[id] = 2 * x[id];
}""", (4, 64), lambda: dict(x=data(256), out=zeros(256)), doubled, "get_global_id(0)")

mistake("opencl", "no_barrier_in_the_loop", """
__kernel void k(__global const float* x, __global float* out, __local float* scratch) {
    uint lid = get_local_id(0);
    scratch[lid] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint stride = 1; stride < get_local_size(0); stride <<= 1) {
        if (lid % (2 * stride) == 0)
            scratch[lid] += scratch[lid + stride];
    }
    if (lid == 0) out[get_group_id(0)] = scratch[0];
}""", (4, 64), lambda: dict(x=data(256), out=zeros(4), scratch=nbgpu.local(256)), block_sums(64), "barrier(CLK_LOCAL_MEM_FENCE);")

mistake("numba", "no_block_index", """
@cuda.jit
def k(x, out):
    i = cuda.threadIdx.x
    if i < len(x):
        out[i] = 2 * x[i]
""", (4, 256), lambda: dict(x=data(1000), out=zeros(1000)), doubled, "744")

mistake("numba", "histogram_with_no_atomic", """
@cuda.jit
def k(x, out):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        out[x[i]] += 1
""", (2, 32), lambda: dict(x=data(200, dtype="i4"), out=zeros(10, dtype="i4")), lambda x, **_: dict(out=np.bincount(x)), "cuda.atomic.add(out, x[i], 1)")

PYTHON_SUM = """
import numpy as np
SIZE = 64
@cuda.jit
def k(x, out):
    s = cuda.shared.array(SIZE, np.float32)
    t = cuda.threadIdx.x
    s[t] = x[cuda.grid(1)]
    cuda.syncthreads()
    h = SIZE // 2
    while h > 0:
        if t < h:
            s[t] += s[t + h]
            BARRIER
        h //= 2
    if t == 0:
        out[cuda.blockIdx.x] = s[0]
"""
for name, barrier in ("no_barrier_in_the_loop", "pass"), ("barrier_inside_the_if", "cuda.syncthreads()"):
    mistake("numba", name, PYTHON_SUM.replace("BARRIER", barrier), (4, 64), lambda: dict(x=data(256), out=zeros(4)), block_sums(64))
