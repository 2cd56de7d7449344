#include <stdio.h>

__global__ void add(int n, float *x, float *y) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) y[i] += x[i];
}

int main() {
    int n = 1 << 16;
    float *x, *y, worst = 0;
    cudaMallocManaged(&x, n * sizeof(float));
    cudaMallocManaged(&y, n * sizeof(float));
    for (int i = 0; i < n; i++) x[i] = 1, y[i] = 2;
#if CUDART_VERSION < 13000
    cudaMemPrefetchAsync(x, n * sizeof(float), 0);
#endif
    add<<<7, 96>>>(n, x, y);
    cudaDeviceSynchronize();
    for (int i = 0; i < n; i++) worst = fmax(worst, fabs(y[i] - 3));
    printf("max error %g\n", worst);
    cudaFree(x), cudaFree(y);
}
/* prints:
max error 0
*/
