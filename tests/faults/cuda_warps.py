from tests.faults.table import arrays, fault, zeros

# fmt: off
fault("cuda hip", "exchange_in_a_warp", "race", """
__global__ void k(int* x) {
    __shared__ int s[64];
    s[threadIdx.x] = x[threadIdx.x];  // THERE
    /* sync */
    x[threadIdx.x] = s[threadIdx.x ^ 1];  // HERE
}""", {"/* sync */": "__syncwarp();"}, (1, 64), arrays(64))

fault("cuda", "warp_barrier_across_warps", "race", """
__global__ void k(int* x) {
    __shared__ int s[64];
    s[threadIdx.x] = x[threadIdx.x];  // THERE
    __syncwarp();
    x[threadIdx.x] = s[threadIdx.x ^ 32];  // HERE
}""", {"__syncwarp": "__syncthreads"}, (1, 64), arrays(64))

fault("cuda", "half_warps_synchronise_apart", "race", """
__global__ void k(int* x) {
    __shared__ int s[32];
    s[threadIdx.x] = x[threadIdx.x];  // THERE
    __syncwarp(threadIdx.x < 16 ? 0xffffu : 0xffff0000u);
    x[threadIdx.x] = s[threadIdx.x ^ 16];  // HERE
}""", {"^ 16": "^ 8"}, (1, 32), arrays(32))

LOCKSTEP = """
__global__ void k(int* x) {
    __shared__ volatile int s[128];
    int t = threadIdx.x;
    s[t] = x[t], s[t + 64] = 0;
    __syncthreads();
    for (int step = WIDTH / 2; step; step /= 2) if (t < WIDTH) s[t] += s[t + step];  // HERE
    if (t == 0) x[0] = s[0];
}"""
IN_TWO_STEPS = "{ int v = s[t] + s[t + step]; SYNC; s[t] = v; SYNC; }"
fault("cuda hip", "lockstep_through_volatile", "race", LOCKSTEP.replace("WIDTH", "32"),
      {"s[t] += s[t + step];": IN_TWO_STEPS.replace("SYNC", "__syncwarp()")}, (1, 64), arrays(64), severity="warning", help="__syncwarp()")
fault("hip", "lockstep_of_64_lanes_on_32", "race", LOCKSTEP.replace("WIDTH", "64"),
      {"s[t] += s[t + step];": IN_TWO_STEPS.replace("SYNC", "__syncthreads()")}, (1, 64), arrays(64))

fault("cuda", "shuffle_orders_no_memory", "race", """
__global__ void k(int* x) {
    __shared__ int s[32];
    s[threadIdx.x] = x[threadIdx.x];  // THERE
    int first = __shfl_sync(0xffffffff, s[threadIdx.x], 0); /* sync */
    x[threadIdx.x] = first + s[threadIdx.x ^ 1];  // HERE
}""", {"/* sync */": "__syncwarp();"}, (1, 32), arrays(32), severity="warning")

fault("cuda hip", "barrier_in_a_branch", "barrier-divergence", """
__global__ void k(int* x) {
    if (threadIdx.x < 16) __syncthreads();  // HERE
    x[threadIdx.x] = 1;
}""", {"if (threadIdx.x < 16) ": ""}, (1, 64), zeros(64))

fault("cuda", "a_barrier_on_each_side", "barrier-divergence", """
__global__ void k(int* x) {
    if (threadIdx.x % 2 == 0) { x[threadIdx.x] = 1; __syncthreads(); }  // HERE
    else { x[threadIdx.x] = 2; __syncthreads(); }
}""", {"threadIdx.x % 2": "blockIdx.x % 2"}, (1, 64), zeros(64))

fault("cuda", "one_barrier_through_two_calls", "barrier-divergence", """
__device__ void put(int* x, int v) { x[threadIdx.x] = v; __syncthreads(); }  // HERE
__global__ void k(int* x) {
    if (threadIdx.x < 32) put(x, 1);
    else put(x, 2);
}""", {"threadIdx.x < 32": "blockIdx.x < 32"}, (1, 64), zeros(64))

fault("cuda", "barrier_in_a_loop_of_uneven_length", "barrier-divergence", """
__global__ void k(int* x) {
    int sum = 0;
    for (int i = threadIdx.x; i < 100; i += 64) { sum += i; __syncthreads(); }  // HERE
    x[threadIdx.x] = sum;
}""", {"< 100": "< 128"}, (1, 64), zeros(64))

fault("cuda hip", "return_before_a_barrier", "barrier-divergence", """
__global__ void k(int* x) {
    if (threadIdx.x >= 50) { x[threadIdx.x] = 0; return; }
    __syncthreads();  // HERE
    x[threadIdx.x] += 1;
}""", {" return;": ""}, (1, 64), zeros(64), severity="warning", help="OpenCL")

fault("cuda hip", "lane_outside_its_mask", "warp-mask", """
__global__ void k(int* x) {
    x[threadIdx.x] = __shfl_sync(0xffff, x[threadIdx.x], 0);  // HERE
}""", {"    x[": "    if (threadIdx.x < 16) x["}, (1, 32), arrays(32))

fault("cuda hip", "full_mask_in_a_branch", "warp-mask", """
__global__ void k(int* x) {
    int votes = 0;
    if (threadIdx.x < 16) votes = __ballot_sync(0xffffffff, x[threadIdx.x] % 2);  // HERE
    x[threadIdx.x] = votes;
}""", {"0xffffffff": "0xffff"}, (1, 32), arrays(32))

fault("cuda", "masked_lanes_wait_at_a_barrier", "warp-mask", """
__global__ void k(int* x) {
    if (threadIdx.x < 16) __syncwarp(0xffffffff);  // HERE
    __syncthreads();
}""", {"0xffffffff": "0xffff"}, (1, 32), arrays(32))

fault("cuda", "shuffle_from_outside_the_mask", "warp-mask", """
__global__ void k(int* x) {
    if (threadIdx.x >= 16) return;
    int v = __shfl_sync(0xffff, x[threadIdx.x], 20);  // HERE
    if (threadIdx.x == 3) x[32] = v;
}""", {", 20)": ", 10)"}, (1, 32), arrays(33))

fault("cuda", "sum_over_lanes_that_returned", "warp-mask", """
__global__ void k(const int* x, int* total) {
    if (threadIdx.x >= 20) return;
    int v = threadIdx.x < 20 ? x[threadIdx.x] : 0;
    for (int step = 16; step; step /= 2) v += __shfl_down_sync(0xffffffff, v, step);  // HERE
    if (threadIdx.x == 0) *total = v;
}""", {"if (threadIdx.x >= 20) return;": ""}, (1, 32), arrays(20, 1), help="neutral")

fault("cuda", "sum_of_eight_lanes_starts_too_wide", "warp-mask", """
__global__ void k(const int* x, int* total) {
    if (threadIdx.x >= 8) return;
    int v = x[threadIdx.x];
    for (int step = 16; step; step /= 2) v += __shfl_down_sync(0xff, v, step);  // HERE
    if (threadIdx.x == 0) *total = v;
}""", {"step = 16": "step = 4"}, (1, 32), arrays(8, 1), severity="warning")

fault("cuda", "ballot_cut_to_32_bits", "warp-mask", """
__global__ void k(int* x) {
    unsigned mask = __ballot_sync(0xffffffff, threadIdx.x % 2);
    if (threadIdx.x % 2) __syncwarp(mask);  // HERE
}""", {"unsigned mask": "auto mask"}, (1, 64), zeros(1), device="cpu:wave64", help="64 bits")

fault("cuda", "mask_names_lanes_that_returned", "warp-mask", """
__global__ void k(int* x) {
    if (threadIdx.x >= 16) return;
    x[threadIdx.x] = __ballot_sync(0xffffffff, 1);  // HERE
}""", {"0xffffffff": "0xffff"}, (1, 32), zeros(32), severity="warning")

fault("hip", "full_mask_in_half_a_wave", "warp-mask", """
__global__ void k(int* x) {
    x[threadIdx.x] = __shfl_xor_sync(~0ull, x[threadIdx.x], 1);  // HERE
}""", {"~0ull": "__activemask()"}, (1, 32), arrays(32), device="cpu:wave64", help="__activemask()")

fault("hip", "full_mask_after_a_return", "warp-mask", """
__global__ void k(int* x) {
    if (threadIdx.x >= 16) return;
    x[threadIdx.x] = __any_sync(~0ull, 1);  // HERE
}""", {"~0ull": "__activemask()"}, (1, 32), arrays(32), help="ROCm")

fault("cuda", "upper_lanes_store_their_partial_minima", "warp-mask", """
__device__ int least(int v) {
    for (int step = 4; step; step /= 2) v = min(v, __shfl_down_sync(0xff, v, step));  // HERE
    return v;
}
__global__ void k(int* x, int* done) {
    if (threadIdx.x >= 8) return;
    int best = least(x[threadIdx.x]);
    /* first */ x[threadIdx.x] = best;
    done[threadIdx.x] = 1;
}""", {"/* first */": "if (threadIdx.x == 0)"}, (1, 32), arrays(8, 8))
