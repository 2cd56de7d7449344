from tests.faults.table import arrays, fault

# fmt: off
GROUPS = "#include <cooperative_groups.h>\nnamespace cg = cooperative_groups;\n"

fault("cuda", "block_barrier_for_a_grids", "race", GROUPS + """
__global__ void k(int* x, int* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] *= 2;  // THERE
    __syncthreads();
    y[i] = x[127 - i];  // HERE
}""", {"__syncthreads()": "cg::this_grid().sync()"}, (4, 32), arrays(128, 128))

fault("cuda", "block_returns_before_the_grids_sync", "barrier-divergence", GROUPS + """
__global__ void k(int* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    x[i] *= 2;
    cg::this_grid().sync();  // HERE
}""", {"if (i >= n) return;": "if (i < n)"}, (4, 32), arrays(96, then=[96]), help="guard the work")

fault("cuda", "tile_too_small_for_what_it_shares", "race", GROUPS + """
__global__ void k(int* x, int* y) {
    x[threadIdx.x] *= 2;  // THERE
    cg::tiled_partition<64>(cg::this_thread_block()).sync();
    y[threadIdx.x] = x[threadIdx.x ^ 64];  // HERE
}""", {"<64>": "<128>"}, (1, 256), arrays(256, 256))

fault("cuda", "launch_before_the_block_has_written", "race", """
__global__ void child(const int* x, int* y) {
    y[threadIdx.x] = x[31 - threadIdx.x];  // HERE
}
__global__ void k(int* x, int* y) {
    x[threadIdx.x] *= 2;  // THERE
    if (threadIdx.x == 0) child<<<1, 32>>>(x, y);
}""", {"if (threadIdx": "__syncthreads(); if (threadIdx"}, (1, 32), arrays(32, 32), help="__syncthreads")
