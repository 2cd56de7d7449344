import numpy as np

from tests.faults.table import arrays, fault, zeros

# fmt: off
SYNC = {"/* sync */": "__syncthreads();"}
FENCE = {"/* fence */": "__threadfence();"}

fault("cuda hip", "reverse_without_a_barrier", "race", """
__global__ void k(int* x) {
    __shared__ int s[128];
    s[threadIdx.x] = x[threadIdx.x];  // THERE
    /* sync */
    x[threadIdx.x] = s[127 - threadIdx.x];  // HERE
}""", SYNC, (1, 128), arrays(128), help="__syncthreads()")

fault("cuda", "right_by_luck", "race", """
__global__ void k(int* x) {
    __shared__ int first;
    if (threadIdx.x == 0) first = x[0];  // THERE
    /* sync */
    x[threadIdx.x + 1] = first;  // HERE
}""", SYNC, (1, 64), zeros(65))

fault("cuda hip", "tile_overwritten_too_soon", "race", """
__global__ void k(const float* a, float* out) {
    __shared__ float tile[16][16];
    float sum = 0;
    for (int t = 0; t < 4; ++t) {
        tile[threadIdx.y][threadIdx.x] = a[t * 256 + threadIdx.y * 16 + threadIdx.x];  // THERE
        __syncthreads();
        for (int j = 0; j < 16; ++j) sum += tile[j][threadIdx.x];  // HERE
        /* sync */
    }
    out[threadIdx.y * 16 + threadIdx.x] = sum;
}""", SYNC, (1, (16, 16)), arrays(1024, 256, dtype=np.float32))

fault("cuda", "reduction_without_a_barrier", "race", """
__global__ void k(const int* x, int* out) {
    extern __shared__ int s[];
    int t = threadIdx.x;
    s[t] = x[blockIdx.x * 256 + t];
    __syncthreads();
    for (int step = 128; step; step /= 2) {
        if (t < step) s[t] += s[t + step];  // HERE
        /* sync */
    }
    if (t == 0) out[blockIdx.x] = s[0];
}""", SYNC, (3, 256, 1024), arrays(768, 3))

fault("cuda", "scan_in_place", "race", """
__global__ void k(int* x) {
    __shared__ int s[64];
    int t = threadIdx.x;
    s[t] = x[t];
    for (int step = 1; step < 64; step *= 2) {
        __syncthreads();
        int left = t >= step ? s[t - step] : 0;  // THERE
        /* sync */
        s[t] += left;  // HERE
    }
    x[t] = s[t];
}""", SYNC, (1, 64), arrays(64))

fault("cuda hip", "sum_of_zeros_without_an_atomic", "race", """
__global__ void k(const int* x, int* total) {
    *total += x[blockIdx.x * blockDim.x + threadIdx.x];  // HERE
}""", {"*total += x[blockIdx.x * blockDim.x + threadIdx.x]": "atomicAdd(total, x[blockIdx.x * blockDim.x + threadIdx.x])"}, (4, 64), zeros(256, 1), help="atomicAdd")

fault("cuda", "one_thread_a_block_adds", "race", """
__global__ void k(int* total) {
    if (threadIdx.x == 0) total[0] += 1;  // HERE
}""", {"total[0] += 1": "atomicAdd(total, 1)"}, (2, 32), zeros(1))

fault("cuda", "every_block_writes_the_same_range", "race", """
__global__ void k(int* out) {
    out[threadIdx.x] = blockIdx.x;  // HERE
}""", {"out[": "out[blockIdx.x * 32 + "}, (2, 32), zeros(64))

fault("cuda hip", "barrier_does_not_join_blocks", "race", """
__global__ void k(int* x, int* out) {
    int i = blockIdx.x * 64 + threadIdx.x;
    x[i] = 2 * i;  // THERE
    __syncthreads();
    out[i] = x[i ? i - 1 : 0];  // HERE
}""", {"i ? i - 1 : 0": "threadIdx.x ? i - 1 : i"}, (3, 64), arrays(192, 192), help="two launches")

fault("cuda", "histogram_cleared_too_late", "race", """
__global__ void k(const int* x, int* bins) {
    __shared__ int s[32];
    if (threadIdx.x < 32) s[threadIdx.x] = 0;  // THERE
    /* sync */
    atomicAdd(&s[x[threadIdx.x] % 32], 1);  // HERE
    __syncthreads();
    if (threadIdx.x < 32) atomicAdd(&bins[threadIdx.x], s[threadIdx.x]);
}""", SYNC, (2, 128), arrays(128, 32))

fault("cuda", "last_thread_reads_a_count_too_soon", "race", """
__global__ void k(int* out) {
    __shared__ int count;
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    atomicAdd(&count, 1);  // THERE
    /* sync */
    if (threadIdx.x == 63) *out = count;  // HERE
}""", SYNC, (1, 64), zeros(1))

fault("cuda", "bytes_of_one_word", "race", """
__global__ void k(unsigned char* x) {
    x[threadIdx.x] = threadIdx.x;  // THERE
    /* sync */
    if (threadIdx.x == 0) x[64] = *(unsigned*)x;  // HERE
}""", SYNC, (1, 64), zeros(68, dtype=np.uint8))

fault("cuda", "struct_copied_while_a_member_is_set", "race", """
struct Pair { int a, b; };
__global__ void k(int* out) {
    __shared__ Pair pair;
    if (threadIdx.x == 0) pair.a = 1;
    __syncthreads();
    if (threadIdx.x == 1) pair.b = 2;  // THERE
    /* sync */
    if (threadIdx.x == 0) *(Pair*)out = pair;  // HERE
}""", SYNC, (1, 32), zeros(2))

fault("cuda", "device_variable_in_a_function", "race", """
__device__ int largest;
__device__ void offer(int* best, int value) {
    if (value > *best) *best = value;  // HERE
}
__global__ void k(const int* x) { offer(&largest, x[threadIdx.x]); }
""", {"if (value > *best) *best = value": "atomicMax(best, value)"}, (1, 64), arrays(64))

fault("cuda", "float_maximum_without_a_swap", "race", """
__global__ void k(const float* x, float* best) {
    float mine = x[blockIdx.x * 32 + threadIdx.x];
    int old = *(int*)best, assumed;  // THERE
    *best = fmaxf(mine, __int_as_float(old));  // HERE
}""", {"*best = fmaxf(mine, __int_as_float(old));": "do { assumed = old; old = atomicCAS((int*)best, assumed, __float_as_int(fmaxf(mine, __int_as_float(assumed)))); } while (old != assumed);"},
      (4, 32), arrays(128, 1, dtype=np.float32))

fault("cuda hip", "lock_without_a_fence", "race", """
__global__ void k(int* lock, int* total) {
    if (threadIdx.x) return;
    while (atomicCAS(lock, 0, 1)) {}
    __threadfence();
    *total += blockIdx.x + 1;  // HERE
    /* fence */
    atomicExch(lock, 0);
}""", FENCE, (50, 32), zeros(1, 1), help="__threadfence()")

fault("cuda", "different_locks", "race", """
__global__ void k(int* locks, int* totals) {
    int* lock = locks + threadIdx.x % 4;
    while (atomicCAS(lock, 0, 1)) {}
    __threadfence();
    totals[threadIdx.x % 3] += 1;  // HERE
    __threadfence();
    atomicExch(lock, 0);
}""", {"% 4": "% 3"}, (6, 64), zeros(4, 3))

LAST_BLOCK = """
__device__ unsigned tickets;
__global__ void k(int* partial, int* total) {
    __shared__ bool last;
    partial[blockIdx.x * 64 + threadIdx.x] = threadIdx.x;  // THERE
    /* fence */
    __syncthreads();
    if (threadIdx.x == 0) last = atomicInc(&tickets, gridDim.x) == gridDim.x - 1;
    __syncthreads();
    if (!last) return;
    int sum = 0;
    for (int b = 0; b < gridDim.x; ++b) sum += partial[b * 64 + 63 - threadIdx.x];  // HERE
    atomicAdd(total, sum);
    if (threadIdx.x == 0) tickets = 0;
}"""
fault("cuda hip", "last_block_without_a_fence", "race", LAST_BLOCK, FENCE, (40, 64), zeros(2560, 1), help="__threadfence()")
fault("cuda", "last_block_with_a_block_fence", "race", LAST_BLOCK.replace("/* fence */", "__threadfence_block();"),
      {"_block()": "()"}, (40, 64), zeros(2560, 1), help="_block")
fault("cuda", "last_block_where_one_thread_fences", "race", LAST_BLOCK.replace("/* fence */", "if (threadIdx.x == 0) __threadfence();"),
      {"if (threadIdx.x == 0) __threadfence": "__threadfence"}, (40, 64), zeros(2560, 1))

fault("cuda", "flag_without_a_fence", "race", """
__global__ void k(int* data, volatile int* ready, int* out) {
    if (blockIdx.x == 1) {
        *data = 42;  // THERE
        /* fence */
        *ready = 1;
    } else {
        while (!*ready) {}
        __threadfence();
        *out = *data;  // HERE
    }
}""", FENCE, (2, 1), zeros(1, 1, 1))

fault("cuda", "flag_that_is_not_volatile", "race", """
__global__ void k(int* ready) {
    if (threadIdx.x == 32) *ready = 1;  // THERE
    if (threadIdx.x == 0) while (!*ready) {}  // HERE
}""", {"int* ready": "volatile int* ready"}, (1, 64), zeros(1))

fault("cuda", "block_atomic_across_blocks", "race", """
__global__ void k(int* total) {
    atomicAdd_block(total, 1);  // HERE
}""", {"_block": ""}, (2, 32), zeros(1), help="_block")

fault("cuda", "volatile_is_no_atomic", "race", """
__global__ void k(volatile int* total) {
    *total = *total + 1;  // HERE
}""", {"*total = *total + 1": "atomicAdd((int*)total, 1)"}, (1, 32), zeros(1))

fault("cuda hip", "threads_store_the_same_value", "race", """
__global__ void k(int* out) {
    __shared__ int scale;
    scale = 3;  // HERE
    __syncthreads();
    out[threadIdx.x] = scale;
}""", {"scale = 3": "if (threadIdx.x == 0) scale = 3"}, (1, 64), zeros(64), severity="warning")

fault("cuda", "hands_on_volatile_data_with_no_fence", "race", """
__global__ void k(int* out) {
    __shared__ volatile int data, ready;
    if (threadIdx.x == 0) ready = 0;
    __syncthreads();
    if (threadIdx.x == 0) { data = 7; /* fence */ ready = 1; }  // THERE
    if (threadIdx.x == 32) { while (!ready) {} *out = data; }  // HERE
}""", {"/* fence */": "__threadfence_block();"}, (1, 64), zeros(1), severity="warning")

fault("cuda", "one_thread_locks_for_its_block", "race", """
__device__ void lock(int* word) { while (*(volatile int*)word || atomicExch(word, 1)) {} __threadfence(); }
__device__ void unlock(int* word) { __threadfence(); *(volatile int*)word = 0; }
__global__ void k(int* word, int* totals) {
    if (threadIdx.x == 0) lock(word);
    __syncthreads();
    totals[threadIdx.x] += 1;  // HERE
    /* sync */
    if (threadIdx.x == 0) unlock(word);
}""", SYNC, (20, 64), zeros(1, 64))

fault("cuda", "barrier_across_the_grid", "race", """
__device__ unsigned arrived;
__device__ volatile unsigned generation;
__global__ void k(int* x, int* out) {
    int i = blockIdx.x * 64 + threadIdx.x;
    for (int pass = 0; pass < 3; ++pass) {
        x[pass % 2 * 256 + i] = pass;  // THERE
        __syncthreads();
        if (threadIdx.x == 0) {
            unsigned mine = generation;
            __threadfence();
            if (atomicAdd(&arrived, 1) == gridDim.x - 1) { arrived = 0; __threadfence(); generation = mine + 1; }
            while (generation == mine) {}
        }
        /* sync */
        out[i] += x[pass % 2 * 256 + 255 - i];  // HERE
    }
}""", SYNC, (4, 64), zeros(512, 256))

fault("cuda", "queue_length_read_before_all_have_pushed", "race", """
__global__ void k(int* length, int* queue) {
    int place = atomicAdd(length, 1);  // THERE
    queue[place] = 1;
    /* sync */
    if (threadIdx.x == 63) queue[64] = *length;  // HERE
}""", {"if (threadIdx.x == 63)": "if (place == 63)"}, (1, 64), zeros(1, 65))

fault("cuda", "volatile_tile_tested_too_soon", "race", """
__global__ void k(int* x, volatile int* found) {
    __shared__ volatile int s[64];
    s[threadIdx.x] = x[threadIdx.x];  // THERE
    /* sync */
    if (*found) return;
    if (s[63 - threadIdx.x] == 0) *found = threadIdx.x + 1;  // HERE
}""", SYNC, (1, 64), zeros(64, 1))

fault("cuda", "a_barrier_would_mend_only_part", "race", """
__global__ void k(int* x, int* out) {
    int i = blockIdx.x * 64 + threadIdx.x;
    x[i] = 2 * i;  // THERE
    out[i] = x[i ? i - 1 : 0];  // HERE
}""", {"i ? i - 1 : 0": "i"}, (3, 64), arrays(192, 192), help="two launches")
