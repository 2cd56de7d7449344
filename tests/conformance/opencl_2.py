"""OpenCL C 2.0 and 3.0. A row of a block is a warp, since that is what PoCL makes a sub-group of."""

import numpy as np

from tests.conformance.table import Case, Run, f32, f64, i32, i64

LATER_CASES = []


def case(source):
    def add(prepare):
        LATER_CASES.append(Case(prepare.__name__, "opencl", source, prepare))
        return prepare

    return add


def exclusive(scanned, start):
    return np.concatenate([np.full_like(scanned[:, :1], start), scanned[:, :-1]], axis=1)


@case("""
#define PUT(value) *out = (value), out += get_global_size(0) * get_global_size(1)
kernel void k(global const int* in, global double* out) {
    out += get_global_linear_id();
    int x = in[get_global_linear_id()];
    PUT(work_group_reduce_add(x));
    PUT(work_group_reduce_max(x - 99.5f));
    PUT(work_group_scan_inclusive_add((long)x << 33));
    PUT(work_group_scan_exclusive_min((uint)(x + 50)));
    PUT(work_group_broadcast(x * 0.25, 3, 1));
    PUT(!!work_group_all(x > -50) + 2 * !!work_group_any(x == 49));
    PUT(get_local_linear_id() + 1000 * get_enqueued_local_size(1) + 10000 * ctz(x));
    PUT(sub_group_reduce_min(x));
    PUT(sub_group_scan_inclusive_max((float)x));
    PUT(sub_group_scan_exclusive_add((long)x));
    PUT(sub_group_broadcast(x, 5) + 100 * !!sub_group_any(x == 49) + 1000 * !!sub_group_all(x > -50));
    PUT(sub_group_shuffle(x * 0.5, get_sub_group_size() - 1 - get_sub_group_local_id()) + sub_group_shuffle_xor(x, 3));
    uint4 odd = sub_group_ballot(x & 1);
    PUT(popcount(odd.x) + popcount(odd.y) + 100 * get_sub_group_id() + 1000 * get_num_sub_groups());
}""")
def groups(rng, warp):
    x = rng.integers(-50, 50, (2, 3 * warp))
    rows, place = x.reshape(-1, warp), np.arange(3 * warp)
    of_groups = [
        x.sum(1, keepdims=True),
        x.max(1, keepdims=True) - 99.5,
        x.cumsum(1) << 33,
        exclusive(np.minimum.accumulate(x + 50, 1), 2**32 - 1),
        x[:, [warp + 3]] / 4,
        (x > -50).all(1, keepdims=True) + 2 * (x == 49).any(1, keepdims=True),
        place + 3000 + 10000 * np.where(x, np.log2(np.maximum(x & -x, 1)), 32),
    ]
    of_rows = [
        rows.min(1, keepdims=True),
        np.maximum.accumulate(rows, 1),
        exclusive(rows.cumsum(1), 0),
        rows[:, [5]] + 100 * (rows == 49).any(1, keepdims=True) + 1000 * (rows > -50).all(1, keepdims=True),
        rows[:, ::-1] / 2 + rows[:, np.arange(warp) ^ 3],
        (rows & 1).sum(1, keepdims=True) + 100 * (np.arange(6) % 3)[:, None] + 3000,
    ]
    wanted = [np.broadcast_to(each, x.shape).ravel() for each in of_groups]
    wanted += [np.broadcast_to(each, rows.shape).ravel() for each in of_rows]
    return Run(((1, 2), (warp, 3)), {"in": x.astype(i32), "out": np.zeros((13, x.size))}, dict(out=wanted))


@case("""
global int scale = 3;
int class[2] = {10, 20};
global atomic_uint calls = ATOMIC_VAR_INIT(0);
int twice(const int* p) { return 2 * *p; }
float first(const void* p) { const float* f = p; return *f; }
kernel void k(global int* in, global atomic_int* counts, global atomic_long* wide, global atomic_float* real,
              global int* out) {
    local atomic_int sum;
    local int copy[32];
    int i = get_global_id(0), t = get_local_id(0), own = in[i];
    if (t == 0) atomic_init(&sum, 7);
    copy[t] = own + 1;
    work_group_barrier(CLK_LOCAL_MEM_FENCE);
    atomic_fetch_add_explicit(&sum, own, memory_order_relaxed, memory_scope_work_group);
    work_group_barrier(CLK_LOCAL_MEM_FENCE, memory_scope_work_group);
    float whole, part = fract(own / 4.0f, &whole);
    out[i] = twice(in + i) + twice(&copy[31 - t]) + twice(&own) + scale * class[i & 1] + atomic_load(&sum)
           + (int)(4 * part + first(&whole));
    atomic_fetch_sub(counts, own), atomic_fetch_max(counts + 1, own), atomic_fetch_xor(counts + 2, own);
    atomic_store_explicit(counts + 3, 5, memory_order_release, memory_scope_device);
    atomic_fetch_min_explicit(wide, -((long)own << 32), memory_order_acq_rel);
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst, memory_scope_device);
    float seen = atomic_load_explicit(real, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(real, &seen, seen + own)) {}
    if (i == 0) atomic_exchange(real + 1, 2.5f);
    atomic_fetch_add(&calls, 1);
}""")
def atomics_pointers_and_variables(rng, warp):
    x = rng.integers(0, 100, (3, 32))
    out = 4 * x + 2 * (x[:, ::-1] + 1) + np.tile([30, 60], 16) + 7 + x.sum(1, keepdims=True) + x % 4 + x // 4
    args = {"in": x.astype(i32), "counts": np.zeros(4, i32), "wide": np.zeros(1, i64), "real": np.zeros(2, f32)}
    counts = [-x.sum(), x.max(), np.bitwise_xor.reduce(x, None), 5]
    wanted = dict(counts=counts, wide=[-(x.max() << 32)], real=[x.sum(), 2.5], out=out)
    return Run((3, 32), args | dict(out=np.zeros(x.shape, i32)), wanted)


@case("""
#define PUT(value) *out = (value), out += get_global_size(0)
kernel void k(global const int* in, global double* out, global atomic_float* real) {
    local int passed[128];
    int i = get_global_id(0), x = in[i];
    uint lane = get_sub_group_local_id();
    out += i;
    passed[i] = x;
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    PUT(passed[i ^ 1] + 1000 * get_sub_group_size() + 100000 * get_max_sub_group_size());
    int above = sub_group_shuffle_down(x, 2), below = sub_group_shuffle_up((char)x, 1);
    PUT((lane + 2 < get_sub_group_size() ? above : 0) + (lane ? below : 0));
    PUT(sub_group_broadcast((float4)(0, 0, x, 0), 1).z + sub_group_reduce_max((short)-x) + work_group_reduce_min(x));
    PUT(sub_group_clustered_reduce_add(x, 4));
    atomic_fetch_add(real, (float)x), atomic_fetch_max(real + 1, (float)x);
    if (x % 3) {
        uint4 here = sub_group_ballot(1);
        PUT(sub_group_ballot_exclusive_scan(here) + 100 * sub_group_ballot_bit_count(here & get_sub_group_ge_mask())
            + 10000 * sub_group_ballot_find_msb(here) + 1000000 * !!sub_group_elect());
        PUT(sub_group_broadcast_first(x) + 1000 * sub_group_non_uniform_scan_inclusive_add(x));
        PUT(sub_group_non_uniform_reduce_xor(x) + 1000 * !!sub_group_non_uniform_all_equal(x % 3 != 0));
    }
}""")
def extensions_in_a_partial_sub_group(rng, warp):
    x, columns = rng.integers(1, 100, warp + 12), []
    for row in (x[:warp], x[warp:]):
        lanes, here = np.arange(len(row)), row % 3 != 0
        before, active = here.cumsum() - here, row[here]
        ballots = before + 100 * (here.sum() - before) + 10000 * lanes[here].max() + 1000000 * (before == 0)
        column = [
            row[lanes ^ 1] + 1000 * len(row) + 100000 * warp,
            np.append(row[2:], [0, 0]) + np.append(0, row[:-1]),
            np.full(len(row), row[1] - row.min() + x.min()),
            row.reshape(-1, 4).sum(1).repeat(4),
            here * ballots,
            here * (active[0] + 1000 * (row * here).cumsum()),
            here * (np.bitwise_xor.reduce(active) + 1000),
        ]
        columns.append(column)
    args = {"in": x.astype(i32), "out": np.zeros((7, len(x)), f64), "real": np.zeros(2, f32)}
    return Run((1, len(x)), args, dict(out=np.hstack(columns), real=[x.sum(), x.max()]))
