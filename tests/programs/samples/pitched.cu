#include "check.h"

__global__ void twice(char *plane, size_t pitch) { ((short *)(plane + threadIdx.y * pitch))[threadIdx.x] *= 2; }

int main() {
    short image[3][5], corner[2][2], *device;
    size_t pitch;
    for (int i = 0; i < 15; i++) image[i / 5][i % 5] = i;
    CHECK(cudaMallocPitch(&device, &pitch, sizeof image[0], 3));
    CHECK(cudaMemcpy2D(device, pitch, image, sizeof image[0], sizeof image[0], 3, cudaMemcpyHostToDevice));
    twice<<<1, dim3(5, 3)>>>((char *)device, pitch);
    CHECK(cudaMemset2D(device + 4, pitch, 0xff, sizeof(short), 2));
    CHECK(cudaMemcpy2D(corner, sizeof corner[0], (char *)(device + 3) + pitch, pitch, sizeof corner[0], 2,
                       cudaMemcpyDeviceToHost));
    printf("%d %d %d %d, padded %d\n", corner[0][0], corner[0][1], corner[1][0], corner[1][1], pitch > sizeof image[0]);
}
/* prints:
16 -1 26 28, padded 1
*/
