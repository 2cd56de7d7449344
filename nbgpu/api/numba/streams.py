"""Numba's streams and events."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from nbgpu.api.library_streams import LibraryEvent, LibraryStream, milliseconds, synchronize
from nbgpu.frontends.numba import standin
from nbgpu.runtime.commands import HostWork
from nbgpu.runtime.ordering.callers import NUMBA
from nbgpu.runtime.streams import Stream

if TYPE_CHECKING:
    import asyncio

DEFAULT, LEGACY, PER_THREAD = range(3)
"""The handles that CUDA keeps for its own streams."""
_handles = itertools.count(0x100, 0x10)


class NumbaStream(LibraryStream):
    _stands_for = "numba.cuda.cudadrv.driver.Stream"
    _library = NUMBA

    def __init__(self, handle: int, finalizer: None = None, external: bool = False, is_new: bool = False) -> None:
        """One that is only known by its handle counts as the default stream, which waits for the others."""
        super().__init__(is_default=not is_new)
        self.handle, self.external = handle, external

    def __int__(self) -> int:
        return self.handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle

    @contextlib.contextmanager
    def auto_synchronize(self) -> Iterator[NumbaStream]:
        yield self
        self.synchronize()

    def add_callback(self, callback: Callable[[NumbaStream, int, Any], object], arg: Any = None) -> None:
        """It is given the stream, a status and `arg`."""
        self._device.memory.synchronize()
        self.submit(HostWork(lambda: callback(self, 0, arg)))

    def async_done(self) -> asyncio.Future[NumbaStream]:
        import asyncio

        future = asyncio.get_running_loop().create_future()
        self.add_callback(lambda stream, *_: future.set_result(stream))
        return future


class NumbaEvent(LibraryEvent):
    _stands_for = "numba.cuda.cudadrv.driver.Event"

    def __init__(self, timing: bool = True) -> None:
        self._is_timed = timing

    def record(self, stream: Stream | int = 0) -> None:
        self._record(stream)

    def query(self) -> bool:
        return self._has_ended()

    def synchronize(self) -> None:
        self._synchronize()

    def wait(self, stream: Stream | int = 0) -> None:
        self._wait_on(stream)

    def elapsed_time(self, evtend: NumbaEvent) -> float:
        return milliseconds(self, evtend)


def event_elapsed_time(evtstart: NumbaEvent, evtend: NumbaEvent) -> float:
    return milliseconds(evtstart, evtend)


def new_stream() -> NumbaStream:
    """A `%%kernel` cell may be beside a real GPU library, to which only the default stream's handle means anything."""
    return NumbaStream(next(_handles) if standin.is_installed() else DEFAULT, is_new=True)


NAMES: dict[str, Any] = {
    "stream": new_stream,
    "default_stream": lambda: NumbaStream(DEFAULT),
    "legacy_default_stream": lambda: NumbaStream(LEGACY),
    "per_thread_default_stream": lambda: NumbaStream(PER_THREAD),
    "external_stream": lambda ptr: NumbaStream(int(ptr), external=True),
    "event": lambda timing=True: NumbaEvent(timing),
    "event_elapsed_time": event_elapsed_time,
    "synchronize": synchronize,
    "cudadrv.driver.Stream": NumbaStream,
    "cudadrv.driver.Event": NumbaEvent,
    "cudadrv.driver.event_elapsed_time": event_elapsed_time,
}
