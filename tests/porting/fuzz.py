"""Holds the ports of generated kernels against their originals.

python -m tests.porting.fuzz cuda opencl 500     # that many sources of ten kernels each; a fourth word is the first seed
"""

import collections
import sys

import numpy as np

import nbgpu
from tests.porting import generated_language

X = np.random.default_rng(3).integers(0, 2**32, 128, np.uint32)
OPTIONS = {"device": "cpu", "timeout": 10, "lowering": "threads"}


def result(module, number):
    out = np.zeros(256, np.uint32)
    module[f"k{number}"][2, 128](X, out)
    return out


def _verdicts(source, language, target, wanted):
    port = nbgpu.port(source, target, language)
    notes = "; ".join(f"{note.line}: {note.message}" for note in port.notes if note.level != "info")
    try:
        module = port.compile(**OPTIONS)
    except nbgpu.Error as error:
        return dict.fromkeys(wanted, ("noted", notes) if not port.ok else ("wrong", error.message))
    found = {}
    for number, expected in wanted.items():
        try:
            fault = "" if np.array_equal(result(module, number), expected) else "another result"
        except nbgpu.Error as error:
            fault = error.message
        found[number] = ("noted", notes) if notes else ("wrong", fault) if fault else ("same", "")
    return found


def verdicts(language, target, seed):
    """For each kernel "same", "noted" or "wrong", and why. Any note above `info` counts, whatever the result."""
    batch = generated_language.batch(language, seed)
    numbers = range(len(batch.kernels))
    original = nbgpu.compile(batch.source(numbers), language, **OPTIONS)
    wanted = {number: result(original, number) for number in numbers}

    def judge(part):
        found = _verdicts(batch.source(part), language, target, {number: wanted[number] for number in part})
        if len(part) == 1 or all(verdict == "same" for verdict, _ in found.values()):
            return found
        return judge(part[: len(part) // 2]) | judge(part[len(part) // 2 :])

    return judge(numbers)


def main(language, target, count, first=0):
    totals = collections.Counter()
    for seed in range(int(first), int(first) + int(count)):
        for number, (verdict, why) in verdicts(language, target, seed).items():
            totals[verdict] += 1
            if verdict != "same":
                print(f"seed {seed}, k{number}: {verdict}: {why[:300]}", flush=True)
    print(dict(totals))
    return totals["wrong"] > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
