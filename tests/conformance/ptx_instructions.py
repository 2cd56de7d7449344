"""PTX's instructions on one thread's registers. Each oracle follows the manual, bit by bit or in exact fractions."""

import math
import operator
from fractions import Fraction

import ml_dtypes
import numpy as np

FAMILIES = {}
"""For each, rows of the text, the result's type, the sources' types and the oracle."""
CONSTRAINTS = {8: "h", 16: "h", 32: "r", 64: "l"}
REALS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
REALS |= {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}


def rows(family, *listed):
    """A row that is only a name gets its operands in order."""
    for text, types, oracle in listed:
        result, *sources = types.split()
        if "%" not in text:
            text += " " + ", ".join(f"%{n}" for n in range(len(sources) + 1)) + ";"
        FAMILIES.setdefault(family, []).append((text, result, sources, oracle))


def size(type):
    """`n32` is a small count, and `x2` a pair."""
    return 2 * size(type[:-2]) if type.endswith("x2") else 8 if type[0] == "e" else int(type.lstrip("usbfn"))


def decoded(bits, type):
    if type.endswith("x2"):
        return [decoded(bits >> shift, type[:-2]) for shift in (0, size(type) // 2)]
    bits &= (1 << size(type)) - 1
    if type in REALS:
        return float(np.array(bits, f"u{size(type) // 8}").view(REALS[type]))
    return bits - (bits >> size(type) - 1 << size(type)) * (type[0] == "s")


def encoded(value, type):
    if type.endswith("x2"):
        return sum(encoded(item, type[:-2]) << n * size(type) // 2 for n, item in enumerate(value))
    if type in REALS:
        with np.errstate(all="ignore"):
            return int(np.array(value, np.float64).astype(REALS[type]).view(f"u{size(type) // 8}"))
    return int(value) & (1 << size(type)) - 1


def rounded(exact, type, mode="rn"):
    """The float of that type which a number rounds to."""
    if isinstance(exact, float) and not (math.isfinite(exact) and exact):
        return exact
    info, exact = ml_dtypes.finfo(REALS.get(type, np.float32)), Fraction(exact)
    exponent = max(abs(exact.numerator).bit_length() - exact.denominator.bit_length(), info.minexp - 1)
    exponent = max(exponent - (abs(exact) < Fraction(2) ** exponent), info.minexp)
    unit = Fraction(2) ** (exponent - (10 if type == "tf32" else info.nmant))
    whole = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}
    whole["rna"] = lambda x: math.trunc(x + Fraction(1 if x > 0 else -1, 2))
    result, sign = whole[mode](exact / unit) * unit, -1 if exact < 0 else 1
    if abs(result) > Fraction(float(info.max)):
        return sign * (math.inf if mode in ("rn", "rna", "rp" if exact > 0 else "rm") else float(info.max))
    return math.copysign(float(result), sign)


def exactly(function, type, mode="rn"):
    """IEEE's zeros, infinities and NaNs are left to the processor."""

    def oracle(*values):
        with np.errstate(all="ignore"):
            near = float(function(*map(np.float64, values)))
        if not all(map(math.isfinite, values)) or (not math.isfinite(near) and 0 in values):
            return near
        exact = function(*map(Fraction, values))
        return rounded(exact, type, mode) if exact else near

    return oracle


def both(oracle):
    return lambda *pairs: [oracle(*items) for items in zip(*pairs, strict=True)]


def clamp(value, low, high):
    return max(low, min(high, value))


def flush(x, smallest=2.0**-126):
    return math.copysign(0, x) if abs(x) < smallest else x


def bit(value, index):
    return value >> index & 1


def of_bits(count, each):
    return sum(each(i) << i for i in range(count))


def field(a, start, length, bits, signed):
    start, length = start & 255, length & 255
    sign = bit(a, min(start + length - 1, bits - 1)) if signed and length else 0
    return of_bits(bits, lambda i: bit(a, start + i) if i < length and start + i < bits else sign)


def inserted(a, b, start, length, bits):
    start, length = start & 255, length & 255
    return of_bits(bits, lambda i: bit(a, i - start) if start <= i < start + length else bit(b, i))


def permuted(a, b, selectors):
    picked = [(b << 32 | a) >> 8 * (selector & 7) & 255 for selector in selectors]
    return sum(
        (255 * bit(x, 7) if s & 8 else x) << 8 * n for n, (x, s) in enumerate(zip(picked, selectors, strict=True))
    )


def part(word, type, index):
    return decoded(word >> size(type) * index, type)


def truncated(a, b):
    return int(Fraction(a, b))


def to_integer(x, whole, type, of_nan=0):
    low = -(1 << size(type) - 1) * (type[0] == "s")
    return of_nan if math.isnan(x) else clamp(x if math.isinf(x) else whole(x), low, low + (1 << size(type)) - 1)


def extreme(choose, a, b):
    return b if math.isnan(a) else a if math.isnan(b) else choose(a, b, key=lambda x: (x, math.copysign(1, x)))


def to_byte(x, type):
    most = float(ml_dtypes.finfo(REALS[type]).max)
    return x if math.isnan(x) else rounded(clamp(x, -most, most), type)


def fused(a, b, c):
    return a * b + c


S32 = -(2**31), 2**31 - 1
# fmt: off
for t in ("u16", "s32", "u32", "s64", "u64"):
    n, wide = size(t), f"{t[0]}{2 * size(t)}"
    rows("integers",
         (f"add.{t}", f"{t} {t} {t}", operator.add), (f"sub.{t}", f"{t} {t} {t}", operator.sub),
         (f"mul.lo.{t}", f"{t} {t} {t}", operator.mul), (f"mul.hi.{t}", f"{t} {t} {t}", lambda a, b, n=n: a * b >> n),
         (f"mad.hi.{t}", f"{t} {t} {t} {t}", lambda a, b, c, n=n: (a * b >> n) + c),
         (f"min.{t}", f"{t} {t} {t}", min), (f"max.{t}", f"{t} {t} {t}", max),
         (f"sad.{t}", f"{t} {t} {t} {t}", lambda a, b, c: c + abs(a - b)),
         (f"div.{t} %0, %1, 7;", f"{t} {t}", lambda a: truncated(a, 7)), (f"rem.{t} %0, %1, 7;", f"{t} {t}", lambda a: a - 7 * truncated(a, 7)),
         *[(f"mad.wide.{t}", f"{wide} {t} {t} {wide}", fused)] * (n < 64))
    rows("bits", (f"shr.{t}", f"{t} {t} n32", operator.rshift), (f"shl.b{n}", f"{t} {t} n32", operator.lshift))
    if n > 16:
        rows("bits",
             (f"bfe.{t}", f"{t} {t} n32 n32", lambda a, b, c, t=t: field(a, b, c, size(t), t[0] == "s")),
             (f"bfe.{t} %0, %1, 29, 5;", f"{t} {t}", lambda a, t=t: field(a, 29, 5, size(t), t[0] == "s")),
             (f"bfind.{t}", f"u32 {t}", lambda a: (~a if a < 0 else a).bit_length() - 1))
rows("integers",
     ("add.sat.s32", "s32 s32 s32", lambda a, b: clamp(a + b, *S32)), ("abs.s32", "s32 s32", abs), ("neg.s64", "s64 s64", operator.neg),
     ("mad.hi.sat.s32", "s32 s32 s32 s32", lambda a, b, c: clamp((a * b >> 32) + c, *S32)),
     ("mul24.lo.u32", "u32 u32 u32", lambda a, b: (a & 0xFFFFFF) * (b & 0xFFFFFF)),
     ("mad24.hi.s32", "s32 s32 s32 s32", lambda a, b, c: (decoded(a, "s24") * decoded(b, "s24") >> 16) + c),
     ("dp4a.s32.u32", "s32 u32 u32 s32", lambda a, b, c: c + sum(part(a, "s8", i) * part(b, "u8", i) for i in range(4))),
     ("dp2a.hi.u32.s32", "s32 u32 u32 s32", lambda a, b, c: c + sum(part(a, "u16", i) * part(b, "s8", 2 + i) for i in range(2))),
     ("vshr.u32.u32.u32.clamp.add", "u32 u32 n32 u32", lambda a, b, c: (a >> min(b, 32)) + c),
     ("vabsdiff.s32.s32.u32.sat %0.b1, %1.h1, %2.b2, %3;", "u32 u32 u32 u32", lambda a, b, c: inserted(min(abs(part(a, "s16", 1) - part(b, "u8", 2)), 127), c, 8, 8, 32)),
     ("vadd.s32.s32.s32.sat.min", "s32 s32 s32 s32", lambda a, b, c: min(clamp(a + b, *S32), c)))
rows("packed",
     ("vabsdiff4.u32.u32.u32.add", "u32 u32 u32 u32", lambda a, b, c: c + sum(abs(part(a, "u8", i) - part(b, "u8", i)) for i in range(4))),
     ("vsub4.u32.s32.u32.sat", "u32 u32 u32 u32", lambda a, b, c: sum(max(part(a, "s8", i) - part(b, "u8", i), 0) << 8 * i for i in range(4))),
     ("vavrg2.s32.s32.s32", "s16x2 s16x2 s16x2 s16x2", both(lambda a, b, c: math.trunc((a + b) / 2 + math.copysign(0.5, a + b)))),
     ("add.u16x2", "u16x2 u16x2 u16x2", both(operator.add)), ("min.relu.s16x2", "s16x2 s16x2 s16x2", both(lambda a, b: max(min(a, b), 0))))
rows("carries",
     ("{ .reg .u32 a<2>, b<2>; mov.b64 {a0, a1}, %1; mov.b64 {b0, b1}, %2; add.cc.u32 a0, a0, b0; addc.u32 a1, a1, b1; mov.b64 %0, {a0, a1}; }", "u64 u64 u64", operator.add),
     ("{ .reg .u64 t; sub.cc.u64 t, %1, %2; subc.cc.u64 t, %2, %3; subc.u64 %0, 0, 0; }", "u64 u64 u64 u64", lambda a, b, c: -(b - c - (a < b) < 0)),
     ("{ .reg .u32 t; mad.lo.cc.u32 t, %1, %2, %3; madc.hi.cc.u32 t, %1, %2, %3; addc.u32 %0, t, 0; }", "u32 u32 u32 u32",
      lambda a, b, c: sum(divmod(a * b + c + (c << 32) >> 32, 2**32))))
rows("bits",
     ("popc.b64", "u32 u64", int.bit_count), ("clz.b32", "u32 u32", lambda a: 32 - a.bit_length()),
     ("brev.b32", "u32 u32", lambda a: of_bits(32, lambda i: bit(a, 31 - i))), ("not.b16", "u16 u16", operator.invert),
     ("cnot.b32", "u32 u32", operator.not_), ("xor.b64", "u64 u64 u64", operator.xor),
     ("bfind.shiftamt.u32", "u32 u32", lambda a: 32 - a.bit_length() if a else -1),
     ("bfi.b32", "u32 u32 u32 n32 n32", lambda *v: inserted(*v, 32)), ("bfi.b64", "u64 u64 u64 n32 n32", lambda *v: inserted(*v, 64)),
     ("szext.clamp.s32", "s32 s32 n32", lambda a, b: field(a, 0, min(b, 32), 32, True)), ("szext.wrap.u32", "u32 u32 n32", lambda a, b: a % 2 ** (b & 31)),
     ("bmsk.clamp.b32", "u32 n32 n32", lambda a, b: of_bits(32, lambda i: a <= i < a + b)),
     ("shf.l.wrap.b32", "u32 u32 u32 n32", lambda a, b, c: (b << 32 | a) << (c & 31) >> 32), ("shf.r.clamp.b32", "u32 u32 u32 n32", lambda a, b, c: (b << 32 | a) >> min(c, 32)),
     ("lop3.b32 %0, %1, %2, %3, (0xf0 & 0xcc) | 0xaa;", "u32 u32 u32 u32", lambda a, b, c: a & b | c), ("lop3.b32 %0, %1, %2, %3, 0x1a;", "u32 u32 u32 u32", lambda a, b, c: (a & b | c) ^ a),
     ("prmt.b32", "u32 u32 u32 u32", lambda a, b, c: permuted(a, b, [c >> 4 * i & 15 for i in range(4)])),
     ("prmt.b32 %0, %1, %2, 0x5140;", "u32 u32 u32", lambda a, b: permuted(a, b, [0, 4, 1, 5])),
     ("prmt.b32.f4e", "u32 u32 u32 u32", lambda a, b, c: permuted(a, b, [c % 4 + i for i in range(4)])),
     ("prmt.b32.b4e", "u32 u32 u32 u32", lambda a, b, c: permuted(a, b, [(c % 4 - i) % 8 for i in range(4)])),
     ("prmt.b32.ecl", "u32 u32 u32 u32", lambda a, b, c: permuted(a, b, [max(c % 4, i) for i in range(4)])),
     ("prmt.b32.ecr", "u32 u32 u32 u32", lambda a, b, c: permuted(a, b, [min(c % 4, i) for i in range(4)])),
     ("prmt.b32.rc16", "u32 u32 u32 u32", lambda a, b, c: permuted(a, b, [c % 2 * 2 + i % 2 for i in range(4)])),
     ("{ .reg .b16 low, high; mov.b32 {low, high}, %1; mov.b32 %0, {high, low}; }", "u32 u32", lambda a: a >> 16 | a << 16),
     ("mov.b32", "u32 f32", lambda a: encoded(a, "f32")), ("mov.f32 %0, 0f3FC00000;", "f32", lambda: 1.5))
for t in ("f32", "f64"):
    for mode in ("rn", "rz", "rp"):
        rows("floats", *((f"{name}.{mode}.{t}", f"{t} {t} {t}", exactly(function, t, mode)) for name, function in (("add", operator.add), ("mul", operator.mul), ("div", operator.truediv))))
    rows("floats",
         (f"fma.rn.{t}", f"{t} {t} {t} {t}", exactly(fused, t)), (f"rcp.rn.{t}", f"{t} {t}", exactly(lambda a: 1 / a, t)), (f"neg.{t}", f"{t} {t}", operator.neg),
         (f"sqrt.rn.{t}", f"{t} {t}", lambda a: math.sqrt(a) if a >= 0 else math.nan), (f"copysign.{t} %0, -1.0, %1;", f"{t} {t}", lambda a: -abs(a)),
         (f"min.{t}", f"{t} {t} {t}", lambda a, b: extreme(min, a, b)), (f"max.{t}", f"{t} {t} {t}", lambda a, b: extreme(max, a, b)))
rows("floats",
     ("fma.rm.f32 %0, %1, %2, 0f3F800000;", "f32 f32 f32", lambda a, b: exactly(fused, "f32", "rm")(a, b, 1.0) or -0.0),
     ("mul.ftz.f32", "f32 f32 f32", lambda a, b: flush(exactly(operator.mul, "f32")(flush(a), flush(b)))),
     ("sub.sat.f32", "f32 f32 f32", lambda a, b: 0.0 if math.isnan(a - b) else max(0.0, min(a - b, 1))),
     ("max.NaN.f32", "f32 f32 f32", lambda a, b: math.nan if math.isnan(a) or math.isnan(b) else extreme(max, a, b)),
     ("ex2.approx.ftz.f32", "f32 f32", lambda a: flush(float(np.exp2(np.float32(a))))), ("tanh.approx.f32", "f32 f32", math.tanh),
     ("lg2.approx.f32", "f32 f32", np.log2), ("rsqrt.approx.f32", "f32 f32", lambda a: 1 / np.sqrt(a)), ("sin.approx.f32", "f32 f32", np.sin))
for t in ("f16", "bf16"):
    rows("halves",
         (f"add.{t}", f"{t} {t} {t}", exactly(operator.add, t)), (f"mul.rn.{t}x2", f"{t}x2 {t}x2 {t}x2", both(exactly(operator.mul, t))),
         (f"fma.rn.{t}x2", f"{t}x2 {t}x2 {t}x2 {t}x2", both(exactly(fused, t))), (f"abs.{t}x2", f"{t}x2 {t}x2", both(abs)),
         (f"max.{t}", f"{t} {t} {t}", lambda a, b: extreme(max, a, b)),
         (f"set.lt.{t}x2.{t}x2", f"{t}x2 {t}x2 {t}x2", both(operator.lt)),
         (f"cvt.rn.{t}x2.f32", f"{t}x2 f32 f32", lambda a, b, t=t: [rounded(b, t), rounded(a, t)]), (f"cvt.f32.{t}", f"f32 {t}", float),
         (f"cvt.rz.{t}.f32", f"{t} f32", lambda a, t=t: rounded(a, t, "rz")), (f"cvt.rn.{t}.s32", f"{t} s32", lambda a, t=t: rounded(a, t)))
rows("halves",
     ("sub.ftz.f16", "f16 f16 f16", lambda a, b: flush(exactly(operator.sub, "f16")(flush(a, 2**-14), flush(b, 2**-14)), 2**-14)),
     ("cvt.rn.relu.satfinite.f16.f32", "f16 f32", lambda a: a if math.isnan(a) or a == 0 else rounded(clamp(a, 0.0, 65504), "f16")),
     ("tanh.approx.f16x2", "f16x2 f16x2", both(math.tanh)), ("cvt.rp.f16.f64", "f16 f64", lambda a: rounded(a, "f16", "rp")))
for t in ("e4m3", "e5m2"):
    rows("bytes",
         (f"cvt.rn.satfinite.{t}x2.f32", f"{t}x2 f32 f32", lambda a, b, t=t: [to_byte(b, t), to_byte(a, t)]),
         (f"cvt.rn.satfinite.{t}x2.f16x2", f"{t}x2 f16x2", both(lambda a, t=t: to_byte(a, t))), (f"cvt.rn.f16x2.{t}x2", f"f16x2 {t}x2", list))
rows("conversions",
     ("cvt.s64.s16", "s64 s16", int), ("cvt.u32.u64", "u32 u64", int), ("cvt.s32.s8", "s32 s16", lambda a: decoded(a, "s8")),
     ("cvt.sat.u8.s32", "u16 s32", lambda a: clamp(a, 0, 255)), ("cvt.sat.s32.u64", "s32 u64", lambda a: min(a, 2**31 - 1)),
     ("cvt.rni.s32.f32", "s32 f32", lambda a: to_integer(a, round, "s32")), ("cvt.rpi.u16.f32", "u16 f32", lambda a: to_integer(a, math.ceil, "u16")),
     ("cvt.rzi.sat.s8.f32", "s32 f32", lambda a: to_integer(a, math.trunc, "s8")), ("cvt.rmi.s64.f32", "s64 f32", lambda a: to_integer(a, math.floor, "s64", 1 << 63)),
     ("cvt.rzi.u32.f64", "u32 f64", lambda a: to_integer(a, math.trunc, "u32", 1 << 31)), ("cvt.rmi.f32.f32", "f32 f32", np.floor),
     ("cvt.rn.f32.u64", "f32 u64", lambda a: rounded(a, "f32")), ("cvt.rm.f32.s32", "f32 s32", lambda a: rounded(a, "f32", "rm")),
     ("cvt.rp.f64.s64", "f64 s64", lambda a: rounded(a, "f64", "rp")), ("cvt.rz.f32.f64", "f32 f64", lambda a: rounded(a, "f32", "rz")), ("cvt.f64.f32", "f64 f32", float),
     ("{ .reg .b32 t; cvt.rna.tf32.f32 t, %1; mov.b32 %0, t; }", "f32 f32", lambda a: rounded(a, "tf32", "rna")),
     ("cvt.pack.sat.s8.s32.b32", "u32 s32 s32 u32", lambda a, b, c: c << 16 | clamp(a, -128, 127) % 256 << 8 | clamp(b, -128, 127) % 256))
rows("predicates",
     ("{ .reg .pred p; setp.lt.s32 p, %1, %2; selp.s32 %0, %1, -1, p; }", "s32 s32 s32", lambda a, b: a if a < b else -1),
     ("{\n\t.reg .pred p, q;\n\tsetp.hs.u32 p|q, %1, %2; // Both ways.\n\t@p mov.u32 %0, 1;\n\t@q mov.u32 %0, 2;\n\t@!p add.u32 %0, %0, 8;\n}", "u32 u32 u32", lambda a, b: 1 if a >= b else 10),
     ("{ .reg .pred %%p<2>; setp.ne.f32 %%p0, %1, %2; setp.gtu.xor.f32 %%p1, %1, %2, !%%p0; selp.u32 %0, 1, 0, %%p1; }", "u32 f32 f32", lambda a, b: (not a <= b) ^ (not (a < b or a > b))),
     ("set.nan.f32.f64", "f32 f64 f64", lambda a, b: math.isnan(a) or math.isnan(b)), ("set.le.u32.s64", "u32 s64 s64", lambda a, b: -(a <= b)),
     ("slct.u64.f32", "u64 u64 u64 f32", lambda a, b, c: a if c >= 0 else b),
     ("{ .reg .pred p; testp.subnormal.f32 p, %1; selp.u32 %0, 1, 0, p; }", "u32 f32", lambda a: 0 < abs(a) < 2.0**-126),
     ("{ .reg .u32 t; mov.u32 t, %1; { .reg .u32 t; mov.u32 t, 5; mov.u32 %0, t; } add.u32 %0, %0, t; }", "u32 u32", lambda a: a + 5))
rows("branches",
     ("{ .reg .pred p; .reg .u32 n; mov.u32 n, %1; mov.u32 %0, 0; AGAIN: setp.eq.u32 p, n, 0; @p bra DONE; add.u32 %0, %0, n; sub.u32 n, n, 1; bra.uni AGAIN; DONE: }", "u32 n32", lambda a: a * (a + 1) // 2))
# fmt: on

_SPECIAL = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    1.5,
    2.5,
    -2.5,
    math.inf,
    -math.inf,
    math.nan,
    1e-40,
    -3e-39,
    3e-5,
    1e-7,
    65519.0,
]
_SPECIAL += [2.0**31, -(2.0**31), 2.0**63, 1e30, -3e38, 448.0, 465.0, 1 + 2**-11]


def samples(rng, type, count):
    """As bits: the edges, and random ones."""
    if type.endswith("x2"):
        low, high = (samples(rng, type[:-2], count) for _ in "lh")
        return [a | b << size(type) // 2 for a, b in zip(low, high, strict=True)]
    if type in REALS:
        values = [*_SPECIAL * 2, *rng.normal(size=count) * 10.0 ** rng.integers(-3, 4, count)]
    elif type[0] == "n":
        values = [0, 1, 15, 16, 31, 32, 33, 63, 64, 65, 255, 259, *rng.integers(0, 40, count)]
    else:
        top = 1 << size(type) - 1
        edges = [0, 1, -1, 2, top, top - 1, top + 1, 200, -200]
        values = [*edges * 4, *(int(x) >> int(n) for x, n in zip(rng.integers(-top, top, count), rng.integers(0, 9, count) ** 2 // 4, strict=True))]  # fmt: skip
    return [encoded(values[index], type) for index in rng.permutation(count)]


def c_type(type):
    return {"f32": "float", "f64": "double"}.get(type) or {16: "unsigned short", 32: "unsigned", 64: "unsigned long long"}[size(type)]  # fmt: skip


def constraint(type):
    return {"f32": "f", "f64": "d"}.get(type) or CONSTRAINTS[size(type)]


def source(listed):
    """Row `n` reads its sources' bits from `x[n][0...3]`, and leaves its result's in `y[n]`."""
    text = "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n" * any("f16" in row[0] for row in listed)
    text += "__global__ void k(const unsigned long long* x, unsigned long long* y) {\n"
    from_bits, to_bits = {"f32": "__uint_as_float", "f64": "__longlong_as_double"}, {"f32": "__float_as_uint", "f64": "__double_as_longlong"}  # fmt: skip
    for n, (ptx, result, sources, _) in enumerate(listed):
        given = [f"{c_type(type)} a{i} = {from_bits.get(type, '')}(x[{4 * n + i} * blockDim.x + threadIdx.x]);" for i, type in enumerate(sources)]  # fmt: skip
        operands = ", ".join(f'"{constraint(type)}"(a{i})' for i, type in enumerate(sources))
        quoted = ptx.replace("\n", "\\n").replace("\t", "\\t")
        text += f'    {{ {" ".join(given)} {c_type(result)} d;\n      asm("{quoted}" : "={constraint(result)}"(d) : {operands});\n'
        text += f"      y[{n} * blockDim.x + threadIdx.x] = {to_bits.get(result, '')}(d); }}\n"
    return text + "}\n"


def agrees(got, wanted, type, is_approximate):
    """Any NaN is as good as another."""
    if type.endswith("x2"):
        return all(agrees(got >> shift, wanted >> shift, type[:-2], is_approximate) for shift in (0, size(type) // 2))
    a, b = decoded(got, type), decoded(wanted, type)
    is_near = is_approximate and math.isclose(a, b, rel_tol=2 * float(ml_dtypes.finfo(REALS[type]).eps))
    return is_near or (a != a and b != b) or (got ^ wanted) % 2 ** size(type) == 0


def arguments(listed, count=128):
    rng = np.random.default_rng(3)
    x = np.array([[samples(rng, type, count) for type in [*row[2], *["u16"] * 4][:4]] for row in listed], np.uint64)
    return [x, np.zeros((len(listed), count), np.uint64)]


def check(listed, kernel, count=128):
    (x, y), wrong = arguments(listed, count), {}
    launch = kernel[1, count](x, y)
    for (ptx, result, sources, oracle), columns, results in zip(listed, x.tolist(), y.tolist(), strict=True):
        for given, got in zip(zip(*columns, strict=True), results, strict=True):
            values = [decoded(bits, type) for bits, type in zip(given, sources, strict=False)]
            with np.errstate(all="ignore"):
                wanted = encoded(oracle(*values), result)
            if not agrees(got, wanted, result, "approx" in ptx):
                wrong[ptx] = values, decoded(got, result), decoded(wanted, result)
    assert not wrong, "\n".join(f"{ptx}: of {values} it gives {got}, not {wanted}" for ptx, (values, got, wanted) in wrong.items())  # fmt: skip
    return launch
