"""Runs a recorded launch again, through any build on any device."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbgpu.api.outputs import Place
from nbgpu.backends.device import Argument, BoundBuffer, Buffer, Build, Call, Device, HostArray, Local
from nbgpu.errors import Error, KernelFault, KernelTimeout, LaunchError
from nbgpu.programs.recording import Pointer, RecordedLaunch, Region, Relocation
from nbgpu.runtime import commands, geometry
from nbgpu.runtime.streams import default_stream
from nbgpu.tools.replay.twins import Twin

_LEAST_PATIENCE, _PATIENCE = 20, 100


class Rerun(NamedTuple):
    """What a launch left. It has what `Judge` needs of an outcome."""

    device: Device
    names: dict[Place, str]
    arrays: dict[Place, HostArray]
    written: list[Place]
    stdout: str = ""
    failure: Error | None = None

    def has(self, place: Place, like: HostArray) -> bool:
        return place in self.arrays


def left_in(launch: RecordedLaunch, device: Device, contents: Sequence[HostArray], stdout: str) -> Rerun:
    result = Rerun(device, {}, {}, [], stdout)
    for number, (block, content) in enumerate(zip(launch.blocks, contents, strict=True)):
        for start, name, array in block.arrays(content):
            result.names[number, start], result.arrays[number, start] = name, array
            stretch = slice(start, start + array.nbytes)
            if content is not block.before and not np.array_equal(content[stretch], block.before[stretch]):
                result.written.append((number, start))
    return result


def has_pointers_in_memory(launch: RecordedLaunch) -> bool:
    named = {value.block for value in launch.arguments if isinstance(value, Pointer)}
    in_structs = any(type.kind != "pointer" and type.pointer_offsets() for _, type in launch.kernel.parameters)
    return in_structs or any(b.has_pointers or not (b.symbol or n in named) for n, b in enumerate(launch.blocks))


def has_offsets(launch: RecordedLaunch) -> bool:
    return any(isinstance(value, Pointer) and value.offset for value in launch.arguments)


class _Memory:
    """A launch's blocks on a device. With `splits`, a pointer into the middle of one gets a copy of the rest."""

    def __init__(
        self, launch: RecordedLaunch, build: Build, device: Device, splits: bool, stack: contextlib.ExitStack
    ) -> None:
        self._blocks, self._device, self._splits, self._stack = launch.blocks, device, splits, stack
        self._takes_offsets = device.is_engine and not device.memory.is_remote and not splits
        self.buffers = [build.symbol(b.symbol) if b.symbol else self._allocate(b.before.nbytes) for b in launch.blocks]
        self._tails: dict[Pointer, Buffer] = {}
        old, new = [block.address for block in launch.blocks], [buffer.address for buffer in self.buffers]
        sizes = [block.before.nbytes for block in launch.blocks]
        self.moved, self._moved_back = Relocation(old, new, sizes), Relocation(new, old, sizes)
        for block, buffer in zip(launch.blocks, self.buffers, strict=True):
            if buffer.nbytes != block.before.nbytes:
                raise LaunchError(f"`{block.regions[0].name}` has another size in the port")
            content = self.moved(block.before, block.regions) if block.has_pointers else block.before
            commands.write_bytes(device, buffer, content)

    def _allocate(self, nbytes: int) -> Buffer:
        buffer = self._device.memory.allocate(nbytes)
        self._stack.callback(self._device.memory.free, buffer)
        return buffer

    def pointer(self, value: Pointer) -> tuple[Buffer, int]:
        buffer = self.buffers[value.block]
        if self._takes_offsets or not value.offset:
            return buffer, value.offset
        if not self._splits:
            return buffer.view(value.offset, max(buffer.nbytes - value.offset, 0)), 0
        if value not in self._tails:
            tail = self._blocks[value.block].before[max(value.offset, 0) :]
            self._tails[value] = self._allocate(tail.nbytes)
            commands.write_bytes(self._device, self._tails[value], tail)
        return self._tails[value], 0

    def read(self) -> list[HostArray]:
        contents = [commands.read_bytes(self._device, buffer) for buffer in self.buffers]
        for (number, offset), buffer in self._tails.items():
            tail, start = commands.read_bytes(self._device, buffer), max(offset, 0)
            np.copyto(contents[number][start:], tail, where=tail != self._blocks[number].before[start:])
        if not self._device.memory.has_addresses:
            return contents
        return [self._moved_back(content, block.regions) for content, block in zip(contents, self._blocks, strict=True)]


def run(launch: RecordedLaunch, build: Twin, device: Device, splits: bool = False) -> Rerun:
    printed: list[str] = []
    with contextlib.ExitStack() as stack:
        try:
            memory = _Memory(launch, build, device, splits, stack)
            call = _call(launch, memory, device)
            local_bytes = sum(value.nbytes for value in call.arguments if isinstance(value, Local))
            resources = build.resources(launch.kernel)._replace(opts_in=True)
            geometry.check(launch.geometry, launch.kernel, resources, local_bytes, device.limits)
            default_stream(device).submit(commands.RunKernel(build, call, printed.append))
            return left_in(launch, device, memory.read(), "".join(printed))
        except (KernelFault, KernelTimeout, LaunchError) as error:
            return Rerun(device, {}, {}, [], failure=error)


def laid_out(launch: RecordedLaunch, build: Build, device: Device, stack: contextlib.ExitStack) -> Call:
    """With its memory as it was before it ran, until `stack` is closed."""
    return _call(launch, _Memory(launch, build, device, False, stack), device)


def _call(launch: RecordedLaunch, memory: _Memory, device: Device) -> Call:
    arguments: list[Argument] = []
    offsets, bound = [], []
    channels = {launch.kernel.parameters[index].name: layout.channel for index, layout in launch.images}
    for (name, type), value in zip(launch.kernel.parameters, launch.arguments, strict=True):
        offset = 0
        if isinstance(value, Pointer):
            buffer, offset = memory.pointer(value)
            element = channels.get(name, type.element)
            bound.append(BoundBuffer(name, max(element.item.size, 1) if element else 1, buffer))
            arguments.append(buffer)
        elif isinstance(value, bytes) and device.memory.has_addresses:
            arguments.append(memory.moved(np.frombuffer(value, np.uint8), [Region(0, name, type)]).tobytes())
        else:
            arguments.append(value)
        offsets.append(offset)
    named = {each.buffer for each in bound}
    for block, buffer in zip(launch.blocks, memory.buffers, strict=True):
        _, name, element = block.regions[0]
        if buffer not in named and not block.symbol:
            bound.append(BoundBuffer(name, max(element.item.size, 1) if element else 1, buffer))
    timeout = _LEAST_PATIENCE + _PATIENCE * launch.seconds
    call = Call(launch.kernel, launch.geometry, arguments, bound, timeout, is_cooperative=launch.is_cooperative)
    return call._replace(offsets=offsets if any(offsets) else (), images=launch.images)
