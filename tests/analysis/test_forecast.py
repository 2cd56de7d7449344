"""Forecasts against published timings, against the profiler's counts, and against what each remedy should do."""

import re

import numpy as np
import pytest

import nbgpu
from nbgpu.analysis import cards
from nbgpu.analysis.forecast import accuracy
from nbgpu.backends.cpu import metering
from tests.support.helpers import ROOT, SAXPY, kernel, marked_line

f32 = np.float32
N = 1 << 22
INDEX = "int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;"
MATMULS = {
    "down": "int r = X, c = Y; float s = 0; for (int k = 0; k < n; ++k) s += a[r * n + k] * b[k * n + c];",
    "along": "int r = Y, c = X; float s = 0; for (int k = 0; k < n; ++k) s += a[r * n + k] * b[k * n + c];",
    "tiled": """int r = Y, c = X, x = threadIdx.x, y = threadIdx.y; float s = 0; __shared__ float p[32][32], q[32][32];
        for (int t = 0; t < n; t += 32) {
            p[y][x] = a[r * n + t + x], q[y][x] = b[(t + y) * n + c];
            __syncthreads();
            for (int k = 0; k < 32; ++k) s += p[y][k] * q[k][x];
            __syncthreads();
        }""",
}


def matmul(name):
    defines = {axis.upper(): f"(blockIdx.{axis} * 32 + threadIdx.{axis})" for axis in "xy"}
    head = "__global__ void k(const float* a, const float* b, float* out, int n)"
    return kernel(f"{head} {{ {MATMULS[name]} out[r * n + c] = s; }}", defines=defines)


def of(body, before=""):
    return kernel(f"{before}\n__global__ void k(const float* x, float* y, int n) {{\n{INDEX}\n{body}\n}}")


@pytest.fixture
def arrays():
    return nbgpu.zeros(N, f32), nbgpu.zeros(N, f32), N


@pytest.fixture
def samples(monkeypatch):
    """What the meter counts for each forecast, with the code that it counts."""
    found, real = [], metering.count

    def count(build, call):
        found.append((build.program.code, real(build, call)))
        return found[-1][1]

    monkeypatch.setattr(metering, "count", count)
    return found


def issued(sample, pipe):
    code, metered = sample
    return sum(
        runs * work.get(pipe, 0)
        for piece, runs in zip(code.pieces, metered.runs, strict=True)
        for work in piece.work.values()
    )


def test_three_matmuls_against_their_published_times():
    """Kernels of these three kinds, in siboehm/SGEMM_CUDA, on an RTX A6000."""
    n = 4096
    a, b, out = (nbgpu.zeros(n * n, f32) for _ in range(3))
    found = [matmul(name)[(128, 128), (32, 32)].forecast(a, b, out, n, gpu="A6000") for name in MATMULS]
    for forecast, gigaflops in zip(found, (309.0, 1986.5, 2980.3), strict=True):
        assert forecast.low < 2 * n**3 / gigaflops / 1e9 < forecast.high
        assert forecast.blocks_run < 8
    assert [forecast.limit for forecast in found] == ["L1 cache", "L1 cache", "shared memory"]
    assert found[0].seconds > found[1].seconds > found[2].seconds


@pytest.mark.parametrize(
    ("gpu", "block", "gigabytes"), [("A40", 64, 291), ("A40", 512, 657), ("L40", 64, 551), ("L40", 512, 797)]
)
def test_a_stream_against_its_published_bandwidth(gpu, block, gigabytes):
    """RRZE-HPC/gpu-benches scales doubles, with shared memory that leaves room for two blocks."""
    scale = kernel(f"__global__ void k(const double* x, double* y) {{ {INDEX} y[i] = 1.2 * x[i]; }}")
    x, y = (nbgpu.zeros(1 << 24, np.float64) for _ in "xy")
    forecast = scale[x.size // block, block, 40 << 10].forecast(x, y, gpu=gpu)
    assert forecast.low < 2 * x.nbytes / gigabytes / 1e9 < forecast.high
    assert (forecast.limit, forecast.occupancy_limit) == ("latency" if block == 64 else "memory", "shared memory")


@pytest.mark.parametrize("card", cards.CARDS.values(), ids=list(cards.CARDS))
def test_a_cards_figures_agree_with_each_other(card):
    """Some makers' peaks count pairs of floats, which ordinary code does not use."""
    lanes = card.teraflops * 1e6 / 2 / card.multiprocessors / card.megahertz
    assert lanes / card.family.float_lanes in (pytest.approx(1, 0.02), pytest.approx(2, 0.02))
    assert card.family.maker in card.source
    assert cards.named(f"{card.family.maker} {card.name.lower()}") is card
    assert f"| {card.name} |" in (ROOT / "docs/cards.md").read_text("utf-8")
    assert re.search(r"\d", accuracy.of(card.family).statement)


SOURCES = {
    "cuda": SAXPY,
    "hip": SAXPY,
    "opencl": """kernel void k(float a, global const float* x, global float* y, int n) {
        int i = get_global_id(0);
        if (i < n) y[i] += a * x[i];
    }""",
    "numba": """from numba import cuda
@cuda.jit
def k(a, x, y, n):
    i = cuda.grid(1)
    if i < n:
        y[i] += a * x[i]
""",
}


@pytest.mark.parametrize(("gpu", "lanes"), [("T4", 32), ("MI210", 64)])
@pytest.mark.parametrize("lang", SOURCES)
def test_every_language_is_counted_alike_and_the_arguments_stay(lang, gpu, lanes, samples):
    x, y = np.ones(N, f32), nbgpu.to_device(np.ones(N, f32))
    forecast = kernel(SOURCES[lang], lang)[N // 256, 256].forecast(f32(2), x, y, N, gpu=gpu)
    assert issued(samples[0], "float") == pytest.approx(N / lanes)
    assert samples[0][1].accesses["bytes"].sum() == pytest.approx(12 * N)
    assert forecast.parts["memory"] == pytest.approx(12 * N / (cards.CARDS[gpu].gigabytes_a_second * 1e9), rel=0.3)
    assert 0 < forecast.low < forecast.seconds < forecast.high
    assert (y.get() == 1).all()


@pytest.mark.parametrize(("gpu", "device"), [("A100", "cpu"), ("MI250X", "cpu:wave64")])
def test_requests_are_the_profilers_where_a_compiler_can_save_none(gpu, device, samples):
    k = of("""__shared__ float s[1024];
        s[t * 4] = x[i * 3];
        __syncthreads();
        for (int j = 0; j < t % 5; ++j) {
            if (x[i + 64 * j] > 0.5f) continue;
            if (j == 3) break;
            y[i + 1024 * j] = s[4 * (t ^ j)];
        }""")
    args = np.random.default_rng(0).random(4096, f32), np.zeros(4096, f32), 0
    profile = k.on(device)[4, 256].profile(*args)
    k[4, 256].forecast(*args, gpu=gpu)
    counts = {name: values.sum() for name, values in samples[0][1].accesses.items()}
    assert (counts["requests"], counts["sectors"]) == (profile.global_requests, profile.global_sectors)
    assert (counts["shared_requests"], counts["shared_passes"]) == (profile.shared_requests, profile.shared_passes)


@pytest.mark.parametrize(
    ("body", "global_requests", "shared_requests"),
    [
        ("y[i] = x[i] + x[i] * x[i];", 2, 0),
        ("y[i] = x[i] + 1; y[i + 32] = x[i];", 4, 0),  # The first store may have changed `x`.
        ("y[i] = x[4 * i] + x[4 * i + 1] + x[4 * i + 2] + x[4 * i + 3];", 5, 0),
        ("float4 v = ((const float4*)x)[i]; y[i] = v.x + v.y + v.z + v.w;", 2, 0),
        ("__shared__ float s[128]; s[t] = 1; __syncthreads(); float v = 0; for (int j = 0; j < 4; ++j) v += s[4 * t + j]; y[i] = v;", 1, 2),
        ("__shared__ float s[128]; s[t] = 1; __syncthreads(); float v = 0; for (int j = 0; j < 4; ++j) v += s[t + j]; y[i] = v;", 1, 5),
    ],
)  # fmt: skip
def test_loads_are_saved_and_joined_as_nvidias_compiler_does(body, global_requests, shared_requests, samples):
    of(body)[1, 32].forecast(*np.ones((2, 128), f32), 128)
    counts = samples[0][1].accesses
    assert (counts["requests"].sum(), counts["shared_requests"].sum()) == (global_requests, shared_requests)


def test_a_pragma_is_obeyed_and_our_own_doubles_are_not_counted(samples):
    loop = "float v = x[i];\n#pragma unroll {}\nfor (int j = 0; j < 64; ++j) v = v * v + 1;\ny[i] = v;"
    for body in (
        loop.format(""),
        loop.format(1),
        "y[i] = __hfma(half(x[i]), half(3), half(1)); y[i + 32] = normcdff(x[i]);",
    ):
        of(body, "#include <cuda_fp16.h>")[1, 32].forecast(*np.ones((2, 128), f32), 128)
    assert [issued(sample, "float") for sample in samples[:2]] == [64, 64]
    assert issued(samples[0], "integer") + 64 < issued(samples[1], "integer")
    assert not issued(samples[2], "double")


TILE = "__shared__ float s[32][{}]; s[t % 32][t / 32] = x[i]; __syncthreads(); float v = 0;\nfor (int j = 0; j < 32; ++j) v += s[t % 32][(j * j + n) % 32]; // HERE\ny[i] = v;"
CHAIN = "float v = x[i];\nfor (int j = 0; j < 512; ++j) v = v * v + {}; // HERE\ny[i] = v;"
OWN = "float own[64];\nfor (int j = 0; j < 64; ++j) own[j] = x[i] + j; float v = 0; for (int j = 0; j < 64; ++j) v += own[{}]; y[i] = v; // HERE"
TABLE = "float v = 0;\nfor (int j = 0; j < 32; ++j) v += {}[t % 32 + j]; // HERE\ny[i] = v;"
SUM = "__shared__ float s; if (!t) s = 0; __syncthreads(); float v = x[i]; for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0u, v, d); if (t % 32 == 0) atomicAdd(&s, v); __syncthreads(); if (!t) atomicAdd(y, s);"
# What sets the time, the kernel, what the advice says, and the kernel with that advice taken.
REMEDIES = {
    "shared memory": (TILE.format(32), "lanes meet in one bank", TILE.format(33)),
    "doubles": (CHAIN.format("0.1"), "`0.5f`", CHAIN.format("0.1f")),
    "atomics": ("atomicAdd(y, x[i]); // HERE", "within the block", SUM),
    "local memory": (OWN.format("(j + n) % 64"), "only by constants", OWN.format("j")),
    "constant memory": (TABLE.format("table"), "as an argument", TABLE.format("x")),
    "L2 cache": ("float v = x[i];\ny[i % 2048 * 2048 + i / 2048] = v; // HERE", "8 times the sectors", "y[i] = x[i];"),
    "latency": ("if (i == 0)\nfor (int j = 0; j < n / 64; ++j) y[j] = x[j]; // HERE", "One warp has", "y[i] = x[i];"),
    "special functions": (
        "float v = x[i];\nfor (int j = 0; j < 64; ++j) v += __sinf(v) * __cosf(v); // HERE\ny[i] = v;",
        "Work out once",
        "y[i] = 64 * __sinf(x[i]) * __cosf(x[i]);",
    ),
}


@pytest.mark.parametrize("limit", REMEDIES)
def test_the_limit_its_line_and_a_remedy_that_helps(limit, arrays):
    slow, advice, mended = REMEDIES[limit]
    kernels = [of(body, "__constant__ float table[64];") for body in (slow, mended)]
    before, after = (k[N // 256, 256].forecast(*arrays, gpu="RTX 4090") for k in kernels)
    assert before.limit == limit
    assert before.causes[0].line == marked_line(kernels[0].module.source)
    assert advice in " ".join(before.advice)
    assert after.seconds < before.seconds / 2


def test_doubles_cost_little_on_a_card_that_has_the_units(arrays):
    single, double = (of(CHAIN.format(half))[N // 256, 256].forecast(*arrays, gpu="H100") for half in ("0.1f", "0.1"))
    assert single.limit == "arithmetic"
    assert double.seconds < 8 * single.seconds


def test_the_shape_of_the_launch_counts(arrays):
    k = of("for (; i < n; i += blockDim.x * gridDim.x) y[i] = x[i];")
    x, y, _ = arrays
    found = [k[shape].forecast(x, y, N // 4, gpu="T4") for shape in ((1, 32), (1, 1024), (40, 32), (1024, 256))]
    assert [forecast.seconds for forecast in found] == sorted((forecast.seconds for forecast in found), reverse=True)
    assert "have nothing to do" in found[0].advice[0]
    assert k[1, 32].forecast(x, y, 32).limit == "launch"
    assert k[N // 32, 32].forecast(*arrays, gpu="H100").limit == "starting blocks"
    assert "Give each block a multiple of 64" in " ".join(k[4096, 32].forecast(*arrays, gpu="MI210").advice)


def test_one_block_more_than_the_card_has_multiprocessors_doubles_the_time(arrays):
    k = of(CHAIN.format("0.5f").replace("512", "4096"))
    even, uneven = (k[blocks, 1024].forecast(*arrays, gpu="T4") for blocks in (40, 41))
    assert uneven.seconds == pytest.approx(2 * even.seconds, rel=0.05)
    assert (even.waves, "do not go evenly" in uneven.advice[0]) == (1, True)


def test_the_cache_serves_what_fits_and_a_write_of_part_of_a_sector_costs_more(arrays):
    copy = of("y[i] = x[i];")[N // 256, 256]
    small, large = copy.forecast(*arrays, gpu="T4"), copy.forecast(*arrays, gpu="L40")
    assert ("memory" in small.parts, "memory" in large.parts, "fit in the card's cache" in repr(large)) == (
        True,
        False,
        True,
    )
    reads, writes = (
        of(body)[N // 2048, 256].forecast(*arrays, gpu="V100") for body in ("y[i] = x[8 * i];", "y[8 * i] = x[i];")
    )
    assert 2 < writes.parts["memory"] / reads.parts["memory"] < 3


def test_a_sample_is_near_the_whole(monkeypatch):
    k = of("float v = 0; for (int j = 0; j < blockIdx.x / 16; ++j) v += x[i + j]; y[i] = v;")[2048, 64]
    args = np.ones(1 << 18, f32), np.ones(1 << 18, f32), 0
    sampled = k.forecast(*args)
    monkeypatch.setattr(metering, "MOST_BLOCKS", 2048)
    monkeypatch.setattr(metering, "BUDGET", 1 << 40)
    whole = k.forecast(*args)
    assert (sampled.blocks_run < 300, whole.blocks_run) == (True, 2048)
    assert sampled.seconds == pytest.approx(whole.seconds, rel=0.05)


WMMA = """using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> a; fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    load_matrix_sync(a, (const half*)x, 16), load_matrix_sync(b, (const half*)x, 16), fill_fragment(c, 0);
    for (int j = 0; j < 256; ++j) mma_sync(c, a, b, c);
    store_matrix_sync(y + i / 32 * 256, c, 16, mem_row_major);"""


def test_tensor_cores_run_at_their_published_rate(arrays):
    launch = of(WMMA, "#include <mma.h>")[1280, 256]
    forecast = launch.forecast(*arrays, gpu="T4")
    assert forecast.limit == "tensor cores"
    assert forecast.parts["tensor cores"] == pytest.approx(1280 * 8 * 256 * 2 * 16**3 / 65e12, rel=0.01)
    with pytest.raises(nbgpu.LaunchError, match=r"line \d uses NVIDIA's tensor cores"):
        launch.forecast(*arrays, gpu="RX 7900 XTX")


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("", ""),
        ("", '*y = 1; printf("%d", i);'),
        ("__device__ int f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); }", "y[i] = f(t % 8);"),
        ("struct A { __device__ virtual int f() = 0; }; struct B : A { __device__ int f() { return 1; } }; struct C : A { __device__ int f() { return 2; } };",
         "B b; C c; A* a = t % 2 ? (A*)&b : &c; y[i] = a->f();"),
        ("#include <cooperative_groups.h>", "y[i] = 1; cooperative_groups::this_grid().sync(); y[i + 64] = y[63 - i];"),
        ("__device__ int lock;", "if (!t) { while (atomicCAS(&lock, 0, 1)) {} y[0] += 1; atomicExch(&lock, 0); }"),
        ("", "int* p = (int*)malloc(8); p[t % 2] = t; y[i] = p[t % 2]; free(p);"),
        ("", 'asm("add.f32 %0, %1, %1;" : "=f"(y[i]) : "f"(x[i]));'),
    ],
    ids=["empty", "printf", "recursion", "virtual", "grid sync", "lock", "heap", "PTX"],
)  # fmt: skip
def test_unusual_kernels(before, body, capsys):
    forecast = of(body, before)[2, 32].forecast(*np.ones((2, 128), f32), 128)
    assert cards.CARDS["A100"].family.launch < forecast.seconds < 1e-2
    assert not capsys.readouterr().out


def test_templates_ports_and_variables():
    source = """__constant__ int rounds;
    template <class T> __global__ void k(T* x) { T v = x[threadIdx.x]; for (int j = 0; j < rounds; ++j) v = v * v + 1; x[threadIdx.x] = v; }"""
    module, x = nbgpu.compile(source), np.zeros(32, f32)
    times = []
    for rounds in (1000, 10000):
        module.symbols["rounds"] = rounds
        times.append(module["k"][1, 32].forecast(x).parts["latency"])
    assert times[1] == pytest.approx(10 * times[0], rel=0.15)
    x = np.ones(N, f32)
    original, port = (
        k[N // 256, 256].forecast(2, x, x.copy(), N)
        for k in (kernel(SAXPY), nbgpu.port(kernel(SAXPY), "opencl").compile()["saxpy"])
    )
    assert port.seconds == pytest.approx(original.seconds, rel=0.05)


def test_what_cannot_be_forecast_says_why(arrays):
    copy = of("y[i] = x[i];")
    with pytest.raises(nbgpu.ArgumentError, match=r"(?s)no model of 'cpu'.*choose one of T4"):
        copy[1, 32].forecast(*arrays, gpu="cpu")
    with pytest.raises(nbgpu.KernelFault, match=r"(?s)read past the end of `x`.*4 \| y\[i\] = x\[i\]"):
        copy[2, 32].forecast(np.ones(32, f32), np.ones(64, f32), 0)
    with pytest.raises(nbgpu.LaunchError, match="shared memory"):
        copy[1, 32, 100 << 10].forecast(*arrays, gpu="T4")
    assert copy[1, 32, 100 << 10].forecast(*arrays, gpu="A100").occupancy == 1 / 64
    with pytest.raises(nbgpu.CompileError, match="needs sm_80"):
        of("y[i] = __reduce_add_sync(~0u, t);")[1, 32].forecast(*arrays, gpu="T4")
    with pytest.raises(nbgpu.LaunchError, match="launches kernels"):
        nbgpu.compile("__global__ void child() {}\n__global__ void k() { child<<<1, 1>>>(); }")["k"][1, 1].forecast()


def test_it_is_shown_as_an_estimate_with_its_error_and_the_source_stays_text(arrays):
    forecast = of("y[i] = x[i]; // <b>$\\bad$")[N // 256, 256].forecast(*arrays, gpu="T4")
    html = forecast._repr_html_()
    for shown in (repr(forecast), html):
        assert re.search(
            r"(?s)an estimate of \d+ µs \(\d+ µs to \d+ µs\), set by memory.*line 4.*median error",
            " ".join(shown.split()),
        )
    assert ("&lt;b&gt;" in html, html.count("<img")) == (True, 1)
    assert forecast.rows[0].items() >= {"gpu": "T4", "seconds": forecast.seconds, "limit": "memory"}.items()


def test_side_by_side(arrays):
    launch = of("y[i] = x[i];")[N // 256, 256]
    forecasts = [launch.forecast(*arrays, gpu=gpu) for gpu in ("T4", "V100")]
    shown = nbgpu.compare(forecasts)
    assert [(row["label"], row["seconds"]) for row in shown.rows] == [
        ("1. T4", forecasts[0].seconds),
        ("2. V100", forecasts[1].seconds),
    ]
    assert "&lt;old&gt;" in nbgpu.compare({"<old>": forecasts[0], "new": forecasts[1]})._repr_html_()
    profiles = [of(body)[4, 32].profile(*np.ones((2, 1024), f32), 0) for body in ("y[i] = x[i];", "y[i] = x[8 * i];")]
    assert re.search(r"global sectors +32 +144\n", repr(nbgpu.compare(profiles)))
    with pytest.raises(nbgpu.ArgumentError, match="but got a Forecast"):
        nbgpu.compare([forecasts[0], profiles[0]])
