#include "shapes.h"

__device__ int times(int value, int factor);
__device__ int (*operation)(int, int) = times;

__global__ void scale(int* values) { values[threadIdx.x] = operation(values[threadIdx.x], FACTOR); }

Series scaled(const Series& series) {
    Series result{series.name + ", scaled", series.values};
    size_t bytes = result.values.size() * sizeof(int);
    int* values;
    cudaMalloc(&values, bytes);
    cudaMemcpy(values, result.values.data(), bytes, cudaMemcpyHostToDevice);
    scale<<<1, result.values.size()>>>(values);
    cudaMemcpy(result.values.data(), values, bytes, cudaMemcpyDeviceToHost);
    return result;
}
