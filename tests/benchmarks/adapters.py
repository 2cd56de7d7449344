"""A launch through each library's stand-in, beside a direct launch of the same kernel on device arrays."""

import importlib
import statistics
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import nbgpu
from nbgpu.compat import libraries
from tests.benchmarks.latency import CUDA, N, medians, timed
from tests.benchmarks.report import Row
from tests.support.helpers import ROOT

SOURCE, X = CUDA.replace("EDIT", "0"), np.ones(N, np.float32)
DECLARATION = "void saxpy(float a, torch::Tensor x, torch::Tensor y, int launches)"
WRAPPER = f"""{DECLARATION} {{
    while (launches--) k<<<4, 256>>>(a, x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
}}"""


class Case(NamedTuple):
    name: str
    call: Callable
    result: Callable
    launches: int = 1
    target: float | None = 1.5


def numba():
    cuda = importlib.import_module("numba.cuda")

    importlib.import_module("numba").config.CUDA_LOW_OCCUPANCY_WARNINGS = False

    @cuda.jit
    def k(a, x, y, n):
        i = cuda.grid(1)
        if i < n:
            y[i] = a * x[i]

    args = (np.float32(2), cuda.to_device(X), y := cuda.to_device(X), N)
    yield Case("Numba", lambda _: k[4, 256](*args), y.copy_to_host)


def pycuda():
    _, compiler, gpuarray = (importlib.import_module(f"pycuda.{name}") for name in ("autoinit", "compiler", "gpuarray"))
    k, x, y = compiler.SourceModule(SOURCE).get_function("k").prepare("fPPi"), gpuarray.to_gpu(X), gpuarray.to_gpu(X)
    args = np.float32(2), x, y, np.int32(N)
    yield Case("PyCUDA", lambda _: k(*args, grid=(4, 1), block=(256, 1, 1)), y.get)
    y.fill(0)
    yield Case(
        "PyCUDA, a prepared call", lambda _: k.prepared_call((4, 1), (256, 1, 1), 2, x.gpudata, y.gpudata, N), y.get
    )


def cupy():
    cp = importlib.import_module("cupy")
    k, args = cp.RawKernel(f'extern "C" {SOURCE}', "k"), (np.float32(2), cp.asarray(X), y := cp.asarray(X), N)
    yield Case("CuPy", lambda _: k((4,), (256,), args), y.get)


def torch():
    sys.path.append(str(ROOT / ".vendors-torch"))
    torch, extensions = map(importlib.import_module, ("torch", "torch.utils.cpp_extension"))
    module = extensions.load_inline("saxpy", f"{DECLARATION};", f"{SOURCE}\n{WRAPPER}", functions=["saxpy"])
    x, y = torch.ones(N, device="cuda"), torch.ones(N, device="cuda")
    yield Case(
        "PyTorch, each of 20 in one C++ call", lambda _: module.saxpy(2.0, x, y, 20), lambda: y.cpu().numpy(), 20
    )
    y.zero_()
    # The call itself goes to the extension's process and back, which takes longer than a launch.
    yield Case(
        "PyTorch, a C++ call with one launch", lambda _: module.saxpy(2.0, x, y, 1), lambda: y.cpu().numpy(), 1, None
    )


def measure():
    direct, args = nbgpu.compile(SOURCE)["k"], (2.0, nbgpu.to_device(X), nbgpu.to_device(X), N)

    def burst(function):
        return lambda _: statistics.median(map(timed(function), range(300)))

    with libraries.standing_in():
        for case in (case for library in (numba, pycuda, cupy, torch) for case in library()):
            theirs, ours = medians(9, burst(case.call), burst(lambda _: direct[4, 256](*args)))
            np.testing.assert_array_equal(case.result(), 2 * X)
            yield Row(case.name, theirs / case.launches, "a direct launch", ours, case.target)
