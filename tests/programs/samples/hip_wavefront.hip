// device: "cpu:wave64"
#include <hip/hip_runtime.h>
#include <stdio.h>

__device__ int total;
__constant__ int bias;

__global__ void sum() {
    int value = threadIdx.x + bias;
    for (int offset = warpSize / 2; offset; offset /= 2) value += __shfl_down(value, offset);
    if (threadIdx.x == 0) total = value;
}

int main() {
    hipDeviceProp_t properties;
    int value = 1;
    if (hipGetDeviceProperties(&properties, 0) || hipMemcpyToSymbol(HIP_SYMBOL(bias), &value, sizeof value)) return 1;
    sum<<<1, properties.warpSize>>>();
    if (hipMemcpyFromSymbol(&value, HIP_SYMBOL(total), sizeof value)) return 1;
    printf("%d lanes, %d\n", properties.warpSize, value);
}
/* prints:
64 lanes, 2080
*/
