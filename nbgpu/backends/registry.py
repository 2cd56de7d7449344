"""Which devices there are. A vendor's backend is looked at only when an answer depends on it."""

from __future__ import annotations

import abc
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING

from nbgpu.backends import hardware
from nbgpu.backends.device import Device
from nbgpu.errors import ArgumentError, DeviceError

if TYPE_CHECKING:
    from nbgpu.backends.vendor.remedies import Problem

VENDORS = ("cuda", "hip", "opencl")
"""In the order of preference."""
TITLES = {"cuda": "CUDA", "hip": "HIP", "opencl": "OpenCL", "cpu": "CPU engine"}
"""Of the built-in backends."""

_KINDS = {"gpu": ("gpu", "integrated"), "cpu": ("cpu",)}


class Machine(abc.ABC):
    """Another computer. The ids of its devices are its name, a slash, and the ids that they have there."""

    name: str
    host_name: str
    devices: list[Device]
    problems: Mapping[str, list[Problem]]
    """Those of each vendor's backend there."""
    is_listed = True
    """Until the user disconnects it."""

    @property
    @abc.abstractmethod
    def loss(self) -> DeviceError | None:
        """Why it cannot be used, if it cannot."""

    @abc.abstractmethod
    def close(self) -> None: ...


class Registry:
    def __init__(self) -> None:
        self._added: dict[str, Device] = {}
        self.machines: dict[str, Machine] = {}

    @functools.cached_property
    def _engines(self) -> dict[str, Device]:
        from nbgpu.backends.cpu.device import CpuDevice

        return {device.id: device for device in (CpuDevice("cpu", 32), CpuDevice("cpu:wave64", 64))}

    def add(self, device: Device) -> None:
        """It takes the place of an earlier one with its id."""
        if not isinstance(device, Device) or not hasattr(device, "spec"):
            help = "derive it from `nbgpu.Device`, and have it call `super().__init__(spec, memory)`"
            raise ArgumentError(f"a {type(device).__name__} is not a device", help)
        if _is_built_in(device.id) or not device.id or device.id != device.id.strip().lower():
            help = f"choose one in lower case, that does not start with any of {', '.join(TITLES)} as its first part"
            raise ArgumentError(f"a device cannot have the id {device.id!r}", help)
        self._added[device.id] = device

    def remove(self, device: Device) -> None:
        if self._added.pop(device.id, None) is None:
            raise ArgumentError(f"{device.id} was not registered, and cannot be taken away")

    def knows(self, id: str) -> bool:
        """Whether it is for `find` to say if there is such a device."""
        return _is_built_in(id) or id in self._added or self.machine_of(id) is not None

    def machine_of(self, id: str) -> Machine | None:
        return self.machines.get(id.partition("/")[0])

    def losses(self) -> dict[str, DeviceError]:
        """Why each machine that the user still wants cannot be used, by its name."""
        listed = (machine for machine in list(self.machines.values()) if machine.is_listed)
        return {machine.name: loss for machine in listed if (loss := machine.loss)}

    def devices(self) -> list[Device]:
        reachable = (machine for machine in list(self.machines.values()) if not machine.loss)
        return [*self.own_devices(), *(device for machine in reachable for device in machine.devices)]

    def own_devices(self) -> list[Device]:
        found = (device for backend in VENDORS for device in _devices_of(backend))
        return [*self._engines.values(), *found, *self._added.values()]

    def find(self, device: str | Device, origin: str = "") -> Device:
        """By its id, or by a backend and a kind. A device from outside is registered by being named."""
        if isinstance(device, str) and (
            engine := self._engines.get(device)
        ):  # Once for most launches, so it comes first.
            return engine
        if isinstance(device, Device):
            if self.machine_of(getattr(device, "id", "")):
                return self.find(device.id)
            if not _is_built_in(getattr(device, "id", "")):
                self.add(device)
            return device
        id = device.strip().lower() if isinstance(device, str) else ""
        if found := self._engines.get(id) or self._added.get(id):
            return found
        machine, others = self.machine_of(id), list(self._added.values())
        if machine:
            if loss := machine.loss:
                raise loss
            if id == machine.name:
                return next((own for own in machine.devices if own.kind == "gpu"), machine.devices[0])
            others = machine.devices
        backend, _, which = id.partition(":")
        candidates = _devices_of(backend) if backend in VENDORS else []
        candidates += [other for other in others if other.id.partition(":")[0] == backend]
        matches = [candidate for candidate in candidates if candidate.id == id or not which]
        matches += [candidate for kind in _KINDS.get(which, ()) for candidate in candidates if candidate.kind == kind]
        if matches:
            return matches[0]
        message = f"there is no device {device!r}{origin}"
        help = f"choose one of {', '.join(known.id for known in self.devices())}"
        problems = machine.problems.get(backend.partition("/")[2], []) if machine else self.problems(backend)
        for problem in problems[:1]:
            message, help = f"{message}: {problem.reason}", "\n".join(filter(None, [help, problem.advice]))
        raise DeviceError(message, help, code="no-device")

    def problems(self, backend: str) -> list[Problem]:
        """Why a vendor's backend has no device, or why some of its devices cannot be used."""
        if backend not in VENDORS:
            return []
        from nbgpu.backends.vendor import probe

        return probe.problems(backend)

    @functools.cached_property
    def best(self) -> str:
        """An integrated GPU is never picked: it often lacks doubles, and drives the display."""
        worth_asking = ["cuda", "hip"] * hardware.is_installed("cupy") + ["opencl"] * hardware.may_have_a_discrete_gpu()
        found = (device for backend in worth_asking for device in _devices_of(backend))
        return next((device.id for device in found if device.kind == "gpu"), "cpu")


def _is_built_in(id: str) -> bool:
    return id.partition(":")[0] in TITLES


def _devices_of(backend: str) -> list[Device]:
    from nbgpu.backends.vendor import probe

    return list(map(probe.device, probe.usable(backend)))
