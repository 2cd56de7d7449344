"""`gpus=`: each device has its own memory, variables and streams, by the rules of CUDA's programming guide."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import nbgpu
from tests.support.helpers import marked_line, needs_programs

pytestmark = needs_programs

PATH = Path(__file__).parent / "streams" / "devices.cu"
SOURCE = PATH.read_text()


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize(
    ("case", "printed"),
    [
        ("facts", "2 1 0 1 0 1"),
        ("peer_copy", "11"),
        ("peer_access", "704 3"),
        ("pool_access", "4"),
        ("unused_pointer", ""),
        ("variables", "9 8 3"),
        ("reset", "11"),
        ("event_across", "6"),
    ],
)
def test_what_is_allowed(case, printed, check):
    run = nbgpu.run(SOURCE, [case], gpus=2, check=check)
    assert (run.stdout.split(), run.findings) == ([*printed.split(), "0"], [])


@pytest.mark.parametrize(
    ("case", "mark", "kind", "code", "words"),
    [
        ("no_access", "fill", "device-pointer", 700, "`cudaDeviceEnablePeerAccess(1, 0)` while device 0 is current"),
        ("access_is_one_way", "fill", "device-pointer", 700, "it ran on device 1"),
        ("access_ended", "fill", "device-pointer", 700, "used another device's memory"),
        ("stored_pointer", "through", "device-pointer", 700, "used another device's memory"),
        ("stream_of_another", None, "launch", 400, "call `cudaSetDevice(1)` first"),
        ("event_of_another", None, "call", 400, "the event is device 1's"),
        ("time_across", None, "call", 400, "no clock in common"),
        ("third", None, "call", 101, "`gpus=3`"),
        ("waits_for_one", None, "unsynchronized", 0, "no device waits for another"),
    ],
)
def test_what_is_not(case, mark, kind, code, words):
    run = nbgpu.run(SOURCE, [case], gpus=2)
    [finding] = run.findings
    assert (finding.kind, finding.line, run.stdout) == (kind, marked_line(SOURCE, mark or case), f"{code}\n")
    assert words in str(finding)


def test_hip_follows_a_stream_to_its_device():
    source = re.sub("cuda(?=[A-Z])", "hip", SOURCE).replace("hipPointerAttributes ", "hipPointerAttribute_t ")
    assert nbgpu.run(source, ["stream_of_another"], gpus=2, device="cpu:wave64").findings == []


def test_there_is_one_unless_more_are_asked_for():
    [finding] = nbgpu.run(SOURCE, ["peer_copy"]).findings
    assert finding.line == marked_line(SOURCE, "one_device")
    assert "`--gpus 2`" in finding.help
    for count in (0, 17, 1.5, True, "2"):
        with pytest.raises(nbgpu.ArgumentError, match="`gpus` wants a number from 1 to 16"):
            nbgpu.run(SOURCE, gpus=count)


def test_the_flag_works_in_a_cell_and_a_shell(shell, capsys):
    shell.run_cell(f'%%kernel --gpus 3 --args "facts"\n{SOURCE}').raise_error()
    assert "3 1 0 1 0 1 0\n" in capsys.readouterr().out
    command = [sys.executable, "-m", "nbgpu", "run", PATH, "--gpus", "4", "--", "facts"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "4 1 0 1 0 1 0\n"


def test_an_opencl_program_sees_them_too():
    source = r"""
    #include <CL/cl.h>
    #include <stdio.h>
    const char *text = "kernel void next(global int *x) { *x += 1; }";
    int main() {
        cl_device_id devices[4];
        cl_uint count;
        int value = 40, status;
        clGetDeviceIDs(NULL, CL_DEVICE_TYPE_GPU, 4, devices, &count);
        cl_context context = clCreateContext(NULL, 2, devices, NULL, NULL, NULL);
        cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
        clBuildProgram(program, 2, devices, "", NULL, NULL);
        cl_kernel kernel = clCreateKernel(program, "next", NULL);
        cl_mem x = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof value, &value, NULL);
        clSetKernelArg(kernel, 0, sizeof x, &x);
        for (int i = 0; i < 2; ++i) {
            cl_command_queue queue = clCreateCommandQueue(context, devices[i], 0, NULL);
            clEnqueueTask(queue, kernel, 0, NULL, NULL);
            clEnqueueReadBuffer(queue, x, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL);
        }
        clCreateCommandQueue(context, devices[2], 0, &status);
        printf("%u %d %d\n", count, value, status);
    }
    """
    run = nbgpu.run(source, gpus=3)
    assert run.stdout == "3 42 -33\n"
    assert {bar.stream for bar in run.timeline.bars} == {"device 0: queue 1", "device 1: queue 2"}
