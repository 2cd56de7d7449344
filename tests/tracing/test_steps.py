import gc
import pickle

import numpy as np
import pytest

import nbgpu
from nbgpu import Pointer
from tests.support.helpers import SAXPY, kernel, marked_line, needs_programs

F32, I32 = np.float32, np.int32


def zeros(*shape, dtype=I32):
    return np.zeros(shape, dtype)


def seen(accesses):
    return [(each.array, each.index, each.value) for each in accesses]


def lines(steps):
    return [step.line for step in steps]


DOUBLING = {
    "cuda": "__global__ void k(const float* x, float* y) {\n int i = blockIdx.x * blockDim.x + threadIdx.x;\n float v = 2 * x[i];\n y[i] = v;\n}",
    "opencl": "__kernel void k(__global const float* x, __global float* y)\n{ int i = get_global_id(0);\n float v = 2 * x[i];\n y[i] = v;\n}",
    "numba": "@cuda.jit\ndef k(x, y):\n    i = cuda.grid(1)\n    v = 2 * x[i]\n    y[i] = v",
}
DOUBLING["hip"] = DOUBLING["cuda"]


@pytest.mark.parametrize("device", ["cpu", "cpu:wave64"])
@pytest.mark.parametrize("language", DOUBLING)
def test_each_language_on_each_engine(language, device):
    x, y = np.arange(256, dtype=F32), zeros(256, dtype=F32)
    trace = kernel(DOUBLING[language], language, device=device)[2, 128].trace(x, y)
    first, second, third = steps = trace.thread(block=1, thread=70)
    assert lines(steps) == [line + (language == "numba") for line in (2, 3, 4)]
    assert first.variables == {"x": Pointer("x", 0), "y": Pointer("y", 0), "i": 198}
    assert (second.variables["v"], seen(second.reads), second.writes) == (396, [("x", 198, 198)], [])
    assert (third.reads, seen(third.writes)) == ([], [("y", 198, 396)])
    assert (steps.block, steps.thread, steps.ending, trace.warp_size) == ((1, 0, 0), (70, 0, 0), "", 64 if "64" in device else 32)  # fmt: skip
    assert not y.any()


def test_every_kind_of_variable():
    source = """#include <cuda_fp16.h>
    struct Inner { short s; bool on; };
    struct Outer { Inner inner; double pair[2]; const int* at; };
    enum Colour { RED, GREEN };
    __global__ void k(const int* x, float4* v, Outer given) {
        __shared__ float tile[4][5];
        unsigned char small = 200; long long big = -1ll << 40; Colour colour = GREEN; __half h = 1.5f; float tenth = 0.1f;
        float4 four = v[1];
        int table[2][2] = {{1, 2}, {3, 4}}, large[100], unset;
        large[3] = 1;
        Outer copy = given;
        copy.inner.s = -3, copy.at = x + 2;
        float* cell = &tile[2][3];
        const int *end = x + 8, *before = x - 1, *none = nullptr, *own = &table[1][0];
        v[2].y = four.w;
    }"""
    v = np.arange(12, dtype=F32).reshape(3, 4)
    given = {"inner": {"s": 1, "on": True}, "pair": [0.5, 2], "at": None}
    steps = kernel(source)[1, 1].trace(np.arange(8, dtype=I32), v, given).thread()
    assert steps[-1].variables == {
        **dict(x=Pointer("x", 0), v=Pointer("v", 0), given=given, small=200, big=-(1 << 40), colour=1, h=1.5, tenth=F32(0.1)),
        **dict(four=(4, 5, 6, 7), table=[[1, 2], [3, 4]], large=Pointer("large", 0), cell=Pointer("tile", (2, 3))),
        "copy": {"inner": {"s": -3, "on": True}, "pair": [0.5, 2], "at": Pointer("x", 2)},
        **dict(end=Pointer("x", 8), before=Pointer("x", -1), none=None, own=Pointer("table", (1, 0))),
    }  # fmt: skip
    assert seen(steps[1].reads) == [("v", 1, (4, 5, 6, 7))]
    assert repr(steps[-1].writes) == "[v[2].y = 7.0]"
    assert "tenth = 0.1" in repr(steps[0])
    assert "cell = &tile[2, 3]" in str(steps)


def test_pythons_variables_and_layouts():
    source = """from numba import float32
@cuda.jit
def k(a, out, z):
    own = cuda.local.array(2, float32)
    total = 0
    pair = (cuda.threadIdx.x, 0.5, True)
    row = a[2]
    own[1] = row[1]
    total += own[1]
    out[1, 2] = total + z.imag"""
    a = np.arange(12, dtype=F32).reshape(3, 4)
    steps = kernel(source, "numba")[1, 2].trace(a, np.zeros((2, 3), order="F"), 1 + 2j).thread(0, 1)
    assert lines(steps) == list(range(4, 11))
    assert [type(step.variables["total"]) for step in (steps[1], steps[-1])] == [int, float]
    assert steps[-1].variables == {
        **dict(a=Pointer("a", (0, 0)), out=Pointer("out", (0, 0)), z=1 + 2j, own=[0, 9], total=9),
        **dict(pair=(1, 0.5, True), row=Pointer("a", (2, 0))),
    }
    assert (seen(steps[4].reads), seen(steps[-1].writes)) == ([("a", (2, 1), 9)], [("out", (1, 2), 11)])


def test_pythons_records_and_complex_numbers():
    source = "@cuda.jit\ndef k(z, rows):\n    z[0] = z[1] * 2\n    rows[1].count = rows[0].pair[1]"
    rows = np.ones(2, [("count", I32), ("pair", F32, 2)])
    steps = kernel(source, "numba")[1, 1].trace(np.array([0, 1 + 2j]), rows).thread()
    assert [(str(step.reads), str(step.writes)) for step in steps] == [
        ("[z[1].real = 1.0, z[1].imag = 2.0]", "[z[0] = (2+4j)]"),
        ("[rows[0].pair[1] = 1.0]", "[rows[1].count = 1]"),
    ]


def test_a_pointer_into_no_array_has_its_address():
    source = """__global__ void k(int* x) {
        static const int table[2] = {4, 5};
        const char* text = "hi"; int* heap = new int(table[x[0]]); const int* end = table + 2; }"""
    own = kernel(source)[1, 1].trace(zeros(1)).thread()[-1].variables
    assert (own["text"].array, own["heap"].array, own["end"]) == ("", "", Pointer("table", 2))


def test_scopes_loops_and_jumps():
    source = """__global__ void k(int* x) {
        int v = 1, last;
        for (int i = 0; i < 3; i++) {
            if (i == 1)
                continue;
            int v = 10 + i;
            last = v;
        }
        for (int j = 0; j < 2; j++) v += x[j];
        while (true) {
            if (++v > 2) break;
        }
        if (v)
            return;
        x[0] = 1;
    }"""
    steps = kernel(source)[1, 1].trace(zeros(2)).thread()
    assert lines(steps) == [2, 3, 4, 6, 7, 3, 4, 5, 3, 4, 6, 7, 3, 9, 9, 9, 11, 11, 13, 14]
    assert [step.variables["v"] for step in steps[:13]] == [1, 1, 1, 10, 10, 1, 1, 1, 1, 1, 12, 12, 1]
    assert ["last" in step.variables for step in steps[3:5]] == [False, True]
    assert [seen(step.reads) for step in steps[13:16]] == [[("x", 0, 0)], [("x", 1, 0)], []]
    assert steps[-1].variables == {"x": Pointer("x", 0), "v": 3, "last": 12}


def test_calls_into_device_functions():
    source = """__device__ int factorial(int n, int& calls) {
        calls++;
        return n < 2 ? 1 : n * factorial(n - 1, calls);
    }
    template <class F> __device__ int apply(F f) { return f(2); }
    __global__ void k(int* x) {
        int calls = 0;
        x[1] = factorial(x[0], calls) +
               abs(x[2]);
        x[2] = apply([](int v) { return v + 1; });
    }"""
    steps = kernel(source)[1, 1].trace(np.array([2, 0, -5], I32)).thread()
    outer, inner = (("k", 8),), (("k", 8), ("factorial", 3))
    assert [(step.line, step.function, step.calls) for step in steps[:7]] == [
        *[(7, "k", ()), (2, "factorial", outer), (2, "factorial", inner), (3, "factorial", inner)],
        *[(3, "factorial", outer), (9, "k", ()), (8, "k", ())],
    ]
    assert steps[2].variables == {"n": 1, "calls": Pointer("calls", ())}
    assert (steps[6].variables["calls"], seen(steps[6].reads), seen(steps[6].writes)) == (
        2,
        [("x", 0, 2)],
        [("x", 1, 7)],
    )
    assert [(len(step.calls), step.variables.get("v")) for step in steps[7:]] == [(2, 2), (1, None), (0, None)]


def test_a_function_in_a_header_has_its_file(tmp_path):
    (tmp_path / "half.h").write_text("__device__ int half(int v) {\n    return v / 2;\n}\n")
    source = '#include "half.h"\n__global__ void k(int* x) { *x = half(*x); }'
    steps = kernel(source, include_dirs=[tmp_path])[1, 1].trace(np.array([8], I32)).thread()
    assert [(step.file and step.file[-6:], step.line, step.text.strip()[:6]) for step in steps] == [("half.h", 2, "return"), (None, 2, "__glob")]  # fmt: skip


def test_every_kind_of_memory():
    source = """__constant__ int weights[2] = {5, 6};
    __device__ int counter;
    struct Both { const float* in; };
    __global__ void k(Both both, const void* raw, int* out) {
        extern __shared__ char pool[];
        __shared__ int one;
        ((float*)pool)[2] = both.in[1];
        one = weights[1] + ((const short*)raw)[3];
        __syncthreads();
        out[0] = atomicAdd(&counter, one);
        atomicCAS(out, 99, 1);
        float2 two = ((const float2*)both.in)[1];
    }"""
    module = nbgpu.compile(source)
    module.symbols["counter"] = 40
    trace = module["k"][1, 1, 16].trace({"in": np.arange(4, dtype=F32)}, np.arange(4, dtype=np.int16), zeros(1))
    module.symbols["counter"] = 0
    assert [(str(step.reads), str(step.writes), step.barrier) for step in trace.thread()] == [
        ("[both.in[1] = 1.0]", "[pool[2] = 1.0]", False),
        ("[weights[1] = 6, raw[3] = 3]", "[one = 9]", False),
        ("[]", "[]", True),
        ("[one = 9, counter = 40]", "[counter = 49, out[0] = 40]", False),
        ("[out[0] = 40]", "[]", False),
        ("[both.in[2] = 2.0, both.in[3] = 3.0]", "[]", False),
    ]
    assert trace.origin("counter").value == 49
    assert seen(trace.origin("pool", 2).inputs) == [("both.in", 1, 1)]
    assert module.symbols["counter"] == 0


def test_an_array_of_several_dimensions_has_tuples_and_one_passed_twice_has_both_names():
    source = "__global__ void k(const int* a, int* b, int (*rows)[3]) {\n b[7] = a[5] + rows[1][2]; }"
    both = np.arange(12, dtype=I32).reshape(3, 4)
    [step] = kernel(source)[1, 1].trace(both, both, np.arange(6, dtype=I32)).thread()
    assert (seen(step.reads), seen(step.writes)) == ([("a", (1, 1), 5), ("rows", (1, 2), 5)], [("b", (1, 3), 10)])


@pytest.mark.parametrize("place", [np.array, nbgpu.to_device])
def test_it_keeps_copies_and_changes_nothing(place):
    x, y = place(np.ones(8, F32)), place(np.ones(8, F32))
    saxpy = kernel(SAXPY)[1, 8]
    trace = saxpy.trace(2, x, y=y, n=8)
    saxpy(5, x, y, 8)
    del x
    gc.collect()
    assert [seen(trace.thread(0, 3)[-1].writes) for _ in range(2)] == [[("y", 3, 3)]] * 2
    assert (np.asarray(y.get() if place is nbgpu.to_device else y) == 6).all()


def test_a_thread_sees_what_earlier_blocks_did():
    source = """__global__ void ticket(int* next) { int own = atomicAdd(next, 1); }
    __global__ void chain(int* x) { int v = x[blockIdx.x]; x[blockIdx.x + 1] = v + 2; }"""
    module = nbgpu.compile(source)
    assert module["ticket"][5000, 64].trace(zeros(1)).thread(4999, 3)[-1].variables["own"] == 4999 * 64 + 3
    near = module["chain"][9, 1].trace(zeros(10)).thread(8)
    assert (near[0].variables["v"], near.notes) == (16, [])
    far = module["chain"][1 << 20, 1].trace(zeros((1 << 20) + 1)).thread(900_000)
    assert far[0].variables["v"] == 0
    assert "as if it were the first" in str(far)


def test_blocks_that_wait_for_each_other():
    source = """#include <cooperative_groups.h>
    __global__ void synced(int* x) {
        x[blockIdx.x] = blockIdx.x + 10;
        cooperative_groups::this_grid().sync();
        int next = x[(blockIdx.x + 1) % 3];
    }
    __global__ void spinning(volatile int* x) {
        if (blockIdx.x == 1) x[0] = 7;
        while (!x[0]);
        int got = x[0];
    }"""
    module = nbgpu.compile(source)
    steps = module["synced"][3, 2].trace(zeros(3)).thread(0, 1)
    assert (steps[-1].variables["next"], [step.barrier for step in steps]) == (11, [False, True, False])
    assert module["spinning"][2, 1].trace(zeros(1)).thread()[-1].variables["got"] == 7


def test_memory_does_not_grow_with_the_grid():
    saxpy, x = kernel(SAXPY), np.ones(1 << 20, F32)
    small, large = (saxpy[blocks, 256].trace(2, x, x.copy(), x.size).thread(blocks - 1, 5) for blocks in (2, 4096))
    assert small.memory_bytes == large.memory_bytes < 1000
    assert seen(large[-1].writes) == [("y", x.size - 251, 3)]


def test_the_last_group_may_be_smaller():
    source = "__kernel void k(__global int* x) { size_t i = get_global_id(0) + 10 * get_global_id(1); }"
    trace = kernel(source, "opencl", flags=["-cl-std=CL2.0"]).over(10, 2, block=(8, 2)).trace(zeros(1))
    assert trace.thread(1, (1, 1))[0].variables["i"] == 19
    with pytest.raises(nbgpu.ArgumentError, match="there is no thread"):
        trace.thread(1, (2, 0))


ENDLESS = """__global__ void k(int* x, int stuck) {
    int n = 0;
    while (threadIdx.x == stuck) n++;
    x[threadIdx.x] = 1;
    __syncthreads();
    n = 5;
}"""


def test_an_endless_loop_gives_its_first_steps():
    trace = kernel(ENDLESS)[1, 4].trace(zeros(4), 1)
    steps = trace.thread(0, 1)
    assert (len(steps), steps[-1].variables["n"]) == (100_000, 99_999)
    assert "first steps, up to the limit of 100,000" in steps.ending
    assert steps.ending in str(steps)
    assert "99,960 more" in steps._repr_html_()
    assert lines(trace.thread(0, 1, most_steps=3)) == [2, 3, 3]


def test_another_threads_endless_loop_is_named():
    steps = kernel(ENDLESS)[1, 4].trace(zeros(4), 1).thread(0, 3)
    assert lines(steps) == [2, 3, 4, 5]
    assert "thread (1, 0, 0) of block (0, 0, 0) was still in a loop at line 3" in steps.ending


def test_a_timeout_leaves_the_steps_so_far():
    source = ENDLESS.replace("n++", "n += sinf(x[0])")
    steps = kernel(source, timeout=0.1)[1, 4].trace(np.ones(4, I32), 1).thread(0, 3)
    assert "stopped at its timeout of 0.1 s" in steps.ending
    assert lines(steps) == [2, 3, 4, 5][: len(steps)]


def test_a_full_log_says_so():
    source = "struct Row { int v[4096]; };\n__global__ void k(Row* x) { for (;;) x[1] = x[0]; }"
    steps = kernel(source)[1, 1].trace(zeros(2, dtype=[("v", I32, 4096)])).thread()
    assert 1000 < len(steps) < 1100
    assert "limit of 31.8 MiB" in steps.ending


def test_a_fault_ends_the_steps():
    source = "__global__ void k(int* x) {\n int i = threadIdx.x * 2;\n x[i] = 1;\n __syncthreads();\n i = 0; }"
    trace = kernel(source, bounds=False)[1, 4].trace(zeros(6))
    own, other = trace.thread(0, 3), trace.thread(0, 0)
    assert (lines(own), own[-1].writes, own.fault.index, own.ending) == ([2, 3], [], 6, "The thread faults in its last step.")  # fmt: skip
    assert (lines(other), other.fault.thread) == ([2, 3, 4], (3, 0, 0))
    assert "wrote past the end of `x`" in str(other)


def test_a_template_a_port_and_a_kernel_for_another_device():
    template = kernel("template <class T> __global__ void k(T* x) { T v = x[0] + 1; }")
    assert template[1, 1].trace(np.ones(1)).thread()[0].variables["v"] == 2
    args = 2, np.ones(4, F32), np.ones(4, F32), 4
    for saxpy in nbgpu.port(kernel(SAXPY), "opencl").compile()["saxpy"], kernel(SAXPY).on("opencl:cpu"):
        trace = saxpy[1, 4].trace(*args)
        assert (trace.device, seen(trace.thread(0, 2)[-1].writes)) == ("cpu", [("y", 2, 3)])


@needs_programs
def test_a_recorded_launch():
    source = """struct Pair { int* to; };
    __constant__ int bias;
    __global__ void add(const int* x, Pair pair) {
        pair.to[threadIdx.x] += x[threadIdx.x] + bias; // HERE
    }
    int main() {
        int *x, *y, given = 100;
        cudaMallocManaged(&x, 32), cudaMallocManaged(&y, 16);
        for (int i = 0; i < 8; i++) x[i] = i, y[i / 2] = 0;
        cudaMemcpyToSymbol(bias, &given, 4);
        add<<<1, 4>>>(x, Pair{y});
        add<<<1, 4>>>(x + 4, Pair{y});
        cudaDeviceSynchronize();
    }"""
    run = nbgpu.run(source, record=True)
    assert seen(nbgpu.trace(run).thread(0, 1)[0].writes) == seen(nbgpu.trace(run, "add").thread(0, 1)[0].writes) == [("pair.to", 1, 101)]  # fmt: skip
    origin = nbgpu.trace(run, 2).origin("pair.to", 1)
    assert (origin.line, origin.value) == (marked_line(source), 206)
    assert (sorted(seen(origin.inputs)), str(origin.others)) == ([("pair.to", 1, 101), ("x", 1, 5)], "[bias = 100]")
    with pytest.raises(nbgpu.ArgumentError, match=r"(?s)no launch 3.*it has 1 \(`add`\), 2"):
        nbgpu.trace(run, 3)
    with pytest.raises(nbgpu.ArgumentError, match="record=True"):
        nbgpu.trace(nbgpu.run(source))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (dict(block=6), "there is no block 6"),
        (dict(block=(0, 2)), "the grid is 3 \u00d7 2"),
        (dict(thread=-1), "there is no thread -1"),
        (dict(thread=(0, 0, 0, 0)), "there is no thread"),
        (dict(thread=1.5), "an integer or a tuple"),
        (dict(most_steps=0), "above zero"),
    ],
)
def test_bad_positions(given, message):
    with pytest.raises(nbgpu.ArgumentError, match=message):
        kernel(SAXPY)[(3, 2), 4].trace(2, zeros(4, dtype=F32), zeros(4, dtype=F32), 4).thread(**given)


def test_text_html_and_rows():
    source = "__global__ void k(int* x) {\n int i = 1 < 2; // <b>&\n x[i] = 3; }"
    trace = kernel(source)[1, 1].trace(zeros(2))
    steps, origin = trace.thread(), trace.origin("x", 1)
    assert [(row["step"], row["line"], row["variables"]["i"]) for row in trace.rows] == [(0, 2, 1), (1, 3, 1)]
    assert trace.rows == steps.rows == trace.stepper().rows
    for view in trace, steps, trace.stepper():
        assert "wrote x[1] = 3" in repr(view)
        assert "// &lt;b&gt;&amp;" in view._repr_html_()
    assert "was written by thread" in origin._repr_html_()
    assert pickle.loads(pickle.dumps(steps[0].variables)) == steps[0].variables
    kinds = nbgpu.Trace, nbgpu.Steps, nbgpu.Step, nbgpu.Access, nbgpu.Origin, nbgpu.Stepper
    assert tuple(map(type, (trace, steps, steps[0], steps[1].writes[0], origin, trace.stepper()))) == kinds
