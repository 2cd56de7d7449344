"""Kernels that launch kernels."""

import numpy as np
import pytest

import nbgpu
from tests.support.helpers import compile_error, fault, kernel, marked_line, needs_programs

SORTS = """\
template <class T> static __global__ void sort(T* x, int n) {
    if (n < 2) return;
    T pivot = x[n - 1];
    int below = 0;
    for (int i = 0; i < n; ++i)
        if (x[i] < pivot || i == n - 1) { T kept = x[i]; x[i] = x[below]; x[below++] = kept; }
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    sort<<<1, 1, 0, stream>>>(x, below - 1);
    sort<<<1, 1, 0, cudaStreamFireAndForget>>>(x + below, n - below);
    cudaStreamDestroy(stream);
}
"""


def test_a_template_that_launches_itself_sorts():
    x = np.random.default_rng(1).random(200, np.float32)
    expected, sort = np.sort(x), kernel(SORTS)[1, 1]
    assert (sort.check(x, len(x)).findings, (x == expected).all()) == ([], False)
    sort(x, len(x))
    assert x.tolist() == expected.tolist()


FAMILY = """\
struct alignas(16) Step { short by; float* into; };
__device__ float total;
__global__ void add(char scale, Step step, const float* from, bool negate) {
    extern __shared__ float staged[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    staged[threadIdx.x] = from[i];
    __syncthreads();
    step.into[i] = (negate ? -scale : scale) * staged[threadIdx.x ^ 1] + step.by;  // STORE
}
__global__ void sum(float* x, int n, float* scratch) {
    for (int i = 0; i < n; ++i) total += x[i];
    free(scratch);
    printf("tail");
}
#define LAUNCH(k, ...) k<<<2, 32, 128>>>(__VA_ARGS__)
__device__ void both(float* x, float* scratch) {
    LAUNCH(add, 2, Step{1, scratch}, x, false);
    LAUNCH(add, 3, Step{0, x}, scratch, true);
    cudaMemsetAsync(x, 0, sizeof *x);
}
__global__ void parent(float* x) {
    float* scratch = (float*)malloc(64 * sizeof *x);
    sum<<<1, 1, 0, cudaStreamTailLaunch>>>(x, 64, scratch);
    both(x, scratch);
    printf("parent ");
}
"""


@pytest.mark.parametrize(
    "options", [{"check": True}, pytest.param({"device": "cpu:wave64", "lowering": "lanes"}, marks=pytest.mark.vendor)]
)
def test_children_run_in_their_streams_order_and_a_tail_launch_last(options):
    module, x = nbgpu.compile(FAMILY, **options), np.arange(64, dtype=np.float32)
    expected = np.where(x > 0, -3 * (2 * x + 1), 0)
    assert module["parent"][1, 1](x).stdout == "parent tail"
    assert (x.tolist(), module.symbols["total"]) == (expected.tolist(), expected.sum())
    assert list(module) == ["add", "sum", "parent"]


def test_the_profiler_counts_the_children_too():
    profile = nbgpu.compile(FAMILY)["parent"][1, 1].profile(np.zeros(64, np.float32))
    assert (profile.lines[marked_line(FAMILY, "STORE")].global_stores, profile.sampled) == (4, False)


MISTAKES = """\
__global__ void child(int* p) {
    p[threadIdx.x] += 1;  // CHILD
}
__global__ void parent(int* x, int which) {
    __shared__ int kept[4];
    x[threadIdx.x] = 1;  // FIRST
    if (which != 1) __syncthreads();
    if (threadIdx.x) return;
    child<<<which != 2, 4>>>(which == 3 ? kept : which == 4 ? x + 2 : x);  // LAUNCH
    if (which == 2) printf("%s %d", cudaGetErrorName(cudaPeekAtLastError()), cudaGetLastError() + cudaGetLastError());
    if (which == 5) x[0] = 7;  // LATE
}
"""


def test_a_childs_faults_are_at_its_own_line_and_name_the_launch():
    parent, launch_line = nbgpu.compile(MISTAKES)["parent"][1, 4], marked_line(MISTAKES, "LAUNCH")
    [finding] = fault(parent, nbgpu.zeros(9, np.int32)[2:6], 4).findings
    assert (finding.line, finding.array, finding.index, finding.size) == (marked_line(MISTAKES, "CHILD"), "p", 4, 4)
    assert f"launched at line {launch_line} by thread (0, 0, 0)" in finding.notes[0]
    [finding] = fault(parent, np.zeros(4, np.int32), 3).findings
    assert (finding.kind, finding.line, finding.array) == ("address-space", launch_line, "kept")
    with pytest.warns(nbgpu.KernelWarning, match=r"the grid is \(0, 1, 1\)"):
        assert parent(np.zeros(4, np.int32), 2).stdout == "cudaErrorInvalidConfiguration 9"


def test_the_checker_finds_races_between_a_child_and_its_parent():
    parent, x = nbgpu.compile(MISTAKES)["parent"][1, 4], np.zeros(4, np.int32)
    assert parent.check(x, 0).findings == []
    for which, mark, remedy in ((1, "FIRST", "__syncthreads"), (5, "LATE", "cudaStreamTailLaunch")):
        [finding] = parent.check(x, which).findings
        lines = marked_line(MISTAKES, "CHILD"), marked_line(MISTAKES, mark)
        assert (finding.kind, finding.line, finding.other_line, remedy in finding.help) == ("race", *lines, True)
    assert not x.any()


def test_a_port_says_that_the_target_has_no_such_launch():
    for target in ("hip", "opencl"):
        notes = [note for note in nbgpu.port(MISTAKES, target).notes if note.code == "launch"]
        assert [(note.level, note.line) for note in notes] == [("manual", marked_line(MISTAKES, "LAUNCH"))]


def test_launches_without_end_stop_at_the_timeout():
    with pytest.raises(nbgpu.KernelTimeout):
        kernel("__global__ void k() { k<<<1, 1, 0, cudaStreamTailLaunch>>>(); }", timeout=0.2)[1, 1]()


def test_a_kernel_cannot_wait_for_its_children():
    source = "__global__ void k(int n) {\nif (n) k<<<1, 1>>>(0);\ncudaDeviceSynchronize();  // HERE\n}"
    error = compile_error(source)
    assert (error.diagnostics[0].line, "cudaStreamTailLaunch" in error.help) == (marked_line(source), True)


@needs_programs
@pytest.mark.vendor
def test_a_program_of_two_files(tmp_path):
    (tmp_path / "child.cu").write_text(SORTS + "__global__ void sort_ints(int* x, int n) { sort<<<1, 1>>>(x, n); }")
    (tmp_path / "main.cu").write_text("""#include <stdio.h>
    __global__ void sort_ints(int* x, int n);
    static __managed__ int x[] = {3, 1, 2};
    static __global__ void start() { sort_ints<<<1, 1>>>(x, 3); }
    int main() { start<<<1, 1>>>(); int status = cudaDeviceSynchronize(); printf("%d %d%d%d", status, x[0], x[1], x[2]); }
    """)
    run = nbgpu.run([tmp_path / "main.cu", tmp_path / "child.cu"], flags=["-rdc=true", "-lcudadevrt"])
    assert (run.stdout, run.findings, run.warnings) == ("0 123", [], [])
