"""Kernels of the stand-ins, such as those that `@cuda.jit` makes in plain cells, are graded like any other."""

import pytest

SET_UP = """
%load_ext nbgpu.compat
import numpy as np
from numba import cuda
from nbgpu.learn import Exercise, exercises
"""
SQUARE = """
@cuda.jit
def square(x, y, n):
    i = cuda.grid(1)
    if i < n:
        y[i] = x[i] * x[i]
"""
TWICE = """
def host(first, second, x, y, n):
    between = cuda.device_array(n, np.float32)
    first.forall(n)(x, between, n)
    second[1, 64](between, y, n)
task = Exercise(exercises.square.inputs, lambda x, **_: {"y": x**4}, sizes=[33], kernels=["a", "b"], host=host, language="numba")
"""

pytestmark = pytest.mark.course


@pytest.fixture
def run(shell):
    def run(cell):
        result = shell.run_cell(cell)
        result.raise_error()
        return result.result

    run(SET_UP)
    yield run
    run("%unload_ext nbgpu.compat")


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("", "", "Passed"),
        ("i < n", "i <= n", "past the end"),
        ("y[i] =", "y[0] =", "race"),
        ("x[i] * x[i]", "x[i].squared", "squared"),
        (", n)", ")", "The exercise passes"),
    ],
)
def test_a_kernel_from_a_plain_cell(run, old, new, verdict):
    run(SQUARE.replace(old, new))
    assert verdict in repr(run("exercises.square.grade(square)"))


def test_several_of_them_with_numbas_own_arrays(run):
    run(SQUARE + TWICE)
    assert run("task.grade([square, square])").ok


@pytest.mark.parametrize(
    "making",
    [
        "import cupy; k = cupy.RawKernel(source, 'square')",
        "import pycuda.autoinit, pycuda.compiler; k = pycuda.compiler.SourceModule(source).get_function('square')",
    ],
)
def test_a_raw_kernel(run, making):
    run(
        """source = 'extern "C" __global__ void square(float* x, float* y, int n) {' \
        'int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) y[i] = x[i] * x[i]; }'"""
    )
    run(making)
    assert run("exercises.square.grade(k)").ok
