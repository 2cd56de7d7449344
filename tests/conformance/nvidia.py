"""Kernels for what only NVIDIA's GPUs have: inline PTX among threads and on memory, tensor cores and asynchronous copies.

They are rows like any other in the table, but have no port that runs.
"""

import ml_dtypes
import numpy as np

from .table import Case, Run, f16, f32, f64, i8, i32, u8, u16, u32, u64

NVIDIA_CASES = {}
"""Each with the oldest architecture that has what it uses."""
bf16 = ml_dtypes.bfloat16


def case(arch, source, name=None):
    def add(prepare):
        NVIDIA_CASES[Case(name or prepare.__name__, "cuda", source, prepare)] = arch
        return prepare

    return add


@case("sm_75", r"""
#define READ(n, name) asm volatile("mov.u32 %0, " name ";" : "=r"(out[n * 96 + t]))
__global__ void k(unsigned* out) {
    int t = threadIdx.y * 48 + threadIdx.x;
    if (blockIdx.x == 0) return;
    asm("mov.u32 %0, %laneid;" : "=r"(out[t]));
    READ(1, "%%warpid"); READ(2, "%%tid.y"); READ(3, "%%ntid.x"); READ(4, "%%ctaid.x"); READ(5, "%%nctaid.x");
    READ(6, "%%lanemask_lt"); READ(7, "%%lanemask_ge"); READ(8, "%%dynamic_smem_size"); READ(9, "WARP_SZ");
}""")  # fmt: skip
def special_registers(rng, warp):
    t = np.arange(96)
    rows = [t % 32, t // 32, t // 48, 48, 1, 2, (1 << t % 32) - 1, 2**32 - (1 << t % 32), 256, 32]
    return Run((2, (48, 2), 256), dict(out=np.zeros((10, 96), u32)), dict(out=np.broadcast_arrays(*rows)))


@case("sm_75", r"""
__device__ unsigned add_cc(unsigned a, unsigned b) { asm volatile("add.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b)); return a; }
__device__ unsigned addc_cc(unsigned a, unsigned b) { asm volatile("addc.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b)); return a; }
template <int Bits> __device__ unsigned low(unsigned x) { asm("bfe.u32 %0, %0, 0, %1;" : "+r"(x) : "n"(Bits)); return x; }
__global__ void k(const uint4* a, const uint4* b, uint4* sum, unsigned* small) {
    uint4 x = a[threadIdx.x], y = b[threadIdx.x];
    x.x = add_cc(x.x, y.x), x.y = addc_cc(x.y, y.y), x.z = addc_cc(x.z, y.z), x.w = addc_cc(x.w, y.w);
    sum[threadIdx.x] = x;
    asm volatile("{ .reg .u32 kept;");
    asm volatile("mov.u32 kept, %0;" :: "r"(low<5>(y.x)));
    asm volatile("mad.lo.u32 %0, kept, kept, %1; }" : "=r"(small[threadIdx.x]) : "r"(low<3>(y.y)));
}""")  # fmt: skip
def state_between_statements(rng, warp):
    a, b = rng.choice(np.array([0, 1, 77, 2**31, 2**32 - 1, 2**32 - 2], u32), (2, 64, 4))
    wide = [int.from_bytes(x.tobytes(), "little") + int.from_bytes(y.tobytes(), "little") for x, y in zip(a, b, strict=True)]  # fmt: skip
    sums = [np.frombuffer(number.to_bytes(20, "little"), u32)[:4] for number in wide]
    args = dict(a=a, b=b, sum=np.zeros_like(a), small=np.zeros(64, u32))
    return Run((1, 64), args, dict(sum=sums, small=(b[:, 0] % 32) ** 2 + b[:, 1] % 8))


@case("sm_80", r"""
__global__ void k(const float* x, const signed char* bytes, float* y, int* wide, unsigned* counts, float* total) {
    __shared__ __align__(16) float tile[256];
    int t = threadIdx.x;
    float a, b, c, d;
    unsigned long long policy;
    asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
    asm volatile("prefetch.global.L2 [%0];" :: "l"(x + 4096));
    asm volatile("ld.global.nc.L1::no_allocate.L2::cache_hint.L2::128B.v4.f32 {%0, %1, %2, %3}, [%4], %5;"
                 : "=f"(a), "=f"(b), "=f"(c), "=f"(d) : "l"(x + 4 * t), "l"(policy));
    unsigned start;
    asm("{ .reg .u64 wide; cvta.to.shared.u64 wide, %1; cvt.u32.u64 %0, wide; }" : "=r"(start) : "l"(tile));
    asm volatile("st.shared.v2.f32 [%0], {%1, %2}; st.shared.v2.f32 [%0 + 8], {%3, %4};" :: "r"(start + 16 * t), "f"(a), "f"(b), "f"(c), "f"(d) : "memory");
    asm volatile("bar.sync 0;" ::: "memory");
    asm volatile("ld.shared.f32 %0, [%1+-4];" : "=f"(a) : "r"((unsigned)__cvta_generic_to_shared(tile + 256 - t)));
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p st.global.cs.f32 [%0], %1; }" :: "l"((size_t)y + 4 * t), "f"(a), "r"(t % 3));
    asm("ld.s8 %0, [%1 + %2];" : "=r"(wide[t]) : "l"(bytes + t), "n"(2));
    asm volatile("red.release.gpu.global.add.u32 [%0], 2;" :: "l"(counts + t % 2) : "memory");
    asm volatile("{ .reg .u32 old; atom.global.max.u32 old, [%0 + 8], %1; atom.global.inc.u32 old, [%0 + 12], 9; }" :: "l"(counts), "r"(t) : "memory");
    asm volatile("atom.relaxed.cta.add.f32 %0, [%1], 0f3F000000;" : "=f"(a) : "l"(total) : "memory");
    if (!__isShared(tile) || __isShared(x) || !__isGlobal(x) || __isGlobal(&t) || !__isLocal(&t)) __trap();
}""")  # fmt: skip
def loads_stores_and_atomics(rng, warp):
    x, small, t = rng.random(256, f32), rng.integers(-128, 128, 66, i8), np.arange(64)
    args = dict(x=x, bytes=small, y=np.zeros(64, f32), wide=np.zeros(64, i32), counts=np.zeros(4, u32), total=np.zeros(1, f32))  # fmt: skip
    return Run((1, 64), args, dict(y=x[255 - t] * (t % 3 > 0), wide=small[2:], counts=[64, 64, 63, 4], total=[32]))


@case("sm_80", r"""
__global__ void k(const int* x, int* out) {
    int t = threadIdx.x, sum = x[t], v = sum;
    for (int step = 1; step < 8; step *= 2)
        asm volatile("{ .reg .s32 r; .reg .pred p; shfl.sync.up.b32 r|p, %0, %1, 0x1800, -1; @p add.s32 %0, %0, r; }" : "+r"(sum) : "r"(step));
    out[t] = sum;
    asm volatile("shfl.sync.down.b32 %0, %1, 3, 31, 0xffffffff;" : "=r"(out[64 + t]) : "r"(v));
    asm volatile("shfl.sync.bfly.b32 %0, %1, 5, 31, 0xffffffff;" : "=r"(out[128 + t]) : "r"(v));
    asm volatile("shfl.sync.idx.b32 %0, %1, 18, 0x101f, 0xffffffff;" : "=r"(out[192 + t]) : "r"(v));
    asm volatile("{ .reg .pred p; setp.gt.s32 p, %1, 1; vote.sync.ballot.b32 %0, !p, 0xffffffff; }" : "=r"(out[256 + t]) : "r"(v));
    asm volatile("redux.sync.max.s32 %0, %1, 0xffffffff;" : "=r"(out[320 + t]) : "r"(v * t));
    asm volatile("match.any.sync.b32 %0, %1, 0xffffffff;" : "=r"(out[384 + t]) : "r"(v));
    asm volatile("{ .reg .pred p; setp.eq.s32 p, %1, 2; bar.red.popc.u32 %0, 0, p; }" : "=r"(out[448 + t]) : "r"(v));
}""")  # fmt: skip
def shuffles_and_votes(rng, warp):
    x, lane = rng.integers(0, 4, (2, 32), i32), np.arange(32)
    rows = [
        x.reshape(-1, 8).cumsum(1).reshape(2, 32),
        *(x[:, source] for source in (np.where(lane < 29, lane + 3, lane), lane ^ 5, lane // 16 * 16 + 2)),
        ((x <= 1) << lane).sum(1, keepdims=True),
        (x * np.arange(64).reshape(2, 32)).max(1, keepdims=True),
        ((x[:, :, None] == x[:, None]) << lane).sum(2),
        (x == 2).sum(),
    ]
    return Run((1, 64), dict(x=x, out=np.zeros((8, 2, 32), i32)), dict(out=np.broadcast_arrays(*rows)))


@case("sm_75", r"""
__device__ void leave_if(bool is_done) { if (is_done) asm volatile("exit;"); }
__global__ void k(const int* x, int* y) {
    __shared__ int box[32];
    int t = threadIdx.x % 32, sum = 0;
    leave_if(threadIdx.x >= 64);
    for (int i = 0; i < 4; ++i)
        if (threadIdx.x >= 32) {
            box[t] = x[32 * i + t];
            asm volatile("bar.arrive 1, 64;" ::: "memory");
            asm volatile("bar.sync 2, 64;" ::: "memory");
        } else {
            asm volatile("bar.sync %0, %1;" :: "r"(1), "r"(64) : "memory");
            sum += box[31 - t];
            asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
    y[threadIdx.x] = sum;
}""")  # fmt: skip
def named_barriers_and_exit(rng, warp):
    x = rng.integers(0, 99, (4, 32), i32)
    return Run((1, 96), dict(x=x, y=np.full(96, 7, i32)), dict(y=[*x.sum(0)[::-1], *[0] * 32, *[7] * 32]))


@case("sm_75", r"""
__global__ void k(int* data, unsigned* flags) {
    int b = blockIdx.x, before = 0;
    for (unsigned is_set = b == 0; !is_set;) asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(is_set) : "l"(flags + b - 1) : "memory");
    if (b) before = data[b - 1];
    data[b] += before;
    asm volatile("st.release.gpu.u32 [%0], 1;" :: "l"(flags + b) : "memory");
}""")  # fmt: skip
def acquire_and_release(rng, warp):
    data = rng.integers(0, 99, 12, i32)
    return Run((12, 1), dict(data=data, flags=np.zeros(12, u32)), dict(data=data.cumsum(), flags=1))


# Asynchronous copies.

STAGES = r"""
__global__ void k(const float* x, float* y, int n) {
    __shared__ __align__(16) float tiles[2][256];
    int t = threadIdx.x;
    float sum = 0;
    auto fetch = [&](int step) {
        int at = step * 256 + 4 * t, bytes = 4 * min(max(n - at, 0), 4);
        float* to = &tiles[step % 2][4 * t];
        COPY;
    };
    fetch(0);
    for (int step = 0; step < 4; ++step) {
        fetch(step + 1);
        WAIT;
        __syncthreads();
        for (int i = 0; i < 4; ++i) sum += tiles[step % 2][64 * i + t];
        __syncthreads();
    }
    y[t] = sum;
}"""


def in_stages(rng, warp):
    x = rng.integers(0, 99, 902).astype(f32)
    return Run((1, 64), dict(x=x, y=np.zeros(64, f32), n=902), dict(y=np.pad(x, (0, 122)).reshape(-1, 64).sum(0)))


CP_ASYNC = STAGES.replace("WAIT", 'asm volatile("cp.async.wait_group %0;" :: "n"(1))').replace(
    "COPY",
    'asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2; cp.async.commit_group;"'
    ' :: "r"((unsigned)__cvta_generic_to_shared(to)), "l"(x + at), "r"(bytes))',
)
PIPELINE = "#include <cuda_pipeline.h>" + STAGES.replace("WAIT", "__pipeline_wait_prior(1)").replace(
    "COPY", "__pipeline_memcpy_async(to, x + at, 16, 16 - bytes); __pipeline_commit()"
)
case("sm_80", CP_ASYNC, "cp_async")(in_stages)
case("sm_75", PIPELINE, "pipeline_primitives")(in_stages)


@case("sm_80", r"""
__global__ void k(const int* x, int* y) {
    __shared__ int tile[64];
    __shared__ unsigned long long barrier;
    unsigned t = threadIdx.x, at = __cvta_generic_to_shared(&barrier);
    if (t == 0) asm volatile("mbarrier.init.shared.b64 [%0], 64;" :: "r"(at));
    __syncthreads();
    for (int step = 0; step < 3; ++step) {
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" :: "l"(__cvta_generic_to_shared(tile + t)), "l"(x + 64 * step + t));
        asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" :: "r"(at));
        asm volatile("{ .reg .pred p; WAIT: mbarrier.test_wait.parity.shared.b64 p, [%0], 0; @!p bra WAIT; }" :: "r"(at) : "memory");
        y[t] += tile[63 - t];
        asm volatile("{ .reg .pred p; .reg .b64 token; mbarrier.arrive.shared.b64 token, [%0];"
                     "AGAIN: mbarrier.test_wait.shared.b64 p, [%0], token; @!p bra AGAIN; }" :: "r"(at) : "memory");
    }
}""")  # fmt: skip
def barrier_in_shared_memory(rng, warp):
    x = rng.integers(0, 99, (3, 64), i32)
    return Run((1, 64), dict(x=x, y=np.zeros(64, i32)), dict(y=x.sum(0)[::-1]))


# PTX's `mma`. The host deals out the fragments, by the manual's rows and columns for each lane's item `i`.

LANE = np.arange(32)[:, None]
G, T = LANE >> 2, LANE % 4
TYPES = dict(f16=f16, bf16=bf16, tf32=f32, f32=f32, f64=f64, s32=i32, s8=i8, u8=u8, s4=i8, u4=u8, b1=u8)
TYPES |= dict(e4m3=ml_dtypes.float8_e4m3fn, e5m2=ml_dtypes.float8_e5m2)
LAYOUTS = {
    # Shape and bits: where A's items are, and where B's.
    ("m16n8k8", 16): (lambda i: (G + 8 * (i >= 2), 2 * T + (i & 1)), lambda i: (2 * T + i, G)),
    ("m16n8k16", 16): (lambda i: (G + 8 * (i % 4 >= 2), 2 * T + (i & 1) + 8 * (i >= 4)), lambda i: (2 * T + (i & 1) + 8 * (i >= 2), G)),
    ("m16n8k4", 32): (lambda i: (G + 8 * i, T), lambda i: (T + i, G)),
    ("m16n8k8", 32): (lambda i: (G + 8 * (i & 1), T + 4 * (i >= 2)), lambda i: (T + 4 * i, G)),
    ("m8n8k4", 64): (lambda i: (G + i, T), lambda i: (T + i, G)),
    ("m16n8k8", 64): (lambda i: (G + 8 * (i & 1), T + 4 * (i >= 2)), lambda i: (T + 4 * i, G)),
    ("m8n8k16", 8): (lambda i: (G, 4 * T + i), lambda i: (4 * T + i, G)),
    ("m16n8k32", 8): (lambda i: (G + 8 * (i % 8 >= 4), 4 * T + (i & 3) + 16 * (i >= 8)), lambda i: (4 * T + (i & 3) + 16 * (i >= 4), G)),
    ("m16n8k64", 4): (lambda i: (G + 8 * (i % 16 >= 8), 8 * T + (i & 7) + 32 * (i >= 16)), lambda i: (8 * T + (i & 7) + 32 * (i >= 8), G)),
    ("m8n8k128", 1): (lambda i: (G, 32 * T + i), lambda i: (32 * T + i, G)),
    ("m16n8k256", 1): (lambda i: (G + 8 * (i % 64 >= 32), 32 * T + (i & 31) + 128 * (i >= 64)), lambda i: (32 * T + (i & 31) + 128 * (i >= 32), G)),
}  # fmt: skip


def bits_of(type):
    return int(type[1]) if type in ("s4", "u4", "b1") else 8 * np.dtype(TYPES[type]).itemsize


def matrix(rng, type, shape):
    """Small whole numbers, whose products and sums every type holds exactly."""
    if type[0] in "sub" and type != "bf16":
        span = 2 ** min(bits_of(type), 12)
        return rng.integers(0, span, shape) - span // 2 * (type[0] == "s")
    return rng.integers(-4, 5, shape)


def as_bytes(values, type):
    """Each row as it lies in memory."""
    items, bits = np.ascontiguousarray(values).astype(TYPES[type]), bits_of(type)
    if bits >= 8:
        return items.view(u8)
    return np.packbits((items[..., None] >> np.arange(bits) & 1).reshape(len(items), -1), 1, "little")


def mma_source(products):
    """Product `n` has its registers at `x[n][0...2][lane]`, and its results go to `y[n][lane]`."""
    rows = []
    for n, (name, *operands) in enumerate(products):
        numbers, lists, given = iter(range(99)), [], []
        for place, (type, count) in enumerate(operands):
            c_type, constraint = {"f32": ("float", "f"), "f64": ("double", "d")}.get(type, ("unsigned", "r"))
            start = (
                f"x + ({3 * n + place - 1} * 32 + threadIdx.x) * 4" if place else f"y + ({n} * 32 + threadIdx.x) * 4"
            )
            count = count * bits_of(type) // (64 if type == "f64" else 32)
            lists.append(f"{{{', '.join(f'%{next(numbers)}' for _ in range(count))}}}")
            given.append(
                ", ".join(f'"{"=" * (not place)}{constraint}"((({c_type}*)({start}))[{i}])' for i in range(count))
            )
        rows.append(
            f'    asm volatile("mma.sync.aligned.{name} {", ".join(lists)};" : {given[0]} : {", ".join(given[1:])});'
        )
    return "\n".join(["__global__ void k(unsigned long long* x, unsigned long long* y) {", *rows, "}"])


def mma_case(arch, title, *names):
    def parts(name):
        shape, a_layout, b_layout, *rest = name.replace(".satfinite", "").split(".")
        return shape, (a_layout, b_layout), rest[:4], *map(int, shape[1:].replace("n", "k").split("k"))

    def counts(name):
        shape, _, types, m, n, k = parts(name)
        share = 8 if (shape, types[1]) == ("m8n8k4", "f16") else 32
        return name, *zip(types, (m * n // share, m * k // share, k * n // share, m * n // share), strict=True)

    def quartered(layouts, d_type, c_type):
        """Volta's: four products, with a number for each."""
        which, own, high = LANE // 4 % 4, LANE % 4 + 4 * (LANE >= 16), 4 * (LANE >= 16)
        sums = {"f16": lambda i: (which, own, i), "f32": lambda i: (which, (LANE & 1) + (i & 2) + high, (i & 4) + (LANE & 2) + (i & 1))}  # fmt: skip
        a = {"row": lambda i: (which, own, i), "col": lambda i: (which, i + high, T)}[layouts[0]]
        b = {"row": lambda i: (which, T, i + high), "col": lambda i: (which, i, own)}[layouts[1]]
        return sums[d_type], a, b, sums[c_type]

    def prepare(rng, warp):
        x, y = np.zeros((len(names), 3, 32, 32), u8), np.zeros((len(names), 32, 32), u8)
        for number, name in enumerate(names):
            shape, layouts, types, m, n, k = parts(name)
            lead = (4,) * ((shape, types[1]) == ("m8n8k4", "f16"))
            a, b, c = (matrix(rng, type, lead + size) for type, size in zip(types[1:], ((m, k), (k, n), (m, n)), strict=True))  # fmt: skip
            c = c * 2**20 if "satfinite" in name else c
            d = c + ((a[:, :, None] ^ b).sum(1) if ".xor" in name else a @ b)
            if "satfinite" in name:
                c[0], c[1] = 2**31 - 1, -(2**31)
                d = np.clip(c + a @ b, -(2**31), 2**31 - 1)
            sums = lambda i: (G + 8 * (i >= 2), 2 * T + (i & 1))  # noqa: E731
            places = (
                quartered(layouts, types[0], types[3]) if lead else (sums, *LAYOUTS[shape, bits_of(types[1])], sums)
            )
            for to, values, place, (type, count) in zip((y[number], *x[number]), (d, a, b, c), places, counts(name)[1:], strict=True):  # fmt: skip
                fragments = as_bytes(values[place(np.arange(count))], type)
                to[:, : fragments.shape[1]] = fragments
        return Run((1, 32), dict(x=x.view(u64), y=np.zeros_like(y).view(u64)), dict(y=y.view(u64)))

    case(arch, mma_source(map(counts, names)), title)(prepare)


# fmt: off
mma_case("sm_75", "mma_of_turing", "m16n8k8.row.col.f32.f16.f16.f32", "m16n8k8.row.col.f16.f16.f16.f16", "m8n8k16.row.col.s32.s8.u8.s32",
         "m8n8k128.row.col.s32.b1.b1.s32.xor.popc")
mma_case("sm_75", "mma_of_volta", "m8n8k4.row.col.f32.f16.f16.f32", "m8n8k4.col.row.f16.f16.f16.f16", "m8n8k4.row.row.f32.f16.f16.f16")
mma_case("sm_80", "mma_of_ampere", "m16n8k16.row.col.f32.f16.f16.f32", "m16n8k16.row.col.f16.f16.f16.f16", "m16n8k16.row.col.f32.bf16.bf16.f32",
         "m16n8k4.row.col.f32.tf32.tf32.f32", "m16n8k8.row.col.f32.tf32.tf32.f32", "m8n8k4.row.col.f64.f64.f64.f64",
         "m16n8k32.row.col.satfinite.s32.s8.s8.s32", "m16n8k64.row.col.s32.u4.s4.s32", "m16n8k256.row.col.s32.b1.b1.s32.and.popc")
mma_case("sm_89", "mma_of_ada", "m16n8k32.row.col.f32.e4m3.e5m2.f32")
mma_case("sm_90", "mma_of_hopper", "m16n8k8.row.col.f64.f64.f64.f64")
# fmt: on


@case("sm_90", r"""
__global__ void k(const unsigned short* x, unsigned* fragments, unsigned short* y) {
    __shared__ __align__(16) unsigned short tile[32][8], back[2][32][8];
    unsigned t = threadIdx.x, *out = fragments + 8 * t, r[4];
    for (int i = 0; i < 8; ++i) tile[t][i] = x[8 * t + i];
    __syncwarp();
    unsigned row = __cvta_generic_to_shared(tile[31 - t]);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(row));
    asm volatile("ldmatrix.sync.aligned.x2.trans.m8n8.shared.b16 {%0, %1}, [%2];" : "=r"(out[4]), "=r"(out[5]) : "r"(t < 16 ? row : ~0u));
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.b16 {%0}, [%1];" : "=r"(out[6]) : "l"(tile[t]));
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(out[7]) : "r"(r[3]));
    for (int i = 0; i < 4; ++i) out[i] = r[i];
    asm volatile("stmatrix.sync.aligned.m8n8.x4.b16 [%0], {%1, %2, %3, %4};" :: "l"(back[0][t]), "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]) : "memory");
    asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.b16 [%0], {%1, %2};" :: "l"(back[1][t]), "r"(r[2]), "r"(r[3]) : "memory");
    __syncwarp();
    for (int i = 0; i < 12; ++i) y[32 * i + t] = (&back[0][0][0])[32 * i + t];
}""")  # fmt: skip
def moving_fragments(rng, warp):
    x = rng.integers(0, 2**16, (32, 8), u16)
    m = x[::-1].reshape(4, 8, 8)
    fragments = np.stack([item.reshape(32, 2) for item in (*m, m[0].T, m[1].T, x[:8], m[3].T)], 1).view(u32)[..., 0]
    args = dict(x=x, fragments=np.zeros((32, 8), u32), y=np.zeros((6, 8, 8), u16))
    return Run((1, 32), args, dict(fragments=fragments, y=[*m, m[2].T, m[3].T]))


HGEMM = r"""
#include <cuda_fp16.h>
// A block works out 64 by 64 of c, and each of its four warps 32 by 32.
__global__ void k(const half* a, const half* b, float* c, int n) {
    __shared__ __align__(16) half as[64][32 + 8], bs[32][64 + 8];
    int t = threadIdx.x, lane = t % 32, down = t / 64 * 32, across = t / 32 % 2 * 32;
    float sums[2][4][4] = {};
    for (int start = 0; start < n; start += 32) {
        #pragma unroll
        for (int i = t; i < t + 256; i += 128) {
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"((unsigned)__cvta_generic_to_shared(&as[i / 4][i % 4 * 8])), "l"(a + (blockIdx.y * 64 + i / 4) * n + start + i % 4 * 8));
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"((unsigned)__cvta_generic_to_shared(&bs[i / 8][i % 8 * 8])), "l"(b + (start + i / 8) * n + blockIdx.x * 64 + i % 8 * 8));
        }
        asm volatile("cp.async.wait_all;" ::: "memory");
        __syncthreads();
        for (int k = 0; k < 32; k += 16) {
            unsigned left[2][4], right[4][2];
            #pragma unroll
            for (int i = 0; i < 2; ++i)
                asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(left[i][0]), "=r"(left[i][1]), "=r"(left[i][2]), "=r"(left[i][3])
                             : "r"((unsigned)__cvta_generic_to_shared(&as[down + 16 * i + lane % 16][k + lane / 16 * 8])));
            #pragma unroll
            for (int j = 0; j < 4; ++j)
                asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];" : "=r"(right[j][0]), "=r"(right[j][1])
                             : "r"((unsigned)__cvta_generic_to_shared(&bs[k + lane % 16][across + 8 * j])));
            #pragma unroll
            for (int i = 0; i < 2; ++i)
                #pragma unroll
                for (int j = 0; j < 4; ++j)
                    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                                 : "+f"(sums[i][j][0]), "+f"(sums[i][j][1]), "+f"(sums[i][j][2]), "+f"(sums[i][j][3])
                                 : "r"(left[i][0]), "r"(left[i][1]), "r"(left[i][2]), "r"(left[i][3]), "r"(right[j][0]), "r"(right[j][1]));
        }
        __syncthreads();
    }
    #pragma unroll
    for (int i = 0; i < 32; ++i)
        c[(blockIdx.y * 64 + down + i / 16 * 16 + i % 4 / 2 * 8 + lane / 4) * n + blockIdx.x * 64 + across + i / 4 % 4 * 8 + lane % 4 * 2 + i % 2] = sums[i / 16][i / 4 % 4][i % 4];
}"""


@case("sm_80", HGEMM)
def half_matmul(rng, warp):
    a, b = (rng.normal(size=(2, 128, 128)) * 10.0 ** rng.integers(-7, 1, (2, 128, 128))).astype(f16)
    args = dict(a=a, b=b, c=np.zeros((128, 128), f32), n=128)
    return Run(((2, 2), 128), args, dict(c=a.astype(f64) @ b.astype(f64)), rtol=1e-5, atol=1e-6)


# wmma.

WMMA = r"""
#include <mma.h>
using namespace nvcuda::wmma;
namespace small = experimental::precision;
// Each operand has 8 KiB, with 256 bytes from one row to the next.
template <int M, int N, int K, int Bits, class T, class Stored, class Sum, class LayoutA, class LayoutB>
__device__ void product(const unsigned char* x, unsigned char* y, layout_t layout) {
    fragment<matrix_a, M, N, K, T, LayoutA> a;
    fragment<matrix_b, M, N, K, T, LayoutB> b;
    fragment<accumulator, M, N, K, Sum> c, d;
    load_matrix_sync(a, (const Stored*)x, 2048 / Bits);
    load_matrix_sync(b, (const Stored*)(x + 8192), 2048 / Bits);
    load_matrix_sync(c, (const Sum*)(x + 16384), 256 / sizeof(Sum), layout);
    fill_fragment(d, 1);
    if constexpr (Bits == 1) bmma_sync(d, a, b, d);
    else mma_sync(d, a, b, d);
    for (int i = 0; i < d.num_elements; ++i) d.x[i] += c.x[i];
    store_matrix_sync((Sum*)y, d, 256 / sizeof(Sum), layout == mem_row_major ? mem_col_major : mem_row_major);
}
__global__ void k(const unsigned char* x, unsigned char* y) {
CALLS}"""
C_NAMES = dict(f16="half", bf16="__nv_bfloat16", tf32="precision::tf32", f32="float", f64="double", s32="int")
C_NAMES |= dict(s8="signed char", u8="unsigned char", s4="small::s4", u4="small::u4", b1="small::b1")


def wmma_case(arch, title, *products):
    """Each is a shape, the types of the factors and of the sums, and a letter for the layout of a, b and c."""
    products = [(*map(int, shape.split("x")), *rest) for shape, *rest in map(str.split, products)]
    calls, major = "", {"r": "row_major", "c": "col_major"}
    for number, (m, n, k, type, sums, (a, b, c)) in enumerate(products):
        stored = "void" if bits_of(type) < 8 else C_NAMES[type.replace("tf", "f")]
        arguments = (
            f"{m}, {n}, {k}, {bits_of(type)}, {C_NAMES[type]}, {stored}, {C_NAMES[sums]}, {major[a]}, {major[b]}"
        )
        calls += f"    product<{arguments}>(x + {number} * 24576, y + {number} * 8192, mem_{major[c]});\n"

    def prepare(rng, warp):
        x, y = np.zeros((len(products), 3, 32, 256), u8), np.zeros((len(products), 32, 256), u8)
        for number, (m, n, k, type, sums, layouts) in enumerate(products):
            a, b, c = matrix(rng, type, (m, k)), matrix(rng, type, (k, n)), matrix(rng, sums, (m, n))
            d = 1 + c + ((a[:, :, None] ^ b).sum(1) if type == "b1" else a @ b)
            for to, values, kind, layout in zip((*x[number], y[number]), (a, b, c, d.T), (type, type, sums, sums), layouts + layouts[2], strict=True):  # fmt: skip
                rows = as_bytes(values if layout == "r" else values.T, kind)
                to[: len(rows), : rows.shape[1]] = rows
        return Run((1, 32), dict(x=x, y=np.zeros_like(y)), dict(y=y))

    case(arch, WMMA.replace("CALLS", calls), title)(prepare)


# fmt: off
wmma_case("sm_75", "wmma_of_half", "16x16x16 f16 f32 rrr", "16x16x16 f16 f16 ccc", "32x8x16 f16 f32 rcc", "8x32x16 f16 f16 crr")
wmma_case("sm_75", "wmma_of_integers", "16x16x16 s8 s32 rcr", "32x8x16 u8 s32 crr", "8x32x16 s8 s32 rrc", "8x8x32 s4 s32 rcr", "8x8x128 b1 s32 rcc")
wmma_case("sm_80", "wmma_of_ampere", "16x16x16 bf16 f32 rcr", "32x8x16 bf16 f32 ccr", "8x32x16 bf16 f32 rcc", "16x16x8 tf32 f32 rrr", "16x16x8 tf32 f32 ccc", "8x8x4 f64 f64 rrc")
# fmt: on
