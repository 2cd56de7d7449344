#include <cuda_runtime.h>
#include <vector>

__device__ float3 operator+(float3 a, float3 b) { return make_float3(a.x + b.x, a.y + b.y, a.z + b.z); }

__global__ void dialect(const float* x, float* out) {
    __shared__ float tile[256];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    const float3* points = (const float3*)x;
    float3 moved = points[i] + make_float3(1, 2, 3);
    tile[t] = moved.x * moved.z - moved.y;
    __syncthreads();
    out[i] = tile[blockDim.x - 1 - t];
}

// Host code, which a vendor's compiler must never see.
std::vector<float> fetch(const float* out, int n) {
    std::vector<float> found(n);
    cudaMemcpy(found.data(), out, n * sizeof(float), cudaMemcpyDeviceToHost);
    return found;
}
