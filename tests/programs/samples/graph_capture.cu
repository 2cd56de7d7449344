#include "check.h"

__global__ void scale(int *x, int by) { *x *= by; }
__global__ void shift(int *x, int by) { *x += by; }

int main() {
    int *host, *device, factor = 3;
    size_t nodes;
    cudaStream_t first, second;
    cudaEvent_t fork, join;
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    cudaMallocHost(&host, sizeof(int)), cudaMalloc(&device, sizeof(int));
    cudaStreamCreate(&first), cudaStreamCreate(&second), cudaEventCreate(&fork), cudaEventCreate(&join);
    *host = 1;
    CHECK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
    CHECK(cudaMemcpyAsync(device, host, sizeof(int), cudaMemcpyHostToDevice, first));
    scale<<<1, 1, 0, first>>>(device, factor);
    cudaEventRecord(fork, first), cudaStreamWaitEvent(second, fork);
    shift<<<1, 1, 0, second>>>(device, 1);
    cudaEventRecord(join, second), cudaStreamWaitEvent(first, join);
    CHECK(cudaMemcpyAsync(host, device, sizeof(int), cudaMemcpyDeviceToHost, first));
    CHECK(cudaStreamEndCapture(first, &graph));
    CHECK(cudaGraphGetNodes(graph, NULL, &nodes));
    CHECK(cudaGraphInstantiate(&instance, graph, NULL, NULL, 0));
    CHECK(cudaGraphDestroy(graph));
    factor = 100;  // The graph has kept the old value.
    printf("%zu nodes, %d", nodes, *host);
    for (int i = 0; i < 3; i++) {
        CHECK(cudaGraphLaunch(instance, first));
        CHECK(cudaStreamSynchronize(first));
        printf(" %d", *host);
    }
    puts("");
    CHECK(cudaGraphExecDestroy(instance));
}
/* prints:
4 nodes, 1 4 13 40
*/
