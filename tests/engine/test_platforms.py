"""Code for the other platforms compiles and links here. Nothing in this file runs it."""

import struct
from typing import get_args

import pytest

from nbgpu.engine import pipeline
from nbgpu.engine.lower import threads
from nbgpu.engine.lower.lanes import pipeline as lanes
from nbgpu.engine.lower.lanes.target import LanesRequest
from nbgpu.engine.native import libraries as support
from nbgpu.frontends.options import Observer, Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.toolchain.native import Target
from tests.conformance import CASES

# Between them: the maths library, 16-bit floats, 128-bit division, atomics, barriers, printf and large frames.
CHOSEN = {"cuda-float_maths", "cuda-double_maths", "cuda-half", "cuda-integer_intrinsics", "cuda-atomics"}
CHOSEN |= {"cuda-tiled_matmul", "cuda-printf_and_assert", "cuda-large_per_thread_arrays", "opencl-float_functions"}
AS_LANES = {"cuda-half", "cuda-atomics", "cuda-tiled_matmul"}
MACHINES = {
    ("linux", "aarch64"): 183,
    ("linux", "x86_64"): 62,
    ("macos", "aarch64"): 0x0100000C,
    ("macos", "x86_64"): 0x01000007,
    ("windows", "aarch64"): 0xAA64,
    ("windows", "x86_64"): 0x8664,
}


def shared_library_s_machine(system, data):
    if system == "linux":
        magic, kind, machine = struct.unpack_from("<4s12xHH", data)
        assert (magic, kind) == (b"\x7fELF", 3)
    elif system == "macos":
        magic, machine, kind = struct.unpack_from("<II4xI", data)
        assert (magic, kind) == (0xFEEDFACF, 6)
    else:
        magic, machine, flags = struct.unpack_from("<4sH16xH", data, struct.unpack_from("<I", data, 60)[0])
        assert (magic, flags & 0x2000) == (b"PE\0\0", 0x2000)
    return machine


@pytest.mark.parametrize(("system", "architecture"), MACHINES)
@pytest.mark.sweep
def test_cross_link(system, architecture):
    target = Target(architecture, system)
    libraries = [(b"nbgpu_run", support.runtime_library(target))]
    for case in (case for case in CASES if str(case) in CHOSEN):
        program, _ = pipeline.compile_unit(
            Unit(Source.from_text(case.source), {}, case.language, Options()), 32, target
        )
        libraries.append((b"kernel_0", threads.compile_program(program, target)))
        if str(case) in AS_LANES:
            request = LanesRequest(program.kernels[0].symbol, (16, 4, 1), 32, huge_grid=False, forced=True)
            libraries.append((b"nbgpu_lanes", lanes.compile_kernel(program, request, target).library))
    libraries += [(b"nbgpu_observer", support.observer_library(name, target)) for name in get_args(Observer)]
    assert len(libraries) == len(CHOSEN) + len(AS_LANES) + 6
    for export, library in libraries:
        assert shared_library_s_machine(system, library) == MACHINES[system, architecture]
        assert export in library
