import numpy as np

import nbgpu
from tests.remedies.table import block_sums, data, doubled, image, mistake, vectors, zeros

# fmt: off
HEAD = "__global__ void k(const float* x, float* out, int n) {\n    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
PLANE = """__global__ void k(const float* x, float* out, int width, int height) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
"""
TILES = (4, 2), (16, 16)


def line(name, body, *rest, languages="cuda", **named):
    mistake(languages, name, f"{HEAD}    {body}\n}}", (4, 256), *rest, **named)


def plane(name, body, *rest, **named):
    mistake("cuda", name, f"{PLANE}    {body}\n}}", TILES, *rest, **named)


def reverse(x, **_):
    return dict(out=x[::-1])


line("no_guard", "out[i] = 2 * x[i];", vectors(), doubled, "1024 threads; guard the read with `if (i < n)`", languages="cuda hip")
line("no_guard_over_several_lines", "float v = x[i];\n    v *= 2;\n    out[i] = v;", vectors(), doubled, "`if (i >= n) return;`")
line("short_input", "if (i < n) out[i] = 2 * x[i];", vectors(x=900), doubled, ("`n` is 1000", "`x` has 900 elements"))
line("length_in_bytes", "if (i < n) out[i] = 2 * x[i];", lambda: dict(x=data(250), out=zeros(250), n=1000), doubled, "pass 250 as `n`")
line("guard_with_equals", "if (i <= n) out[i] = 2 * x[i];", vectors(), doubled, "`i <= n` to `i < n`")
line("return_without_equals", "if (i > n) return;\n    out[i] = 2 * x[i];", vectors(), doubled, "`i > n` to `i >= n`")
line("mirror_with_no_guard", "out[i] = x[n - 1 - i];", vectors(), reverse, "`if (i < n)`")
line("mirror_off_by_one", "if (i < n) out[i] = x[n - i];", vectors(), reverse, "`n - 1 - i`")
line("mirror_off_by_one_with_no_guard", "int j = n - i;\n    out[j] = x[i];", vectors(), reverse, rounds=2)
line("guard_on_the_thread", "if (threadIdx.x < n) out[i] = 2 * x[i];", vectors(), doubled, "`threadIdx.x < n` to `i < n`")
line("semicolon_after_if", "if (i < n);\n    out[i] = 2 * x[i];", vectors(), doubled, "guards nothing")
line("if_without_braces", "if (i < n)\n        out[i] = x[i];\n        out[i] *= 2;", vectors(), doubled, "no braces")
line("right_neighbour", "if (i < n) out[i] = x[i + 1] - x[i];", vectors(), lambda x, **_: dict(out=np.r_[np.diff(x), 0]), "i < n - 1")
line("both_neighbours", "if (i < n) {\n        out[i] = x[i - 1] + x[i + 1];\n    }", vectors(), lambda x, **_: dict(out=np.r_[0, x[2:] + x[:-2], 0]), "i > 0 && i < n - 1")
line("window", "if (i >= n) return;\n    float sum = 0;\n    for (int d = -2; d <= 2; ++d)\n        sum += x[i + d];\n    out[i] = sum;", vectors(),
     lambda x, **_: dict(out=np.convolve(x, np.ones(5), "same")), "i + d >= 0 && i + d < n")
line("mirror_of_a_short_input", "if (i < n) out[i] = x[n - 1 - i];", vectors(x=900), reverse, "`n` is 1000")
line("return_the_wrong_way_round", "if (i < n) return;\n    out[i] = 2 * x[i];", vectors(), doubled, "`i >= n`")
line("counted_from_one", "i += 1;\n    if (i <= n) out[i] = 2 * x[i];", vectors(), doubled, "counts from 1")
line("clamp_to_the_length", "if (i < n) out[i] = x[min(i + 1, n)];", vectors(), lambda x, **_: dict(out=np.r_[x[1:], x[-1]]))
line("remainder_below_zero", "if (i < n) out[i] = x[(i - 1) % n];", vectors(), lambda x, **_: dict(out=np.roll(x, 1)))
line("no_guard_around_a_switch", "switch (i % 2) {\n    case 0: out[i] = x[i]; break;\n    default: out[i] = -x[i];\n    }", vectors(), lambda x, **_: dict(out=x * (-1) ** np.arange(1000)), "i >= n")
line("pairs", "if (i < n) out[i] = x[2 * i] + x[2 * i + 1];", vectors(), lambda x, **_: dict(out=np.r_[x[::2] + x[1::2], np.zeros(500)]))

mistake("cuda", "unsigned_test_for_the_edge", """
__global__ void k(const float* x, float* out, unsigned n) {
    unsigned id = threadIdx.x + blockDim.x * blockIdx.x;
    if (id < n && id - 1 >= 0) out[id] = x[id - 1];
}""", (4, 256), vectors(), lambda x, **_: dict(out=np.r_[0, x[:-1]]), "`id - 1 >= 0` to `id > 0`")

mistake("cuda", "grid_stride_with_equals", """
__global__ void k(const float* x, float* out, size_t n) {
    const size_t step = blockDim.x * gridDim.x;
    for (size_t j = blockIdx.x * blockDim.x + threadIdx.x; j <= n; j += step)
        out[j] = 2 * x[j];
}""", (2, 64), vectors(), doubled, "`j < n`")

mistake("cuda", "loop_from_one", """
__global__ void k(const float* x, float* out, int n) {
    float total = 0;
    for (int j = 1; j <= n; j++) total += x[j];
    *out = total;
}""", (1, 1), vectors(100, out=1), lambda x, **_: dict(out=[x.sum()]), "start at 0")

mistake("cuda", "loop_down_from_the_length", """
__global__ void k(const float* x, float* out, int n) {
    float total = 0;
    for (int j = n; j >= 0; --j) total += x[j];
    *out = total;
}""", (1, 1), vectors(100, out=1), lambda x, **_: dict(out=[x.sum()]))

mistake("cuda", "grid_size_for_block_size", """
__global__ void k(const float* x, float* out) {
    int i = blockIdx.x * gridDim.x + threadIdx.x;
    out[i] = 2 * x[i];
}""", (32, 8), lambda: dict(x=data(256), out=zeros(256)), doubled, "blockIdx.x * blockDim.x + threadIdx.x")

mistake("cuda", "two_elements_under_one_guard", """
__global__ void k(const float* x, float* out, int n) {
    int i = blockIdx.x * blockDim.x * 2 + threadIdx.x;
    if (i < n) {
        out[i] = 2 * x[i];
        out[i + blockDim.x] = 2 * x[i + blockDim.x];
    }
}""", (2, 256), vectors(), doubled, "if (i + blockDim.x < n)")

mistake("cuda", "in_a_device_function", """
__device__ float twice(const float* values, int at) { return 2 * values[at]; }
__device__ int me() { return blockIdx.x * blockDim.x + threadIdx.x; }
__global__ void k(const float* x, float* out, int n) {
    int gid = me();
    out[gid] = twice(x, gid);
}""", (4, 256), vectors(), doubled, "gid >= n")

mistake("cuda", "one_result_for_all_blocks", """
__global__ void k(const float* x, float* out) {
    if (threadIdx.x == 0) out[blockIdx.x] = x[blockIdx.x * blockDim.x];
}""", (4, 8), lambda: dict(x=data(32), out=zeros(1)), lambda x, **_: dict(out=x[::8]), "each of the 4 blocks")

mistake("cuda", "value_outside_the_bins", """
__global__ void k(const int* x, int* out, int bins) {
    int value = x[threadIdx.x];
    atomicAdd(&out[value], 1);
}""", (1, 64), lambda: dict(x=data(64, dtype="i4"), out=zeros(8, dtype="i4"), bins=8),
        lambda x, **_: dict(out=np.bincount(x)[:8]), "the values in `x`")

plane("no_guard_in_a_plane", "out[row * width + col] = 2 * x[row * width + col];", image(), doubled, "row < height && col < width")
plane("either_for_both", "if (col < width || row < height) out[row * width + col] = 2 * x[row * width + col];", image(), doubled, "&&")
plane("limits_swapped", "if (col < height && row < width) out[row * width + col] = 2 * x[row * width + col];", image(), doubled, "swapped")
plane("row_and_column_swapped", "int at = col * width + row;\n    if (col < width && row < height) out[at] = 2 * x[at];", image(), doubled, "swapped in the kernel")
plane("transpose_with_the_old_stride", "if (col < width && row < height)\n        out[col * width + row] = x[row * width + col];", image(out=(50, 20)), lambda x, **_: dict(out=x.T), "col * height + row")
mistake("cuda", "launch_with_y_first_and_no_guard", f"{PLANE}    out[row * width + col] = 2 * x[row * width + col];\n}}", ((2, 4), (16, 16)), image(), doubled, "swapped in the launch")
mistake("cuda", "launch_with_y_first", f"{PLANE}    out[row * width + col] = 2 * x[row * width + col];\n}}", ((2, 3), (3, 4)), image(6, 12), doubled, "[(3, 2), (4, 3)]")

mistake("cuda", "matrix_product_through_a_macro", """
#define AT(r, c, columns) ((r) * (columns) + (c))
__global__ void k(const float* A, const float* B, float* C, int M, int N, int K) {
    const int r = blockIdx.y * blockDim.y + threadIdx.y, c = blockIdx.x * blockDim.x + threadIdx.x;
    float acc = 0.0f;
    for (int p = 0; p < K; ++p)
        acc += A[AT(r, p, K)] * B[AT(p, c, N)];
    C[AT(r, c, N)] = acc;
}""", ((2, 2), (16, 16)), lambda: dict(A=data(20, 7), B=data(7, 30), C=zeros(20, 30), M=20, N=30, K=7), lambda A, B, **_: dict(C=A @ B), "r >= M || c >= N")

mistake("cuda", "no_guard_in_a_volume", """
__global__ void k(const float* x, float* out, int nx, int ny, int nz) {
    int a = blockIdx.x * blockDim.x + threadIdx.x;
    int b = blockIdx.y * blockDim.y + threadIdx.y;
    int c = blockIdx.z * blockDim.z + threadIdx.z;
    int cell = (c * ny + b) * nx + a;
    out[cell] = 2 * x[cell];
}""", ((2, 2, 2), (4, 4, 4)), lambda: dict(x=data(5, 6, 7), out=zeros(5, 6, 7), nx=7, ny=6, nz=5), doubled, "c < nz && b < ny && a < nx")

TURN = """
__global__ void k(const float* x, float* out) {
    DECLARATION;
    int t = threadIdx.x, g = blockIdx.x * blockDim.x + t;
    s[INDEX] = x[g];
    __syncthreads();
    out[g] = s[blockDim.x - 1 - t];
}"""


def turn(name, declaration, index, configuration, says):
    source = TURN.replace("DECLARATION", declaration).replace("INDEX", index)
    mistake("cuda", name, source, configuration, lambda: dict(x=data(256), out=zeros(256)), lambda x, **_: dict(out=x.reshape(4, 64)[:, ::-1].ravel()), says)


turn("global_index_in_shared_memory", "__shared__ float s[64]", "g", (4, 64), "`s[g]` to `s[t]`")
turn("shared_array_smaller_than_the_block", "__shared__ float s[32]", "t", (4, 64), "s[64]")
turn("no_dynamic_size", "extern __shared__ float s[]", "t", (4, 64), "[grid, block, 256]")
turn("dynamic_size_in_elements", "extern __shared__ float s[]", "t", (4, 64, 64), "[grid, block, 256]")

SUM = """
__global__ void k(const float* x, float* out, int n) {
    __shared__ float part[128];
    int tid = threadIdx.x, i = blockIdx.x * blockDim.x + tid;
    part[tid] = LOAD;
    __syncthreads();
    for (int step = FIRST; step > 0; step /= 2) {
        if (tid < step) part[tid] += part[tid + step];
        __syncthreads();
    }
    if (tid == 0) out[blockIdx.x] = part[0];
}"""
mistake("cuda", "load_past_the_end_before_a_barrier", SUM.replace("LOAD", "x[i]").replace("FIRST", "blockDim.x / 2"), (4, 128), vectors(500, out=4), block_sums(128), "i < n ? x[i] : 0")
mistake("cuda", "reduction_from_the_whole_block", SUM.replace("LOAD", "x[i]").replace("FIRST", "blockDim.x"), (4, 128), vectors(512, out=4), block_sums(128), "blockDim.x / 2")

mistake("opencl", "no_guard", """
__kernel void k(__global const float* x, __global float* out, const int n) {
    const size_t gid = get_global_id(0);
    out[gid] = 2 * x[gid];
}""", (4, 256), vectors(), doubled, "if (gid < n)")

mistake("opencl", "local_size_in_elements", """
kernel void k(global const float* x, global float* out, local float* s) {
    s[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = s[63 - get_local_id(0)];
}""", (1, 64), lambda: dict(x=data(64), out=zeros(64), s=nbgpu.local(64)), reverse, "nbgpu.local(256)")

mistake("numba", "no_guard", """
@cuda.jit
def k(x, out):
    i = cuda.grid(1)
    out[i] = 2 * x[i]
""", (4, 256), lambda: dict(x=data(1000), out=zeros(1000)), doubled, "if i < x.shape[0]:")

mistake("numba", "short_input", """
@cuda.jit
def k(x, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = 2 * x[i]
""", (4, 256), lambda: dict(x=data(900), out=zeros(1000)), doubled, "`out.size` is 1000")

mistake("numba", "range_one_too_long", """
@cuda.jit
def k(x, out):
    row = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    if row >= x.shape[0]:
        return
    for j in range(x.shape[1] + 1):
        out[row] += x[row, j]
""", (1, 32), lambda: dict(x=data(20, 9), out=zeros(20)), lambda x, **_: dict(out=x.sum(axis=1)))

mistake("numba", "axes_swapped", """
@cuda.jit
def k(x, out):
    c, r = cuda.grid(2)
    if r < x.shape[0] and c < x.shape[1]:
        out[c, r] = 2 * x[c, r]
""", TILES, lambda: dict(x=data(20, 50), out=zeros(20, 50)), doubled, "swapped")
