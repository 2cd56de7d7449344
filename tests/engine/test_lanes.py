"""The lanes lowering, held against threads and NumPy, and the choice between the two."""

import itertools
import math
import time

import numpy as np
import pytest

import nbgpu
from nbgpu.engine import build
from nbgpu.engine.ir import model
from tests.support import generator
from tests.support.helpers import needs_programs

SAXPY = "__global__ void k(float* y) { int i = blockIdx.x * blockDim.x + threadIdx.x; y[i] = 2 * y[i] + i; }"


def kernel(source, lowering="lanes", **options):
    return nbgpu.compile(source, lowering=lowering, timeout=60, **options)["k"]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.sweep
def test_generated_kernels_do_the_same_either_way(seed):
    results = list(generator.compare(seed))
    assert [item.source for item, _, agrees in results if not agrees] == []
    assert any(how.startswith("lanes") for _, how, _ in results)


def test_a_large_launch_takes_lanes_and_a_small_one_does_not():
    k, y = kernel(SAXPY, "auto"), np.ones(1 << 16, np.float32)
    large, small = k.over(y.size)(y), k.over(256)(y.copy())
    np.testing.assert_array_equal(y, 2 + np.arange(y.size))
    assert (large.lowering, small.lowering, small.reason) == ("lanes", "threads", "the launch is small")


def test_the_settings(monkeypatch):
    k, y = kernel(SAXPY, "auto"), np.ones(1 << 16, np.float32)
    assert k.options(lowering="threads").over(y.size)(y).lowering == "threads"
    monkeypatch.setenv("NBGPU_LOWERING", "lanes")
    assert k.over(256)(y).lowering == "lanes"
    assert k.options(lowering="threads").over(256)(y).lowering == "threads"
    assert "checker" in k.options(check=True).over(256)(y).reason
    monkeypatch.setenv("NBGPU_LOWERING", "vectors")
    with pytest.raises(nbgpu.ArgumentError, match="NBGPU_LOWERING wants auto, lanes or threads"):
        k.over(256)(y)
    with pytest.raises(nbgpu.ArgumentError, match="`lowering` wants auto, lanes or threads"):
        k.options(lowering=True)


MEETINGS = {
    "shuffles in both arms meet": """
        if (t % 2) out[t] = __shfl_xor_sync(~0u, t, 1); else out[t] = 100 + __shfl_xor_sync(~0u, 2 * t, 1);""",
    "one barrier is called from both arms": """
        __shared__ int s[64];
        if (t % 3) { s[t] = t; wait(); out[t] = s[63 - t]; } else { s[t] = -t; wait(); out[t] = 2 * s[63 - t]; }""",
    "lanes reach a barrier in different passes": """
        __shared__ int s[64];
        for (int i = 0; i < n; ++i) if (i == t % 2) { s[t] = i; __syncthreads(); out[t] = s[t ^ 1]; }""",
    "a ballot comes before a break": """
        for (int i = 0; i < n; ++i) if (t % 4 == i) { out[t] = __activemask(); break; }""",
    "a counter is a lock": """
        while (atomicAdd(out, 1) != 0) atomicSub(out, 1);
        out[1] += t;
        atomicSub(out, 1);""",
    "a lock is swapped in against the value seen": """
        int seen = 0, old;
        while ((old = atomicCAS(out, seen, seen | 1)) != seen) seen = old & ~1;
        out[1] += t;
        atomicExch(out, 0);""",
    "some leave before a barrier, with work to do": """
        int sum = 0;
        for (int i = t; i < 20 * n; i += 64) sum += __syncthreads_count(i % 3);
        out[t] = sum;""",
    "a mask comes from a ballot": """
        unsigned mask = __ballot_sync(~0u, t < 20 * n / 2);
        int v = t;
        if (t < 20 * n / 2) v += __shfl_down_sync(mask, v, 1);
        out[t] = __shfl_sync(~0u, v, 3);""",
    "a warp finishes a sum in lockstep": """
        __shared__ volatile int s[64];
        s[t] = t;
        __syncthreads();
        if (t < 32) for (int step = 32; step; step /= 2) s[t] += s[t + step];
        if (t == 0) out[0] = s[0];""",
    "a maximum is swapped in": """
        int old = out[0], assumed;
        do { assumed = old; old = atomicCAS(out, assumed, max(assumed, t * 7 % 50)); } while (assumed != old);""",
}
TAKE_LANES = list(MEETINGS)[6:]


@pytest.mark.parametrize("name", MEETINGS)
def test_threads_that_meet_in_unusual_ways(name):
    source = "__device__ void wait() { __syncthreads(); }\n"
    source += f"__global__ void k(int* out, int n) {{ int t = threadIdx.x; {MEETINGS[name]} }}"
    ours, theirs = np.zeros((2, 64), np.int32)
    launch = kernel(source)[1, 64](ours, 5)
    kernel(source, "threads")[1, 64](theirs, 5)
    np.testing.assert_array_equal(ours, theirs)
    assert theirs.any()
    assert launch.lowering == "lanes" or name not in TAKE_LANES, launch.reason


FAULTS = {
    "a later thread fails in an earlier pass": "for (int i = 0; i < n; ++i) out[t] += out[t + 40 * i] > 999;",
    "two places": "if (t % 2) out[t - 70] = 1; else out[t + 100] = 1;",
    "only the first round counts": "if (t == 40) out[-1] = 1; int v = __shfl_sync(~0u, t, 0); out[v + 500] = 1;",
    "an unsigned index wraps": "out[threadIdx.x - 1] = 1;",
    "one of two arrays": "__shared__ int s[8]; int* p = t % 2 ? s : out; p[t] = 1;",
    "a thread's own array": "int own[4] = {}; own[t % 5] = n; out[t] = own[n % 4];",
    "a whole struct": "((int4*)out)[t] = make_int4(t, n, 1, 2);",
    "a scattered read": "out[t] = out[t * t % 131];",
    "a scattered write from the array's middle": "(out + 64)[t * t % 70 - n * (t == 60) * 40] = 1;",
    "an unsigned index that a pointer would bring back": "out[t] = (out + 64)[unsigned(t * t % 7 - 1)];",
    "an atomic": "atomicAdd(out + 3 * t, 1);",
    "after an atomic that repeats": "for (int i = 0; i < n * (t % 2); ++i) atomicAdd(out, 0); out[t - 64] = 1;",
    "an assertion": "assert(t != 33 + n);",
    "a wrong free": "free(t == n ? out : 0);",
    "a division": "out[t] = n / (t - 9);",
    "barriers within a warp": "if (t % 32 < n) __syncthreads();\nelse { out[t] = 1; __syncthreads(); }",
}


@pytest.mark.parametrize("name", FAULTS)
def test_faults_are_reported_alike(name):
    source = f"__global__ void k(int* out, int n) {{ int t = threadIdx.x;\n{FAULTS[name]} }}"
    findings = []
    for lowering in ("lanes", "threads"):
        how, report = generator.watched(lowering, kernel(source, "auto")[3, 64], np.zeros(128, np.int32), 5)
        findings.append(report)
        assert how == "lanes, with a fault" or lowering == "threads"
    assert findings[0] == findings[1] is not None


SUMS = {
    "few bins": ("atomicAdd(a + x[i] % 7, x[i]);", lambda x: np.bincount(x % 7, x, 1 << 14)),
    "more bins than a core keeps": ("atomicSub(a + x[i], 2);", lambda x: -2 * np.bincount(x, minlength=1 << 14)),
    "one bin, from some lanes": ("if (x[i] % 3) atomicAdd(a, 1);", lambda x: np.bincount(x[x % 3 > 0] * 0, minlength=1 << 14)),
    "a carry into the upper word": (
        "atomicAdd((unsigned long long*)a + x[i] % 2, 1ull << 31);",
        lambda x: (np.bincount(x % 2, minlength=1 << 13).astype(np.int64) << 31).view(np.int32),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", SUMS)
def test_additions_whose_result_nobody_reads(name):
    statement, oracle = SUMS[name]
    k = kernel(f"__global__ void k(const int* x, int* a) {{ int i = blockIdx.x * 96 + threadIdx.x; {statement} }}")
    x, a = np.random.default_rng(2).integers(0, 1 << 14, 96 * 500, np.int32), nbgpu.zeros(1 << 14, np.int32)
    for times in (1, 2):
        assert k[500, 96](x, a).lowering == "lanes"
        np.testing.assert_array_equal(a.get(), oracle(np.tile(x, times)))


@pytest.mark.parametrize("seen", ["a[i]", "b[i]", "(n ? a : b)[i]", "atomicMax(b + i, 0)"])
def test_a_thread_sees_its_own_additions(seen):
    source = f"""__global__ void k(int* a, int* b, int* out, int n) {{
        int i = threadIdx.x;
        for (int j = 0; j < n; ++j) atomicAdd(a + i, i);
        out[i] = {seen};
    }}"""
    a, out = np.zeros((2, 64), np.int32)
    assert kernel(source)[1, 64](a, a, out, 3).lowering == "lanes"
    np.testing.assert_array_equal(out, 3 * np.arange(64))


def test_floats_are_added_to_one_place_one_by_one():
    x, total = np.random.default_rng(3).random(1000, np.float32) ** 9, np.ones(1, np.float32)
    k = kernel(
        "__global__ void k(const float* x, float* total) { if (threadIdx.x % 3) atomicAdd(total, x[threadIdx.x]); }"
    )
    assert k[1, 1000](x, total).lowering == "lanes"
    assert total[0] == np.cumsum(np.append(np.float32(1), x[np.arange(1000) % 3 > 0]))[-1]


def test_output_comes_in_the_same_order():
    source = r"""__global__ void k(int n) {
        for (int i = 0; i < threadIdx.x % n; ++i) printf("%d %d %s\n", threadIdx.x, i, i % 2 ? "odd" : "even");
        __syncthreads();
        if (threadIdx.x % 7 == 0) printf("%d %.1f\n", blockIdx.x, threadIdx.x / 2.0);
    }"""
    ours, theirs = (kernel(source, lowering)[3, 70](4) for lowering in ("lanes", "threads"))
    assert (ours.lowering, ours.stdout) == ("lanes", theirs.stdout)
    assert ours.stdout.startswith("1 0 even\n2 0 even\n2 1 odd\n")


def test_a_fault_is_reported_though_its_block_never_ends():
    source = "__global__ void k(int* out, int n) { if (threadIdx.x == 0) out[-1] = 1; while (n) out[0] += 1; }"
    with pytest.raises(nbgpu.KernelFault, match="index -1"):
        kernel(source)[1, 32](np.zeros(1, np.int32), 1)


def test_a_grid_of_more_threads_than_an_int_can_count():
    source = """__global__ void k(long* out) {
        long i = (long)blockIdx.x * blockDim.x + threadIdx.x;
        if ((int)i == -5) out[0] = i;
    }"""
    out = np.zeros(1, np.int64)
    assert kernel(source)[1 << 22, 1024](out).lowering == "lanes"
    assert out[0] == 2**32 - 5


ULPS = {
    "expf": (np.exp, 1.5),
    "exp2f": (np.exp2, 1.5),
    "tanhf": (np.tanh, 2),
    "logf": (np.log, 1),
    "log2f": (np.log2, 1.5),
    "log10f": (np.log10, 2),
    "sinf": (np.sin, 2),
    "cosf": (np.cos, 2),
    "erff": (np.vectorize(math.erf), 2),
    "erfcf": (np.vectorize(math.erfc), 5),
    "powf": (np.power, 1),
    "exp": (np.exp, 1.5),
    "log": (np.log, 1.5),
    "sin": (np.sin, 1.5),
    "cos": (np.cos, 1.5),
    "pow": (np.power, 2),
}


@pytest.mark.parametrize("name", ULPS)
def test_vector_maths(name):
    rng, (oracle, most) = np.random.default_rng(1), ULPS[name]
    dtype, type, wide = (
        (np.float32, "float", np.float64) if name.endswith("f") else (np.float64, "double", np.longdouble)
    )
    special = [0, -0.0, 1, -1, 2, 0.5, np.inf, -np.inf, np.nan, 1e-42, 88.7, -103, 709.7, -745, 1e6, 3e38, 10.05]
    any_bits = np.frombuffer(rng.bytes(1 << 18), dtype)
    with np.errstate(all="ignore"):
        x = np.concatenate([special, any_bits, *(rng.normal(0, scale, 20000) for scale in (1, 4, 60, 1e5))]).astype(
            dtype
        )
        y, out = np.resize(np.concatenate([special, rng.normal(0, 5, 1002)]), x.size).astype(dtype), np.zeros_like(x)
        arguments = [x, y][: 1 + name.startswith("pow")]
        source = f"""__global__ void k(const {type}* x, const {type}* y, {type}* out, int n) {{
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) out[i] = {name}({", ".join(["x[i]", "y[i]"][: len(arguments)])});
        }}"""
        assert kernel(source).over(x.size)(x, y, out, x.size).lowering == "lanes"
        exact = oracle(*(item.astype(wide) for item in arguments))
        rounded = exact.astype(dtype)
        ordinary = np.isfinite(rounded) & (exact != 0)
        np.testing.assert_array_equal(out[~ordinary], rounded[~ordinary])
        assert np.max((np.abs(out - exact) / np.spacing(np.abs(rounded)))[ordinary]) <= most


@needs_programs
def test_a_program_s_events_leave_out_the_compile_for_lanes(monkeypatch):
    real = build.lanes
    monkeypatch.setattr(build, "lanes", lambda *args: time.sleep(2) or real(*args))
    run = nbgpu.run(f"""{SAXPY}
        int main() {{
            float *y, milliseconds;
            cudaEvent_t start, end;
            cudaMalloc(&y, 4 << 16), cudaEventCreate(&start), cudaEventCreate(&end), cudaEventRecord(start);
            k<<<256, 256>>>(y);
            cudaEventRecord(end), cudaEventSynchronize(end), cudaEventElapsedTime(&milliseconds, start, end);
            printf("%f", milliseconds);
        }}""")
    assert run.launches[0].lowering == "lanes"
    assert 0 < float(run.stdout) < 2000


def test_names_that_another_process_gave_do_not_clash(monkeypatch):
    """A cached program's temporaries are numbered by the process that made it."""
    source = """__global__ void k(const int* x, int* out) {
        int own[64], sum = 0;
        for (int i = 0; i < 64; ++i) own[i] = x[i] + threadIdx.x;
        for (int i = 0; i < 64; ++i) sum += own[i] * x[63 - i];
        out[threadIdx.x] = sum;
    }"""
    x, out = np.arange(64, dtype=np.int32), np.zeros(32, np.int32)
    monkeypatch.setattr(model, "_serial", itertools.count())
    k = kernel(source)
    monkeypatch.setattr(model, "_serial", itertools.count())
    k[1, 32](x, out)
    np.testing.assert_array_equal(out, np.add.outer(np.arange(32), x) @ x[::-1])
