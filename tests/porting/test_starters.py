"""The host programs of a port build and run, and print what NumPy works out from their example values."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nbgpu
from tests.programs.test_opencl import on_pocl
from tests.support.helpers import SAXPY, needs_programs
from tests.support.vendors import nvcc

pytestmark = needs_programs

# The parameters have names that the programs use too, or that Python keeps.
CUDA = """
struct Mixed { float a; int b; };
__constant__ float weights[2] = {0.5f, 3};
__device__ int total = 5;
__device__ int row() { return blockIdx.y * blockDim.y + threadIdx.y; }
__global__ void product(const float* in, const float* queue, float* out, int n) {
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += in[row() * n + k] * queue[k * n + column];
    out[row() * n + column] = sum;
}
__global__ void reverse(float2* pairs, Mixed mixed, bool lambda, double factor, size_t n) {
    extern __shared__ float tile[];
    tile[threadIdx.x] = pairs[threadIdx.x].x;
    __syncthreads();
    pairs[threadIdx.x].y = tile[n - 1 - threadIdx.x] * weights[1] * factor + lambda + mixed.b;
    atomicAdd(&total, 1);
}
"""
OPENCL = """
#define N 3
typedef struct { float a; int b; } Mixed;
__kernel __attribute__((reqd_work_group_size(32, 1, 1)))
void items(__global int4* side, __local float* a, __local int* b, __constant uchar* c, Mixed mixed, float factor) {
    int i = get_local_id(0);
    a[i] = factor, b[i] = c[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    side[get_global_id(0)] += N * (int)a[31 - i] * b[31 - i] + (int)get_local_size(0) + mixed.b;
}
"""
VALUES = 1 + np.arange(4096) % 8


def row(name, values):
    return f"{name}: {' '.join(f'{value:g}' for value in np.ravel(values)[:8])}\n"


def expected(kernel):
    if kernel == "product":
        return row("out", VALUES.reshape(64, 64) @ VALUES.reshape(64, 64))
    if kernel == "items":
        return row("side", VALUES[:128].reshape(32, 4) + 3 * 2 * VALUES[31::-1, None] + 32)
    first = VALUES[:512:2]
    return row("pairs", np.stack([first, first[::-1] * 3 * 2 + 1], axis=1)) + row("total", 5 + 256)


@pytest.fixture
def write(tmp_path, monkeypatch):
    def files(source, to):
        written = nbgpu.port(source, to).host_programs()
        for name, text in written.items():
            Path(name).write_text(text)
        return sorted(written)

    monkeypatch.chdir(tmp_path)
    return files


@pytest.mark.parametrize("kernel", ["product", "reverse"])
def test_the_c_program_runs_with_no_driver(write, kernel):
    names = ["kernels.cl", "product_host.c", "product_host.py", "reverse_host.c", "reverse_host.py"]
    assert write(CUDA, "opencl") == names
    run = nbgpu.run(Path(f"{kernel}_host.c"), spot_check=False)
    assert (run.stdout, run.stderr) == (expected(kernel), "")


@pytest.mark.vendor
def test_the_c_and_python_programs_run_on_pocl(write, tmp_path):
    write(CUDA, "opencl")
    assert on_pocl("reverse_host.c", tmp_path, "-std=c99") == expected("reverse")
    environment = os.environ | {"POCL_CACHE_DIR": str(tmp_path), "PYOPENCL_NO_CACHE": "1"}
    printed = subprocess.check_output([sys.executable, "reverse_host.py"], env=environment, text=True)
    assert printed == expected("reverse")


@pytest.mark.parametrize(("target", "suffix"), [("cuda", "cu"), pytest.param("hip", "hip", marks=pytest.mark.sweep)])
def test_a_port_from_opencl_runs(write, target, suffix):
    assert write(OPENCL, target) == [f"items_host.{suffix}", f"kernels.{suffix}"]
    run = nbgpu.run(Path(f"items_host.{suffix}"), spot_check=False)
    assert (run.stdout, run.stderr) == (expected("items"), "")


@pytest.mark.vendor
def test_nvcc_builds_the_cuda_program(write):
    write(OPENCL, "cuda")
    nvcc("-c", "items_host.cu", "-o", "items.o")
    assert b"items" in Path("items.o").read_bytes()


def test_what_has_no_host_programs():
    with pytest.raises(nbgpu.ArgumentError, match="to or from OpenCL"):
        nbgpu.port(SAXPY, "hip").host_programs()
    with pytest.raises(nbgpu.PortError, match="clock"):
        nbgpu.port("__global__ void k(long* x) { *x = clock(); }", "opencl").host_programs()
