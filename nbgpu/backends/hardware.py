"""What this machine has, as far as can be told without loading any driver."""

from __future__ import annotations

import contextlib
import functools
import importlib.machinery
import importlib.util
import os
import re
import sys
from pathlib import Path

STAND_IN = "nbgpu.compat"
"""The origin of a module that only stands in for a library."""
STAND_IN_PREFIX = "nbgpu-stand-ins-"
"""Of a folder on PATH whose commands only stand in for a vendor's."""

_MAKERS = {"0x10de": "NVIDIA", "0x1002": "AMD", "0x8086": "Intel"}
_DISPLAY_CLASSES = ("0x03", "0x12")  # Display controllers, and accelerators such as the Instinct cards.
_GPU_FILES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dri", "/dev/dxg")
_FIRST_DRIVERS = {13: 580, 12: 525}
_OLDEST_IN_CUDA_13 = 75  # Driver 580 still runs the V100, the P100 and the GTX 10 series, which are older.


def is_installed(package: str) -> bool:
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):
        return False
    return bool(importlib.machinery.PathFinder.find_spec(package) if spec and spec.origin == STAND_IN else spec)


def real_command(name: str) -> str | None:
    import shutil

    return shutil.which(name, path=os.pathsep.join(path for path in os.get_exec_path() if STAND_IN_PREFIX not in path))


def may_have_a_discrete_gpu() -> bool:
    """Asking OpenCL takes a new process, which most machines without one can be spared."""
    if sys.platform == "darwin":
        return os.uname().machine != "arm64"
    return sys.platform == "win32" or any(map(os.path.exists, _GPU_FILES))


def _read(path: str | Path) -> str:
    try:
        return Path(path).read_text(errors="replace").strip()
    except OSError:
        return ""


@functools.cache
def gpu_makers() -> frozenset[str] | None:
    """None where the system does not tell, as outside Linux and under WSL."""
    found = {"NVIDIA"} if nvidia_driver() else set()
    if sys.platform != "linux" or os.path.exists("/dev/dxg"):
        return frozenset(found) or None
    for folder in Path("/sys/bus/pci/devices").glob("*"):
        if _read(f"{folder}/class").startswith(_DISPLAY_CLASSES) and (maker := _MAKERS.get(_read(f"{folder}/vendor"))):
            found.add(maker)
    return frozenset(found | ({"AMD"} if os.path.exists("/dev/kfd") else set()))


def _ask_nvidia_smi(field: str) -> str:
    """A line for each GPU, or nothing."""
    import subprocess

    if tool := real_command("nvidia-smi"):
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            command = [tool, f"--query-gpu={field}", "--format=csv,noheader"]
            return subprocess.run(command, capture_output=True, text=True, timeout=20, check=True).stdout
    return ""


@functools.cache
def nvidia_driver() -> str:
    """Its version, or nothing."""
    text = _read("/proc/driver/nvidia/version") or _ask_nvidia_smi("driver_version")
    match = re.search(r"\b\d{3,}\.\d+(\.\d+)?", text)
    return match[0] if match else ""


def cuda_version() -> int | None:
    """The newest major version that the driver and all of its GPUs can run, of those that CuPy has wheels for."""
    driver = int(nvidia_driver().partition(".")[0] or 0)
    version = next((version for version, first in _FIRST_DRIVERS.items() if driver >= first), None)
    if version == 13:
        capabilities = re.findall(r"(?m)^\s*(\d+)\.(\d)\s*$", _ask_nvidia_smi("compute_cap"))
        return 12 if any(int(major + minor) < _OLDEST_IN_CUDA_13 for major, minor in capabilities) else 13
    return version


def rocm_root() -> str:
    return os.environ.get("ROCM_HOME") or os.environ.get("ROCM_PATH") or "/opt/rocm"


def rocm_version() -> str:
    match = re.match(r"\d+\.\d+", _read(Path(rocm_root(), ".info", "version")))
    return match[0] if match else ""


def may_use_amd_gpu() -> bool:
    return not os.path.exists("/dev/kfd") or os.access("/dev/kfd", os.R_OK | os.W_OK)


def distribution() -> str:
    """The family of a Linux system: debian, fedora, arch, or nothing."""
    names = " ".join(re.findall(r"(?m)^ID(?:_LIKE)?=(.*)", _read("/etc/os-release")))
    return next((family for family in ("debian", "fedora", "arch") if family in names), "")


def missing_extra() -> str:
    """The extra of nbgpu's that drives this machine's GPU, if one does. A second CuPy would break the first."""
    if is_installed("cupy"):
        return ""
    if version := cuda_version():
        return f"cuda{version}"
    return "rocm" if "AMD" in (gpu_makers() or ()) and rocm_version().startswith("7.") else ""
