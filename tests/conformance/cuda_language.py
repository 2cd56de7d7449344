"""CUDA and HIP as C++."""

import numpy as np

from tests.conformance.table import Run, case, f32, f64, i32, i64, u8, u32


@case(
    "cuda hip",
    """
__global__ void k(float a, const float* __restrict__ x, float* __restrict__ y, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) y[i] += a * x[i];
}""",
)
def grid_stride_saxpy(rng, warp):
    x, y = rng.random((2, 10_007), f32)
    return Run((7, 96), dict(a=f32(2.5), x=x, y=y, n=i32(x.size)), dict(y=2.5 * x + y), rtol=1e-6)


@case(
    "cuda hip",
    """
extern "C" __global__ void k(int* out) {
    dim3 size = blockDim;
    uint3 block = blockIdx;
    int x = block.x * size.x + threadIdx.x, y = block.y * size.y + threadIdx.y, z = block.z * size.z + threadIdx.z;
    out[(z * gridDim.y * size.y + y) * gridDim.x * size.x + x] = x + 100 * y + 10000 * z + gridDim.z;
}""",
)
def three_dimensions(rng, warp):
    z, y, x = np.indices((4 * 2, 3 * 3, 2 * 5))
    return Run(((2, 3, 4), (5, 3, 2)), dict(out=np.zeros(x.shape, i32)), dict(out=x + 100 * y + 10000 * z + 4))


@case(
    "cuda hip",
    """
template <int N> struct Power { template <class T> static __device__ T of(T x) { return x * Power<N - 1>::of(x); } };
template <> struct Power<0> { template <class T> static __device__ T of(T) { return 1; } };
namespace detail {
template <typename T, int N, bool Negate = (N > 5)>
__global__ void k(const T* x, T* out) {
    T value = Power<N>::of(x[threadIdx.x]);
    if constexpr (Negate) value = -value;
    out[threadIdx.x] = value;
}
}""",
)
def templates(rng, warp):
    x = rng.integers(-9, 9, 50)
    return Run((1, 50), dict(x=x, out=np.zeros_like(x)), dict(out=-(x**7)), template=("long long", 7))


@case(
    "cuda hip",
    """
class Vec {
    float e[3];
  public:
    __host__ __device__ Vec(float a = 0, float b = 0, float c = 0) : e{a, b, c} {}
    __device__ float& operator[](int i) { return e[i]; }
    __device__ float operator[](int i) const { return e[i]; }
    __device__ Vec& operator+=(const Vec& o) { for (int i = 0; i < 3; ++i) e[i] += o[i]; return *this; }
    friend __device__ Vec operator*(float s, Vec v) { return {s * v[0], s * v[1], s * v[2]}; }
};
struct Counted { int& count; __device__ ~Counted() { ++count; } };
__global__ void k(const float* x, float* out) {
    const float* p = x + 3 * threadIdx.x;
    Vec v(p[0], p[1], p[2]);
    int destroyed = 0;
    for (int i = 0; i < 2; ++i) { Counted guard{destroyed}; v += 2 * v; }
    out[threadIdx.x] = v[threadIdx.x % 3] + destroyed;
}""",
)
def classes_and_operators(rng, warp):
    x = rng.random((40, 3), f32)
    return Run(
        (1, 40),
        dict(x=x, out=np.zeros(40, f32)),
        dict(out=9 * x[range(40), np.arange(40) % 3] + 2),
        rtol=1e-6,
    )


@case(
    "cuda hip",
    """
template <class F> __device__ void repeat(int n, F f) { for (int i = 0; i < n; ++i) f(i); }
__global__ void k(const int* x, int* out, int n) {
    int total = 0, seen[4] = {};
    auto scaled = [=](auto value) { return value * n; };
    repeat(n, [&](int i) { total += scaled(x[i]); seen[x[i] % 4]++; });
    out[threadIdx.x] = total + seen[threadIdx.x];
}""",
)
def lambdas(rng, warp):
    x = rng.integers(0, 99, 20, i32)
    return Run(
        (1, 4),
        dict(x=x, out=np.zeros(4, i32), n=i32(20)),
        dict(out=20 * x.sum() + np.bincount(x % 4, minlength=4)),
    )


@case(
    "cuda hip",
    """
__device__ long long fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ bool odd(int n);
__device__ bool even(int n) { return n == 0 || odd(n - 1); }
__device__ bool odd(int n) { return n != 0 && even(n - 1); }
__global__ void k(long long* out) { out[threadIdx.x] = fibonacci(threadIdx.x) * (even(threadIdx.x) ? 1 : -1); }""",
)
def recursion(rng, warp):
    n = np.arange(20)
    fibonacci = np.rint(((1 + 5**0.5) / 2) ** n / 5**0.5)
    return Run((1, 20), dict(out=np.zeros(20, i64)), dict(out=fibonacci * (-1) ** n))


@case(
    "cuda hip",
    """
struct Shape { __device__ virtual float area() const = 0; __device__ virtual ~Shape() {} };
struct Square : Shape { float s; __device__ Square(float s) : s(s) {} __device__ float area() const override { return s * s; } };
struct Strip : Shape { float w; __device__ Strip(float w) : w(w) {} __device__ float area() const override { return 2 * w; } };
__global__ void k(float* x) {
    int i = threadIdx.x;
    Shape* shape = i % 2 ? (Shape*)new Square(x[i]) : new Strip(x[i]);
    x[i] = shape->area();
    delete shape;
}""",
)
def virtual_functions(rng, warp):
    x = rng.random(70, f32)
    return Run((1, 70), dict(x=x), dict(x=np.where(np.arange(70) % 2, x * x, 2 * x)))


@case(
    "cuda hip",
    """
__device__ float twice(float x) { return 2 * x; }
__device__ float negative(float x) { return -x; }
struct Scale { float by; __device__ float apply(float x) const { return by * x; } };
typedef float (*Operation)(float);
__device__ Operation table[] = {twice, negative};
__global__ void k(float* x) {
    auto method = &Scale::apply;
    x[threadIdx.x] = (Scale{4}.*method)(table[threadIdx.x % 2](x[threadIdx.x]));
}""",
)
def function_pointers(rng, warp):
    x = rng.random(10, f32)
    return Run((1, 10), dict(x=x), dict(x=4 * x * np.tile([2, -1], 5)))


@case(
    "cuda hip",
    """
#include <algorithm>
#include <array>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <limits>
#include <random>
#include <type_traits>
#include <vector>
using namespace std;
__global__ void k(float* x) {
    static_assert(is_same<decltype(std::sqrt(1.0f)), float>::value && sizeof(uint64_t) == 8, "");
    float v = x[threadIdx.x];
    x[threadIdx.x] = std::sqrt(std::abs(v)) + std::pow(v, 2) + max(v, 0.0f) + (std::isnan(v) || INT_MAX < 0 ? FLT_MAX : 0);
}
void host() { vector<float> v(3); cout << std::sqrt(v[0]) << abs(-1) << std::min(1, 2) << endl; }""",
)
def standard_headers(rng, warp):
    x = rng.normal(size=30).astype(f32)
    return Run((1, 30), dict(x=x), dict(x=np.sqrt(abs(x)) + x**2 + np.maximum(x, 0)), rtol=1e-5)


@case(
    "cuda",
    """
__global__ void k(uint* out, ulong n) {
    int kernel = min(threadIdx.x, 3u), local = max(-2, (int)n);
    size_t copy;
    memcpy(&copy, &n, sizeof copy);
    out[threadIdx.x] = kernel + local + (uint)sqrt((double)copy) + abs(-3);
}
void launch(uint* out) {
    dim3 blockDim(8), gridDim(1);
    float* host = (float*)malloc(4 * sizeof(float));
    host[0] = rand() / (float)RAND_MAX;
    cudaMalloc(&out, 32);
    k<<<gridDim, blockDim>>>(out, 16);
    if (cudaDeviceSynchronize() != cudaSuccess) printf("%s", cudaGetErrorString(cudaGetLastError()));
}""",
)
def no_includes_and_host_code(rng, warp):
    return Run((1, 8), dict(out=np.zeros(8, u32), n=np.uint64(16)), dict(out=np.minimum(range(8), 3) + 23))


@case(
    "cuda hip",
    """
enum class Mode : unsigned char { Add, Skip, Double };
union Word { float real; unsigned bits; };
struct Flags { unsigned low : 3, high : 5; };
__global__ void k(const unsigned char* modes, unsigned* out, bool shifted) {
    unsigned value = threadIdx.x, tries = 0;
again:
    switch ((Mode)modes[threadIdx.x]) {
    case Mode::Double: value *= 2; [[fallthrough]];
    case Mode::Add: value += 1; break;
    default: return;
    }
    if (++tries < 2) goto again;
    Word word{1.0f};
    Flags flags{value & 7, 31};
    out[threadIdx.x] = value + (word.bits >> 23) + (flags.low << shifted) + flags.high;
}""",
)
def control_flow_unions_and_bit_fields(rng, warp):
    modes, i = rng.integers(0, 3, 33, u8), np.arange(33)
    value = np.where(modes == 2, 4 * i + 3, i + 2)
    out = np.where(modes == 1, 0, value + 127 + (value & 7) * 2 + 31)
    return Run((1, 33), dict(modes=modes, out=np.zeros(33, u32), shifted=np.True_), dict(out=out))


PARTICLE = np.dtype([("alive", "?"), ("mass", "f8"), ("position", "f4", 3), ("kind", "i2")], align=True)


@case(
    "cuda hip",
    """
struct Particle { bool alive; double mass; float position[3]; short kind; };
struct Step { float shift; int axis; };
__global__ void k(Particle* particles, Step step) {
    Particle p = particles[threadIdx.x];
    step.shift *= p.kind;
    if (p.alive) p.position[step.axis] += step.shift;
    p.mass *= 2;
    particles[threadIdx.x] = p;
}""",
)
def structs(rng, warp):
    particles = np.zeros(9, PARTICLE)
    particles["alive"], particles["mass"], particles["kind"] = np.arange(9) % 2, rng.random(9, f64), range(9)
    after = particles.copy()
    after["mass"] *= 2
    after["position"][:, 1] = 0.5 * after["kind"] * after["alive"]
    step = np.array((0.5, 1), [("shift", "f4"), ("axis", "i4")])[()]
    return Run((1, 9), dict(particles=particles, step=step), dict(particles=after))


@case(
    "cuda hip",
    r"""
#include <assert.h>
__global__ void k(const float* x) {
    assert(x[threadIdx.x] >= 0);
    if (threadIdx.x == 1) printf("block %d: %.2f %s %c %llu%%\n", blockIdx.x, x[1], "ok", 'z', 1ull << 40);
}""",
)
def printf_and_assert(rng, warp):
    lines = "".join(f"block {block}: 1.25 ok z {2**40}%\n" for block in range(3))
    return Run((3, 2), dict(x=np.array([0, 1.25], f32)), {}, stdout=lines)
