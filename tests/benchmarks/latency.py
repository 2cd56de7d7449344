"""How long a person waits: after an edit, in a new process, for a launch, and for the import."""

import statistics
import time

import numpy as np
import pyopencl as cl

import nbgpu
from tests.benchmarks.report import Row
from tests.support import pocl
from tests.support.helpers import python

N = 1024
CUDA = """__global__ void k(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + EDIT;
}"""
OPENCL = """__kernel void k(float a, __global const float* x, __global float* y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = a * x[i] + EDIT;
}"""
IN_A_NEW_PROCESS = """
import time, numpy, nbgpu
x = numpy.ones(1024, "f4")
start = time.perf_counter()
module = nbgpu.compile({source!r})
compiled = time.perf_counter()
module["k"].over(1024)(2, x, x, 1024)
print(compiled - start, time.perf_counter() - start)
"""


def medians(repeats, *functions):
    """Takes turns, so that a busy moment costs every side alike. The first round warms up."""
    rounds = [[function(number) for function in functions] for number in range(repeats + 1)]
    return np.median(rounds[1:], axis=0)


def timed(function):
    def run(number):
        start = time.perf_counter()
        function(number)
        return time.perf_counter() - start

    return run


def edit_to_result():
    queue, x, y = pocl.find_queue(), np.ones(N, np.float32), np.zeros(N, np.float32)

    def ours(source, edit):
        nbgpu.compile(source.replace("EDIT", str(edit)))["k"].over(N)(2, x, y, N)
        assert y[-1] == 2 + edit

    def theirs(edit):
        out = pocl.to_device(y)
        pocl.build(OPENCL.replace("EDIT", str(edit)))(
            queue, (N,), (256,), np.float32(2), pocl.to_device(x), out, np.int32(N)
        )
        cl.enqueue_copy(queue, y, out)
        assert y[-1] == 2 + edit

    cuda, opencl, other = medians(11, timed(lambda n: ours(CUDA, n)), timed(lambda n: ours(OPENCL, n)), timed(theirs))
    yield Row("edit to result, CUDA", cuda, "PyOpenCL", other, 0.5)
    yield Row("edit to result, OpenCL C", opencl, "PyOpenCL", other, 0.5)


def unchanged_cell():
    def run(edit):
        script = IN_A_NEW_PROCESS.format(source=CUDA.replace("EDIT", f"{edit}.5f"))
        return [float(word) for word in python(script).split()]

    first, again = medians(9, run, run)
    yield Row("unchanged cell, new process", again[0], "first compile", first[0], 0.25)
    yield Row("  with its first launch", again[1], "first compile", first[1])


def launch():
    queue, x = pocl.find_queue(), np.ones(N, np.float32)
    ours = nbgpu.compile(CUDA.replace("EDIT", "0"))["k"]
    our_args = 2.0, nbgpu.to_device(x), nbgpu.to_device(x), N
    theirs = pocl.build(OPENCL.replace("EDIT", "0"))
    their_args = np.float32(2), pocl.to_device(x), pocl.to_device(x), np.int32(N)

    def burst(function):
        return lambda _: statistics.median(map(timed(function), range(300)))

    mine, other = medians(
        9,
        burst(lambda _: ours[4, 256](*our_args)),
        burst(lambda _: theirs(queue, (N,), (256,), *their_args).wait()),
    )
    yield Row("launch on device arrays", mine, "PyOpenCL", other, 1.5)


def importing():
    def run(name):
        script = f"import time; start = time.perf_counter(); import {name}; print(time.perf_counter() - start)"
        return lambda _: float(python(script))

    ours, numpy = medians(21, run("nbgpu"), run("numpy"))
    yield Row("import nbgpu", ours, "import numpy", numpy, 1.5)


def measure():
    for rows in (edit_to_result, unchanged_cell, launch, importing):
        yield from rows()
