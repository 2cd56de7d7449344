"""A race that a GPU's timing hides is reported, and does not change the result."""

import nbgpu

SOURCE = """#include <stdio.h>
__global__ void k(int* out) {
    __shared__ int slot;
    if (threadIdx.x == 0) slot = 1;
    __syncthreads();
    int seen = slot;
    for (int step = 16; step; step /= 2) seen += __shfl_xor_sync(~0u, seen, step);
    if (threadIdx.x == 0) slot = 2;  // A barrier is missing before this.
    out[blockIdx.x * blockDim.x + threadIdx.x] = seen;
}
int main() {
    int* out;
    cudaMallocManaged(&out, 1024 * sizeof(int));
    k<<<1, 32>>>(out);
    k<<<16, 64>>>(out);
    cudaDeviceSynchronize();
    printf("%d %d", out[0], out[1023]);
}"""


def test_a_race_that_needs_a_second_warp_is_found_at_a_later_launch():
    run = nbgpu.run(SOURCE)
    assert [(finding.kind, finding.severity) for finding in run.findings] == [("race", "warning")]
    assert run.stdout == "32 32"
