#include <hip/hip_runtime.h>
#include <stdio.h>

__host__ __device__ int side() {
#ifdef __HIP_DEVICE_COMPILE__
    return 1;
#else
    return 2;
#endif
}

__global__ void reverse(float2 *x) {
    HIP_DYNAMIC_SHARED(float2, tile)
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x] + make_float2(side(), 0);
}

int main() {
    float2 *x;
    hipStream_t stream;
    hipEvent_t end;
    if (hipMallocManaged(&x, 8 * sizeof(float2)) || hipStreamCreate(&stream) || hipEventCreate(&end)) return 1;
    for (int i = 0; i < 8; i++) x[i] = make_float2(10 * i, -i);
    reverse<<<1, 8, 8 * sizeof(float2), stream>>>(x);
    if (hipEventRecord(end, stream) || hipEventSynchronize(end) || hipStreamDestroy(stream)) return 1;
    printf("%g %g %d %s\n", x[0].x, x[0].y, side(), hipGetErrorName(hipErrorOutOfMemory));
}
/* prints:
71 -7 2 hipErrorOutOfMemory
*/
