"""What OpenCL C has no form of, and the port has to build. The original on the engine is the oracle."""

import numpy as np
import pytest

import nbgpu
from tests.support import pocl
from tests.support.helpers import marked_line

KERNEL = "__global__ void k(const unsigned long* x, unsigned long* all) {\n"
KERNEL += "    int i = threadIdx.x;\n    unsigned long* out = all + 16 * i;"

FEATURES = {
    "destructors": """
struct Trace {
    unsigned long* log; int mark;
    __device__ Trace(unsigned long* log, int mark) : log(log), mark(mark) {}
    __device__ ~Trace();
};
__device__ Trace::~Trace() { *log = *log * 10 + mark; }
template <class T> struct Pair : T { T second; __device__ Pair(unsigned long* log) : T(log, 1), second(log, 2) {} };
__device__ Trace made(unsigned long* log) { Trace kept(log, 5), gone(log, 6); return kept; }
__device__ unsigned long before(unsigned long* log, bool early) {
    const Trace first(log, 7);
    if (early) return *log + 1;
    Trace second = Trace(log, 8);
    return *log + 2;
}
KERNEL
    { Trace a(out, 1), b(out, 2); using Own = Trace; Own both[2] = {{out, 3}, {out, 4}}; }
    { Pair<Trace> pair(out + 1); }
    { Trace kept = made(out + 2); }
    out[4] = before(out + 3, i % 2);
    for (int j = 0; j < 4; ++j) {
        Trace outer(out + 5, j + 1);
        if (j == i % 4) continue;
        switch (j) { case 1: { Trace inner(out + 5, 9); break; } }
        if (j == i % 3) break;
        Trace late(out + 5, 0);
    }
    Trace last(out + 6, 3);
    if (i > 40) return;
    out[6] = 4;
}""",
    "a barrier in a destructor": """
struct Phase { __device__ ~Phase() { __syncthreads(); } };
KERNEL
    __shared__ unsigned long tile[64];
    { Phase writing; tile[i] = x[i]; }
    out[0] = tile[63 - i];
}""",
    "bit-fields": """
enum Colour { Red, Green, Blue };
struct Header { short tag; unsigned kind : 3, : 2; int delta : 6; bool seen : 1; Colour colour : 2; char end; };
typedef struct { unsigned long low : 40, high : 24; unsigned : 0; unsigned short small : 9; } Wide;
union Real { float value; struct { unsigned fraction : 23, exponent : 8, sign : 1; } parts; unsigned nibble : 4; };
template <int N> struct Counter { unsigned count : N; __device__ Counter() : count(1) {} __device__ void tick() { ++count; } };
__constant__ const Header table[2] = {{1, 9, -3, true, Blue, 4}, {2, 5}};
#define KIND(h) ((h).kind)
KERNEL
    Header h = ((const Header*)x)[i], empty = {};
    out[0] = h.kind - 8 < 0 ? h.delta : 0;
    out[1] = (h.delta = i * 7) + (h.kind += 13) + empty.delta;
    h.seen = i & 6, h.colour = Blue;
    h.delta >>= 1;
    for (h.kind = 1; h.kind < 5; h.kind++) out[2] += KIND(h) * h.seen;
    Header* shared = (Header*)(out + 3);
    shared->delta = -i;
    shared->end = h.colour;
    Wide w = {x[i], x[i] >> 9, 300};
    w.low *= 3;
    out[4] = w.low + w.high + --w.small;
    Real r = {i * -0.3f};
    out[5] = r.parts.exponent * 1000 + r.parts.sign + r.nibble * 10;
    Counter<2> c;
    for (int j = 0; j < i; ++j) c.tick();
    out[6] = c.count + table[i % 2].kind * 10 + table[i % 2].delta * 100 + table[i % 2].end * 1000;
    out[7] = sizeof(Header) + 100 * sizeof(Wide) + 10000 * alignof(Header);
}""",
    "pointers to functions": """
#include <cstdint>
typedef uint32_t word;
__device__ word add(word a, word b) { return a + b; }
__device__ unsigned multiply(unsigned a, const unsigned b) { return a * b; }
template <int N> __device__ word shifted(word a, word b) { return (a ^ b) >> N; }
using Binary = word (*)(word, word);
struct Step { Binary apply; word with; };
__device__ Step steps[] = {{add, 3}, {&multiply, 5}, {shifted<2>, 77}};
__device__ word fold(word (*f)(word, word), const unsigned long* x, int n) { return n > 1 ? (*f)(x[0], x[1]) : 0; }
template <class F> __device__ word twice(F f, word a) { return f(f(a, a), a); }
struct Minus { __device__ word operator()(word a, word b) const { return a - 2 * b; } };
__device__ Binary choose(int i) { if (i % 5) return add; return nullptr; }
__device__ void grow(word& a, const word& by) { a += by; }
__device__ void shrink(word& a, const word&) { a /= 2; }
struct Box { word v; __device__ word get() const { return v; } __device__ word half() const { return v / 2; } };
KERNEL
    word v = x[i];
    out[0] = steps[i % 3].apply(v, steps[i % 3].with);
    out[1] = fold(i % 2 ? add : multiply, x + i / 2, 2) + twice(multiply, v) + twice(Minus(), v);
    Binary chosen = choose(i), none = NULL;
    out[2] = chosen ? chosen(v, 1) + choose(1)(v, 2) : chosen == none;
    void (*changes[2])(word&, const word&) = {grow, shrink}, (*other)(word&, const word&) = grow;
    changes[i % 2](v, 7);
    other(v, v);
    float (*maths)(float) = i % 2 ? floorf : ceilf;
    out[3] = v + (word)maths(i * 0.3f);
    word (Box::*method)() const = i % 3 ? &Box::get : &Box::half;
    Box box{v}, *pointer = &box;
    out[4] = (box.*method)() + (pointer->*method)();
}""",
    "calls that come last": """
template <class T> __device__ T gcd(const T a, const T b) { return b == 0 ? a : gcd(b, a % b); }
__device__ int search(const unsigned long* x, int low, int high, unsigned long key) {
    if (high - low < 2) return low;
    const int middle = (low + high) / 2;
    if (x[middle] > key)
        return search(x, low, middle, key);
    else {
        return search(x, middle, high, key);
    }
}
__device__ void digits(unsigned long& sum, unsigned long n) {
    sum += n % 10;
    if (n > 9) digits(sum, n / 10);
}
struct Tree { int depth; __device__ int root(int node, int steps = 0) const { return node > depth ? root(node / 2, steps + 1) : steps; } };
KERNEL
    out[0] = gcd(x[i] % 100000, 720720ul) + gcd(i, 36);
    out[1] = search(x, 0, 64, x[i]);
    digits(out[2], x[i]);
    out[3] = Tree{2}.root(i);
}""",
    "one struct for several memories": """
typedef struct { int width, stride; unsigned long* elements; } Matrix;
struct Product { Matrix left; const unsigned long* right; };
__device__ Matrix part(Matrix whole, int row) {
    Matrix found;
    found.width = 2, found.stride = whole.stride;
    found.elements = &whole.elements[row * whole.stride];
    return found;
}
__device__ unsigned long get(const Matrix m, int row, int column) { return m.elements[row * m.stride + column]; }
__device__ void point(Matrix* m, unsigned long* at) { m->elements = at; m->stride = 4; }
class Span {
    const unsigned long *first, *last;
  public:
    __device__ Span(const unsigned long* first, int count) : first(first), last(first + count) {}
    __device__ unsigned long sum() const { unsigned long total = 0; for (auto* p = first; p < last; ++p) total += *p; return total; }
};
__device__ unsigned long first(const Product& p) { return get(p.left, 0, 1) * p.right[0]; }
KERNEL
    __shared__ unsigned long tile[64];
    unsigned long own[4] = {x[1], x[2], x[3], x[i]};
    out[15] = tile[i] = x[i];
    __syncthreads();
    Matrix in_tile = {8, 8, tile}, in_out = {4, 4, out}, in_own, copies[2];
    point(&in_own, own);
    copies[1] = in_tile;
    out[0] = get(part(in_tile, 2), 1, i % 8) + get(part(in_out, 3), 0, 3) + get(in_own, 0, 3) + get(copies[1], 1, 1);
    out[1] = Span(x, i).sum() + Span(tile + i / 2, 3).sum() + Span(own, 4).sum() + sizeof(Matrix);
    out[2] = first({in_tile, x + i}) + first({in_own, tile + i});
}""",
    "pointers that never change": """
__constant__ unsigned long primes[4] = {2, 3, 5, 7};
__device__ unsigned long counts[64];
__device__ const unsigned long* odd = primes + 1;
__device__ unsigned long* const second_half = &counts[32];
__device__ const char* letters = "nbgq";
KERNEL
    if (i < 32) second_half[i] = odd[i % 3] * letters[i % 4];
    out[0] = i < 32 ? counts[32 + i] : sizeof(odd);
}""",
    "128 bits": """
typedef unsigned __int128 u128;
__device__ unsigned long power(unsigned long base, unsigned exponent, unsigned long modulus) {
    u128 result = 1;
    for (; exponent; exponent /= 2, base = (__uint128_t)base * base % modulus)
        if (exponent & 1) result = result * base % modulus;
    return result;
}
KERNEL
    u128 a = u128(x[i]) << 64 | x[63 - i], b = static_cast<u128>(x[i / 2]) * x[i / 3] >> 2 * i;
    __int128 s = a, t = -(__int128)(b / 2 + 1);
    out[0] = power(x[i], i * 1000, x[5]);
    out[1] = (a + b) >> 64, out[2] = (a - b) >> 64, out[3] = a * b >> 60;
    out[4] = a / (b | 1), out[5] = a % (b | 1) >> 3;
    out[6] = s / t, out[7] = s % t >> 64, out[8] = s >> (2 * i) >> 40;
    out[9] = (a < b) + 2 * (s < t) + 4 * (a == a) + 8 * (t >= -5) + 16 * !(b >> 70) + (a << 2 * i ? 32 : 0);
    a += -1, a ^= ~b, a <<= i % 5;
    a++;
    out[10] = (a & b) >> 32, out[11] = (short)a + (int)--t;
    out[12] = __double_as_longlong((double)s) ^ __float_as_uint((float)b);
    out[13] = (__int128)(-1e25 * i) >> 30;
    out[14] += b;
}""",
    "coalesced groups": """
#include <cooperative_groups.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;
__device__ int reserve(int* counter) {
    cg::coalesced_group active = cg::coalesced_threads();
    int first = 0;
    if (active.thread_rank() == 0) first = atomicAdd(counter, active.size());
    return active.shfl(first, 0) + active.thread_rank();
}
KERNEL
    __shared__ int counters[2];
    if (i < 2) counters[i] = 100 * i;
    __syncthreads();
    if (x[i] % 3) {
        out[0] = reserve(counters + i / 32);
        auto group = cg::coalesced_threads();
        out[1] = group.shfl_up(i, 2) + 100 * group.shfl_down(i, 1);
        out[2] = group.ballot(i % 2) + group.any(i == 5) + 2 * group.all(i > 20);
        out[3] = cg::exclusive_scan(group, i);
    }
}""",
}
X = np.random.default_rng(5).integers(1, 2**64, 64, np.uint64)


def source_of(name):
    return FEATURES[name].replace("KERNEL", KERNEL)


def result(module):
    out = np.zeros((64, 16), np.uint64)
    module["k"][1, 64](X, out)
    return out


@pytest.mark.parametrize("name", FEATURES)
def test_a_feature_gives_the_originals_result(name):
    port = nbgpu.port(source_of(name), "opencl")
    np.testing.assert_array_equal(result(port.compile()), result(nbgpu.compile(source_of(name))))


@pytest.mark.vendor
@pytest.mark.parametrize("name", [name for name in FEATURES if name != "pointers that never change"])
def test_a_feature_runs_under_plain_pyopencl(name):
    out = np.zeros((64, 16), np.uint64)
    pocl.run(nbgpu.port(source_of(name), "opencl").source, (1, 64), [X.copy(), out])
    np.testing.assert_array_equal(out, result(nbgpu.compile(source_of(name))))


NOISY = "struct T { int* p; __device__ ~T() { ++*p; } };\n"
ONE = "__device__ int one(int) { return 1; }\ntypedef int (*F)(int);\n"
CALL = "\n__global__ void k(int* x) { *x = f(x, *x); }"
REFUSED = {
    "work after the call": ("recursion", "__device__ int f(int* x, int n) { return n ? 1 + f(x, n - 1) : 0; } // HERE" + CALL),
    "a call in a loop": ("recursion", "__device__ int f(int* x, int n) { while (n) return f(x, --n); return 0; } // HERE" + CALL),
    "a pointer to the caller's variable": ("recursion", "__device__ int f(int* x, int n) { int v = n; return n ? f(&v, *x - 1) : *x; } // HERE" + CALL),
    "through another function": ("recursion", "__device__ int g(int*, int);\n__device__ int f(int* x, int n) { return n ? g(x, n) : 0; } // HERE\n__device__ int g(int* x, int n) { return f(x, n - 1); }" + CALL),
    "a destructor after the call": ("recursion", NOISY + "__device__ int f(int* x, int n) { T t{x}; return n ? f(x, n - 1) : *x; } // HERE" + CALL),
    "a temporary": ("destructor", NOISY + "__global__ void k(int* x) { x[1] = *T{x}.p; } // HERE"),
    "a hidden variable": ("destructor", NOISY + "__global__ void k(int* x) { T t{x}; // HERE\n{ T t{x + 1}; return; } }"),
    "a loop's variable": ("destructor", NOISY + "__global__ void k(int* x) { for (T t{x}; *x < 3;) ++*x; } // HERE"),
    "a goto": ("destructor", NOISY + "__global__ void k(int* x) { { T t{x};\ngoto end; } // HERE\nend: ++*x; }"),
    "a function from the host": ("function-pointer", ONE + "__global__ void k(int* x, F f) { *x = (f ? f : one)(2); } // HERE"),
    "a table that changes": ("function-pointer", ONE + "__device__ F f = one; // HERE\n__global__ void k(int* x) { *x = f(2); f = 0; }"),
    "a function as data": ("function-pointer", ONE + "__global__ void k(long* x) { *x = (long)one; } // HERE"),
    "a pointer that changes": ("pointer-in-memory", "__device__ int a[2];\n__device__ int* p = a; // HERE\n__global__ void k() { *p++ = 1; }"),
    "packed bit-fields": ("bit-field", "struct __attribute__((packed)) S { unsigned a : 30, b : 9; }; // HERE\n__global__ void k(S* s) { s->b = 1; }"),
    "the old value of a bit-field": ("bit-field", "struct S { int a : 3; };\n__device__ int f(int* x, int) { return ((S*)x)->a++; } // HERE" + CALL),
    "the old value of 128 bits": ("integer-type", "__device__ __int128 f(int* x, __int128 n) { return n++; } // HERE" + CALL),
    "a list in two memories": ("address-space", "struct N { N* next; }; // HERE\n__global__ void k(N* g) { N a{g}, b{&a}; g->next = b.next->next; }"),
}  # fmt: skip


@pytest.mark.parametrize("name", REFUSED)
def test_what_would_not_be_faithful_is_a_manual_note(name):
    code, source = REFUSED[name]
    notes = nbgpu.port(source, "opencl").notes
    assert (code, marked_line(source)) in [(note.code, note.line) for note in notes if note.level == "manual"]


@pytest.mark.parametrize("variable", ["__device__ F f = one;", "__device__ int a; __device__ int* f = &a;"])
def test_an_address_that_the_host_sets_later_is_refused(variable):
    module = nbgpu.port(f"{ONE}{variable}\n__global__ void k(int* x) {{ *x = f != 0; }}", "opencl").compile()
    x = np.zeros(1, np.int32)
    module["k"][1, 1](x)
    assert x[0] == 1
    module.symbols["f"] = None
    with pytest.raises(nbgpu.PortError, match="`f` would bring"):
        module["k"][1, 1](x)
