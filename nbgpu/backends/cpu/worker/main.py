"""The worker's loop: a request names a method of `Worker`, and the reply is its result."""

from __future__ import annotations

import _ctypes
import _socket
import _thread
import bisect
import ctypes
import os
import sys
from array import array

from . import mapping
from .abi import LaunchDescriptor, Region
from .channel import Channel
from .runners import RunnerPool

_REGION_WORDS = ctypes.sizeof(Region) // 8
_NEXT_REQUEST = 600e-6
"""Seconds. After a kernel has emptied the caches, the notebook takes this long to ask again."""
_FIRST_SCRATCH = 16 << 20
"""An observer keeps its own state there, before it asks for any memory."""


class Worker:
    def __init__(self, file: int) -> None:
        self._file = file
        self._bases: list[int] = []
        self._regions = array("Q")
        self._scratch: tuple[int, int] | None = None
        """Its address and its size."""
        self._protected: list[tuple[int, int, int]] = []

    def start(self, runtime: str, cores: int) -> None:
        if sys.platform == "linux":  # Kernels take their maths from the process, and not every Python has it.
            try:  # noqa: SIM105
                ctypes.CDLL("libm.so.6", ctypes.RTLD_GLOBAL)
            except OSError:  # musl keeps it in the C library.
                pass
        self._pool = RunnerPool(ctypes.CDLL(runtime), cores)

    def load(self, path: str, exports: list[str]) -> tuple[int, dict[str, int | None]]:
        """Gives the library's handle, and the addresses."""
        library = ctypes.CDLL(path)
        return library._handle, {name: ctypes.cast(library[name], ctypes.c_void_p).value for name in exports}

    def unload(self, handles: list[int]) -> None:
        for handle in handles:
            getattr(_ctypes, "FreeLibrary" if sys.platform == "win32" else "dlclose")(handle)

    def map(self, ranges: list[tuple[int, int, int]], unmapped: list[tuple[int, int]]) -> list[int]:
        for address, size in unmapped:
            mapping.unmap(address, size)
        return [mapping.map_range(self._file, *span) for span in ranges]

    def launch(
        self, sizes: dict[int, int | None], descriptor: int, stacks: int, protected: list[tuple[int, int, int]]
    ) -> float:
        """`sizes` updates the table of allocations; `descriptor` is the address of a LaunchDescriptor.

        What the kernel writes to the `protected` ranges goes to copies of their pages, and is thrown away.
        """
        for address, size in sizes.items():
            self._resize(address, size)
        launch = LaunchDescriptor.from_address(descriptor)
        launch.allocations, launch.allocation_count = self._regions.buffer_info()[0], len(self._bases)
        if not launch.observer:
            return self._pool.run(launch, stacks)
        usable = min(launch.scratch_size, _FIRST_SCRATCH)
        if not launch.block_base:
            self.end_observation()
            self._scratch = mapping.reserve(launch.scratch_size, usable), launch.scratch_size
            self._protected = protected
            self._map_again(protected, private=True)
        assert self._scratch
        launch.scratch, launch.scratch_committed, launch.commit = self._scratch[0], usable, mapping.COMMIT
        try:
            return self._pool.run(launch, stacks)
        finally:
            if not launch.is_family:
                self.end_observation()

    def end_observation(self) -> None:
        """A kernel and all that it launches have one scratch memory, and see each other's writes."""
        self._map_again(self._protected, private=False)
        if self._scratch:
            mapping.release(*self._scratch)
        self._scratch, self._protected = None, []

    def _map_again(self, ranges: list[tuple[int, int, int]], private: bool) -> None:
        for offset, size, address in ranges:
            mapping.unmap(address, size)
            try:
                moved = mapping.map_range(self._file, offset, size, address, private) != address
            except OSError:
                moved = True
            if moved:  # Only a new worker can put that right.
                os._exit(1)

    def _resize(self, address: int, size: int | None) -> None:
        index = bisect.bisect_left(self._bases, address)
        end = index + (self._bases[index : index + 1] == [address])
        self._bases[index:end] = [] if size is None else [address]
        region = array("Q", b"" if size is None else bytes(Region(base=address, size=size, id=address)))
        self._regions[index * _REGION_WORDS : end * _REGION_WORDS] = region


def _follow_parent() -> None:
    """The parent holds the other end of our input. However it ends, the system closes that."""
    while os.read(0, 1):
        pass
    os._exit(0)


def _connect(descriptor: int) -> _socket.socket:
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetErrorMode(3)  # A crash must not open a dialog.
        shared = b""
        while not shared.endswith(b"\n"):
            shared += os.read(0, 1) or sys.exit()
        connection = _socket.socket(0, 0, 0, bytes.fromhex(shared.decode()))
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        connection = _socket.socket(fileno=descriptor)
    return connection


def serve(descriptor: int, file: int) -> None:
    channel, worker = Channel(_connect(descriptor), _NEXT_REQUEST), Worker(file)
    _thread.start_new_thread(_follow_parent, ())
    try:
        while True:
            method, arguments = channel.receive()
            try:
                result = getattr(worker, method)(*arguments)
            except (OSError, MemoryError, OverflowError) as error:
                channel.send((str(error) or type(error).__name__, None))
            else:
                channel.send((None, result))
    except (EOFError, ConnectionError):
        os._exit(0)
