__device__ int times(int value, int factor) { return value * factor; }
