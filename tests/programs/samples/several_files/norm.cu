#include "norm.h"

__global__ void squares(const float *x, float *sum) { atomicAdd(sum, x[threadIdx.x] * x[threadIdx.x]); }

float norm_on_gpu(const float *x, int n) {
    float *device, sum = 0;
    cudaMalloc(&device, (n + 1) * sizeof(float));
    cudaMemcpy(device, x, n * sizeof(float), cudaMemcpyHostToDevice);
    cudaMemcpy(device + n, &sum, sizeof sum, cudaMemcpyHostToDevice);
    squares<<<1, n>>>(device, device + n);
    cudaMemcpy(&sum, device + n, sizeof sum, cudaMemcpyDeviceToHost);
    return sqrtf(sum);
}
