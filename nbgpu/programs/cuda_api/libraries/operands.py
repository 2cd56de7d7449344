"""The arrays that a library reads and writes on the device, each checked against the allocation that it is in."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nbgpu.backends import footprints
from nbgpu.backends.cpu.session import _POISON
from nbgpu.backends.device import HostArray
from nbgpu.backends.footprints import Use
from nbgpu.diagnostics import plural
from nbgpu.programs.cuda_api.libraries import data_types
from nbgpu.programs.cuda_api.libraries.calls import LibraryCall
from nbgpu.programs.cuda_api.libraries.data_types import DType
from nbgpu.programs.cuda_api.libraries.statuses import BAD_ADDRESS
from nbgpu.programs.cuda_api.memory import Allocation
from nbgpu.programs.cuda_api.state import Refusal

_NULL_PAGE = 4096
_MOST_OVERLAP_STEPS = 1 << 16
_COUNT_BYTES = "the library counts elements, and an allocation counts bytes: `n * sizeof(float)`"


@dataclass(frozen=True)
class Operand:
    """A batch of arrays of one shape, often of only one. Its values always have the batch as their first axis.

    Nothing is looked up until it is read or written, since a routine may be given anything for what it does not use.
    """

    call: LibraryCall
    name: str
    address: int
    dtype: DType
    shape: tuple[int, ...]
    steps: tuple[int, ...]
    """In elements. With one below zero, `address` is still the lowest: the axis runs backwards, as in BLAS."""
    layout: str = ""
    """How the arguments gave it that shape, in words that follow "`A` is"."""
    count: int = 1
    stride: int | None = 0
    """From one array to the next. With None, `address` is that of a table of pointers."""
    overrun_help: Callable[[int], str] = lambda room: ""
    """A better remedy than the usual one, given the number of elements that there is room for."""
    host_help: str = ""
    _bases: dict[int, int] = dataclasses.field(default_factory=dict)
    """The address of each allocation that its views are of, by the identity of that one's bytes."""

    def read(self, where: HostArray | None = None) -> HostArray:
        """In a type to compute with. It may be the memory itself. What lies outside `where` is zero."""
        values = data_types.widened(self.raw(where))
        return values if where is None else np.where(where, values, values.dtype.type(0))

    def raw(self, where: HostArray | None = None) -> HostArray:
        views = self._views("reads")
        self._note(Use.READ, views, where)
        if self.call.state.executable.is_checked:
            for view in views:
                self._check_written(view, where)
        return views[0] if len(views) == 1 else np.concatenate(views)

    def write(self, values: HostArray, where: HostArray | None = None) -> None:
        views = self._views("writes")
        self._note(Use.WRITE, views, where)
        values = np.broadcast_to(data_types.narrowed(np.asarray(values), self.dtype), (self.count, *self.shape))
        for view, part in zip(views, np.split(values, len(views)), strict=True):
            np.copyto(view, part, where=True if where is None else where)

    def _note(self, use: Use, views: list[HostArray], where: HostArray | None) -> None:
        for view in views:
            if view.size and isinstance(memory := view.base, np.ndarray):
                base, first = self._bases[id(memory)], view.ctypes.data - memory.ctypes.data
                footprint = footprints.strided(use, base, first, view.shape, view.strides, view.itemsize)
                footprint = footprint if where is None else footprints.masked(footprint, view, where)
                self.call.footprints.append(footprint._replace(name=self.name, item_size=view.itemsize, origin=first))

    def check_apart(self, *inputs: Operand) -> None:
        """For a result that a GPU writes while it is still reading `inputs`."""
        views = self._views("writes")
        pairs = [(f"`{other.name}`", views[0], other._views("reads")[0]) for other in inputs]
        if self.count > 1:
            first, second = [view[:1] for view in views[:2]] if len(views) > 1 else views[0][:2]
            pairs.append(("the next in its batch", first, second))
        for title, own, other in pairs:
            if _overlap(own, other):
                detail = "on a GPU the result depends on the order of the threads"
                help = "give each result memory of its own"
                self.call.remark("race", f"writes `{self.name}` over {title}", detail, help)

    def _views(self, verb: str) -> list[HostArray]:
        if 0 in (self.count, *self.shape):
            return [np.empty((self.count, *self.shape), self.dtype)]
        if self.stride is not None:
            return [self._view(verb)]
        help = "the table of pointers must be on the device too, as must all that they point to"
        table = Operand(self.call, self.name, self.address, np.dtype(np.int64), (self.count,), (1,), host_help=help)
        return [
            dataclasses.replace(self, name=f"{self.name}[{number}]", address=address, count=1, stride=0)._view(verb)
            for number, address in enumerate(table.raw()[0].tolist())
        ]

    def _view(self, verb: str) -> HostArray:
        allocation, offset = self._locate()
        size, stride = self.dtype.itemsize, self.stride or 0
        if offset % (alignment := min(size, 8)):
            detail = f"its elements must lie at multiples of {alignment} bytes"
            raise Refusal(BAD_ADDRESS, f"was given a misaligned `{self.name}`", detail, kind="misaligned")
        reaches = [(length - 1) * step for length, step in zip(self.shape, self.steps, strict=True)]
        across = (self.count - 1) * stride
        needed, room = 1 + sum(map(abs, reaches)) + max(across, 0), max(allocation.buffer.nbytes - offset, 0) // size
        if (before := -offset - min(across, 0) * size) > 0:
            detail = f"it begins {plural(before, 'byte')} before {self.call.runtime.memory.title(allocation)}"
            raise Refusal(BAD_ADDRESS, f"{verb} before the start of `{self.name}`", detail, kind="out-of-bounds")
        if needed > room:
            layout = f"is {self.layout}, which " * bool(self.layout)
            title = self.call.runtime.memory.title(allocation)
            detail = f"`{self.name}` {layout}takes {plural(needed, 'element')}; it has {room:,}, in {title}"
            help = self.overrun_help(room) or _COUNT_BYTES * (size > 1 and needed == allocation.buffer.nbytes)
            raise Refusal(BAD_ADDRESS, f"{verb} past the end of `{self.name}`", detail, help, "out-of-bounds")
        shape = (self.count, *self.shape)
        strides = [step * size * (length > 1) for length, step in zip(shape, (stride, *self.steps), strict=True)]
        start = offset - size * sum(min(reach, 0) for reach in reaches)
        self._bases[id(allocation.segment.bytes)] = allocation.buffer.address
        return np.ndarray(shape, self.dtype, allocation.segment.bytes, start, strides)

    def _locate(self) -> tuple[Allocation, int]:
        memory, prefix = self.call.runtime.memory, self.call.state.prefix
        if 0 <= self.address < _NULL_PAGE:
            help = "allocate it first, and check that the allocation succeeded"
            raise Refusal(BAD_ADDRESS, f"was given a null pointer as `{self.name}`", help=help)
        if mirror := memory.mirror_at(self.address):
            if mirror not in self.call.mirrors:
                self.call.mirrors.add(mirror)
                memory.synchronise(mirror, to_device=True)
            return memory.twin(mirror), self.address - mirror.address
        allocation = memory.find(self.address)
        if allocation is None:
            help = self.host_help or f"copy the data to memory from `{prefix}Malloc`, or use `{prefix}MallocManaged`"
            raise Refusal(BAD_ADDRESS, f"was given a host pointer as `{self.name}`", "", help, "host-pointer")
        if allocation.freed is not None:
            detail = f"`{self.name}` was freed at {self.call.state.place(allocation.freed)}"
            raise Refusal(BAD_ADDRESS, "uses memory that has been freed", detail, kind="use-after-free")
        if not memory.is_reached_by(gpu := self.call.state.gpu, allocation):
            detail = f"device {gpu} is current, and `{self.name}` is on device {allocation.gpu}"
            help = memory.how_to_reach(gpu, allocation)
            raise Refusal(BAD_ADDRESS, "uses another device's memory", detail, help, "device-pointer")
        return allocation, self.address - allocation.buffer.address

    def _check_written(self, view: HostArray, where: HostArray | None) -> None:
        """For the checker, new memory is filled with a word that nothing else writes."""
        if not view.size or not isinstance(memory := view.base, np.ndarray):
            return
        start = view.ctypes.data - memory.ctypes.data
        if view.itemsize >= 4:
            words: HostArray = np.ndarray(view.shape, np.uint32, memory, start, view.strides)
        else:
            axes: tuple[HostArray, ...] = np.indices(view.shape, sparse=True)
            words = memory.view(np.uint32)[(start + sum(i * s for i, s in zip(axes, view.strides, strict=True))) // 4]
        unwritten = (words == _POISON) & (True if where is None else where)
        if unwritten.any():
            first = np.unravel_index(unwritten.argmax(), unwritten.shape)[len(view) == 1 :]
            detail = f"{unwritten.sum():,} of its {view.size:,} elements, first at {[int(i) for i in first]}"
            help = "new memory holds no values: copy into it, or fill it, first"
            help += "; a result is read too, unless `beta` is 0" * ("beta" in self.call and self.name[0] in "Cy")
            self.call.remark("uninitialized", f"reads `{self.name}` where nothing was written", detail, help, "error")


def _overlap(first: HostArray, second: HostArray) -> bool:
    try:
        return bool(np.shares_memory(first, second, _MOST_OVERLAP_STEPS))  # type: ignore[arg-type]
    except RuntimeError:  # Too hard to tell.
        return False


def flat(call: LibraryCall, name: str, dtype: DType, length: int = 1, host_help: str = "") -> Operand:
    """The argument `name`, as `length` elements in a row."""
    return Operand(call, name, call[name], dtype, (length,), (1,), host_help=host_help)
