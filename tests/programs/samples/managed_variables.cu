#include <stdio.h>

__device__ __managed__ int total = 100;
__managed__ int squares[8];

__global__ void fill(int *out) { out[threadIdx.x] = threadIdx.x * threadIdx.x; }
__global__ void sum() { atomicAdd(&total, squares[threadIdx.x]); }

int main() {
    printf("%d\n", total);
    total = 1000;
    fill<<<1, 6>>>(squares + 2);
    sum<<<1, 8>>>();
    cudaDeviceSynchronize();
    printf("%d %d\n", squares[7], total);
}
/* prints:
100
25 1055
*/
