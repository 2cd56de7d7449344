"""Porting a kernel of 200 lines, beside nvcc compiling it; and ten times the lines, and ten times the files."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import nbgpu
from tests.benchmarks.latency import medians, timed
from tests.benchmarks.report import Row

STAGE = """
// Stage NUMBER: smooths a tile, and adds up each warp's part of it.
template <int Radius> __device__ float smoothedNUMBER(const float* tile, int at) {
    float sum = 0;
    for (int j = -Radius; j <= Radius; ++j) sum += tile[min(max(at + j, 0), 255)];
    return sum / (2 * Radius + 1);
}

__global__ void stageNUMBER(const float* x, float* total, int n) {
    __shared__ float tile[256];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    tile[threadIdx.x] = i < n ? x[i] * EDIT : 0;
    __syncthreads();
    float v = sqrtf(fabsf(smoothedNUMBER<2>(tile, threadIdx.x)));
    if (threadIdx.x < 64) {
        for (int offset = 16; offset > 0; offset /= 2)
            v += __shfl_down_sync(0xffffffff, v, offset);
    }
    if (threadIdx.x % 32 == 0) atomicAdd(total, v);
}
"""


def source(stages, edit):
    """Each edit is new to the cache."""
    return "".join(STAGE.replace("NUMBER", str(number)) for number in range(stages)).replace("EDIT", str(edit))


def measure():
    def porter(stages, target):
        def run(edit):
            assert nbgpu.port(source(stages, edit), target).ok

        return timed(run)

    def folder_porter(count, target):
        def run(edit):
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "common.cuh").write_text("__device__ inline float twice(float x) { return 2 * x; }\n")
                Path(folder, "Makefile").write_text("".join(f"{n}.o:\n\tnvcc -c {n}.cu\n" for n in range(count)))
                for number in range(count):
                    stage = STAGE.replace("NUMBER", str(number)).replace("EDIT", f"twice({edit})")
                    Path(folder, f"{number}.cu").write_text(f'#include "common.cuh"\n{stage}')
                assert len(nbgpu.port(Path(folder), target).files) > count

        return timed(run)

    def nvcc(edit):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "k.cu").write_text(source(10, edit))
            subprocess.run(["nvcc", "-c", "k.cu"], cwd=folder, check=True)

    for target in ("hip", "opencl"):
        has_nvcc = shutil.which("nvcc") is not None
        short, long, *theirs = medians(5, porter(10, target), porter(100, target), *[timed(nvcc)] * has_nvcc)
        yield from (Row(f"200 lines of CUDA to {target}", short, "nvcc -c", seconds, 0.5) for seconds in theirs)
        yield Row(f"2000 lines of CUDA to {target}", long, "200 lines", short, 12)
        few, many = medians(3, folder_porter(5, target), folder_porter(50, target))
        yield Row(f"A folder of 50 sources to {target}", many, "5 sources", few, 12)
