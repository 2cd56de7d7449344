// stdin: "the quick brown fox\njumps over the lazy dog\n"
#include "check.h"

__global__ void count(const char *text, int length, unsigned *bins) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < length && text[i] >= 'a' && text[i] <= 'z') atomicAdd(&bins[text[i] - 'a'], 1);
}

int main() {
    char text[256], *device_text;
    unsigned bins[26], *device_bins;
    int length = fread(text, 1, sizeof text, stdin);
    CHECK(cudaMalloc(&device_text, length));
    CHECK(cudaMalloc(&device_bins, sizeof bins));
    CHECK(cudaMemset(device_bins, 0xff, sizeof bins));
    CHECK(cudaMemset(device_bins, 0, sizeof bins));
    CHECK(cudaMemcpy(device_text, text, length, cudaMemcpyHostToDevice));
    count<<<2, 32>>>(device_text, length, device_bins);
    CHECK(cudaMemcpy(bins, device_bins, sizeof bins, cudaMemcpyDeviceToHost));
    printf("e %u, o %u, z %u\n", bins['e' - 'a'], bins['o' - 'a'], bins[25]);
}
/* prints:
e 3, o 4, z 1
*/
