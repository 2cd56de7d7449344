#include <stdio.h>

__global__ void hello() { printf("block %d, thread %d\n", blockIdx.x, threadIdx.x); }

int main() {
    printf("before\n");
    hello<<<2, 2>>>();
    printf("launched\n");
    cudaDeviceSynchronize();
    printf("after\n");
}
/* prints:
before
launched
block 0, thread 0
block 0, thread 1
block 1, thread 0
block 1, thread 1
after
*/
