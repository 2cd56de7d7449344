"""Which devices there are, and which is current."""

from __future__ import annotations

import functools
import os

from nbgpu.backends.device import Device
from nbgpu.errors import DeviceError

_chosen: Device | None = None


@functools.cache
def _found() -> dict[str, Device]:
    """A backend is imported only when a device is first needed."""
    from nbgpu.backends.cpu.device import CpuDevice
    from nbgpu.backends.cpu.session import Session

    session = Session()
    return {device.id: device for device in (CpuDevice("cpu", 32, session), CpuDevice("cpu:wave64", 64, session))}


def devices() -> list[Device]:
    """Every device that can run kernels on this machine."""
    return list(_found().values())


def find(device: str | Device | None, origin: str = "") -> Device:
    """The device of that id, or the current one for None."""
    if device is None:
        return current_device()
    if isinstance(device, Device):
        return device
    if isinstance(device, str) and (found := _found().get(device.strip().lower())):
        return found
    remedy = f"choose one of {', '.join(_found())}"
    if str(device).lower().startswith(("cuda", "hip", "opencl", "gpu")):
        remedy += "; this version runs every language on the CPU, and does not drive GPUs or OpenCL platforms"
    raise DeviceError(f"there is no device {device!r}{origin}", remedy)


def current_device() -> Device:
    """Where a kernel that is not pinned runs."""
    return _chosen or find(os.environ.get("NBGPU_DEVICE") or "cpu", ", which NBGPU_DEVICE asks for")


class Choice:
    """A device made current. In a `with` statement, the one before it comes back afterwards."""

    def __init__(self, device: Device, previous: Device | None) -> None:
        self.device = device
        self._previous = previous

    def __enter__(self) -> Device:
        return self.device

    def __exit__(self, *exception: object) -> None:
        global _chosen
        _chosen = self._previous

    def __repr__(self) -> str:
        return f"Using {self.device.id}: {self.device.name}"


def use(device: str | Device) -> Choice:
    """Run kernels on `device` from now on, or for the length of a `with` statement."""
    global _chosen
    choice = Choice(find(device), _chosen)
    _chosen = choice.device
    return choice
