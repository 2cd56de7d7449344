import numpy as np
import pytest

import nbgpu
from nbgpu.analysis.agreement import difference
from tests.support.helpers import SAXPY, kernel

OPENCL_SAXPY = """__kernel void axpy(float a, __global const float* in, __global float* out, int n) {
    int i = get_global_id(0);
    if (i < n) out[i] += a * in[i];
}"""
REDUCTION = """__global__ void total(const int* x, int* out) {
    int v = x[threadIdx.x];
    for (int step = 16; step > 0; step /= 2)
        v += __shfl_down_sync(0xffffffff, v, step);
    if (threadIdx.x % warpSize == 0) atomicAdd(out, v);
}"""


@pytest.fixture
def args():
    x, y = np.random.default_rng(1).random((2, 1000), np.float32)
    return 2.5, x, y, 1000


def test_launches_that_agree(args):
    before, y = args[2].copy(), nbgpu.to_device(args[2])
    launches = [kernel(SAXPY)[4, 256], *(kernel(OPENCL_SAXPY).on(item)[4, 256] for item in nbgpu.devices())]
    result = nbgpu.compare(launches, *args[:2], y, 1000)
    assert result
    assert [row.argument for row in result.rows[:2]] == ["y", "out"]
    assert all(row.seconds > 0 and row.ulp <= 1 for row in result.rows)
    assert nbgpu.compare(launches[:1], *args, expected={"y": before + 2.5 * args[1].astype(float)})
    np.testing.assert_array_equal([y.get(), args[2]], [before] * 2)
    assert "<img" in result._repr_html_()


def test_a_difference_says_where(args):
    result = nbgpu.compare([kernel(SAXPY)[4, 256], kernel(SAXPY)[3, 256]], *args)
    row, worst = result.rows[1], 768 + args[1][768:].argmax()
    assert not result
    assert (row.argument, row.index, row.mismatches, row.region) == ("y", (worst,), 232, ((768, 999),))
    assert row.error == pytest.approx(2.5 * args[1][worst], 1e-5)
    assert "232 of 1,000 elements differ, within [768:1000]" in repr(result)


def test_the_warp_size_is_found_out():
    k = kernel(REDUCTION)
    result = nbgpu.compare([k[1, 128], k.on("cpu:wave64")[1, 128]], np.ones(128, np.int32), np.zeros(1, np.int32))
    assert (result.ok, result.rows[1].got, result.rows[1].wanted) == (False, 64, 128)
    [note] = result.notes
    assert "wrong with 64 lanes and right with 32 (see line 3)" in note


def test_fused_multiply_add_is_found_out():
    k = kernel("__global__ void k(float* x) { x[0] = x[1] * x[1] - x[2]; }")
    x = np.float32([7, 1 + 2**-12, 1 + 2**-11])
    result = nbgpu.compare([k.options(fma=False)[1, 1], k[1, 1]], x, rtol=0)
    assert not result
    assert "fused multiply-add turned off the results agree" in result.notes[0]


def test_nothing_written_the_same_launch_and_a_fault_never_pass_in_silence(args):
    saxpy = kernel(SAXPY)
    assert "no launch changed" in nbgpu.compare([saxpy[4, 256], saxpy[8, 128]], *args[:3], 0).notes[0]
    assert not nbgpu.compare([saxpy[4, 256]], *args[:3], 0, expected={"y": args[2]})
    with pytest.warns(UserWarning, match="the same one"):
        nbgpu.compare([saxpy[4, 256], kernel(SAXPY).on("cpu")[4, 256]], *args)
    result = nbgpu.compare([saxpy[4, 256], kernel(SAXPY.replace("i < n", "i <= n"))[4, 256]], *args)
    assert not result
    assert "index 1000" in result.rows[1].failure
    assert "index 1000" in result._repr_html_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to compare"),
        (dict(expected={"z": 0}), "use x, y"),
        (dict(expected={"y": np.ones(3)}), "shape"),
        (dict(expected=[1]), "dict"),
        (dict(expected={"y": 0}, rtol=-1), "rtol"),
    ],
)
def test_mistakes_in_the_call(args, options, message):
    with pytest.raises(nbgpu.ArgumentError, match=message):
        nbgpu.compare([kernel(SAXPY)[4, 256]], *args, **options)


@pytest.mark.parametrize(
    ("got", "wanted", "mismatches"),
    [
        (np.float32([0, 0]), np.float32([1e-30, 2e-30]), 2),
        (np.float32([1e6, 0, 0]), np.float32([1e6, 1e-3, 1e-3]), 2),
        (np.float32([1, 2, 1e-8]), np.float32([1, 2, -1e-8]), 0),
        (np.float32([1.001]), np.float32([1]), 1),
        (np.float16([1.001]), np.float64([1]), 0),
        (np.float64([1 + 1e-7]), np.float64([1]), 1),
        (np.float32([np.nan, np.inf, 1]), np.float32([np.nan, np.inf, 1]), 0),
        (np.float32([np.nan, -np.inf, 1, 3e38]), np.float32([1, np.inf, np.nan, np.inf]), 4),
        (np.int64([2**62 + 1]), np.int64([2**62]), 1),
        (np.uint8([0]), np.uint8([255]), 1),
        (np.int32([2]), np.float64([2.5]), 1),
        (np.complex64([1 + 1j]), np.complex64([1 - 1j]), 1),
    ],
)
def test_the_default_tolerance(got, wanted, mismatches):
    assert difference(got, wanted, None, None).mismatches == mismatches


def test_ulps_are_the_dtypes_own():
    one = np.float32([1])
    assert difference(np.nextafter(np.nextafter(one, 2), 2), one, None, None).ulp == 2


WRITERS = """
struct Matrix { int width; float* elements; };
__device__ int counter; __constant__ int table[2] = {VALUE, 2}; __device__ float* kept;
__global__ void field(Matrix m, int* done) { m.elements[0] = VALUE; *done = 1; }
__global__ void rows(float** r, int* done) { r[1][0] = VALUE; *done = 1; }
__global__ void symbol(int, int* done) { counter = VALUE; *done = 1; }
__global__ void behind(int, int* done) { kept[0] = VALUE; *done = 1; }"""


@pytest.mark.parametrize(
    ("name", "argument", "differs"),
    [
        ("field", lambda: (1, np.zeros(1, "f4")), "m.elements"),
        ("field", lambda: {"elements": nbgpu.zeros(1), "width": 1}, "m.elements"),
        ("rows", lambda: [np.zeros(1, "f4"), np.zeros(1, "f4")], "r[1]"),
        ("symbol", int, "counter"),
        ("behind", int, "*kept"),
    ],
)
def test_all_that_a_launch_writes_is_compared(name, argument, differs):
    modules = [nbgpu.compile(WRITERS, defines={"VALUE": value}) for value in (1, 9)]
    for module in modules:
        module.symbols["kept"] = nbgpu.zeros(1)
    launches, args = [module[name][1, 1] for module in modules], (argument(), np.zeros(1, "i4"))
    assert [row.argument for row in nbgpu.compare(launches, *args).rows if not row.ok] == [differs]
    assert nbgpu.compare(launches[1:], *args, expected={differs: 9})
    assert modules[1].symbols["counter"] == 0


def test_a_variable_that_only_one_module_has_is_named():
    plain = kernel("__global__ void k(int* x) { *x = 1; }")
    counting = kernel("__device__ int calls; __global__ void k(int* x) { *x = ++calls; }")
    comparison = nbgpu.compare([counting[1, 1], plain[1, 1]], np.zeros(1, "i4"))
    assert comparison.ok
    assert "writes `calls`, which is not compared" in comparison.notes[0]
