#include "check.h"

__global__ void shift(int *x, int by) { x[threadIdx.x] += by; }

int main() {
    int *host, *device, by = 5;
    cudaMallocHost(&host, 4 * sizeof(int)), cudaMalloc(&device, 4 * sizeof(int));
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    cudaGraphNode_t fill, kernel, copy;
    void *arguments[] = {&device, &by};
    cudaMemsetParams filling = {device, 0, 1000, sizeof(int), 4, 1};
    cudaKernelNodeParams launch = {(void *)shift, dim3(1), dim3(4), 0, arguments, NULL};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(&kernel, graph, NULL, 0, &launch));
    CHECK(cudaGraphAddMemcpyNode1D(&copy, graph, &kernel, 1, host, device, 4 * sizeof(int), cudaMemcpyDeviceToHost));
    CHECK(cudaGraphAddMemsetNode(&fill, graph, NULL, 0, &filling));
#if CUDART_VERSION < 13000
    CHECK(cudaGraphAddDependencies(graph, &fill, &kernel, 1));
#else
    CHECK(cudaGraphAddDependencies(graph, &fill, &kernel, NULL, 1));
#endif
    CHECK(cudaGraphInstantiate(&instance, graph));
    for (by = 70; by < 72; by++) {
        CHECK(cudaGraphLaunch(instance, 0));
        CHECK(cudaDeviceSynchronize());
        printf("%d\n", host[3]);
        CHECK(cudaGraphExecKernelNodeSetParams(instance, kernel, &launch));
    }
}
/* prints:
1005
1070
*/
