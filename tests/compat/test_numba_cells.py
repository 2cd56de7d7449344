"""Numba in a shell: plain cells under `nbgpu.compat`, and the same names in a `%%kernel` cell without it."""

import sys

import numpy as np
import pytest

import nbgpu


def test_a_kernel_cell_has_the_same_arrays_and_ufuncs_and_replaces_nothing(shell):
    before = sys.modules.get("numba.cuda")
    shell.run_cell("""%%kernel numba
import numpy as np
from numba import vectorize

@vectorize(["(float32,)"], target="cuda")
def half(x):
    return x / 2

x = cuda.to_device(np.arange(6, dtype="f4"))
half(x[::2], out=x[1::2])
""").raise_error()
    x = shell.user_ns["x"]
    assert (x.get().tolist(), sys.modules.get("numba.cuda")) == ([0, 0, 2, 1, 4, 2], before)
    with pytest.warns(nbgpu.KernelWarning, match="Numba itself would refuse"):
        x[:2] += 1
    with pytest.warns(nbgpu.KernelWarning, match="Numba itself would refuse"):
        assert (x[:3].sum(), *x[[4, 0]], *(x[4:] * np.float32(2))) == (4, 4, 1, 8, 4)


@pytest.mark.filterwarnings("ignore:Grid size")
def test_plain_cells_keep_their_own_lines_and_unloading_restores_numba(shell):
    from numba.np.ufunc.decorators import Vectorize

    def run(cell):
        return shell.run_cell(cell, store_history=True).error_in_exec

    real = Vectorize.target_registry, sys.modules.get("numba.cuda")
    run("%load_ext nbgpu.compat")
    try:
        run("from numba import cuda\nN = 4\n@cuda.jit(device=True)\ndef put(x, i):\n    x[i] = N")
        error = run("x = cuda.device_array(N)\n@cuda.jit\ndef k(x):\n    put(x, cuda.grid(1))\nk[1, 5](x)")
        [finding] = error.findings
        assert (finding.line, finding.file, finding.notes) == (5, "another cell", ("called from line 4",))
        [finding] = run("%%time\n@cuda.jit\ndef k(x):\n    x[4] = 0\nk[1, 1](x)").findings
        assert (finding.line, finding.file, finding.span.text) == (4, None, "    x[4] = 0")
        for magic in "%%time", "%%timeit -n 1 -r 1":
            [finding] = run(f"{magic}\n\n\n@cuda.jit\ndef k(x):\n    x[5] = 0\nk[1, 1](x)").findings
            assert (finding.line, finding.span.text) == (6, "    x[5] = 0")
        with pytest.warns(UserWarning, match="compiled with STEP = 1"):
            run("STEP = 1\n@cuda.jit\ndef k(x):\n    x[0] = STEP\nk[1, 1](x)\nSTEP = 2\nk[1, 1](x)")
    finally:
        run("%unload_ext nbgpu.compat")
    assert (Vectorize.target_registry, sys.modules.get("numba.cuda")) == real
