#include "check.h"

__global__ void negate(int *x, int *end) {
    if (threadIdx.x < end - x) x[threadIdx.x] = -x[threadIdx.x];
}

int main() {
    int *pinned, *plain = new int[4]{1, 2, 3, 4}, *device;
    cudaPointerAttributes attributes;
    CHECK(cudaSetDeviceFlags(cudaDeviceMapHost));
    CHECK(cudaHostAlloc(&pinned, 4 * sizeof(int), cudaHostAllocMapped));
    CHECK(cudaHostRegister(plain, 4 * sizeof(int), cudaHostRegisterMapped));
    pinned[0] = 7;
    for (int i = 0; i < 2; i++) {
        CHECK(cudaHostGetDevicePointer(&device, i ? plain : pinned, 0));
        negate<<<1, 32>>>(device, device + 4);
    }
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaPointerGetAttributes(&attributes, pinned));
    printf("%d %d %d\n", pinned[0], plain[3], attributes.type == cudaMemoryTypeHost);
    CHECK(cudaHostUnregister(plain));
    delete[] plain;
}
/* prints:
-7 -4 1
*/
