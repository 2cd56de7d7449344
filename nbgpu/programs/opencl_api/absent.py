"""The calls of features that the cpu device lacks."""

from __future__ import annotations

from nbgpu.programs.opencl_api.statuses import Failure, Status

# The feature, the words that its calls have in their names, and the remedy. The first that fits counts.
_FEATURES = (
    ("sharing with OpenGL", ("GL",), "read the buffer with `clEnqueueReadBuffer`, and upload that"),
    ("shared virtual memory", ("SVM", "ExecInfo"), "use `clCreateBuffer`, and `clEnqueueMapBuffer` to reach it"),
    ("pipes", ("Pipe",), "pass the data from one kernel to the next in a buffer"),
    (
        "separate compiling and linking",
        ("CompileProgram", "LinkProgram"),
        "give all the sources to one `clCreateProgramWithSource`, and call `clBuildProgram`",
    ),
    (
        "programs that are not OpenCL C",
        ("WithIL", "BuiltInKernels", "Specialization", "NativeKernel"),
        "build OpenCL C source, with `clCreateProgramWithSource`",
    ),
    ("sub-devices", ("SubDevices",), "use the whole device"),
    ("queues on the device", ("DeviceCommandQueue",), "enqueue every kernel from the host"),
    ("timers", ("Timer",), "time a command with `clGetEventProfilingInfo`"),
)

ERROR_POINTERS = {
    "clCreatePipe": 5, "clCreateProgramWithIL": 3, "clCreateProgramWithBuiltInKernels": 4, "clLinkProgram": 8,
    "clCreateFromGLBuffer": 3, "clCreateFromGLTexture": 5, "clCreateFromGLTexture2D": 5, "clCreateFromGLTexture3D": 5,
    "clCreateFromGLRenderbuffer": 3, "clSVMAlloc": None,
}  # fmt: skip
"""For each that returns a null pointer, the place of its `errcode_ret`."""


def failure(name: str) -> Failure:
    rows = ((feature, help) for feature, words, help in _FEATURES if any(word in name for word in words))
    feature, help = next(rows, ("this call", "leave it out"))
    return Failure(Status.INVALID_OPERATION, "is not supported", f"the cpu device lacks {feature}", help)
