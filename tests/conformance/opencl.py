"""OpenCL C's kernels, address spaces and vectors."""

import numpy as np

import nbgpu
from tests.conformance.table import Run, case, f16, f32, i32, i64, u8, u32


@case(
    "opencl",
    """
__kernel void k(__global int* out) {
    size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    out[(z * get_global_size(1) + y) * get_global_size(0) + x] =
        get_local_id(0) + 10 * get_group_id(1) + 100 * get_local_size(2) + 1000 * get_num_groups(0)
        + 10000 * get_work_dim() + get_global_offset(0);
}""",
)
def work_item_functions(rng, warp):
    _, y, x = np.indices((4, 9, 10))
    return Run(((2, 3, 2), (5, 3, 2)), dict(out=np.zeros(x.shape, i32)), dict(out=x % 5 + 10 * (y // 3) + 32200))


@case(
    "opencl",
    """
#define TILE 8
kernel __attribute__((reqd_work_group_size(TILE, TILE, 1)))
void k(const int n, global const float* restrict a, global const float* restrict b, global float* c) {
    local float as[TILE][TILE], bs[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float sum = 0.0f;
    for (int t = 0; t < n; t += TILE) {
        as[y][x] = a[row * n + t + x];
        bs[y][x] = b[(t + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < TILE; ++i) sum += as[y][i] * bs[i][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}""",
)
def tiled_matmul(rng, warp):
    a, b = rng.random((2, 32, 32), f32)
    return Run(((4, 4), (8, 8)), dict(n=i32(32), a=a, b=b, c=np.zeros_like(a)), dict(c=a @ b), rtol=1e-5)


@case(
    "opencl",
    """
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
__constant double scales[2] = {0.5, 4.0};
inline void fold(__local double* sums, __local int* counts, int i) {
    for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < step) { sums[i] += sums[i + step]; counts[i] += counts[i + step]; }
    }
}
__kernel void k(__global const double* x, __local double* sums, __local int* counts, __constant double* limit,
                __global double* out) {
    int i = get_local_id(0);
    double v = x[get_global_id(0)];
    sums[i] = v * scales[i % 2];
    counts[i] = v > *limit;
    fold(sums, counts, i);
    if (i == 0) out[get_group_id(0)] = sums[0] + counts[0];
}""",
)
def local_and_constant_parameters(rng, warp):
    x = rng.random((6, 64))
    args = dict(x=x, sums=nbgpu.local(512), counts=nbgpu.local(256), limit=np.array([0.5]), out=np.zeros(6))
    return Run((6, 64), args, dict(out=x @ np.tile([0.5, 4], 32) + (x > 0.5).sum(1)), rtol=1e-12)


@case(
    "opencl",
    """
__kernel void k(__global float4* x, __global float8* wide, __global float3* three, __global int4* truth) {
    int i = get_global_id(0);
    float4 v = x[i];
    float8 w = (float8)(v.wzyx, v.lo, 1.0f, v.s3);
    w.even += v;
    wide[i] = w * 2.0f;
    x[i].xz = v.yy;
    float3 t;
    t.yzx = three[i] + (float3)(1, 2, 3);
    ((__global float4*)three)[i] = (float4)(t, 0);
    truth[i] = v > 0.5f ? (int4)(7) : v < 0.25f;
}""",
)
def vectors_and_swizzles(rng, warp):
    x, three = rng.random((12, 4), f32), rng.random((12, 4), f32)
    three[:, 3] = 0
    wide = np.column_stack([x[:, ::-1], x[:, :2], np.ones(12, f32), x[:, 3]])
    wide[:, ::2] += x
    moved = np.column_stack([three[:, 2] + 3, three[:, 0] + 1, three[:, 1] + 2, three[:, 3]])
    args = dict(x=x, wide=np.zeros_like(wide), three=three, truth=np.zeros((12, 4), i32))
    return Run(
        (3, 4),
        args,
        dict(x=x[:, [1, 1, 1, 3]], wide=2 * wide, three=moved, truth=np.where(x > 0.5, 7, -1 * (x < 0.25))),
    )


@case(
    "opencl",
    """
__kernel void k(__global const float* packed, __global float* out, __global half* halves, __global uchar* bytes) {
    int i = get_global_id(0);
    float scratch[4];
    vstore4((float4)(vload3(i, packed), 9.0f), 0, scratch);
    vstore3(vload4(0, scratch).wzy, i, out);
    vstore_half2(vload_half2(i, halves).yx * 3.0f, i, halves);
    vstore16(vload16(i, bytes + 1).sFEDCBA9876543210, i, bytes + 1);
}""",
)
def vector_loads_and_stores(rng, warp):
    packed, halves, data = (
        rng.random((8, 3), f32),
        rng.random((8, 2)).astype(f16),
        rng.integers(0, 256, 129, u8),
    )
    expect = dict(out=np.column_stack([np.full(8, 9), packed[:, :0:-1]]), halves=halves[:, ::-1].astype(f32) * 3)
    expect["bytes"] = [data[0], *data[1:].reshape(8, 16)[:, ::-1].ravel()]
    return Run((2, 4), dict(packed=packed, out=np.zeros_like(packed), halves=halves, bytes=data), expect)


@case(
    "opencl",
    """
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
void add_float(volatile __global float* address, float value) {
    union { uint bits; float real; } old, next;
    do { old.real = *address; next.real = old.real + value; }
    while (atomic_cmpxchg((volatile __global uint*)address, old.bits, next.bits) != old.bits);
}
__kernel void k(__global const int* x, __global int* s, __global uint* u, __global long* w, __global float* f) {
    __local int own;
    int v = x[get_global_id(0)];
    if (get_local_id(0) == 0) own = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&own, v);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) atomic_sub(s, own);
    atomic_min(s + 1, v); atomic_max(s + 2, v); atomic_inc(s + 3); atomic_dec(s + 4); atomic_xor(s + 5, v);
    atomic_or(s + 6, v & 0xf0); atomic_and(s + 7, v | 3);
    atomic_max(u, (uint)v); atom_add(w, (long)v << 20); atomic_xchg(f + 1, 2.5f);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    add_float(f, 0.5f);
}""",
)
def atomics(rng, warp):
    x = rng.integers(-9999, 9999, 2048, i32)
    s = [-x.sum(), x.min(), x.max(), 2048, -2048, np.bitwise_xor.reduce(x), 0xF0, 3]
    args = dict(x=x, s=i32([0] * 7 + [-1]), u=np.zeros(1, u32), w=np.zeros(1, i64), f=np.zeros(2, f32))
    return Run((32, 64), args, dict(s=s, u=[x.view(u32).max()], w=[int(x.sum()) << 20], f=[1024, 2.5]))


@case(
    "opencl",
    """
typedef struct { float2 centre; int id; } Body;
float sinf(float x) { return sin(x); }
__kernel void memset(__global Body* bodies, Body model) { bodies[get_global_id(0)] = model; }
__kernel void k(__global Body* bodies, Body model, float2 shift) {
    memset(bodies, model);
    __global Body* own = bodies + get_global_id(0);
    own->centre += shift * sinf(0.0f) + shift;
    own->id += get_global_id(0);
}""",
)
def structs_and_a_kernel_that_calls_a_kernel(rng, warp):
    body = np.dtype({"names": ["centre", "id"], "formats": ["2f4", "i4"], "itemsize": 16})
    args = dict(bodies=np.zeros(5, body), model=np.array(((1, 2), 10), body)[()], shift=np.array((4, 8), "f4,f4")[()])
    return Run((1, 5), args, dict(bodies=np.array([((5, 10), 10 + i) for i in range(5)], body)))


@case(
    "opencl",
    """
__kernel void k(__global const float* x, __global float* out, __local float* tile) {
    event_t copied = async_work_group_strided_copy(tile, x + get_group_id(0), 20, 3, 0);
    wait_group_events(1, &copied);
    copied = async_work_group_copy(out + 20 * get_group_id(0), tile, 20, 0);
    wait_group_events(1, &copied);
}""",
)
def group_copies(rng, warp):
    x = rng.random((20, 3), f32)
    return Run((3, 8), dict(x=x, out=np.zeros((3, 20), f32), tile=nbgpu.local(80)), dict(out=x.T))


@case(
    "opencl",
    r"""
__kernel void k(__global const float4* x) {
    if (get_global_id(0) == 1) printf("%d|%5.2f|%.1v4hlf|%v2hhx|%s\n", -7, x[0].y, x[0], (uchar2)(10, 255), "end");
}""",
)
def printf(rng, warp):
    return Run((1, 2), dict(x=f32([1, 2.5, 3, 4])), {}, stdout="-7| 2.50|1.0,2.5,3.0,4.0|a,ff|end\n")
