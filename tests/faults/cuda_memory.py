import numpy as np

import nbgpu
from tests.faults.table import arrays, fault, zeros

# fmt: off
fault("cuda hip", "missing_guard", "out-of-bounds", """
__global__ void k(int* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    /* guard */ x[i] = i;  // HERE
}""", {"/* guard */": "if (i < n)"}, (4, 256), zeros(1000, then=[1000]), help="if (i < n)")

fault("cuda", "forgotten_shared_size", "out-of-bounds", """
__global__ void k(int* x) {
    extern __shared__ int s[];
    s[threadIdx.x] = 1;  // HERE
}""", {"extern __shared__ int s[]": "__shared__ int s[32]"}, (1, 32), zeros(1), help="[grid, block, 128]")

fault("cuda", "x_and_y_swapped_in_the_index", "out-of-bounds", """
__global__ void k(int* image, int width, int height) {
    int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
    if (x < width && y < height) image[x * width + y] = 1;  // HERE
}""", {"x * width + y": "y * width + x"}, ((4, 2), (16, 16)), zeros(60 * 20, then=[60, 20]), help="swapped in the kernel")

fault("cuda", "x_and_y_swapped_in_the_launch", "out-of-bounds", """
__global__ void k(int* image) {
    int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
    image[y * 64 + x] = 1;  // HERE
}""", {"y * 64 + x": "x * 64 + y"}, ((2, 4), (16, 16)), zeros((32, 64)), help="[(4, 2), (16, 16)]")

fault("cuda", "failed_assertion", "assert", """
__global__ void k(int* x) {
    assert(x[threadIdx.x] < 20);  // HERE
}""", {"< 20": "< 40"}, (1, 32), arrays(32))

fault("cuda", "null_pointer", "crash", """
__global__ void k(int* x) {
    *x = 1;  // HERE
}""", {"*x = 1": "if (x) *x = 1"}, (1, 1), lambda: [None])

fault("cuda hip", "halo_never_loaded", "uninitialized", """
__global__ void k(int* x) {
    __shared__ int s[65];
    s[threadIdx.x] = x[threadIdx.x];
    /* halo */
    __syncthreads();
    x[threadIdx.x] = s[threadIdx.x + 1];  // HERE
}""", {"/* halo */": "if (threadIdx.x == 0) s[64] = 0;"}, (1, 64), arrays(64))

fault("cuda", "only_the_last_block_is_short", "uninitialized", """
__global__ void k(const int* x, int* out, int n) {
    __shared__ int s[64];
    int i = blockIdx.x * 64 + threadIdx.x;
    if (i < n) s[threadIdx.x] = x[i]; /* else */
    __syncthreads();
    if (threadIdx.x == 0) out[blockIdx.x] = s[0] + s[63];  // HERE
}""", {"/* else */": "else s[threadIdx.x] = 0;"}, (4, 64), arrays(250, 4, then=[250]))

fault("cuda", "histogram_never_cleared", "uninitialized", """
__global__ void k(const int* x) {
    __shared__ int bins[8];
    /* clear */
    __syncthreads();
    atomicAdd(&bins[x[threadIdx.x] % 8], 1);  // HERE
}""", {"/* clear */": "if (threadIdx.x < 8) bins[threadIdx.x] = 0;"}, (2, 64), arrays(64))

fault("cuda hip", "adds_to_an_empty_array", "uninitialized", """
__global__ void k(float* out) {
    out[threadIdx.x] += 1;  // HERE
}""", {"+=": "="}, (1, 64), lambda: [nbgpu.empty(64, np.float32)], help="nbgpu.zeros")

fault("cuda", "reads_a_byte_beside_one_that_it_wrote", "uninitialized", """
__global__ void k(unsigned char* scratch, int* out) {
    scratch[0] = 1;
    *out = scratch[1];  // HERE
}""", {"scratch[1]": "scratch[0]"}, (1, 1), lambda: [nbgpu.empty(3, np.uint8), np.zeros(1, np.int32)])

fault("cuda", "reads_fresh_heap_memory", "uninitialized", """
__global__ void k(int* out) {
    int* p = (int*)malloc(8);
    p[0] = threadIdx.x;
    out[threadIdx.x] = p[1];  // HERE
    free(p);
}""", {"p[1]": "p[0]"}, (1, 64), zeros(64))

fault("cuda hip", "float4_at_an_odd_index", "misaligned", """
__global__ void k(const float* x, float* out) {
    float4 v = *reinterpret_cast<const float4*>(x + 4 * threadIdx.x + 1);  // HERE
    out[threadIdx.x] = v.x + v.w;
}""", {"+ 1)": "+ 4)"}, (1, 32), arrays(132, 32, dtype=np.float32), help="multiple of 4")

fault("cuda", "doubles_after_an_odd_number_of_ints", "misaligned", """
__global__ void k(int* out) {
    extern __shared__ int counts[];
    double* sums = (double*)(counts + 3);
    sums[threadIdx.x] = 1;  // HERE
}""", {"+ 3": "+ 4"}, (1, 8, 128), zeros(1))

fault("cuda", "bit_fields_and_padding", "uninitialized", """
struct Item { char tag; double value; unsigned low : 3, high : 5; };
__global__ void k(int* out) {
    __shared__ Item items[32];
    items[threadIdx.x].tag = 1, items[threadIdx.x].low = 2;
    __syncthreads();
    Item copy = items[31 - threadIdx.x];
    out[threadIdx.x] = copy.low + items[0].value;  // HERE
}""", {"[0].value": "[0].tag"}, (1, 32), zeros(32))
