#include <stdio.h>

__global__ void say(const int* x, float y) {
    printf("thread %u has %4d, 0x%x and %.2f %s\n", threadIdx.x, x[threadIdx.x], x[threadIdx.x] & 255, y, "too");
}
