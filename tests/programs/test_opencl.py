"""OpenCL host programs print what they print on PoCL, and their mistakes are shown at their lines."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import nbgpu
from nbgpu.frontends import opencl_host
from nbgpu.programs import stand_ins
from nbgpu.programs.commands import gpu_compilers
from nbgpu.programs.opencl_api.statuses import Status
from nbgpu.toolchain import opencl_wheel
from tests.support.helpers import marked_line, needs_programs, require

pytestmark = needs_programs

FOLDER = Path(__file__).parent / "opencl"
POCL = Path(__file__).parents[2] / ".pocl"

# It reads as C alone, and its kernel has a mistake if there is an argument.
CELL = r"""#include <OpenCL/opencl.h>
#include <stdio.h>
#include <stdlib.h>
const char *text = R"(__kernel void k(__global int *x, int n) {
    x[get_global_id(0) + n] = 7; // HERE
})";
int main(int argc, char **argv) {
    int n = argc - 1, *got = malloc(16);
    cl_device_id device;
    clGetDeviceIDs(NULL, CL_DEVICE_TYPE_GPU, 1, &device, NULL);
    cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_GPU, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    cl_mem x = clCreateBuffer(context, 0, 16, NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof x, &x), clSetKernelArg(kernel, 1, sizeof n, &n);
    size_t size = 4;
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, NULL, 0, NULL, NULL);
    if (!clEnqueueReadBuffer(queue, x, CL_TRUE, 0, 16, got, 0, NULL, NULL)) printf("%d\n", got[3]);
}
"""


@pytest.fixture(autouse=True)
def _beside_the_kernels(monkeypatch):
    require(opencl_wheel.home(), opencl_wheel.REQUIREMENT)
    monkeypatch.chdir(FOLDER)


def on_pocl(name, folder, *flags):
    compiler = shutil.which("gcc" if name.endswith(".c") else "g++")
    require(compiler and (POCL / "lib/libOpenCL.so").exists(), "PoCL from conda-forge, with gcc,")
    # PoCL comes with Khronos's C headers, but not with the C++ bindings.
    folders = [POCL / "include"] if name.endswith(".c") else [opencl_host.ADAPTERS, opencl_wheel.home()]
    linking = [f"-L{POCL / 'lib'}", f"-Wl,-rpath,{POCL / 'lib'}", "-lOpenCL", "-pthread"]
    command = [compiler, "-w", *flags, *(f"-I{each}" for each in folders), name, *linking, "-o", folder / "program"]
    subprocess.run(command, check=True, capture_output=True)
    environment = os.environ | {"POCL_CACHE_DIR": str(folder)}
    return subprocess.run([folder / "program"], env=environment, check=True, capture_output=True, text=True).stdout


def test_every_call_gives_what_it_gives_on_pocl(tmp_path):
    expected = on_pocl("interface.c", tmp_path).splitlines()
    assert len(expected) > 200
    assert nbgpu.run(Path("interface.c"), spot_check=False).stdout.splitlines() == expected


@pytest.mark.sweep
@pytest.mark.parametrize("options", [{"check": True}, {"lowering": "lanes", "device": "cpu:wave64"}], ids=str)
def test_the_calls_give_the_same_in_other_modes(options, tmp_path):
    try:
        run = nbgpu.run(Path("interface.c"), **options)
    except nbgpu.KernelFault as fault:  # For its calls that are meant to fail.
        run = fault.run
    assert run.stdout == on_pocl("interface.c", tmp_path)
    assert any(launch.lowering == "lanes" for launch in run.launches) == ("lowering" in options)


@pytest.mark.sweep
@pytest.mark.parametrize("version", ["OLD", "NEW"])
def test_the_cxx_bindings_give_what_they_give_on_pocl(version, tmp_path):
    run = nbgpu.run(Path("bindings.cpp"), defines={version: 1})
    assert run.stdout == on_pocl("bindings.cpp", tmp_path, f"-D{version}")
    assert [finding.line for finding in run.findings] == [marked_line(Path("bindings.cpp").read_text())]


@pytest.mark.sweep
def test_images_give_what_they_give_on_pocl_and_prove_their_ports(tmp_path):
    expected = on_pocl("images.c", tmp_path).splitlines()
    run = nbgpu.run(Path("images.c"), record=True)
    assert len(expected) > 100
    assert run.stdout.splitlines() == expected
    require(any(device.backend == "opencl" for device in nbgpu.devices()), "an OpenCL driver")
    for target, device in ("cuda", "cpu"), ("opencl", "opencl:cpu"):
        assert [row.verdict for row in nbgpu.replay(run, target, device).rows] == ["proved"] * 3


@pytest.mark.sweep
def test_the_queries_agree_with_kernels_of_3_0_and_no_port_is_blamed_for_uneven_groups():
    run = nbgpu.run(Path("later.c"), record=True, spot_check=False)
    assert run.stdout.splitlines() == [
        *("0 groups 8 4 sub-groups 1 1", "0 groups 72 28 sub-groups 1 1", "local size 96", "local size 0"),
        *("variables 20", "0 -72 -72 72 72 72 -72 -72 72", "-54", "0 progress 1 4", "0 in 1.2: 20 -54"),
        *("features 1 0", "pixel 64", "codes -38 -40 -39 -40 -30 -40 -30"),
    ]
    rows = nbgpu.replay(run, "cuda", "cpu").rows
    assert [row.verdict for row in rows] == ["not proved"] * 2 + ["proved"] * 3
    assert "uneven groups" in rows[0].reason
    assert [row.verdict for row in nbgpu.replay(run, "opencl", "cpu").rows] == ["proved"] * 5


def test_the_statuses_are_those_of_the_header():
    defined = {tuple(row.split()[1:3]) for row in (opencl_wheel.home() / "CL/cl.h").read_text().splitlines()}
    assert {(f"CL_{status.name}", str(status.value)) for status in Status} <= defined


def mistake(name, **options):
    try:
        return nbgpu.run(Path("mistakes.c"), [name], **{"spot_check": False, **options})
    except nbgpu.ProgramError as error:
        return error.run


def place(mark):
    file, _, mark = mark.rpartition(":")
    return file or "mistakes.c", marked_line(Path(file or "mistakes.c").read_text(), mark)


@pytest.mark.parametrize(
    ("name", "kind", "mark", "status", "words"),
    [
        ("out_of_bounds", "out-of-bounds", "faulty.cl:store", -5, "guard the write with `if (get_global_id(0) < 64)`"),
        ("out_of_the_part", "out-of-bounds", "faulty.cl:store", -5, "index 8, but `x` has 8 elements"),
        ("out_by_an_offset", "out-of-bounds", "faulty.cl:store", -5, "with the global offset {1}"),
        ("local_in_elements", "out-of-bounds", "faulty.cl:tile", -5, "`clSetKernelArg` counts bytes; pass 32 as"),
        ("large_group", "out-of-bounds", "faulty.cl:square", -5, "global size `{64}` and the local size `{4}`"),
        ("no_wait", "call", "launch", 0, "call `clFinish(queue)`"),
        ("uneven", "launch", "launch", -54, "round it up to {64}"),
        ("unset", "launch", "launch", -52, "argument 0, `__global int* x`, has not been set"),
        ("quoted", "call", "quoted", -11, "undeclared identifier 'missing'"),
        ("cascade", "call", "quoted", -48, "undeclared identifier 'missing'"),
        ("wild", "copy", "wild", -30, "cannot reach all of the host's array"),
        ("wild_result", "crash", "wild_result", None, "a bad pointer"),
        ("version", "call", "version", -11, "add `-cl-std=CL3.0` to the options of `clBuildProgram`"),
        ("option", "call", "option", -43, "`-cl-nv-verbose`"),
        ("name", "call", "name", -46, "the program has `store`, `clash`"),
        ("host_array", "host-pointer", "host_array", -38, "`clCreateBuffer`"),
        ("no_ampersand", "call", "no_ampersand", -38, "with `&`"),
        ("released_argument", "use-after-free", "released_argument", -38, "it was released at line"),
        ("released_twice", "use-after-free", "released_twice", -38, "it was released at line"),
        ("wrong_object", "call", "wrong_object", -36, "in place of its command queue"),
        ("long_for_buffer", "copy", "long_for_buffer", -30, "it takes 256 bytes, and the buffer has 32"),
        ("long_for_heap", "copy", "long_for_heap", -30, "it takes 32 bytes, and the array has 16"),
        ("for_ever", "call", "for_ever", -59, "call `clSetUserEventStatus`"),
        ("image_format", "call", "image_format", -10, "for three channels, use `CL_RGBA`"),
        ("image_for_heap", "copy", "image_for_heap", -37, "it takes 64 bytes, and the array has 16"),
        ("region_in_bytes", "copy", "region_in_bytes", -30, "the region {16, 4, 1}, and the image {4, 4, 1}"),
        ("image_for_buffer", "call", "image_for_buffer", -38, "in place of its buffer"),
        ("image_access", "call", "image_access", -50, "which has `CL_MEM_READ_ONLY`"),
        ("out_of_the_image", "out-of-bounds", "faulty.cl:paint", -5, "`picture`"),
        ("svm", "call", "svm", 0, "lacks shared virtual memory"),
        ("as_pointer", "device-pointer", "as_pointer", None, "`clEnqueueMapBuffer`"),
        ("after_unmap", "use-after-free", "after_unmap", None, "was unmapped at line"),
    ],
)
def test_a_mistake_is_shown_once_at_its_line(name, kind, mark, status, words):
    run = mistake(name)
    [finding] = run.findings
    assert (finding.kind, (finding.file, finding.line)) == (kind, place(mark))
    assert words in str(finding)
    assert run.stdout.split()[:1] == ([] if status is None else [str(status)])
    if ":" in mark:
        assert f"launched at line {place('launch')[1]} of mistakes.c" in str(finding)
        assert "called from" not in str(finding)


def test_the_sizes_that_a_remedy_gives_mend_the_launch():
    run = mistake("none_with_that_group")
    assert (run.ok, run.stdout, len(run.launches)) == (True, "0\n", 1)


def test_a_text_that_is_in_no_file_is_named_by_its_call():
    [finding] = mistake("made").findings
    assert (finding.line, finding.span.text) == (2, "int a = b;")
    assert finding.file.startswith("the source given at line")


def test_races_are_warned_of_and_the_checker_finds_more():
    [race] = mistake("race", spot_check=True).findings
    assert (race.kind, race.severity, (race.file, race.line)) == ("race", "warning", place("faulty.cl:clash"))
    with pytest.raises(nbgpu.KernelFault) as raised:
        nbgpu.run(Path("mistakes.c"), ["unwritten"], check=True)
    assert raised.value.findings[0].line == place("faulty.cl:add")[1]
    assert "`clEnqueueFillBuffer` it first" in raised.value.findings[0].help


@pytest.mark.sweep
def test_a_timeout_names_the_kernel():
    with pytest.raises(nbgpu.KernelTimeout, match="in `spin`, launched at line"):
        nbgpu.run(Path("mistakes.c"), ["spin"], timeout=3, spot_check=False)


def test_launches_and_copies_are_in_the_history_and_the_memory_goes_back():
    run = mistake("none")
    assert run.ok
    assert [(launch.kernel, launch.grid, launch.block) for launch in run.launches] == [("store", (8, 1, 1), (8, 1, 1))]
    context = nbgpu.runtime.context.current()
    records = [(record.name, record.language) for record in context.log.snapshot().records]
    assert records[-2:] == [("store", "opencl"), ("to the host", "opencl")]
    with context.ledger.settled():
        assert (context.ledger.peak, context.ledger.used) == (512, {"cpu": 0})


def test_a_cell_runs_and_its_kernel_has_the_cells_lines(shell, capsys):
    shell.run_cell(f"%%kernel --no-spot-check\n{CELL}").raise_error()
    assert capsys.readouterr().out.startswith("7\n")
    shell.run_cell(f"%%kernel opencl --no-spot-check --args wrong\n{CELL}").raise_error()
    assert f"  {marked_line(CELL) + 1} |     x[get_global_id(0) + n] = 7;" in capsys.readouterr().err
    shell.run_cell(f"%%kernel --no-run\n{CELL}").raise_error()
    assert capsys.readouterr() == ("", "")


def test_the_stand_in_for_nvcc_builds_it(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("main.c").write_text(CELL)
    assert gpu_compilers.main("nvcc", "", "main.c", "-lOpenCL", "-o", "main") == stand_ins.main("run", "main") == 0
    output = capfd.readouterr()
    assert (output.out, "warning" in output.err) == ("7\n", False)


@pytest.mark.sweep
def test_one_program_may_call_both_cuda_and_opencl():
    source = CELL.replace("malloc(16);", "(int *)malloc(16);\n    speak<<<1, 1>>>(), cudaDeviceSynchronize();")
    run = nbgpu.run(source.replace("int main", '__global__ void speak() { printf("CUDA\\n"); }\nint main'))
    assert (run.stdout, [launch.kernel for launch in run.launches]) == ("CUDA\n7\n", ["speak", "k"])


def test_missing_headers_come_with_the_remedy(monkeypatch):
    monkeypatch.setattr(opencl_wheel, "home", lambda: None)
    with pytest.raises(nbgpu.CompileError, match=f'pip install "{opencl_wheel.REQUIREMENT}"') as raised:
        nbgpu.run(f"// Not in the cache.\n{CELL}")
    assert raised.value.diagnostics[0].line == 2


@pytest.mark.parametrize("target", ["cuda", "hip", "opencl"])
def test_a_port_says_that_it_leaves_the_host_code(target):
    port = nbgpu.port(CELL, target)
    assert (port.ok, port.source) == (False, CELL)
    assert [(note.level, note.code, note.line) for note in port.notes] == [("manual", "opencl-host", 1)]
    assert nbgpu.port("// #include <CL/cl.h>\n__global__ void k() {}", target).ok


def test_a_projects_own_bindings_need_no_opengl_and_are_never_the_line_at_fault(tmp_path):
    (tmp_path / "cl.hpp").write_text(
        "#include <GL/gl.h>\n#include <CL/opencl.h>\nGLint finish(GLuint, GLenum) { return clFinish(0); }"
    )
    (tmp_path / "main.cpp").write_text('#include "cl.hpp"\nint main() { finish(0, 0); }')
    [finding] = nbgpu.run(tmp_path / "main.cpp").findings
    assert (Path(finding.file).name, finding.line) == ("main.cpp", 2)
