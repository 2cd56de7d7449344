"""The memory and the worker that both cpu devices share. A worker is replaced whenever it is lost."""

from __future__ import annotations

import atexit
import collections
import contextlib
import functools
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from nbgpu.backends.cpu import copying, machine, segments
from nbgpu.backends.cpu.process import WorkerDied, WorkerProcess, WorkerRefused
from nbgpu.backends.cpu.segments import GRANULARITY, Mapping, Segment, SegmentFile
from nbgpu.backends.device import Buffer, FreeListener, HostArray, Memory
from nbgpu.diagnostics import format_bytes
from nbgpu.errors import DeviceError

if TYPE_CHECKING:
    from nbgpu.backends.cpu.libraries import Libraries

_LARGE = 64 << 20
_MOST_SPARE_BYTES = 512 << 20
_MOST_SPARE_SEGMENTS = 64
# A process may have about 65,000 mappings, and Python needs some. Beyond these many, allocations share theirs.
_MOST_UNSHARED = 2048
_LARGEST_SHARED_MAPPING, _MOST_SHARERS = 256 << 20, 1024
_MOST_POISONED_BYTES = 256 << 20
_POISON = 0x7FFAFEA5
"""A NaN at every width, which the checker takes for memory that nothing wrote."""


class Session(Memory):
    def __init__(self) -> None:
        self._forgotten: list[object] = []
        self._listeners: list[weakref.ref[FreeListener]] = []
        """With no callback, which could swallow an interrupt."""
        self._reset()
        atexit.register(self._close)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)

    def _reset(self) -> None:
        self.lock = threading.RLock()
        self._file: SegmentFile | None = None
        self._process: WorkerProcess | None = None
        self._ready = False
        self._libraries: Libraries | None = None
        self._mappings: set[Mapping] = set()
        self._with_room: dict[int, Mapping] = {}
        """By the size of their segments."""
        self._live: dict[int, tuple[Segment, int | None]] = {}
        """By address, with the size that kernels may use; None for the engine's own memory."""
        self._spare: list[Segment] = []
        """Freed segments, kept because fresh pages cost more than the copy that fills them."""
        self._freed: collections.deque[Buffer] = collections.deque()
        self._resized: dict[int, int | None] = {}
        self._unmapped: list[tuple[int, int]] = []
        self._own: dict[str, Segment] = {}
        self.poisoned: set[int] = set()
        self._hidden: set[int] = set()
        self._unchecked_bytes = 0
        self._busy = False

    # Memory.

    def allocate(self, nbytes: int, zeroed: bool = False, fresh: bool = False) -> Buffer:
        """A `fresh` buffer is at an address that no stale pointer holds."""
        with self.exclusively():
            size = _capacity(nbytes)
            spare = next((segment for segment in reversed(self._spare) if self._suits(segment, size)), None)
            if spare and not fresh and not (zeroed and size > _LARGE):
                self._spare.remove(spare)
                segment = spare
                if zeroed:
                    segment.bytes[:nbytes] = 0
            else:
                segment = self._create(size, nbytes)
            self._live[segment.address] = segment, nbytes
            self._resized[segment.address] = nbytes
            return Buffer(segment.address, nbytes, segment)

    def _suits(self, spare: Segment, size: int) -> bool:
        """One that shares a mapping has neighbours that a runaway write reaches, so it serves only when it must."""
        return spare.size == size and (spare.mapping.size == size or len(self._mappings) >= _MOST_UNSHARED)

    def free(self, buffer: Buffer) -> None:
        self._freed.append(buffer)
        if self.lock.acquire(blocking=False):
            try:
                if not self._busy:
                    with self.exclusively():
                        pass
            finally:
                self.lock.release()

    def tell_of_frees(self, listener: FreeListener) -> bool:
        others = [known for known in self._listeners if known() not in (None, listener)]
        self._listeners = [*others, weakref.ref(listener)]
        return True

    def hide(self, buffers: Iterable[Buffer], is_hidden: bool) -> None:
        """Kernels then find nothing at their addresses, as with another GPU's memory."""
        with self.exclusively():
            for buffer in buffers:
                (self._hidden.add if is_hidden else self._hidden.discard)(buffer.address)
                self._resized[buffer.address] = None if is_hidden else buffer.nbytes

    def write(self, buffer: Buffer, source: HostArray) -> None:
        segment = self.segment(buffer)
        copying.copy(self._view(buffer, source), source, segment.is_untouched)
        segment.is_untouched = False
        if buffer.base in self.poisoned and source.nbytes == self._live[buffer.base][1]:
            self.poisoned.discard(buffer.address)

    def mark_unwritten(self, buffer: Buffer) -> None:
        if buffer.nbytes <= _MOST_POISONED_BYTES:
            self.segment(buffer).bytes.view(np.uint32)[: buffer.nbytes // 4 + 1] = _POISON
            self.poisoned.add(buffer.address)

    def read(self, buffer: Buffer, target: HostArray) -> None:
        copying.copy(target, self._view(buffer, target))

    def rest(self) -> None:
        with self.exclusively():
            self._trim(0)

    def own_memory(self, name: str, size: int) -> Segment:
        """Memory of the engine's own, which no kernel's pointer is taken to belong to."""
        if name not in self._own:
            self._own[name] = segment = self._create(size, size, may_share=False)
            self._live[segment.address] = segment, None
        return self._own[name]

    @property
    def used_bytes(self) -> int:
        return sum(size or 0 for _, size in self._live.values())

    @property
    def descriptor(self) -> int:
        """Of the file in which each segment lies at its offset."""
        self.warm_up()
        assert self._file
        return self._file.descriptor

    @property
    def heap_address(self) -> int:
        """Zero until some kernel needs the heap. Any later kernel may be handed a pointer into it."""
        return self._own["heap"].address if "heap" in self._own else 0

    def _view(self, buffer: Buffer, like: HostArray) -> HostArray:
        return np.ndarray(like.shape, like.dtype, self.segment(buffer).bytes, buffer.offset)

    def segment(self, buffer: Buffer) -> Segment:
        segment, _ = self._live.get(buffer.base, (None, None))
        if segment is None or segment is not buffer.allocation:
            raise DeviceError(
                "this device memory is lost: it belongs to the process that this one was forked from",
                "make the array, or compile the module, in the process that uses it",
                code="lost",
            )
        return segment

    def _create(self, size: int, wanted: int, may_share: bool = True) -> Segment:
        self._unchecked_bytes += size
        if self._unchecked_bytes >= _LARGE:
            self._check_room(wanted)
            self._unchecked_bytes = 0
        sharers = min(_LARGEST_SHARED_MAPPING // (2 * size), _MOST_SHARERS)
        if not may_share or sharers < 2 or len(self._mappings) < _MOST_UNSHARED:
            return Segment(self._map(size, wanted), size, size)
        # Each is followed by a gap of its own size, so that a stored pointer which strays a little is still its own.
        shared = self._with_room.get(size)
        if shared is None or shared.taken == shared.size:
            self._with_room[size] = shared = self._map(2 * size * sharers, wanted)
        return Segment(shared, size, 2 * size)

    def _map(self, size: int, wanted: int) -> Mapping:
        self._file = self._file or SegmentFile()
        try:
            mapping = self._file.create(size)
        except (OSError, OverflowError) as error:
            raise _out_of_memory(wanted, f"the system says: {error}") from None
        try:
            self.ready()
            unmapped, self._unmapped = self._unmapped, []
            [mapping.address] = self.request("map", [(mapping.offset, size, mapping.address)], unmapped)
        except BaseException:
            segments.unmap(mapping)
            raise
        self._mappings.add(mapping)
        return mapping

    def _discard(self, segment: Segment) -> None:
        assert self._file
        self._file.discard(segment)
        if not (mapping := segment.mapping).segments:
            self._mappings.remove(mapping)
            self._unmapped.append((mapping.address, mapping.size))
            if self._with_room.get(segment.size) is mapping:
                del self._with_room[segment.size]
            segments.unmap(mapping)

    def _check_room(self, wanted: int) -> None:
        """Pages are taken only when touched, and by then running out would kill the notebook."""
        used = self.used_bytes
        room = min(machine.total_memory() - used, machine.available_memory())
        if wanted > room:
            self._trim(0)
            room = min(machine.total_memory() - used, machine.available_memory())
        if wanted > room:
            raise _out_of_memory(wanted, f"{format_bytes(max(room, 0))} is free")

    def _trim(self, most_bytes: int) -> None:
        spare = self._spare
        while spare and (len(spare) > _MOST_SPARE_SEGMENTS or sum(segment.size for segment in spare) > most_bytes):
            self._discard(spare.pop(0))

    @contextlib.contextmanager
    def exclusively(self) -> Iterator[None]:
        """One thread at a time; buffers that the garbage collector frees meanwhile wait their turn."""
        with self.lock:
            was_busy, self._busy = self._busy, True
            try:
                yield
            finally:
                try:
                    while self._freed and not was_busy:
                        self._release(self._freed.popleft())
                finally:
                    self._busy = was_busy

    def _release(self, buffer: Buffer) -> None:
        with contextlib.suppress(DeviceError):
            self._spare.append(self.segment(buffer))
            del self._live[buffer.address]
            self.poisoned.discard(buffer.address)
            self._hidden.discard(buffer.address)
            self._resized[buffer.address] = None
            for known in self._listeners:
                if listener := known():
                    listener.forget(buffer.address, buffer.nbytes)
            self._trim(min(_MOST_SPARE_BYTES, machine.total_memory() // 16))

    # The worker.

    def warm_up(self) -> WorkerProcess:
        """Starts the worker if there is none, without waiting for it."""
        with self.lock:
            if self._process is None or not self._process.alive:
                if self._process:
                    self._process.stop()
                self._file = self._file or SegmentFile()
                self._ready = False
                self._process = WorkerProcess(self._file.descriptor)
            return self._process

    def ready(self) -> None:
        """Makes sure of a worker that has the runtime and all our memory, each segment where it was before."""
        if self._ready and self._worker().alive:
            return
        process = self.warm_up()
        from nbgpu.backends.cpu import libraries  # Imported while the worker starts.

        mappings = list(self._mappings)
        try:
            libraries.start_runtime(process)
            moved = self.request("map", [(mapping.offset, mapping.size, mapping.address) for mapping in mappings], [])
            if moved != [mapping.address for mapping in mappings]:
                raise DeviceError("the cpu device's memory could not be mapped where it was", "try again")
        except BaseException:
            process.stop()
            raise
        self._libraries, self._unmapped = libraries.Libraries(process), []
        self._resized = {address: size for address, (_, size) in self._live.items() if address not in self._hidden}
        self._ready = True

    def load(self, library: bytes, exports: list[str], owner: object) -> dict[str, int]:
        """The addresses of `exports` in the worker, which keeps the library for as long as `owner` lives."""
        assert self._libraries
        return self._libraries.load(library, exports, owner)

    def launch(
        self, descriptor: int, stacks: int, protected: list[tuple[int, int, int]], on_tick: Callable[[], None]
    ) -> float:
        """Raises WorkerDied if the kernel takes the worker with it."""
        try:
            seconds: float = self._worker().request(
                "launch", self._resized, descriptor, stacks, protected, on_tick=on_tick
            )
        except WorkerRefused as error:
            raise DeviceError(f"there is no memory for the threads' stacks: {error}", "use smaller blocks") from None
        self._resized = {}
        return seconds

    def end_observation(self) -> None:
        """After a kernel that launches others. A worker that has been stopped has nothing left of it."""
        if self._ready and self._worker().alive:
            self.request("end_observation")

    def reachable_ranges(self) -> list[tuple[int, int, int]]:
        """The offset, the size and the address of all that a kernel can write."""
        heap = self._own.get("heap")
        mappings = {segment.mapping for segment, size in self._live.values() if size is not None or segment is heap}
        return [(mapping.offset, mapping.size, mapping.address) for mapping in mappings]

    def request(self, method: str, *arguments: Any) -> Any:
        try:
            return self._worker().request(method, *arguments)
        except WorkerRefused as error:
            raise DeviceError(
                f"the cpu device is out of memory: {error}",
                "delete arrays that you no longer need",
                code="out-of-memory",
            ) from None
        except WorkerDied as error:
            raise error.outside_a_kernel() from None

    def _worker(self) -> WorkerProcess:
        assert self._process
        return self._process

    def _after_fork(self) -> None:
        if self._process:
            self._process.disown()
        self._forgotten.append(self._process)  # It is not ours to wait for, which its destructor would.
        self._reset()

    def _close(self) -> None:
        if self._process:
            self._process.stop()


def _capacity(nbytes: int) -> int:
    """Sizes come in steps, so that segments can be used again. One spare byte keeps an end pointer inside."""
    step = max(GRANULARITY, 1 << max(nbytes.bit_length() - 4, 0))
    return (nbytes // step + 1) * step


@functools.cache
def shared() -> Session:
    """A process has one, since it owns a worker and a share of the address space."""
    return Session()


def _out_of_memory(wanted: int, reason: str) -> DeviceError:
    return DeviceError(
        f"the cpu device is out of memory: {format_bytes(wanted)} is wanted, and {reason}",
        "use a smaller array, or delete ones that you no longer need",
        code="out-of-memory",
    )
