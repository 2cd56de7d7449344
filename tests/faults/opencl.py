import numpy as np

import nbgpu
from tests.faults.table import arrays, fault, zeros

# fmt: off
LOCAL = {"/* barrier */": "barrier(CLK_LOCAL_MEM_FENCE);"}

fault("opencl", "reverse_without_a_barrier", "race", """
__kernel void k(__global int* x, __local int* s) {
    int t = get_local_id(0);
    s[t] = x[t];  // THERE
    /* barrier */
    x[t] = s[63 - t];  // HERE
}""", LOCAL, (1, 64), arrays(64, then=[nbgpu.local(256)]), help="CLK_LOCAL_MEM_FENCE")

fault("opencl", "reduction_without_a_barrier", "race", """
__kernel void k(__global const int* x, __global int* out) {
    __local int s[64];
    int t = get_local_id(0);
    s[t] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = 32; step; step /= 2) {
        if (t < step) s[t] += s[t + step];  // HERE
        /* barrier */
    }
    if (t == 0) out[get_group_id(0)] = s[0];
}""", LOCAL, (2, 64), arrays(128, 2))

fault("opencl", "barrier_for_the_wrong_memory", "race", """
__kernel void k(__global int* x, __global int* out) {
    int t = get_local_id(0);
    x[t] = 2 * t;  // THERE
    barrier(CLK_LOCAL_MEM_FENCE);
    out[t] = x[63 - t];  // HERE
}""", {"CLK_LOCAL": "CLK_GLOBAL"}, (1, 64), arrays(64, 64), help="CLK_GLOBAL_MEM_FENCE")

fault("opencl", "barrier_does_not_join_groups", "race", """
__kernel void k(__global int* x, __global int* out) {
    int i = get_global_id(0);
    x[i] = 2 * i;  // THERE
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[i] = x[i ^ 32];  // HERE
}""", {"^ 32": "^ 16"}, (2, 32), arrays(64, 64))

fault("opencl", "histogram_without_atomics", "race", """
__kernel void k(__global const int* x, __global int* bins) {
    bins[x[get_global_id(0)] % 8]++;  // HERE
}""", {"bins[x[get_global_id(0)] % 8]++": "atomic_inc(bins + x[get_global_id(0)] % 8)"}, (2, 32), arrays(64, 8), help="atomic_add")

fault("opencl", "counter_reset_among_atomics", "race", """
__kernel void k(volatile __global int* count) {
    if (get_local_id(0) == 0) *count = 0;  // THERE
    /* barrier */
    atomic_inc(count);  // HERE
}""", {"/* barrier */": "barrier(CLK_GLOBAL_MEM_FENCE);"}, (1, 32), arrays(1))

fault("opencl", "components_of_one_vector", "race", """
__kernel void k(__global int* x) {
    __global int4* v = (__global int4*)x;
    if (get_local_id(0) == 0) v[0].xy = (int2)(7, 8);  // THERE
    if (get_local_id(0) == 1) v[0].y = v[0].w;  // HERE
}""", {"v[0].y =": "v[0].z ="}, (1, 2), arrays(4), oclgrind=({"race"}, {"race"}))

fault("opencl", "copy_read_before_the_wait", "race", """
__kernel void k(__global const int* x, __global int* out) {
    __local int s[32];
    event_t copied = async_work_group_copy(s, x, 32, 0);  // THERE
    int v = s[31 - get_local_id(0)];  // HERE
    wait_group_events(1, &copied);
    out[get_local_id(0)] = v;
}""", {"s[31 - get_local_id(0)]": "0", "= v;": "= s[31 - get_local_id(0)];"}, (1, 32), arrays(32, 32))

fault("opencl", "last_group_without_a_fence", "race", """
__kernel void k(__global int* partial, __global int* tickets, __global int* total) {
    partial[get_group_id(0)] = 5;  // THERE
    /* fence */
    if (atomic_inc(tickets) == 3)
        for (int g = 0; g < 4; ++g) *total += partial[g];  // HERE
}""", {"/* fence */": "mem_fence(CLK_GLOBAL_MEM_FENCE);"}, (4, 1), zeros(4, 1, 1), oclgrind=({"race"}, {"race"}))

fault("opencl", "work_items_store_the_same_value", "race", """
__kernel void k(__global int* found) {
    *found = 1;  // HERE
}""", {"*found = 1": "if (get_global_id(0) == 0) *found = 1"}, (2, 32), zeros(1), severity="warning")

fault("opencl", "barrier_in_a_branch", "barrier-divergence", """
__kernel void k(__global int* x) {
    if (get_local_id(0) < 16) barrier(CLK_LOCAL_MEM_FENCE);  // HERE
    x[get_local_id(0)] = 1;
}""", {"if (get_local_id(0) < 16) ": ""}, (1, 32), zeros(32))

fault("opencl", "return_before_a_barrier", "barrier-divergence", """
__kernel void k(__global int* x) {
    if (get_local_id(0) >= 20) return;
    barrier(CLK_LOCAL_MEM_FENCE);  // HERE
    x[get_local_id(0)] = 1;
}""", {"if (get_local_id(0) >= 20) return;": ""}, (1, 32), zeros(32))

fault("opencl", "one_past_the_end", "out-of-bounds", """
__kernel void k(__global int* x, int n) {
    if (get_global_id(0) <= n) x[get_global_id(0)] = 1;  // HERE
}""", {"<=": "<"}, (2, 32), zeros(50, then=[np.int32(50)]))

fault("opencl", "local_size_in_elements", "out-of-bounds", """
__kernel void k(__global int* x, __local int* s) {
    s[get_local_id(0)] = x[0];  // HERE
}""", {"__local int* s": "__local char* s"}, (1, 32), arrays(1, then=[nbgpu.local(32)]), help="counts bytes")

fault("opencl", "local_element_never_written", "uninitialized", """
__kernel void k(__global int* x) {
    __local int s[32];
    int t = get_local_id(0);
    if (t > 0) s[t] = x[t];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[t] = s[31 - t];  // HERE
}""", {"if (t > 0) ": ""}, (1, 32), arrays(32))

fault("opencl", "vector_at_an_odd_index", "misaligned", """
__kernel void k(__global const float* x, __global float4* out) {
    out[get_global_id(0)] = *(__global const float4*)(x + 1);  // HERE
}""", {"*(__global const float4*)(x + 1)": "vload4(0, x + 1)"}, (1, 8), arrays(8, 32, dtype=np.float32))

COPY = """
__kernel void k(__global int* x, __global int* y) {
    __local int s[64], other[64];
    int t = get_local_id(0);
    event_t first = async_work_group_copy(other, x, 64, 0), second = async_work_group_copy(s, x, 64, 0);  // COPY
    wait_group_events(1, &first); y[t] = other[t];
    /* wait */ y[t] += s[t];  // READ
    /* late */
}"""
WAIT = "wait_group_events(1, &second);"
fault("opencl", "wait_for_another_copy", "race", COPY.replace("READ", "HERE").replace("COPY", "THERE").replace("/* late */", WAIT),
      {WAIT: "", "/* wait */": WAIT}, (1, 64), arrays(64, 64), help="wait_group_events")
fault("opencl", "copy_never_waited_for", "async-copy", COPY.replace("COPY", "HERE").replace("y[t] += s[t];", ""),
      {"/* late */": WAIT}, (1, 64), arrays(64, 64), oclgrind=(set(), set()))
