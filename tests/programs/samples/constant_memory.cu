#include "check.h"

__constant__ float weights[3] = {9, 9, 9};
static __device__ float history[4];
namespace model { __device__ float *output; }

__global__ void apply() {
    history[threadIdx.x] = weights[0] + weights[1] * threadIdx.x + weights[2];
    model::output[threadIdx.x] = 2 * history[threadIdx.x];
}

int main() {
    float pair[] = {1, 10}, got[4], *device, *address;
    size_t size;
    CHECK(cudaMalloc(&device, sizeof got));
    CHECK(cudaMemcpyToSymbol(model::output, &device, sizeof device));
    CHECK(cudaMemcpyToSymbol(weights, pair, sizeof pair, sizeof(float)));
    apply<<<1, 4>>>();
    CHECK(cudaGetSymbolAddress((void **)&address, history));
    CHECK(cudaGetSymbolSize(&size, history));
    CHECK(cudaMemcpy(got, address, size, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpy(got, device, sizeof(float), cudaMemcpyDeviceToHost));
    printf("%g %g %zu\n", got[0], got[3], size);
}
/* prints:
38 22 16
*/
