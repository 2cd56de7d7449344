"""Run CUDA, HIP and OpenCL C kernels from Python and Jupyter, with or without a GPU.

In a notebook, start with `%load_ext nbgpu`; elsewhere, with `nbgpu.compile`.
"""

from typing import Any as _Any

from nbgpu.backends.device import Device
from nbgpu.backends.discovery import current_device, devices, use
from nbgpu.diagnostics import Diagnostic, Finding
from nbgpu.errors import (
    ArgumentError,
    CompileError,
    DeviceError,
    Error,
    KernelFault,
    KernelTimeout,
    LaunchError,
)
from nbgpu.kernel import Kernel
from nbgpu.launching.arrays import DeviceArray, empty, local, to_device, zeros
from nbgpu.launching.launch import Launch
from nbgpu.module import Module, compile

__version__ = "0.1.0"

__all__ = [
    "ArgumentError",
    "CompileError",
    "Device",
    "DeviceArray",
    "DeviceError",
    "Diagnostic",
    "Error",
    "Finding",
    "Kernel",
    "KernelFault",
    "KernelTimeout",
    "Launch",
    "LaunchError",
    "Module",
    "compile",
    "current_device",
    "devices",
    "empty",
    "local",
    "to_device",
    "use",
    "zeros",
]


def load_ipython_extension(shell: _Any) -> None:
    """Called by `%load_ext nbgpu`."""
    import nbgpu_magics

    nbgpu_magics.register(shell)
