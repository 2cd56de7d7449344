"""What the engine hands to a device: native code, and the tables that explain its faults."""

from __future__ import annotations

import struct
from typing import Literal, NamedTuple

from nbgpu.diagnostics import Diagnostic, Span
from nbgpu.engine.abi import SITE_BITS, RegionId
from nbgpu.engine.costs import Code
from nbgpu.engine.script import Script
from nbgpu.frontends.ctype import Signature, Symbol, Template
from nbgpu.frontends.options import Observer
from nbgpu.frontends.protocol import ChildKernel
from nbgpu.frontends.texts import Text

CONSTANT_LIMIT = 64 << 10
STACK_LIMIT = 512 << 10


# Each shared array sits alone in a slot, so that a stored pointer near it is plainly its own.
# A slot has room for the most that any architecture allows, with SLOT_START to spare on both sides.
# The stride is no multiple of a page, which spreads the arrays over the processor's cache.
SLOT_STRIDE = 0x80500
SLOT_START = 0x20000
DYNAMIC_SLOT = 0

POINTER_ARGUMENT = struct.Struct("3Q")
"""How a pointer lies among a launch's arguments: itself, its array's size, and its array's base."""
SIZE_OFFSET, BASE_OFFSET = 8, 16

CONSTANTS_EXPORT = "nbgpu_constants"

AXIS_FLAG = 1 << 62
"""In a fault's length, marks a Python array's index. Below it are the array's rank, and 8 bits for the axis."""


Space = Literal[
    "argument", "shared", "dynamic", "local", "constant", "device", "thread", "member", "none", "heap", "freed"
]


def slot_offset(slot: int) -> int:
    return slot * SLOT_STRIDE + SLOT_START


class Array(NamedTuple):
    """Memory that a fault can name."""

    name: str
    space: Space
    item_size: int = 1
    shape: tuple[int, ...] = ()


class Slot(NamedTuple):
    """A kernel's use of one slot of shared memory."""

    number: int
    size: int
    """Zero when the launch gives it."""
    array: int


class ArgumentPlace(NamedTuple):
    """Where a parameter lies among a launch's argument bytes."""

    offset: int
    array: int = 0
    slot: int | None = None


class Entry(NamedTuple):
    """A kernel in the library."""

    export: str
    places: tuple[ArgumentPlace, ...]
    argument_bytes: int
    slots: tuple[Slot, ...]
    stack_reserve: int
    """Bytes of stack for every call but the recursive ones."""
    variable_bytes: int
    """How much of that the source's own variables take."""
    recursive: bool
    waits: bool
    """Its threads may each need a stack."""
    polls: bool
    """It may wait for another block."""
    allocates: bool
    obstacle: str
    """Why it can never run as lanes, if it cannot."""
    loops: bool
    syncs_grid: bool = False
    launches: bool = False
    """It may launch other kernels."""

    @property
    def static_shared(self) -> int:
        return sum(slot.size for slot in self.slots)


class Tables:
    """Filled in by the passes, which put the numbers in the code."""

    def __init__(self) -> None:
        fixed: dict[int, Space] = {
            RegionId.NONE: "none",
            RegionId.HEAP: "heap",
            RegionId.FREED: "freed",
            RegionId.STACK: "thread",
        }
        self.arrays = [Array("", fixed[number]) for number in range(len(fixed))]
        self.sites: dict[Span | None, int] = {None: 0}

    def array(self, array: Array) -> int:
        self.arrays.append(array)
        return len(self.arrays) - 1

    def site(self, span: Span | None) -> int:
        return self.sites.setdefault(span, len(self.sites))


class LibraryKernel(NamedTuple):
    """One of Thrust's or CUB's."""

    signature: Signature
    digest: str
    """Of its code, which is compiled when it is asked for, unless it is among the program's entries."""
    runs_users_code: bool


class Program(NamedTuple):
    library: bytes
    """Every kernel as threads. Empty if that was put off."""
    ir: bytes
    """A pickled `CheckedModule`, from which either lowering is compiled. Most launches never need it."""
    kernels: list[Signature]
    templates: list[Template]
    symbols: list[Symbol]
    warnings: list[Diagnostic]
    entries: dict[str, Entry]
    """By the kernel's symbol."""
    initializer: Entry | None
    """Gives the symbols their first values."""
    symbol_arrays: list[Array]
    slot_count: int
    arrays: list[Array]
    sites: list[Span | None]
    language: str
    bounds: bool
    observer: Observer | None
    """What the code reports to."""
    spins: bool
    """Observed code has a loop that may be waiting for another block, or needs all its blocks for another reason."""
    children: dict[int, ChildKernel]
    """The kernels that others may launch, by the numbers that stand for their addresses."""
    arch: str = ""
    """What CUDA or HIP was compiled for."""
    arch_reason: str = ""
    """Something in the source that no older architecture has."""
    opts_in: bool = False
    """A launch from Python may have all the shared memory of the architecture."""
    library_kernels: tuple[LibraryKernel, ...] = ()
    shelf: bytes = b""
    """What those that were put off are compiled from."""
    texts: tuple[Text, ...] = ()
    code: Code | None = None
    """What the meter counts, if the code reports to that."""
    script: Script | None = None
    """For the tracer and for origins."""

    @property
    def launchable(self) -> list[Signature]:
        """By the host, or by another kernel."""
        return [*self.kernels, *(child.signature for child in self.children.values())]

    def span_at(self, where: int) -> Span | None:
        """The innermost of the places that the runtime packs into one number."""
        return self.sites[where % (1 << SITE_BITS)]

    @property
    def title(self) -> str:
        return "-".join(kernel.name for kernel in self.kernels[:3])
