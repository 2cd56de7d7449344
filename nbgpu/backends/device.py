"""The Device interface: a few methods over plain data. Checking and display sit above it."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from nbgpu.diagnostics import Diagnostic, Index3
from nbgpu.languages.ctype import Signature, Symbol, Template
from nbgpu.languages.unit import Unit

HostArray = np.ndarray[Any, Any]


class Limits(NamedTuple):
    threads: int
    block: Index3
    grid: Index3
    shared_bytes: int


class Geometry(NamedTuple):
    grid: Index3
    block: Index3
    shared_bytes: int = 0
    dimensions: int = 1

    @property
    def threads(self) -> int:
        return math.prod(self.grid) * math.prod(self.block)


class Buffer(NamedTuple):
    address: int
    """As a kernel sees it."""
    nbytes: int
    handle: object
    """The backend's own."""


@dataclass(frozen=True)
class Local:
    """The size of an OpenCL `__local` pointer parameter."""

    nbytes: int


class Named(NamedTuple):
    """A buffer that a launch can reach, as a fault should describe it."""

    name: str
    item_size: int
    buffer: Buffer


Argument = bytes | Buffer | Local | None


class Call(NamedTuple):
    kernel: Signature
    geometry: Geometry
    arguments: Sequence[Argument]
    buffers: Sequence[Named]
    timeout: float | None


class Build(Protocol):
    """A unit compiled for one device, with its own copy of the symbols."""

    kernels: list[Signature]
    templates: list[Template]
    symbols: list[Symbol]
    warnings: list[Diagnostic]
    cached: bool

    def static_shared(self, kernel: Signature) -> int: ...

    def symbol(self, symbol: Symbol) -> Buffer: ...

    def launch(self, call: Call, output: Callable[[str], None]) -> float:
        """Runs a kernel to its end, passing on what it prints. Gives the seconds that it took."""
        ...


class Memory(Protocol):
    """Devices that have the same memory can use each other's buffers."""

    def allocate(self, nbytes: int, zeroed: bool = False) -> Buffer: ...

    def free(self, buffer: Buffer) -> None:
        """May be called by the garbage collector, at any moment and on any thread."""

    def write(self, buffer: Buffer, source: HostArray) -> None:
        """Stores `source`, which may have any strides, in C order."""

    def read(self, buffer: Buffer, target: HostArray) -> None: ...


class Device(abc.ABC):
    """Somewhere that kernels run. `id`, `name`, `backend` and `warp_size` are public."""

    id: str
    name: str
    backend: str
    warp_size: int
    limits: Limits
    memory: Memory

    @abc.abstractmethod
    def build(self, unit: Unit) -> Build: ...

    def __repr__(self) -> str:
        return f"<Device {self.id}: {self.name}>"
