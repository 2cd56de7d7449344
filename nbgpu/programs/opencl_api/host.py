"""What the parts share: the program's objects, its memory, and what has to happen before a call returns."""

from __future__ import annotations

import collections
import ctypes
import functools
import itertools
import mmap
import struct
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from nbgpu.programs.cuda_api.state import ProgramState
from nbgpu.programs.opencl_api.objects import Device, Handles, Object, Platform
from nbgpu.programs.opencl_api.statuses import Failure, Status

_LONGEST_LIST = 1 << 20


class Callback(NamedTuple):
    function: int
    arguments: tuple[int, int, int]
    needs: tuple[Object, ...] = ()
    """Held until it has returned."""


class Host:
    def __init__(self, state: ProgramState) -> None:
        self.state, self.handles = state, Handles(state)
        self.platform = self.handles.add(Platform())
        self.devices = [self.handles.add(Device(number)) for number in range(len(state.gpus))]
        self.callbacks: collections.deque[Callback] = collections.deque()
        self.wait: Callable[[], int | None] | None = None
        """Set by a call that blocks. It gives that call's status, or None while that is not known."""

    @property
    def folder(self) -> str:
        """The program's current one."""
        return str(Path(f"/proc/{self.state.child.pid}/cwd").resolve())

    def call_back(self, function: int, first: int, second: int, third: int = 0, *needs: Object) -> None:
        self.handles.hold(*needs)
        self.callbacks.append(Callback(function, (first, second, third), needs))

    def call_back_at_end(self, thing: Object, function: int, data: int) -> None:
        require(function, "its callback")
        thing.at_end.append(functools.partial(self.call_back, function, thing.handle, data))

    def give(self, address: int, format: str, *values: int) -> None:
        """A result that the program may not want."""
        if address:
            self.write(address, struct.pack(format, *values))

    def write(self, address: int, data: bytes) -> None:
        self.state.agent.write(_signed(address), data)

    def read(self, address: int, size: int) -> bytes:
        return self.state.agent.read((_signed(address), size))[0]

    def words(self, address: int, count: int) -> tuple[int, ...]:
        if count > _LONGEST_LIST:
            raise Failure(Status.INVALID_VALUE, f"was given a list of {count} items", help="check the count")
        return struct.unpack(f"{count}Q", self.read(address, 8 * count)) if count else ()

    def string(self, address: int) -> bytes:
        """A page at a time, as the next one may not be there."""
        pieces: list[bytes] = []
        while not pieces or b"\0" not in pieces[-1]:
            pieces.append(self.read(address, mmap.PAGESIZE - address % mmap.PAGESIZE))
            address += len(pieces[-1])
        return b"".join(pieces).partition(b"\0")[0]

    def properties(self, address: int, if_repeated: Status = Status.INVALID_PROPERTY) -> dict[int, int]:
        """From a list of names and values that ends with 0."""
        found: dict[int, int] = {}
        for place in itertools.count(address, 16):
            if not address or not (name := self.words(place, 1)[0]):
                break
            if name in found:
                raise Failure(if_repeated, f"was given the property {name:#x} twice")
            found[name] = self.words(place + 8, 1)[0]
        return found

    def require_devices(self, count: int, address: int) -> list[Device]:
        if bool(count) != bool(address):
            raise Failure(Status.INVALID_VALUE, f"was given {count} devices, and {'a' if address else 'no'} list")
        return [self.handles.find(handle, Device) for handle in dict.fromkeys(self.words(address, count))]


def _signed(address: int) -> int:
    """As the agent takes it. A wild one then crashes the program at its line."""
    return ctypes.c_int64(address).value


def require(pointer: int, role: str) -> None:
    if not pointer:
        raise Failure(Status.INVALID_VALUE, f"was given a null pointer as {role}")


def as_list(address: int, properties: dict[int, int]) -> tuple[int, ...]:
    """As the program gave them."""
    return (*itertools.chain(*properties.items()), 0) if address else ()
