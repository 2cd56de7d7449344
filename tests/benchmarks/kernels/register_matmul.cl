#define SIDE 64
#define DEPTH 8
#define OWN 8
#define THREADS (SIDE * SIDE / (OWN * OWN))

__kernel void k(__global const float* a, __global const float* b, __global float* c, int n) {
    __local float left[SIDE * DEPTH], right[DEPTH * SIDE];
    int t = get_local_id(0), column = t % (SIDE / OWN) * OWN, row = t / (SIDE / OWN) * OWN;
    a += get_group_id(1) * SIDE * n;
    b += get_group_id(0) * SIDE;
    c += get_group_id(1) * SIDE * n + get_group_id(0) * SIDE;
    float sums[OWN][OWN] = {{0}}, p[OWN], q[OWN];
    for (int tile = 0; tile < n; tile += DEPTH) {
        for (int r = 0; r < SIDE; r += THREADS / DEPTH)
            left[(t / DEPTH + r) * DEPTH + t % DEPTH] = a[(t / DEPTH + r) * n + tile + t % DEPTH];
        for (int r = 0; r < DEPTH; r += THREADS / SIDE)
            right[(t / SIDE + r) * SIDE + t % SIDE] = b[(tile + t / SIDE + r) * n + t % SIDE];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int d = 0; d < DEPTH; ++d) {
            for (int i = 0; i < OWN; ++i) p[i] = left[(row + i) * DEPTH + d];
            for (int j = 0; j < OWN; ++j) q[j] = right[d * SIDE + column + j];
            for (int i = 0; i < OWN; ++i)
                for (int j = 0; j < OWN; ++j) sums[i][j] += p[i] * q[j];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < OWN; ++i)
        for (int j = 0; j < OWN; ++j) c[(row + i) * n + column + j] = sums[i][j];
}
