#include "check.h"

__global__ void __launch_bounds__(256) tiled(float *x) {
    __shared__ float tile[5000];
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    *x = tile[7];
}

int main() {
    int count, device, warp, blocks, grid, block;
    size_t available, total;
    cudaDeviceProp properties;
    cudaFuncAttributes attributes;
    CHECK(cudaGetDeviceCount(&count));
    CHECK(cudaSetDevice(0));
    CHECK(cudaGetDevice(&device));
    CHECK(cudaGetDeviceProperties(&properties, device));
    CHECK(cudaDeviceGetAttribute(&warp, cudaDevAttrWarpSize, device));
    CHECK(cudaMemGetInfo(&available, &total));
    printf("%d %d.%d %d %d %zu %d %d\n", count, properties.major, properties.minor, warp, properties.maxThreadsDim[2],
           properties.sharedMemPerBlock, strstr(properties.name, "CPU") != NULL, 0 < available && available <= total);
    CHECK(cudaFuncGetAttributes(&attributes, tiled));
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, tiled, 128, 0));
    CHECK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, tiled));
    printf("%zu %d %d %d\n", attributes.sharedSizeBytes, blocks, block, grid / properties.multiProcessorCount);
}
/* prints:
1 7.5 32 64 49152 1 1
20000 3 256 3
*/
