"""Random kernels whose results are defined, to port and run beside their originals."""

import random

_PRELUDE = """
#define MIX(a, b) ((a) * 31u + (b))
#define PICK(p, at) p[(at) % 128u]
struct Pair {
    unsigned low, high = 3;
    __device__ Pair(unsigned low) : low(low) {}
    __device__ Pair operator+(const Pair& other) const { return Pair(low + other.high * other.low); }
    __device__ unsigned& operator[](unsigned at) { return at % 2 ? low : high; }
};
template <int N, class T> __device__ T rotated(T x) { return x << N | x >> (32 - N); }
__device__ void bump(unsigned& x, const unsigned& by = 7) { x += by; x ^= by; }
__device__ unsigned first(const unsigned* p, unsigned at) { return PICK(p, at); }
"""


class CudaFlow:
    """Control flow that leaves threads out, around barriers and warp operations.

    With `by_warp`, whole warps take a branch, so that shuffles are defined. Otherwise single lanes do, and vote.
    """

    def __init__(self, seed):
        self.random, self.by_warp, self.loops = random.Random(seed), seed % 2, 0

    def value(self, depth=2):
        pick, inner = self.random.choice, lambda: self.value(depth - 1)
        if depth == 0:
            return pick(["a", "b", "c", "threadIdx.x", "blockIdx.x", f"{self.random.randrange(1, 99)}u"])
        return pick([
            lambda: f"({inner()} {pick('+-*^|')} {inner()})",
            lambda: f"({inner()} {pick(['/', '%'])} ({inner()} % 9u + 1u))",
            lambda: f"MIX({inner()}, {inner()})",
            lambda: f"PICK({pick(['x', 'table'])}, {inner()})",
            lambda: f"first({pick(['x', 'table'])}, {inner()})",
            lambda: f"rotated<{pick([3, 11])}>({inner()} + 0u)",
            lambda: f"(Pair({inner()}) + Pair({inner()})).low",
            lambda: f"min({inner()}, {inner()})",
            lambda: f"static_cast<unsigned>(static_cast<short>({inner()}))",
            lambda: f"({inner()} > {inner()} ? {inner()} : {inner()})",
        ])()  # fmt: skip

    def selector(self):
        return f"(warp + blockIdx.x + {self.random.randrange(4)} + turn)" if self.by_warp else self.value(1)

    def together(self):
        pick = self.random.choice
        if self.by_warp:
            return f"__shfl{pick(['', '_up', '_down', '_xor'])}_sync(0xffffffff, {self.value(1)}, {pick([1, 2, 5])})"
        return f"__{pick(['ballot', 'any', 'all'])}_sync(__activemask(), {self.value(1)} % 5 != 0)"

    def block(self, depth, jumps, is_kernel):
        return (
            "{\n"
            + "".join(self.statement(depth, jumps, is_kernel) + "\n" for _ in range(self.random.randint(1, 3)))
            + "}"
        )

    def simple_statements(self, name, jumps, is_kernel):
        pick = self.random.choice
        return [
            lambda: f"{name} {pick(['=', '+=', '^='])} {self.value()};",
            lambda: f"{name} += {self.together()};",
            lambda: f"{{ auto kept = {self.together()}; {name} ^= PICK(x, kept); }}",
            lambda: f"{name} += {self.selector()} % 2 ? {self.together()} : 5u;",
            lambda: f"bump({name}{pick(['', ', a', ', 9u'])});",
            lambda: f"{{ Pair pair({name}); pair[b] += c; {name} = pair.low - pair.high; }}",
            lambda: f"if ({self.selector()} % 5 == 0) {pick(jumps)}",
            *[lambda: f"{name} += helper(x, table, b, c);"] * is_kernel,
        ]

    def statement(self, depth, jumps, is_kernel):
        pick = self.random.choice
        name = pick("abc")

        def inner(more=()):
            return self.block(depth - 1, [*jumps, *more], is_kernel)

        def loop():
            self.loops += 1
            count, turn = pick(["3u", f"{self.selector()} % 4"]), f"turn{self.loops}"
            body = inner(["break;", "continue;"]).replace("+ turn)", f"+ {turn})")
            return pick([
                f"for (unsigned {turn} = 0, end = {count}; {turn} < end; ++{turn}) {body}",
                f"{{ unsigned {turn} = {count}; while ({turn}-- > 0) {body} }}",
                f"{{ unsigned {turn} = 0, end = {count}; do {body} while (++{turn} < end); }}",
            ])  # fmt: skip

        simple = self.simple_statements(name, jumps, is_kernel)
        nested = [
            lambda: f"if ({self.selector()} % 3) {inner()}",
            lambda: f"if ({self.selector()} % 2) {inner()} else {inner()}",
            loop,
        ]
        return pick(nested if depth and self.random.random() < 0.55 else simple)()

    def source(self):
        start = "unsigned warp = threadIdx.x / 32, turn = 0;"
        helper = self.block(2, ["return a ^ c;"], is_kernel=False)
        exchange = "slots[threadIdx.x] = a;\n__syncthreads();\nb += slots[(threadIdx.x + 37) % 128];\n__syncthreads();"
        body = [self.statement(3, ["{ *mine = a + b; return; }"], is_kernel=True) for _ in range(4)]
        return f"""{_PRELUDE}
__device__ unsigned helper(const unsigned* x, const unsigned* table, unsigned a, unsigned b) {{
unsigned c = 1; {start}
{helper}
return a + b + c;
}}
__global__ void k(const unsigned* x, unsigned* out) {{
__shared__ unsigned table[128], slots[128];
unsigned* mine = out + blockIdx.x * blockDim.x + threadIdx.x;
unsigned a = x[threadIdx.x], b = blockIdx.x, c = 2; {start}
slots[threadIdx.x] = table[threadIdx.x] = a * 3;
__syncthreads();
{body[0]}
{body[1]}
{exchange}
{body[2]}
{body[3]}
*mine = a ^ b * 3 ^ c * 5;
}}"""


class OpenClVectors:
    """Vector expressions, with swizzles on both sides of an assignment."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def value(self, count, depth=2):
        pick, type = self.random.choice, f"uint{count}" if count > 1 else "uint"

        def inner(size=count):
            return self.value(size, depth - 1)

        if depth == 0:
            return f"{pick('ab')}.s{''.join(self.random.choices('01234567', k=count))}"
        choices = [
            lambda: f"({inner()} {pick(['+', '-', '*', '^', '&', '<<', '>>'])} {inner(pick([1, count]))})",
            lambda: f"(~{inner()} / ({inner()} % 7u + 1u))",
            lambda: (
                f"{pick(['min', 'max', 'hadd', 'add_sat', 'sub_sat', 'rotate', 'mul_hi', 'abs_diff'])}({inner()}, {inner()})"
            ),
            lambda: f"{pick(['clz', 'popcount'])}({inner()})",
            lambda: (
                f"convert_{type}(convert_{type.replace('uint', pick(['uchar', 'short']))}{pick(['', '_sat'])}({inner()}))"
            ),
            lambda: f"as_{type}({inner()} {pick(['<', '>=', '==', '&&'])} {inner()})",
            lambda: f"({inner()} > {inner()} ? {inner()} : {inner()})",
            lambda: f"({type})({inner(1)})",
            *[lambda: f"({type})({inner(count - 1)}, (uint)get_global_id(0))"] * (1 < count < 8),
        ]
        return pick(choices)()

    def source(self):
        rows = []
        for count in self.random.choices([1, 2, 3, 4, 8], k=6):
            place = (
                self.random.choice(["lo", "hi", "even", "odd"])
                if count == 4
                else "s" + "".join(self.random.sample("01234567", count))
            )
            rows.append(
                f"{self.random.choice('ab')}.{place} {self.random.choice(['=', '+=', '^='])} {self.value(count)};"
            )
        body = "\n    ".join(rows)
        return f"""__kernel void k(__global const uint* x, __global uint* out) {{
    uint8 a = vload8(get_local_id(0) % 16, x), b = (uint8)(a.hi, a.even.wzy, (uint)get_group_id(0));
    {body}
    a = a * 7u + b;
    out[get_global_id(0)] = a.s0 ^ a.s1 * 3 ^ a.s2 * 5 ^ a.s3 * 7 ^ a.s4 * 9 ^ a.s5 * 11 ^ a.s6 * 13 ^ a.s7 * 15;
}}"""


def kernel(language, seed):
    """`k[2, 128](x, out)` takes 128 unsigned numbers and gives 256."""
    return (OpenClVectors if language == "opencl" else CudaFlow)(seed).source()
