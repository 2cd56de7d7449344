#include <cooperative_groups.h>
#include <stdio.h>
namespace cg = cooperative_groups;

__device__ int result;

__global__ void sum() {
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    int value = threadIdx.x;
    for (int offset = 16; offset; offset /= 2) value += warp.shfl_down(value, offset);
    if (warp.thread_rank() == 0) atomicAdd(&result, value);
}

int main() {
    int host;
    sum<<<2, 64>>>();
    cudaMemcpyFromSymbol(&host, result, sizeof host);
    printf("%d\n", host);
}
/* prints:
4032
*/
