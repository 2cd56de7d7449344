"""Grids that are synced, and tiles of several warps."""

import numpy as np
import pytest

import nbgpu
from tests.support.helpers import compile_error, fault, kernel, marked_line, needs_programs

GROUPS = """\
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;
"""
# Each step reads what another block wrote in the step before, and keeps a sum in shared memory meanwhile.
ROTATES = (
    GROUPS
    + """\
__global__ void rotate(int* a, int* b, int* sums, int steps, int quitter) {
    __shared__ int sum;
    auto grid = cg::this_grid();
    int i = grid.thread_rank(), n = grid.size();
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    for (int step = 0; step < steps; ++step) {
        b[i] = a[(i + 3 * blockDim.x + 1) % n] + 1;  // READ
        atomicAdd(&sum, b[i]);
        if (blockIdx.x == quitter) return;
        grid.sync();  // HERE
        int* old = a; a = b; b = old;
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}
"""
)


def rotation(blocks, threads):
    a = np.arange(blocks * threads, dtype=np.int32)
    return a, np.zeros_like(a), np.zeros(blocks, np.int32)


@pytest.mark.parametrize(("device", "blocks", "threads"), [("cpu", 1, 7), ("cpu", 640, 33), ("cpu:wave64", 9, 256)])
def test_a_sync_of_the_grid_hands_values_between_blocks(device, blocks, threads):
    a, b, sums = rotation(blocks, threads)
    expected, expected_sums = a.copy(), 0
    for _ in range(4):
        expected = np.roll(expected, -3 * threads - 1) + 1
        expected_sums += expected.reshape(blocks, -1).sum(axis=1)
    launch = kernel(ROTATES).on(device)[blocks, threads](a, b, sums, 4, -1)
    assert (a.tolist(), sums.tolist()) == (expected.tolist(), expected_sums.tolist())
    assert launch.reason == "it syncs its grid"


@pytest.mark.vendor
def test_the_checker_and_the_profiler_follow_a_synced_grid():
    assert kernel(ROTATES)[6, 64].check(*rotation(6, 64), 5, -1).findings == []
    unsynced = kernel(ROTATES.replace("grid.sync()", "if (step != 2) grid.sync(); else __syncthreads()"))
    assert {finding.kind for finding in unsynced[6, 64].check(*rotation(6, 64), 5, -1).errors} == {"race"}
    profile = kernel(ROTATES)[6, 64].profile(*rotation(6, 64), 5, -1)
    assert profile.lines[marked_line(ROTATES, "READ")].global_stores == 6 * 2 * 5


def test_a_block_that_skips_the_sync_is_a_fault_and_so_is_too_large_a_grid():
    rotate = kernel(ROTATES)
    [finding] = fault(rotate[6, 64], *rotation(6, 64), 2, 4).findings
    assert (finding.kind, finding.line, finding.block) == ("barrier-divergence", marked_line(ROTATES), (4, 0, 0))
    assert rotate[6, 64].check(*rotation(6, 64), 2, 4).errors[0].block == (4, 0, 0)
    with pytest.raises(nbgpu.LaunchError, match="all 161 blocks must be resident at once, and the limit is 160"):
        rotate[161, 256](*rotation(161, 256), 1, -1)


def test_blocks_of_a_synced_grid_may_also_wait_for_each_other_and_print_in_order():
    source = """__global__ void k(volatile int* turn) {
        while (*turn != gridDim.x - 1 - blockIdx.x) {}
        *turn = *turn + 1;
        printf("a");
        cg::this_grid().sync();
        printf("b");
    }"""
    assert kernel(GROUPS + source)[5, 1](np.zeros(1, np.int32)).stdout == "aaaaabbbbb"


LAUNCHES = """\
int main() {
    int each, multiprocessors, *a, *b, *sums, steps = 2, quitter = -1;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, rotate, 1024, 0);
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    for (int** array : {&a, &b, &sums}) cudaMallocManaged(array, 1 << 20), cudaMemset(*array, 0, 1 << 20);
    void* arguments[] = {&a, &b, &sums, &steps, &quitter};
    int blocks = each * multiprocessors;
    printf("%d", cudaLaunchCooperativeKernel((void*)rotate, blocks + 1, 1024, arguments, 0, 0));
    printf(" %d", cudaLaunchCooperativeKernel((void*)rotate, blocks, 1024, arguments, 0, 0));
    cudaLaunchAttribute attribute = {cudaLaunchAttributeCooperative};
    attribute.val.cooperative = 1;
    cudaLaunchConfig_t how = {blocks, 1024, 0, 0, &attribute, 1};
    printf(" %d", cudaLaunchKernelEx(&how, rotate, a, b, sums, 2.0, -1));
    cudaDeviceSynchronize();
    printf(" %d", a[0]);
    rotate<<<2, 32>>>(a, b, sums, 1, -1);
    printf(" %d", cudaDeviceSynchronize());
}
"""


@needs_programs
@pytest.mark.parametrize("lang", ["cuda", pytest.param("hip", marks=pytest.mark.vendor)])
def test_a_program_must_ask_for_a_cooperative_launch_that_fits(lang):
    source = "#include <initializer_list>\n" + ROTATES + LAUNCHES
    run = nbgpu.run(source if lang == "cuda" else nbgpu.port(source, "hip").source, lang)
    assert run.stdout == "720 0 0 4 719"
    assert f"{lang}LaunchCooperativeKernel" in run.findings[1].help


TILES = (
    GROUPS
    + """\
template <int N> __global__ void tiles(const int* x, int* out, bool syncs) {
    __shared__ cg::block_tile_memory<1024> memory;
    __shared__ int mirror[1024];
    auto tile = cg::tiled_partition<N>(cg::this_thread_block(memory));
    auto warp = cg::tiled_partition<32>(tile);
    int i = threadIdx.x, *own = out + 8 * i;
    mirror[i] = x[i];
    for (int round = 0; syncs && round <= tile.meta_group_rank(); ++round) tile.sync();
    own[0] = mirror[i ^ (N - 1)];  // HERE
    own[1] = cg::reduce(tile, x[i], cg::plus<int>());
    own[2] = cg::inclusive_scan(tile, x[i]);
    own[3] = cg::exclusive_scan(tile, x[i]);
    own[4] = tile.shfl((double)x[i], N - 2);
    own[5] = tile.any(x[i] == 0) + 2 * tile.all(x[i] > 0);
    own[6] = tile.meta_group_size() * 10000 + tile.thread_rank();
    own[7] = warp.meta_group_rank() * 10000 + cg::reduce(warp, 1, cg::plus<int>());
}
"""
)


@pytest.mark.parametrize(
    ("device", "size"),
    [
        ("cpu", 128),
        *(pytest.param(*row, marks=pytest.mark.vendor) for row in [("cpu", 64), ("cpu", 512), ("cpu:wave64", 128)]),
    ],
)
def test_tiles_of_several_warps(device, size):
    x, out = np.random.default_rng(0).permutation(1024).astype(np.int32), np.zeros((1024, 8), np.int32)
    kernel(TILES, device=device).specialize(size)[1, 1024](x, out, True)
    rows, ranks = x.reshape(-1, size), np.arange(size)
    expected = [
        *(rows[:, ::-1], rows.sum(axis=1)[:, None], rows.cumsum(axis=1), rows.cumsum(axis=1) - rows, rows[:, -2:-1]),
        *(2 - (rows == 0).any(axis=1)[:, None], len(rows) * 10000 + ranks, ranks // 32 * 10000 + 32),
    ]
    assert out.T.tolist() == [np.broadcast_to(column, rows.shape).ravel().tolist() for column in expected]


@pytest.mark.vendor
def test_a_tiles_sync_orders_its_own_threads_and_no_others():
    arguments = np.arange(256, dtype=np.int32), np.zeros((256, 8), np.int32)
    tiles = kernel(TILES).specialize(128)[1, 256]
    assert tiles.check(*arguments, True).findings == []
    assert [finding.line for finding in tiles.check(*arguments, False).errors] == [marked_line(TILES)]
    beyond = kernel(TILES.replace("i ^ (N - 1)", "i ^ N")).specialize(128)[1, 256]
    assert [finding.kind for finding in beyond.check(*arguments, True).errors] == ["race"]


def test_half_a_tile_at_another_barrier_is_a_fault_and_hip_has_no_large_tiles():
    source = """__global__ void k() {
        auto tile = cg::tiled_partition<64>(cg::this_thread_block());
        if (threadIdx.x < 32) tile.sync(); else __syncthreads();
    }"""
    assert fault(kernel(GROUPS + source)[1, 64]).findings[0].kind == "barrier-divergence"
    in_hip = "#include <hip/hip_cooperative_groups.h>\nnamespace cg = cooperative_groups;\n" + source
    assert "at most one wavefront" in str(compile_error(in_hip))
    assert [note.code for note in nbgpu.port(GROUPS + source, "hip").notes if note.level == "manual"] == ["tile"]
