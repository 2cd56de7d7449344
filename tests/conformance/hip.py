"""What HIP has and CUDA lacks."""

import numpy as np

from tests.conformance.cuda_threads import mask_of
from tests.conformance.table import Run, case, f32, i32, u64


@case(
    "hip",
    """
#include <hip/hip_runtime.h>
__global__ void __launch_bounds__(256) k(const float* x, float* total, float* extremes) {
    HIP_DYNAMIC_SHARED(float, copy)
    copy[hipThreadIdx_x] = x[hipBlockIdx_x * hipBlockDim_x + hipThreadIdx_x];
    float v = copy[hipThreadIdx_x];
    atomicMin(extremes, v);
    atomicMax(extremes + 1, v);
    for (int offset = warpSize / 2; offset; offset /= 2) v += __shfl_down(v, offset);
    if (__lane_id() == 0) unsafeAtomicAdd(total, v);
}
void launch(float* p) { hipLaunchKernelGGL(k, dim3(4), dim3(256), 1024, hipStreamDefault, p, p, p); hipDeviceSynchronize(); }""",
)
def maskless_reduction(rng, warp):
    x = rng.normal(size=1024).astype(f32)
    args = dict(x=x, total=np.zeros(1, f32), extremes=np.zeros(2, f32))
    return Run((4, 256, 1024), args, dict(total=[x.sum()], extremes=[x.min(), x.max()]), atol=1e-3)


@case(
    "hip",
    """
__device__ unsigned long long who() { return __ballot(1); }
__global__ void k(const int* x, unsigned long long* out) {
    int i = threadIdx.x, v = x[i];
    for (int pass = 0; pass < 3; ++pass) {
        unsigned long long* row = out + (pass * 128 + i) * 3;
        row[0] = who();
        if (v >> pass & 1) { row[1] = who(); continue; }
        else if (v > 3) row[1] = __ballot(v % 3 == 0);
        row[2] = who();
    }
}""",
)
def lanes_rejoin_after_branches_and_loops(rng, warp):
    x = rng.integers(0, 8, (128 // warp, warp), i32)
    out = np.zeros((3, *x.shape, 3), u64)
    for step, row in enumerate(out):
        taken = (x >> step & 1) == 1
        middle = ~taken & (x > 3)
        row[..., 0] = mask_of(np.ones_like(x))[:, None]
        row[..., 1] = mask_of(taken)[:, None] * taken + mask_of(middle & (x % 3 == 0))[:, None] * middle
        row[..., 2] = mask_of(~taken)[:, None] * ~taken
    return Run((1, 128), dict(x=x, out=np.zeros_like(out)), dict(out=out))


@case(
    "hip",
    """
__global__ void k(const int* trips, int* lock, int* total, int* out) {
    int i = threadIdx.x, v = 0;
    for (int j = 0; j < trips[i]; ++j) v += __any(j % 2) + atomicOr(lock + 1, 0);
    for (bool done = false; !__all(done);)
        if (!done && atomicCAS(lock, 0, 1) == 0) { *(volatile int*)total += 1; done = true; atomicExch(lock, 0); }
    out[i] = __shfl_xor(v, 1) + __shfl(v, 0, 4) + __shfl_up(v, 1, 2);
}""",
)
def uneven_loops_then_a_lock(rng, warp):
    trips, i = rng.integers(0, 40, 128, i32), np.arange(128)
    v = trips // 2
    args = dict(trips=trips, lock=np.zeros(2, i32), total=np.zeros(1, i32), out=np.zeros(128, i32))
    return Run((1, 128), args, dict(total=[128], out=v[i ^ 1] + v[i & ~3] + v[i & ~1]))


@case(
    "hip",
    """
static_assert(sizeof(float3) == 12 && sizeof(__ballot(1)) == 8 && sizeof(__activemask()) == 8, "");
__global__ void k(float4* x, int3* n, float2 shift) {
    __shared__ float4 copy[10];
    int i = threadIdx.x;
    copy[i] = x[i];
    float4 v = 2.0f * copy[i] - copy[i] / 4 + make_float4(shift.x, shift.y, 0, 0);
    v *= -v;
    x[i] = v == v ? v : float4{0, 0, 0, 0};
    n[i] = (n[i] + int3(1, 2, 3)) % 5;
}""",
)
def vector_operators(rng, warp):
    x, n = rng.random((10, 4), f32), rng.integers(0, 99, (10, 3), i32)
    expect = dict(x=-((1.75 * x + [1, 2, 0, 0]) ** 2), n=(n + np.arange(1, 4)) % 5)
    return Run((1, 10), dict(x=x, n=n, shift=(1, 2)), expect, rtol=1e-5)
