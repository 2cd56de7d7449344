// The running sums of each block. The last block's spare threads return before the barriers.
__global__ void scan(const int* x, int* sums, int n) {
    __shared__ int tile[256];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    if (i >= n) return;
    tile[t] = x[i];
    for (int step = 1; step < blockDim.x; step *= 2) {
        __syncthreads();
        int before = t >= step ? tile[t - step] : 0;
        __syncthreads();
        tile[t] += before;
    }
    sums[i] = tile[t];
}
