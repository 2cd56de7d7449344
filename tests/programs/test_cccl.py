"""Whole programs that use Thrust and CUB, and what they are told of their mistakes."""

import re
from pathlib import Path

import pytest

import nbgpu
from nbgpu.engine import library_kernels
from tests.support.cccl import needs_cccl
from tests.support.helpers import marked_line, needs_programs
from tests.support.vendors import nvcc

pytestmark = [needs_programs, needs_cccl, pytest.mark.usefixtures("cxx_library")]

PROGRAMS = sorted(Path(__file__).with_name("cccl").glob("*.cu"))
START = """#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/transform.h>
int main() {
    thrust::device_vector<int> x(1000, 2);
"""
SUM = 'printf("%d", thrust::reduce(x.begin(), x.end()));  // HERE'
TRANSFORM = "thrust::transform(x.begin(), x.end(), x.begin(), %s);"


def program(*rows):
    return START + "".join(f"    {row}\n" for row in rows) + "}"


def failure(source, **options):
    with pytest.raises(nbgpu.ProgramError) as caught:
        nbgpu.run(source, **options)
    return caught.value


@pytest.mark.vendor
@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.name)
def test_results_agree_with_the_cxx_library_and_the_checker_finds_nothing(path):
    run = nbgpu.run(path, check=True)
    assert run.stdout.splitlines() == re.findall(r'agree\("(.*?)"', path.read_text())
    assert (run.stderr, run.findings, run.warnings) == ("", [], [])


@pytest.mark.vendor
@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.name)
def test_a_program_is_real_cuda(path, tmp_path):
    nvcc(path, "--extended-lambda", "-ptx", "-o", tmp_path / "program.ptx")


@pytest.mark.vendor
def test_a_librarys_kernel_is_named_and_is_compiled_once_for_all_programs(monkeypatch):
    run = nbgpu.run(program(SUM))
    assert (run.stdout, run.stderr, run.warnings) == ("2000", "", [])
    assert [launch.kernel for launch in run.launches] == [
        "thrust::uninitialized_fill",
        "cub::DeviceReduceSingleTileKernel",
    ]
    monkeypatch.delattr(library_kernels, "compile_kernel")
    assert nbgpu.run(program("x[3] = 5;", "thrust::device_vector<char> other;", SUM)).stdout == "2003"


@pytest.mark.vendor
def test_a_range_that_is_too_long_is_shown_at_the_call():
    source = program("thrust::reduce(x.begin(), x.end() + 50);  // HERE")
    error = failure(source)
    fault, end = error.run.findings
    assert (fault.kind, fault.line, end.line) == ("out-of-bounds", marked_line(source), marked_line(source))
    assert "check the ends and counts" in fault.help
    assert "threw a `thrust::system_error` that nothing caught" in error.message
    assert "illegal memory access" in end.detail


@pytest.mark.vendor
def test_a_race_in_a_lambda_is_found_unasked():
    source = program(
        "int* total = thrust::raw_pointer_cast(x.data());",
        "thrust::for_each(x.begin() + 1, x.end(), [=] __device__(int value) {",
        "    *total += value;  // HERE",
        "});",
    )
    assert [(found.kind, found.line) for found in nbgpu.run(source).findings] == [("race", marked_line(source))]


@pytest.mark.vendor
def test_an_edit_to_a_lambda_is_not_hidden_by_the_cache():
    for factor in (3, 4):
        step = TRANSFORM % f"[] __device__(int v) {{ return v * {factor}; }}"
        assert nbgpu.run(program(step, SUM)).stdout == str(2000 * factor)


@pytest.mark.vendor
@pytest.mark.parametrize(
    ("row", "options", "words"),
    [
        ("thrust::reduce(x.begin(), x.end(), x);  // HERE", {}, ""),
        ("thrust::sort(x.begin(), x.end());  // HERE", {}, "add `#include <thrust/sort.h>`"),
        (f"struct F {{ int operator()(int) const {{ return 1; }} }}; {TRANSFORM % 'F()'}  // HERE", {}, "`__device__`"),
        (SUM, {"device": "cpu:wave64"}, "written for warps of 32 lanes"),
    ],
    ids=["inside", "header", "host_functor", "wave64"],
)
def test_an_error_is_at_the_users_line(row, options, words):
    with pytest.raises(nbgpu.CompileError) as caught:
        nbgpu.run(program(row), **options)
    assert {error.line for error in caught.value.diagnostics} == {marked_line(program(row))}
    assert words in str(caught.value)
    assert "_SM_" not in str(caught.value)


@pytest.mark.vendor
def test_a_lambda_that_is_not_marked_runs_with_a_warning():
    source = program(TRANSFORM % "[](int v) { return v + 1; }" + "  // THERE", SUM)
    run = nbgpu.run(source)
    assert run.stdout == "3000"
    assert [(warning.code, warning.line) for warning in run.warnings] == [
        ("vendor-compiler", marked_line(source, "THERE"))
    ]


@pytest.mark.vendor
def test_a_lambda_may_call_a_function_of_another_file(tmp_path):
    step = TRANSFORM % "[] __device__(int v) { return twice(v); }"
    (tmp_path / "main.cu").write_text("__device__ int twice(int);\n" + program(step, SUM))
    (tmp_path / "twice.cu").write_text("__device__ int twice(int v) { return 2 * v; }")
    assert nbgpu.run([tmp_path / "main.cu", tmp_path / "twice.cu"]).stdout == "4000"


@pytest.mark.vendor
def test_a_span_gives_its_name_to_the_memory_and_a_macro_turns_its_assertions_on():
    source = """#include <cuda/std/span>
__global__ void k(cuda::std::span<int> items) {
    items[threadIdx.x] = 1;  // HERE
}
int main() {
    int* memory;
    cudaMalloc(&memory, 40);
    k<<<1, 11>>>({memory, 10});
}"""
    for defines, kind, array in (({}, "out-of-bounds", "items"), ({"CCCL_ENABLE_ASSERTIONS": 1}, "assert", None)):
        [found] = nbgpu.run(source, defines=defines).findings
        assert (found.kind, found.array, found.line) == (kind, array, marked_line(source))
