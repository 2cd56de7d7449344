"""Seeded kernels with nested divergent control flow, barriers, warp operations and faults, but no race.

`python -m tests.support.generator FIRST LAST` holds lanes against threads for that range of seeds.
"""

import collections
import math
import os
import random
import sys
from unittest import mock

import numpy as np

import nbgpu
from nbgpu.backends.cpu.planning import Planner

BLOCKS = [(32,), (64,), (96,), (128,), (45,), (100,), (16, 4), (16, 3), (8, 8), (32, 3), (4, 8), (48, 2), (5, 7), (8, 4, 2), (3, 5, 4), (10, 10), (12, 6), (20, 3), (16, 8), (64, 2), (128,), (7, 3, 3)]  # fmt: skip
GRID, INPUTS, SLOTS = 3, 512, 63
KERNELS_IN_A_MODULE = 4
VARIABLES = ["a", "b", "c", "d"]

_OPENING = """{marker} void k{seed}({space}const unsigned* in, {space}unsigned* out, {space}unsigned* sums, int n) {{
{shared} unsigned s[128];
int x = {x}, y = {y}, t = x + {width} * (y + {height} * {z}), g = {group} * {threads} + t;
unsigned a = in[g], b = t, c = n, d = g * 3, own[6] = {{1, 2, 3, 4, 5, 6}};
"""
_CUDA = dict(marker="__global__", space="", shared="__shared__", x="threadIdx.x", y="threadIdx.y", z="threadIdx.z", width="blockDim.x", height="blockDim.y", group="blockIdx.x")  # fmt: skip
_OPENCL = dict(marker="__kernel", space="__global ", shared="__local", x="get_local_id(0)", y="get_local_id(1)", z="get_local_id(2)", width="get_local_size(0)", height="get_local_size(1)", group="get_group_id(0)")  # fmt: skip


class Kernel:
    def __init__(self, seed, language, may_fail=True):
        self.seed, self.language, self.random = seed, language, random.Random(seed)
        self.block = self.random.choice(BLOCKS)
        self.threads = math.prod(self.block)
        self.faulty = self.random.random() < 0.3 and may_fail
        self.is_flat = self.random.random() < 0.2
        """With no loop and no barrier, so that its blocks run in a strip."""
        self.warps = language != "opencl" and self.random.random() < 0.45 and not self.is_flat
        self.names = _OPENCL if language == "opencl" else _CUDA
        self.barrier = "barrier(CLK_LOCAL_MEM_FENCE);" if language == "opencl" else "__syncthreads();"
        self.counters, self.taken = 0, set()
        body = self.statements(3, True, [], 5)
        ending = f"out[g] += a + 3 * b + 5 * c + 7 * d + own[{self.random.choice(['2', 'a % 6'])}];\n}}\n"
        self.source = _OPENING.format(seed=seed, threads=self.threads, **self.names) + body + ending

    def pick(self, *choices):
        chosen = self.random.choice(choices)
        return chosen() if callable(chosen) else chosen

    def small(self, end=40):
        return self.random.randrange(end)

    def index(self, loops):
        """Mostly with a stride, since those take the most paths."""
        base = self.pick("t", "g", "x", "y", "t", "g", "(unsigned)t", "(long)g", "(size_t)x", *loops)
        return self.pick(
            base,
            f"{base} + {self.small(9)}",
            f"{base} - {self.small(5)}",
            f"{base} * {self.pick(2, 3, 4)}",
            f"{self.small(200)} - {base}",
            f"{base} + {self.pick('n', 'y * n', 'y * 16', *loops)}",
            f"({base} {self.pick('>>', '<<')} {self.small(7)})",
            f"({base} {self.pick('&', '|', '^', '/', '%')} {self.pick(1, 3, 7, 8, 15, 16, 31, 32, 48, 63, 64, 96)})",
            f"(int)({self.pick(*VARIABLES)} % 600) - 20",
        )

    def value(self, loops, depth=2):
        if not depth or self.random.random() < 0.25:
            return self.pick(*VARIABLES, *VARIABLES, f"{self.small()}u", f"(unsigned)({self.index(loops)})")
        left, right = self.value(loops, depth - 1), self.value(loops, depth - 1)
        return self.pick(
            f"({left} {self.pick('+', '-', '*', '^', '&', '|', '+')} {right})",
            f"({left} {self.pick('+', '^')} {right})",
            f"({left} {self.pick('>>', '<<')} ({right} & 7))",
            f"({left} {self.pick('/', '%')} ({right} % 13 + 1))",
            f"(unsigned)((int){left} {self.pick('/', '%')} ((int){right} | 1))",
            f"(unsigned)(int)((float)({left} & 1023) * 0.5f - 100)",
            f"(unsigned)(({self.pick('size_t', 'long')}){left} {self.pick('', '% 999', '* 77777')} {self.pick('/', '%')} (n + {self.pick('0', 't')}))",
            f"(unsigned)((int){left} {self.pick('/', '%')} (n - {self.pick(30, 44)}))",
            f"min({left}, {right})",
            f"in[{left} % {INPUTS}]",
            f"own[{self.pick(left, 'n', *loops)} % 6]",
            lambda: f"({self.condition(loops, False)} ? {left} : {right})",
        )

    def condition(self, loops, uniform):
        test = self.pick("<", "<=", ">", ">=", "==", "!=")
        if uniform:
            return f"(({self.pick('n', self.names['group'], 'in[n]')} + {self.small()}) % 3 {test} 1)"
        return self.pick(
            f"({self.index(loops)} {test} {self.pick(self.small(70), 16, 31, 32, 64, 'n')})",
            f"({self.pick('t', 'x', 'y')} {test} {self.pick(self.small(), 16, 32, 'n', *loops)})",
            f"({self.pick(*VARIABLES)} % {self.pick(2, 3, 7)} {test} 1)",
            lambda: f"({self.condition(loops, False)} {self.pick('&&', '||')} {self.condition(loops, self.small(2))})",
        )

    def statements(self, depth, together, loops, most=3):
        """`together` says that every thread of the block that has not ended comes here."""
        return "".join(self.statement(depth, together, loops) + "\n" for _ in range(self.random.randint(1, most)))

    def statement(self, depth, together, loops):
        kinds = [self.assignment, self.memory, self.pattern] + [self.walk, self.tile][: 1 + (self.seed % 5 == 0)] * (
            not self.is_flat
        )
        kinds += [self.nested] * (3 if depth else 0) + [self.leaving] * (depth < 3)
        kinds += (
            [self.exchange, self.butterfly] * (together and not self.is_flat)
            + [self.warp] * self.warps
            + [self.fault] * self.faulty
        )
        return self.random.choice(kinds)(depth, together, loops)

    def assignment(self, depth, together, loops):
        return f"{self.pick(*VARIABLES)} {self.pick('=', '+=', '^=')} {self.value(loops)};"

    def memory(self, depth, together, loops):
        variable, index = self.pick(*VARIABLES), self.index(loops)
        add = "atomic_add" if self.language == "opencl" else "atomicAdd"
        return self.pick(
            f"if ((unsigned long)({index}) < {INPUTS}) {variable} += in[{index}];",
            f"if ((unsigned long)({index}) < {INPUTS}) {variable} ^= in[{index}];",
            f"out[g + {GRID * self.threads * self.small(2)}] += {variable};",
            f"out[{GRID * self.threads * 2} + 2 * g + {self.small(2)}] = {variable};",
            f"out[{GRID * self.threads * 4} + g - t + {self.pick('', '(unsigned)')}(t * 11 + 3) % {self.threads}] ^= {variable};",
            f"{{ uint4 v = (({self.names['space']}const uint4*)in)[t]; a += v.x; b ^= v.y + v.w; }}",
            f"{{ uint2 v; v.x = a; v.y = c; (({self.names['space']}uint2*)out)[{GRID * self.threads} + g] = v; }}",
            f"{variable} += (({self.names['space']}const {self.pick('unsigned char', 'short')}*)in)[(unsigned)({index}) % 1000];",
            f"{variable} += in[{self.pick('min(max((int)({}), 0), 511)', '(unsigned)({}) % (n + 400)').format(index)}];",
            f"own[{self.pick(variable, 'n', *loops)} % 6] += {self.value(loops, 1)};",
            f"{add}(&sums[{self.pick(variable, 'n', 't')} % 16], {self.value(loops, 1)});",
        )

    def own(self, slot, items):
        """The start of the block's part of `out`, for so many items a thread."""
        return f"{GRID * self.threads * slot} + (g - t) * {items}"

    def place(self):
        """Lanes that are known distances apart, or adjacent a few at a time."""
        base, size, constant = self.pick("t", "t", "x", "g", "(size_t)t"), self.pick(2, 4, 8, 16, 32), self.small(12)
        return self.pick(
            f"{base} / {size} * {self.pick(1, 3, 9, 'n', '(n - 28)')} + {base} % {size} + {constant}",
            f"{base} % {size} * {self.pick(2, 3, 8)} + {self.pick(constant, 'n', 'y', f'{base} / {size}')}",
            f"{base} / {size} * {self.pick(1, 8, '(n - 30)')} + {constant}",
            f"({base} ^ {self.pick(1, 2, 5, 16, 33, '(n - 33)', '(n - 21)')}) + {constant}",
            f"({base} / {size} ^ {base} % {size}) + {self.pick(0, 'n')}",
            f"(({base} + {constant}) & {size - 1}) + ({base} >> 3 << 1)",
            f"{self.small(300)} - {base} / {size} - {base} % 2",
            f"{base} % (n - {self.pick(5, 21, 30)}) + {base} / (n - 21)",
        )

    def pattern(self, depth, together, loops):
        variable, space, place = self.pick(*VARIABLES), self.names["space"], self.place()
        type, count = self.pick(
            ("unsigned", 1), ("unsigned", 1), ("unsigned char", 4), ("short", 2), ("unsigned long long", 0.5)
        )
        type = type.replace("long long", "long") if self.language == "opencl" else type
        guard = "" if self.faulty and self.small(2) else f"if ((unsigned long)({place}) < {int(INPUTS * count)}) "
        record, members = self.pick(("uint2", "xy"), ("uchar4", "xyzw"), ("ushort2", "xy"), ("uint4", "xyzw"))
        chosen = self.pick("t", f"{variable} % 128", f"(unsigned)({place}) % 128")
        filled = " ".join(f"v.{member} = {self.pick(*VARIABLES)};" for member in members)
        scattered = self.pick("t", f"(t * 11 + 3) % {self.threads}", f"{self.threads - 1} - t")
        size = self.pick(*(size for size in (1, 2, 4, 8, 16) if self.threads % size == 0))
        permuted = self.pick(f"t ^ {size - 1}", f"t % {size} * {self.threads // size} + t / {size}")
        return self.pick(
            f"{guard}{variable} += (({space}const {type}*)in)[{place}];",
            f"{guard}{variable} ^= (({space}const {type}*)in)[{place}];",
            f"{variable} += in[(unsigned)({place}) & 511];",
            f"{{ {record} v = (({space}const {record}*)in)[{chosen}]; {variable} += v.x + 3 * v.{members[-1]}; b ^= v.y; }}",
            self.once(
                "records",
                f"{{ {record} v; {filled} (({space}{record}*)(out + ({self.own(8, 4)})))[{scattered}] = v; }}",
            ),
            self.once("permuted", f"out[{self.own(5, 1)} + ({permuted})] += {variable};"),
            self.once(
                "pitched",
                f"out[{self.own(6, 2)} + t / {size} * {self.pick(2 * size, f'(n - 37 + {2 * size})')} + t % {size}] = {variable};",
            ),
        )

    def once(self, slot, statement):
        """Two such statements would race."""
        return lambda: ";" if slot in self.taken else self.taken.add(slot) or statement

    def walk(self, depth, together, loops):
        """Each thread goes along memory of its own."""
        variable, space = self.pick(*VARIABLES), self.names["space"]
        start = self.pick(
            "t * (n - 34)", "t * 3", f"{variable} % 440", "t * 37 % 440", "x * 17 % 400 + y", "(size_t)t * (n - 35)"
        )
        start += self.pick("", " + 110", " + 60") if self.faulty else ""
        count, word = (
            self.pick("n", "n - 30", f"{self.pick(*VARIABLES)} % 40"),
            "long" + " long" * (self.language != "opencl"),
        )
        source = self.pick("in[first + j]", "(in + first)[j]", f"(({space}const unsigned {word}*)in)[first / 2 + j]")
        more = self.pick("", "", "out[g] += sum;", "if (sum % 29 == 1) break;", "own[j % 6] += sum;", "sum += out[g];")
        loop = f"for (int j = 0; j < count; ++j) {{ sum = sum * 3 + {source}; {more} }}"
        own, length = f"{self.own(16, 40)} + 40 * t", self.pick("n", "n - 30", "n - 21", "n + 3")
        update = self.pick(
            "out[own + j] = sum += in[j] + t;", "out[own + j] += sum += j;", "sum += out[own + j] = in[t + j] * sum;"
        )
        fields = self.pick(3, 5, 7)
        around, rim = self.pick("x", "g", "y"), self.pick(1, 2)
        return self.pick(
            f"{{ int first = {start}, count = {count}; unsigned sum = 1; {loop} {variable} += sum; }}",
            f"{{ int first = {start}, count = {count}; unsigned sum = 1; for (int r = 34; r < n; ++r) {loop} {variable} += sum; }}",
            f"{{ unsigned sum = 0; for (int j = {self.own(12, 4)} + 4 * t, end = j + n - 34; j < end; ++j) out[j + 1] += sum += out[j] + {variable}; b += sum; }}",
            f"{{ int own = {own}; unsigned sum = {variable}; for (int j = 0; j < {length}; ++j) {{ {update} {self.pick('', 'if (j == n - 12) break;')} }} b += sum; }}",
            f"{{ struct P {{ unsigned m[{fields}]; }} p = (({space}const struct P*)in)[t % 70]; p.m[1] += {variable}; (({space}struct P*)(out + ({self.own(56, 7)})))[t] = p; }}"
            if self.once("structs", "yes")() != ";"
            else ";",
            f"for (int j = {around} - {rim}; j {self.pick('<', '<=')} {around} + {rim}; ++j) if (j >= 0 && j < n * 9) {variable} = {variable} * 3 + in[j];",
            f"for (int j = {self.small(3)}; j {self.pick('<', '<=')} {self.pick(37, 70)}; j += {self.pick(1, 3)}) {variable} += own[j / {self.pick(12, 12, 7 if self.faulty else 13)}] * in[j];",
        )

    def tile(self, depth, together, loops):
        """More sums than there are registers."""
        rows, columns, passes = self.pick((4, 6, 9), (5, 5, 11), (4, 8, 8))
        each = f"for (int i = 0; i < {rows}; ++i) for (int j = 0; j < {columns}; ++j)"
        rising = self.pick("", " * 70" * self.faulty)
        operands = f"""float p[{rows}], q[{columns}];
            for (int i = 0; i < {rows}; ++i) p[i] = in[t / 4 + 5 * i + 31 * e + r] & 63;
            for (int j = 0; j < {columns}; ++j) q[j] = in[t % 8 * 3 + j + e{rising}] & 63;"""
        barrier = self.barrier * (together and self.small(2))
        return self.once(
            "tile",
            f"""{{ float sums[{rows}][{columns}]; {each} sums[i][j] = a % 99 + i;
            for (int r = 0; r < {self.pick("n - 35", "1", "n - 35" if barrier else "t % 3")}; ++r) {{ {barrier}
                for (int e = 0; e < {passes}; ++e) {{ {operands} {each} sums[i][j] += p[i] * q[j]; }}
                {barrier} }}
            {each} b = b * 3 + (unsigned)sums[i][j]; }}""",
        )()

    def butterfly(self, depth, together, loops):
        variable, gap = self.pick(*VARIABLES), self.pick(1, 4, 32, "(n - 35)", "(n - 21)", "(n + 27)")
        swap = f"{{ unsigned p = s[t], q = s[t ^ {gap}]; if (p > q) s[t] = q, s[t ^ {gap}] = p; }}"
        steps = (
            f"s[t] = {variable};",
            f"if ((t ^ {gap}) > t && (t ^ {gap}) < {self.threads}) {swap}",
            f"{variable} += s[t];",
        )
        return "".join(f"{step}\n{self.barrier}\n" for step in steps)

    def nested(self, depth, together, loops):
        uniform = self.random.random() < 0.35
        inner, kind = together and uniform, self.pick("if", "else", "else", "for", "for", "do", "switch")
        kind = "else" if self.is_flat and kind in ("for", "do") else kind
        if kind in ("if", "else"):
            text = f"if {self.condition(loops, uniform)} {{\n{self.statements(depth - 1, inner, loops)}}}"
            return text + (f" else {{\n{self.statements(depth - 1, inner, loops)}}}" if kind == "else" else "")
        if kind == "switch":
            cases = (f"{label}: {{\n{self.statements(depth - 1, False, loops, 2)}}}{self.pick(' break;', '')}\n" for label in ("case 0", "case 2", "default"))  # fmt: skip
            return f"switch ({self.pick('n' if uniform else 't', *VARIABLES)} % 4) {{\n{''.join(cases)}}}"
        self.counters += 1
        name = f"{'u' if inner else 'i'}{self.counters}"
        start, step = self.pick(("0", 1), ("0", 1), ("n - 37", 1) if uniform else ("t", 40))
        end = (
            self.pick("3", "n % 5", "2") if uniform else "n * 3" if step > 1 else f"{self.pick('t', 'y', 'in[g]')} % 4"
        )
        body = self.statements(depth - 1, inner, [*loops, name])
        if kind == "for":
            return f"for (int {name} = {start}; {name} < (int)({end}); {name} += {step}) {{\n{body}}}"
        return f"int {name} = {start};\ndo {{\n{body}}} while (({name} += {step}) < (int)({end}));\nb += {name};"

    def leaving(self, depth, together, loops):
        """Threads stay together in a loop that may have a barrier."""
        inside = loops and (together or loops[-1][0] == "i")
        word = self.pick("break", "continue", "break", "continue", "return") if inside else "return"
        uniform = word != "return" and loops[-1][0] == "u"
        work = self.pick("", "", "out[g] += a;" if word == "return" else self.assignment(depth, together, loops))
        rarely = " && t % 3 == 1" if word == "return" else ""
        return f"if ({self.condition(loops, uniform)}{rarely}) {{ {work} {word}; }}"

    def exchange(self, depth, together, loops):
        variable, index = self.pick(*VARIABLES), self.index(loops)
        if self.language != "opencl" and not self.small(4):
            return f"{variable} += __syncthreads_count({self.condition(loops, False)});"
        read = self.pick(f"if ((unsigned long)({index}) < 128) {variable} += s[{index}];", f"{variable} += s[(unsigned)({index}) % 128];")  # fmt: skip
        return f"s[t] = {self.value(loops, 1)};\n{self.barrier}\n{read}\n{self.barrier}"

    def warp(self, depth, together, loops):
        variable, value = self.pick(*VARIABLES), self.pick(*VARIABLES)
        everyone = "~0ull" if self.language == "hip" else "0xffffffff"
        mask = everyone if together or not self.small(8) else "__activemask()"
        calls = [
            f"__shfl_sync({mask}, {value}, {self.pick(self.small(), 'n', 'b')})",
            f"__shfl_{self.pick('down', 'up', 'xor')}_sync({mask}, {value}, {self.pick(1, 2, 16, 'n % 8')}{self.pick('', ', 8')})",
            f"__shfl_xor_sync({mask}, {value} * 0x100000001ull, 3) >> 8",
            f"__ballot_sync({mask}, {self.condition(loops, False)}) % 1021",
            f"__any_sync({mask}, {value} % 16 == 0)",
            f"__match_any_sync({mask}, {value} % 3) % 1021",
            f"__reduce_{self.pick('add', 'min', 'xor')}_sync({mask}, {value})",
            "__activemask() % 1021",
        ]
        if self.language == "hip":
            calls += [f"__shfl_down({value}, {self.pick(1, 32)})", f"__ballot({value} & 1) % 1021"] * 2
        return f"{variable} += {self.pick(*calls)};"

    def fault(self, depth, together, loops):
        variable, rare = self.pick(*VARIABLES), f"{self.pick(*VARIABLES)} % 37 == 5"
        return self.pick(
            f"{variable} += in[{self.index(loops)}];",
            f"{variable} += in[{self.index(loops)} + 200];",
            f"{variable} += in[{self.pick('', '(int)')}({variable} % 520 - 2)];",
            f"if ({rare}) own[{variable} % 7] = 1;",
            f"if ({rare}) out[g - 9999] = 1;",
            f"{variable} += 1000 / (int)({self.value(loops, 1)} % 97);",
            f"{variable} += 1;" if self.language == "opencl" else f"assert(!({rare}));",
            f"if {self.condition(loops, False)} {{\n{self.barrier}\nd++; }} else {{\n{self.barrier}\n}}"
            if together and not self.is_flat
            else ";",
        )


def watched(lowering, launcher, *args):
    """Whether lanes ran or why not, and the report of any fault."""
    plans, real = [], Planner.plan
    with (
        mock.patch.dict(os.environ, NBGPU_LOWERING=lowering),
        mock.patch.object(Planner, "plan", lambda *given: plans.append(real(*given)) or plans[-1]),
    ):
        try:
            launcher(*args)
        except nbgpu.KernelFault as fault:
            return "lanes, with a fault" if plans[0].code else plans[0].reason, str(fault)
    return "lanes" if plans[0].code else plans[0].reason, None


def outcome(module, kernel, lowering):
    inputs = np.random.default_rng(kernel.seed).integers(0, 2**32, INPUTS, np.uint32)
    out, sums = np.zeros(GRID * kernel.threads * SLOTS, np.uint32), np.zeros(16, np.uint32)
    how, report = watched(lowering, module[f"k{kernel.seed}"][GRID, kernel.block], inputs, out, sums, 37)
    return how, report or (out.tolist(), sums.tolist())


def compare(seed):
    """Runs one module's kernels both ways. Gives for each the kernel, how it ran, and whether the two agree."""
    language, device = [("cuda", "cpu"), ("hip", "cpu:wave64"), ("cuda", "cpu"), ("opencl", "cpu"), ("hip", "cpu")][
        seed % 5
    ]
    bounds = seed % 7 != 3
    kernels = [Kernel(seed * KERNELS_IN_A_MODULE + number, language, bounds) for number in range(KERNELS_IN_A_MODULE)]
    module = nbgpu.compile("".join(item.source for item in kernels), language, device=device, timeout=30, bounds=bounds)
    for kernel in kernels:
        how, seen = outcome(module, kernel, "lanes")
        yield kernel, how, seen == outcome(module, kernel, "threads")[1]


def main(first, last):
    counts = collections.Counter()
    for seed in range(first, last):
        for kernel, how, agrees in compare(seed):
            counts[how if agrees else "DIFFERENT"] += 1
            if not agrees:
                print(f"seed {seed}: k{kernel.seed} in blocks of {kernel.block} differs ({how})", flush=True)
        if seed % 10 == 9 or seed == last - 1:
            print(seed, dict(counts), flush=True)
    return "DIFFERENT" in counts


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
