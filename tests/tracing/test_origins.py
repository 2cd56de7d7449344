"""Origins, against the dependences that each algorithm is known to have."""

import pickle

import numpy as np
import pytest

import nbgpu
from nbgpu.backends.cpu.tracing import origins
from nbgpu.learn import Exercise
from nbgpu.tools import worst_origins
from tests.support.helpers import SAXPY, kernel, marked_line

F32 = np.float32


def noise(*shape):
    return np.random.default_rng(0).random(shape, F32)


def inputs(origin):
    found = {(read.array, read.index) for read in origin.inputs}
    assert len(found) == len(origin.inputs)
    return found


def of(name, indices):
    return {(name, index) for index in indices}


MATMUL = """__global__ void k(const float* a, const float* b, float* c, int n) {
    __shared__ float p[4][4], q[4][4];
    int x = threadIdx.x, y = threadIdx.y, column = blockIdx.x * 4 + x, row = blockIdx.y * 4 + y;
    float sum = 0;
    for (int start = 0; start < n; start += 4) {
        p[y][x] = a[row * n + start + x], q[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 4; ++k) sum = fmaf(p[y][k], q[k][x], sum);
        __syncthreads();
    }
    c[row * n + column] = sum; // HERE
}"""
PYTHON_MATMUL = """from numba import float32
@cuda.jit
def k(a, b, c, n):
    p, q = cuda.shared.array((4, 4), float32), cuda.shared.array((4, 4), float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    column, row = cuda.grid(2)
    total = 0
    for start in range(0, n, 4):
        p[y, x], q[y, x] = a[row, start + x], b[start + y, column]
        cuda.syncthreads()
        for k in range(4):
            total += p[y, k] * q[k, x]
        cuda.syncthreads()
    c[row, column] = total  # // HERE"""


@pytest.mark.parametrize("language", ["cuda", "hip", "opencl", "numba"])
def test_a_tiled_matmul(language):
    source = PYTHON_MATMUL if language == "numba" else MATMUL
    source = source if language in ("cuda", "numba") else nbgpu.port(source, language).source
    a, b = noise(2, 12, 12)
    trace = kernel(source, language)[(3, 3), (4, 4)].trace(a, b, np.zeros_like(a), 12)
    for row, column in (0, 0), (6, 9), (11, 2):
        origin = trace.origin("c", (row, column))
        assert inputs(origin) == of("a", ((row, k) for k in range(12))) | of("b", ((k, column) for k in range(12)))
        assert (origin.block, origin.thread) == ((column // 4, row // 4, 0), (column % 4, row % 4, 0))
        assert (origin.line, origin.writes, origin.others) == (marked_line(source), 1, [])
        assert origin.value == pytest.approx((a @ b)[row, column], rel=1e-5)
        assert all(read.value == {"a": a, "b": b}[read.array][read.index] for read in origin.inputs)
    assert trace.origin("c", 14) == trace.origin("c", (1, 2)) == trace.origin("c", (-11, 2))


def test_a_stencil_with_a_halo():
    source = """__constant__ float weights[5] = {1, 2, 3, 2, 1};
    __global__ void k(const float* x, float* y, int n) {
        extern __shared__ float tile[];
        int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
        tile[t + 2] = x[i];
        if (t < 2) tile[t] = i >= 2 ? x[i - 2] : 0, tile[t + 18] = i + 16 < n ? x[i + 16] : 0;
        __syncthreads();
        y[i] = 0;
        for (int j = 0; j < 5; j++) y[i] += weights[j] * tile[t + j];
    }"""
    trace = kernel(source)[3, 16, 80].trace(noise(48), noise(48), 48)
    for i in range(48):
        origin = trace.origin("y", i)
        assert inputs(origin) == of("x", range(max(i - 2, 0), min(i + 3, 48)))
        assert (origin.writes, [read.index for read in origin.others]) == (6, [0, 1, 2, 3, 4])


SCANS = """__global__ void doubling(float* x) {
    __shared__ float s[2][32];
    int t = threadIdx.x, side = 0;
    s[0][t] = x[blockIdx.x * 32 + t];
    for (int d = 1; d < 32; d *= 2, side ^= 1) {
        __syncthreads();
        s[!side][t] = s[side][t] + (t >= d ? s[side][t - d] : 0);
    }
    x[blockIdx.x * 32 + t] = s[side][t];
}
__global__ void tree(float* x) {
    int t = threadIdx.x;
    x += blockIdx.x * 32;
    for (int d = 1; d < 32; d *= 2) { if ((t + 1) % (2 * d) == 0) x[t] += x[t - d]; __syncthreads(); }
    if (t == 31) x[t] = 0;
    for (int d = 16; d; d /= 2) {
        __syncthreads();
        if ((t + 1) % (2 * d) == 0) { float left = x[t - d]; x[t - d] = x[t]; x[t] += left; }
    }
}"""


@pytest.mark.parametrize(("name", "is_inclusive"), [("doubling", True), ("tree", False)])
def test_scans(name, is_inclusive):
    trace = nbgpu.compile(SCANS)[name][2, 32].trace(noise(64))
    for i in range(64):
        assert inputs(trace.origin("x", i)) == of("x", range(i // 32 * 32, i + is_inclusive))


REDUCTIONS = """template <class T> __device__ T warp_sum(T v) {
    for (int d = warpSize / 2; d; d /= 2) v += __shfl_down_sync(~0ull, v, d);
    return v;
}
__global__ void by_warp(const float* x, float* sums) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    double sum = warp_sum<double>(x[i]);
    if (i % warpSize == 0) sums[i / warpSize] = sum;
}
__global__ void whole(const float* x, float* sums) {
    float sum = warp_sum(x[blockIdx.x * blockDim.x + threadIdx.x]);
    if (threadIdx.x % warpSize == 0) atomicAdd(sums, sum);
}
__global__ void parts(const float* x, float* y) {
    int t = threadIdx.x;
    y[t] = __shfl_xor_sync(~0ull, x[t], 5);
    y[t + 128] = __any_sync(~0ull, x[t] > 0.5f);
    y[t + 256] = __syncthreads_count(x[t] > 0.5f);
}"""


@pytest.mark.parametrize(("language", "device", "width"), [("cuda", "cpu", 32), ("hip", "cpu:wave64", 64)])
def test_shuffle_reductions(language, device, width):
    module, x = nbgpu.compile(REDUCTIONS, language, device=device), noise(384)
    trace = module["by_warp"][3, 128].trace(x, noise(12))
    for warp in range(384 // width):
        assert inputs(trace.origin("sums", warp)) == of("x", range(warp * width, (warp + 1) * width))
    whole = module["whole"][3, 128].trace(x, noise(1)).origin("sums")
    assert (inputs(whole), whole.writes, whole.block) == (of("x", range(384)) | {("sums", 0)}, 384 // width, (2, 0, 0))
    trace = module["parts"][1, 128].trace(x, noise(384))
    assert [inputs(trace.origin("y", 70 + start)) for start in (0, 128, 256)] == [
        *({("x", 67)}, of("x", range(64, 64 + width)), of("x", range(128)))
    ]


def test_each_number_of_a_vector_or_a_struct_has_its_own():
    source = """struct Pair { float a, b; };
    __device__ float4 turned(float4 v) { return make_float4(v.w, v.x + v.y, 1, v.z); }
    __device__ Pair swapped(Pair p) { return {p.b, p.a}; }
    __global__ void k(const float* x, float* y, Pair* pairs, const unsigned char* bytes, const int* which) {
        ((float4*)y)[0] = turned(((const float4*)x)[1]);
        float own[3] = {x[0], x[1], x[2]};
        y[4] = own[which[0]];
        y[5] = swapped(pairs[1]).a;
        y[6] = ((const uchar4*)bytes)[1].z;
        y[7] = x[0] > 2 ? x[1] : x[2];
        auto scaled = [&](float v) { return v * own[0]; };
        pairs[0].b = scaled(x[3]);
    }"""
    pairs = np.zeros(2, [("a", F32), ("b", F32)])
    trace = kernel(source)[1, 1].trace(noise(8), noise(8), pairs, np.zeros(8, np.uint8), np.ones(1, np.int32))
    assert [[read.element for read in trace.origin("y", i).inputs] for i in range(8)] == [
        *(["x[7]"], ["x[4]", "x[5]"], [], ["x[6]"], ["x[1]"], ["pairs[1].b"], ["bytes[6]"], ["x[2]"])
    ]
    assert [read.element for read in trace.origin("pairs", 0).inputs] == ["x[0]", "x[3]", "pairs[0].a"]
    assert "It came from no element" in str(trace.origin("y", 2))


def test_opencls_vectors_and_group_functions():
    source = """__kernel void k(__global const float* x, __global float4* y, __global float* sums) {
        int t = get_local_id(0);
        float4 v = vload4(t, x), w = v.wzyx * 2;
        w.y = dot(v.xy, (float2)(1));
        y[t] = w;
        sums[t] = work_group_scan_inclusive_add(v.x);
    }"""
    trace = kernel(source, "opencl", flags=["-cl-std=CL2.0"])[1, 4].trace(noise(16), noise(4, 4), noise(4))
    assert [inputs(trace.origin("y", (1, part))) for part in range(4)] == [
        of("x", own) for own in ([7], [4, 5], [5], [4])
    ]
    assert inputs(trace.origin("y", 1)) == of("x", [4, 5, 7])
    assert inputs(trace.origin("sums", 2)) == of("x", [0, 4, 8])


def test_through_other_blocks():
    source = """#include <cooperative_groups.h>
    __global__ void k(const float* x, float* between, float* y) {
        between[blockIdx.x] = x[blockIdx.x] * 2;
        cooperative_groups::this_grid().sync();
        y[blockIdx.x] = between[3 - blockIdx.x];
    }"""
    trace = kernel(source)[4, 1].trace(*noise(3, 4))
    assert [inputs(trace.origin("y", i)) for i in range(4)] == [{("x", 3 - i)} for i in range(4)]


def test_a_writer_that_reads_another_blocks_result_afterwards():
    source = """__global__ void k(const float* x, float* y) {
        if (blockIdx.x == 0) y[0] = -1;
        else { y[1] = x[1]; if (y[0] > 0) y[1] = x[0]; }
    }"""
    assert inputs(kernel(source)[2, 1].trace(noise(2), noise(2)).origin("y", 1)) == {("x", 1)}


def test_tensor_cores_say_that_they_are_rough():
    source = """#include <mma.h>
    using namespace nvcuda::wmma;
    __global__ void k(const half* a, const half* b, float* c) {
        fragment<matrix_a, 16, 16, 16, half, row_major> p; fragment<matrix_b, 16, 16, 16, half, row_major> q;
        fragment<accumulator, 16, 16, 16, float> sum;
        fill_fragment(sum, 0); load_matrix_sync(p, a, 16); load_matrix_sync(q, b, 16);
        mma_sync(sum, p, q, sum); store_matrix_sync(c, sum, 16, mem_row_major);
    }"""
    origin = kernel(source)[1, 32].trace(*noise(2, 16, 16).astype(np.float16), noise(16, 16)).origin("c", (3, 5))
    assert inputs(origin) >= of("a", ((3, k) for k in range(16))) | of("b", ((k, 5) for k in range(16)))
    assert "may be more than" in str(origin)


def test_an_element_that_nothing_wrote_says_so():
    y = noise(8)
    origin = kernel(SAXPY)[1, 4].trace(2, noise(8), y, 8).origin("y", 5)
    assert (origin.block, origin.thread, origin.line, origin.inputs, origin.value) == (None, None, None, [], y[5])
    assert str(origin) == "Nothing wrote `y[5]`."


def test_shared_memory_and_a_missing_barrier():
    source = "__global__ void k(float* x) {\n __shared__ float s[4];\n int t = threadIdx.x, i = blockIdx.x * 4 + t;\n s[t] = x[i];\n x[i] = s[3 - t]; }"
    trace = kernel(source)[2, 4].trace(noise(8))
    assert "`s[3]`, which nothing had written yet" in str(trace.origin("x", 4))
    origin = trace.origin("s", 1, block=1)
    assert (origin.line, origin.thread, inputs(origin)) == (4, (1, 0, 0), {("x", 5)})
    assert origin.rows == [{"array": "x", "index": 5, "member": "", "value": noise(8)[5], "line": 4}]
    with pytest.raises(nbgpu.ArgumentError, match="each block has a `s` of its own"):
        trace.origin("s", 1)


def test_bad_elements():
    trace = kernel(SAXPY)[1, 4].trace(2, noise(2, 4), noise(8), 8)
    with pytest.raises(KeyError, match="its arrays are x, y"):
        trace.origin("n", 0)
    for name, index, message in ("y", 8, "has 8 elements"), ("x", (0, 4), r"has the shape \(2, 4\)"), ("y", (0, 0), "no `y.0, 0.`"), ("y", "1", "an integer"):  # fmt: skip
        with pytest.raises(nbgpu.ArgumentError, match=message):
            trace.origin(name, index)


def test_limits_and_faults_are_told(monkeypatch):
    source = """__global__ void sum(const float* x, float* y, int n) { for (int i = 0; i < n; i++) *y += x[i % 64]; }
    __global__ void endless(float* y) { while (true) {} }
    __global__ void faulty(float* y) { y[threadIdx.x] = 1; }"""
    module = nbgpu.compile(source)
    monkeypatch.setattr(origins, "MOST_INPUTS", 10)
    origin = module["sum"][1, 1].trace(noise(64), noise(1), 64).origin("y")
    assert (len(origin.inputs), "Only the first" in str(origin)) == (10, True)
    with pytest.raises(nbgpu.KernelTimeout, match="still in a loop at line 2"):
        module["endless"][1, 1].trace(noise(1)).origin("y")
    assert "The launch faults" in str(module["faulty"][1, 4].trace(noise(2)).origin("y", 1))


def test_too_little_memory_leaves_the_writer(monkeypatch):
    trace = kernel("__global__ void k(const float* x, float* y) { float s = 0; for (int i = 0; i < 1 << 22; i++) s += x[i & 1]; *y = s; }")[1, 1].trace(noise(2), noise(1))  # fmt: skip
    monkeypatch.setattr("nbgpu.backends.cpu.machine.available_memory", lambda: 64 << 20)
    origin = trace.origin("y")
    assert (origin.thread, origin.inputs) == ((0, 0, 0), [])
    assert "more memory than the limit" in str(origin)
    assert "no element" not in str(origin)


def test_a_kernel_that_launches_kernels_is_refused():
    source = "__global__ void child(float* y) { *y = 1; }\n__global__ void k(float* y) { child<<<1, 1>>>(y); }"
    trace = nbgpu.compile(source)["k"][1, 1].trace(noise(1))
    assert "The kernels that it launches are not run" in str(trace.thread())
    with pytest.raises(nbgpu.Error, match="an origin is not followed into those"):
        trace.origin("y")


STRIDED = """__global__ void k(const float* a, float* sums, int rows, int columns) {
    int row = threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int j = 0; j < columns; j++) sum += a[row + j * rows];
    sums[row] = sum;
}"""


def test_compare_tells_the_origin_of_its_worst_element(monkeypatch):
    a = np.zeros((4, 8), F32)
    a[3, 6:] = 1, 9
    args = [kernel(STRIDED)[1, 4]], a, np.zeros(4, F32), 4, 8
    result = pickle.loads(pickle.dumps(nbgpu.compare(*args, expected={"sums": a.sum(1)[::-1]})))
    [origin], text = result.origins.values(), str(result)
    assert (origin.index, origin.line, len(origin.inputs)) == (0, 6, 8)
    assert "`sums[0]` = 0.0 was written by thread (0, 0, 0) of block (0, 0, 0) at line 6." in text
    assert "8 elements of `a`: `a[0, 0], a[0, 4], a[1, 0], ..., a[3, 4]`" in text
    assert "Nothing wrote `sums[3]`" in str(
        nbgpu.compare([kernel(STRIDED)[1, 2]], *args[1:], expected={"sums": a.sum(1)})
    )
    monkeypatch.setattr(worst_origins, "MOST_WORK", 10)
    assert "written by" not in str(nbgpu.compare(*args, expected={"sums": a.sum(1)[::-1]}))


def test_the_grader_tells_it_too():
    task = Exercise(
        lambda rng, n: {"matrix": rng.random((n, 8), F32), "out": np.zeros(n, F32), "rows": n, "columns": 8},
        lambda matrix, **_: {"out": matrix.sum(1)},
        sizes=[4],
    )
    problem = task.grade(kernel(STRIDED), seed=1).problem
    assert "at line 6. It came from 8 elements of `a`" in problem
    assert "The kernel never wrote it" in task.grade(kernel(STRIDED.replace("row + j * rows", "row * 8 + j").replace(">= rows", ">= 3"))).problem  # fmt: skip
