"""Copies what a program's launches can reach, before and after they run, until its room is used up."""

from __future__ import annotations

import bisect
import collections
import contextlib
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from nbgpu.backends.device import Buffer, Build, Call, Device, Geometry, HostArray, Local
from nbgpu.diagnostics import Span, format_bytes
from nbgpu.errors import KernelFault
from nbgpu.frontends.ctype import CType
from nbgpu.frontends.unit import Unit
from nbgpu.programs import recording
from nbgpu.programs.recording import Block, Code, Pointer, RecordedLaunch, Recording, Region
from nbgpu.runtime import commands
from nbgpu.runtime.launch import Launch

MOST_ALIKE = 3
"""The launches that are looked at, of one kernel with one geometry."""
MOST_OF_A_KERNEL = 12


class _LeftOut(Exception):
    pass


class _Reach:
    """The memory that a launch's arguments and variables lead to, through any number of pointers."""

    def __init__(self, device: Device, live: Iterable[Buffer], room: int) -> None:
        self._device, self._room = device, room
        self._live = sorted(live, key=lambda buffer: buffer.address)
        self._starts = [buffer.address for buffer in self._live]
        self.numbers: dict[tuple[int, int], int] = {}
        self.buffers: list[Buffer] = []
        self.contents: list[HostArray] = []
        self.regions: list[dict[int, Region]] = []
        self.pointing: set[int] = set()

    def add(self, buffer: Buffer, offset: int, name: str, element: CType | None) -> Pointer:
        number = self.numbers.setdefault(buffer[:2], len(self.buffers))
        if number == len(self.buffers):
            self._room -= buffer.nbytes
            if self._room < 0:
                raise _LeftOut
            self.buffers.append(buffer)
            self.contents.append(commands.read_bytes(self._device, buffer))
            self.regions.append({})
        start, regions = min(max(offset, 0), buffer.nbytes), self.regions[number]
        known = regions.get(start)
        if not (known and known.element) or (known.element.const and element and not element.const):
            regions[start] = Region(start, name, element)
        return Pointer(number, offset)

    def follow(self, content: HostArray, regions: Sequence[Region]) -> bool:
        """Adds what `content` points to."""
        if not self._live:
            return False
        values, last = recording.words(content), self._live[-1]
        places = recording.address_places(regions, content.nbytes)
        places = places[(values[places] >= self._starts[0]) & (values[places] <= last.address + last.nbytes)]
        found = False
        for place, address in zip(places.tolist(), values[places].tolist(), strict=True):
            buffer = self._live[bisect.bisect_right(self._starts, address) - 1]
            if address <= buffer.address + buffer.nbytes:
                found = True
                if buffer[:2] not in self.numbers or address == buffer.address:
                    start, name, type = max(region for region in regions if region.start <= 8 * place)
                    path, element = _pointee(type, 8 * place - start, is_one=content.nbytes == (type and type.size))
                    self.add(buffer, address - buffer.address, name + path, element)
        return found

    def follow_all(self) -> None:
        for number, content in enumerate(self.contents):  # The list grows meanwhile.
            if self.follow(content, sorted(self.regions[number].values())):
                self.pointing.add(number)


def _pointee(type: CType | None, offset: int, is_one: bool = True) -> tuple[str, CType | None]:
    """How the pointer at that offset is written after the name of its owner, and what it points to."""
    if not (type and type.size):
        return f" + {offset}", None
    index, offset = divmod(offset, type.size)
    path = "" if is_one else f"[{index}]"
    if type.kind == "pointer":
        return path, type.element
    if type.kind == "array":
        rest, element = _pointee(type.element, offset, is_one=False)
        return path + rest, element
    for member in (member for member in type.fields if 0 <= offset - member.offset < member.type.size):
        rest, element = _pointee(member.type, offset - member.offset)
        return f"{path}.{member.name}{rest}", element
    return path, None


class Recorder:
    def __init__(self, device: Device, units: Mapping[Build, Unit], files: Mapping[str, Unit], limit: int) -> None:
        """`files` are the program's, by their names in the image."""
        self.recording, self._device, self._limit, self._files = Recording(), device, limit, files
        self.live: Callable[[], Iterable[Buffer]] = tuple
        """The allocations that a pointer in memory may lead to."""
        self._codes: dict[Build, Code] = {}
        self._contents: dict[bytes, HostArray] = {}
        self._shapes: dict[tuple[Build, str], collections.Counter[Geometry]] = {}
        self._known: set[tuple[Build, str]] = set()
        """The kernels of which a launch has been kept."""
        self._count = 0
        for build, unit in units.items():
            self.add(build, unit)

    def add(self, build: Build, unit: Unit) -> None:
        if build not in self._codes:
            files = {"": unit} if unit.source.text else self._files
            self._codes[build] = Code(unit, files, build.kernels, build.symbols)
            self.recording._codes.append(self._codes[build])

    @contextlib.contextmanager
    def around(self, build: Build, call: Call, site: Callable[[], Span | None], done: list[Launch]) -> Iterator[None]:
        """`done` is where the launch will be, once it has ended."""
        self._count += 1
        started = None
        with self._noting_omission(call):
            started = self._start(build, call)
        try:
            yield
        except KernelFault:
            self.recording.left_out[call.kernel.name, "it faulted"] += bool(started)
            raise
        with self._noting_omission(call):
            if started:
                (reach, arguments), launch = started, done[-1]
                what = self._codes[build], call.kernel, call.geometry, call.is_cooperative, arguments
                blocks = self._blocks(build, call, reach, launch.stdout)
                self.recording.launches.append(
                    RecordedLaunch(self._count, *what, blocks, launch.stdout, launch.seconds, site(), call.images)
                )

    @contextlib.contextmanager
    def _noting_omission(self, call: Call) -> Iterator[None]:
        try:
            yield
        except _LeftOut as reason:
            full = f"its memory does not fit in {format_bytes(self._limit)}; use a smaller problem, or give more room"
            self.recording.left_out[call.kernel.name, str(reason) or full] += 1

    def _room(self, build: Build, call: Call) -> int:
        """Repeats leave half of it to kernels that have yet to run."""
        return self._limit // (2 if (build, call.kernel.symbol) in self._known else 1) - self.recording.nbytes

    def _start(self, build: Build, call: Call) -> tuple[_Reach, Sequence[bytes | Pointer | Local | None]]:
        code = self._codes.get(build)
        if code is None:
            raise _LeftOut("it is a kernel of Thrust's or CUB's")
        if code.unit.language == "opencl" and code.unit.preamble:
            raise _LeftOut("its program has launched with a global offset, which a port lacks")
        shapes = self._shapes.setdefault((build, call.kernel.symbol), collections.Counter())
        if shapes[call.geometry] >= MOST_ALIKE:
            raise _LeftOut(f"only the first {MOST_ALIKE} with one grid and block are kept")
        if shapes.total() >= MOST_OF_A_KERNEL:
            raise _LeftOut(f"only {MOST_OF_A_KERNEL} of one kernel are kept")
        shapes[call.geometry] += 1
        variables = [build.symbol(symbol) for symbol in build.symbols]
        reach = _Reach(self._device, [*self.live(), *variables], self._room(build, call))
        arguments: list[bytes | Pointer | Local | None] = []
        channels = {call.kernel.parameters[index].name: layout.channel for index, layout in call.images}
        for (name, type), value, offset in zip(call.kernel.parameters, call.arguments, call.offsets, strict=True):
            if isinstance(value, Buffer):
                element = channels.get(name, type.element)
                arguments.append(reach.add(value, offset, name, element) if value.allocation else None)
                continue
            arguments.append(value)
            if isinstance(value, bytes):
                reach.follow(np.frombuffer(value, np.uint8), [Region(0, name, type)])
        for symbol, buffer in zip(build.symbols, variables, strict=True):
            reach.add(buffer, 0, symbol.name, symbol.type.item)
        reach.follow_all()
        return reach, arguments

    def _blocks(self, build: Build, call: Call, reach: _Reach, stdout: str) -> list[Block]:
        """Contents that are alike are kept once."""
        contents = [*reach.contents, *(commands.read_bytes(self._device, buffer) for buffer in reach.buffers)]
        digests = [hashlib.sha1(content.data, usedforsecurity=False).digest() for content in contents]
        before, after = digests[: len(reach.buffers)], digests[len(reach.buffers) :]
        if before == after and not stdout:
            raise _LeftOut("it changed nothing, so there is nothing to compare")
        new = {digest: each for digest, each in zip(digests, contents, strict=True) if digest not in self._contents}
        if (size := sum(content.nbytes for content in new.values())) > self._room(build, call):
            raise _LeftOut
        self._contents |= new
        self._known.add((build, call.kernel.symbol))
        self.recording.nbytes += size
        symbols = {build.symbol(symbol).address: symbol for symbol in build.symbols}
        return [
            Block(
                buffer.address,
                tuple(region for _, region in sorted(reach.regions[number].items())),
                *(self._contents[before[number]], self._contents[after[number]]),
                *(symbols.get(buffer.address), number in reach.pointing),
            )
            for number, buffer in enumerate(reach.buffers)
        ]
