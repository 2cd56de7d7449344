#include "check.h"

__global__ void label(cudaPitchedPtr volume) {
    char *row = (char *)volume.ptr + (threadIdx.z * volume.ysize + threadIdx.y) * volume.pitch;
    ((int *)row)[threadIdx.x] += 100 * threadIdx.z + 10 * threadIdx.y + threadIdx.x;
}

int main() {
    int host[2][3][4];
    cudaMemcpy3DParms copy = {0};
    copy.extent = make_cudaExtent(4 * sizeof(int), 3, 2);
    CHECK(cudaMalloc3D(&copy.srcPtr, copy.extent));
    CHECK(cudaMemset3D(copy.srcPtr, 0, copy.extent));
    label<<<1, dim3(4, 3, 2)>>>(copy.srcPtr);
    copy.dstPtr = make_cudaPitchedPtr(host, 4 * sizeof(int), 4, 3);
    copy.kind = cudaMemcpyDeviceToHost;
    CHECK(cudaMemcpy3D(&copy));
    printf("%d %d\n", host[0][1][2], host[1][2][3]);
}
/* prints:
12 123
*/
