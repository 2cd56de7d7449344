"""A forecast of a large matmul, beside the edit to result of the same kernel on a small one."""

import numpy as np

import nbgpu
from tests.benchmarks.latency import medians, timed
from tests.benchmarks.report import Row

TILED = """__global__ void k(const float* a, const float* b, float* c, int width, int depth) {
    __shared__ float p[16][16], q[16][16];
    int x = threadIdx.x, y = threadIdx.y, column = blockIdx.x * 16 + x, row = blockIdx.y * 16 + y;
    float sum = EDIT;
    for (int start = 0; start < depth; start += 16) {
        p[y][x] = a[row * depth + start + x], q[y][x] = b[(start + y) * width + column];
        __syncthreads();
        for (int k = 0; k < 16; ++k) sum += p[y][k] * q[k][x];
        __syncthreads();
    }
    c[row * width + column] = sum;
}"""
N = 4096


def measure():
    """Each forecast is of a fresh edit too, on NumPy arrays."""
    large, small = np.ones((3, N, N), np.float32), np.ones((3, 64, 64), np.float32)

    def edited(edit):
        return nbgpu.compile(TILED.replace("EDIT", f"{edit}.f"))["k"]

    def forecast(blocks, gpu, edits):
        return timed(lambda edit: edited(edit + edits)[(blocks, blocks), (16, 16)].forecast(*large, N, N, gpu=gpu))

    result, whole, amd, few = medians(
        5,
        timed(lambda edit: edited(edit)[(4, 4), (16, 16)](*small, 64, 64)),
        forecast(256, "A100", 100),
        forecast(256, "MI250X", 200),
        forecast(16, "A100", 300),
    )
    yield Row("4096 x 4096 for an A100", whole, "edit to result", result, 30)
    yield Row("4096 x 4096 for an MI250X", amd, "edit to result", result, 30)
    yield Row("65,536 blocks", whole, "256 blocks", few, 1.5)
