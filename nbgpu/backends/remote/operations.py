"""What a notebook has an engine do with its devices. Each function runs there, and takes the session first."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nbgpu.backends.device import Buffer, Build, Call, Plan, Resources
from nbgpu.backends.remote import parcels
from nbgpu.backends.remote.host import Allocation, Session
from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import DeviceError
from nbgpu.frontends.ctype import Signature, Symbol, Template


class Place(NamedTuple):
    """What stands for the `allocation` of a buffer in a message."""

    number: int
    symbol: int | None = None
    """For a variable: its index in the build that has the number."""


class Description(NamedTuple):
    """Of a build."""

    kernels: Sequence[Signature]
    templates: Sequence[Template]
    symbols: Sequence[Symbol]
    warnings: Sequence[Diagnostic]
    cached: bool
    arch: str
    arch_reason: str
    resources: dict[str, Resources]


def allocate(session: Session, device: int, number: int, nbytes: int, zeroed: bool) -> int:
    """Gives the address."""
    memory = session.devices[device].memory
    session.held[number] = allocation = Allocation(memory, memory.allocate(nbytes, zeroed))
    return allocation.buffer.address


def mark_unwritten(session: Session, device: int, buffer: Buffer) -> None:
    session.devices[device].memory.mark_unwritten(_own(session, buffer))


def rest(session: Session, device: int) -> None:
    session.devices[device].memory.rest()


def write(session: Session, device: int, buffer: Buffer, piece: Any) -> bytes:
    session.devices[device].memory.write(_own(session, buffer), np.frombuffer(piece, np.uint8))
    return b""


def read(session: Session, device: int, buffer: Buffer, _: Any) -> memoryview:
    piece = np.empty(buffer.nbytes, np.uint8)
    session.devices[device].memory.read(_own(session, buffer), piece)
    return piece.data


def fill(session: Session, device: int, buffer: Buffer, element: bytes) -> None:
    one = np.frombuffer(element, f"u{len(element)}" if len(element) in (1, 2, 4, 8) else f"V{len(element)}")
    session.devices[device].memory.write(_own(session, buffer), np.broadcast_to(one, buffer.nbytes // len(element)))


def build(session: Session, device: int, number: int, parcel: parcels.Parcel, python: bytes | None) -> Description:
    [unit] = parcels.unpack(parcel, session.folder)
    if python:
        from nbgpu.backends.remote import python_kernels

        unit = unit._replace(python=python_kernels.unpack(python))
    session.held[number] = made = session.devices[device].build(unit)
    resources = {kernel.symbol: made.resources(kernel) for kernel in made.kernels}
    declared = made.kernels, made.templates, made.symbols
    return Description(*declared, made.warnings, made.cached, made.arch, made.arch_reason, resources)


def listing(session: Session, device: int, parcel: parcels.Parcel, form: str) -> str | None:
    [unit] = parcels.unpack(parcel, session.folder)
    return session.devices[device].listing(unit, form)


def address(session: Session, variable: Buffer) -> int:
    return _own(session, variable).address


def plan(session: Session, number: int, call: Call) -> Plan:
    own: Build = session.held[number]
    return own.plan(_own_call(session, call))._replace(code=None)


def launch(session: Session, number: int, call: Call) -> float:
    own: Build = session.held[number]
    call = _own_call(session, call)
    return own.launch(call, own.plan(call), functools.partial(session.say, "stdout"))


def _own_call(session: Session, call: Call) -> Call:
    return call._replace(
        arguments=[_own(session, value) if isinstance(value, Buffer) else value for value in call.arguments],
        buffers=[bound._replace(buffer=_own(session, bound.buffer)) for bound in call.buffers],
    )


def _own(session: Session, buffer: Buffer) -> Buffer:
    assert isinstance(buffer.allocation, Place)
    number, symbol = buffer.allocation
    if (held := session.held.get(number)) is None:  # The notebook frees a lost array as soon as it learns of the loss.
        help = "make the array again; the device itself works"
        raise DeviceError(
            "this array is lost, with the worker that a kernel crashed or was stopped in", help, code="lost"
        )
    whole: Buffer = held.buffer if symbol is None else held.symbol(held.symbols[symbol])
    return whole.view(buffer.offset, buffer.nbytes)
