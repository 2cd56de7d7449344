"""The same kinds of mistake, as other people write them."""

import numpy as np

import nbgpu
from tests.remedies.table import block_sums, data, doubled, mistake, vectors, zeros

# fmt: off
mistake("cuda", "template_with_a_macro_loop", """
#define FOR_EACH(i, count) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i <= (count); i += blockDim.x * gridDim.x)
template <typename T>
__global__ void k(const T* __restrict__ x, T* __restrict__ out, const int n) {
    FOR_EACH(index, n) {
        out[index] = 2 * x[index];
    }
}""", (2, 64), vectors(), doubled)

mistake("cuda", "colours_with_a_guard_on_one_side", """
__global__ void k(const unsigned char *rgb, unsigned char *gray, int w, int h)
{
    int px = threadIdx.x + blockIdx.x * blockDim.x;
    int py = threadIdx.y + blockIdx.y * blockDim.y;
    if (px >= w)
        return;
    int pixel = py * w + px;
    unsigned char r = rgb[3 * pixel];
    unsigned char g = rgb[3 * pixel + 1];
    unsigned char b = rgb[3 * pixel + 2];
    gray[pixel] = (r + g + b) / 3;
}""", ((2, 2), (16, 16)), lambda: dict(rgb=data(20, 30, 3, dtype="u1"), gray=zeros(20, 30, dtype="u1"), w=30, h=20), lambda rgb, **_: dict(gray=rgb.sum(axis=2) // 3))

mistake("cuda", "blur_with_no_test_for_the_edges", """
#define R 1
__global__ void k(const float* in, float* out, int w, int h) {
    int c = blockIdx.x * blockDim.x + threadIdx.x;
    int r = blockIdx.y * blockDim.y + threadIdx.y;
    if (c < w && r < h) {
        float total = 0;
        for (int dr = -R; dr <= R; dr++) {
            for (int dc = -R; dc <= R; dc++) {
                int rr = r + dr, cc = c + dc;
                total += in[rr * w + cc];
            }
        }
        out[r * w + c] = total;
    }
}""", ((2, 2), (16, 16)), lambda: {"in": data(20, 30), "out": zeros(20, 30), "w": 30, "h": 20},
        lambda **a: dict(out=sum(np.pad(a["in"], 1)[r : r + 20, c : c + 30] for r in range(3) for c in range(3))))

mistake("cuda", "five_points", """
__global__ void k(const float* u, float* v, int N) {
    int i = blockIdx.y * blockDim.y + threadIdx.y;
    int j = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= N || j >= N) return;
    int idx = i * N + j;
    v[idx] = u[idx - 1] + u[idx + 1] + u[idx - N] + u[idx + N];
}""", ((2, 2), (16, 16)), lambda: dict(u=data(20, 20), v=zeros(20, 20), N=20),
        lambda u, **_: dict(v=np.pad(u[1:-1, :-2] + u[1:-1, 2:] + u[:-2, 1:-1] + u[2:, 1:-1], 1)))

mistake("cuda", "rows_through_a_pointer", """
__global__ void k(const float* matrix, float* sums, int rows, int cols) {
    const int row = blockDim.x * blockIdx.x + threadIdx.x;
    const float* line = matrix + row * cols;
    float s = 0.f;
    int c = 0;
    while (c < cols) { s += line[c]; c++; }
    sums[row] = s;
}""", (2, 32), lambda: dict(matrix=data(50, 9), sums=zeros(50), rows=50, cols=9), lambda matrix, **_: dict(sums=matrix.sum(axis=1)))

mistake("cuda", "matrix_in_a_struct", """
struct Matrix { int width; int height; float* elements; };
__global__ void k(Matrix A, float* out) {
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row <= A.height && col < A.width)
        out[row * A.width + col] = 2 * A.elements[row * A.width + col];
}""", ((2, 2), (16, 16)), lambda: dict(A=(30, 20, data(20, 30)), out=zeros(20, 30)), lambda **_: dict(out=2 * data(20, 30)))

mistake("cuda", "four_at_a_time", """
__global__ void k(const float* x, float* out, int n) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    if (t < n) {
        float4 v = reinterpret_cast<const float4*>(x)[t];
        reinterpret_cast<float4*>(out)[t] = make_float4(2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w);
    }
}""", (4, 256), vectors(), doubled)

mistake("cuda", "a_chunk_for_each_thread", """
__global__ void k(const float* x, float* out, int n) {
    const int chunk = 8;
    int start = (blockIdx.x * blockDim.x + threadIdx.x) * chunk;
    for (int j = start; j < start + chunk; ++j)
        out[j] = 2 * x[j];
}""", (2, 64), vectors(1001), doubled)

mistake("cuda", "millions_of_threads", """
__global__ void k(const float* x, float* out, long n) {
    long i = (long)blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = 2 * x[i];
}""", (1172, 256), vectors(300_000), doubled, "if (i < n)")

mistake("cuda", "a_long_inner_loop", """
__global__ void k(const float* A, const float* v, float* out, int m, int n) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r < m) {
        float dot = 0;
        for (int c = 0; c <= n; c++) dot += A[r * n + c] * v[c];
        out[r] = dot;
    }
}""", (1, 32), lambda: dict(A=data(20, 5000), v=data(5000), out=zeros(20), m=20, n=5000), lambda A, v, **_: dict(out=A @ v), "c < n")

mistake("cuda", "tiles_that_overhang", """
constexpr int T = 8;
__global__ void k(const float* A, const float* B, float* C, int N) {
    __shared__ float As[T][T];
    __shared__ float Bs[T][T];
    int bx = blockIdx.x, by = blockIdx.y, tx = threadIdx.x, ty = threadIdx.y;
    int Row = by * T + ty;
    int Col = bx * T + tx;
    float P = 0;
    for (int ph = 0; ph < (N + T - 1) / T; ++ph) {
        As[ty][tx] = A[Row * N + ph * T + tx];
        Bs[ty][tx] = B[(ph * T + ty) * N + Col];
        __syncthreads();
        for (int e = 0; e < T; ++e) P += As[ty][e] * Bs[e][tx];
        __syncthreads();
    }
    C[Row * N + Col] = P;
}""", ((3, 3), (8, 8)), lambda: dict(A=data(20, 20), B=data(20, 20).T.copy(), C=zeros(20, 20), N=20), lambda A, B, **_: dict(C=A @ B), rounds=3)

mistake("cuda", "blocks_larger_than_the_tile", """
#define TILE_DIM 8
__global__ void k(const float* x, float* out, int n) {
    __shared__ float tile[TILE_DIM][TILE_DIM + 1];
    int a = blockIdx.x * TILE_DIM + threadIdx.x, b = blockIdx.y * TILE_DIM + threadIdx.y;
    tile[threadIdx.y][threadIdx.x] = x[b * n + a];
    __syncthreads();
    a = blockIdx.y * TILE_DIM + threadIdx.x, b = blockIdx.x * TILE_DIM + threadIdx.y;
    out[b * n + a] = tile[threadIdx.x][threadIdx.y];
}""", ((2, 2), (16, 16)), lambda: dict(x=data(32, 32), out=zeros(32, 32), n=32), lambda x, **_: dict(out=x.T))

mistake("cuda", "no_room_for_the_halo", """
#define BLOCK 32
#define RADIUS 2
__global__ void k(const float* x, float* out) {
    __shared__ float temp[BLOCK];
    int g = threadIdx.x + blockIdx.x * blockDim.x + RADIUS;
    int l = threadIdx.x + RADIUS;
    temp[l] = x[g];
    if (threadIdx.x < RADIUS) {
        temp[l - RADIUS] = x[g - RADIUS];
        temp[l + BLOCK] = x[g + BLOCK];
    }
    __syncthreads();
    float result = 0;
    for (int o = -RADIUS; o <= RADIUS; o++) result += temp[l + o];
    out[g - RADIUS] = result;
}""", (2, 32), lambda: dict(x=data(68), out=zeros(64)), lambda x, **_: dict(out=np.convolve(x, np.ones(5), "valid")))

mistake("cuda", "dot_product_in_a_while_loop", """
const int threadsPerBlock = 64;
__global__ void k(const float *a, float *c, int N) {
    __shared__ float cache[threadsPerBlock];
    int tid = threadIdx.x + blockIdx.x * blockDim.x;
    int cacheIndex = threadIdx.x;
    float temp = 0;
    while (tid < N) {
        temp += a[tid];
        tid += blockDim.x * gridDim.x;
    }
    cache[cacheIndex] = temp;
    __syncthreads();
    int i = blockDim.x / 2;
    while (i != 0) {
        if (cacheIndex < i)
            cache[cacheIndex] += cache[cacheIndex + i];
        i /= 2;
    }
    if (cacheIndex == 0)
        atomicAdd(c, cache[0]);
}""", (2, 64), lambda: dict(a=data(1000), c=zeros(1), N=1000), lambda a, **_: dict(c=[a.sum()]))

mistake("cuda", "reduction_in_a_device_function", """
template <int SIZE> __device__ float block_sum(float v) {
    __shared__ float buffer[SIZE];
    buffer[threadIdx.x] = v;
    __syncthreads();
    #pragma unroll
    for (unsigned s = SIZE / 2; s >= 1; s /= 2)
    {
        if (threadIdx.x < s) { buffer[threadIdx.x] += buffer[threadIdx.x + s]; }
    }
    return buffer[0];
}
__global__ void k(const float* x, float* out) {
    float total = block_sum<64>(x[blockIdx.x * 64 + threadIdx.x]);
    if (!threadIdx.x) out[blockIdx.x] = total;
}""", (4, 64), lambda: dict(x=data(256), out=zeros(4)), block_sums(64))

mistake("cuda", "reduction_with_cooperative_groups", """
#include <cooperative_groups.h>
namespace cg = cooperative_groups;
__global__ void k(const float* x, float* out) {
    cg::thread_block cta = cg::this_thread_block();
    extern __shared__ float sdata[];
    unsigned int tid = cta.thread_rank();
    sdata[tid] = x[blockIdx.x * blockDim.x + tid];
    cg::sync(cta);
    for (unsigned int s = 1; s < blockDim.x; s *= 2) {
        int index = 2 * s * tid;
        if (index < blockDim.x) {
            sdata[index] += sdata[index + s];
        }
    }
    if (tid == 0) out[blockIdx.x] = sdata[0];
}""", (4, 64, 256), lambda: dict(x=data(256), out=zeros(4)), block_sums(64))

mistake("cuda", "blocks_that_are_no_power_of_two", """
__global__ void k(const float* x, float* out) {
    __shared__ float s[100];
    unsigned t = threadIdx.x;
    s[t] = x[blockIdx.x * blockDim.x + t];
    for (unsigned d = 1; d < blockDim.x; d *= 2) {
        __syncthreads();
        if (t % (2 * d) == 0) s[t] += s[t + d];
    }
    if (t == 0) out[blockIdx.x] = s[0];
}""", (2, 100), lambda: dict(x=data(200), out=zeros(2)), block_sums(100))

mistake("cuda", "first_thread_sums_too_early", """
__global__ void k(const float* x, float* out) {
    __shared__ float products[64];
    products[threadIdx.x] = x[threadIdx.x + blockIdx.x * blockDim.x];
    if (0 == threadIdx.x) {
        __syncthreads();
        float sum = 0;
        for (int i = 0; i < 64; i++) sum += products[i];
        out[blockIdx.x] = sum;
    }
}""", (4, 64), lambda: dict(x=data(256), out=zeros(4)), block_sums(64))

mistake("cuda", "blocks_add_with_no_atomic", """
__global__ void k(const float* x, float* result) {
    __shared__ float s[64];
    s[threadIdx.x] = x[blockIdx.x * 64 + threadIdx.x];
    __syncthreads();
    if (threadIdx.x == 0) {
        float sum = 0;
        for (int i = 0; i < 64; i++) sum += s[i];
        result[0] = result[0] + sum;
    }
}""", (4, 64), lambda: dict(x=data(256), result=zeros(1)), lambda x, **_: dict(result=[x.sum()]))

mistake("cuda", "shared_total_with_no_atomic", """
__global__ void k(const int* x, int* out) {
    __shared__ int total;
    if (threadIdx.x == 0) total = 0;
    __syncthreads();
    total += x[blockIdx.x * 64 + threadIdx.x];
    __syncthreads();
    if (threadIdx.x == 0) out[blockIdx.x] = total;
}""", (4, 64), lambda: dict(x=data(256, dtype="i4"), out=zeros(4, dtype="i4")), block_sums(64))

mistake("cuda", "broadcast_with_no_barrier", """
__global__ void k(const float* x, float* out) {
    __shared__ float first;
    if (threadIdx.x == 0) first = x[0];
    out[threadIdx.x] = x[threadIdx.x] - first;
}""", (1, 64), lambda: dict(x=data(64), out=zeros(64)), lambda x, **_: dict(out=x - x[0]))

mistake("cuda", "barrier_in_a_grid_stride_loop", """
__global__ void k(const float* x, float* out, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        out[i] = 2 * x[i];
        __syncthreads();
    }
    if (threadIdx.x == 63 && blockIdx.x == 0) out[n] = 0;
}""", (1, 64), vectors(100, out=101), lambda x, **_: dict(out=np.r_[2 * x, 0]))

mistake("cuda", "loop_on_a_shared_flag", """
__global__ void k(float* out) {
    __shared__ float s[64];
    float mine = 0;
    do {
        s[threadIdx.x] = ++mine;
        __syncthreads();
    } while (s[0] < 3);
    out[threadIdx.x] = mine;
}""", (1, 64), lambda: dict(out=zeros(64)), lambda **_: dict(out=np.full(64, 3)))

mistake("cuda", "no_block_index_in_a_plane", """
__global__ void k(const float* x, float* out, int N) {
    int tx = threadIdx.x;
    int ty = threadIdx.y;
    if (tx < N && ty < N)
        out[ty * N + tx] = 2 * x[ty * N + tx];
}""", ((3, 3), (8, 8)), lambda: dict(x=data(20, 20), out=zeros(20, 20), N=20), doubled)

mistake("cuda", "local_index_for_the_output", """
__global__ void k(const float* x, float* out) {
    __shared__ float s[64];
    const int lid = threadIdx.x, gid = blockIdx.x * blockDim.x + lid;
    s[lid] = x[gid];
    __syncthreads();
    out[lid] = s[63 - lid];
}""", (4, 64), lambda: dict(x=data(256), out=zeros(256)), lambda x, **_: dict(out=x.reshape(4, 64)[:, ::-1].ravel()))

mistake("cuda", "block_size_written_in", """
__global__ void k(const float* x, float* out, int n) {
    int i = blockIdx.x * 128 + threadIdx.x;
    if (i < n) out[i] = 2 * x[i];
}""", (4, 256), vectors(), doubled)

mistake("cuda", "every_thread_swaps", """
__global__ void k(float* a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        float t = a[i];
        a[i] = a[n - 1 - i];
        a[n - 1 - i] = t;
    }
}""", (4, 64), lambda: dict(a=data(200), n=200), lambda a, **_: dict(a=a[::-1]))

mistake("cuda", "odd_even_sort", """
__global__ void k(int* a, int n) {
    int t = threadIdx.x;
    for (int phase = 0; phase < n; phase++) {
        int i = 2 * t + phase % 2;
        if (i + 1 < n && a[i] > a[i + 1]) {
            int keep = a[i]; a[i] = a[i + 1]; a[i + 1] = keep;
        }
    }
}""", (1, 16), lambda: dict(a=data(32, dtype="i4", top=99), n=32), lambda a, **_: dict(a=np.sort(a)))

mistake("cuda", "shared_array_for_larger_blocks", """
#define THREADS 128
__global__ void k(const float* x, float* out) {
    __shared__ float s[THREADS];
    s[threadIdx.x] = x[blockIdx.x * blockDim.x + threadIdx.x];
    __syncthreads();
    if (threadIdx.x == 0)
        for (int j = 0; j < THREADS; ++j) atomicAdd(out, s[j]);
}""", (4, 64), lambda: dict(x=data(256), out=zeros(1)), lambda x, **_: dict(out=[x.sum()]))

mistake("cuda", "accumulates_in_shared_memory", """
__global__ void k(const float* x, float* out, int n) {
    __shared__ float acc[32];
    for (int i = threadIdx.x; i < n; i += 32)
        acc[threadIdx.x] += x[i];
    out[threadIdx.x] = acc[threadIdx.x];
}""", (1, 32), vectors(128, out=32), lambda x, **_: dict(out=x.reshape(4, 32).sum(axis=0)))

mistake("cuda", "weights_from_minus_one", """
__global__ void k(const float* x, float* out, int n) {
    const float weights[3] = {1, 2, 1};
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i > 0 && i < n - 1)
        for (int d = -1; d <= 1; d++) out[i] += weights[d] * x[i + d];
}""", (2, 64), vectors(100), lambda x, **_: dict(out=np.r_[0, np.convolve(x, [1, 2, 1], "valid"), 0]))

mistake("cuda", "blocks_in_reverse", """
__global__ void k(const float* x, float* out) {
    int from = blockDim.x * blockIdx.x, to = blockDim.x * (gridDim.x - blockIdx.x);
    out[to + blockDim.x - 1 - threadIdx.x] = x[from + threadIdx.x];
}""", (4, 64), lambda: dict(x=data(256), out=zeros(256)), lambda x, **_: dict(out=x[::-1]))

mistake("cuda", "loop_that_steps_over_its_end", """
__global__ void k(const float* x, float* out, int n) {
    for (int i = threadIdx.x; i != n; i += blockDim.x) out[i] = 2 * x[i];
}""", (1, 64), vectors(), doubled)

mistake("numba", "made_by_a_factory", """
import numba
def factory():
    def call(out, a):
        cache = cuda.shared.array(8, numba.float32)
        i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        local_i = cuda.threadIdx.x
        cache[i] = a[i]
        cuda.syncthreads()
        out[i] = cache[local_i ^ 1]
    return call
k = cuda.jit(factory())
""", (2, 8), lambda: dict(out=zeros(16), a=data(16)), lambda a, **_: dict(out=a.reshape(-1, 2)[:, ::-1].ravel()))

mistake("hip", "old_spellings", """
#include <hip/hip_runtime.h>
__global__ void k(const float* x, float* out, unsigned int n) {
    unsigned int id = hipBlockIdx_x * hipBlockDim_x + hipThreadIdx_x;
    if (n >= id) { out[id] = 2 * x[id]; }
}""", (4, 256), vectors(), doubled)

mistake("opencl", "one_dimension_twice", """
__kernel void k(__global const float* x, __global float* out, int w, int h) {
    const int i = get_global_id(0);
    const int j = get_global_id(0);
    if (i < w && j < h) out[j * w + i] = 2 * x[j * w + i];
}""", ((2, 2), (16, 16)), lambda: dict(x=data(20, 30), out=zeros(20, 30), w=30, h=20), doubled)

mistake("opencl", "left_neighbour", """
__kernel void k(__global const float* x, __global float* out) {
    size_t g = get_global_id(0);
    out[g] = x[g] - x[g - 1];
}""", (2, 32), lambda: dict(x=data(64), out=zeros(64)), lambda x, **_: dict(out=np.r_[0, np.diff(x)]))

mistake("opencl", "return_before_a_barrier", """
__kernel void k(__global const float* x, __global float* out, __local float* s, int n) {
    int g = get_global_id(0), l = get_local_id(0);
    if (g >= n) {
        return;
    }
    s[l] = x[g];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[g] = s[l ^ 1];
}""", (2, 32), lambda: dict(x=data(50), out=zeros(50), s=nbgpu.local(128), n=50), lambda x, **_: dict(out=x.reshape(-1, 2)[:, ::-1].ravel()))

mistake("numba", "matrix_product_with_no_guard", """
@cuda.jit
def k(A, B, C):
    i, j = cuda.grid(2)
    tmp = 0.0
    for p in range(A.shape[1]):
        tmp += A[i, p] * B[p, j]
    C[i, j] = tmp
""", ((2, 2), (16, 16)), lambda: dict(A=data(20, 7), B=data(7, 30), C=zeros(20, 30)), lambda A, B, **_: dict(C=A @ B))

mistake("numba", "through_a_device_function", """
@cuda.jit(device=True)
def step(values, at):
    return values[at + 1] - values[at]

@cuda.jit
def k(x, out):
    tx = cuda.threadIdx.x
    bw = cuda.blockDim.x
    pos = tx + cuda.blockIdx.x * bw
    n = len(x)
    if pos < n:
        out[pos] = step(x, pos)
""", (2, 64), lambda: dict(x=data(100), out=zeros(100)), lambda x, **_: dict(out=np.r_[np.diff(x), 0]))

mistake("numba", "chained_guard_with_equals", """
@cuda.jit
def k(x, out):
    r, c = cuda.grid(2)
    rows, cols = x.shape
    if 0 <= r <= rows and 0 <= c < cols:
        out[r][c] = 2 * x[r][c]
""", ((2, 2), (16, 16)), lambda: dict(x=data(20, 30), out=zeros(20, 30)), doubled)

mistake("numba", "tiles_with_no_barriers", """
from numba import float32
TPB = 8
@cuda.jit
def k(A, B, C):
    sA = cuda.shared.array(shape=(TPB, TPB), dtype=float32)
    sB = cuda.shared.array(shape=(TPB, TPB), dtype=float32)
    x, y = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    tmp = 0.0
    for i in range(cuda.gridDim.x):
        sA[tx, ty] = A[x, ty + i * TPB]
        sB[tx, ty] = B[tx + i * TPB, y]
        for j in range(TPB):
            tmp += sA[tx, j] * sB[j, ty]
    C[x, y] = tmp
""", ((2, 2), (8, 8)), lambda: dict(A=data(16, 16), B=data(16, 16).T.copy(), C=zeros(16, 16)), lambda A, B, **_: dict(C=A @ B))

mistake("numba", "barrier_under_the_guard", """
import numba
@cuda.jit
def k(a, out, size):
    shared = cuda.shared.array(8, numba.float32)
    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    local_i = cuda.threadIdx.x
    if i < size:
        shared[local_i] = a[i]
        cuda.syncthreads()
    if i < size:
        out[i] = shared[local_i ^ 1]
    else:
        out[i] = 0
""", (2, 8), lambda: dict(a=data(12), out=zeros(16), size=12), lambda a, **_: dict(out=np.r_[a.reshape(-1, 2)[:, ::-1].ravel(), np.zeros(4)]))
