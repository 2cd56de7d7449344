"""The same Numba kernel on the engine and in Numba's simulator, with both results compared to NumPy's."""

import os
import subprocess
import sys
import time

import numpy as np

import nbgpu
from tests.benchmarks.report import Row
from tests.conformance.python import PYTHON_CASES

SOURCE = next(case.source for case in PYTHON_CASES if "matmul" in case.name).replace(
    # The simulator would make these two the same array.
    "left, right = cuda.shared.array((TILE, TILE), float32), ",
    "left = cuda.shared.array((TILE, TILE), float32)\n    right = ",
)
SIMULATED = f"""{SOURCE}
import time
a = np.random.default_rng(0).random((64, 64), np.float32)
out, start = np.zeros_like(a), time.perf_counter()
k[(4, 4), (16, 16)](a, a, out)
print(time.perf_counter() - start)
np.testing.assert_allclose(out, a @ a, rtol=1e-4)
"""


def measure():
    ours = nbgpu.compile(SOURCE)["k"][(4, 4), (16, 16)]
    a = np.random.default_rng(0).random((64, 64), np.float32)
    out, rounds = np.zeros_like(a), []
    ours(a, a, out)
    for _ in range(3):
        start = time.perf_counter()
        ours(a, a, out)
        mine = time.perf_counter() - start
        environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
        rounds.append((mine, float(subprocess.check_output([sys.executable, "-c", SIMULATED], env=environment))))
    np.testing.assert_allclose(out, a @ a, rtol=1e-4)
    mine, theirs = np.min(rounds, axis=0)
    yield Row("tiled matmul, 64 x 64, with copies", mine, "the simulator", theirs, 0.001)
