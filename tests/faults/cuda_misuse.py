from tests.faults.table import arrays, fault, zeros

# fmt: off
fault("cuda hip", "sums_that_never_start_at_zero", "uninitialized", """
__global__ void k(int* x) {
    int sums[4];
    for (int i = 0; i < 4; i++) sums[i] += x[i];  // HERE
    x[4 + threadIdx.x] = sums[threadIdx.x];
}""", {"sums[4];": "sums[4] = {};"}, (1, 4), arrays(8), help="= {0}")

fault("cuda", "array_half_filled_by_a_function", "uninitialized", """
struct Digits { char at[300]; };
__device__ void fill(char* to, int count) { for (int i = 0; i < count; i++) to[i] = i; }
__device__ int total(const Digits& digits) { int sum = 0; for (char c : digits.at) sum += c; return sum; }  // HERE
__device__ int through(int* p) { return *p; }
__device__ int after(int v) { return through(&v); }
__device__ int before() { Digits digits, copy = digits; fill(digits.at, 299); return total(digits); }
__global__ void k(int* x) { x[threadIdx.x] = before() + after(1); }""", {"299": "300"}, (1, 2), zeros(2))

fault("cuda", "one_lanes_array_is_shuffled", "uninitialized", """
__global__ void k(int* x) {
    int v[2];
    if (threadIdx.x == 0) v[0] = 7;
    x[threadIdx.x] = v[0];  // HERE
}""", {"= v[0]": "= __shfl_sync(0xffffffff, v[0], 0)"}, (1, 32), zeros(32))

fault("cuda hip", "column_past_its_row", "row-overrun", """
__global__ void k(int* x) {
    __shared__ int t[8][8];
    t[threadIdx.y][threadIdx.x] = 1;
    __syncthreads();
    if (threadIdx.y < 7) x[threadIdx.y * 8 + threadIdx.x] = t[threadIdx.y][threadIdx.x + 1];  // HERE
}""", {"threadIdx.x + 1]": "(threadIdx.x + 1) % 8]"}, (1, (8, 8)), zeros(64), severity="warning")

fault("cuda", "column_before_its_row_through_a_pointer", "row-overrun", """
__global__ void k(const int (*rows)[4], int* x) {
    x[threadIdx.x] = rows[1][(int)threadIdx.x - 1];  // HERE
}""", {" - 1": ""}, (1, 4), arrays(8, 4), severity="warning")

fault("cuda hip", "atomic_on_a_threads_own_variable", "address-space", """
__global__ void k(int* x) {
    int count = 0;
    atomicAdd(&count, 1);  // HERE
    x[threadIdx.x] = count;
}""", {"atomicAdd(&count, 1)": "count += 1"}, (1, 4), zeros(4), help="global or shared")

fault("cuda", "write_to_constant_memory", "address-space", """
__constant__ int table[4];
__device__ void set(int* to) { to[threadIdx.x] = 1; }  // HERE
__global__ void k(int* x) { set(table); }""", {"__constant__": "__device__"}, (1, 4), zeros(4), help="__device__")

fault("cuda", "global_load_from_shared_memory", "address-space", """
__global__ void k(const int4* in, int* x) {
    __shared__ int s[4];
    s[threadIdx.x] = __ldg(in).y + __ldcv(x + threadIdx.x);
    x[threadIdx.x] = __ldg(&s[threadIdx.x]);  // HERE
}""", {"__ldg(&s": "*(&s"}, (1, 4), arrays(4, 4))

fault("cuda hip", "lock_with_no_atomic", "race", """
__global__ void k(volatile int* lock, int* total) {
    while (*lock) {}  // THERE
    *lock = 1;  // HERE
    __threadfence(); *total += 1; __threadfence();
    *lock = 0;
}""", {"while (*lock) {}": "while (atomicCAS((int*)lock, 0, 1)) {}", "*lock = 1;": ""}, (2, 1), zeros(1, 1), help="atomicCAS")

fault("cuda", "lock_where_a_turn_would_do", "race", """
__global__ void k(volatile int* turn, int* total) {
    while (*turn != 0) {}  // THERE
    *turn = -1;  // HERE
    __threadfence(); *total += 1; __threadfence();
    *turn = 0;
}""", {"!= 0": "!= blockIdx.x", "*turn = 0": "*turn = blockIdx.x + 1"}, (3, 1), zeros(1, 1))

fault("cuda", "copy_read_before_its_wait", "race", """
#include <cooperative_groups/memcpy_async.h>
__global__ void k(const char* in, int* x) {
    __shared__ char s[32];
    auto block = cooperative_groups::this_thread_block();
    cooperative_groups::memcpy_async(block, s, in, 32);  // THERE
    block.sync();
    x[threadIdx.x] = s[threadIdx.x];  // HERE
    cooperative_groups::wait(block);
}""", {"block.sync()": "cooperative_groups::wait(block)"}, (1, 32), lambda: [*arrays(32, dtype="i1")(), *zeros(32)()])


def twice():
    [array] = arrays(8)()
    return [array, array]


RESTRICTED = """
__device__ int first(const int* from) { return *from; }  // CALLED
__global__ void k(const int* __restrict__ in, int* const __restrict__ out) {
    int* to = out + 0;
    to[0] = in[0] * 2;  // WRITTEN
    /* then */
}"""
fault("cuda hip", "restricted_read_after_a_write", "restrict", RESTRICTED.replace("CALLED", "HERE").replace("/* then */", "to[5] = first(in);"),
      {"out + 0": "out + 1"}, (1, 1), twice, help="two arrays")
fault("cuda", "restricted_in_place", "restrict", RESTRICTED.replace("WRITTEN", "HERE"), {"__restrict__": ""}, (1, 1), twice, severity="warning")
