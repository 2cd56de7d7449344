"""An access outside its array is reported by line, name, index, size and thread."""

import numpy as np
import pytest

import nbgpu
from tests.support.helpers import fault, kernel, marked_line

# Each kernel takes (float* a, float* b, int n), with 8 and 16 elements and n = 8, and runs one thread.
# The body, what comes before the kernel, and the array, index and size that the fault must name.
CASES = {
    "global write": ("a[n] = 1; // HERE", "", "a", 8, 8),
    "global read": ("a[0] = b[2 * n]; // HERE", "", "b", 16, 16),
    "negative": ("a[n - 9] = 1; // HERE", "", "a", -1, 8),
    "unsigned wrap": ("a[threadIdx.x - 1] = 1; // HERE", "", "a", 2**32 - 1, 8),
    "far": ("a[(long long)n << 40] = 1; // HERE", "", "a", 2**43, 8),
    "into another array": ("a[b - a] = 1; // HERE", "", "a", None, 8),
    "unused read": ("float unused = a[n]; // HERE", "", "a", 8, 8),
    "constant index": ("float own[4];\nown[4] = 1; // HERE", "", "own", 4, 4),
    "per-thread": ("float own[8] = {};\nb[0] = own[n]; // HERE", "", "own", 8, 8),
    "shared": ("__shared__ int tile[8];\ntile[n] = 1; // HERE", "", "tile", 8, 8),
    "shared 2-D": ("__shared__ double tile[8][3];\ntile[n][1] = 1; // HERE", "", "tile", 25, 24),
    "dynamic shared": ("extern __shared__ float pool[];\npool[n] = 1; // HERE", "", "pool", 8, 5),
    "dynamic in a namespace": (
        "n::pool[n] = 1; // HERE",
        "namespace n { extern __shared__ int pool[]; }",
        "pool",
        8,
        5,
    ),
    "constant": ("a[0] = table[n]; // HERE", "__constant__ float table[3];", "table", 8, 3),
    "const table": (
        "a[0] = table[n]; // HERE",
        "__device__ const float table[3] = {1, 2, 3};",
        "table",
        8,
        3,
    ),
    "device variable": ("total[n] = 1; // HERE", "__device__ int total[2];", "total", 8, 2),
    "atomic": ("atomicAdd(&a[n], 1.0f); // HERE", "", "a", 8, 8),
    "library function": ("float s;\nsincosf(1, &s, a + n); // HERE", "", "a", 8, 8),
    "memcpy": ("memcpy(a, b, 4 * n + 4); // HERE", "", "a", 0, 8),
    "vector": ("((float4*)(a + 2))[n / 8] = float4{}; // HERE", "", "a", 6, 8),
    "helper": ("put(b, 2 * n);", "__device__ void put(float* p, int i) {\np[i] = 1; // HERE\n}", "b", 16, 16),
    "returned": (
        "*at(a, n) = 1; // HERE",
        "__device__ float* at(float* p, int i) { return p + i; }",
        "a",
        8,
        8,
    ),
    "reference": ("set(a[n]);", "__device__ void set(float& r) {\nr = 1; // HERE\n}", "a", 8, 8),
    "recursion": (
        "go(a, n);",
        "__device__ void go(float* p, int i) {\nif (i) go(p + 1, i - 1); else *p = 1; // HERE\n}",
        "a",
        8,
        8,
    ),
    "function pointer": (
        "auto f = n ? put : nullptr; f(a);",
        "__device__ void put(float* p) {\np[9] = 1; // HERE\n}",
        "a",
        9,
        8,
    ),
    "swapped": (
        "for (int i = 0; i < 2; ++i) {\nb[12] = 1; // HERE\nfloat* t = a; a = b; b = t; }",
        "",
        "a",
        12,
        8,
    ),
    "swapped by reference": (
        "swap(a, b);\nb[12] = 1; // HERE",
        "__device__ void swap(float*& p, float*& q) { float* t = p; p = q; q = t; }",
        "a",
        12,
        8,
    ),
    "chosen": ("(n > 3 ? a : b)[12] = 1; // HERE", "", "a", 12, 8),
    "walked": ("for (float* p = a;; ++p)\n*p = 0; // HERE", "", "a", 8, 8),
    "from an array": ("float* both[] = {a, b};\nboth[n % 2][n] = 1; // HERE", "", "a", 8, 8),
    "from a struct": ("S s{b + 20};\ns.p[0] = 1; // HERE", "struct S { float* p; };", "b", 20, 16),
    "from shared memory": ("__shared__ float t[4], *p; p = t;\np[n] = 1; // HERE", "", "t", 8, 4),
    "from global memory": ("*(float**)b = a;\n(*(float**)b)[n] = 1; // HERE", "", "a", 8, 8),
    "from a variable": ("kept[n] = 1; // HERE", "__device__ float t[2], *kept = t;", "t", 8, 2),
    "local from a struct": (
        "float own[3]; S s{own};\ns.p[n] = 1; // HERE",
        "struct S { float* p; };",
        "own",
        8,
        3,
    ),
    "through an integer": ("((float*)((size_t)a + 4))[n] = 1; // HERE", "", "a", 9, 8),
    "captured pointer": ("[&] {\na[n] = 1; // HERE\n}();", "", "a", 8, 8),
    "captured array": ("int own[2]; [&] {\nown[n] = 1; // HERE\n}();", "", "own", 8, 2),
    "member array": ("Box box;\nbox.items[n] = 1; // HERE", "struct Box { char items[4], more[9]; };", "items", 8, 4),
    "member of an element": (
        "((Box*)b)[1].items[n / 4][0] = 1; // HERE",
        "struct Box { int id, items[2][2]; };",
        "items",
        4,
        4,
    ),
    "struct past the end": ("((Box*)a)[2].items[n - 8] = 1; // HERE", "struct Box { float items[4]; };", "a", 8, 8),
    "std::array": ("std::array<float, 3> own;\nown[n] = 1; // HERE", "#include <array>", "own", 32, 12),
    "heap": ("float* p = new float[2];\np[n] = 1; // HERE", "", None, 32, 8),
}


@pytest.mark.parametrize("name", CASES)
def test_access_outside_an_array(name):
    body, before, array, index, size = CASES[name]
    source = f"{before}\n__global__ void k(float* a, float* b, int n) {{\n{body}\n}}"
    a, b = np.full(8, 5, np.float32), np.full(16, 5, np.float32)
    [finding] = fault(kernel(source)[1, 1, 20], a, b, 8).findings
    assert (finding.kind, finding.line, finding.array, finding.size) == (
        "out-of-bounds",
        marked_line(source),
        array,
        size,
    )
    assert index in (None, finding.index)
    assert (a == 5).all()
    assert (b == 5).all()


@pytest.mark.parametrize(
    ("body", "array", "index", "size"),
    [
        ("g[n] = 1;", "g", 8, 8),
        ("l[n] = 1;", "l", 8, 4),
        ("g[0] = c[n];", "c", 8, 2),
        ("local float tile[3]; tile[n] = 1;", "tile", 8, 3),
        ("float own[3]; own[n] = 1;", "own", 8, 3),
        ("g[0] = vload4(2, g).x;", "g", 8, 8),
        ("vstore3((float3)(1), 2, g);", "g", 6, 8),
        ("atomic_xchg(l + n, 1.0f);", "l", 8, 4),
    ],
)
def test_opencl(body, array, index, size):
    k = kernel(f"kernel void k(global float* g, local float* l, constant float* c, int n) {{\n{body}\n}}")
    [finding] = fault(k[1, 1], np.zeros(8, "f4"), nbgpu.local(16), np.zeros(2, "f4"), 8).findings
    assert (finding.line, finding.array, finding.index, finding.size) == (2, array, index, size)


def test_the_whole_message():
    blur = kernel(
        "__global__ void blur(float* out, int n) {\n"
        "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
        "\tout[i] = n / 3;\n"
        "}"
    )
    error = fault(blur.over(1000), np.zeros(1000, "f4"), 1000)
    assert str(error) == (
        "`blur` wrote past the end of `out`\n"
        "\n"
        "  3 |     out[i] = n / 3;\n"
        "    |     ^^^^^^ index 1000, but `out` has 1000 elements\n"
        "  i = 1000, n = 1000\n"
        "  first in block (3, 0, 0), thread (232, 0, 0); 24 threads in all\n"
        "\n"
        "help: the launch has 1024 threads; guard the write with `if (i < n)`"
    )


def test_the_first_thread_is_the_lowest_on_every_run():
    k = kernel(
        "__global__ void k(int* x) { x[(blockIdx.y * 9 + blockIdx.x) * 12 + threadIdx.y * 4 + threadIdx.x] = 1; }"
    )
    for _ in range(20):
        [finding] = fault(k[(9, 500), (4, 3)], np.zeros(1000, "i4")).findings
        assert (finding.block, finding.thread, finding.threads) == ((2, 9, 0), (0, 1, 0), 9 * 500 * 12 - 1000)


def test_a_helper_s_fault_names_its_caller():
    k = kernel("__device__ int get(int* p) { return p[9]; }\n__global__ void k(int* x) {\n\nx[0] = get(x); }")
    assert "called from line 4" in str(fault(k[1, 1], np.zeros(2, "i4")))


def test_a_forgotten_dynamic_size():
    k = kernel("__global__ void k() { extern __shared__ float s[]; s[threadIdx.x] = 1; }")
    assert "gave no dynamic shared memory" in str(fault(k[1, 4]))


def test_a_pointer_in_a_struct_argument_is_named_by_its_field():
    k = kernel("struct M { int n; float* data; };\n__global__ void k(M m) { m.data[m.n] = 1; }")
    assert fault(k[1, 1], (3, np.zeros(3, "f4"))).findings[0].array == "m.data"


def test_a_fault_while_others_wait_does_not_hang():
    k = kernel("""__global__ void k(int* lock, int* x) {
        while (atomicCAS(lock, 0, 1)) {}
        x[5] = 1;
        atomicExch(lock, 0);
        __syncthreads();
    }""")
    assert fault(k[50, 64], np.zeros(1, "i4"), np.zeros(1, "i4")).findings[0].line == 3


def test_a_fault_ends_a_launch_whose_other_blocks_never_would():
    k = kernel("__global__ void k(int* x) { if (blockIdx.x == 0) x[9] = 1; while (true) {} }")
    assert fault(k[4, 1], np.zeros(1, "i4")).findings[0].index == 9


def test_pointers_may_stray_if_they_come_back():
    k = kernel("""struct Range { float *begin, *end; };
    __global__ void k(float* x, int n) {
        Range r{x - 1000, x + n};
        float* far = x + (1ll << 50);
        r.begin[1000] = r.end[-1] + far[1 - (1ll << 50)];
        memcpy(r.end, x, 0);
    }""")
    x = np.arange(4, dtype="f4")
    k[1, 1](x, 4)
    assert x[0] == 4


def test_no_bounds_turns_the_checks_off():
    source = "__global__ void k(float* x) { __shared__ float s[4]; s[threadIdx.x] = 1; x[0] = 2; }"
    x = np.zeros(1, "f4")
    fault(kernel(source)[1, 5], x)
    kernel(source, bounds=False)[1, 5](x)
    assert x[0] == 2
    fault(kernel(source, bounds=False).options(bounds=True)[1, 5], x)
