#include <curand.h>
#include <curand_kernel.h>
#include <stdio.h>

__global__ void seed(curandState *states) { curand_init(42, threadIdx.x, 0, &states[threadIdx.x]); }

__global__ void throw_darts(curandState *states, float *sums) {
    curandState state = states[threadIdx.x];
    for (int i = 0; i < 2000; i++) {
        float x = curand_uniform(&state), y = curand_uniform(&state), z = curand_normal(&state);
        atomicAdd(&sums[0], 4.0f * (x * x + y * y <= 1));
        atomicAdd(&sums[1], z * z);
        atomicAdd(&sums[2], curand_poisson(&state, 3));
        atomicAdd(&sums[3], curand_poisson(&state, 40));
    }
}

int main() {
    curandState *states;
    float *sums;
    cudaMalloc(&states, 64 * sizeof(curandState));
    cudaMallocManaged(&sums, 4 * sizeof(float));
    cudaMemset(sums, 0, 4 * sizeof(float));
    seed<<<1, 64>>>(states);
    throw_darts<<<1, 64>>>(states, sums);
    cudaDeviceSynchronize();
    printf("pi %.1f, variance %.1f, means %.1f %.0f\n", sums[0] / 128e3, sums[1] / 128e3, sums[2] / 128e3, sums[3] / 128e3);
}
/* prints:
pi 3.1, variance 1.0, means 3.0 40
*/
