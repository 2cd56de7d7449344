"""A launch on the cpu engine that stands in for one on any device, and changes nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.device import Buffer, Build, Call, Device, HostArray
from nbgpu.frontends.ctype import CType
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.runtime import context, foreign, mapped
from nbgpu.runtime.arguments import Binding
from nbgpu.runtime.arrays import DeviceArray
from nbgpu.runtime.commands import RunKernel
from nbgpu.runtime.launch import LaunchRequest
from nbgpu.runtime.storage import Storage
from nbgpu.runtime.streams import Stream

Observed = TypeVar("Observed")

_MOST_SHARED_BYTES = 227 << 10
"""What one of the engine's slots has room for."""


def stand_in(device: Device) -> Device:
    """The engine with the warp size nearest to the device's."""
    return context.find_device("cpu:wave64" if device.warp_size >= 64 else "cpu")


class InstrumentedLaunch(NamedTuple):
    request: LaunchRequest
    """Its device is where the launch would run, and its build is the engine's."""
    unit: Unit

    @property
    def source(self) -> Source:
        """The text that runs, which for a compiled port is the port's."""
        return self.request.build.ported_source or self.unit.source

    def observe(self, observer: Callable[[CpuBuild, Call], Observed]) -> tuple[Call, Observed]:
        """Nothing is copied back. Device arrays on the engine are used in place, so `observer` must discard writes."""
        with self.bound() as (build, call):
            self.request.stream.submit(command := _Observe(build, call, observer))
            return call, command.result

    @contextlib.contextmanager
    def bound(self, copies_all: bool = False) -> Iterator[tuple[Build, Call]]:
        """With its arrays on the engine. With `copies_all`, they keep their values whatever becomes of the user's."""
        request = self.request
        engine, theirs = stand_in(request.device), request.device.limits
        shared_bytes = min(theirs.shared_bytes, _MOST_SHARED_BYTES)
        limits = engine.limits._replace(threads=min(theirs.threads, engine.limits.threads), shared_bytes=shared_bytes)
        with contextlib.closing(_CopyingBinding(engine, request.stream, copies_all)) as binding:
            build, call = request.build.unwrapped(request.bind(binding, limits))
            binding.copy_in()
            yield build, call


class _Observe(RunKernel, Generic[Observed]):
    result: Observed

    def __init__(self, build: Build, call: Call, observer: Callable[[CpuBuild, Call], Observed]) -> None:
        super().__init__(build, call, lambda text: None)
        self._observer = observer

    def execute(self) -> None:
        assert isinstance(self.build, CpuBuild)
        self.result = self._observer(self.build, self.call)


class _CopyingBinding(Binding):
    """Leaves the arrays of other devices where they are."""

    def __init__(self, device: Device, stream: Stream, copies_all: bool) -> None:
        super().__init__(device, stream)
        self._copies: dict[Storage, Storage] = {}
        self._copies_all, self._plain = copies_all, dict[object, HostArray]()

    def _buffer(self, name: str, type: CType, value: Any) -> Buffer | None:
        like = value._values if isinstance(value, mapped.Mapped) else value
        if self._copies_all and isinstance(like, np.ndarray) and mapped.holds(like):
            value = self._plain.setdefault(foreign.identity(like), np.array(like))
        elif isinstance(value, DeviceArray) and (
            self._copies_all or value._storage.device.memory is not self._device.memory
        ):
            if (storage := value._storage) not in self._copies:
                self._copies[storage] = storage.copy_to(self._device)
            value = value._view(value.shape, storage=self._copies[storage])
        return super()._buffer(name, type, value)
