"""Streams and events. Every launch, copy and fill is a command that is submitted to a stream.

A command has ended when `submit` returns, but for a launch on a stream that has a queue of the device's own.
"""

from __future__ import annotations

import abc
import functools
from typing import Any

from nbgpu.backends.device import Device
from nbgpu.backends.queues import Marker, Queue
from nbgpu.errors import ArgumentError
from nbgpu.runtime import context


class Command(abc.ABC):
    """One piece of work. commands.py has the usual ones."""

    @abc.abstractmethod
    def run(self, stream: Stream) -> None:
        """To its end. The stream's earlier work has ended."""

    def start(self, stream: Stream) -> Marker | None:
        """Puts it on the stream's queue, and gives the point at its end. None if it has to be run instead."""
        return None


class Event:
    """A point in a stream's work. `Stream.record` makes one."""

    __slots__ = ("_marker", "_time")

    def __init__(self, time: float, marker: Marker | None = None) -> None:
        self._time, self._marker = time, marker

    def synchronize(self) -> None:
        """Waits for the work that came before it."""
        if self._marker:
            self._marker.synchronize()

    def query(self) -> bool:
        """Whether the work that came before it has ended."""
        return self._marker is None or self._marker.query()

    def seconds_since(self, start: Event) -> float:
        """Waits for both. The copies and pauses between them count; `Launcher.time` gives a kernel's time alone.

        It is by the GPU's clock on `cuda:N` and `hip:N`, and elsewhere by the host's.
        """
        theirs = _checked_event("seconds_since", start)._marker
        if self._marker is None and theirs is None:
            return self._time - start._time
        if self._marker is None or theirs is None or (seconds := self._marker.seconds_since(theirs)) is None:
            message = "these events were recorded on different devices, which have no clock in common"
            raise ArgumentError(message, "record both on streams of one device")
        return seconds

    def __repr__(self) -> str:
        return f"<Event: its work {'has' if self._marker is None or self._marker.is_passed else 'may not have'} ended>"


class Stream:
    """Work that is done in order, on `device` or else on the one that is current now.

    On `cuda:N` and `hip:N` it is a stream of the GPU's, and a launch whose arrays are all there does not wait.
    """

    _pins_launches = True
    """A kernel that is launched on it runs on its device."""
    _overlaps = True
    """It has a queue of its own, if the device has those."""
    _foreign_streams: tuple[int, ...] = ()
    """The handle of another library's stream that it stands for."""

    def __init__(self, device: str | Device | None = None) -> None:
        self._device = device if isinstance(device, Device) else context.find_device(device)
        self._log, self._clock = context.current().log, context.current().clock
        self._queue = self._device.memory.open_queue() if self._overlaps else None

    @property
    def device(self) -> str:
        """The id of its device."""
        return self._device.id

    def submit(self, command: Command) -> Event:
        """Gives the event at the command's end. Unless the command was left on a queue, that has the host's time."""
        if self._queue:
            if marker := command.start(self):
                return Event(self._clock.read(), marker)
            self._queue.synchronize()
        command.run(self)
        return Event(self._clock.read())

    def record(self) -> Event:
        """An event after all that has been submitted so far."""
        return Event(self._clock.read(), self._queue.record() if self._queue else None)

    def wait(self, event: Event) -> None:
        """What is submitted from now on comes after `event`, which may be another stream's."""
        if (marker := _checked_event("wait", event)._marker) and self._queue:
            self._queue.wait(marker)
        else:
            event.synchronize()

    def synchronize(self) -> None:
        """Waits for all that has been submitted."""
        (self._queue or self._device.memory).synchronize()

    def query(self) -> bool:
        """Whether all that has been submitted has ended."""
        return self._queue is None or self._queue.query()

    def _queue_on(self, device: Device) -> Queue | None:
        """Another device's work on this stream is done in its turn, and waited for."""
        return self._queue if self._queue and device.memory is self._device.memory else None

    def __repr__(self) -> str:
        return f"<Stream on {self.device}>"


class _DefaultStream(Stream):
    """Its work comes after that of all the device's other streams."""

    _overlaps = False

    @functools.cached_property
    def _timer(self) -> Queue | None:
        return self._device.memory.open_queue()

    def record(self) -> Event:
        """By the same clock as the events of the device's other streams."""
        self._device.memory.synchronize()
        return Event(self._clock.read(), self._timer.record() if self._timer else None)


def default_stream(device: Device) -> Stream:
    """Where work goes that names no stream."""
    streams = context.current().default_streams
    stream: Stream = streams.get(device) or streams.setdefault(device, _DefaultStream(device))
    return stream


def checked_stream(stream: Any) -> Stream | None:
    """None stands for the default stream, and so does 0, as in Numba."""
    if isinstance(stream, Stream):
        return stream
    if stream is None or (isinstance(stream, int) and stream == 0):
        return None
    raise ArgumentError(f"`stream` wants a stream, but got {stream!r}", "make one with `nbgpu.Stream()`")


def _checked_event(method: str, event: Any) -> Event:
    if not isinstance(event, Event):
        raise ArgumentError(f"`{method}` wants an event, but got {event!r}", "`stream.record()` gives one")
    return event
