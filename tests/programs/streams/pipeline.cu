// Copies in, works and copies out, a chunk at a time. The arguments are a style, and the numbers of chunks and elements.
#include <stdio.h>

__global__ void twice(float *x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] *= 2;
}

int main(int argc, char **argv) {
    int chunks = atoi(argv[2]), n = atoi(argv[3]);
    size_t bytes = n * sizeof(float);
    float *host, *device;
    if (!strcmp(argv[1], "pageable")) host = (float *)malloc(chunks * bytes);
    else cudaMallocHost(&host, chunks * bytes);
    cudaMalloc(&device, chunks * bytes);
    for (int i = 0; i < chunks * n; ++i) host[i] = 1;
    cudaStream_t streams[3];
    for (cudaStream_t &stream : streams) cudaStreamCreate(&stream);
    for (int chunk = 0; chunk < chunks; ++chunk) {
        cudaStream_t stream = streams[strcmp(argv[1], "one") ? chunk % 3 : 0];
        if (!strcmp(argv[1], "fresh")) cudaStreamCreate(&stream);
        float *h = host + chunk * n, *d = device + chunk * n;
        cudaMemcpyAsync(d, h, bytes, cudaMemcpyHostToDevice, stream);
        twice<<<(n + 63) / 64, 64, 0, strcmp(argv[1], "default") ? stream : 0>>>(d, n); // default
        cudaMemcpyAsync(h, d, bytes, cudaMemcpyDeviceToHost, stream); // pageable
        if (!strcmp(argv[1], "waits")) cudaStreamSynchronize(stream); // waits
        if (!strcmp(argv[1], "fresh")) cudaStreamDestroy(stream);
    }
    cudaDeviceSynchronize();
    printf("%g\n", host[chunks * n - 1]);
}
