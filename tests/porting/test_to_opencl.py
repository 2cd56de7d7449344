"""C++ and CUDA's habits, lowered to OpenCL C. The original on the engine is the oracle."""

import numpy as np
import pytest

import nbgpu
from tests.support import pocl
from tests.support.helpers import SAXPY, marked_line

FEATURES = {
    "helpers on several spaces": """
__constant__ const float table[4] = {1, 2, 3, 4};
__device__ float sum(const float* p, int n);
__device__ inline float* after(float* p, int n) { return p + n; }
__device__ void point(float** where, float* at) { *where = at; }
typedef float* Row;
__global__ void k(const float* x, float* out) {
    __shared__ float tile[64];
    float own[2] = {x[1], x[2]}, *s = tile, *g = out, plain = 1, *late;
    Row row = after(s, threadIdx.x);
    *row = x[threadIdx.x];
    point(&late, tile);
    __syncthreads();
    *after(g, threadIdx.x) = sum(x, 3) + sum(tile + 9, 5) + sum(own, 2) + sum(table, 4) + plain + late[7];
}
__device__ float sum(const float* p, int n) { float total = 0; while (n--) total += *p++; return total; }""",
    "shared memory out of place": """
__shared__ float outer[64];
__device__ float reversed(float v) {
    static __shared__ float tile[8][8];
    __shared__ int count;
    if (threadIdx.x == 0) count = sizeof(tile) / sizeof(float);
    tile[threadIdx.x / 8][threadIdx.x % 8] = v;
    __syncthreads();
    return tile[7 - threadIdx.x / 8][7 - threadIdx.x % 8] / count;
}
__global__ void k(const float* x, float* out) {
    extern __shared__ float dynamic[];
    float tile = reversed(x[threadIdx.x]);
    for (int i = 0; i < 1; ++i) {
        const int N = 64;
        __shared__ float inner[N], other[N];
        dynamic[threadIdx.x] = other[threadIdx.x] = outer[threadIdx.x] = inner[threadIdx.x] = tile;
        __syncthreads();
        out[threadIdx.x] = inner[1] + outer[2] + dynamic[3] + other[4] + tile;
    }
}""",
    "references and overloads": """
namespace util { namespace detail {
template <class T> __device__ void swap(T& a, T& b) { T t = a; a = b; b = t; }
template <class T> __device__ const T& larger(const T& a, const T& b) { return a > b ? a : b; }
__device__ float& either(float& a, float& b, bool first = true) { return first ? a : b; }
__device__ int twice(int x) { return 2 * x; }
__device__ float twice(float x) { return 2.5f * x; }
} }
using namespace util::detail;
__device__ void scale(float (&values)[3], const float& by) { for (float& v : values) v *= by; }
__global__ void k(const float* x, float* out) {
    auto i = threadIdx.x;
    float a = x[i], b = x[63 - i], v[3]{a, b};
    float& own = out[i];
    const auto& far = x[5];
    util::detail::swap(a, b);
    either(a, b) += 1;
    either(a, b, false)++;
    scale(v, v[0]);
    own = larger(a, b + 1) + twice(int(i)) + twice(far) + v[1] + static_cast<int>(a * 9);
    swap(own, a);
    own += a;
}""",
    "classes": """
struct Base { float offset = 2; __device__ float moved(float x) const { return x + offset; } };
template <typename T, int N> class Window : public Base {
  public:
    using value_type = T;
    static constexpr int size = N * 2;
    enum Edge { Clamp, Wrap };
    __device__ explicit Window(const T* start) : start_(start), calls_() {}
    // The element, counted.
    __device__ value_type at(int i, Edge edge = Wrap);
    __device__ Window& operator++() { ++start_; return *this; }
    __device__ operator int() const { return calls_; }
    static __device__ int wrapped(int i) { return i % size; }
  private:
    const T* start_;
    int calls_;
};
template <typename T, int N> __device__ T Window<T, N>::at(int i, Edge edge) {
    this->calls_++;
    return moved(start_[edge == Wrap ? wrapped(i) : 0]);
}
enum class Mode : short { Plain = 3, Loud };
struct Square { __device__ float operator()(float x) const { return x * x; } };
template <class F> __device__ auto apply(F f, float x) -> decltype(f(x)) { return f(x); }
__global__ void k(const float* x, float* out) {
    Window<float, 4> narrow(x);
    Window<float, 8> wide{x};
    ++narrow;
    typename Window<float, 4>::value_type v = narrow.at(threadIdx.x) + wide.at(threadIdx.x), w[Window<float, 8>::size];
    w[15] = apply(Square(), v) + apply([&](float y) { return y + v; }, 1);
    out[threadIdx.x] = w[15] + int(narrow) + (int)Mode::Loud + sizeof(Window<float, 4>);
}""",
    "templates declared first": """
template <class T> __device__ T cube(T);
template <class T, bool Add> struct Traits { typedef T type; static const int count = 2; };
template <class T> struct Traits<T, true> { typedef double type; static const int count = 3; };
template <> __device__ int cube<int>(int x) { return -x; }
typedef struct Point { float x, y; __device__ float sum() const { return x + y; } } Point;
struct Node { float value; const Node* next; };
extern "C" {
__global__ void k(const float* x, float* out) {
    struct Span { int first, last; } span = {1, 3};
    Traits<float, true>::type total = 0;
    Point points[Traits<int, true>::count] = {{1, 2}, {x[0], 4}};
    union { float real; unsigned bits; } one = {1}, other;
    other.bits = one.bits + 1;
    total += other.real > 1;
    Node last = {1, nullptr}, head = {2, &last};
    for (int i = span.first; i < span.last; ++i) total += cube(x[i]) + cube(i) + points[i].sum();
    for (const Node* n = &head; n; n = n->next) total += n->value;
    out[threadIdx.x] = total;
}
}
template <class T> __device__ T cube(T value) { return value * value * value; }""",
    "types of one name": """
namespace whole { struct Box { int v; __device__ float half() const { return v / 2; } }; typedef int Number; }
namespace real { struct Box { float v; __device__ float half() const { return v / 2; } }; typedef float Number;
__device__ Box made(Number v) { return {v}; } }
namespace r = real;
template <class T> struct Holder {
    using type = T;
    T v;
    __device__ type get() const { return v; }
    template <class U> __device__ auto pass(Holder<U> other) const { return other.get(); }
    template <class U> __device__ float mix(Holder<U> other) const {
        auto a = other.get();
        const auto& b = other.get();
        type c = other.get();
        return a + b + c + pass(other);
    }
};
__device__ float up(float x) { struct Step { __device__ float by() { return 1; } } s; return x + s.by(); }
__device__ float down(float x) { struct Step { __device__ float by() { return -3; } }; return x + Step().by(); }
__global__ void k(const float* x, float* out) {
    using namespace real;
    whole::Box w{7};
    Box b{x[threadIdx.x]}, *p = &b;
    r::Number n = made(7).half();
    float *first = out,rest = up(1) + down(2);
    first[threadIdx.x] = w.half() + p->half() + Holder<int>{1}.mix(Holder<float>{2.5f}) + n + (whole::Number)n + rest;
}""",
    "vectors": """
inline __host__ __device__ float3 operator+(float3 a, float3 b) { return make_float3(a.x + b.x, a.y + b.y, a.z + b.z); }
inline __host__ __device__ void operator*=(float3& a, float b) { a.x *= b; a.y *= b; a.z *= b; }
inline __host__ __device__ float dot(const float3& a, const float3& b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
inline __device__ float2 operator*(float2 a, float2 b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }
#define FLOAT4(value) (reinterpret_cast<const float4*>(&(value))[0])
__global__ void k(const float* x, float* out) {
    const float3* points = (const float3*)x;
    float3 p = points[threadIdx.x % 21] + make_float3(1, 2, 3), zero = {};
    p *= 2;
    float4 q = FLOAT4(x[threadIdx.x / 4 * 4]), none = {0};
    float2 z = make_float2(q.x, q.w), w;
    sincosf(q.y, &w.x, &w.y);
    out[threadIdx.x] = dot(p, p + zero) + (z * w).y + none.z + (&q.x)[2] + sizeof(float3);
}""",
    "macros": """
#define TID (blockIdx.x * blockDim.x + threadIdx.x)
#define TX threadIdx.x
#define FIRST(p) (*(const float*)(p))
#define ADD(p, v) atomicAdd(p, v)
#define ROOT(x) (sqrtf(x) + (x))
#define DEFINE(name, op) __device__ float name##_of(const float* p) { return p[0] op p[1]; }
#define STEP(n) do { v += __shfl_xor_sync(0xffffffff, v, n); } while (0)
#define HD __host__ __device__ __forceinline__
DEFINE(sum, +)
HD float half_of(float half) { return half / 2; }
__global__ void __launch_bounds__(64) k(const float* __restrict__ x, float* __restrict__ out) {
    __shared__ float tile[64];
    __shared__ int count;
    tile[TX] = x[TID];
    if (TX == 0) count = 0;
    __syncthreads();
    ADD(&count, 1);
    __syncthreads();
    float v = FIRST(x + 1) + FIRST(tile + TX) + ROOT(count) + sum_of(tile) + half_of(TX);
    if (TX < 32) { STEP(1); STEP(2); }
#ifdef __CUDA_ARCH__
    ADD(out + TID, v);
#else
    out[TID] = -1;
#endif
}""",
    "reserved names and numbers": """
#include <cstdint>
#include <limits>
constexpr int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
constexpr int kernel = factorial(3) / 2;
__device__ float clamp(float x, float low, float high) { return x < low ? high : x; }
__device__ float length(float local, float global) { return local + global; }
template <int N> __device__ float power(float x) {
    if constexpr (N == 0) return 1;
    else if constexpr (N == 1) return x;
    else { return x * power<N - 1>(x); }
}
__global__ void k(const float* x, float* out) {
    static const float constant[kernel] = {1, 2, 3};
    float v = x[threadIdx.x], exp = expf(v), half = v ? 0.5f : 0;
    uint64_t wide = 1ULL << 40 | 1'000;
    unsigned hash = threadIdx.x * 2654435761u % 1000;
    out[threadIdx.x] = clamp(v, 0.5f, 9) + length(exp, half) + constant[threadIdx.x % kernel] + wide % 7 + hash + power<3>(v)
        + min(threadIdx.x, 9) + abs(3 - (int)threadIdx.x) / -2 + std::max(v, 0.5f) + pow(v, 2) + (threadIdx.x - 1) % 7
        + (v < std::numeric_limits<float>::max()) + (unsigned)(9 * v - 5) + (unsigned)-exp + __umul24(hash << 20, 3) % 7;
}""",
    "threads that leave": """
__device__ float total(float v, int n) {
    __shared__ float partial[64];
    partial[threadIdx.x] = v;
    if (threadIdx.x >= n) return -1;
    for (int step = 16; step; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step) partial[threadIdx.x] += partial[threadIdx.x + step];
    }
    return partial[threadIdx.x];
}
__global__ void k(const float* x, float* out) {
    int i = threadIdx.x;
    if (i >= 32) { out[i] = 7; return; }
    const float v = x[i], w = __shfl_down_sync(0xffffffff, v, 1);
#pragma unroll
    for (int j = 0; j < 2; ++j) out[i] += x[j];
    out[i] += total(v + w, 32);
}""",
}
X = np.random.default_rng(5).random(64, np.float32)


def result(module):
    out = np.zeros(64, np.float32)
    module["k"][1, 64, 256](X, out)
    return out


@pytest.mark.parametrize("name", FEATURES)
def test_a_feature_gives_the_originals_result(name):
    port = nbgpu.port(FEATURES[name], "opencl")
    np.testing.assert_allclose(result(port.compile()), result(nbgpu.compile(FEATURES[name])), rtol=1e-5)
    assert "nbgpu" not in port.source


@pytest.mark.vendor
@pytest.mark.parametrize("name", FEATURES)
def test_a_feature_runs_under_plain_pyopencl(name):
    source, out = nbgpu.port(FEATURES[name], "opencl").source, np.zeros(64, np.float32)
    pocl.run(source, (1, 64), [X.copy(), out, *[nbgpu.local(256)] * ("extern __shared__" in FEATURES[name])])
    np.testing.assert_allclose(out, result(nbgpu.compile(FEATURES[name])), rtol=1e-5)


def test_a_simple_kernel_reads_as_a_person_would_write_it():
    source = "// Scales and adds.\n" + SAXPY.replace(
        "x[i];", 'x[i];  // threadIdx.x stays in a comment\n    printf("blockIdx.x");'
    )
    assert nbgpu.port(source, "opencl").source == (
        "// Scales and adds.\n"
        "__kernel void saxpy(float a, __global const float* x, __global float* y, int n) {\n"
        "    int i = get_global_id(0);\n"
        "    if (i < n) y[i] += a * x[i];  // threadIdx.x stays in a comment\n"
        '    printf("blockIdx.x");\n'
        "}\n"
    )


def test_parameters_that_opencl_forbids():
    source = """
struct Settings { bool negate; size_t shift; };
__global__ void k(long long* out, bool twice, size_t n, Settings s, float3 p) {
    twice = twice * 256;
    out[0] = (s.negate ? -1 : 1) * (long long)(n + s.shift + p.z) * (1 + twice);
}"""
    out = np.zeros(1, np.int64)
    nbgpu.port(source, "opencl").compile()["k"][1, 1](out, True, 2**40, (True, 5), (1, 2, 0))
    assert out[0] == -2 * int(np.float32(2**40 + 5))


def test_variables_are_set_and_read_as_before():
    source = """
__constant__ float weights[2] = {1, 2};
namespace state { __device__ int calls = 5; __constant__ float shift; }
__device__ float weigh(int i) { return weights[i] + state::shift; }
__global__ void k(float* out) { out[threadIdx.x] = weigh(threadIdx.x); atomicAdd(&state::calls, 1); }"""
    port, out = nbgpu.port(source, "opencl"), np.zeros(2, np.float32)
    assert "__constant float weights[2] = {1, 2};" in port.source
    module = port.compile()
    module["k"][1, 2](out)
    assert (out.tolist(), module.symbols["calls"]) == ([1, 2], 7)
    module.symbols["weights"], module.symbols["shift"] = np.float32([10, 20]), 0.5
    module["k"][1, 2](out)
    assert (out.tolist(), module.symbols["calls"]) == ([10.5, 20.5], 9)


TEMPLATE = "template <class T, int N> __global__ void k(T* x) { __shared__ T s[N]; s[N - 1] = N; x[0] += s[N - 1]; }\n"


def test_a_template_is_ported_for_what_it_is_called_with():
    port = nbgpu.port(TEMPLATE, "opencl")
    assert [note.code for note in port.notes if note.level == "warning"] == ["template"]
    x = np.ones(1, np.int64)
    port.compile()["k"].specialize(N=5)[1, 1](x)
    assert x[0] == 6
    special = nbgpu.port(nbgpu.compile(TEMPLATE)["k"].specialize("double", 3), "opencl")
    assert "__local double s[3];" in special.source


def test_host_code_is_left_out_and_chooses_the_instances():
    source = (
        TEMPLATE
        + "// Runs both.\nint main() {  // HERE\n    k<int, 2><<<1, 1>>>(0);\n    k<float, 4><<<1, 1>>>(0);\n}\n"
    )
    port = nbgpu.port(source, "opencl")
    assert list(nbgpu.compile(port.source).kernels) == ["k_int_2", "k_float_4"]
    assert "Runs both" not in port.source
    assert [(note.code, note.line) for note in port.notes if note.level != "info"] == [
        ("host-code", marked_line(source))
    ]


def test_only_what_is_used_of_a_header_is_written_in(tmp_path):
    (tmp_path / "util.h").write_text(
        "#pragma once\n#include <stdio.h>\n#define TWO 2\n#define UNUSED 3\n__device__ int used(int x) { return TWO * x; }\n"
        "__device__ int unused(int x) { return x ? unused(x - 1) : 0; }\ninline void host() { puts(0); }\n"
    )
    source = '#include "util.h"\n__global__ void k(int* x) { x[0] = used(N); }'
    port, x = nbgpu.port(source, "opencl", defines={"N": 4}, include_dirs=[tmp_path]), np.zeros(1, np.int32)
    assert not any(word in port.source.lower() for word in ("include", "unused", "host"))
    nbgpu.compile(port.source)["k"][1, 1](x)
    assert x[0] == 8


@pytest.mark.parametrize(
    ("code", "source"),
    [
        ("inline-assembly", '__global__ void k(int* x) {\nasm("mov.u32 %0, %%lanemask_lt;" : "=r"(x[0]));  // HERE\n}'),
        (
            "address-space",
            "__global__ void k(int* x) { __shared__ int s[1];\nint* p = x;  // HERE\nif (*x) p = s; *p = 1; }",
        ),
        (
            "pointer-in-memory",
            "struct M { int n;\nfloat* data;  // HERE\n};\n__global__ void k(M m) { m.data[0] = 1; }",
        ),
        (
            "c++",
            "namespace a { typedef int T; } namespace b { typedef float T; }\n__global__ void j(int* x) { using a::T; }"
            "\n__global__ void k(int* x) { using namespace b; *x = T(*x) / 2 * 2; }  // HERE",
        ),
        ("unsupported", "#include <curand_kernel.h>\n__global__ void k(float* x) {\ncurandState s;  // HERE\n}"),
    ],
)
def test_what_cannot_be_translated_is_a_manual_note(code, source):
    port = nbgpu.port(source, "opencl")
    assert not port.ok
    assert (code, marked_line(source)) in [(note.code, note.line) for note in port.notes if note.level == "manual"]
    with pytest.raises(nbgpu.PortError, match="by hand") as caught:
        port.compile()
    assert {note.level for note in caught.value.notes} == {"manual"}


def test_an_unused_function_cannot_spoil_the_port():
    port = nbgpu.port('__device__ void spare() { asm("exit;"); }\n' + SAXPY, "opencl")
    assert port.ok
    assert "spare" not in port.source


def test_a_mistake_in_the_source_is_a_compile_error():
    with pytest.raises(nbgpu.CompileError, match="undeclared identifier 'm'") as caught:
        nbgpu.port(SAXPY.replace("i < n", "i < m"), "opencl")
    assert caught.value.diagnostics[0].line == 3
