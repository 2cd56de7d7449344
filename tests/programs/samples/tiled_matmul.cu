#include "check.h"
#define TILE 8

typedef struct { int width; float *elements; } Matrix;

__global__ void multiply(const Matrix a, const Matrix b, Matrix c) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < a.width; start += TILE) {
        left[y][x] = a.elements[row * a.width + start + x];
        right[y][x] = b.elements[(start + y) * b.width + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c.elements[row * c.width + column] = sum;
}

int main() {
    const int n = 24;
    static float host[n][n];
    for (int i = 0; i < n * n; i++) host[i / n][i % n] = i / n;
    Matrix a = {n}, c = {n};
    CHECK(cudaMalloc(&a.elements, sizeof host));
    CHECK(cudaMalloc(&c.elements, sizeof host));
    CHECK(cudaMemcpy(a.elements, host, sizeof host, cudaMemcpyHostToDevice));
    dim3 blockDim(TILE, TILE), gridDim(n / TILE, n / TILE);
    multiply<< <gridDim, blockDim >> >(a, a, c);
    CHECK(cudaMemcpy(host, c.elements, sizeof host, cudaMemcpyDeviceToHost));
    printf("%g %g\n", host[1][5], host[23][23]);
}
/* prints:
276 6348
*/
