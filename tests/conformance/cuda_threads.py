"""Barriers, warp operations, lockstep, locks and cooperative groups."""

import numpy as np

from tests.conformance.table import Run, case, f32, f64, i32, i64, u32, u64


def mask_of(votes):
    """Each row of truths as the bits of a number."""
    return (votes.astype(u64) << np.arange(votes.shape[-1], dtype=u64)).sum(axis=-1, dtype=u64)


@case(
    "cuda hip",
    """
__global__ void k(int* x, int n) {
    __shared__ int values[128];
    int i = threadIdx.x;
    if (i >= n) return;
    values[i] = x[i];
    for (int live = n; live > 1; live = (live + 1) / 2) {
        __syncthreads();
        if (i >= (live + 1) / 2) return;
        if (i + (live + 1) / 2 < live) values[i] += values[i + (live + 1) / 2];
    }
    x[0] = values[0];
}""",
)
def exited_threads_drop_out(rng, warp):
    x = rng.integers(0, 99, 101, i32)
    return Run((1, 128), dict(x=x, n=i32(101)), dict(x=[x.sum(), *x[1:]]))


@case(
    "cuda hip",
    """
__device__ void halve(int* values, int width) {
    if (width == 0) return;
    __syncthreads();
    if (threadIdx.x < width) values[threadIdx.x] += values[threadIdx.x + width];
    halve(values, width / 2);
}
__device__ void nothing(int*, int) {}
__global__ void k(const int* x, int* out, int choice) {
    __shared__ int values[1024];
    values[threadIdx.x] = x[blockIdx.x * 1024 + threadIdx.x];
    (choice ? halve : nothing)(values, 512);
    if (threadIdx.x == 0) out[blockIdx.x] = values[0];
}""",
)
def barrier_in_recursion_behind_a_pointer(rng, warp):
    x = rng.integers(0, 99, (3, 1024), i32)
    return Run((3, 1024), dict(x=x, out=np.zeros(3, i32), choice=i32(1)), dict(out=x.sum(1)))


@case(
    "cuda hip",
    """
__global__ void k(const int* x, int* out) {
    int v = x[threadIdx.x], count = __syncthreads_count(v > 50);
    out[threadIdx.x] = count + 1000 * (__syncthreads_and(v >= 0) != 0) + 2000 * (__syncthreads_and(v > 50) != 0)
                     + 4000 * (__syncthreads_or(v > 50) != 0) + 8000 * (__syncthreads_or(v < 0) != 0);
}""",
)
def barriers_that_vote(rng, warp):
    x = rng.integers(0, 99, 200, i32)
    return Run((1, 200), dict(x=x, out=np.zeros(200, i32)), dict(out=np.full(200, (x > 50).sum() + 5000)))


@case(
    "cuda hip",
    """
__device__ float warp_sum(float v) {
    for (int offset = warpSize / 2; offset > 0; offset /= 2) v += __shfl_down_sync(0xffffffff, v, offset);
    return v;
}
__global__ void k(const float* x, float* out) {
    __shared__ float partial[32];
    int lane = threadIdx.x % warpSize, warp = threadIdx.x / warpSize;
    float v = warp_sum(x[blockIdx.x * blockDim.x + threadIdx.x]);
    if (lane == 0) partial[warp] = v;
    __syncthreads();
    if (warp == 0) v = warp_sum(lane < blockDim.x / warpSize ? partial[lane] : 0);
    if (threadIdx.x == 0) out[blockIdx.x] = v;
}""",
)
def block_reduction_ending_in_warp_zero(rng, warp):
    x = rng.random((9, 512), f32)
    return Run((9, 512), dict(x=x, out=np.zeros(9, f32)), dict(out=x.sum(1)), rtol=1e-5)


@case(
    "cuda hip",
    """
__global__ void k(const double* x, double* out) {
    int i = threadIdx.y * blockDim.x + threadIdx.x;
    double v = x[i];
    out[i] = __shfl_sync(0xffffffff, v, 11, 8);
    out[128 + i] = __shfl_up_sync(0xffffffff, v, 3, 16);
    out[256 + i] = __shfl_down_sync(0xffffffff, v, 3, 4);
    out[384 + i] = __shfl_xor_sync(0xffffffff, v, 5);
    out[512 + i] = __shfl_sync(0xffffffff, v, i + 1);
    out[640 + i] = __shfl_xor_sync(0xffffffff, v, 8, 8);
}""",
)
def shuffles_at_sub_warp_widths(rng, warp):
    x, i = rng.random(128), np.arange(128)
    sources = [i // 8 * 8 + 3, np.where(i % 16 >= 3, i - 3, i), np.where(i % 4 == 0, i + 3, i), i ^ 5]
    sources += [i // warp * warp + (i + 1) % warp, i & ~8]
    return Run((1, (16, 8)), dict(x=x, out=np.zeros((6, 128), f64)), dict(out=x[np.array(sources)]))


@case(
    "cuda hip",
    """
__global__ void k(const int* x, unsigned long long* ballots, int* votes) {
    int i = threadIdx.x, v = x[i];
    ballots[i] = __ballot_sync(0xffffffff, v % 2);
    votes[i] = (__any_sync(0xffffffff, v == 0) != 0) + 2 * (__all_sync(0xffffffff, v < 90) != 0);
}""",
)
def votes_in_a_partial_warp(rng, warp):
    x = rng.integers(1, 80, 192, i32)
    x[[5, 70]] = 0, 95
    rows = np.where(np.arange(192) < 140, x, 2).reshape(-1, warp)
    votes = (rows == 0).any(1) + 2 * (rows < 90).all(1)
    expect = dict(ballots=mask_of(rows % 2).repeat(warp)[:140], votes=votes.repeat(warp)[:140])
    return Run((1, 140), dict(x=x, ballots=np.zeros(140, u64), votes=np.zeros(140, i32)), expect)


@case(
    "cuda hip",
    """
__global__ void k(const int* x, int* out) {
    int i = threadIdx.x, v = x[i];
    auto odd = __ballot_sync(0xffffffff, v % 2), even = __ballot_sync(0xffffffff, v % 2 == 0);
    if (v % 2) {
        out[i] = __shfl_sync(odd, v, __ffsll(odd) - 1);
    } else {
        __syncwarp(even);
        out[i] = -(int)__popcll(__ballot_sync(even, v > 50));
    }
}""",
)
def warp_operations_inside_branches(rng, warp):
    x = rng.integers(0, 99, (128 // warp, warp), i32)
    first_odd = np.take_along_axis(x, (x % 2).argmax(1)[:, None], 1)
    large = ((x % 2 == 0) & (x > 50)).sum(1, keepdims=True)
    return Run((1, 128), dict(x=x, out=np.zeros_like(x)), dict(out=np.where(x % 2, first_odd, -large)))


@case(
    "cuda hip",
    """
__global__ void k(const int* x, unsigned long long* peers, int* same) {
    int i = threadIdx.x;
    peers[i] = __match_any_sync(0xffffffff, x[i]);
    __match_all_sync(0xffffffff, i < 64 ? 1.5f : x[i], same + i);
}""",
)
def matches(rng, warp):
    x = rng.integers(0, 5, (128 // warp, warp), i32)
    expect = dict(peers=mask_of(x[:, :, None] == x[:, None, :]), same=np.arange(128) < 64)
    return Run((1, 128), dict(x=x, peers=np.zeros(x.shape, u64), same=np.zeros(128, i32)), expect)


@case(
    "cuda",
    """
__global__ void k(const int* x, long long* out) {
    int i = threadIdx.x, v = x[i];
    out[i] = __reduce_add_sync(0xffffffff, v);
    out[64 + i] = __reduce_min_sync(0xffffffff, v);
    out[128 + i] = __reduce_max_sync(0xffffffff, (unsigned)v);
    out[192 + i] = __reduce_xor_sync(0xffffffff, (unsigned)v);
}""",
)
def warp_reductions(rng, warp):
    x = rng.integers(-99, 99, (64 // warp, warp), i32)
    results = np.array([x.sum(1), x.min(1), x.view(u32).max(1), np.bitwise_xor.reduce(x.view(u32), 1)], i64)
    return Run((1, 64), dict(x=x, out=np.zeros((4, 64), i64)), dict(out=results.repeat(warp, 1)))


@case(
    "cuda hip",
    """
__global__ void k(const int* x, int* counter, int* out) {
    int v = x[blockIdx.x * blockDim.x + threadIdx.x], lane = threadIdx.x % warpSize;
    if (v % 3) return;
    auto active = __activemask();
    int leader = __ffsll(active) - 1, start;
    if (lane == leader) start = atomicAdd(counter, (int)__popcll(active));
    start = __shfl_sync(active, start, leader);
    out[start + __popcll(active & ((1ull << lane) - 1))] += 1;
}""",
)
def warp_aggregated_atomics(rng, warp):
    x = rng.integers(0, 99, 1280, i32)
    kept = (x % 3 == 0).sum()
    args = dict(x=x, counter=np.zeros(1, i32), out=np.zeros(1280, i32))
    return Run((10, 128), args, dict(counter=[kept], out=np.arange(1280) < kept))


@case(
    "cuda hip",
    """
__device__ void finish(volatile int* s, int i) {
    s[i] += s[i + 32]; s[i] += s[i + 16]; s[i] += s[i + 8]; s[i] += s[i + 4]; s[i] += s[i + 2]; s[i] += s[i + 1];
}
__global__ void k(const int* x, int* out) {
    __shared__ int s[256];
    int i = threadIdx.x;
    s[i] = x[blockIdx.x * 256 + i];
    __syncthreads();
    for (int step = 128; step > 32; step /= 2) { if (i < step) s[i] += s[i + step]; __syncthreads(); }
    if (i < 32) finish(s, i);
    if (i == 0) out[blockIdx.x] = s[0];
}""",
)
def volatile_lockstep_reduction(rng, warp):
    x = rng.integers(0, 99, (40, 256), i32)
    x[10:] = 1  # The same values again and again must not pass for a spin loop.
    return Run((40, 256), dict(x=x, out=np.zeros(40, i32)), dict(out=x.sum(1)))


@case(
    "cuda hip",
    """
__global__ void k(int* x, int* totals) {
    __shared__ volatile int s[128];
    int i = threadIdx.x, lane = i % warpSize;
    s[i] = x[i];
    for (int step = 1; step < warpSize; step *= 2)
        if (lane >= step) s[i] += s[i - step];
    totals[i] = s[i - lane + warpSize - 1];
    x[i] = s[i];
}""",
)
def volatile_lockstep_rejoins_after_branches(rng, warp):
    x = rng.integers(0, 99, (128 // warp, warp), i32)
    return Run((1, 128), dict(x=x, totals=np.zeros(128, i32)), dict(x=x.cumsum(1), totals=x.sum(1).repeat(warp)))


@case(
    "cuda",
    """
__global__ void k(int* lock, volatile int* total) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    __threadfence();
    *total = *total + threadIdx.x;
    __threadfence();
    atomicExch(lock, 0);
}""",
)
def lock_taken_by_every_thread(rng, warp):
    return Run((8, 96), dict(lock=np.zeros(1, i32), total=np.zeros(1, i32)), dict(total=[8 * sum(range(96))]))


@case(
    "cuda",
    """
__global__ void k(int* out) {
    __shared__ volatile int turn, next;
    if (threadIdx.x == 0) { turn = blockDim.x - 1; next = 0; }
    __syncthreads();
    while (turn != threadIdx.x) {}
    out[threadIdx.x] = next;
    next = next + 1;
    __threadfence_block();
    turn = turn - 1;
}""",
)
def threads_wait_for_later_ones(rng, warp):
    return Run((1, 80), dict(out=np.zeros(80, i32)), dict(out=np.arange(80)[::-1]))


@case(
    "cuda hip",
    """
__global__ void k(const int* x, volatile int* prefix, volatile int* ready) {
    if (threadIdx.x == 0) {
        int b = blockIdx.x;
        if (b > 0) while (!ready[b - 1]) {}
        __threadfence();
        prefix[b] = x[b] + (b > 0 ? prefix[b - 1] : 0);
        __threadfence();
        ready[b] = 1;
    }
    __syncthreads();
}""",
)
def blocks_poll_earlier_blocks(rng, warp):
    x = rng.integers(0, 99, 500, i32)
    args = dict(x=x, prefix=np.zeros(500, i32), ready=np.zeros(500, i32))
    return Run((500, 32), args, dict(prefix=x.cumsum(), ready=np.ones(500)))


@case(
    "cuda hip",
    """
__device__ unsigned arrived;
__global__ void k(volatile int* x, int* out) {
    if (threadIdx.x == 0) {
        x[blockIdx.x] = blockIdx.x * 3;
        __threadfence();
        atomicAdd(&arrived, 1u);
        while (atomicAdd(&arrived, 0u) < gridDim.x) {}
    }
    __syncthreads();
    out[blockIdx.x] = x[gridDim.x - 1 - blockIdx.x];
}""",
)
def blocks_wait_for_all_others(rng, warp):
    args = dict(x=np.zeros(40, i32), out=np.zeros(40, i32))
    return Run((40, 64), args, dict(x=3 * np.arange(40), out=3 * np.arange(40)[::-1]))


@case(
    "cuda hip",
    """
__device__ unsigned finished = 0;
__global__ void k(const int* x, volatile int* partial, int* total) {
    __shared__ bool last;
    __shared__ int sum;
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    atomicAdd(&sum, x[blockIdx.x * blockDim.x + threadIdx.x]);
    __syncthreads();
    if (threadIdx.x == 0) {
        partial[blockIdx.x] = sum;
        __threadfence();
        last = atomicInc(&finished, gridDim.x) == gridDim.x - 1;
    }
    __syncthreads();
    if (last && threadIdx.x < gridDim.x) atomicAdd(total, partial[threadIdx.x]);
}""",
)
def last_block_finishes_the_sum(rng, warp):
    x = rng.integers(0, 99, (60, 64), i32)
    return Run(
        (60, 64),
        dict(x=x, partial=np.zeros(60, i32), total=np.zeros(1, i32)),
        dict(partial=x.sum(1), total=[x.sum()]),
    )


@case(
    "cuda hip",
    """
#include <cooperative_groups.h>
namespace cg = cooperative_groups;
__device__ int sum(cg::thread_group group, int* scratch, int v) {
    int rank = group.thread_rank();
    for (int step = group.size() / 2; step > 0; step /= 2) {
        scratch[rank] = v;
        group.sync();
        if (rank < step) v += scratch[rank + step];
        group.sync();
    }
    return v;
}
__global__ void k(const int* x, int* whole, int* tiles, int* shuffled) {
    __shared__ int scratch[128];
    cg::thread_block block = cg::this_thread_block();
    int rank = block.thread_rank(), i = cg::this_grid().thread_rank();
    int total = sum(block, scratch, x[i]);
    if (rank == 0) whole[block.group_index().x] = total;
    cg::thread_group sixteen = cg::tiled_partition(block, 16);
    total = sum(sixteen, scratch + rank / 16 * 16, x[i]);
    if (sixteen.thread_rank() == 0) tiles[i / 16] = total;
    cg::thread_block_tile<8> eight = cg::tiled_partition<8>(block);
    shuffled[i] = eight.shfl_down(x[i], 2) + eight.shfl(x[i], 7) + eight.meta_group_rank() + eight.ballot(rank % 8 == 1);
}""",
)
def cooperative_groups(rng, warp):
    x, i = rng.integers(0, 99, 256, i32), np.arange(256)
    args = dict(x=x, whole=np.zeros(2, i32), tiles=np.zeros(16, i32), shuffled=np.zeros(256, i32))
    shuffled = x[np.where(i % 8 < 6, i + 2, i)] + x[i | 7] + i % 128 // 8 + 2
    return Run(
        (2, (32, 4)),
        args,
        dict(whole=x.reshape(2, -1).sum(1), tiles=x.reshape(16, -1).sum(1), shuffled=shuffled),
    )


@case(
    "cuda",
    """
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;
__global__ void k(const int* x, int* out) {
    int i = threadIdx.x, v = x[i];
    auto tile = cg::tiled_partition<32>(cg::this_thread_block());
    out[i] = cg::reduce(tile, v, cg::greater<int>());
    out[64 + i] = cg::exclusive_scan(tile, v);
    if (v % 2) {
        cg::coalesced_group active = cg::coalesced_threads();
        out[128 + i] = cg::reduce(active, v, cg::plus<int>()) * 100 + active.thread_rank();
    }
}""",
)
def cooperative_reduce_and_scan(rng, warp):
    x = rng.integers(0, 99, 64, i32)
    tiles, odd = x.reshape(2, 32), (x % 2).reshape(-1, warp)
    coalesced = ((x.reshape(odd.shape) * odd).sum(1, keepdims=True) * 100 + odd.cumsum(1) - 1) * odd
    expect = [tiles.max(1).repeat(32), (tiles.cumsum(1) - tiles).ravel(), coalesced.ravel()]
    return Run((1, 64), dict(x=x, out=np.zeros((3, 64), i32)), dict(out=expect))
