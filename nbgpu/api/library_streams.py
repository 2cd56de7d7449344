"""What the stand-ins' streams and events share. Work on them has ended when its call returns, but counts as pending."""

from __future__ import annotations

from typing import Any

from nbgpu.api import adapters
from nbgpu.errors import ArgumentError
from nbgpu.runtime import context
from nbgpu.runtime.ordering.order import Order
from nbgpu.runtime.ordering.work import Track
from nbgpu.runtime.streams import Event, Stream, checked_stream, default_stream


class LibraryStream(Stream, adapters.Partial):
    """A kernel that is launched on it runs where it would have run without."""

    _pins_launches = _overlaps = False

    def __init__(self, is_default: bool = False, is_blocking: bool = True) -> None:
        self._kind = is_default, is_blocking
        super().__init__()

    def _place_in_order(self, is_default: bool = False, is_blocking: bool = True) -> tuple[Order, Track]:
        return super()._place_in_order(*self._kind)


class ForeignStream(LibraryStream):
    """A real stream of another library's. A launch on it comes after its work so far."""

    def __init__(self, handle: int) -> None:
        super().__init__(is_default=True)  # Its own waits are not seen.
        self._foreign_streams = (handle,)


class UntimedEvent(ArgumentError, ValueError):
    """The libraries raise one or the other."""


class LibraryEvent(adapters.Partial):
    """It is made first and recorded later, any number of times."""

    _recorded: Event | None = None
    _is_timed = True

    def _record(self, stream: Any) -> None:
        self._recorded = Stream.record(_or_default(stream))

    def _has_ended(self) -> bool:
        return self._recorded is None or self._recorded.query()

    def _synchronize(self) -> None:
        if self._recorded:
            self._recorded.synchronize()

    def _wait_on(self, stream: Any) -> None:
        """What the stream is given from now on comes after this event."""
        if self._recorded:
            _or_default(stream).wait(self._recorded)


def milliseconds(start: Any, end: Any) -> float:
    return milliseconds_between(_timed(start), _timed(end))


def milliseconds_between(start: Event, end: Event) -> float:
    """No library waits for the events."""
    if early := next((work for work in (end._work, start._work) if work and not work.is_awaited), None):
        context.current().python.warn_of_early_time(early)
    return adapters.milliseconds(start, end)


def _timed(event: Any) -> Event:
    if not isinstance(event, LibraryEvent) or not event._is_timed:
        raise UntimedEvent("a time is taken between two events that keep one", "make both with their timing enabled")
    if event._recorded is None:
        raise UntimedEvent("an event has no time until it is recorded", "call `.record()` on both events first")
    return event._recorded


def _or_default(stream: Any) -> Stream:
    return checked_stream(stream) or default_stream(context.current_device(), waits=False)


def synchronize() -> None:
    context.current_device().memory.synchronize()
    context.current().order.wait_for_all()


def for_launch(stream: Any) -> Any:
    """In place of None, which would make a launch wait. While nothing can collide, that is as good and faster."""
    return _or_default(None) if stream is None and context.current().order.is_needed else stream
