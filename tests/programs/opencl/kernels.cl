#include "step.h"

typedef struct { float scale; char flag; long shift; } Settings;

__kernel void scale(__global const int *restrict x, __global int *y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = FACTOR * x[i] + STEP;
}

__kernel void where(__global long *out, ulong first, ulong top) {
    size_t x = get_global_id(0), y = get_global_id(1);
    out[(y - top) * get_global_size(0) + x - first] =
        x * 1000 + y * 10 + get_work_dim() + get_global_offset(0) - get_global_offset(1) + get_global_offset(2);
}

__kernel __attribute__((reqd_work_group_size(8, 1, 1)))
void total(__global const int *x, __global int *sums, __local int *tile) {
    tile[get_local_id(0)] = x[get_global_id(0)];
    for (int gap = 4; gap; gap /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_local_id(0) < gap) tile[get_local_id(0)] += tile[get_local_id(0) + gap];
    }
    if (!get_local_id(0)) sums[get_group_id(0)] = tile[0];
}

__kernel void values(__global int *out, Settings settings, float3 triple, uchar small, __constant int *table,
                     __global int *unused) {
    out[0] = settings.scale * triple.z + settings.flag + settings.shift + small + table[1] + (unused == 0);
    printf("from the kernel: %d\n", out[0]);
}
