from tests.faults.table import arrays, fault, zeros

# fmt: off
COPY = """
__global__ void k(const int* x, int* y) {
    __shared__ int tile[2][64];
    int t = threadIdx.x;
    for (int i = 0; i < 2; ++i) {
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" :: "l"(__cvta_generic_to_shared(&tile[i][t])), "l"(x + t));  // THERE
        COMMIT
    }
    WAIT
    y[t] = tile[1][INDEX];  // HERE
}"""
COMMIT, SYNC = 'asm volatile("cp.async.commit_group;");', "__syncthreads();"


def wait(groups):
    return f'asm volatile("cp.async.wait_group {groups};");'


def copy(name, waiting, mend, index="t", commit=COMMIT, help="waited for it"):
    source = COPY.replace("COMMIT", commit).replace("WAIT", waiting).replace("INDEX", index)
    fault("cuda", name, "race", source, mend, (1, 64), arrays(64, 64), help=help)


copy("copy_read_before_any_wait", SYNC, {SYNC: wait(0)})
copy("copy_read_before_its_own_wait", wait(1), {"tile[1][t];": "tile[0][t];"})
copy("copy_never_committed", wait(0), {"/* commit */": COMMIT}, commit="/* commit */")
copy("barrier_before_the_wait_for_a_copy", SYNC + wait(0), {SYNC + wait(0): wait(0) + SYNC}, index="63 - t", help="barrier")

fault("cuda", "pipeline_read_before_its_wait", "race", """
#include <cuda_pipeline.h>
__global__ void k(const int4* x, int* y) {
    __shared__ int4 tile[32];
    __pipeline_memcpy_async(tile + threadIdx.x, x + threadIdx.x, 16);  // THERE
    __pipeline_commit();
    /* wait */
    y[threadIdx.x] = tile[threadIdx.x].w;  // HERE
}""", {"/* wait */": "__pipeline_wait_prior(0);"}, (1, 32), arrays(128, 32))

fault("cuda", "copy_read_before_its_barrier_is_passed", "race", """
#include <cuda_pipeline.h>
__global__ void k(const int* x, int* y) {
    __shared__ int tile[64];
    __shared__ __mbarrier_t barrier;
    if (threadIdx.x == 0) __mbarrier_init(&barrier, 64);
    __syncthreads();
    __pipeline_memcpy_async(tile + threadIdx.x, x + threadIdx.x, 4);  // THERE
    __pipeline_arrive_on(&barrier);
    auto token = __mbarrier_arrive(&barrier);
    __syncthreads();  // Not that barrier.
    y[threadIdx.x] = tile[63 - threadIdx.x];  // HERE
}""", {"__syncthreads();  // Not": "while (!__mbarrier_test_wait(&barrier, token));  //"}, (1, 64), arrays(64, 64))

fault("cuda", "misaligned_copy", "misaligned", """
__global__ void k(const int* x) {
    __shared__ __align__(16) int tile[128];
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "l"(__cvta_generic_to_shared(tile + 4 * threadIdx.x)), "l"(x + 4 * threadIdx.x + 1));  // HERE
}""", {" + 1)": " + 4)"}, (1, 32), arrays(132))

fault("cuda", "ptx_load_past_the_end", "out-of-bounds", """
__global__ void k(const int* x, int* y) {
    int rest;
    asm("ld.global.v2.s32 {%0, %1}, [%2 + 8];" : "=r"(y[threadIdx.x]), "=r"(rest) : "l"(x + 2 * threadIdx.x));  // HERE
}""", {" + 8]": "]"}, (1, 32), arrays(64, 32))

fault("cuda", "ptx_stores_in_a_race", "race", """
__global__ void k(int* x) {
    asm volatile("st.global.s32 [%0], %1;" :: "l"(x), "r"(threadIdx.x));  // HERE
}""", {"st.global": "red.global.max"}, (1, 64), arrays(1))

LOAD_MATRIX = """
__global__ void k(unsigned* y) {
    __shared__ uint4 rows[32];
    rows[threadIdx.x] = {};
    __syncwarp();
    if (threadIdx.x < LANES)
        asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(y[threadIdx.x]) : "r"((unsigned)__cvta_generic_to_shared(rows + threadIdx.x + FIRST)));  // HERE
}"""
fault("cuda", "ldmatrix_by_the_lanes_with_rows", "warp-mask", LOAD_MATRIX.replace("LANES", "8").replace("FIRST", "0"), {"< 8": "< 32"}, (1, 32), zeros(32, dtype="u4"), help="whole warps")
fault("cuda", "ldmatrix_past_the_end", "out-of-bounds", LOAD_MATRIX.replace("LANES", "32").replace("FIRST", "25"), {"25": "24"}, (1, 32), zeros(32, dtype="u4"))

TILE = """
#include <mma.h>
using namespace nvcuda::wmma;
__global__ void k(float* y, int n) {
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(a, 1.f), fill_fragment(b, 2.f), fill_fragment(c, 0);
    PRODUCT
    STORE
}"""
PRODUCT, STORE = "mma_sync(c, a, b, c);", "store_matrix_sync(y, c, 16, mem_row_major);"


def tile(name, kind, mend, product=PRODUCT, store=STORE, **more):
    fault("cuda", name, kind, TILE.replace("PRODUCT", product).replace("STORE", store), mend, (1, 32), zeros(320, dtype="f4", then=[20]), **more)


tile("product_after_some_lanes_return", "warp-mask", {"if (threadIdx.x >= n) return;": ""}, product=f"if (threadIdx.x >= n) return;\n{PRODUCT}  // HERE")
tile("product_in_both_branches", "warp-mask", {"threadIdx.x": "blockIdx.x"}, product=f"if (threadIdx.x < n) {PRODUCT} else {PRODUCT}  // HERE")
tile("tile_with_a_bad_stride", "misaligned", {", 18,": ", 20,"}, store="store_matrix_sync(y, c, 18, mem_row_major);  // HERE", help="pad the rows")
tile("tile_with_a_bad_start", "misaligned", {"y + 1": "y + 8"}, store="store_matrix_sync(y + 1, c, 16, mem_row_major);  // HERE")
tile("tile_past_the_end", "out-of-bounds", {", 24,": ", 20,"}, store="store_matrix_sync(y, c, 24, mem_row_major);  // HERE")
# fmt: on
