#include "check.h"

__global__ void offset(int *x, int by) { x[threadIdx.x] += by; }
void CUDART_CB done(void *first) { printf("first chunk starts with %d\n", *(int *)first); }

int main() {
    const int chunk = 32, count = 3;
    int *host, *device, least, greatest;
    cudaStream_t streams[count];
    cudaEvent_t ready;
    CHECK(cudaMallocHost(&host, count * chunk * sizeof(int)));
    CHECK(cudaMalloc(&device, count * chunk * sizeof(int)));
    CHECK(cudaEventCreateWithFlags(&ready, cudaEventDisableTiming));
    CHECK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    for (int i = 0; i < count * chunk; i++) host[i] = i;
    for (int s = 0; s < count; s++) {
        CHECK(cudaStreamCreateWithPriority(&streams[s], cudaStreamNonBlocking, greatest));
        if (s) CHECK(cudaStreamWaitEvent(streams[s], ready, 0));
        CHECK(cudaMemcpyAsync(device + s * chunk, host + s * chunk, chunk * sizeof(int), cudaMemcpyHostToDevice, streams[s]));
        offset<<<1, chunk, 0, streams[s]>>>(device + s * chunk, 1000 * (s + 1));
        CHECK(cudaMemcpyAsync(host + s * chunk, device + s * chunk, chunk * sizeof(int), cudaMemcpyDeviceToHost, streams[s]));
        CHECK(cudaEventRecord(ready, streams[s]));
    }
    CHECK(cudaLaunchHostFunc(streams[2], done, host));
    while (cudaStreamQuery(streams[2]) == cudaErrorNotReady) {}
    for (int s = 0; s < count; s++) CHECK(cudaStreamDestroy(streams[s]));
    printf("%d\n", host[count * chunk - 1]);
    CHECK(cudaFreeHost(host));
}
/* prints:
first chunk starts with 1000
3095
*/
