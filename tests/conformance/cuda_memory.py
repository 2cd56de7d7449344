"""Shared, constant and per-thread memory, atomics and vectors."""

import numpy as np

from tests.conformance.table import Run, case, f32, f64, i32, u8, u16, u32, u64


@case(
    "cuda hip",
    """
#define TILE 16
__global__ void k(const float* a, const float* b, float* c, int n) {
    __shared__ float as[TILE][TILE], bs[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * TILE + ty, column = blockIdx.x * TILE + tx;
    float sum = 0;
    for (int t = 0; t < n; t += TILE) {
        as[ty][tx] = row < n && t + tx < n ? a[row * n + t + tx] : 0;
        bs[ty][tx] = column < n && t + ty < n ? b[(t + ty) * n + column] : 0;
        __syncthreads();
#pragma unroll
        for (int i = 0; i < TILE; ++i) sum += as[ty][i] * bs[i][tx];
        __syncthreads();
    }
    if (row < n && column < n) c[row * n + column] = sum;
}""",
)
def tiled_matmul(rng, warp):
    a, b = rng.random((2, 50, 50), f32)
    return Run(((4, 4), (16, 16)), dict(a=a, b=b, c=np.zeros_like(a), n=i32(50)), dict(c=a @ b), rtol=1e-5)


@case(
    "cuda hip",
    """
template <class T> struct Shared { __device__ operator T*() { extern __shared__ int raw[]; return (T*)raw; } };
__global__ void k(double* x) {
    extern __shared__ __align__(16) unsigned char bytes[];
    __shared__ int last;
    double* values = Shared<double>();
    short* order = (short*)(bytes + blockDim.x * sizeof(double));
    int i = threadIdx.x;
    if (i == 0) last = blockDim.x - 1;
    values[i] = x[blockIdx.x * blockDim.x + i];
    __syncthreads();
    order[last - i] = i;
    __syncthreads();
    x[blockIdx.x * blockDim.x + i] = values[order[i]];
}""",
)
def dynamic_shared(rng, warp):
    x = rng.random((5, 100))
    return Run((5, 100, 1000), dict(x=x), dict(x=x[:, ::-1].copy()))


@case(
    "cuda hip",
    """
__global__ void k(int* x) {
    __shared__ int ping[128], pong[128];
    int* buffers[2] = {ping, pong};
    int i = threadIdx.x, from = 0;
    ping[i] = x[i];
    for (int step = 1; step < 128; step *= 2, from ^= 1) {
        __syncthreads();
        buffers[from ^ 1][i] = buffers[from][i] + (i >= step ? buffers[from][i - step] : 0);
    }
    x[i] = buffers[from][i];
}""",
)
def scan_through_a_table_of_pointers(rng, warp):
    x = rng.integers(0, 99, 128, i32)
    return Run((1, 128), dict(x=x), dict(x=np.cumsum(x)))


@case(
    "cuda hip",
    """
__constant__ float weights[5];
__constant__ int offsets[5] = {-2, -1, 0, 1, 2};
__device__ float bias = 0.5f;
__device__ float* bias_pointer = &bias;
static __constant__ float scale;
constexpr int RADIUS = 2;
__global__ void k(const float* x, float* out) {
    float sum = *bias_pointer;
    for (int j = 0; j < 5; ++j) sum += weights[j] * x[threadIdx.x + RADIUS + offsets[j]];
    out[threadIdx.x] = sum * scale;
}""",
)
def constant_and_device_variables(rng, warp):
    x, weights = rng.random(68, f32), rng.random(5, f32)
    expect = dict(out=3 * (np.correlate(x, weights) + 0.5))
    return Run((1, 64), dict(x=x, out=np.zeros(64, f32)), expect, rtol=1e-5, symbols=dict(weights=weights, scale=3))


@case(
    "cuda hip",
    """
struct View { float* data; int stride; __device__ float& at(int i) const { return data[i * stride]; } };
__device__ void sort(float* begin, float* end) {
    for (float* p = begin + 1; p < end; ++p)
        for (float* q = p; q > begin && q[-1] > *q; --q) { float t = *q; *q = q[-1]; q[-1] = t; }
}
__device__ float* middle(float* p, int n) { return p + n / 2; }
__global__ void k(float* x, float* out) {
    float window[9];
    View column{x + threadIdx.x, (int)blockDim.x}, own{window - 1, 1};
    for (int i = 0; i < 9; ++i) own.at(i + 1) = column.at(i);
    sort(window, window + 9);
    out[threadIdx.x] = *middle(window, 9);
}""",
)
def per_thread_arrays_and_views(rng, warp):
    x = rng.random((9, 37), f32)
    return Run((1, 37), dict(x=x, out=np.zeros(37, f32)), dict(out=np.median(x, axis=0)))


@case(
    "cuda hip",
    """
struct Node { int value; Node* next; };
__global__ void k(int* out) {
    Node* head = nullptr;
    for (int i = 0; i <= threadIdx.x; ++i) {
        Node* node = (Node*)malloc(sizeof(Node));
        *node = {i, head};
        head = node;
    }
    int* sum = new int[3]();
    while (head) { Node* done = head; sum[2] += head->value; head = head->next; free(done); }
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum[2];
    delete[] sum;
}""",
)
def heap(rng, warp):
    return Run((20, 40), dict(out=np.zeros((20, 40), i32)), dict(out=np.tile(np.cumsum(range(40)), (20, 1))))


@case(
    "cuda hip",
    """
__global__ void k(const unsigned char* data, unsigned* bins, int n) {
    __shared__ unsigned own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) atomicAdd(&own[data[i]], 1u);
    __syncthreads();
    atomicAdd(bins + threadIdx.x, own[threadIdx.x]);
}""",
)
def histogram(rng, warp):
    data = rng.integers(0, 256, 300_001, u8)
    return Run((90, 256), dict(data=data, bins=np.zeros(256, u32), n=i32(data.size)), dict(bins=np.bincount(data)))


@case(
    "cuda hip",
    """
__global__ void k(const int* x, int* s, unsigned* u, unsigned long long* w, float* f, double* d) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, v = x[i];
    atomicAdd(s, v); atomicSub(s + 1, v); atomicMin(s + 2, v); atomicMax(s + 3, v);
    atomicAnd(s + 4, v | 0x0f0f); atomicOr(s + 5, v & 0x0ff0); atomicXor(s + 6, v);
    atomicAdd_system(s + 8, atomicExch(s + 7, 5));
    atomicMin(u, (unsigned)v); atomicMax(u + 1, (unsigned)v); atomicInc(u + 2, 76u); atomicDec(u + 3, 76u);
    unsigned seen = u[4], expected;
    do { expected = seen; seen = atomicCAS(u + 4, expected, expected + 3); } while (seen != expected);
    atomicAdd(w, 1ull << 33); atomicMax(w + 1, (unsigned long long)i << 32);
    atomicAdd(f, 0.25f); atomicExch(f + 1, 7.0f); atomicAdd(d, v * 0.5);
    __threadfence_block(); __threadfence(); __threadfence_system();
}""",
)
def atomics(rng, warp):
    n = 64 * 200
    x = rng.integers(-50_000, 50_000, n, i32)
    bits = [np.bitwise_and.reduce(x | 0x0F0F), np.bitwise_or.reduce(x & 0x0FF0), np.bitwise_xor.reduce(x)]
    args = dict(x=x, s=np.array([0, 0, 0, 0, -1, 0, 0, 0, 0], i32), u=np.array([2**32 - 1, 0, 0, 0, 0], u32))
    args |= dict(w=np.zeros(2, u64), f=np.zeros(2, f32), d=np.zeros(1, f64))
    expect = dict(s=[x.sum(), -x.sum(), x.min(), x.max(), *bits, 5, 5 * (n - 1)], w=[n << 33, n - 1 << 32])
    expect |= dict(u=[x.view(u32).min(), x.view(u32).max(), n % 77, -n % 77, 3 * n], f=[n / 4, 7], d=[x.sum() / 2])
    return Run((200, 64), args, expect)


@case(
    "cuda",
    """
__device__ double atomicAddByHand(double* address, double value) {
    unsigned long long *word = (unsigned long long*)address, old = *word, assumed;
    do {
        assumed = old;
        old = atomicCAS(word, assumed, __double_as_longlong(value + __longlong_as_double(assumed)));
    } while (assumed != old);
    return __longlong_as_double(old);
}
__global__ void k(double* total, unsigned short* flags) {
    atomicAddByHand(total, threadIdx.x);
    atomicCAS(flags + threadIdx.x % 3, (unsigned short)1, (unsigned short)9);
}""",
)
def compare_and_swap(rng, warp):
    args = dict(total=np.zeros(1), flags=np.array([1, 2, 1], u16))
    return Run((100, 100), args, dict(total=[100 * 4950], flags=[9, 2, 9]))


@case(
    "cuda",
    """
__device__ float3 operator+(float3 a, const float3& b) { return make_float3(a.x + b.x, a.y + b.y, a.z + b.z); }
static_assert(sizeof(float3) == 12 && alignof(float4) == 16 && alignof(uchar4) == 4 && alignof(double2) == 16, "");
__global__ void k(const float4* in, float3* out, uchar4* pixels, const float* flat, int2 shift) {
    int i = threadIdx.x;
    float4 v = in[i], w = reinterpret_cast<const float4*>(flat)[i];
    out[i] = out[i] + make_float3(v.w + shift.x, v.y + shift.y, w.z);
    uchar4 p = pixels[i];
    pixels[i] = make_uchar4(p.z, p.y, p.x, 255);
}""",
)
def vector_types(rng, warp):
    a, flat, out = rng.random((20, 4), f32), rng.random(80, f32), rng.random((20, 3), f32)
    pixels = rng.integers(0, 256, (20, 4), u8)
    expect = dict(out=out + np.stack([a[:, 3] + 1, a[:, 1] + 2, flat[2::4]], 1))
    expect["pixels"] = np.column_stack([pixels[:, 2::-1], np.full(20, 255)])
    return Run((1, 20), {"in": a, "out": out, "pixels": pixels, "flat": flat, "shift": (1, 2)}, expect, rtol=1e-6)


@case(
    "cuda",
    """
#include <cuComplex.h>
__global__ void k(cuFloatComplex* z, cuFloatComplex c) {
    cuFloatComplex v = z[threadIdx.x];
    z[threadIdx.x] = cuCdivf(cuCaddf(cuCmulf(v, v), c), cuConjf(v));
}""",
)
def complex_numbers(rng, warp):
    z = (rng.random((16, 2), f32) + 1).view(np.complex64)
    expect = ((z * z + (1 + 2j)) / z.conj()).astype(np.complex64).view(f32)
    return Run((1, 16), dict(z=z.view(f32), c=(1, 2)), dict(z=expect), rtol=1e-5, atol=1e-6)


@case(
    "cuda hip",
    """
__global__ void k(int* x) {
    int table[20000];
    for (int i = 0; i < 20000; ++i) table[i] = i * threadIdx.x;
    __syncthreads();
    x[threadIdx.x] = table[x[threadIdx.x]];
}""",
)
def large_per_thread_arrays(rng, warp):
    x = rng.integers(0, 20000, 100, i32)
    return Run((1, 100), dict(x=x), dict(x=x * np.arange(100)))
