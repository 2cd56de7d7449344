"""Kernels that sync their grid, have tiles of several warps, or launch kernels. None has a port to OpenCL C."""

import numpy as np

from .table import Case, Run, f32, i32

GRID_CASES = []
GROUPS = "#include <cooperative_groups.h>\n#include <cooperative_groups/reduce.h>\nnamespace cg = cooperative_groups;\n"


def case(source):
    def add(prepare):
        GRID_CASES.append(Case(prepare.__name__, "cuda", source, prepare))
        return prepare

    return add


@case(GROUPS + """
__global__ void k(float* x, float* partial, int n) {
    __shared__ cg::block_tile_memory<128> memory;
    auto grid = cg::this_grid();
    auto tile = cg::tiled_partition<64>(cg::this_thread_block(memory));
    float sum = 0;
    for (int i = grid.thread_rank(); i < n; i += grid.size()) sum += x[i];
    sum = cg::reduce(tile, sum, cg::plus<float>());
    if (tile.thread_rank() == 0) partial[grid.thread_rank() / 64] = sum;
    cg::sync(grid);
    sum = 0;
    for (int i = 0; i < grid.size() / 64; ++i) sum += partial[i];
    for (int i = n - 1 - grid.thread_rank(); i >= 0; i -= grid.size()) x[i] /= sum;
}""")  # fmt: skip
def normalise_in_one_launch(rng, warp):
    x = rng.random(1536, f32)
    partial = x.reshape(2, 12, 64).sum(axis=(0, 2))
    args = dict(x=x, partial=np.zeros(12, f32), n=len(x))
    return Run(((3, 2), 128), args, dict(x=x / x.sum(), partial=partial), rtol=1e-5)


@case("""
template <class T> __global__ void fill(T* row, T value) { row[threadIdx.x] = value + threadIdx.x; }
__global__ void count(const int* rows, int* total) { atomicAdd(total, rows[threadIdx.x]); }
__global__ void k(const int* lengths, int* rows, int* total) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row == 0) count<<<1, 64, 0, cudaStreamTailLaunch>>>(rows, total);
    fill<<<1, lengths[row]>>>(rows + 8 * row, 10 * row);
}""")  # fmt: skip
def a_child_for_each_row(rng, warp):
    lengths, (row, column) = rng.integers(1, 9, 8, i32), np.indices((8, 8))
    rows = np.where(column < lengths[:, None], 10 * row + column, 0)
    args = dict(lengths=lengths, rows=np.zeros((8, 8), i32), total=np.zeros(1, i32))
    return Run((2, 4), args, dict(rows=rows, total=[rows.sum()]))
