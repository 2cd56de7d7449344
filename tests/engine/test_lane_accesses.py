"""The quick ways in which lanes reach memory, at the edges where each has to give way."""

import os
import subprocess
import sys

import numpy as np
import pytest

import nbgpu
from nbgpu.engine.lower.lanes import vector_units
from nbgpu.toolchain import native
from tests.support.helpers import ROOT


def kernel(body, parameters, lowering="lanes", **options):
    indices = "int t = threadIdx.x, i = blockIdx.x * blockDim.x + t, y = blockIdx.y * blockDim.y + threadIdx.y;"
    return nbgpu.compile(f"__global__ void k({parameters}) {{ {indices}\n{body} }}", lowering=lowering, **options)["k"]


def fault_of(launch, *args):
    with pytest.raises(nbgpu.KernelFault) as raised:
        launch(*args)
    return str(raised.value)


RUNNING_SUM = "{0} sum = 0; for (int j = 0; j < n; ++j) out[i * n + j] = sum += in[i * n + j];"


@pytest.mark.parametrize(("type", "bounds"), [("int", True), ("int", False), ("double", True)])
def test_each_thread_walks_along_its_row(type, bounds):
    k = kernel(RUNNING_SUM.format(type), f"const {type}* in, {type}* out, int n", bounds=bounds)
    for columns in (1, 7, 16, 17, 75):
        rows = np.random.default_rng(columns).integers(0, 99, (200, columns)).astype("i4" if type == "int" else "f8")
        sums, both = np.zeros_like(rows), nbgpu.to_device(rows)
        k[2, 100](rows, sums, columns), k[2, 100](both, both, columns)
        np.testing.assert_array_equal(sums, rows.cumsum(axis=1))
        np.testing.assert_array_equal(both.get(), sums)


def test_a_walk_sees_what_its_own_thread_writes_through_another_pointer():
    k = kernel("for (int j = 0; j < n; ++j) out[i * 64 + j] = in[i * 64 + j] + 1;", "const int* in, int* out, int n")
    array = nbgpu.zeros(64 * 64 + 1, np.int32)
    k[1, 64](array, array[1:], 40)
    np.testing.assert_array_equal(array.get()[:-1].reshape(64, 64)[:, :41], np.tile(np.arange(41), (64, 1)))


def test_a_walk_after_a_barrier_has_nothing_left_of_another_warps():
    body = "int j = 0, sum = 0; if (n > 2) __syncthreads(); do sum += in[t * n + j]; while (++j < n); out[t] = sum;"
    rows, sums = np.arange(256 * 21, dtype=np.int32).reshape(256, 21), np.zeros(256, np.int32)
    kernel(body, "const int* in, int* out, int n")[1, 256](rows, sums, 21)
    np.testing.assert_array_equal(sums, rows.sum(axis=1))


@pytest.mark.parametrize("short", [0, 1])
def test_a_walk_that_leaves_its_array_is_reported_as_threads_report_it(short):
    k = kernel(RUNNING_SUM.format("int"), "const int* in, int* out, int n")
    arrays = [np.ones(128 * 40 - 45 * (which == short), np.int32) for which in range(2)]
    report = fault_of(k[2, 64], *arrays, 40)
    assert report == fault_of(k.options(lowering="threads")[2, 64], *arrays, 40)
    assert "index 5075" in report


@pytest.mark.parametrize(("type", "dtype"), [("char", "i1"), ("short", "i2"), ("int", "i4"), ("long long", "i8")])
def test_gathers_and_scatters_near_and_far(type, dtype):
    """The array ends just before its mapping does."""
    rng, count = np.random.default_rng(0), (1 << 16) // np.dtype(dtype).itemsize - 1
    k = kernel(
        "if (at[i] >= 0) out[i] = in[at[i]], back[to[i]] = in[i];",
        f"const {type}* in, const int* at, const int* to, {type}* out, {type}* back",
    )
    near = [
        np.minimum(start + rng.integers(0, spread, 128), count - 1)
        for spread in (1, 9, 33, 70, 300)
        for start in (0, 900, count - spread)
    ]
    at = np.concatenate([*near, rng.integers(0, count, 128)] * 2).astype(np.int32)
    at[at.size // 2 :][rng.random(at.size // 2) < 0.6] = -1
    to = np.concatenate([np.arange(at.size // 4), at.size // 4 + rng.permutation(at.size - at.size // 4)]).astype(
        np.int32
    )
    to[-1024:] = np.sort(to[-1024:])
    items, (out, back), expected = (
        rng.integers(1, 127, count).astype(dtype),
        np.zeros((2, at.size), dtype),
        np.zeros(at.size, dtype),
    )
    k.over(at.size)(items, at, to, out, back)
    expected[to[at >= 0]] = items[: at.size][at >= 0]
    np.testing.assert_array_equal(out, np.where(at >= 0, items[at], 0))
    np.testing.assert_array_equal(back, expected)


@pytest.mark.parametrize("block", [(16, 16), (10, 10), (7, 5), (256, 1)])
def test_strips_of_blocks_give_every_result_and_the_first_fault(block):
    k, (width, height) = kernel("out[y * n + i] += y * 10000 + i;", "int* out, int n"), (block[0] * 37, block[1] * 19)
    out = np.zeros((height, width), np.int32)
    k[(37, 19), block](out, width)
    np.testing.assert_array_equal(out, np.add.outer(np.arange(height) * 10000, np.arange(width)))
    short = out.ravel()[: -width - 3 * block[0] - 2]
    assert fault_of(k[(37, 19), block], short, width) == fault_of(
        k.options(lowering="threads")[(37, 19), block], short, width
    )


def test_a_padded_block_prints_and_counts_only_its_own_threads():
    body = """int n = __syncthreads_count(t % 2), own[2] = {t, y}, *kept = own;
        if (t == 9 && y % 4 == 1) printf("%d %d %d\\n", t, kept[*which], n);"""
    launch = kernel(body, "const int* which")[1, (10, 10)](np.ones(1, np.int32))
    assert (launch.lowering, launch.stdout) == ("lanes", "9 1 50\n9 5 50\n9 9 50\n")


@pytest.mark.parametrize(("type", "dtype"), [("int", "i4"), ("unsigned", "u4"), ("long long", "i8"), ("size_t", "u8")])
def test_division_by_what_all_threads_share(type, dtype):
    k = kernel(
        "quotients[i] = x[i] / by, remainders[i] = x[i] % by;",
        f"const {type}* x, {type} by, {type}* quotients, {type}* remainders",
    )
    rng, (least, most) = np.random.default_rng(0), (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for by in (1, 3, 49, 768, 2**31 - 1, most, *(-7, least) * (least < 0)):
        multiples = [
            n * abs(by) + step
            for top in (most, 2**31 - 1)
            for n in range(top // abs(by), 0, -1)[:100]
            for step in (-1, 0, 1)
        ]
        x = [*(min(n, most) for n in multiples), least, *rng.integers(least, most, 300, dtype).tolist(), *range(1024)][
            :1792
        ]
        x += [0] * (1792 - len(x))
        quotients, remainders = np.zeros((2, len(x)), dtype)
        k.over(len(x))(np.array(x, dtype), by, quotients, remainders)
        exact = [abs(n) // abs(by) * (1 if (n < 0) == (by < 0) else -1) for n in x]
        assert quotients.tolist() == exact
        assert remainders.tolist() == [n - quotient * by for n, quotient in zip(x, exact, strict=True)]


def test_floats_saturate_as_bytes_and_shorts():
    source = """kernel void k(global const float* x, global uchar* a, global char* b, global short* c, global uchar* d) {
        int i = get_global_id(0);
        a[i] = convert_uchar_sat(x[i]), b[i] = convert_char_sat(x[i]), c[i] = convert_short_sat(x[i]), d[i] = x[i];
    }"""
    x = np.resize(np.array([np.nan, np.inf, -np.inf, -0.9, 127.5, 255.5, 256, -128.7, 4e4, -4e4, 3.7], "f4"), 128)
    outputs = [[np.zeros(128, dtype) for dtype in ("u1", "i1", "i2", "u1")] for _ in "ab"]
    for lowering, arrays in zip(("lanes", "threads"), outputs, strict=True):
        nbgpu.compile(source, lowering=lowering)["k"].over(128)(x, *arrays)
    for ours in outputs[0][:3]:
        np.testing.assert_array_equal(
            ours, np.trunc(np.nan_to_num(x)).clip(np.iinfo(ours.dtype).min, np.iinfo(ours.dtype).max)
        )
    np.testing.assert_array_equal(*outputs)


CHOICES = {
    "a search": ("lanes", "int low = 0, high = n; while (low < high) { int m = (low + high) / 2; if (in[m] < in[i]) low = m + 1; else high = m; } out[i] = low;"),
    "a row each": ("lanes", RUNNING_SUM.format("int")),
    "several indices from one": ("lanes", "for (int j = 0; j < n; ++j) out[i] += in[(i / n + j) * n + i % n];"),
    "rows of many lengths, written": ("threads", "for (int j = 0; j < i % n; ++j) out[i * n + j] = in[i * n + j];"),
}  # fmt: skip


@pytest.mark.parametrize("name", CHOICES)
def test_the_choice_of_lowering(name):
    (wanted, body), (given, out) = CHOICES[name], np.zeros((2, 1024 * 9), np.int32)
    launch = kernel(body, "const int* in, int* out, int n", "auto").over(1024)(given, out, 9)
    assert (launch.lowering, "scattered" in launch.reason) == (wanted, wanted == "threads")


@pytest.mark.sweep
@pytest.mark.parametrize(("model", "vector_bytes"), [("x86-64-v2", 16), ("x86-64-v3", 32)])
def test_narrower_vector_units_do_the_same(model, vector_bytes):
    if native.host().architecture != "x86_64" or vector_units.of(native.host()).bytes < vector_bytes:
        pytest.skip("this processor cannot act as that one")
    assert vector_units.of(native.host()._replace(model=model)).bytes == vector_bytes
    command = [sys.executable, "-m", "tests.support.generator", "10", "14"]
    result = subprocess.run(command, cwd=ROOT, env={**os.environ, "NBGPU_CPU": model}, capture_output=True, text=True)
    assert (result.returncode, "'lanes'" in result.stdout) == (0, True), result.stdout + result.stderr


@pytest.mark.parametrize("skipped", [0, 1])
def test_results_that_pass_the_cache_by_arrive(skipped):
    """The arrays are large enough for that, and only one launch writes whole lines."""
    count = (1 << 21) - 7
    k = kernel(
        "if (i < n) out[i] = make_float2(in[i].y, in[i].x), more[i] = i;",
        "const float2* in, float2* out, int* more, int n",
    )
    given = np.random.default_rng(0).random((count, 2), np.float32)
    out, more = nbgpu.zeros((count + 1, 2)), nbgpu.zeros(count + 1, np.int32)
    k.over(count)(given, out[skipped:], more[skipped:], count)
    np.testing.assert_array_equal(out.get()[skipped:][:count], given[:, ::-1])
    np.testing.assert_array_equal(more.get()[skipped:][:count], np.arange(count))


@pytest.mark.parametrize("device", ["cpu", "cpu:wave64"])
def test_a_tile_of_sums_in_each_thread(device):
    body = """__shared__ float left[64][8], right[8][64];
        float sums[8][8] = {}, p[8], q[8];
        for (int tile = 0; tile < n; tile += 8) {
            for (int e = 0; e < 8; ++e) left[t][e] = a[t * n + tile + e], right[e][t] = b[(tile + e) * 64 + t];
            __syncthreads();
            for (int e = 0; e < 8; ++e) {
                for (int r = 0; r < 8; ++r) p[r] = left[t / 8 * 8 + r][e], q[r] = right[e][t % 8 * 8 + r];
                for (int r = 0; r < 8; ++r) for (int s = 0; s < 8; ++s) sums[r][s] += p[r] * q[s];
            }
            __syncthreads();
        }
        for (int r = 0; r < 8; ++r) for (int s = 0; s < 8; ++s) c[(t / 8 * 8 + r) * 64 + t % 8 * 8 + s] = sums[r][s];"""
    rng, c = np.random.default_rng(0), np.zeros((64, 64), np.float32)
    a, b = (rng.integers(-9, 9, shape).astype(np.float32) for shape in ((64, 40), (40, 64)))
    kernel(body, "const float* a, const float* b, float* c, int n", device=device)[1, 64](a, b, c, 40)
    np.testing.assert_array_equal(c, a @ b)
