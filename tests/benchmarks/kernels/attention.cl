#define SIZE 32
#define TILE 64

__kernel void k(__global const float* q, __global const float* keys, __global const float* values, __global float* out, int n) {
    __local float tile_keys[TILE * SIZE], tile_values[TILE * SIZE];
    int t = get_local_id(0), head = get_group_id(1) * n * SIZE, own = head + get_global_id(0) * SIZE;
    float query[SIZE], sums[SIZE], top = -INFINITY, total = 0;
    for (int d = 0; d < SIZE; ++d) query[d] = q[own + d], sums[d] = 0;
    for (int start = 0; start < n; start += TILE) {
        for (int i = t; i < TILE * SIZE; i += TILE) {
            tile_keys[i] = keys[head + start * SIZE + i];
            tile_values[i] = values[head + start * SIZE + i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < TILE; ++j) {
            float score = 0;
            for (int d = 0; d < SIZE; ++d) score += query[d] * tile_keys[j * SIZE + d];
            float higher = fmax(top, score), fade = exp(top - higher), weight = exp(score - higher);
            for (int d = 0; d < SIZE; ++d) sums[d] = sums[d] * fade + weight * tile_values[j * SIZE + d];
            total = total * fade + weight;
            top = higher;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int d = 0; d < SIZE; ++d) out[own + d] = sums[d] / total;
}
