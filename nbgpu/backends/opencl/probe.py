"""The devices of every OpenCL platform."""

from __future__ import annotations

import contextlib
import re
import shutil
from collections.abc import Iterator
from typing import Any

from nbgpu.backends.driver import DeviceInfo, Survey
from nbgpu.backends.specs import DeviceKind, Limits
from nbgpu.frontends.vendor.target import VendorTarget

_MOST_GROUPS = 2**31 - 1
_CORRECTLY_ROUNDED = 1 << 7
_PORTED_WARP_SIZE = 32
"""OpenCL has no warps. A port exchanges among so many work-items through local memory, even on wavefronts of 64."""


def survey() -> Survey:
    try:
        import pyopencl
    except Exception as error:
        return Survey(problem="pyopencl-broken", evidence=str(error))
    try:
        platforms = pyopencl.get_platforms()
    except pyopencl.Error as error:
        return Survey(problem="no-platform", evidence=str(error))
    devices = [_facts(number, device) for number, device in enumerate(all_devices())]
    if not devices:
        return Survey(problem="no-opencl-device", evidence=", ".join(platform.name for platform in platforms))
    return Survey(devices)


def all_devices() -> Iterator[Any]:
    import pyopencl

    for platform in pyopencl.get_platforms():
        with contextlib.suppress(pyopencl.Error):  # A driver whose hardware is not there.
            yield from platform.get_devices()


def _facts(number: int, device: Any) -> DeviceInfo:
    platform = device.platform
    threads = device.max_work_group_size
    x, y, z = [*device.max_work_item_sizes, 1, 1][:3]
    macros = [f"{name} 1" for name in device.extensions.split() if name.isidentifier()]
    if device.double_fp_config and "cl_khr_fp64 1" not in macros:
        macros.append("cl_khr_fp64 1")
    rounded = device.single_fp_config & _CORRECTLY_ROUNDED  # As CUDA and HIP divide.
    target = VendorTarget(
        "opencl",
        f"{platform.name.strip()} {device.driver_version.strip()}",
        _PORTED_WARP_SIZE,
        f"{device.name} {device.version}",
        options=("-cl-fp32-correctly-rounded-divide-sqrt",) if rounded else (),
        macros=tuple(macros),
    )
    return DeviceInfo(
        "opencl",
        number,
        device.name.strip(),
        _kind(device),
        device.global_mem_size,
        Limits(threads, (x, y, z), (_MOST_GROUPS,) * 3, device.local_mem_size, _has_uneven_groups(device)),
        target,
        f"{target.compiler}, {' '.join(device.version.split()[:2])}{'' if target.doubles else ', no doubles'}",
        _problem(device),
    )


def _has_uneven_groups(device: Any) -> bool:
    """OpenCL 2 demands them, and 3.0 leaves them to the device."""
    major = device.version.split()[1][0]
    return major == "2" or (major > "2" and bool(device.non_uniform_work_group_support))


def _kind(device: Any) -> DeviceKind:
    from pyopencl import Error, device_type

    if device.type & device_type.CPU:  # Oclgrind claims to be of every type.
        return "cpu"
    if not device.type & device_type.GPU:
        return "other"
    with contextlib.suppress(Error):
        if not device.host_unified_memory and not re.search(r"Apple M\d|Iris|\bU?HD Graphics", device.name):
            return "gpu"
    return "integrated"


def _problem(device: Any) -> str:
    if not device.available or not device.compiler_available:
        return "no-opencl-compiler"
    if "Portable Computing Language" in device.platform.name and device.version.endswith("-generic"):
        return "old-pocl"
    if re.match(r"OpenCL \S+ PoCL 3\.", device.platform.version) and not shutil.which("ld"):
        return "no-linker"  # It would abort.
    return ""
