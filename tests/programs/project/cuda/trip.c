#include <cuda_runtime_api.h>

int round_trip(int value) {
    void* place;
    int result = 0;
    cudaMalloc(&place, sizeof value);
    cudaMemcpy(place, &value, sizeof value, cudaMemcpyHostToDevice);
    cudaMemcpy(&result, place, sizeof value, cudaMemcpyDeviceToHost);
    return result;
}
