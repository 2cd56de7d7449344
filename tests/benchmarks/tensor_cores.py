"""A 512 x 512 half matmul through tensor cores, beside our own tiled kernel on floats."""

from pathlib import Path

import numpy as np

import nbgpu
from tests.benchmarks.report import Row
from tests.conformance.nvidia import HGEMM

N = 512
ONE_WARP = r"""
#include <cuda_fp16.h>
__global__ void k(const half* a, const half* b, float* c, int n) {
    __shared__ __align__(16) half as[16][16], bs[16][8];
    int t = threadIdx.x, row = blockIdx.y * 16, column = blockIdx.x * 8;
    float s[4] = {};
    for (int k = 0; k < n; k += 16) {
        unsigned l[4], r[2];
        *(float4*)&as[t / 2][t % 2 * 8] = *(const float4*)&a[(row + t / 2) * n + k + t % 2 * 8];
        if (t < 16) *(float4*)bs[t] = *(const float4*)&b[(k + t) * n + column];
        __syncthreads();
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(l[0]), "=r"(l[1]), "=r"(l[2]), "=r"(l[3])
                     : "r"((unsigned)__cvta_generic_to_shared(&as[t % 16][t / 16 * 8])));
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];" : "=r"(r[0]), "=r"(r[1])
                     : "r"((unsigned)__cvta_generic_to_shared(bs[t % 16])));
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3]) : "r"(l[0]), "r"(l[1]), "r"(l[2]), "r"(l[3]), "r"(r[0]), "r"(r[1]));
        __syncthreads();
    }
    for (int i = 0; i < 4; ++i) c[(row + t / 4 + i / 2 * 8) * n + column + t % 4 * 2 + i % 2] = s[i];
}"""
WMMA = """
#include <mma.h>
using namespace nvcuda::wmma;
__global__ void k(const half* a, const half* b, float* c, int n) {
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, row_major> right;
    fragment<accumulator, 16, 16, 16, float> sums;
    fill_fragment(sums, 0);
    for (int k = 0; k < n; k += 16) {
        load_matrix_sync(left, a + blockIdx.y * 16 * n + k, n);
        load_matrix_sync(right, b + k * n + blockIdx.x * 16, n);
        mma_sync(sums, left, right, sums);
    }
    store_matrix_sync(c + blockIdx.y * 16 * n + blockIdx.x * 16, sums, n, mem_row_major);
}"""
KERNELS = {
    "mma.sync, 64 x 64 for each block": (HGEMM, ((N // 64, N // 64), 128), 10),
    "mma.sync, 16 x 8 for each block": (ONE_WARP, ((N // 8, N // 16), 32), 10),
    "wmma, straight from global memory": (WMMA, ((N // 16, N // 16), 32), None),
}


def measure():
    a, b = np.random.default_rng(0).normal(size=(2, N, N)).astype("f2")
    tiled = nbgpu.compile((Path(__file__).parent / "kernels/tiled_matmul.cl").read_text(), "opencl")["k"]
    floats = [nbgpu.to_device(array.astype("f4")) for array in (a, b, a)]
    for name, (source, configuration, target) in KERNELS.items():
        kernel, c = nbgpu.compile(source)["k"], nbgpu.zeros((N, N), "f4")
        halves = nbgpu.to_device(a), nbgpu.to_device(b), c
        turns = [
            (kernel[configuration](*halves, N), tiled[(N // 16, N // 16), (16, 16)](*floats, N)) for _ in range(15)
        ]
        np.testing.assert_allclose(c.get(), floats[2].get(), atol=1e-3)
        ours, plain = (min(launch.seconds for launch in side) for side in zip(*turns, strict=True))
        yield Row(name, ours, "tiled floats", plain, target)
