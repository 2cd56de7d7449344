"""Numba kernels with NumPy oracles. They are a table of their own, as no porter or C compiler takes them."""

import collections
import math
import textwrap

import numpy as np

from tests.conformance.table import Case, Run, f16, f32, f64, i32, i64, u8, u32, u64

PYTHON_CASES = []
_IMPORTS = "import cmath, math\nimport numba, numpy as np\nfrom numba import cuda, float32, int32\n"


def case(source):
    def add(prepare):
        PYTHON_CASES.append(Case(prepare.__name__, "numba", _IMPORTS + textwrap.dedent(source), prepare))
        return prepare

    return add


@case("""
    @cuda.jit
    def k(x, out, scale=2):
        for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
            out[i] = scale * x[i] + x[i - 1]
""")
def grid_stride_loop_with_a_default_and_a_negative_index(rng, warp):
    x = rng.integers(0, 99, 1000).astype(f32)
    return Run((3, 64), dict(x=x, out=np.zeros_like(x)), dict(out=2 * x + np.roll(x, 1)))


@case("""
    @cuda.jit
    def k(a, out):
        x, y, z = cuda.grid(3)
        depth, rows, columns = a.shape
        if z < depth and y < rows and x < columns:
            out[x, y, z] = a[z, y, x] + a[z][y][x] + a[:, y, x][z] + a.size + a.ndim
""")
def three_dimensions_and_views_of_a_strided_array(rng, warp):
    a = np.asfortranarray(rng.integers(0, 99, (5, 12, 7)))[:, ::2]
    return Run(((2, 2, 3), (4, 4, 2)), dict(a=a, out=np.zeros((7, 6, 5), i64)), dict(out=3 * a.T + 213))


MATMUL = """
    TILE = 16

    @cuda.jit
    def k(a, b, out):
        left, right = cuda.shared.array((TILE, TILE), float32), cuda.shared.array(shape=(TILE, TILE), dtype=np.float32)
        x, y = cuda.grid(2)
        tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
        total = float32(0)
        for start in range(0, a.shape[1], TILE):
            left[ty, tx] = a[y, start + tx] if y < a.shape[0] and start + tx < a.shape[1] else 0
            right[ty, tx] = b[start + ty, x] if start + ty < b.shape[0] and x < b.shape[1] else 0
            cuda.syncthreads()
            for j in range(TILE):
                total += left[ty, j] * right[j, tx]
            cuda.syncthreads()
        if y < out.shape[0] and x < out.shape[1]:
            out[y, x] = total
"""


@case(MATMUL)
def tiled_matmul_with_two_shared_arrays_on_one_line(rng, warp):
    a, b = rng.random((37, 50), f32), rng.random((50, 21), f32)
    return Run(((2, 3), (16, 16)), dict(a=a, b=b, out=np.zeros((37, 21), f32)), dict(out=a @ b), rtol=1e-5)


@case("""
    @cuda.jit
    def k(x, out, votes):
        memory = cuda.shared.array(0, int32)
        t, half = cuda.threadIdx.x, memory.size // 2
        sums, spare = memory[:half], memory[half:]
        sums[t], spare[t] = x[cuda.grid(1)], -1
        step = cuda.blockDim.x // 2
        while step:
            cuda.syncthreads()
            if t < step:
                sums[t] += sums[t + step]
            step //= 2
        seen = cuda.syncthreads_count(t & 3), cuda.syncthreads_and(t - 63), cuda.syncthreads_or(int(t == 9))
        if t == 0:
            out[cuda.blockIdx.x] = sums[0] + spare[5]
            for i, value in enumerate(seen):
                votes[i] = value
""")
def reduction_in_dynamic_shared_memory_with_voting_barriers(rng, warp):
    x = rng.integers(0, 99, 256, i32)
    expect = dict(out=x.reshape(4, 64).sum(1) - 1, votes=[48, 0, 1])
    return Run((4, 64, 0, 512), dict(x=x, out=np.zeros(4, i32), votes=np.zeros(3, i32)), expect)


@case("""
    WEIGHTS = np.array([[1, 2, 3], [4, 5, 6]], np.int32)
    SHAPE = (2, 3)

    @cuda.jit(device=True)
    def sort(values):
        for i in range(1, len(values)):
            while i > 0 and values[i - 1] > values[i]:
                values[i - 1], values[i] = values[i], values[i - 1]
                i -= 1
        return values[0], values[-1]

    @numba.njit
    def factorial(n):
        return 1 if n < 2 else n * factorial(n - 1)

    @cuda.jit("int32(int32)", device=True)
    def whole(x):
        return x

    @cuda.jit
    def k(x, out):
        i = cuda.grid(1)
        own = cuda.local.array(SHAPE, int32)
        weights = cuda.const.array_like(WEIGHTS)
        for row in range(2):
            for column, weight in enumerate(weights[row]):
                own[row, column] = weight * x[i, row, column]
        low, high = sort(own[1])
        out[i] = high - low + own[1, 1] + own[0, 0] + factorial(i % 5) + whole(2.75)
""")
def local_and_constant_arrays_through_device_functions(rng, warp):
    x = rng.integers(-50, 50, (40, 2, 3), i32)
    rows = np.sort(x[:, 1] * [4, 5, 6])
    wanted = rows[:, 2] - rows[:, 0] + rows[:, 1] + x[:, 0, 0] + np.resize([1, 1, 2, 6, 24], 40) + 2
    return Run((1, 40), dict(x=x, out=np.zeros(40, i64)), dict(out=wanted))


@case("""
    @cuda.jit
    def k(x, counts, reals, words, wrapped):
        i = cuda.grid(1)
        own = cuda.shared.array(4, int32)
        if cuda.threadIdx.x < 4:
            own[cuda.threadIdx.x] = 0
        cuda.syncthreads()
        cuda.atomic.add(own, x[i] % 4, 1)
        cuda.atomic.sub(counts, (1, x[i] % 4), 2)
        cuda.atomic.add(reals, 0, x[i] / 4)
        cuda.atomic.max(reals, 1, x[i])
        cuda.atomic.min(reals, 2, x[i])
        cuda.atomic.nanmax(reals, 3, x[i])
        cuda.atomic.max(words, 0, x[i])
        cuda.atomic.or_(words, 1, x[i] & 0x55)
        cuda.atomic.and_(words, 2, x[i] | 0x0F)
        cuda.atomic.xor(words, 3, x[i])
        cuda.atomic.inc(wrapped, 0, 9)
        cuda.atomic.dec(wrapped, 1, 9)
        cuda.syncthreads()
        if cuda.threadIdx.x < 4:
            cuda.atomic.add(counts, (0, cuda.threadIdx.x), own[cuda.threadIdx.x])
""")
def atomics(rng, warp):
    x = rng.integers(-99, 99, 256, i32)
    counts, reals = np.bincount(x % 4), np.array([0, -np.inf, np.inf, np.nan], f32)
    args = dict(x=x, counts=np.zeros((2, 4), i64), reals=reals, words=i32([-999, 0, -1, 0]), wrapped=np.zeros(2, u32))
    words = [x.max(), np.bitwise_or.reduce(x & 0x55), np.bitwise_and.reduce(x | 15), np.bitwise_xor.reduce(x)]
    reals = [x.sum() / 4, x.max(), x.min(), x.max()]
    return Run((4, 64), args, dict(counts=[counts, -2 * counts], reals=reals, words=words, wrapped=[6, 4]))


@case("""
    @cuda.jit
    def k(lock, total):
        while cuda.atomic.compare_and_swap(lock, 0, 1) != 0:
            pass
        cuda.threadfence()
        total[0] += cuda.grid(1)
        cuda.threadfence()
        cuda.atomic.exch(lock, 0, 0)
        cuda.atomic.cas(total, 1, 0, 7)
""")
def a_lock(rng, warp):
    return Run((3, 32), dict(lock=np.zeros(1, i32), total=np.zeros(2, i64)), dict(total=[96 * 95 // 2, 7]))


@case("""
    @cuda.jit
    def k(x, out):
        i, lane = cuda.grid(1), cuda.laneid
        total, offset = x[i], cuda.warpsize // 2
        while offset:
            total += cuda.shfl_down_sync(0xFFFFFFFF, total, offset)
            offset //= 2
        cuda.syncwarp()
        out[0, i] = cuda.shfl_sync(-1, total, 0)
        out[1, i] = cuda.shfl_up_sync(0xFFFFFFFF, i, 3)
        out[2, i] = cuda.shfl_xor_sync(0xFFFFFFFF, float32(lane), 1)
        out[3, i] = cuda.popc(cuda.ballot_sync(0xFFFFFFFF, lane % 2 == 0) & cuda.lanemask_lt())
        out[4, i] = cuda.any_sync(-1, i == 70) + 2 * cuda.all_sync(-1, i < 70) + 4 * cuda.eq_sync(-1, i < 70)
        out[5, i] = cuda.popc(cuda.match_any_sync(-1, lane // 4))
""")
def warp_operations(rng, warp):
    x, i = rng.integers(0, 99, 128).astype(f64), np.arange(128)
    lane, first = i % warp, i - i % warp
    votes = np.where(first + warp <= 70, 6, np.where(first > 70, 4, 1))
    rows = [x.reshape(-1, warp).sum(1).repeat(warp), np.where(lane < 3, i, i - 3), lane ^ 1, (lane + 1) // 2, votes]
    return Run((1, 128), dict(x=x, out=np.zeros((6, 128))), dict(out=[*rows, np.full(128, 4)]))


_UNARY = "acos asin atan asinh atanh cos cosh sin sinh tan tanh erf erfc exp expm1 gamma lgamma log log10 log1p log2 sqrt degrees fabs"
_FORMULAS = [
    *(f"math.{name}(x)" for name in _UNARY.split()),
    *(f"math.{name}(x * 9 - 4)" for name in ("floor", "ceil", "trunc")),
    *(f"math.{name}(x, y)" for name in ("atan2", "hypot", "fmod", "copysign", "pow", "remainder")),
    *("math.frexp(y)[0]", "math.frexp(y)[1]", "math.modf(y)[0]", "math.ldexp(x, 3)", "math.isnan(x) + math.pi"),
    *("min(x, y)", "max(x, y, 0.5)", "abs(y)", "round(y)", "int(y)", "x ** 3", "x ** y", "y // x", "y % x"),
]


def _maths(dtype, rtol):
    def prepare(rng, warp):
        xs, ys = rng.uniform(0.1, 0.9, 32).astype(dtype), rng.uniform(-3, 3, 32).astype(dtype)
        pairs = [dict(math=math, x=x, y=y) for x, y in zip(xs.tolist(), ys.tolist(), strict=True)]
        wanted = np.array([[eval(text, pair) for pair in pairs] for text in _FORMULAS])
        return Run((1, 32), dict(xs=xs, ys=ys, out=np.zeros(wanted.shape)), dict(out=wanted), rtol, rtol)

    prepare.__name__ = f"maths_in_{dtype.__name__}"
    rows = "".join(f"    out[{row}, i] = {text}\n" for row, text in enumerate(_FORMULAS))
    case(f"@cuda.jit\ndef k(xs, ys, out):\n    i = cuda.grid(1)\n    x, y = xs[i], ys[i]\n{rows}")(prepare)


_maths(f32, 1e-5)
_maths(f64, 1e-12)


@case("""
    @cuda.jit
    def k(x, out):
        i = cuda.grid(1)
        word = np.uint64(x[i])
        out[0, i] = word * np.uint64(6364136223846793005) + np.uint64(1)
        out[1, i] = cuda.popc(x[i]) + 100 * cuda.clz(x[i]) + 10000 * cuda.ffs(x[i])
        out[2, i] = cuda.brev(x[i])
        out[3, i] = (i - 7) // 3 + (i - 7) % 3 + 10
""")
def integers(rng, warp):
    x, i = rng.integers(1, 2**32, 16, u32), np.arange(16)
    counts = [v.bit_count() + 100 * (32 - v.bit_length()) + 10000 * (v & -v).bit_length() for v in x.tolist()]
    rows = [counts, [int(f"{v:032b}"[::-1], 2) for v in x.tolist()], (i - 7) // 3 + (i - 7) % 3 + 10]
    wanted = np.vstack([x.astype(u64) * u64(6364136223846793005) + u64(1), np.array(rows, u64)])
    return Run((1, 16), dict(x=x, out=np.zeros((4, 16), u64)), dict(out=wanted))


@case("""
    @cuda.jit(device=True)
    def escape(c, most):
        z = 0j
        for step in range(most):
            z = z**2 + c
            if abs(z) > 2:
                return step
        return most

    @cuda.jit
    def k(corner, steps, image, roots):
        x, y = cuda.grid(2)
        c = corner + complex(x * steps[0], y * steps[1])
        image[y, x] = escape(c, 8)
        roots[y, x] = cmath.sqrt(c) + c**3
""")
def complex_numbers_and_a_tuple(rng, warp):
    c = -2.01 - 1.01j + np.arange(16) * 0.1875 + 0.25j * np.arange(8)[:, None]
    z, image = np.zeros_like(c), np.full(c.shape, 8)
    for step in range(8):
        z = z * z + c
        image[(abs(z) > 2) & (image == 8)] = step
    args = dict(corner=-2.01 - 1.01j, steps=(0.1875, 0.25), image=np.zeros(c.shape, u8), roots=np.zeros(c.shape, "c8"))
    return Run((1, (16, 8)), args, dict(image=image, roots=np.sqrt(c) + c**3), rtol=1e-6)


@case("""
    @cuda.jit
    def k(bodies, moving, step):
        body = bodies[cuda.grid(1)]
        moving[cuda.grid(1)] = body.mass > step.least
        for axis in range(3):
            body["place"][axis] += step.time * body.mass
""")
def records_truth_values_and_a_named_tuple(rng, warp):
    bodies = np.zeros(8, np.dtype([("mass", i32), ("place", f64, 3)], align=True))
    bodies["mass"], bodies["place"] = np.arange(8), rng.integers(0, 9, (8, 3))
    after = bodies.copy()
    after["place"] += np.arange(8)[:, None] / 2
    step = collections.namedtuple("Step", "time least")(0.5, 3)
    return Run(
        (1, 8), dict(bodies=bodies, moving=np.zeros(8, bool), step=step), dict(bodies=after, moving=np.arange(8) > 3)
    )


@case("""
    @cuda.jit
    def k(x, out):
        i = cuda.grid(1)
        out[i] = (x[i] + x[0]) - x[0]
""")
def float16_stays_float16(rng, warp):
    x = f16([1000, *rng.random(7)])
    return Run((1, 8), dict(x=x, out=np.zeros(8, f32)), dict(out=(x + x[0]) - x[0]))


@case("""
    @cuda.jit
    def k(x):
        if cuda.grid(1) == 1:
            print("100% of", cuda.threadIdx.x, "is", x[1], -3, cuda.threadIdx, cuda.blockDim)
""")
def printing(rng, warp):
    return Run((1, 4), dict(x=f32([0, 1.5])), {}, stdout="100% of 1 is 1.500000 -3 (1, 0, 0) (4, 1, 1)\n")
