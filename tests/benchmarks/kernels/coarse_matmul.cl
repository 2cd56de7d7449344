__kernel void k(__global const float* a, __global const float* b, __global float* c, int n) {
    __local float left[64][16], right[16][64];
    int x = get_local_id(0), y = get_local_id(1), top = get_group_id(1) * 64, first = get_group_id(0) * 64;
    float sums[4][4] = {{0}};
    for (int tile = 0; tile < n; tile += 16) {
        for (int i = 0; i < 4; ++i) {
            left[y * 4 + i][x] = a[(top + y * 4 + i) * n + tile + x];
            right[y][x + 16 * i] = b[(tile + y) * n + first + x + 16 * i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int d = 0; d < 16; ++d)
            for (int i = 0; i < 4; ++i)
                for (int j = 0; j < 4; ++j) sums[i][j] += left[y * 4 + i][d] * right[d][x * 4 + j];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 4; ++j) c[(top + y * 4 + i) * n + first + x * 4 + j] = sums[i][j];
}
