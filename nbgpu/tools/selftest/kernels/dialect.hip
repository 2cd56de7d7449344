#include <hip/hip_runtime.h>

__global__ void __launch_bounds__(256) dialect(const float* x, float* out) {
    __shared__ float tile[256];
    int t = hipThreadIdx_x, i = hipBlockIdx_x * hipBlockDim_x + t;
    float3 moved = make_float3(x[3 * i], x[3 * i + 1], x[3 * i + 2]) + make_float3(1, 2, 3);
    tile[t] = moved.x * moved.z - moved.y;
    __syncthreads();
    out[i] = tile[hipBlockDim_x - 1 - t];
}
