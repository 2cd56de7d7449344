"""Copies and fills, each checked against the memory on both of its sides."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nbgpu.backends import footprints
from nbgpu.backends.device import HostArray
from nbgpu.backends.footprints import Footprint, Use
from nbgpu.diagnostics import plural
from nbgpu.programs.cuda_api.agent import Rows
from nbgpu.programs.cuda_api.memory import Allocation, Allocator
from nbgpu.programs.cuda_api.state import ErrorCode, ProgramState, Refusal, serves
from nbgpu.programs.cuda_api.streams import Streams
from nbgpu.programs.cuda_api.symbols import SymbolTable
from nbgpu.runtime.commands import Copy, Direction
from nbgpu.runtime.ordering import work as holds

_KINDS = ("HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice", "Default")
_DEFAULT = _KINDS.index("Default")
_NULL_PAGE = 4096


class _Side(NamedTuple):
    role: str
    address: int
    pitch: int
    room: int
    """The bytes from `address` to the end of its array; below zero if that is not known."""
    allocation: Allocation | None
    place: str
    """One of Host and Device; or nothing for memory that serves as both."""

    def view(self, width: int, rows: int) -> HostArray:
        assert self.allocation
        offset = self.address - self.allocation.buffer.address
        return np.ndarray((rows, width), np.uint8, self.allocation.segment.bytes, offset, (self.pitch, 1))

    def footprint(self, use: Use, width: int, rows: int) -> Footprint:
        if rows == 1:
            return Footprint(use, 0, self.address, self.address + width)
        return footprints.strided(use, 0, self.address, (rows,), (self.pitch,), width)

    @property
    def is_managed(self) -> bool:
        return self.allocation is not None and self.allocation.space == "managed"

    @property
    def is_pageable(self) -> bool:
        return self.place == "Host"

    @property
    def rows(self) -> Rows:
        """In the device's file for an allocation, and else in the program."""
        shift = self.allocation.segment.offset - self.allocation.buffer.address if self.allocation else 0
        return Rows(self.address + shift, self.pitch)


class ProgramCopy(Copy):
    """A copy or a fill in rows, which may reach into the program's own memory."""

    def __init__(
        self,
        state: ProgramState,
        nbytes: int,
        direction: Direction | None,
        work: Callable[[], None],
        touched: Sequence[Footprint] = (),
    ) -> None:
        """With no footprints it has no place in the order of streams."""
        super().__init__(state.device, nbytes, direction, state.prefix)
        self._work, self.footprints, self.engine = work, touched, (self.engine or "copy") if touched else ""

    def transfer(self) -> None:
        self._work()


def _direction(target: _Side, source: _Side) -> Direction | None:
    leaves, arrives = (bool(side.allocation and side.allocation.space != "pinned") for side in (source, target))
    if arrives:
        return "within the device" if leaves else "to the device"
    return "to the host" if leaves else None


class Copies:
    def __init__(self, state: ProgramState, streams: Streams, memory: Allocator, symbols: SymbolTable) -> None:
        self._state, self._streams, self._memory, self._symbols = state, streams, memory, symbols

    @serves("Memcpy", "MemcpyAsync", "Memcpy2D", "Memcpy2DAsync", "Memcpy3D", "Memcpy3DAsync")
    @serves("MemcpyPeer", "MemcpyPeerAsync")
    def copy(self, *arguments: int, title: str = "") -> None:
        """`title` is that of a library's routine."""
        width, rows, kind, stream = arguments[6:]
        if not 0 <= kind < len(_KINDS):
            raise Refusal(ErrorCode.InvalidMemcpyDirection, f"was given {kind} as its direction")
        if not (width and rows):
            return
        target, source = self._side("destination", *arguments[:3]), self._side("source", *arguments[3:6])
        self._check_direction(target, source, kind)
        for side in (target, source):
            self._check_extent(side, width, rows)

        work = functools.partial(self._transfer, target, source, width, rows)
        is_kept, is_asynchronous = self._streams.keeps(stream), (title or self._state.request.name).endswith("Async")
        sides = (target, Use.WRITE), (source, Use.READ)
        # The call itself takes or gives what is in pageable memory, but a graph does so later.
        touched = [side.footprint(use, width, rows) for side, use in sides if is_kept or not side.is_pageable]
        command = ProgramCopy(self._state, width * rows, _direction(target, source), work, touched)
        command.title, command.hold = title, self._hold(command, target, source, is_asynchronous)
        if target.place == source.place == "Device" and not is_kept:
            self._order_across_devices(command, target, source, not is_asynchronous or self._streams.is_legacy(stream))
        self._streams.submit(stream, command)
        if not self._state.request.name.endswith("Async"):
            self._state.release_output()

    def _order_across_devices(self, command: Copy, target: _Side, source: _Side, is_in_default_stream: bool) -> None:
        """No other work of either device runs beside such a copy in the default stream."""
        gpus = {side.allocation.gpu for side in (target, source) if side.allocation}
        if len(gpus) > 1 and is_in_default_stream:
            command.hold = holds.WAITS
            for gpu in gpus:
                self._state.order.wait_for_gpu(self._state.gpus[gpu])

    def _hold(self, command: Copy, target: _Side, source: _Side, is_asynchronous: bool) -> holds.Hold:
        is_pageable = target.is_pageable or source.is_pageable
        if not command.direction or (not is_asynchronous and (target.is_managed or source.is_managed)):
            return holds.WAITS
        if is_pageable and self._state.prefix == "hip":
            return holds.WAITS_FOR_PAGEABLE if is_asynchronous else holds.WAITS
        return holds.hold_of_copy(command.engine, is_pageable, is_asynchronous)

    @serves("DescribeTexture")
    def describe_texture(self, target: int, source: int, size: int) -> None:
        """A texture object is a few bytes of device memory here, which are set in no stream."""
        self._transfer(self._side("destination", target, -1, size), self._side("source", source, -1, size), size, 1)

    @serves("MemcpyToSymbol", "MemcpyToSymbolAsync")
    def to_symbol(self, symbol: int, offset: int, source: int, room: int, size: int, kind: int, stream: int) -> None:
        self._check_symbol_kind(kind, ("HostToDevice", "DeviceToDevice", "Default"))
        self.copy(self._symbols.address(symbol) + offset, -1, size, source, room, size, size, 1, kind, stream)

    @serves("MemcpyFromSymbol", "MemcpyFromSymbolAsync")
    def from_symbol(self, symbol: int, offset: int, target: int, room: int, size: int, kind: int, stream: int) -> None:
        self._check_symbol_kind(kind, ("DeviceToHost", "DeviceToDevice", "Default"))
        self.copy(target, room, size, self._symbols.address(symbol) + offset, -1, size, size, 1, kind, stream)

    @serves("Memset", "MemsetAsync", "Memset2D", "Memset2DAsync", "Memset3D")
    def fill(self, address: int, pitch: int, width: int, rows: int, value: int, item_size: int, stream: int) -> None:
        if not (width and rows):
            return
        target = self._side("destination", address, -1, pitch)
        if target.place == "Host":
            help = "use `memset` for the host's memory"
            raise Refusal(ErrorCode.InvalidValue, "was given a host pointer", help=help, kind="host-pointer")
        if item_size not in (1, 2, 4):
            raise Refusal(ErrorCode.InvalidValue, f"was given elements of {item_size} bytes")
        self._check_extent(target, width, rows)
        pattern = (value % (1 << 8 * item_size)).to_bytes(item_size, "little")

        def work() -> None:
            self._check_alive(target)
            if target.allocation:
                for position, byte in enumerate(pattern):
                    target.view(width, rows)[:, position::item_size] = byte
            else:
                for row in range(rows):
                    self._state.agent.write(address + row * pitch, pattern * (width // item_size))

        command = ProgramCopy(self._state, width * rows, None, work, [target.footprint(Use.WRITE, width, rows)])
        if not (target.place or self._state.request.name.endswith("Async")):
            command.hold = holds.WAITS
        self._streams.submit(stream, command)

    def _side(self, role: str, address: int, room: int, pitch: int) -> _Side:
        if 0 <= address < _NULL_PAGE:
            help = "allocate it first, and check that the allocation succeeded"
            raise Refusal(ErrorCode.InvalidValue, f"was given a null pointer as its {role}", help=help)
        if mirror := self._memory.mirror_at(address):
            return _Side(role, address, pitch, mirror.address + mirror.size - address, None, "")
        allocation = self._memory.find(address)
        if allocation is None:
            return _Side(role, address, pitch, room, None, "Host")
        place = "Device" if allocation.space in ("device", "variable", "lent") else ""
        side = _Side(role, address, pitch, max(sum(allocation.buffer[:2]) - address, 0), allocation, place)
        self._check_alive(side)
        return side

    def _check_alive(self, side: _Side) -> None:
        if side.allocation and side.allocation.freed is not None:
            detail = f"its {side.role} was freed at {self._state.place(side.allocation.freed)}"
            raise Refusal(ErrorCode.InvalidValue, "uses memory that has been freed", detail, kind="use-after-free")

    def _check_direction(self, target: _Side, source: _Side, kind: int) -> None:
        if kind == _DEFAULT:
            return
        said = _KINDS[kind].split("To")
        real = [side.place or word for side, word in zip((source, target), said, strict=True)]
        if real == said:
            return
        name = f"{self._state.prefix}Memcpy"
        help = f"write `{name}{'To'.join(real)}`"
        if real == said[::-1]:
            help += ", or swap the pointers: the destination comes first"
        elif real == ["Host", "Host"]:
            help = f"pass a pointer from `{self._state.prefix}Malloc`, and not its address; "
            help += f"a `__device__` variable takes `{name}ToSymbol` and `{name}FromSymbol`"
        detail = f"the source is on the {real[0].lower()} and the destination on the {real[1].lower()}"
        raise Refusal(ErrorCode.InvalidValue, f"has the wrong direction, `{name}{_KINDS[kind]}`", detail, help, "copy")

    def _check_symbol_kind(self, kind: int, allowed: tuple[str, ...]) -> None:
        if kind not in map(_KINDS.index, allowed):
            help = f"leave the direction out, or write `{self._state.prefix}Memcpy{allowed[0]}`"
            raise Refusal(ErrorCode.InvalidMemcpyDirection, "has the wrong direction", help=help, kind="copy")

    def _check_extent(self, side: _Side, width: int, rows: int) -> None:
        if width < 0 or rows < 0:
            help = "look for an `int` that overflows"
            raise Refusal(ErrorCode.InvalidValue, "was given a size below zero", help=help, kind="copy")
        if side.pitch < width:
            detail = f"a row has {width} bytes, and the {side.role}'s pitch is {side.pitch}"
            raise Refusal(
                ErrorCode.InvalidPitchValue, "has rows wider than their pitch", detail, "both count bytes", "copy"
            )
        if side.allocation and side.address < side.allocation.buffer.address:
            detail = f"the {side.role} is {plural(side.allocation.buffer.address - side.address, 'byte')} before it"
            raise Refusal(
                ErrorCode.InvalidValue, f"starts before {self._memory.title(side.allocation)}", detail, kind="copy"
            )
        if 0 <= side.room < (size := (rows - 1) * side.pitch + width):
            detail = f"it takes {plural(size, 'byte')}, and the {side.role} has {side.room}"
            title = self._memory.title(side.allocation) if side.allocation else "the host's array"
            help = "sizes count bytes, here and in the allocation: `n * sizeof(float)`"
            raise Refusal(ErrorCode.InvalidValue, f"runs past the end of {title}", detail, help, "copy")

    def _transfer(self, target: _Side, source: _Side, width: int, rows: int) -> None:
        agent = self._state.agent
        for side in (target, source):  # A graph may be launched long after it was made.
            self._check_alive(side)
        if target.allocation and source.allocation:
            np.copyto(target.view(width, rows), source.view(width, rows))
            return
        if target.allocation:
            failed = agent.store(source.rows, target.rows, width, rows)
        else:
            failed = (agent.load if source.allocation else agent.move)(target.rows, source.rows, width, rows)
        if failed:
            role = source.role if target.allocation else target.role
            help = "check that the pointer is set, that the array is long enough, and that it is not constant"
            raise Refusal(ErrorCode.InvalidValue, f"cannot reach all of its {role} on the host", help=help, kind="copy")
