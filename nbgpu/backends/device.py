"""The Device interface: a few methods over plain data. Checking and display sit above it."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from nbgpu.backends.buffers import Buffer as Buffer
from nbgpu.backends.buffers import HostArray as HostArray
from nbgpu.backends.footprints import Footprint
from nbgpu.backends.queues import Queue, QueuedLaunch
from nbgpu.backends.specs import DeviceSpec
from nbgpu.diagnostics import Diagnostic, Index3
from nbgpu.errors import DeviceError
from nbgpu.frontends.architectures import Architecture
from nbgpu.frontends.ctype import Signature, Symbol, Template
from nbgpu.frontends.images import ImageLayout
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit


class Resources(NamedTuple):
    """What a compiled kernel takes, and the largest block that this leaves room for."""

    shared_bytes: int
    max_threads: int
    registers: int | None = None
    """For each thread, where the compiler tells."""
    architecture: Architecture | None = None
    """What the engine acts as for this kernel."""
    opts_in: bool = False
    """A launch may have all the shared memory of that."""
    syncs_grid: bool = False
    """On the engine, all its blocks must be resident at once."""


class Geometry(NamedTuple):
    grid: Index3
    block: Index3
    shared_bytes: int = 0
    dimensions: int = 1
    missing: Index3 = (0, 0, 0)
    """The last block along each axis has so many threads fewer. Only for a kernel and a device that allow it."""

    @property
    def extent(self) -> tuple[int, ...]:
        """The threads along each axis."""
        return tuple(count * size - lack for count, size, lack in zip(self.grid, self.block, self.missing, strict=True))

    @property
    def threads(self) -> int:
        return math.prod(self.extent) if any(self.missing) else math.prod(self.grid) * math.prod(self.block)

    def block_at(self, index: Index3) -> Index3:
        """The size of one block."""
        x, y, z = (min(size, end - at * size) for size, end, at in zip(self.block, self.extent, index, strict=True))
        return x, y, z


@dataclass(frozen=True)
class Local:
    """The size of an OpenCL `__local` pointer parameter."""

    nbytes: int


class BoundBuffer(NamedTuple):
    """A buffer that a launch can reach, as a fault should describe it."""

    name: str
    item_size: int
    buffer: Buffer
    shape: tuple[int, ...] = ()


Argument = bytes | Buffer | Local | None


class Call(NamedTuple):
    """A launch as a device gets it: checked, and with its arrays in the device's memory."""

    kernel: Signature
    geometry: Geometry
    arguments: Sequence[Argument]
    buffers: Sequence[BoundBuffer]
    timeout: float | None
    offsets: Sequence[int] = ()
    """For each argument, how many bytes into its buffer it points. Only a program on a cpu device has any."""
    blocks: range | None = None
    """The numbers of the blocks to run, if not all. Only the engine is asked for that."""
    is_cooperative: bool = True
    """Whether the kernel may sync its grid. A program has to ask for that."""
    queue: Queue | None = None
    """One that the device's memory has opened."""
    foreign_streams: Sequence[int] = ()
    """Other libraries' streams, by their handles, whose work so far comes before it and whose later work after it."""
    images: Sequence[tuple[int, ImageLayout]] = ()
    """The places of the arguments that are OpenCL's images, each a buffer of pixels, and how those lie."""
    touched: Callable[[Sequence[Footprint]], None] | None = None
    """Is given the bytes that the kernel has used, by a build that checks it. Only for this machine's engine."""
    originals: Sequence[tuple[Buffer, HostArray]] = ()
    """Likewise. The buffers that are copies of the host's arrays, with which a launch that faults is run again."""

    def shared_bytes(self, static: int) -> int:
        """All that a block has, given the size of the kernel's own arrays."""
        passed = sum(argument.nbytes for argument in self.arguments if isinstance(argument, Local))
        return static + self.geometry.shared_bytes + passed


class Plan(NamedTuple):
    """How a launch will run, where a device has a choice."""

    lowering: str = ""
    reason: str = ""
    code: Any = None
    """Whatever `Build.launch` needs of it."""


class Build(abc.ABC):
    """A unit compiled for one device, with its own copy of the symbols."""

    kernels: Sequence[Signature] = ()
    templates: Sequence[Template] = ()
    symbols: Sequence[Symbol] = ()
    warnings: Sequence[Diagnostic] = ()
    cached = False
    is_checked = False
    """Its launches run under the checker."""
    arch = ""
    """The architecture that CUDA or HIP was compiled for."""
    arch_reason = ""
    """Something in the source that no older architecture has."""
    unproved: Container[str] = ()
    """The symbols of kernels that run through a port which the user has not seen, and nothing has tried yet."""
    unreported_seconds = 0.0
    """What compiling took, until the first launch has been logged with it."""

    @abc.abstractmethod
    def resources(self, kernel: Signature) -> Resources: ...

    @abc.abstractmethod
    def launch(self, call: Call, plan: Plan, output: Callable[[str], None]) -> float:
        """Runs a kernel to its end, passing on what it prints. Gives the seconds that it took."""

    def start(self, call: Call, plan: Plan) -> QueuedLaunch | None:
        """Puts a kernel on `call.queue`, and does not wait. None if it has to go through `launch`."""
        return None

    def plan(self, call: Call) -> Plan:
        """Compiles what had to wait for the geometry. That time is not counted as the kernel's."""
        return Plan()

    def symbol(self, symbol: Symbol) -> Buffer:
        """Where one of `symbols` lies."""
        raise DeviceError(f"this device cannot reach the variable `{symbol.name}`", "pass it as an argument")

    def unwrapped(self, call: Call) -> tuple[Build, Call]:
        """The device's own build behind this one, and the call as that takes it."""
        return self, call

    @property
    def ported_source(self) -> Source | None:
        """The text that runs, if that is not what the user wrote."""
        return None


class FreeListener(Protocol):
    def forget(self, address: int, nbytes: int) -> None: ...


class Memory(abc.ABC):
    """Devices that have the same memory can use each other's buffers."""

    has_addresses = True
    """Whether a pointer can be stored in a struct, an array or a variable.

    Without them a kernel is never given a buffer that has an offset, though `read` and `write` are.
    """

    is_shared = False
    """Whether other GPU libraries in this process can use its addresses."""

    is_remote = False
    """Whether it is on another machine, which can be lost between one copy and the next."""

    @abc.abstractmethod
    def allocate(self, nbytes: int, zeroed: bool = False) -> Buffer: ...

    @abc.abstractmethod
    def free(self, buffer: Buffer) -> None:
        """May be called by the garbage collector, at any moment and on any thread."""

    @abc.abstractmethod
    def write(self, buffer: Buffer, source: HostArray) -> None:
        """Stores `source`, which may have any strides, in C order."""

    @abc.abstractmethod
    def read(self, buffer: Buffer, target: HostArray) -> None: ...

    def mark_unwritten(self, buffer: Buffer) -> None:  # noqa: B027
        """Lets the checker tell the elements that nothing writes from now on."""

    def is_lost(self, buffer: Buffer) -> bool:
        """Whether it has gone with the process that held it."""
        return False

    def tell_of_frees(self, listener: FreeListener) -> bool:
        """Has it `forget` each allocation that is freed, for as long as it lives.

        False if it does not, and then no missing wait is looked for in this memory.
        """
        return False

    def rest(self) -> None:  # noqa: B027
        """Gives back what it holds for later, if no array needs that."""

    def borrow(self, address: int, nbytes: int) -> Buffer | None:
        """Another library's memory, if it is on this device."""
        return None

    def lend(self, buffer: Buffer, stream: int | None = None) -> bool:
        """Another library is given its address, to use on its current stream or on the one with that handle.

        True if some of our work may be under way, for which those streams and the default one then wait.
        """
        return False

    def open_queue(self) -> Queue | None:
        """A new stream of the device's own, if it has them."""
        return None

    def synchronize(self) -> None:  # noqa: B027
        """Waits for all its queues."""

    def usage(self) -> tuple[int, int] | None:
        """The bytes that are used and free on the card, by all programs, if it tells.

        The panel asks often, so this never starts a device that is not in use, and never waits for a kernel.
        """
        return None


class Device(abc.ABC):
    """Somewhere that kernels run. docs/development.md shows how to add one."""

    is_engine = False
    """It is the CPU engine, which runs every language and can check a launch as it goes."""

    def __init__(self, spec: DeviceSpec, memory: Memory) -> None:
        self.spec, self.memory = spec, memory
        self.id, self.name, self.backend, self.kind = spec.id, spec.name, spec.backend, spec.kind
        self.warp_size, self.limits, self.total_memory = spec.warp_size, spec.limits, spec.total_memory
        self.has_doubles = spec.has_doubles

    @abc.abstractmethod
    def build(self, unit: Unit) -> Build:
        """`unit` is in one of the spec's languages. Raises CompileError."""

    def in_own_process(self) -> Device:
        """The same device, where a kernel that crashes or hangs cannot harm this process."""
        return self

    def listing(self, unit: Unit, form: str) -> str | None:
        """The assembly that its own compiler makes, if it has that form."""
        return None

    def __repr__(self) -> str:
        return f"<Device {self.id}: {self.name}>"
