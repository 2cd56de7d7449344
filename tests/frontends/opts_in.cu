#include <stdio.h>

__global__ void k(int* p, int n) {
    extern __shared__ char s[];
    s[n - 1] = __CUDA_ARCH__ / 10;
    p[0] = s[n - 1];
}

int main() {
    cudaDeviceProp gpu;
    cudaGetDeviceProperties(&gpu, 0);
    printf("%d.%d %zu %d", gpu.major, gpu.minor, gpu.sharedMemPerMultiprocessor, gpu.maxThreadsPerMultiProcessor);
    int *p, blocks, size = 80 << 10;
    cudaMallocManaged(&p, sizeof *p);
    *p = 0;
    k<<<1, 1, size>>>(p, size);
    int before = cudaGetLastError();
    int set = cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, size);
    k<<<1, 1, size>>>(p, size);
    int after = cudaGetLastError();
    cudaDeviceSynchronize();
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, k, 128, size);
    printf(" | %d %d %d | %d %d\n", before, set, after, blocks, *p);
}
