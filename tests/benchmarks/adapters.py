"""A launch through each library's stand-in, beside a direct launch of the same kernel on device arrays."""

import importlib
import statistics
import sys

import numpy as np

import nbgpu
from nbgpu.compat import libraries
from tests.benchmarks.latency import CUDA, N, medians, timed
from tests.benchmarks.report import Row
from tests.support.helpers import ROOT

SOURCE, X = CUDA.replace("EDIT", "0"), np.ones(N, np.float32)
DECLARATION = "void saxpy(float a, torch::Tensor x, torch::Tensor y)"
WRAPPER = f"{DECLARATION} {{ k<<<4, 256>>>(a, x.data_ptr<float>(), y.data_ptr<float>(), x.numel()); }}"


def numba():
    cuda = importlib.import_module("numba.cuda")

    importlib.import_module("numba").config.CUDA_LOW_OCCUPANCY_WARNINGS = False

    @cuda.jit
    def k(a, x, y, n):
        i = cuda.grid(1)
        if i < n:
            y[i] = a * x[i]

    args = (np.float32(2), cuda.to_device(X), y := cuda.to_device(X), N)
    yield "Numba", lambda _: k[4, 256](*args), y.copy_to_host


def pycuda():
    _, compiler, gpuarray = (importlib.import_module(f"pycuda.{name}") for name in ("autoinit", "compiler", "gpuarray"))
    k, x, y = compiler.SourceModule(SOURCE).get_function("k").prepare("fPPi"), gpuarray.to_gpu(X), gpuarray.to_gpu(X)
    args = np.float32(2), x, y, np.int32(N)
    yield "PyCUDA", lambda _: k(*args, grid=(4, 1), block=(256, 1, 1)), y.get
    y.fill(0)
    yield "PyCUDA, a prepared call", lambda _: k.prepared_call((4, 1), (256, 1, 1), 2, x.gpudata, y.gpudata, N), y.get


def cupy():
    cp = importlib.import_module("cupy")
    k, args = cp.RawKernel(f'extern "C" {SOURCE}', "k"), (np.float32(2), cp.asarray(X), y := cp.asarray(X), N)
    yield "CuPy", lambda _: k((4,), (256,), args), y.get


def torch():
    sys.path.append(str(ROOT / ".vendors-torch"))
    torch, extensions = map(importlib.import_module, ("torch", "torch.utils.cpp_extension"))
    module = extensions.load_inline("saxpy", f"{DECLARATION};", f"{SOURCE}\n{WRAPPER}", functions=["saxpy"])
    x, y = torch.ones(N, device="cuda"), torch.ones(N, device="cuda")
    yield "PyTorch, a C++ wrapper", lambda _: module.saxpy(2.0, x, y), lambda: y.cpu().numpy()


def measure():
    direct, args = nbgpu.compile(SOURCE)["k"], (2.0, nbgpu.to_device(X), nbgpu.to_device(X), N)

    def burst(function):
        return lambda _: statistics.median(map(timed(function), range(300)))

    with libraries.standing_in():
        for name, launch, result in (row for library in (numba, pycuda, cupy, torch) for row in library()):
            theirs, ours = medians(9, burst(launch), burst(lambda _: direct[4, 256](*args)))
            np.testing.assert_array_equal(result(), 2 * X)
            yield Row(name, theirs, "a direct launch", ours, 1.5)
