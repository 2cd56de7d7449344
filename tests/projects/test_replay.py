"""Recorded runs, replayed through ports that are right and through ports with planted mistakes."""

import contextlib
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import nbgpu
from nbgpu.cli import main
from tests.projects import solver
from tests.support.helpers import marked_line, needs_programs, require

pytestmark = needs_programs


@contextlib.contextmanager
def within(folder):
    before = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, private_cache):
    folder = solver.write(tmp_path_factory.mktemp("solver"))
    with within(tmp_path_factory.mktemp("elsewhere")):
        sources = sorted((folder / "src").iterdir())
        return folder, nbgpu.run(sources, include_dirs=[folder / "include"], device="cpu", record=True)


def verdicts(proof):
    return {(row.kernel, row.verdict) for row in proof.rows}


def line_in(text, piece):
    return text[: text.index(piece)].count("\n") + 1


RIGHT = {("scale<float>", "proved"), ("smooth", "proved"), ("total", "proved"), ("never", "not proved")}


def test_a_recording_has_each_launchs_memory_and_says_what_it_left_out(recorded):
    _, run = recorded
    assert [(row["launch"], row["kernel"]) for row in run.recording.rows] == [
        *[(1, "scale<float>"), (2, "smooth"), (3, "smooth"), (4, "smooth"), (7, "total")]
    ]
    [field] = run.recording.launches[0].blocks
    before = np.arange(512, dtype=np.float32) ** 2 % 17
    np.testing.assert_array_equal(field.before.view(np.float32), before)
    np.testing.assert_array_equal(
        field.after.view(np.float32)[:256], before[:256] * 1.5 + np.minimum(np.arange(256), 3)
    )
    assert "left out 2 launches of `smooth`: only the first 3" in repr(run.recording)
    assert "5 of 7 launches recorded" in repr(run)


def test_a_right_port_is_proved_on_both_warp_sizes_and_reported(recorded, tmp_path):
    folder, run = recorded
    port = nbgpu.port(folder, "hip")
    port.files["src/main.cu"] += "// <script>\n"
    proof = nbgpu.replay(run, port, ["cpu", "cpu:wave64"])
    assert proof
    assert (verdicts(proof), proof.unproved, len(proof.rows)) == (RIGHT, ["never"], 11)
    assert "3 of 4 kernels proved on cpu and cpu:wave64" in repr(proof)
    proof.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    for piece in (
        "cpu:wave64",
        "5e-05",
        "it never ran",
        "hipMallocManaged",
        "offload-arch",
        "left out 2",
        "&lt;script",
    ):
        assert piece in page
    assert not any(piece in page for piece in ("<script", "<link", "src=", "nbgpu-"))


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("weights[1] * before[i]", "weights[0] * before[i]", "differs"),
        pytest.param("min(i + 1, n - 1)]", "i + 2 * n]", "fails", marks=pytest.mark.sweep),
        pytest.param("weights[2] *", "missing *", "fails", marks=pytest.mark.sweep),
    ],
)
def test_a_planted_mistake_is_found_at_its_first_launch_and_line(recorded, old, new, verdict):
    folder, run = recorded
    port = nbgpu.port(folder, "hip")
    text = port.files["src/steps.cu"] = port.files["src/steps.cu"].replace(old, new)
    proof = nbgpu.replay(run, port)
    first = proof.first_difference
    assert (proof.ok, first.launch, first.kernel, first.verdict) == (False, 2, "smooth", verdict)
    assert ("total", "proved") in verdicts(proof)
    if verdict == "differs":
        assert (first.argument, first.mismatches) == ("after", 255)  # The field starts with a zero.
        assert f"line {line_in(text, new)} of src/steps.cu" in first.reason
    else:
        assert (first.span.file, first.span.line) == ("src/steps.cu", line_in(text, new))


@pytest.mark.sweep
def test_the_kernels_are_proved_in_opencl_on_pocl_and_in_a_saved_folder(recorded, tmp_path):
    require(any(device.backend == "opencl" for device in nbgpu.devices()), "an OpenCL driver")
    folder, run = recorded
    port = nbgpu.port(folder, "opencl")
    assert verdicts(nbgpu.replay(run, port, "opencl:cpu")) == RIGHT
    nbgpu.port(folder, "opencl", flags=["-cl-std=CL3.0"]).save(tmp_path / "later")
    assert "sub_group_shuffle" in (tmp_path / "later/src/main.cl").read_text()
    assert verdicts(nbgpu.replay(run, tmp_path / "later", "cpu:wave64")) == RIGHT
    port.files["src/steps.cl"] = port.files["src/steps.cl"].replace("i - 1", "i - 2")
    port.save(tmp_path / "out")
    assert nbgpu.replay(run, tmp_path / "out", "opencl:cpu").first_difference.launch == 2


@pytest.mark.sweep
def test_the_command_names_the_line_that_counts_on_32_lanes(tmp_path, capsys):
    narrow = dict(start=("step = warpSize / 2", "step = 16"))
    folder = solver.write(tmp_path / "solver", **narrow)
    before = solver.contents(folder)
    words = ["port", str(folder), "hip", "-o", str(tmp_path / "out"), "--verify", "--report", str(tmp_path / "r.html")]
    assert main(words) == 1
    assert solver.contents(folder) == before
    place = f"line {line_in(solver.FILES['src/main.cu'], 'step = warpSize')} of src/main.cu"
    for text in (capsys.readouterr().out, (tmp_path / "r.html").read_text("utf-8")):
        assert f"wrong with 64 lanes and right with 32 (see {place}" in text
    assert main([*words[:3], "--verify", "-d", "cpu"]) == 0


@pytest.mark.sweep
@pytest.mark.parametrize("build", ["make -s", "cmake -B . && cmake --build ."])
def test_the_ported_build_files_build_a_program_that_runs(recorded, build, tmp_path):
    port = nbgpu.port(recorded[0], "hip")
    port.save(tmp_path)
    line = f"PATH=$PATH:{Path(sys.executable).parent}; cd {tmp_path} && {build} && ./solver > printed"
    assert main(["exec", "sh", "-c", line]) == 0
    assert (tmp_path / "printed").read_text() == recorded[1].stdout == "done\n"


HABITS = r"""
#include <stdio.h>
struct Row { float* values; int count; };
struct Table { Row* rows; int count; };
__device__ int calls;
__global__ void nested(Table table) {
    Row& row = table.rows[threadIdx.x];
    row.values[row.count - 1] = row.values[0] * 0.1f + 1;  // HERE
    if (!threadIdx.x) calls += 1, table.rows[2].values = row.values + 1, printf("%d %.4f\n", calls, row.values[3]);
}
__global__ void keep_odd(const int* x, int* kept, int* count) {
    int v = x[blockIdx.x * 64 + threadIdx.x];
    if (v % 2) kept[atomicAdd(count, 1)] = v;
}
__global__ void number(int* x) { x[threadIdx.x] = threadIdx.x + 5; }
__global__ void stamp(long* out) { *out = clock64(); }
int main(int argc, char** argv) {
    Row* rows; int *x; long* when;
    cudaMallocManaged(&rows, 3 * sizeof(Row)), cudaMallocManaged(&x, 4 * 1028), cudaMalloc(&when, 8);
    for (int i = 0; i < 2; ++i) cudaMallocManaged(&rows[i].values, 16), rows[i].count = 4, rows[i].values[0] = i + argc;
    for (int i = 0; i < 1028; ++i) x[i] = i < 512 ? i : 0;
    for (int i = 0; i < 2; ++i) nested<<<1, 2>>>({rows, 2});
    keep_odd<<<8, 64>>>(x, x + 512, x + 1024);
    number<<<1, 8>>>(x);
    if (argc < 3) stamp<<<1, 1>>>(when);
    cudaDeviceSynchronize();
    printf("took %f ms\n", (double)clock());
}
"""


@pytest.mark.sweep
def test_pointers_in_memory_variables_output_and_what_is_not_repeatable():
    run, port = nbgpu.run(HABITS, record=True), nbgpu.port(HABITS, "hip")
    proof = nbgpu.replay(run, port, "cpu:wave64")
    assert verdicts(proof) == {
        *((name, "proved") for name in ("nested", "keep_odd", "number")),
        ("stamp", "not proved"),
    }
    assert "does not give the same result twice" in repr(proof)
    port.source = port.source.replace("* 0.1f", "* 0.2f").replace("blockIdx.x * 64 +", "511 - blockIdx.x * 64 -")
    port.source = port.source.replace("threadIdx.x + 5", "12 - threadIdx.x")  # Only a counter frees the order.
    proof = nbgpu.replay(run, port)
    assert verdicts(proof) == {
        ("nested", "differs"),
        ("number", "differs"),
        ("keep_odd", "proved"),
        ("stamp", "not proved"),
    }
    first = proof.first_difference
    assert (first.argument.startswith("table.rows["), first.index) == (True, (3,))
    assert "it prints '1 1.2000', and should print '1 1.1000'" in first.reason
    assert f"line {marked_line(port.source)} of kernel.hip" in first.reason
    assert ("nested", "proved") in verdicts(nbgpu.replay(run, port, rtol=0.5))


@pytest.mark.sweep
def test_two_programs_are_compared(tmp_path):
    source = HABITS.replace("keep_odd<<<8, 64>>>", "keep_odd<<<1, 1>>>")
    first, same = (nbgpu.run(text, "a b", record=True) for text in (source, nbgpu.port(source, "hip").source))
    assert nbgpu.compare([first, same])
    other = nbgpu.compare([first, nbgpu.run(source, "a b c", record=True)])
    assert [row.argument.partition(":")[0] for row in other.rows if not row.ok] == ["output", "after launch 1, nested"]
    other.save(tmp_path / "comparison.html")
    assert "should print" in (tmp_path / "comparison.html").read_text("utf-8")
    small = nbgpu.run(source, "a b", record=1000)
    assert small.recording.nbytes <= 1000
    assert "`number`: its memory does not fit in 1000 bytes" in repr(small.recording)


@pytest.mark.sweep
def test_integers_that_look_like_an_address_stay_as_they_are():
    source = """__global__ void k(int* x) { x[2] = x[0] + x[1]; }
    int main() { int* x; cudaMallocManaged(&x, 16); memcpy(x, &x, 8); k<<<1, 1>>>(x); cudaDeviceSynchronize(); }"""
    assert verdicts(nbgpu.replay(nbgpu.run(source, record=True), "cuda")) == {("k", "proved")}


OPENCL_HOST = r"""
#include <CL/cl.h>
#include <stdio.h>
int main(void) {
    static char text[999]; const char* start = text; float x[128]; size_t all = 128, group = 32;
    cl_platform_id platform; cl_device_id device;
    fread(text, 1, 998, fopen("flip.cl", "r"));
    for (int i = 0; i < 128; ++i) x[i] = i;
    clGetPlatformIDs(1, &platform, 0), clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, 0);
    cl_context context = clCreateContext(0, 1, &device, 0, 0, 0);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, 0);
    cl_program program = clCreateProgramWithSource(context, 1, &start, 0, 0);
    clBuildProgram(program, 0, 0, "-DBY=2", 0, 0);
    cl_kernel kernel = clCreateKernel(program, "flip", 0);
    cl_mem memory = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x, x, 0);
    clSetKernelArg(kernel, 0, sizeof memory, &memory), clSetKernelArg(kernel, 1, 128, 0);
    return clEnqueueNDRangeKernel(queue, kernel, 1, 0, &all, &group, 0, 0, 0) || clFinish(queue);
}"""
FLIP = """__kernel void flip(__global float* x, __local float* tile) {
    tile[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = BY * tile[31 - get_local_id(0)];
}"""


@pytest.mark.sweep
def test_an_opencl_program_proves_its_ports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "host.c").write_text(OPENCL_HOST)
    (tmp_path / "flip.cl").write_text(FLIP)
    run, port = nbgpu.run(tmp_path / "host.c", record=True), nbgpu.port(tmp_path, "cuda", defines={"BY": 2})
    assert nbgpu.replay(run, "hip", "cpu:wave64")
    assert nbgpu.replay(run, port)
    port.files["flip.cu"] = port.files["flip.cu"].replace("31 - ", "")
    assert nbgpu.replay(run, port).first_difference.mismatches == 128


def test_mistakes_say_what_to_do(recorded):
    _, run = recorded
    with pytest.raises(nbgpu.ArgumentError, match="record=True"):
        nbgpu.replay(nbgpu.Run("cpu", 0, "", "", 0), "hip")
    with pytest.raises(nbgpu.ArgumentError, match="wants a port"):
        nbgpu.replay(run, "__global__ void k() {}")
    with pytest.raises(nbgpu.ArgumentError, match="number of bytes"):
        nbgpu.run("int main() {}", record="yes")
    proof = nbgpu.replay(run, nbgpu.port("__global__ void other() {}", "hip"))
    assert (proof.ok, repr(proof).splitlines()[0]) == (False, "Nothing was proved")
