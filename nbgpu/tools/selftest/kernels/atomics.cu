__global__ void atomics(const int* x, int* bins, int* most, int* swapped, float* total, unsigned long long* wide) {
    __shared__ int own[16];
    int value = x[blockIdx.x * blockDim.x + threadIdx.x];
    if (threadIdx.x < 16) own[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&own[value & 15], 1);
    __syncthreads();
    if (threadIdx.x < 16) atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
    atomicMax(most, value);
    if (atomicCAS(&swapped[0], 0, 1) == 0) atomicAdd(&swapped[1], 1);
    atomicAdd(total, (float)(value & 15));
#if WIDE
    atomicAdd(wide, (unsigned long long)value << 24);
#endif
}
