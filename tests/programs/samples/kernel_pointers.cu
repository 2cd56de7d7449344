#include "check.h"

typedef int (*Operation)(int, int);
__device__ int product(int a, int b) { return a * b; }
__device__ Operation chosen = product;

extern "C" __global__ void combine(int *x, Operation operation) { *x = operation(*x, 7); }
__global__ void bump(int *x) { *x += 1; }
static __global__ void twice(int *x) { *x *= 2; }

int main() {
    int *x;
    Operation operation;
    void (*kernels[])(int *) = {bump, twice};
    CHECK(cudaMallocManaged(&x, sizeof(int)));
    *x = 2;
    for (auto kernel : kernels) kernel<<<1, 1>>>(x);
    CHECK(cudaMemcpyFromSymbol(&operation, chosen, sizeof operation));
    void *arguments[] = {&x, &operation};
    CHECK(cudaLaunchKernel((void *)combine, dim3(1), dim3(1), arguments, 0, NULL));
    CHECK(cudaDeviceSynchronize());
    printf("%d\n", *x);
}
/* prints:
42
*/
