"""Streams and events. Every launch, copy and fill is a command that is submitted to a stream.

A command has ended when `submit` returns, so there is never anything to wait for.
"""

from __future__ import annotations

import abc
from typing import Any

from nbgpu.backends.device import Device
from nbgpu.errors import ArgumentError
from nbgpu.runtime import context


class Command(abc.ABC):
    """One piece of work. commands.py has the usual ones."""

    @abc.abstractmethod
    def run(self, stream: Stream) -> None: ...


class Event:
    """A point in a stream's work. `Stream.record` makes one."""

    __slots__ = ("_time",)

    def __init__(self, time: float) -> None:
        self._time = time

    def synchronize(self) -> None:
        """Waits for the work that came before it."""

    def query(self) -> bool:
        """Whether the work that came before it has ended."""
        return True

    def seconds_since(self, start: Event) -> float:
        """By the host's clock, so with the copies and Python's own time. `Launcher.time` gives a kernel's alone."""
        return self._time - _checked_event("seconds_since", start)._time

    def __repr__(self) -> str:
        return "<Event: its work has ended>"


class Stream:
    """Work that is done in order, on `device` or else on the one that is current now."""

    _pins_launches = True
    """A kernel that is launched on it runs on its device."""

    def __init__(self, device: str | Device | None = None) -> None:
        self._device = device if isinstance(device, Device) else context.find_device(device)
        self._log, self._clock = context.current().log, context.current().clock

    @property
    def device(self) -> str:
        """The id of its device."""
        return self._device.id

    def submit(self, command: Command) -> Event:
        """Gives the event at the command's end."""
        command.run(self)
        return Event(self._clock.read())

    def record(self) -> Event:
        """An event after all that has been submitted so far."""
        return Event(self._clock.read())

    def wait(self, event: Event) -> None:
        """What is submitted from now on comes after `event`, which may be another stream's."""
        _checked_event("wait", event).synchronize()

    def synchronize(self) -> None:
        """Waits for all that has been submitted."""
        self.record().synchronize()

    def query(self) -> bool:
        """Whether all that has been submitted has ended."""
        return self.record().query()

    def __repr__(self) -> str:
        return f"<Stream on {self.device}>"


def default_stream(device: Device) -> Stream:
    """Where work goes that names no stream."""
    streams = context.current().default_streams
    stream: Stream = streams.get(device) or streams.setdefault(device, Stream(device))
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
