"""Where Khronos's headers for OpenCL's host interface are. The one small wheel that has them is NVIDIA's."""

from __future__ import annotations

import functools
from pathlib import Path

from nbgpu.toolchain import cccl_wheel

REQUIREMENT = "nvidia-cuda-opencl-cu12>=12.9"


@functools.cache
def home() -> Path | None:
    return cccl_wheel.headers_of("cuda_opencl", "CL/cl.h")
