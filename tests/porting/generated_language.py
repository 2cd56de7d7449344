"""Random kernels over the C++ and the OpenCL C that the porter claims. Every result is defined.

A source has random types and several kernels, since one port of it costs far less than a port of each.
"""

import random

from tests.porting.generated import CudaFlow, OpenClVectors
from tests.porting.generated_types import SCALARS, Record, Types, converted, digest

KERNELS_IN_A_SOURCE = 10

_CXX = """
#define MIX(a, b) ((a) * 31u + (b))
#define PICK(p, at) p[(at) % 128u]
constexpr unsigned bias = 11;
namespace lib { constexpr unsigned step = 17; __device__ unsigned twist(unsigned v) { return v * step + 1; } }
enum Plain { first = 1, second = 6 };
enum Wide : unsigned { narrow = 2, broad = 9 };
enum class Tiny : unsigned char { low = 3, high = 200 };
__device__ unsigned scaled(unsigned v, unsigned by = bias, short plus = second) { return v * by + plus; }
__device__ unsigned kind(int) { return 1; }
__device__ unsigned kind(unsigned) { return 2; }
__device__ unsigned kind(float) { return 3; }
__device__ unsigned kind(unsigned long) { return 4; }
__device__ unsigned kind(bool) { return 5; }
__device__ void bump(unsigned& v, const unsigned& by = 7) { v += by; v ^= by; }
__device__ unsigned later(const unsigned& seen, unsigned other) { return seen * 3 + other; }
__device__ unsigned& larger(unsigned& p, unsigned& q) { return p > q ? p : q; }
template <class T> __device__ T same(T v) { return v; }
template <class T> __device__ T named(const T& v) { T kept = v; return kept; }
template <class T> struct Box { T held; unsigned tag = 4, twice = tag * 2; };
struct Meter {
    unsigned total;
    __device__ Meter(unsigned start) : total(start) {}
    __device__ operator unsigned() const { return total + 1; }
    __device__ Meter& operator+=(unsigned more) { total += more; return *this; }
    __device__ Meter operator++(int) { Meter old = *this; total++; return old; }
};
"""
_OPENCL = """
#define PICK(p, at) p[(at) % 128u]
__constant uint bias = 11;
enum Plain { first = 1, second = 6 };
typedef enum { below = -2, above = 3 } Signed;
float magnitude(float v) { return v / 2; }
uint template(uint new, uint this) { return new * 3 + this; }
void bump(uint* v, uint by) { *v += by; *v ^= by; }
"""


class _Language:
    """What C++ and OpenCL C have in common. `a`, `b` and `c` are unsigned variables, and `t` is the thread's index."""

    def value(self, depth=1):
        if depth == 0:
            return self.random.choice(["a", "b", "c", "t", f"{self.random.randrange(1, 99)}u"])
        return self.random.choice(self.compounds(self.random.choice, lambda: self.value(depth - 1)))()

    def number(self, depth=1):
        """Of any type, and small enough for any arithmetic."""
        pick = self.random.choice
        if depth == 0:
            type = pick(SCALARS)
            plain = f"({type})({pick('abct')} % 90u)"
            return pick([plain, plain, "'a'", f"({pick('abc')} < t)", "second", "-3", "2.5f", *self.constants])
        inner = self.number(depth - 1), self.number(depth - 1)
        return pick([
            f"({inner[0]} {pick('+-*')} {inner[1]})",
            f"({inner[0]} {pick(['<', '>=', '==', '&&'])} {inner[1]})",
            f"({pick('abc')} & 1 ? {inner[0]} : {inner[1]})",
            f"(!{inner[0]})",
        ])  # fmt: skip

    def mixed(self):
        """An unsigned value that shows the type of a number."""
        number = self.number(self.random.choice([0, 1]))
        return self.random.choice([
            f"(unsigned)sizeof({number})",
            f"(unsigned)({number} - 100 < 0)",
            f"(unsigned)({number} / 7 * 7 == {number})",
            f"(unsigned)({number} > -1)",
        ])  # fmt: skip

    def declared(self, name, type=None):
        """A declaration, its type and its length."""
        length = 0 if type else self.random.choice([0, 0, 2, 3])
        type, bounds = type or self.types.pick(), f"[{length}]" * bool(length)
        value = self.types.initialiser(type, length, lambda: self.value(0))
        forms = [f" = {value}"]
        if self.types.is_cxx:
            forms += [value] * value.startswith("{") + [""] * (isinstance(type, Record) and type.sets_itself)
        return f"{type} {name}{bounds}{self.random.choice(forms)};", type, length

    def objects(self, name):
        declaration, type, length = self.declared("p")
        element = f"p[{length - 1}]" if length else "p"
        uses = [f"{name} += {digest(type, 'p', length)};"] * 2
        uses += [f"{type} q = {element}; {name} ^= {digest(type, 'q')};"]
        uses += [f"{self.declared('q', type)[0]} q = {element}; {name} += {digest(type, 'q')};"]
        return f"{{ {declaration} {self.random.choice(uses + self.uses(name, type, element))} }}"

    def exchange(self):
        return f"slots[t] = a; {self.barrier} b += slots[(t + 37) % 128]; {self.barrier}"

    def source(self, numbers):
        return self.prelude + "\n".join(self.kernels[number] for number in numbers)


class _Cxx(_Language, CudaFlow):
    barrier, constants = "__syncthreads();", ["narrow", "true", "(int)Tiny::high"]

    def __init__(self, seed):
        CudaFlow.__init__(self, seed)
        self.types = Types(self.random, is_cxx=True)
        self.prelude = _CXX + self.types.text
        self.kernels = [self.kernel(number) for number in range(KERNELS_IN_A_SOURCE)]

    def compounds(self, pick, inner):
        return [
            self.mixed,
            lambda: f"MIX({inner()}, {inner()})",
            lambda: f"({inner()} & 1 ? PICK(x, {inner()}) : PICK(x, {inner()}))",
            lambda: f"kind({self.number()})",
            lambda: f"scaled({inner()}{pick(['', ', 3', ', 2.5f, true'])})",
            lambda: f"(unsigned){pick(['min', 'max'])}({inner()}, (int){inner()})",
            lambda: f"({inner()} > 9 and not ({inner()} & 2) ? lib::twist({inner()}) : Meter({inner()}) + 2u)",
        ]  # fmt: skip

    def together(self):
        """The bits of a ballot depend on the target, so they are counted."""
        text = super().together()
        return f"__popcll({text})" if "ballot" in text else text

    def uses(self, name, type, element):
        found = [
            f"{name} += {digest(type, f'same({element})')};",
            f"{name} += {digest(type, f'static_cast<{type}>({element})')};",
            f"auto q = named({element}); {name} += {digest(type, 'q')};",
            f"Box<{type}> box{{{element}, c, 1}}, other = box; box = other; {name} += {digest(type, 'box.held')};",
            f"auto f = [=] {{ return {digest(type, element)}; }}; {name} += f();" if element == "p" else
            f"for (auto{self.random.choice(['', '&'])} q : p) {name} += {digest(type, 'q')};",
        ]  # fmt: skip
        if isinstance(type, Record) and type.base:
            found += [f"{type.base}* up = &{element}; {type.base} cut = {element}; {name} += {digest(type.base, '*up')} + {digest(type.base, 'cut')};"] * 2  # fmt: skip
        if isinstance(type, Record) and type.sets_itself:
            found.append(f"Box<{type}> box; {name} += box.twice + {digest(type, 'box.held')};")
        return found

    def simple_statements(self, name, jumps, is_kernel):
        pick, value, type = self.random.choice, self.value, self.random.choice(SCALARS)
        return [
            *[lambda: self.objects(name)] * 5,
            *[lambda: f"{name} {pick(['=', '+=', '^='])} {value()};"] * 2,
            lambda: f"{name} += {self.together()};",
            lambda: f"if ({self.selector()} % 5 == 0) {pick(jumps)}",
            lambda: pick([
                f"{{ unsigned bias = {value()}; {name} += bias + ::bias + scaled(b); }}",
                f"{{ unsigned step = {value()}, second = 2; {name} += step * lib::step + scaled(second); }}",
                "{ unsigned a = c + 1; { unsigned c = a * 3; b += c; } b ^= c; }",
                f"{{ unsigned bias = 3; {self.declared('p', record := pick(self.types.records))[0]} {name} += bias + {digest(record, 'p')}; }}",
            ]),
            lambda: pick([
                f"{{ unsigned& r = {value()} & 1 ? a : b; r += {value()}; larger(a, c) ^= r; }}",
                f"{{ const {type}& r = {converted(type, name)}; {name} += 5; c += (unsigned)r; }}",
                "{ const float& r = (short)(a % 99u); a++; c += (unsigned)(r / 2 * 4); }",
                f"bump({name}{pick(['', ', a', ', 9u'])});",
                "{ unsigned kept = later(a, ++a); b += kept; }",
                f"{{ Meter m = {value()}; (m += a) += 3; Meter old = m++; {name} += m * 3 + old; }}",
            ]),
            lambda: pick([
                f"{{ auto f = [&](unsigned v) {{ {name} += v; return c; }}; unsigned kept = f({value()}); b ^= kept; }}",
                "{ auto f = [a](unsigned v = 4) mutable { return a += v; }; f(); auto g = f; f(c); b += g() + a; }",
                f"{{ constexpr {type} n = 7; auto f = [&c](int v) {{ return (unsigned)(n / 2 * 4 + (n - v < 0)) + c; }}; {name} += f(9); }}",
                f"{{ auto f = [b = {value(0)} + 1, &r = c] {{ return r += b; }}; a ^= f(); }}",
                f"{{ auto f = [=](auto v) {{ return kind(v) + a; }}; a++; b += f({self.number()}) * f(1.5f); }}",
                "{ auto f = [&] { auto g = [=] { return a + b; }; a += 3; return g(); }; c += f(); }",
            ]),
            lambda: f"for (unsigned n = 0; n < 2; n++, {name} += 32) c += {self.together()};",
            lambda: f"{{ unsigned n = 0; while (n < 2) {{ c += {self.together()}; n++, {name} += 3; }} }}",
            lambda: f"{{ struct {{ unsigned at[2]; }} s; s.at[0] = {self.selector()}; s.at[1] = 0; if (s.at[0] % 2) a += {self.together()}; }}",
        ]  # fmt: skip

    def kernel(self, number):
        self.by_warp, pick = self.random.random() < 0.5, self.random.choice
        leave = "{ *mine = a + b; return; }"
        first, second, third = (self.statement(depth, [leave], is_kernel=True) for depth in (0, 1, 0))
        read = pick(["t & 1 ? x[t + 32] : x[t + 31]", "(b++, x[t + 32])", "x[t + 32]"])
        middle = pick([
            second,
            f"if (t >= 96) {leave}\nunsigned seen = {read};\na += seen; {self.exchange()}\n{second}",
            f"for (unsigned pass = 0; pass < 2; pass++, c += 5) {{ {self.exchange()}\n{second} }}",
        ])  # fmt: skip
        return f"""__global__ void k{number}(const unsigned* x, unsigned* out) {{
__shared__ unsigned slots[128];
unsigned t = threadIdx.x, a = x[t], b = blockIdx.x, c = 2, warp = t / warpSize, turn = 0;
unsigned* mine = out + blockIdx.x * blockDim.x + t;
slots[t] = 1; __syncthreads();
{first}
{middle}
{third}
*mine = a ^ b * 3 ^ c * 5;
}}"""


class _OpenCl(_Language):
    barrier, constants = "barrier(CLK_LOCAL_MEM_FENCE);", ["plain", "signed_one", "true"]

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.types, self.vectors = Types(self.random, is_cxx=False), OpenClVectors(seed)
        self.prelude = _OPENCL + self.types.text
        self.kernels = [self.kernel(number) for number in range(KERNELS_IN_A_SOURCE)]

    def compounds(self, pick, inner):
        return [
            self.mixed,
            self.mixed,
            lambda: f"({inner()} {pick(['<<', '>>'])} {pick([inner(), '35', '(second * 7)'])})",
            lambda: f"template({inner()}, PICK(x, {inner()}))",
            lambda: f"(uint)(magnitude((int)({inner()} % 99u)) * 2) + abs((int)({inner()} % 99u) - 50)",
            lambda: f"(uint)((get_global_id(0) - {inner()} % 300u) >> 30)",
            lambda: f"(uint){pick(['min', 'max', 'rotate', 'hadd'])}(({(type := pick(['uchar', 'short', 'ulong']))}){inner()}, ({type}){inner()})",
        ]  # fmt: skip

    def uses(self, name, type, element):
        found = [f"{type}* q = &{element}; {name} += {digest(type, '(*q)')};"]
        if isinstance(type, Record):
            member, kind, length = self.random.choice(type.fields)
            value = self.types.initialiser(kind, length, lambda: self.value(0))
            found += [f"{type} q = {{.{member} = {value}}}; {name} += {digest(type, 'q')};"]
            found += [f"{element} = ({type}){self.types.initialiser(type, 0, lambda: self.value(0))}; {name} += {digest(type, element)};"]  # fmt: skip
        return found

    def statement(self, depth):
        pick, value, name = self.random.choice, self.value, self.random.choice("abc")
        if depth and self.random.random() < 0.5:
            body, other = self.statement(depth - 1), self.statement(depth - 1)
            return pick([
                f"if ({value()} % 3) {body} else {other}",
                f"for (uint n = 0; n < t % 3; n++, c += 3) {{ {body} if ({value()} % 4 == 0) {pick(['break', 'continue'])}; {other} }}",
                f"switch ({value()} % 3) {{ case 0: {body} case first: {other} break; default: c++; }}",
            ])  # fmt: skip
        return pick([
            *[lambda: self.objects(name)] * 4,
            *[lambda: f"{name} {pick(['=', '+=', '^='])} {value()};"] * 3,
            lambda: f"{{ uint bias = {value()}, first = 3; bump(&{name}, bias + first); }}",
            lambda: "{ uint a = c + bias; { uint c = a * 3; b += c; } b ^= c; }",
            lambda: pick([f"plain = {value()} % 7u;", "plain++;", "signed_one += 1;"]),
            lambda: f"{{ uint8 a = vload8(t % 16, x), b = (uint8)(c); c += {self.vectors.value(1, 1)} + {self.vectors.value(4, 1)}.z; }}",
        ])()  # fmt: skip

    def kernel(self, number):
        second = self.statement(1)
        middle = self.random.choice(
            [second, f"for (uint pass = 0; pass < 2; pass++) {{ {self.exchange()}\n{second} }}"]
        )
        return f"""__kernel void k{number}(__global const uint* x, __global uint* out) {{
__local uint slots[128];
uint t = get_local_id(0), a = x[t], b = get_group_id(0), c = 2;
enum Plain plain = second; Signed signed_one = below;
{self.statement(0)}
{middle}
if ({self.value()} % 5 == 0) {{ out[get_global_id(0)] = a + b; return; }}
{self.statement(1)}
out[get_global_id(0)] = a ^ b * 3 ^ c * 5;
}}"""


def batch(language, seed):
    """`.source(numbers)` has those of its kernels. `k0[2, 128](x, out)` takes 128 unsigned numbers and gives 256."""
    return (_OpenCl if language == "opencl" else _Cxx)(seed)
