__kernel void k(__global const float* a, __global const float* b, __global float* c, int n) {
    __local float left[64 * 8], right[8 * 64];
    const uint t = get_local_id(0), column = t % 64, row = t / 64, top = get_group_id(1) * 64, first = get_group_id(0) * 64;
    float sums[8] = {0};
    for (uint tile = 0; tile < n; tile += 8) {
        left[t] = a[(top + t / 8) * n + tile + t % 8];
        right[t] = b[(tile + row) * n + first + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint d = 0; d < 8; ++d) {
            float shared = right[d * 64 + column];
            for (uint i = 0; i < 8; ++i) sums[i] += left[(row * 8 + i) * 8 + d] * shared;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (uint i = 0; i < 8; ++i) c[(top + row * 8 + i) * n + first + column] = sums[i];
}
