"""The variables of a finding's thread."""

import pickle

import numpy as np
import pytest

import nbgpu
from tests.support.helpers import fault, kernel, needs_programs

I32 = np.int32

INDEXING = {
    "cuda": "__global__ void k(int* x, int w) {\n int row = threadIdx.y, col = threadIdx.x, other = 9;\n x[col * w + row] = 1; // other\n}",
    "opencl": "__kernel void k(__global int* x, int w) {\n int row = get_local_id(1), col = get_local_id(0), other = 9;\n x[col * w + row] = 1;\n}",
    "numba": "@cuda.jit\ndef k(x, w):\n    row, col, other = cuda.threadIdx.y, cuda.threadIdx.x, 9\n    x[col * w + row] = 1  # other",
}
INDEXING["hip"] = INDEXING["cuda"]


@pytest.mark.parametrize("lowering", ["threads", "lanes"])
@pytest.mark.parametrize("language", INDEXING)
def test_a_fault_shows_those_that_its_line_uses(language, lowering):
    launcher, x = kernel(INDEXING[language], language, lowering=lowering)[1, (5, 2)], np.zeros(10, I32)
    error = fault(launcher, x, 5)
    for finding in error.findings[0], launcher.check(x, 5).findings[0], pickle.loads(pickle.dumps(error)).findings[0]:
        assert finding.variables == {"x": nbgpu.Pointer("x", 0), "w": 5, "row": 0, "col": 2, "other": 9}
        assert "\n  col = 2, w = 5, row = 0\n" in str(finding)
    assert "col = 2, w = 5, row = 0" in launcher.check(x, 5)._repr_html_()


def test_they_are_as_at_the_moment_of_the_fault():
    source = """__device__ int at(const int* p, int place) { int tries = 1; return p[place]; }
    __global__ void deep(int* x) { x[0] = at(x + 1, 7); }
    __global__ void late(int* x) { int sum = 0; for (long i = 0; ; i++) { int v = x[i >> 20]; sum += v; } }
    __global__ void dividing(int* x) { int d = 3; while (true) x[0] = 6 / --d; }
    __global__ void asserting(int* x) { float half = threadIdx.x / 2.f; assert(half < 1); }
    __global__ void parting(int* x) {
        for (int i = 0; i < 3; i++)
            if (i < 2 || threadIdx.x) __syncthreads();
            else
                __syncthreads();
    }"""
    module = nbgpu.compile(source)

    def variables(name, threads=1):
        found = fault(module[name][1, threads], np.ones(4, I32)).findings[0].variables
        return {name: value for name, value in found.items() if name != "x"}

    assert variables("deep") == {"p": nbgpu.Pointer("x", 1), "place": 7, "tries": 1}
    assert variables("late") == {"sum": 4 << 20, "i": 4 << 20}
    assert variables("dividing") == {"d": 0}
    assert variables("asserting", 4) == {"half": 1}
    assert variables("parting", 2) == {"i": 2}


CHANGING = (
    "__global__ void k(int* x, int n) {\n int old = x[0]++, i = n + 1; float scaled = old;\n x[i] = old + scaled; }"
)


def test_a_second_run_starts_from_the_hosts_arrays():
    x = np.zeros(2, I32)
    [finding] = fault(kernel(CHANGING)[1, 1], x, 1).findings
    assert "\n  i = 2, old = 0, scaled = 0.0\n" in str(finding)
    assert not x.any()


def test_on_device_arrays_that_have_changed_it_says_so_or_leaves_them_out():
    x = nbgpu.zeros(2, I32)
    [finding] = fault(kernel(CHANGING)[1, 1], x, 1).findings
    assert "i = 2, old = 1 (from a second run, on the arrays as the first left them)" in str(finding)
    assert x.get()[0] == 1
    [finding] = fault(kernel(CHANGING.replace("n + 1", "old + 1"))[1, 1], x, 1).findings
    assert (finding.index, finding.variables) == (2, {})


def test_a_block_runs_alone_if_too_many_come_before_it(monkeypatch):
    source = "__global__ void k(int* x) { int i = blockIdx.x; atomicAdd(x, 1);\n x[i / 99 * 2] = i; }"
    monkeypatch.setattr("nbgpu.backends.cpu.tracing.findings._MOST_WORK", 50)
    assert "i = 99 (from a second run, of this block alone)" in str(fault(kernel(source)[100, 1], np.zeros(2, I32)))


def test_the_checkers_findings():
    source = """__global__ void unwritten(int* x) {
        __shared__ int s[8];
        for (int i = 0; i < 5; i++) s[i] = i;
        for (int j = 0; j < 8; j++) x[0] += s[j];
    }
    __global__ void racing(int* x) {
        int t = threadIdx.x, next = (t + 1) % 4;
        x[t] = 1;
        int v = x[next];
    }
    __global__ void overrun(int* x) {
        __shared__ int s[4][4];
        int row = 1;
        for (int column = 0; column < 5; column++) s[row][column] = 0;
    }"""
    module, x = nbgpu.compile(source), np.zeros(4, I32)
    [unwritten], [race], [overrun] = (module[name][1, count].check(x).findings for name, count in zip(module, (1, 4, 1), strict=True))  # fmt: skip
    assert (unwritten.index, unwritten.variables["j"]) == (5, 5)
    assert (race.variables["t"], race.variables["next"]) == (race.thread[0], race.index)
    assert f"thread {race.thread} has next = {race.index}" in str(race)
    assert (overrun.variables["row"], "column" in overrun.variables) == (1, False)


def test_a_checked_launch_that_only_warns_keeps_its_results():
    x = np.zeros(2, I32)
    with pytest.warns(nbgpu.KernelWarning, match="has value = 7"):
        kernel("__global__ void k(int* x) { int value = 7;\n x[1] = value; }", check=True)[1, 2](x)
    assert x.tolist() == [0, 7]


def test_in_a_kernel_that_another_launched():
    source = "__global__ void k(int* x, int depth) { if (depth < 2) k<<<1, 1>>>(x, depth + 1);\n x[depth] = 1; }"
    assert fault(kernel(source)[1, 1], np.zeros(2, I32), 0).findings[0].variables["depth"] == 2


@needs_programs
def test_in_a_program():
    source = """__global__ void k(int* x, int step) { int i = threadIdx.x * step; x[i] = 1; }
    __global__ void racing(int* x) { int half = threadIdx.x / 2; x[half] = threadIdx.x; }
    int main() { int* x; cudaMalloc(&x, 16); racing<<<1, 4>>>(x); k<<<1, 4>>>(x, 3); cudaDeviceSynchronize(); }"""
    with pytest.raises(nbgpu.ProgramError) as caught:
        nbgpu.run(source.replace("cudaDeviceSynchronize()", "return cudaDeviceSynchronize()"))
    race, outside = caught.value.run.findings
    assert (race.variables["half"], outside.variables["i"], outside.variables["step"]) == (0, 6, 3)
