"""A device of an engine, as the notebook holds it: its memory and its builds are numbers that the engine knows."""

from __future__ import annotations

import dataclasses
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from nbgpu.backends.device import Buffer, Build, Call, Device, Geometry, HostArray, Memory, Plan, Resources
from nbgpu.backends.remote import operations, parcels
from nbgpu.backends.remote.host import Session
from nbgpu.backends.remote.link import PIECE, Link
from nbgpu.backends.remote.operations import Description, Place
from nbgpu.backends.specs import DeviceSpec
from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import CompileError
from nbgpu.frontends.ctype import Signature, Symbol
from nbgpu.frontends.unit import Unit

_PLANS_KEPT = 256


class RemoteMemory(Memory):
    is_remote = True

    def __init__(self, link: Link, device: int, has_addresses: bool) -> None:
        self._link, self._device, self.has_addresses = link, device, has_addresses

    def allocate(self, nbytes: int, zeroed: bool = False) -> Buffer:
        number = next(self._link.numbers)
        try:
            address = self._link.call(operations.allocate, self._device, number, nbytes, zeroed)
        except BaseException:
            self._link.post(Session.release, number)
            raise
        return Buffer(address, nbytes, Place(number))

    def free(self, buffer: Buffer) -> None:
        self._link.post(Session.release, _number(buffer))

    def mark_unwritten(self, buffer: Buffer) -> None:
        self._link.post(operations.mark_unwritten, self._device, buffer)

    def is_lost(self, buffer: Buffer) -> bool:
        return self._link.loss is not None or _number(buffer) in self._link.lost_arrays

    def rest(self) -> None:
        self._link.post(operations.rest, self._device)

    def usage(self) -> tuple[int, int] | None:
        return None if self._link.loss else self._link.usage.get(self._device)

    def write(self, buffer: Buffer, source: HostArray) -> None:
        if source.size > 1 and source.itemsize and not any(source.strides):
            self._link.call(operations.fill, self._device, buffer.view(0, source.nbytes), source.flat[:1].tobytes())
            return
        content = np.ascontiguousarray(source).reshape(-1).view(np.uint8).data
        parts = self._parts(buffer, source.nbytes)
        self._link.copy(operations.write, ((where, content[span]) for where, span in parts))

    def read(self, buffer: Buffer, target: HostArray) -> None:
        """If the engine is lost meanwhile, `target` may have a part. So it is never one of the user's arrays."""
        # A structured view's padding may be fields of another view.
        is_plain = target.flags.c_contiguous and not target.dtype.names
        content = target.reshape(-1).view(np.uint8) if is_plain else np.empty(target.nbytes, np.uint8)
        parts = list(self._parts(buffer, target.nbytes))
        spans = (span for _, span in parts)

        def store(piece: Any) -> None:
            content[next(spans)] = np.frombuffer(piece, np.uint8)

        self._link.copy(operations.read, ((where, b"") for where, _ in parts), store)
        if not is_plain:
            np.copyto(target, np.ndarray(target.shape, target.dtype, content), casting="no")

    def _parts(self, buffer: Buffer, nbytes: int) -> Iterator[tuple[tuple[int, Buffer], slice]]:
        for start in range(0, nbytes, PIECE):
            yield (self._device, buffer.view(start, min(PIECE, nbytes - start))), slice(start, start + PIECE)


def _number(buffer: Buffer) -> int:
    assert isinstance(buffer.allocation, Place)
    return buffer.allocation.number


class RemoteDevice(Device):
    def __init__(self, link: Link, number: int, spec: DeviceSpec, memory: Memory, python: tuple[int, int]) -> None:
        """`number` is its place among the engine's devices, and `python` the version there."""
        super().__init__(spec, memory)
        self.link, self.number, self._python = link, number, python

    def build(self, unit: Unit) -> Build:
        # `check=True` has had the checker look at the launch on this machine, as for any device that is not our own.
        plain = unit._replace(options=dataclasses.replace(unit.options, check=False))
        parcel = parcels.pack([plain])._replace(units=[plain._replace(python=None)])
        return RemoteBuild(self.link, self.number, parcel, self._packed_python(unit) if unit.python else None)

    def _packed_python(self, unit: Unit) -> bytes:
        from nbgpu.backends.remote import python_kernels
        from nbgpu.frontends.numba.instance import Instance

        instance = Instance.of(unit)
        if self._python != sys.version_info[:2]:
            theirs, ours = ("{}.{}".format(*version) for version in (self._python, sys.version_info))
            message = f"a Python kernel cannot run on {self.link.name}, which has Python {theirs}, and this is {ours}"
            raise CompileError(Diagnostic(message, instance.span, help=f"start the engine with Python {ours}"))
        return python_kernels.pack(instance, self.link.name)

    def listing(self, unit: Unit, form: str) -> str | None:
        if unit.python:
            return None
        text: str | None = self.link.call(operations.listing, self.number, parcels.pack([unit]), form)
        return text


class RemoteBuild(Build):
    def __init__(self, link: Link, device: int, parcel: parcels.Parcel, python: bytes | None) -> None:
        self._link, self._number = link, next(link.numbers)
        weakref.finalize(self, link.post, Session.release, self._number).atexit = False
        built: Description = link.call(operations.build, device, self._number, parcel, python)
        self.kernels, self.templates, self.symbols, self.warnings = built[:4]
        self.cached, self.arch, self.arch_reason, self._resources = built[4:]
        self._plans: dict[tuple[str, Geometry], Plan] = {}

    def resources(self, kernel: Signature) -> Resources:
        return self._resources[kernel.symbol]

    def symbol(self, symbol: Symbol) -> Buffer:
        """Its address is asked for each time, as a GPU's worker that has been replaced has it elsewhere."""
        buffer = Buffer(0, symbol.type.size, Place(self._number, self.symbols.index(symbol)))
        return buffer._replace(address=self._link.call(operations.address, buffer))

    def plan(self, call: Call) -> Plan:
        """It follows from the geometry, so a launch like an earlier one takes a single message."""
        key = call.kernel.symbol, call.geometry
        if (plan := self._plans.get(key)) is None:
            if len(self._plans) >= _PLANS_KEPT:
                self._plans.clear()
            self._plans[key] = plan = self._link.call(operations.plan, self._number, call)
        return plan

    def launch(self, call: Call, plan: Plan, output: Callable[[str], None]) -> float:
        def show(_: Any, text: str) -> None:
            output(text)

        seconds: float = self._link.call(operations.launch, self._number, call, listener=show)
        return seconds
