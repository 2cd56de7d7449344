// Reverses each block's part through dynamic shared memory, which must not overlap the static.
__global__ void reverse(int* x, int count) {
    __shared__ int firsts[16];
    extern __shared__ int part[];
    x += blockIdx.x * count;
    if (threadIdx.x < 16) firsts[threadIdx.x] = x[threadIdx.x];
    for (int i = threadIdx.x; i < count; i += blockDim.x) part[i] = x[i];
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += blockDim.x) x[i] = part[count - 1 - i] - firsts[i % 16];
}
