#include <hip/hip_runtime.h>

__global__ void count(int* lanes) { *lanes = warpSize; }

void count_lanes(int* lanes) { count<<<1, 1>>>(lanes); }
