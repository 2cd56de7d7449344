#include "check.h"
#define N 64
#define RADIUS 3
#define BLOCK 16

// Its pointers lie inside their arrays, and it reads below them.
__global__ void stencil(const int *in, int *out) {
    __shared__ int tile[BLOCK + 2 * RADIUS];
    int global = blockIdx.x * BLOCK + threadIdx.x, local = threadIdx.x + RADIUS, sum = 0;
    tile[local] = in[global];
    if (threadIdx.x < RADIUS) tile[local - RADIUS] = in[global - RADIUS], tile[local + BLOCK] = in[global + BLOCK];
    __syncthreads();
    for (int offset = -RADIUS; offset <= RADIUS; offset++) sum += tile[local + offset];
    out[global] = sum;
}

int main() {
    int data[N + 2 * RADIUS], *in, *out;
    for (int i = 0; i < N + 2 * RADIUS; i++) data[i] = i;
    CHECK(cudaMalloc(&in, sizeof data));
    CHECK(cudaMalloc(&out, sizeof data));
    CHECK(cudaMemcpy(in, data, sizeof data, cudaMemcpyHostToDevice));
    stencil<<<N / BLOCK, BLOCK>>>(in + RADIUS, out + RADIUS);
    CHECK(cudaMemcpy(data, out + RADIUS, N * sizeof(int), cudaMemcpyDeviceToHost));
    printf("%d %d\n", data[0], data[N - 1]);
}
/* prints:
21 462
*/
