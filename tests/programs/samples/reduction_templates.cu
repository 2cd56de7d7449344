#include "check.h"

template <typename T, int Threads> __global__ void reduce(const T *in, T *out, int n) {
    extern __shared__ unsigned char bytes[];
    T *partial = reinterpret_cast<T *>(bytes);
    int i = blockIdx.x * Threads + threadIdx.x;
    partial[threadIdx.x] = i < n ? in[i] : 0;
    for (int step = Threads / 2; step; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step) partial[threadIdx.x] += partial[threadIdx.x + step];
    }
    if (threadIdx.x == 0) out[blockIdx.x] = partial[0];
}

template <typename T> T total(int n, T step) {
    T *data, *sums;
    CHECK(cudaMallocManaged(&data, n * sizeof(T)));
    CHECK(cudaMallocManaged(&sums, 32 * sizeof(T)));
    for (int i = 0; i < n; i++) data[i] = i * step;
    reduce<T, 64><<<(n + 63) / 64, 64, 64 * sizeof(T)>>>(data, sums, n);
    reduce<T, 32><<<1, 32, 32 * sizeof(T)>>>(sums, data, (n + 63) / 64);
    CHECK(cudaDeviceSynchronize());
    return data[0];
}

int main() { printf("%d %.1f\n", total(1000, 1), total(100, 0.5)); }
/* prints:
499500 2475.0
*/
