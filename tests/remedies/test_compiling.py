"""Lines that do not compile, mended as their `help:` says. Several share a source, each in a kernel of its own."""

import numpy as np
import pytest

import nbgpu
from tests.remedies.student import Attempt
from tests.remedies.table import data

HEADS = {
    "cuda": "__global__ void k{}(const float* x, float* out, int n) {{\n    int i = threadIdx.x;\n    {}\n}}\n",
    "opencl": "kernel void k{}(global const float* x, global float* out, int n) {{\n    int i = get_global_id(0);\n    {}\n}}\n",
}
X, I = data(8), np.arange(8)  # noqa: E741
LINES = {
    "cuda": {
        "out[i] = x[i] ** 2;": X**2,
        "out[i] = 64 / (x[i] + 1) ** 2;": 64 / (X + 1) ** 2,
        "out[i] = x[i] ** 0.5f;": X**0.5,
        "out[i] = x[i] ^ 3;": X**3,
        "out[i] = 2 * x[i] % 3;": 2 * X % 3,
        "out[i] = math.sqrt(x[i]);": X**0.5,
        "out[i] = i // 2;": I // 2,
        "for j in range(1, n, 2): out[i] += x[j];": np.full(8, X[1::2].sum()),
        "if i < 4: out[i] = 1;": I < 4,
        "if (2 <= i < 5) out[i] = 1;": (I >= 2) & (I < 5),
        "if (i < 2) out[i] = 1; elif (i < 4) out[i] = 2;": [1, 1, 2, 2, 0, 0, 0, 0],
        "out[threadIdx] = 1;": np.ones(8),
        "out[threadIdx.X] = 1;": np.ones(8),
        "atomicAdd(out[0], x[i]);": X.sum() * (I == 0),
        "out[x[i] * 0 + i] = 1;": np.ones(8),
        "j = threadIdx.x + 1; out[j - 1] = j;": I + 1,
        "__shared__ float s = 3; out[i] = s;": np.full(8, 3),
        "out[i] = x[i]\n    out[i] += 1;": X + 1,
        "out[i] = halve(x[i]);": X / 2,
        "out[cuda.grid(1)] = 1;": np.ones(8),
        "out[get_global_id(0)] = 2 * get_local_size(0);": np.full(8, 16),
        "__global float* p = out; p[i] = 1;": np.ones(8),
    },
    "opencl": {
        "out[i] = sqrtf(x[i]);": X**0.5,
        "out[i] = abs(x[i] - 5);": abs(X - 5),
        "out[i] = x[i] ** 4;": X**4,
        "out[i] = max(x[i] - 5, 0);": np.maximum(X - 5, 0),
        "out[get_global_id()] = 1;": np.ones(8),
        "__shared__ float s[8]; s[i] = x[i]; out[i] = s[i];": X,
        "local float s[8]; s[i] = x[i]; __syncthreads(); out[i] = s[7 - i];": X[::-1],
        "if (i > 1 and i < 4) out[i] = 1;": (I > 1) & (I < 4),
        "float* p = out + i; *p = 1;": np.ones(8),
        "out[i] = float(i) / 2;": I / 2,
        "out[blockIdx.x * blockDim.x + threadIdx.x] = 1;": np.ones(8),
    },
}


@pytest.mark.parametrize("language", LINES)
def test_following_the_advice_mends_each_line(language):
    source = "".join(HEADS[language].format(number, line) for number, line in enumerate(LINES[language]))
    attempt = Attempt("float halve(float v) { return v / 2; }\n" + source, language, (1, 8), {})
    for _ in LINES[language]:
        try:
            module = nbgpu.compile(attempt.source, language, check=True)
            break
        except nbgpu.CompileError as error:
            assert error.diagnostics[0].help, error  # noqa: PT017
            for diagnostic in (each for each in error.diagnostics if each.help):
                attempt.follow(diagnostic)
    for number, (line, expected) in enumerate(LINES[language].items()):
        out = np.zeros(8, np.float32)
        module[f"k{number}"][1, 8](X, out, 8)
        np.testing.assert_allclose(out, expected, 1e-6, err_msg=line)


def test_a_barrier_that_is_not_called_gets_a_warning():
    source = "__global__ void k() {\n    __syncthreads;\n    (void)__syncthreads;  // __syncthreads;\n}"
    [warning] = nbgpu.compile(source).warnings
    assert (warning.line, warning.help) == (2, "change `__syncthreads;` to `__syncthreads();`")


def test_errors_that_only_look_alike_get_no_remedy():
    source = "__global__ void k(float* x, int n) {\n    x[0] = *n;\n    x[1] = x[2] & x[3];\n    x[2] = unknown;\n}"
    with pytest.raises(nbgpu.CompileError) as caught:
        nbgpu.compile(source)
    assert [(each.line, each.help) for each in caught.value.diagnostics] == [(2, ""), (3, ""), (4, "")]
