"""Run CUDA, HIP and OpenCL C kernels from Python and Jupyter, with or without a GPU.

In a notebook, start with `%load_ext nbgpu`; elsewhere, with `nbgpu.compile`.
"""

import importlib as _importlib
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from nbgpu.api.compiling import compile
from nbgpu.api.kernel import Kernel, Launcher
from nbgpu.api.module import Module
from nbgpu.backends.device import Device
from nbgpu.backends.specs import DeviceSpec, Peaks
from nbgpu.diagnostics import Diagnostic, Finding, Note
from nbgpu.errors import (
    ArgumentError,
    CompileError,
    DeviceError,
    Error,
    KernelFault,
    KernelTimeout,
    KernelWarning,
    LaunchError,
    PortError,
    ProgramError,
)
from nbgpu.runtime.arrays import DeviceArray, empty, local, to_device, zeros
from nbgpu.runtime.context import current_device, devices, register_device, unregister_device, use
from nbgpu.runtime.images import image, sampler
from nbgpu.runtime.launch import Launch
from nbgpu.runtime.streams import Event, Stream
from nbgpu.toolchain.version import VERSION as __version__  # noqa: F401

if _TYPE_CHECKING:
    from nbgpu.analysis.check_report import Report
    from nbgpu.analysis.forecast.result import Forecast
    from nbgpu.analysis.history import history
    from nbgpu.analysis.memory import memory
    from nbgpu.analysis.profile.result import Profile
    from nbgpu.analysis.side_by_side import SideBySide
    from nbgpu.analysis.timing_result import Timing
    from nbgpu.analysis.trace.origin import Origin
    from nbgpu.analysis.trace.result import Trace
    from nbgpu.analysis.trace.stepper import Stepper
    from nbgpu.analysis.trace.thread import Steps
    from nbgpu.api.machines import connect, disconnect
    from nbgpu.api.port import Port
    from nbgpu.api.porting import port
    from nbgpu.backends.cpu.tracing.places import Access
    from nbgpu.backends.cpu.tracing.steps import Step
    from nbgpu.backends.cpu.tracing.values import Pointer
    from nbgpu.panel.dashboard import panel
    from nbgpu.programs.entry import run
    from nbgpu.programs.recording import Recording
    from nbgpu.programs.result import Run
    from nbgpu.runtime.ordering.timeline import Timeline
    from nbgpu.tools.comparison import compare
    from nbgpu.tools.comparison_report import Comparison
    from nbgpu.tools.replay.entry import replay
    from nbgpu.tools.replay.proof import Proof
    from nbgpu.tools.replay.tracing import trace
    from nbgpu.tools.selftest.report import SelfTest
    from nbgpu.tools.selftest.runner import selftest
    from nbgpu.tools.tuning.entry import tune
    from nbgpu.tools.tuning.result import Tuning

# The package `panel` takes that name here when it is first imported. The function is to have it.
_importlib.import_module("nbgpu.panel")
globals().pop("panel", None)
# These are imported on first use, to keep `import nbgpu` quick.
_LATER = {
    "Access": "backends.cpu.tracing.places",
    "Comparison": "tools.comparison_report",
    "Forecast": "analysis.forecast.result",
    "Origin": "analysis.trace.origin",
    "Pointer": "backends.cpu.tracing.values",
    "Port": "api.port",
    "Profile": "analysis.profile.result",
    "Proof": "tools.replay.proof",
    "Recording": "programs.recording",
    "Report": "analysis.check_report",
    "Run": "programs.result",
    "SelfTest": "tools.selftest.report",
    "SideBySide": "analysis.side_by_side",
    "Step": "backends.cpu.tracing.steps",
    "Stepper": "analysis.trace.stepper",
    "Steps": "analysis.trace.thread",
    "Timeline": "runtime.ordering.timeline",
    "Timing": "analysis.timing_result",
    "Trace": "analysis.trace.result",
    "Tuning": "tools.tuning.result",
    "compare": "tools.comparison",
    "connect": "api.machines",
    "disconnect": "api.machines",
    "history": "analysis.history",
    "memory": "analysis.memory",
    "panel": "panel.dashboard",
    "port": "api.porting",
    "replay": "tools.replay.entry",
    "run": "programs.entry",
    "selftest": "tools.selftest.runner",
    "trace": "tools.replay.tracing",
    "tune": "tools.tuning.entry",
}

__all__ = [
    "Access",
    "ArgumentError",
    "Comparison",
    "CompileError",
    "Device",
    "DeviceArray",
    "DeviceError",
    "DeviceSpec",
    "Diagnostic",
    "Error",
    "Event",
    "Finding",
    "Forecast",
    "Kernel",
    "KernelFault",
    "KernelTimeout",
    "KernelWarning",
    "Launch",
    "LaunchError",
    "Launcher",
    "Module",
    "Note",
    "Origin",
    "Peaks",
    "Pointer",
    "Port",
    "PortError",
    "Profile",
    "ProgramError",
    "Proof",
    "Recording",
    "Report",
    "Run",
    "SelfTest",
    "SideBySide",
    "Step",
    "Stepper",
    "Steps",
    "Stream",
    "Timeline",
    "Timing",
    "Trace",
    "Tuning",
    "compare",
    "compile",
    "connect",
    "current_device",
    "devices",
    "disconnect",
    "empty",
    "history",
    "image",
    "local",
    "memory",
    "panel",
    "port",
    "register_device",
    "replay",
    "run",
    "sampler",
    "selftest",
    "to_device",
    "trace",
    "tune",
    "unregister_device",
    "use",
    "zeros",
]


def __getattr__(name: str) -> _Any:
    if name not in _LATER:
        raise AttributeError(f"module 'nbgpu' has no attribute {name!r}")
    return getattr(_importlib.import_module(f"nbgpu.{_LATER[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LATER})


def load_ipython_extension(shell: _Any) -> None:
    """Called by `%load_ext nbgpu`."""
    shell.extension_manager.reload_extension("nbgpu_magics")  # Or `%reload_ext nbgpu` would do nothing.
