"""Kernels whose variants differ in one thing that decides their speed. Each comes in a small size and a large one."""

import numpy as np

from tests.hardware.card import Job, Tiled

f32, f64, i32 = np.float32, np.float64, np.int32
_NOISE = np.random.default_rng(0).random(1 << 16)
FAMILIES = {}
"""From whether it is to be large, each gives a name, macros, a configuration and arguments for each variant."""


def noise(size, dtype=f32):
    return Tiled(_NOISE.astype(dtype), size)


def family(source):
    def add(variants):
        FAMILIES[variants.__name__] = source, variants

    return add


def jobs(is_large, names=FAMILIES):
    for name in names:
        source, variants = FAMILIES[name]
        for title, macros, configuration, args in variants(is_large):
            text = "".join(f"#define {key} {value}\n" for key, value in macros.items()) + source
            yield Job(f"{name}: {title}", text, configuration, args)


# fmt: off
@family("""__global__ void k(const float* x, float* y, int from, int to, int offset) {
    long i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i * to] = x[i * from + offset];
}""")
def strides(is_large):
    n = 1 << (24 if is_large else 12)
    for steps in [(1, 1, 0), (1, 1, 1), (0, 1, 0), *((s, 1, 0) for s in (2, 4, 8, 16, 32)), *((1, s, 0) for s in (2, 4, 8, 16, 32))]:
        yield "read {}, write {}, offset {}".format(*steps), {}, (n // 256, 256), [noise(n * steps[0] + 1), noise(n * steps[1]), *steps]


@family("""__global__ void k(const T* x, T* y, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] = x[i];
}""")
def copy(is_large):
    words = 1 << (26 if is_large else 14)
    for name, size in {"char": 1, "short": 2, "float": 4, "float2": 8, "float4": 16}.items():
        dtype = np.dtype(f"i{size}" if size < 4 else f32)
        x, y = (Tiled(_NOISE.astype(f32).view(dtype), 4 * words // dtype.itemsize) for _ in range(2))
        yield name, dict(T=name), (words // size // 64, 256), [x, y, words * 4 // size]
    for block in (32, 64, 128, 512, 1024):
        yield f"blocks of {block}", dict(T="float"), (words // block, block), [noise(words), noise(words), words]
    for blocks in (1, 8, 66, 132, 133, 264, 528, 1056, 1057, 2112) if is_large else ():
        yield f"{blocks} blocks", dict(T="float"), (blocks, 256), [noise(1 << 24), noise(1 << 24), 1 << 24]
    for power in range(8, 25, 2) if is_large else ():
        yield f"{4 << power} bytes", dict(T="float"), (1 << power - 8, 256), [noise(1 << power), noise(1 << power), 1 << power]


@family("""__global__ void k(const float* a, float* b, int n) {
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
#ifdef PAD
    __shared__ float tile[32][32 + PAD];
    for (int j = 0; j < 32; j += 8) tile[threadIdx.y + j][threadIdx.x] = a[(y + j) * n + x];
    __syncthreads();
    x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8) b[(y + j) * n + x] = tile[threadIdx.x][threadIdx.y + j];
#else
    for (int j = 0; j < 32; j += 8) b[x * n + y + j] = a[(y + j) * n + x];
#endif
}""")
def transpose(is_large):
    n = 8192 if is_large else 128
    for title, macros in {"plain": {}, "tiled": dict(PAD=0), "padded by 1": dict(PAD=1), "padded by 4": dict(PAD=4)}.items():
        yield title, macros, ((n // 32, n // 32), (32, 8)), [noise(n * n), noise(n * n), n]


@family("""__global__ void k(const float* a, const float* b, float* c, int n) {
    int row = blockIdx.DOWN * blockDim.DOWN + threadIdx.DOWN, column = blockIdx.ACROSS * blockDim.ACROSS + threadIdx.ACROSS;
    float sum = 0;
    for (int i = 0; i < n; ++i) sum += a[row * n + i] * b[i * n + column];
    c[row * n + column] = sum;
}""")
def matmul(is_large):
    n = 2048 if is_large else 64
    for title, macros in {"rows": dict(DOWN="y", ACROSS="x"), "columns": dict(DOWN="x", ACROSS="y")}.items():
        for x, y in ((8, 8), (16, 16), (32, 8), (32, 32)):
            yield f"along {title}, {x} by {y}", macros, ((n // x, n // y), (x, y)), [noise(n * n), noise(n * n), noise(n * n), n]


@family("""__global__ void k(const float* a, const float* b, float* c, int n) {
    constexpr int SIDE = THREADS * EACH;
    __shared__ float left[SIDE][DEPTH], right[DEPTH][SIDE];
    int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * SIDE, side = blockIdx.x * SIDE;
    float sums[EACH][EACH] = {};
    for (int start = 0; start < n; start += DEPTH) {
        for (int i = y * THREADS + x; i < SIDE * DEPTH; i += THREADS * THREADS) {
            left[i / DEPTH][i % DEPTH] = a[(top + i / DEPTH) * n + start + i % DEPTH];
            right[i / SIDE][i % SIDE] = b[(start + i / SIDE) * n + side + i % SIDE];
        }
        __syncthreads();
        for (int d = 0; d < DEPTH; ++d)
            for (int i = 0; i < EACH; ++i)
                for (int j = 0; j < EACH; ++j) sums[i][j] += left[i * THREADS + y][d] * right[d][j * THREADS + x];
        __syncthreads();
    }
    for (int i = 0; i < EACH; ++i)
        for (int j = 0; j < EACH; ++j) c[(top + i * THREADS + y) * n + side + j * THREADS + x] = sums[i][j];
}""")
def tiled_matmul(is_large):
    n = 4096 if is_large else 128
    for threads, each in ((8, 1), (8, 2), (8, 4), (8, 8), (16, 1), (16, 2), (16, 4), (16, 8), (32, 1), (32, 2), (32, 4)):
        for depth in (8, 16, 32):
            macros, blocks = dict(THREADS=threads, EACH=each, DEPTH=depth), n // threads // each
            yield f"{threads} threads of {each}, {depth} deep", macros, ((blocks, blocks), (threads, threads)), [noise(n * n), noise(n * n), noise(n * n), n]


@family("""#include <mma.h>
using namespace nvcuda::wmma;
__global__ void k(const half* a, const half* b, float* c, int n) {
    int top = (blockIdx.y * 2 + threadIdx.x / 64) * 16 * EACH, side = (blockIdx.x * 2 + threadIdx.x / 32 % 2) * 16 * EACH;
    fragment<matrix_a, 16, 16, 16, half, row_major> left[EACH];
    fragment<matrix_b, 16, 16, 16, half, col_major> right[EACH];
    fragment<accumulator, 16, 16, 16, float> sums[EACH * EACH];
    for (auto& sum : sums) fill_fragment(sum, 0);
    for (int start = 0; start < n; start += 16) {
        for (int i = 0; i < EACH; ++i) load_matrix_sync(left[i], a + (top + 16 * i) * n + start, n), load_matrix_sync(right[i], b + (side + 16 * i) * n + start, n);
        for (int i = 0; i < EACH * EACH; ++i) mma_sync(sums[i], left[i / EACH], right[i % EACH], sums[i]);
    }
    for (int i = 0; i < EACH * EACH; ++i) store_matrix_sync(c + (top + i / EACH * 16) * n + side + i % EACH * 16, sums[i], n, mem_row_major);
}""")
def tensor_matmul(is_large):
    n = 4096 if is_large else 128
    for each in (1, 2, 4):
        yield f"{each} by {each} tiles", dict(EACH=each), ((n // 32 // each,) * 2, 128), [noise(n * n, np.float16), noise(n * n, np.float16), noise(n * n), n]


@family("""__global__ void k(const float* x, float* total) {
    __shared__ float s[256];
    int t = threadIdx.x;
    float v = x[blockIdx.x * 256 + t];
#if WAY == 0
    atomicAdd(total, v);
#elif WAY == 4
    for (int step = 16; step; step /= 2) v += __shfl_down_sync(0xffffffff, v, step);
    if (t % 32 == 0) s[t / 32] = v;
    __syncthreads();
    if (t == 0) { for (int i = 1; i < 8; ++i) v += s[i]; total[blockIdx.x] = v; }
#else
    s[t] = v;
    for (int step = 1; step < blockDim.x; step *= 2) {
        __syncthreads();
        if (WAY == 1 && t % (2 * step) == 0) s[t] += s[t + step];
        if (WAY == 2 && 2 * step * t < 256) s[2 * step * t] += s[2 * step * t + step];
        if (WAY == 3 && t < 128 / step) s[t] += s[t + 128 / step];
    }
    if (t == 0) total[blockIdx.x] = s[0];
#endif
}""")
def reduction(is_large):
    n = 1 << (24 if is_large else 12)
    for way, title in enumerate(("atomics", "interleaved", "strided", "sequential", "shuffles")):
        yield title, dict(WAY=way), (n // 256, 256), [noise(n), noise(n // 256)]


@family("""__global__ void k(const int* x, int* counts, int n, int bins) {
    __shared__ int own[4096];
    for (int i = threadIdx.x; SHARED && i < bins; i += blockDim.x) own[i] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) atomicAdd((SHARED ? own : counts) + (x[i] & (bins - 1)), 1);
    __syncthreads();
    for (int i = threadIdx.x; SHARED && i < bins; i += blockDim.x) atomicAdd(counts + i, own[i]);
}""")
def histogram(is_large):
    n, keys = 1 << (24 if is_large else 13), (_NOISE * 4096).astype(i32)
    for shared, place in enumerate(("global", "shared")):
        for bins in (1, 4, 32, 256, 4096):
            yield f"{bins} bins in {place} memory", dict(SHARED=shared), (min(n // 2048, 1056), 256), [Tiled(keys, n), Tiled(keys, bins), n, bins]


@family("""__global__ void k(T* out, int stride, int rounds) {
    __shared__ T s[2048];
    for (int i = threadIdx.x; i < 2048; i += blockDim.x) s[i] = T{float(i)};
    __syncthreads();
    T sum = {};
    for (int i = 0; i < rounds; ++i) { T v = s[(threadIdx.x * stride + i) % 2048]; ADD; }
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}""")
def banks(is_large):
    blocks, rounds = (2112, 1024) if is_large else (2, 16)
    sums = {"float": "sum += v", "float2": "sum.x += v.x, sum.y += v.y", "float4": "sum.x += v.x * v.z, sum.y += v.y * v.w"}
    for name, add in sums.items():
        for stride in (0, 1, 2, 3, 4, 8, 16, 32):
            yield f"{name}, stride {stride}", dict(T=name, ADD=add), (blocks, 256), [noise(blocks * 1024), stride, rounds]


@family("""__global__ void k(T* x, T a, int rounds) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    T chains[CHAINS], sum = 0;
    for (int j = 0; j < CHAINS; ++j) chains[j] = x[at] + j;
    for (int i = 0; i < rounds; ++i) for (T& v : chains) v = STEP;
    for (T v : chains) sum += v;
    x[at] = sum;
}""")
def arithmetic(is_large):
    blocks, rounds = (2112, 2048) if is_large else (2, 16)
    steps = {"float": ("v * a + a", "v + a", "a / (v + a)", "sqrtf(v + a)", "__sinf(v)", "sinf(v)", "expf(-v)"), "double": ("v * a + a", "a / (v + a)", "sin(v)")}
    for name, dtype in (("float", f32), ("double", f64)):
        for step in steps[name]:
            yield f"{name} {step}", dict(T=name, STEP=step, CHAINS=4), (blocks, 256), [noise(blocks * 256, dtype), dtype(0.5), rounds]
    for chains in (1, 2, 4, 8):
        for warps in (1, 4, 16) if is_large else (1,):
            macros = dict(T="float", STEP="v * a + a", CHAINS=chains)
            yield f"{chains} chains in {warps} warps", macros, (1, 32 * warps), [noise(512), f32(0.5), rounds * 32]


@family("""__global__ void k(float* x, int width, int rounds) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    float v = x[at];
    if (threadIdx.x / width % 2) for (int i = 0; i < rounds; ++i) v = v * v * 0.5f + 0.25f;
    else for (int i = 0; i < rounds; ++i) v = (v + 0.5f) * 0.25f;
    x[at] = v;
}""")
def divergence(is_large):
    blocks, rounds = (2112, 4096) if is_large else (2, 16)
    for width in (1, 16, 32, 128):
        yield f"runs of {width}", {}, (blocks, 256), [noise(blocks * 256), width, rounds]


@family("""__global__ void k(const int* jumps, int* out, int mask, int rounds) {
    int at = 0;
    for (int i = 0; i < rounds; ++i) at = (at + jumps[at]) & mask;
    *out = at;
}""")
def latency(is_large):
    for power in (12, 15, 18, 21, 23, 24, 26) if is_large else (12,):
        jumps = Tiled(np.full(1024, 32 * 33, i32), 1 << power)
        yield f"within {4 << power} bytes", {}, (1, 1), [jumps, noise(1, i32), (1 << power) - 1, max(1 << power - 5, 1 << 14) if power < 24 and is_large else 1 << 14]


@family("""__global__ void k(const float* x, float* y, int n) {
    int left = blockIdx.x * WIDE, top = blockIdx.y * HIGH, pitch = n + 2 * R;
    float sum = 0;
#if SHARED
    __shared__ float tile[HIGH + 2 * R][WIDE + 2 * R];
    for (int j = threadIdx.y; j < HIGH + 2 * R; j += HIGH)
        for (int i = threadIdx.x; i < WIDE + 2 * R; i += WIDE) tile[j][i] = x[(top + j) * pitch + left + i];
    __syncthreads();
#define AT(j, i) tile[j][i]
#else
#define AT(j, i) x[(top + j) * pitch + left + i]
#endif
    for (int j = 0; j <= 2 * R; ++j)
        for (int i = 0; i <= 2 * R; ++i) sum += AT(threadIdx.y + j, threadIdx.x + i) * (1.5f + i - 2 * j);
    y[(top + threadIdx.y) * n + left + threadIdx.x] = sum;
}""")
def stencil(is_large):
    n = 4096 if is_large else 128
    for radius in (1, 4):
        for shared, place in enumerate(("global", "shared")):
            for wide, high in ((4, 16), (16, 16), (32, 8), (128, 2)):
                macros = dict(R=radius, SHARED=shared, WIDE=wide, HIGH=high)
                yield f"radius {radius} in {place} memory, {wide} by {high}", macros, ((n // wide, n // high), (wide, high)), [noise((n + 2 * radius) ** 2), noise(n * n), n]
# fmt: on
