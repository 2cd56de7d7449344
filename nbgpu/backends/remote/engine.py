"""One engine of a cluster: whether its nbgpu is ours, and which devices it has."""

from __future__ import annotations

import contextlib
import socket
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import ipyparallel

from nbgpu.backends.registry import VENDORS, Machine, Registry
from nbgpu.backends.remote import host, protocol
from nbgpu.backends.remote.device import RemoteDevice, RemoteMemory
from nbgpu.backends.remote.link import Link, reference
from nbgpu.backends.specs import DeviceSpec
from nbgpu.backends.vendor.device import VendorDevice
from nbgpu.backends.vendor.remedies import Problem
from nbgpu.errors import DeviceError

_SAME_VERSION = 'run `pip install ".[remote]"` in the same commit of its source on both machines, and restart both'


class Offer(NamedTuple):
    spec: DeviceSpec
    memory: int
    """The number of the first device that has the same memory."""
    has_addresses: bool


class Survey(NamedTuple):
    identity: str
    host_name: str
    python: tuple[int, int]
    offers: list[Offer]
    problems: dict[str, list[Problem]]


class Engine(Machine):
    identity = host_name = ""

    def __init__(self, view: Any, name: str, timeout: float) -> None:
        self.name, self.devices, self.problems = name, [], {}
        self._link = Link(view, name, timeout)
        self._refusal: DeviceError | None = None
        self._survey: Survey | None = None

    @property
    def loss(self) -> DeviceError | None:
        return self._refusal or self._link.loss

    def close(self) -> None:
        self._link.close("was disconnected")

    def open(self, registry: Callable[[], Registry]) -> None:
        """`registry` is called on the engine. If that cannot be used, `loss` says why."""
        try:
            self._check_version()
            self._link.open()
            self._survey = survey = self._link.call(_survey, registry)
        except DeviceError as error:
            self._refusal = error
            self.close()
            return
        self.identity, self.host_name = survey.identity, survey.host_name
        self.problems = {
            backend: [
                problem._replace(reason=problem.reason.replace("this machine", "that machine")) for problem in own
            ]
            for backend, own in survey.problems.items()
        }

    def answers(self) -> bool:
        try:
            return bool(self._link.call(_is_there))
        except DeviceError:
            return False

    def take_name(self, name: str) -> None:
        """Makes its devices, whose ids start with the name."""
        self.name = self._link.name = name
        if (survey := self._survey) is None:
            return
        with contextlib.suppress(DeviceError):  # Then `loss` has it.
            self._link.call(_make_private, name)
        memories = {
            offer.memory: RemoteMemory(self._link, offer.memory, offer.has_addresses) for offer in survey.offers
        }
        for number, (spec, memory, _) in enumerate(survey.offers):
            spec = spec._replace(id=f"{name}/{spec.id}", name=f"{spec.name}, on {survey.host_name}")
            self.devices.append(RemoteDevice(self._link, number, spec, memories[memory], survey.python))

    def _check_version(self) -> None:
        """With calls that any version of Python and of nbgpu can answer."""
        ours = protocol.edition()
        try:
            theirs = self._link.ask(reference("nbgpu", "__version__.__str__"))
        except ipyparallel.RemoteError as error:
            message = f"{self.name} cannot import nbgpu: {error.ename}: {error.evalue}"
            help = 'run `pip install ".[remote]"` in its source, with the Python that the engine runs in'
            raise DeviceError(message, help, code="other-version") from None
        try:
            theirs = self._link.ask(reference(protocol.__name__, "edition"))
        except ipyparallel.RemoteError:
            theirs += " (without `connect`)"
        if theirs != ours:
            raise DeviceError(
                f"{self.name} has nbgpu {theirs}, and this is {ours}", _SAME_VERSION, code="other-version"
            )


def _is_there(session: host.Session) -> bool:
    return True


def _survey(session: host.Session, registry: Callable[[], Registry]) -> Survey:
    known = registry()
    session.devices = devices = known.own_devices()
    memories = [device.memory for device in devices]
    offers = [Offer(device.spec, memories.index(device.memory), device.memory.has_addresses) for device in devices]
    problems = {backend: known.problems(backend) for backend in VENDORS}
    return Survey(host.IDENTITY, socket.gethostname(), sys.version_info[:2], offers, problems)


def _make_private(session: host.Session, name: str) -> None:
    """A driver gets a worker for this notebook alone, so that no kernel can harm the engine or another's arrays."""
    for number, device in enumerate(session.devices):
        if isinstance(device, VendorDevice):
            session.devices[number] = VendorDevice(device.info._replace(prefix=f"{name}/"), isolated=True)
