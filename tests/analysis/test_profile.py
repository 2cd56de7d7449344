"""Profiles against counts that are worked out from the definitions."""

import base64
import re

import numpy as np
import pytest

import nbgpu
from nbgpu.backends.cpu import profiling
from tests.conformance import CASES
from tests.conformance.python import PYTHON_CASES
from tests.conformance.test_conformance import prepared
from tests.support.helpers import SAXPY, fault, kernel

f32, i32 = np.float32, np.int32

STRIDED = """\
__global__ void k(const float* x, float* y, int stride, int offset) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float v = x[i * stride + offset];
    y[i] = v;
}"""
TRANSPOSE = """\
__global__ void k(const float* a, float* b, int n) {
    __shared__ float tile[32][32 + PAD];
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8)
        tile[threadIdx.y + j][threadIdx.x] = a[(y + j) * n + x];
    __syncthreads();
    x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8)
        b[(y + j) * n + x] = tile[threadIdx.x][threadIdx.y + j];
}"""


@pytest.fixture(params=[32, 64])
def warp(request):
    with nbgpu.use("cpu" if request.param == 32 else "cpu:wave64"):
        yield request.param


def transposed(pad, n=128):
    a = np.zeros((n, n), f32)
    return kernel(TRANSPOSE, defines={"PAD": pad})[(n // 32, n // 32), (32, 8)].profile(a, a.copy(), n)


def test_coalesced_strided_and_broadcast(warp):
    k, warps = kernel(STRIDED)[8, 128], 1024 // warp
    for stride, offset, sectors in [
        (1, 0, warp // 8),
        (1, 1, warp // 8 + 1),
        (2, 0, warp // 4),
        (32, 0, warp),
        (0, 5, 1),
    ]:
        profile = k.profile(np.zeros(32 * 1024, f32), np.zeros(1024, f32), stride, offset)
        assert (profile.lines[3].global_requests, profile.lines[3].global_sectors) == (warps, warps * sectors)
        assert (profile.global_requests, profile.global_sectors) == (2 * warps, warps * sectors + 1024 // 8)
        assert (profile.bank_conflicts, profile.flops, profile.branch_efficiency, profile.sampled) == (0, 0, 1, False)


def test_tiled_transpose(warp):
    plain, padded, requests = transposed(0), transposed(1), 128 * 128 // warp
    # A column lies in one bank, and a warp of 64 has two columns and needs two passes anyway.
    assert plain.bank_conflicts == plain.lines[9].bank_conflicts == requests * (32 - warp // 32)
    assert padded.bank_conflicts == 0
    for profile in (plain, padded):
        assert (profile.global_requests, profile.shared_requests) == (2 * requests, 2 * requests)
        assert profile.global_sectors == 2 * 128 * 128 // 8
    assert plain.advice[0].startswith("Line 9 reads `tile` with bank conflicts")
    assert "conflicts" not in " ".join(padded.advice)


@pytest.mark.parametrize(("name", "size"), [("char", 1), ("float", 4), ("double", 8), ("float4", 16)])
def test_random_gathers_in_uneven_loops(warp, name, size):
    source = f"""__global__ void k(const char* bytes, const int* at, const int* trips) {{
        __shared__ {name} s[1024];
        int count = trips[threadIdx.x];
        for (int i = 0; i < count; ++i) {{
            int j = at[i * 100 + threadIdx.x];
            if (j < 0) continue;
            s[j] = ((const {name}*)bytes)[j];
        }}
    }}"""
    rng = np.random.default_rng(size)
    at, trips = rng.integers(-300, 1024, (6, 100), i32), rng.integers(0, 7, 100, i32)
    profile = kernel(source)[1, 100].profile(np.zeros(1024 * size, np.int8), at, trips)
    requests = sectors = conflicts = divergent = 0
    for i in range(6):
        for first in range(0, 100, warp):
            active = at[i, first : first + warp][trips[first : first + warp] > i]
            divergent += len(set(active < 0)) == 2
            if len(chosen := active[active >= 0]):
                touched = (chosen[:, None] * size + np.arange(size)).ravel()
                passes = np.bincount(np.unique(touched // 4) % 32).max()
                requests, sectors = requests + 1, sectors + len(np.unique(touched // 32))
                conflicts += max(passes + -len(chosen) * max(size, 4) // 128, 0)
    line = profile.lines[7]
    assert (line.global_requests, line.shared_requests) == (requests, requests)
    assert (line.global_sectors, line.bank_conflicts) == (sectors, conflicts)
    assert profile.lines[6].divergent_branches == divergent


def test_branches(warp):
    source = """__global__ void k(int* x, int width) {
        if (threadIdx.x / width % 2) x[threadIdx.x] = 1;
        switch (threadIdx.x / width % 2 + 2 * (threadIdx.x % 2)) { case 0: case 2: x[0] = 2; break; default: x[0] = 3; }
    }"""
    k, x = kernel(source)[1, 256], np.zeros(256, i32)
    assert [k.profile(x, width).branch_efficiency for width in (1, 32, 64)] == [0, warp == 32, 1]
    assert f"Line 2 splits a warp in {256 // warp} of its {256 // warp} branches" in " ".join(k.profile(x, 1).advice)


def test_arithmetic_and_constant_memory():
    cuda = """__constant__ float c[1];
    __device__ float square(float v) { return v * v; }
    __global__ void k(float* x) {
        float v = x[threadIdx.x] * c[0] + 1;
        v = fmaf(v, v, 2) - fmaxf(v, 0);
        v = rsqrtf(v) + expf(v) / erfinvf(v);
        x[threadIdx.x] = square(v) * 0.5;
    }"""
    profile = kernel(cuda)[1, 10].profile(np.ones(10, f32))
    assert {n: line.flops for n, line in profile.lines.items() if line.flops} == {2: 10, 4: 20, 5: 30, 6: 50, 7: 10}
    assert (profile.flops, profile.double_flops, profile.global_requests) == (120, 10, 2)
    opencl = """__kernel void k(__global float4* x, __constant float* c) {
        float4 v = sin(x[get_global_id(0)]) * c[0] + 1;
        x[get_global_id(0)].y = mad(v, v, v).x;
    }"""
    profile = kernel(opencl).over(32).profile(np.ones(128, f32), np.ones(1, f32))
    assert (profile.flops, profile.global_loads, profile.global_stores, profile.global_bytes) == (
        32 * 20,
        1,
        1,
        32 * 20,
    )


def test_an_operator_on_hip_vectors_moves_them_whole():
    k = kernel("__global__ void k(float4* x) { x[threadIdx.x] += x[32 + threadIdx.x]; }", "hip")
    profile = k[1, 32].profile(np.ones(256, f32))
    assert (profile.global_requests, profile.global_sectors, profile.flops) == (3, 48, 128)


def test_a_numba_kernel_counts_as_its_cuda_twin(warp):
    source = """
from numba import cuda, float32
@cuda.jit
def k(a, b, n):
    tile = cuda.shared.array((32, 32), float32)
    tx, ty, x, y = cuda.threadIdx.x, cuda.threadIdx.y, cuda.blockIdx.x * 32, cuda.blockIdx.y * 32
    for j in range(0, 32, 8):
        tile[ty + j, tx] = a[y + ty + j, x + tx]
    cuda.syncthreads()
    for j in range(0, 32, 8):
        b[x + ty + j, y + tx] = tile[tx, ty + j]
    if n:
        cuda.atomic.max(b, (0, 0), 1)"""
    k, a, twin = kernel(source, "numba")[(4, 4), (32, 8)], np.zeros((128, 128), f32), transposed(0)
    profile = k.profile(a, a.copy(), 0)
    for name in ("global_requests", "global_sectors", "shared_requests", "bank_conflicts", "flops"):
        assert getattr(profile, name) == getattr(twin, name), name
    assert (profile.lines[11].bank_conflicts, profile.lines[10].branches) == (
        twin.bank_conflicts,
        twin.lines[8].branches,
    )
    assert k.profile(a, a.copy(), 1).lines[13].global_requests == 16 * 256 // warp


def test_an_atomic_is_one_request():
    source = "__global__ void k(unsigned* x) { atomicAdd(x, 1u);\n atomicInc(x, 999); }"
    profile = kernel(source)[2, 64].profile(np.zeros(1, np.uint32))
    assert (profile.global_requests, profile.global_sectors, profile.atomic_collisions) == (8, 8, 8 * 31)


def test_a_long_launch_is_sampled_and_says_so(monkeypatch):
    monkeypatch.setattr(profiling, "BUDGET", 50_000)
    k, x = kernel(SAXPY)[1000, 128], np.ones(64_000, f32)
    sampled, whole = k.profile(2, x, x.copy(), len(x)), k.profile(2, x, x.copy(), len(x), every_block=True)
    assert (sampled.sampled, whole.sampled, whole.flops, whole.global_requests) == (True, False, 128_000, 6000)
    assert sampled.flops == pytest.approx(whole.flops, rel=0.03)  # The later half of the blocks does nothing.
    assert f"sampled, and scaled up from {sampled.blocks_run} of" in repr(sampled)
    assert "sampled" not in repr(whole)


def test_a_fault_is_raised():
    profile = kernel(STRIDED)[1, 32].profile
    assert fault(profile, np.zeros(32, f32), np.zeros(32, f32), 2, 0).findings[0].line == 3


def test_lines_of_a_header(tmp_path):
    (tmp_path / "twice.h").write_text("\n__device__ float twice(const float* p) { return 2 * *p; }\n")
    source = '#include "twice.h"\n__global__ void k(float* x) { x[threadIdx.x] = twice(x + threadIdx.x); }'
    profile = kernel(source, include_dirs=[tmp_path])[1, 32].profile(np.ones(32, f32))
    [line] = profile.header_lines
    assert (line.number, line.flops, line.global_loads, profile.lines[2].global_requests) == (2, 32, 1, 1)
    assert "twice.h" in repr(profile)


def test_what_the_pictures_are_drawn_from():
    profile = transposed(0, 64)
    written = next(item for item in profile.touches if item.array == "b")
    assert (written.shape, sorted(written.elements)) == ((64, 64), list(range(64 * 64)))
    assert (written.threads % 32 == written.elements % 32).all()
    assert profile.requests[0].offsets == {lane: 128 * lane for lane in range(32)}


@pytest.mark.parametrize("device", ["cpu", "cpu:wave64"])
def test_idle_threads_and_the_longest(device):
    source = """__global__ void k(float* x, int n, int workers) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < workers) for (; i < n; i += workers) x[i] = 1;
    }"""
    k, x = kernel(source, device=device), np.ones(8192, f32)
    even, one_warp, small = (
        k[32, 256].profile(x, 8192, 8192),
        k[32, 256].profile(x, 8192, 64),
        k[1, 64].profile(x, 8192, 64),
    )
    assert [profile.idle_threads for profile in (even, one_warp, small)] == [0, 8192 - 64, 0]
    assert one_warp.longest_thread == small.longest_thread > 2 * 128 > 20 * even.longest_thread
    assert "Little is wasted" in even.advice[0]
    assert "8,128 of the 8,192 threads are idle" in one_warp.advice[0]
    assert "only 64 threads" in small.advice[0]


def test_occupancy_follows_the_block():
    k, x = kernel(SAXPY), np.ones(64, f32)
    found = [k[shape].profile(2, x, x.copy(), 64) for shape in ((1, 256), (1, 32), (1, 64, 40 << 10))]
    assert [(profile.occupancy, profile.occupancy_limit) for profile in found] == [
        (1, "threads"),
        (0.5, "blocks"),
        (0.125, "shared memory"),
    ]
    assert "For want of shared memory" in found[2].advice[0]


@pytest.mark.parametrize("budget", [10**9, 10**5])
def test_the_roofline_counts_each_byte_once_and_a_sample_never_more(budget, monkeypatch):
    monkeypatch.setattr(profiling, "BUDGET", budget)
    source = """__global__ void k(const float* a, const float* b, float* c) {
        int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
        float sum = 0;
        for (int k = 0; k < 128; ++k) sum += a[y * 128 + k] * b[k * 128 + x];
        c[y * 128 + x] = sum;
    }"""
    profile = kernel(source)[(8, 8), (16, 16)].profile(*(np.ones(128 * 128, f32) for _ in "abc"))
    assert profile.least_bytes <= 3 * 4 * 128**2
    assert profile.sampled or profile.least_bytes == 3 * 4 * 128**2
    assert "arithmetic allows at most 19,500" in profile.roofline("A100").description


def test_pictures(tmp_path):
    x = np.ones(64, f32)
    profile = kernel(SAXPY.replace("x[i];", "x[i]; // <b>$\\bad$"))[2, 32].profile(2, x, x.copy(), 64)
    html = profile._repr_html_()
    assert [base64.b64decode(data)[1:4] for data in re.findall('base64,([^"]*)', html)] == [b"PNG"] * 3
    assert "&lt;b&gt;" in html
    assert "measured on the CPU" in html
    # Two operations for twelve bytes, at 1555 GB/s.
    assert "at most 259 GFLOP/s" in profile.roofline("nvidia a100").description
    assert "arithmetic allows at most 1 GFLOP/s" in profile.roofline(nbgpu.Peaks("mine", 1e9, 1e12)).description
    tiled = transposed(0, 64)
    for picture in (tiled.plot_accesses("tile"), tiled.plot_warp(9), tiled.roofline("T4")):
        picture.save(tmp_path / "picture.svg")
        assert picture._repr_png_()[0].startswith(b"\x89PNG")
    for mistake in (
        lambda: profile.roofline("Voodoo"),
        lambda: profile.plot_warp(1),
        lambda: profile.plot_accesses("z"),
    ):
        with pytest.raises(nbgpu.ArgumentError, match="help"):
            mistake()


@pytest.mark.vendor
@pytest.mark.parametrize("case", [case for case in (*CASES, *PYTHON_CASES) if case.language != "hip"], ids=str)
def test_the_conformance_table_can_be_profiled(case):
    module = nbgpu.compile(case.source, case.language, timeout=60)
    run, _, _ = prepared(case, 32)
    for name, value in run.symbols.items():
        module.symbols[name] = value
    chosen = module["k"].specialize(*run.template) if run.template else module["k"]
    profile = chosen[run.configuration].profile(*run.args.values())
    assert profile.global_sectors == sum(line.global_sectors for line in profile.lines.values())
    assert profile.global_sectors >= profile.fewest_sectors >= profile.global_requests >= bool(run.expect)
    assert "not times" in repr(profile)
