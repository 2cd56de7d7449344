"""Kernels, ufuncs and reductions under the `numba.cuda` stand-in."""

import importlib
import io
import math
import sys
import warnings

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nbgpu
from nbgpu.backends.specs import COOPERATIVE_MULTIPROCESSORS
from nbgpu.errors import Unsupported
from nbgpu.frontends.numba import names
from nbgpu.learn import Exercise
from tests.compat.numba_support import cuda, without_advice_on_speed  # noqa: F401
from tests.support.helpers import fault

X = np.arange(40, dtype=np.float32)


@pytest.fixture(scope="module")
def scale(cuda):
    def make(factor):
        @cuda.jit("float32(float32)", device=True, inline=True)
        def times(value):
            return factor * value

        def scale(x, out):
            """Multiplies."""
            i = cuda.grid(1)
            if i < len(out):
                out[i] = times(x[i])

        return cuda.jit(scale)

    return make(3)


def test_a_closure_is_a_kernel_of_ours_with_numbas_methods(cuda, scale):
    out = cuda.device_array_like(X)
    scale.forall(0)(X, out)
    assert isinstance(scale, nbgpu.Kernel)
    assert scale.forall(40)(cuda.to_device(X), out).kernel == "scale"
    assert_array_equal(out, 3 * X)
    assert (scale.__name__, scale.__doc__, scale.signatures) == ("scale", "Multiplies.", [(numba.float32[::1],) * 2])
    scale.inspect_types(text := io.StringIO())
    assert "out[i] = times(x[i])" in text.getvalue()
    assert "ld.global" in scale.inspect_asm(scale.signatures[0])
    with pytest.raises(Unsupported, match="inspect_sass"):
        scale.inspect_sass()


def test_it_is_checked_and_graded(cuda, scale):
    [finding] = scale[1, 2].check(cuda.device_array(2, "f4"), cuda.device_array(2, "f4")).findings
    assert (finding.kind, finding.array) == ("uninitialized", "x")
    assert nbgpu.compare([scale.over(40), scale[2, 20]], X, cuda.to_device(0 * X), expected={"out": 3 * X}).ok
    exercise = Exercise(lambda _, n: dict(x=X, out=0 * X), lambda x, out: dict(out=3 * x), sizes=[40], warp_sizes=[32])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert exercise.grade(scale)


def test_the_profiler_sees_an_arrays_own_order(cuda):
    @cuda.jit
    def row(a):
        a[0, cuda.threadIdx.x] = 1

    profiles = [row[1, 32].profile(cuda.device_array((32, 32), "f4", order=order)) for order in "CF"]
    assert [profile.global_sectors for profile in profiles] == [4, 32]


def test_numbas_warnings_are_given_at_the_launch_and_obey_its_settings(cuda, scale, monkeypatch):
    there = cuda.to_device(X)
    with pytest.warns(numba.NumbaPerformanceWarning) as caught:
        scale[7, 32](X, there)
    assert [(str(item.message)[:11], item.filename) for item in caught] == [
        ("Grid size 7", __file__),
        ("Host array ", __file__),
    ]
    monkeypatch.setattr(numba.config, "CUDA_WARN_ON_IMPLICIT_COPY", 0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        scale[128, 32](X, there)
    with pytest.raises(nbgpu.ArgumentError, match="third value of a launch is a stream"):
        scale[1, 32, 1024]


def test_signatures_choose_convert_and_refuse(cuda):
    @cuda.jit("void(complex64[::1], complex64)", launch_bounds=32)
    def put(out, value):
        out[0] = value

    out = cuda.to_device(np.zeros(4, "c8"))
    put[1, 1](out, 2)
    put[1, 1](out[1:], 3j)
    put[1, 1](cuda.In(kept := np.zeros(1, "c8")), 1)
    assert [*out, *kept] == [2, 3j, 0, 0, 0]
    with pytest.raises(nbgpu.ArgumentError, match="contiguous in C order"):
        put[1, 1](out[::2], 1)
    with pytest.raises(nbgpu.ArgumentError, match="returns nothing"):
        cuda.jit("int32(complex64[:], complex64)")(put)
    with pytest.raises(nbgpu.Error, match="Numba"):
        nbgpu.port(put, "hip")
    with pytest.raises(nbgpu.LaunchError, match="limits it to 32"):
        put[1, 64](out, 1)


def test_records_and_dates_are_arguments(cuda):
    @cuda.jit
    def stamp(first, second, when):
        first.day = second.day = when

    host = np.zeros(2, np.dtype([("day", "M8[D]")], align=True))
    there = cuda.to_device(host)
    stamp[1, 1](host[1], there[0], day := np.datetime64("2024-02-29"))
    assert (host["day"] == day).tolist() == (there.copy_to_host()["day"] != day).tolist() == [False, True]


def test_errors_name_an_imported_file_and_its_line(cuda, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_kernels.py").write_text("import numba.cuda\n\n@numba.cuda.jit\ndef k(x, i):\n    x[i] = 1\n")
    k = importlib.import_module("my_kernels").k
    del sys.modules["my_kernels"]
    [finding] = fault(k[1, 1], cuda.to_device(X)[::2], 20).findings
    assert (finding.file, finding.line, finding.size) == (str(tmp_path / "my_kernels.py"), 5, 20)
    with pytest.raises(nbgpu.CompileError, match=r"(?s)an index must be an integer.*my_kernels\.py"):
        k[1, 1](X, 0.5)


def test_a_grid_syncs(cuda):
    @cuda.jit
    def rotate(rows):
        i, grid = cuda.grid(1), cuda.cg.this_grid()
        for row in range(1, len(rows)):
            rows[row, i] = rows[row - 1, i - 9] + 1
            grid.sync()

    rows = np.tile(np.arange(32), (4, 1))
    rotate[4, 8](rows)
    assert_array_equal(rows[3], np.roll(rows[0], 27) + 3)
    most = next(iter(rotate.overloads.values())).max_cooperative_grid_blocks(8)
    assert most == 16 * COOPERATIVE_MULTIPROCESSORS
    with pytest.raises(nbgpu.LaunchError, match="resident at once"):
        rotate[most + 1, 8](rows)


def test_what_numba_lets_a_kernel_refer_to(cuda):
    table = cuda.to_device(X)

    def twice(x): ...

    numba.extending.overload(twice, target="cuda")(lambda x: lambda x: 2 * x)

    @cuda.jit("int64(int64)", device=True)
    def factorial(n):
        return n * factorial(n - 1) if n else 1

    @cuda.jit(device=True)
    def apply(function, x):
        return function(x)

    @cuda.jit
    def k(out, *numbers):
        out[0], out[1], out[2] = table[7], twice(numbers[0]), factorial(numbers[1])
        out[3] = apply(lambda x: x + 1, 1)
        out.reshape(-1, numbers[0])[1, 1] = -cuda.float16(1) / cuda.float16(4)

    k[1, 1](out := np.zeros(6), 3, 5)
    assert out.tolist() == [7, 6, 120, 2, -0.25, 0]
    table[7] = 8
    k[1, 1](out, 3, 5)
    assert out[0] == 8
    assert "another number of elements" in str(fault(k[1, 1], out, 4, 5))


def test_the_names_that_are_offered_are_those_that_compile():
    from nbgpu.frontends.numba.target import translation

    assert translation._names(32).keys() - {*names.TYPES, "float16", "types"} == names.IN_KERNELS


def test_libdevice_halves_and_vectors(cuda):
    from numba.cuda import libdevice as lib
    from numba.cuda.libdevice import rsqrtf

    @cuda.jit
    def k(out, x):
        vector = cuda.float32x3(cuda.int2(1, 2), x)
        half = cuda.fp16.hfma(cuda.float16(x), cuda.float16(2), cuda.float16(1))
        out[0], out[1] = lib.sincos(x)
        out[2], out[3], out[4], out[5] = rsqrtf(x), lib.fast_exp10f(x), lib.normcdf(x), lib.saturatef(x)
        out[6], out[7], out[8], out[9] = (
            lib.umin(-1, 5),
            lib.mulhi(1 << 30, -12),
            lib.ffsll(1 << 40),
            lib.float_as_int(x),
        )
        out[10], out[11] = vector.y + vector.z, cuda.fp16.hsqrt(half)
        cuda.stcg(out, 12, cuda.ldca(out, 6))

    k[1, 1](out := np.zeros(13), 1.5)
    normal, bits = (1 + math.erf(1.5 / 2**0.5)) / 2, np.float32(1.5).view("i4")
    assert_allclose(
        out, [math.sin(1.5), math.cos(1.5), 1.5**-0.5, 10**1.5, normal, 1, 5, -3, 41, bits, 3.5, 2, 5], 1e-6
    )


@pytest.fixture(scope="module")
def minus(cuda):
    return numba.vectorize(["float32(float32, float32)", "int64(int64, int64)"], target="cuda")(lambda a, b: a - 2 * b)


def test_a_ufunc_broadcasts_and_leaves_its_result_where_its_arguments_are(cuda, minus):
    table = X.reshape(5, 8)
    assert_array_equal(result := minus(table, table), -table)
    assert (type(result), result.dtype) == (np.ndarray, np.float32)
    there = cuda.to_device(table)
    assert_array_equal(minus(there[:, :1], X[:8]).copy_to_host(), table[:, :1] - 2 * X[:8])
    assert minus(there, 0.5, out=there) is there
    assert_array_equal(minus(there, there, out=np.empty_like(table)), 1 - table)
    assert minus(X[:0], X[:0]).shape == (0,)
    assert {row["name"] for row in nbgpu.history().rows if row["kind"] == "launch"} == {"<lambda>"}
    with pytest.raises(TypeError, match=r"no matching version for \(float64, float32\)"):
        minus(X.astype(float), X)
    with pytest.raises(ValueError, match="cannot broadcast"):
        minus(X, X[:3])


def test_a_generalised_ufunc(cuda):
    @numba.guvectorize(["void(f4[:, :], f4[:], f4, f4[:], f4[:])"], "(m,n),(n),()->(m),()", target="cuda")
    def apply(matrix, vector, shift, out, last):
        for y in range(len(out) + (shift < 0)):
            out[y] = shift
            for x in range(len(vector)):
                out[y] += matrix[y, x] * vector[x]
        last[0] = out[-1]

    matrices = X.reshape(2, 5, 4)
    out, last = apply(matrices, X[:4], 0.5)
    assert_array_equal(out, matrices @ X[:4] + 0.5)
    assert_array_equal(last, out[:, -1])
    apply(matrices, X[:4], 1.5, there := cuda.device_array_like(out), cuda.device_array_like(last))
    assert_array_equal(there, out + 1)
    with pytest.raises(ValueError, match="with m = 5, n = 4"):
        apply(matrices, X[:3], 0.5)
    [finding] = fault(apply, matrices, X[:4], -1.0).findings
    assert (finding.span.text.strip(), finding.array) == ("out[y] = shift", "out")


def test_reductions(cuda):
    add = numba.vectorize("int64(int64, int64)", target="cuda")(lambda a, b: a + b)
    assert add.reduce(np.arange(1000)) == 499500
    largest = cuda.reduce(lambda a, b: max(a, b))
    for count in (1, 127, 129, 20000):
        values = np.random.default_rng(count).integers(-(10**9), -1, count)
        assert largest(cuda.to_device(values), init=-(10**10)) == values.max()
    assert (largest(values), largest(values[:0], init=5)) == (0, 5)
    largest(values, size=10, res=(result := cuda.device_array(1, int)), init=-(10**10))
    assert result[0] == values[:10].max()
