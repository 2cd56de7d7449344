#include <cuda_fp16.h>
#include <stdio.h>

__global__ void axpy(half a, half *x) { x[threadIdx.x] = __hfma(a, x[threadIdx.x], __float2half(1.0f)); }

int main() {
    half *x;
    cudaMallocManaged(&x, 2 * sizeof(half));
    x[0] = __float2half(1.25f), x[1] = __float2half(1024.0f);
    axpy<<<1, 2>>>(__float2half(2.0f), x);
    cudaDeviceSynchronize();
    printf("%g %g\n", __half2float(x[0]), __half2float(x[1]));
}
/* prints:
3.5 2048
*/
