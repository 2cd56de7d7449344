"""Streams and events for PyCUDA and CuPy. As everywhere on nbgpu's devices, work has ended when its call returns."""

from __future__ import annotations

from nbgpu.api import adapters
from nbgpu.errors import Error
from nbgpu.runtime import context
from nbgpu.runtime.streams import Event, Stream, checked_stream, default_stream


class LibraryStream(Stream, adapters.Partial):
    """A kernel that is launched on it runs where it would have run without."""

    _pins_launches = False


class LibraryEvent(adapters.Partial):
    """It is made first and recorded later, any number of times."""

    _recorded: Event | None = None
    _is_timed = True

    def _record(self, stream: Stream | None) -> None:
        self._recorded = Stream.record(checked_stream(stream) or default_stream(context.current_device()))

    def _synchronize(self) -> None:
        if self._recorded:
            self._recorded.synchronize()

    def _wait_on(self, stream: Stream) -> None:
        if self._recorded:
            stream.wait(self._recorded)

    def _milliseconds_since(self, start: LibraryEvent) -> float:
        if not (start._recorded and self._recorded):
            raise Error("an event that was never recorded has no time", "call `.record()` on both events first")
        if not (start._is_timed and self._is_timed):
            raise Error("an event that was made with its timing disabled has no time", "make it without that flag")
        return adapters.milliseconds(start._recorded, self._recorded)


def synchronize() -> None:
    default_stream(context.current_device()).synchronize()
