"""Checks a call's arguments against the kernel's parameters, and moves its arrays in and out."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from nbgpu.backends.device import Argument, BoundBuffer, Buffer, Device, HostArray, Local
from nbgpu.diagnostics import plural
from nbgpu.errors import ArgumentError, LaunchError
from nbgpu.frontends import dtypes
from nbgpu.frontends.ctype import CType, Parameter, Signature
from nbgpu.frontends.images import ImageLayout, Sampler
from nbgpu.runtime import commands, foreign, images, interrupts, mapped, values
from nbgpu.runtime.arrays import DeviceArray
from nbgpu.runtime.commands import Download, Upload
from nbgpu.runtime.streams import Stream, default_stream

_OVERLAP_EFFORT = 1_000_000


def in_order(kernel: Signature, args: Sequence[Any], named: Mapping[str, Any]) -> Sequence[Any]:
    """One value for each parameter."""
    if len(args) == len(kernel.parameters) and not named:
        return args
    rest = [parameter.name for parameter in kernel.parameters[len(args) :]]
    if len(args) <= len(kernel.parameters) and sorted(named) == sorted(rest):
        return [*args, *(named[name] for name in rest)]
    help = f"it is declared as `{kernel}`"
    if unexpected := [name for name in named if name not in rest]:
        raise ArgumentError(f"`{kernel.name}` has no parameter `{unexpected[0]}` left to fill", help)
    missing = ", ".join(f"`{name}`" for name in rest if name not in named)
    counts = f"`{kernel.name}` takes {plural(len(kernel.parameters), 'argument')}, but got {len(args) + len(named)}"
    raise ArgumentError(f"{counts}: nothing for {missing}" if missing else counts, help)


def check_addresses(device: Device, name: str) -> None:
    if not device.memory.has_addresses:
        raise LaunchError(
            f"`{name}` is a pointer kept in memory, and on {device.id} an array has no address to keep",
            "pass each array as a parameter of its own, or run the kernel on `cpu`",
        )


def try_out(device: Device, kernel: Signature, args: Sequence[Any]) -> None:
    """Raises what launching with these arguments would, to choose among overloads."""
    with contextlib.closing(Binding(device, default_stream(device))) as binding:
        binding.bind(kernel.parameters, args)


@dataclass
class _Staged:
    """A host array's stay on the device."""

    name: str
    host: foreign.Host
    buffer: Buffer
    written: bool = False
    fetched: HostArray | None = None


class _View(NamedTuple):
    name: str
    array: DeviceArray
    written: bool
    copy: foreign.Host | None
    """Stands in for one that does not start where its storage does."""


class Binding:
    """One launch's arguments. The caller's arrays change only in `copy_back`."""

    def __init__(self, device: Device, stream: Stream) -> None:
        self._device, self._stream = device, stream
        self.queue = stream._queue and stream._queue_on(device)
        self.foreign_streams = stream._foreign_streams
        self._kept: list[object] = []
        """The arrays that a queued launch needs, whatever becomes of the containers that they came in."""
        self._views: list[_View] = []
        """Only where the device has no addresses."""
        self._staged: dict[object, _Staged] = {}
        self._in_place: list[_Staged] = []
        """Host arrays that lie in the device's memory."""
        self._hosts: dict[int, foreign.Host | None] = {}
        self.arguments: list[Argument] = []
        self.buffers: list[BoundBuffer] = []
        self.images: list[tuple[int, ImageLayout]] = []
        self.local_bytes = 0
        self.repacks = False
        """Some array may be laid out otherwise on the device than where it came from."""

    def bind(self, parameters: Sequence[Parameter], args: Sequence[Any]) -> None:
        for (name, type), value in zip(parameters, args, strict=True):
            if type.kind == "image":
                layout, pointer, pixels = images.laid_out(name, type, value)
                self.images.append((len(self.arguments), layout))
                self.arguments.append(self._buffer(name, pointer, pixels))
            elif type.kind == "sampler":
                self.arguments.append(images.sampler_argument(name, type, value))
            elif type.kind != "pointer":
                self.arguments.append(values.pack(name, type, value, self._address))
            elif type.space != "local":
                self.arguments.append(self._buffer(name, type, value))
            elif isinstance(value, Local):
                self.arguments.append(value)
                self.local_bytes += value.nbytes
            else:
                help = f"pass `nbgpu.local(count * {type.element.size if type.element else 1})`"
                raise values.mismatch(name, type, "a size of local memory", value, help)
        if self._staged:
            self._check_overlaps()

    def _check_overlaps(self) -> None:
        copies = self._staged.values()
        for first, second in itertools.chain(
            itertools.combinations(copies, 2), itertools.product(copies, self._in_place)
        ):
            if (first.written or second.written) and _overlap(first.host.array, second.host.array):
                raise ArgumentError(
                    f"`{first.name}` and `{second.name}` are different views that share elements, "
                    "and the kernel can write to one",
                    "pass the same array for both, or a `.copy()` for one",
                )

    @property
    def copies(self) -> bool:
        return bool(self._staged)

    @property
    def originals(self) -> list[tuple[Buffer, HostArray]]:
        return [(staged.buffer, staged.host.array) for staged in self._staged.values() if staged.written]

    def staged_bytes(self) -> tuple[int, int]:
        """How much is copied in, and how much back."""
        items = self._staged.values()
        return sum(staged.buffer.nbytes for staged in items), sum(
            staged.buffer.nbytes for staged in items if staged.written
        )

    def copy_in(self, only_written: bool = False) -> None:
        for staged in self._staged.values():
            if staged.written or not only_written:
                self._stream.submit(Upload(self._device, staged.buffer, staged.host.array))

    def fetch(self) -> None:
        """Brings all results from another machine, so that `copy_back` cannot fail once it has begun."""
        for staged in self._staged.values() if self._device.memory.is_remote else ():
            if staged.written and _can_be_written(staged.host.array):
                staged.fetched = np.empty(staged.host.array.shape, staged.host.array.dtype)
                self._stream.submit(Download(self._device, staged.buffer, staged.fetched))
            elif staged.written:
                self._check_unchanged(staged)
                staged.written = False

    def copy_back(self) -> None:
        written = [staged for staged in self._staged.values() if staged.written]
        for staged in written:
            if not _can_be_written(staged.host.array):
                self._check_unchanged(staged)
        pending = [staged for staged in written if _can_be_written(staged.host.array)]
        while pending:
            try:
                if pending[-1].fetched is None:
                    self._stream.submit(Download(self._device, pending[-1].buffer, pending[-1].host.array))
                else:
                    np.copyto(pending[-1].host.array, pending[-1].fetched, casting="no")
                if write_back := pending[-1].host.write_back:
                    write_back()
                pending.pop()
            except KeyboardInterrupt:  # The kernel has ended: leave all of its results, never some.
                interrupts.note()

    def close(self) -> None:
        while self._staged:
            self._device.memory.free(self._staged.popitem()[1].buffer)

    def _address(self, name: str, type: CType, value: Any) -> int:
        if value is not None:
            check_addresses(self._device, name)
        buffer = self._buffer(name, type, value)
        return buffer.address if buffer else 0

    def _buffer(self, name: str, type: CType, value: Any) -> Buffer | None:
        element = type.element
        if value is None or element is None:
            return None
        if self.queue:
            self._kept.append(value)
        if isinstance(value, DeviceArray):
            return self._resident(name, type, element, value)
        if isinstance(value, mapped.Mapped) and (in_place := self._mapped(name, type, element, value)):
            return in_place
        if element.kind == "pointer" and isinstance(value, list | tuple):
            addresses = [self._address(f"{name}[{index}]", element, member) for index, member in enumerate(value)]
            buffer = self._stage(name, foreign.Host(np.array(addresses, np.uint64)), written=False)
        elif borrowed := self._borrow(name, type, element, value):
            buffer = borrowed
        elif host := self._hosts.setdefault(id(value), self._hosts.get(id(value)) or foreign.on_host(value)):
            _check_array(name, type, element, host.array)
            if in_place := mapped.buffer_on(self._device, host.array) if host.write_back is None else None:
                self._in_place.append(_Staged(name, host, in_place, not element.const))
            buffer = in_place or self._stage(name, host, written=not element.const)
        else:
            raise values.mismatch(name, type, "an array", value, _how_to_make_an_array(element, value))
        self.buffers.append(BoundBuffer(name, max(element.item.size, 1), buffer, tuple(getattr(value, "shape", ()))))
        return buffer

    def _resident(self, name: str, type: CType, element: CType, array: DeviceArray) -> Buffer:
        """An array keeps its shape and dtype, so it need not be checked again for the parameter that it last was."""
        checked, whole, bound = array._passed_as
        if checked is not type:
            _check_array(name, type, element, array)
        storage = array._storage.on(self._device)
        if not self._device.memory.has_addresses and (copy := self._stand_in(name, array, not element.const)):
            bound = BoundBuffer(
                name, max(element.item.size, 1), self._stage(name, copy, not element.const), array.shape
            )
        elif bound is None or checked is not type or whole is not storage or bound.name != name:
            bound = BoundBuffer(name, max(element.item.size, 1), array._buffer, array.shape)
            array._passed_as = type, storage, bound
        self.buffers.append(bound)
        return bound.buffer

    def _mapped(self, name: str, type: CType, element: CType, array: mapped.Mapped) -> Buffer | None:
        """Like a resident one, it is checked once for a parameter. None if it has to go as a copy."""
        checked, seen, memory, staged, bound = array._passed_as
        if checked is not type or seen is not array._values or memory is not self._device.memory or bound.name != name:
            _check_array(name, type, element, array._values)
            if (buffer := mapped.buffer_on(self._device, array._values)) is None:
                return None
            staged = _Staged(name, foreign.Host(array._values), buffer, not element.const)
            bound = BoundBuffer(name, max(element.item.size, 1), buffer, array.shape)
            array._passed_as = type, array._values, self._device.memory, staged, bound
        self._in_place.append(staged)
        self.buffers.append(bound)
        return cast(Buffer, bound.buffer)

    def _stand_in(self, name: str, array: DeviceArray, written: bool) -> foreign.Host | None:
        """OpenCL cannot start a buffer at just any byte, so there a view with an offset goes as a copy."""
        copy = next((view.copy for view in self._views if view.array._extent == array._extent), None)
        if array._offset and copy is None:
            device, buffer = self._device, array._buffer
            content = commands.read_bytes(device, buffer)
            copy = foreign.Host(content, lambda: commands.write_bytes(device, buffer, content))
        for view in self._views:
            if (copy or view.copy) and (written or view.written) and array._overlaps(view.array):
                raise LaunchError(
                    f"`{view.name}` and `{name}` are different views that share elements, the kernel can write to one, "
                    f"and on {self._device.id} a view is passed as a copy",
                    "pass the whole array and an offset, or run the kernel on `cpu`",
                )
        self._views.append(_View(name, array, written, copy))
        return copy

    def _borrow(self, name: str, type: CType, element: CType, value: Any) -> Buffer | None:
        found = foreign.resident(value) if self._device.memory.is_shared else None
        # A GPU faults on a `float4` that does not start on 16 bytes, as one in a slice may not.
        if found is None or not found.like.size or found.address % math.gcd(element.item.size or 1, 16):
            return None
        _check_array(name, type, element, found.like)
        buffer = self._device.memory.borrow(found.address, found.like.nbytes)
        if buffer and found.stream:
            self.foreign_streams += (found.stream,)
        return buffer

    def _stage(self, name: str, host: foreign.Host, written: bool) -> Buffer:
        array = host.array
        key = foreign.identity(array)
        self.repacks |= host.write_back is not None or not array.flags.c_contiguous
        if key not in self._staged:
            self._staged[key] = _Staged(name, host, self._device.memory.allocate(array.nbytes))
        staged = self._staged[key]
        if written and not staged.written:
            staged.name, staged.written = name, True
        return staged.buffer

    def _check_unchanged(self, staged: _Staged) -> None:
        after = np.empty(staged.host.array.shape, staged.host.array.dtype)
        self._stream.submit(Download(self._device, staged.buffer, after))
        if not _same_bits(staged.host.array, after):
            raise ArgumentError(
                f"the kernel changed `{staged.name}`, but that array is read-only",
                "pass a `.copy()` of it; no array has been changed",
            )


def _check_array(name: str, type: CType, element: CType, array: HostArray | DeviceArray) -> None:
    if not dtypes.fits(array.dtype, element):
        wanted = dtypes.spell(element)
        if dtypes.scalar_of(element).kind == "struct":
            raise values.mismatch(name, type, "an array whose dtype has the struct's layout", array, f"use {wanted}")
        help = f"convert it with `.astype({wanted})`, or create it with that dtype"
        if isinstance(array, DeviceArray):
            help = f"create it with `dtype={wanted}`"
        raise values.mismatch(name, type, f"an array of {wanted.removeprefix('np.')}", array, help)
    if element.size and array.dtype.itemsize != element.size:
        step = element.size // array.dtype.itemsize
        padded = element.kind == "vector" and element.length == 3 and step == 4
        if array.nbytes % element.size or (padded and array.ndim > 1 and array.shape[-1] == 3):
            help = "in OpenCL a vector of three takes the room of four: pad it, or use `vload3`" if padded else ""
            raise values.mismatch(name, type, f"{step} numbers for each element", array, help)


def _how_to_make_an_array(element: CType, value: Any) -> str:
    if isinstance(value, Local):
        return "`nbgpu.local` is for OpenCL; CUDA's dynamic shared size goes in `[grid, block, bytes]`"
    if isinstance(value, images.Image | Sampler):
        return "check the order of the arguments; `nbgpu.image` and `nbgpu.sampler` are for parameters of those types"
    if isinstance(value, list | tuple | range):
        return f"pass `np.array(..., dtype={dtypes.spell(element)})`"
    return "check the order of the arguments; a single result needs an array of one element"


def _overlap(first: HostArray, second: HostArray) -> bool:
    try:
        return bool(np.shares_memory(first, second, max_work=_OVERLAP_EFFORT))  # type: ignore[arg-type,unused-ignore]
    except RuntimeError:  # Too hard to tell.
        return True


def _can_be_written(array: HostArray) -> bool:
    """Not if several indices are one element, as after broadcasting."""
    repeats = any(size > 1 and stride == 0 for size, stride in zip(array.shape, array.strides, strict=True))
    return not (repeats and array.size) and array.flags.writeable


def _same_bits(first: HostArray, second: HostArray) -> bool:
    if first.dtype.names:  # Padding between the fields is not copied.
        return all(_same_bits(first[name], second[name]) for name in first.dtype.names)
    return first.tobytes() == second.tobytes()
