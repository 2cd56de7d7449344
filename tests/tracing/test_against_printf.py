"""Generated kernels, each once with `printf` after every statement, and once traced with no `printf` in it."""

import collections
import random

import numpy as np
import pytest

import nbgpu
from tests.support import generator

PROBE = "\nPROBE({});"
PRINTING = (
    '#define PROBE(loop) printf("%d %d %u %u %u %u %u %u %d\\n", g, __LINE__, a, b, c, d, own[0], own[5], loop)\n'
)
SILENT = "#define PROBE(loop) (void)(probed = 1)\n"


class Probed(generator.Kernel):
    def statement(self, depth, together, loops):
        return super().statement(depth, together, loops) + PROBE.format(loops[-1] if loops else "n")


def printed_by_thread(launch):
    rows = collections.defaultdict(list)
    for row in launch.stdout.splitlines():
        thread, *rest = map(int, row.split())
        rows[thread].append(rest)
    return rows


def check_seed(seed):
    """Gives how many places were compared."""
    language, device = [("cuda", "cpu"), ("hip", "cpu:wave64"), ("opencl", "cpu"), ("hip", "cpu")][seed % 4]
    made = Probed(seed, language, may_fail=False)
    source = made.source.replace("int x = ", "int probed, x = ", 1)
    inputs = np.random.default_rng(seed).integers(0, 2**32, 2 * generator.INPUTS, np.uint32)
    out, sums = np.zeros(generator.GRID * made.threads * generator.SLOTS, np.uint32), np.zeros(16, np.uint32)

    def launcher(macro):
        module = nbgpu.compile(macro + source, language, device=device, lowering="threads")
        return module[f"k{seed}"][generator.GRID, made.block]

    trace = launcher(SILENT).trace(inputs, out, sums, 37)
    printed, count = printed_by_thread(launcher(PRINTING)(inputs, out, sums, 37)), 0
    total = generator.GRID * made.threads
    for number in (0, total - 1, *random.Random(seed).sample(range(total), 3)):
        steps, traced = trace.thread(*divmod(number, made.threads)), []
        for step in (step for step in steps if step.text.startswith("PROBE(")):
            own = step.variables
            traced.append(
                [step.line, *map(own.get, "abcd"), own["own"][0], own["own"][5], own[step.text[6:].partition(")")[0]]]
            )
            assert own["g"] == number
        assert not steps.ending
        assert traced == printed[number], (seed, number)
        count += len(traced)
    return count


@pytest.mark.parametrize("seed", range(8))
def test_traced_values_are_what_printf_gives(seed):
    assert check_seed(seed)


@pytest.mark.sweep
@pytest.mark.parametrize("first", range(100, 180, 20))
def test_many_more(first):
    assert sum(map(check_seed, range(first, first + 20))) > 500


def python_statements(chance, depth, indent, loops=()):
    def value():
        return f"{chance.choice('abc')} {chance.choice('+-^')} {chance.choice(['g', 'x[(a + g) % 64]', '7', *loops])}"

    for _ in range(chance.randint(2, 3)):
        kind, name = (
            chance.choice(["set", "call", *["if", "for", "while"] * (depth > 0), *["leave"] * bool(loops)]),
            f"i{depth}",
        )
        if kind in ("set", "call"):
            yield f"{indent}{chance.choice('abc')} = {'mixed' * (kind == 'call')}({value()}) % 1009"
        elif kind == "leave":
            yield f"{indent}if ({value()}) % 5 == 0:\n{indent}    {chance.choice(['break', 'continue'])}"
        elif kind == "if":
            for head in f"if ({value()}) % 3:", "else:":
                yield indent + head
                yield from python_statements(chance, depth - 1, indent + "    ", loops)
        else:
            yield f"{indent}for {name} in range(g % 4):" if kind == "for" else f"{indent}{name} = 0\n{indent}while {name} < g % 3:\n{indent}    {name} += 1"  # fmt: skip
            yield from python_statements(chance, depth - 1, indent + "    ", (*loops, name))
        yield f"{indent}PROBE"


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.sweep) for seed in range(2, 12))])
def test_traced_values_are_what_python_prints(seed):
    body = "\n".join(python_statements(random.Random(seed), 2, "    "))
    head = "@cuda.jit(device=True)\ndef mixed(v):\n    return v * 31 + 5\n@cuda.jit\ndef k(x):\n    g = cuda.grid(1)\n"
    rows = f"{head}    a, b, c = x[g], g, 3\n{body}".split("\n")

    def launcher(probe):
        source = "\n".join(row.replace("PROBE", probe.format(line)) for line, row in enumerate(rows, 1))
        return nbgpu.compile(source, "numba", lowering="threads")["k"][2, 8]

    x = np.random.default_rng(seed).integers(0, 1000, 64)
    printed, trace = printed_by_thread(launcher("print(g, {}, a, b, c)")(x)), launcher("probed = {}").trace(x)
    for number in range(16):
        steps = [step for step in trace.thread(*divmod(number, 8)) if "probed" in step.text]
        assert [[step.line, *map(step.variables.get, "abc")] for step in steps] == printed[number] != []
