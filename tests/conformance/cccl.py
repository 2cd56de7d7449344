"""Kernels that use CUB, libcu++ and Thrust. They are a table of their own, as their headers take seconds to read."""

import ml_dtypes
import numpy as np

from tests.conformance.table import Case, Run, f16, f32, i32, i64, u32, u64

# The same for all, so that they are precompiled once.
HEADERS = """#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/semaphore>
#include <cuda/std/array>
#include <cuda/std/complex>
#include <cuda/std/mdspan>
#include <cuda/std/span>
#include <cuda/std/tuple>
"""
CCCL_CASES = []


def case(source):
    def add(prepare):
        CCCL_CASES.append(Case(prepare.__name__, "cuda", HEADERS + source, prepare))
        return prepare

    return add


@case("""
__global__ void k(const int* x, int n, int* sums, int* before) {
    using Reduce = cub::BlockReduce<int, 96>;
    using Scan = cub::BlockScan<int, 96>;
    __shared__ union { Reduce::TempStorage reduce; Scan::TempStorage scan; } storage;
    int i = blockIdx.x * 96 + threadIdx.x, value = i < n ? x[i] : 0;
    int sum = Reduce(storage.reduce).Sum(value, n - blockIdx.x * 96);
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
    __syncthreads();
    Scan(storage.scan).ExclusiveSum(value, before[i]);
}""")
def block_reduce_and_scan(rng, warp):
    x = rng.integers(-99, 99, 250, i32)
    rows = np.pad(x, (0, 38)).reshape(3, 96)
    args = dict(x=x, n=i32(250), sums=np.zeros(3, i32), before=np.zeros((3, 96), i32))
    return Run((3, 96), args, dict(sums=rows.sum(axis=1), before=rows.cumsum(axis=1) - rows))


@case("""
__global__ void k(float* x, int n) {
    using Load = cub::BlockLoad<float, 64, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Sort = cub::BlockRadixSort<float, 64, 4>;
    using Store = cub::BlockStore<float, 64, 4, cub::BLOCK_STORE_TRANSPOSE>;
    __shared__ union { Load::TempStorage load; Sort::TempStorage sort; Store::TempStorage store; } storage;
    float keys[4];
    Load(storage.load).Load(x, keys, n, 1e30f);
    __syncthreads();
    Sort(storage.sort).Sort(keys);
    __syncthreads();
    Store(storage.store).Store(x, keys, n);
}""")
def block_radix_sort(rng, warp):
    x = rng.normal(size=231).astype(f32)
    return Run((1, 64), dict(x=x, n=i32(231)), dict(x=np.sort(x)))


@case("""
struct Item { char tag; long key; };
__global__ void k(long* x, int n) {
    using Sort = cub::BlockMergeSort<Item, 64, 3>;
    __shared__ Sort::TempStorage storage;
    Item items[3];
    for (int i = 0, at = 3 * threadIdx.x; i < 3 && at + i < n; ++i) items[i].tag = 1, items[i].key = x[at + i];
    Sort(storage).Sort(items, [](Item a, Item b) { return a.key > b.key; }, n, Item{0, -1});
    for (int i = 0, at = 3 * threadIdx.x; i < 3 && at + i < n; ++i) x[at + i] = items[i].key;
}""")
def block_merge_sort_of_part_of_a_tile(rng, warp):
    x = rng.integers(0, 999, 151, i64)
    return Run((1, 64), dict(x=x, n=i32(151)), dict(x=np.sort(x)[::-1]))


@case("""
struct Larger {
    __device__ __nv_bfloat16 operator()(__nv_bfloat16 a, __nv_bfloat16 b) const { return (float)a > (float)b ? a : b; }
};
__global__ void k(const __half* x, __half* sums, const __nv_bfloat16* y, __nv_bfloat16* largest) {
    __shared__ cub::WarpScan<__half, 16>::TempStorage scans[4];
    __shared__ cub::WarpReduce<__nv_bfloat16>::TempStorage reductions[2];
    int i = threadIdx.x;
    cub::WarpScan<__half, 16>(scans[i / 16]).InclusiveSum(x[i], sums[i]);
    __nv_bfloat16 most = cub::WarpReduce<__nv_bfloat16>(reductions[i / 32]).Reduce(y[i], Larger());
    if (i % 32 == 0) largest[i / 32] = most;
}""")
def warp_algorithms_on_small_floats(rng, warp):
    x, y = rng.integers(-20, 20, (4, 16)).astype(f16), rng.normal(size=(2, 32)).astype(ml_dtypes.bfloat16)
    args = dict(x=x, sums=np.zeros_like(x), y=y, largest=np.zeros(2, y.dtype))
    return Run((1, 64), args, dict(sums=x.cumsum(axis=1), largest=y.max(axis=1)))


@case("""
__global__ void k(const float* x, float* out, int rows, int columns) {
    cuda::std::mdspan in(x, rows, columns);
    cuda::std::span<float> result(out, 2 * rows * columns);
    int row = threadIdx.y, column = threadIdx.x;
    cuda::std::complex<float> z(in(row, column), 1.0f);
    z = z * z + cuda::std::conj(z);
    auto [real, imaginary] = cuda::std::make_tuple(z.real(), z.imag());
    cuda::std::array<float, 2> parts{real, imaginary};
    for (int i = 0; i < parts.size(); ++i) result.subspan(2 * (column * rows + row))[i] = parts[i];
}""")
def views_and_values(rng, warp):
    x = rng.integers(-9, 9, (3, 5)).astype(f32)
    z = ((x + 1j) ** 2 + x - 1j).T
    args = dict(x=x, out=np.zeros((5, 3, 2), f32), rows=i32(3), columns=i32(5))
    return Run((1, (5, 3)), args, dict(out=np.stack([z.real, z.imag], axis=-1)))


@case("""
__global__ void k(const unsigned* x, unsigned* bins, float* sum, unsigned long long* largest) {
    __shared__ cuda::atomic<unsigned, cuda::thread_scope_block> own[8];
    if (threadIdx.x < 8) own[threadIdx.x].store(0);
    __syncthreads();
    unsigned value = x[blockIdx.x * blockDim.x + threadIdx.x];
    ++own[value % 8];
    cuda::std::atomic_ref<float>(*sum).fetch_add(value, cuda::std::memory_order_relaxed);
    cuda::atomic_ref<unsigned long long, cuda::thread_scope_device>(*largest).fetch_max(value);
    __syncthreads();
    if (threadIdx.x < 8) cuda::atomic_ref<unsigned, cuda::thread_scope_device>(bins[threadIdx.x]) += own[threadIdx.x];
}""")
def atomics(rng, warp):
    x = rng.integers(0, 999, 256, u32)
    args = dict(x=x, bins=np.zeros(8, u32), sum=np.zeros(1, f32), largest=np.zeros(1, u64))
    return Run((4, 64), args, dict(bins=np.bincount(x % 8), sum=[x.sum()], largest=[x.max()]))


@case("""
__global__ void k(const int* x, int* out) {
    __shared__ alignas(16) int tile[64];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    auto block = cooperative_groups::this_thread_block();
    if (threadIdx.x == 0) init(&barrier, 64);
    block.sync();
    for (int start = 0; start < 192; start += 64) {
        cuda::memcpy_async(block, tile, x + start, sizeof tile, barrier);
        barrier.arrive_and_wait();
        out[start + threadIdx.x] = tile[63 - threadIdx.x];
        barrier.wait(barrier.arrive());
    }
}""")
def copies_under_a_barrier(rng, warp):
    x = rng.integers(0, 999, (3, 64), i32)
    return Run((1, 64), dict(x=x, out=np.zeros_like(x)), dict(out=x[:, ::-1]))


@case("""
__global__ void k(const float* x, float* out) {
    __shared__ alignas(16) float tiles[2][64];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    auto block = cooperative_groups::this_thread_block();
    auto pipeline = cuda::make_pipeline(block, &state);
    for (int used = 0, fetched = 0; used < 5; ++used) {
        for (; fetched < 5 && fetched < used + 2; ++fetched) {
            pipeline.producer_acquire();
            cuda::memcpy_async(block, tiles[fetched % 2], x + 64 * fetched, cuda::aligned_size_t<16>(256), pipeline);
            pipeline.producer_commit();
        }
        pipeline.consumer_wait();
        out[64 * used + threadIdx.x] = tiles[used % 2][63 - threadIdx.x];
        pipeline.consumer_release();
    }
}""")
def copies_through_a_pipeline(rng, warp):
    x = rng.normal(size=(5, 64)).astype(f32)
    return Run((1, 64), dict(x=x, out=np.zeros_like(x)), dict(out=x[:, ::-1]))


@case("""
__device__ cuda::binary_semaphore<cuda::thread_scope_device> lock(1);
__global__ void k(int* chain, int* flags, int* count) {
    using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
    int block = blockIdx.x;
    if (threadIdx.x % 16 == 1) {
        lock.acquire();
        *count += 1;
        lock.release();
    }
    if (threadIdx.x != 0) return;
    if (block % 2) Flag(flags[block - 1]).wait(0, cuda::memory_order_acquire);
    else if (block) while (!Flag(flags[block - 1]).load(cuda::memory_order_acquire)) {}
    chain[block] = block + (block ? chain[block - 1] : 0);
    Flag(flags[block]).store(1, cuda::memory_order_release);
}""")
def flags_and_a_semaphore(rng, warp):
    args = dict(chain=np.zeros(6, i32), flags=np.zeros(6, i32), count=np.zeros(1, i32))
    return Run((6, 64), args, dict(chain=np.arange(6).cumsum(), flags=np.ones(6), count=[24]))
