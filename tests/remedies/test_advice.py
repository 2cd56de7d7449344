"""Advice where the table does not reach: without the checker, in whole programs, and where there is none to give."""

import re

import numpy as np
import pytest

import nbgpu
from tests.remedies.table import data, zeros

SOURCE = """
__global__ void guarded(const float* x, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 2 * x[i];
}
__global__ void odd(float* x, int n) {
    int i = threadIdx.x;
    if (i < n) x[i * i % 97 + n] = 1;
}
__global__ void jumping(float* x, int n) {
    if (n < 1) goto end;
    x[threadIdx.x] = 1;
    end:;
}
"""


def finding(launcher, *arguments):
    with pytest.raises(nbgpu.KernelFault) as caught:
        launcher(*arguments)
    return caught.value.findings[0]


@pytest.mark.parametrize("lowering", ["lanes", "threads"])
def test_a_short_array_is_named_with_the_guard_that_let_it_through(lowering):
    kernel = nbgpu.compile(SOURCE, lowering=lowering)["guarded"]
    assert finding(kernel[4, 256], data(900), zeros(1000), 1000).help == (
        "`i < n` holds, as `n` is 1000, but `x` has 900 elements; give `x` 1000 elements, or pass 900 as `n`"
    )


def test_with_no_plain_cause_there_are_facts_and_no_remedy():
    found = finding(nbgpu.compile(SOURCE, lowering="threads")["odd"][1, 32], zeros(50), 20)
    assert (found.help, found.notes) == ("", ("`i < n` holds",))
    assert "i = 6, n = 20" in str(found)


def test_code_that_the_model_cannot_follow_gets_its_fault_and_no_guess():
    found = finding(nbgpu.compile(SOURCE, lowering="threads")["jumping"][1, 32], zeros(8), 1)
    assert (found.index, found.help) == (8, "")


def test_a_cell_s_lines_count_from_its_magic(shell):
    shell.run_cell(f"%%kernel{SOURCE.replace('i < n) out', 'i <= n) out')}")
    found = finding(shell.user_ns["guarded"][1, 16], data(8), zeros(8), 8)
    assert found.help.endswith(f"change `i <= n` to `i < n` at line {found.line}")
    assert found.line == 4


PROGRAM = """#include <stdio.h>
#define N 600
__global__ void twice(const float* x, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 2 * x[i];
}
int main() {
    float host[N], *x, *out, sum = 0;
    for (int i = 0; i < N; ++i) host[i] = i;
    cudaMalloc(&x, N * sizeof(float));
    cudaMalloc(&out, N * sizeof(float));
    cudaMemcpy(x, host, N * sizeof(float), cudaMemcpyHostToDevice);
    twice<<<3, 256>>>(x, out, N);
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    for (float value : host) sum += value;
    printf("%.0f", sum);
}
"""


def program_s_help(old, new):
    with pytest.raises(nbgpu.ProgramError) as caught:
        nbgpu.run(PROGRAM.replace(old, new), check=True)
    return caught.value.run.findings[0].help


@pytest.mark.course
def test_a_program_s_kernel_is_mended_as_worded():
    wrong = "i < n", "i <= n"
    old, new = re.search("change `(.+)` to `(.+)` at line 5", program_s_help(*wrong)).groups()
    assert nbgpu.run(PROGRAM.replace(*wrong).replace(old, new), check=True).stdout == str(2 * np.arange(600).sum())


@pytest.mark.course
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("&out, N * sizeof(float)", "&out, N", "size is in bytes, so multiply it by `sizeof(float)`"),
        ("host, N * sizeof(float)", "host, N", "only its first 600 bytes have values"),
    ],
)
def test_a_size_in_elements_is_told_from_a_missing_guard(old, new, words):
    assert words in program_s_help(old, new)
