"""Streams and events. Every launch, copy and fill is a command that is submitted to a stream.

A command has ended when `submit` returns, but for a launch on a stream that has a queue of the device's own. The order
that a GPU would promise is kept beside that, in ordering/.
"""

from __future__ import annotations

import abc
import functools
import weakref
from collections.abc import Hashable, Sequence
from typing import Any

from nbgpu.backends.device import Device
from nbgpu.backends.footprints import Footprint
from nbgpu.backends.queues import Marker, Queue
from nbgpu.errors import ArgumentError, KernelFault
from nbgpu.runtime import context
from nbgpu.runtime.ordering.callers import NBGPU, Origin
from nbgpu.runtime.ordering.order import Order
from nbgpu.runtime.ordering.work import RETURNS, WAITS, Engine, Gpu, Track, Work


class Command(abc.ABC):
    """One piece of work. commands.py has the usual ones."""

    engine: Engine = ""
    """Without one it has no place in the order: it only submits others, or is a tool's own."""
    title = ""
    """If that is not the name of the user's call."""
    site: Hashable = None
    """Of the user's call, if that has been looked up already."""
    hold = RETURNS
    footprints: Sequence[Footprint] = ()
    """They are read once it has run."""
    seconds: float | None = None
    """Its own time, if that is not all of `run`."""
    threads, is_checked = 0, False
    work: Work | None = None
    """Its place in the order, once it has one."""

    @abc.abstractmethod
    def run(self, stream: Stream) -> None:
        """To its end. The stream's earlier work has ended."""

    def start(self, stream: Stream) -> Marker | None:
        """Puts it on the stream's queue, and gives the point at its end. None if it has to be run instead."""
        return None


class Event:
    """A point in a stream's work. `Stream.record` makes one."""

    __slots__ = ("_marker", "_order", "_time", "_work")

    def __init__(
        self, time: float, marker: Marker | None = None, work: Work | None = None, order: Order | None = None
    ) -> None:
        self._time, self._marker, self._work, self._order = time, marker, work, order

    def synchronize(self) -> None:
        """Waits for the work that came before it."""
        if self._marker:
            self._marker.synchronize()
        self._note_wait()

    def _note_wait(self) -> None:
        if self._order and self._work:
            self._order.wait([self._work])

    def query(self) -> bool:
        """Whether the work that came before it has ended."""
        if has_ended := self._marker is None or self._marker.query():
            self._note_wait()
        return has_ended

    def seconds_since(self, start: Event) -> float:
        """Waits for both. The copies and pauses between them count; `Launcher.time` gives a kernel's time alone.

        It is by the GPU's clock on `cuda:N` and `hip:N`, and elsewhere by the host's.
        """
        theirs = _checked_event("seconds_since", start)._marker
        for event in (self, start):
            if event._work and not event._work.is_awaited:
                event._note_wait()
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
    _library = NBGPU
    _waits = False
    """Each command comes after all the device's work, and the host waits for it."""

    def __init__(self, device: str | Device | None = None) -> None:
        self._device = device if isinstance(device, Device) else context.find_device(device)
        self._log, self._clock = context.current().log, context.current().clock
        self._queue = self._device.memory.open_queue() if self._overlaps else None
        self._order, self._track = self._place_in_order()

    def _place_in_order(self, is_default: bool = False, is_blocking: bool = True) -> tuple[Order, Track]:
        order, device = context.current().order, self._device
        gpu: Gpu = order.gpu(device.memory, device.id, device.kind == "cpu")
        if is_default:
            return order, gpu.default
        context.current().python.library = self._library
        return order, order.track(gpu, is_blocking, Origin(self._library, weakref.ref(self)))

    @property
    def device(self) -> str:
        """The id of its device."""
        return self._device.id

    def submit(self, command: Command) -> Event:
        """Gives the event at the command's end. Unless the command was left on a queue, that has the host's time."""
        if self._queue:
            if marker := command.start(self):
                return Event(self._clock.read(), marker, self._enter(command, 0.0), self._order)
            self._queue.synchronize()
        if not self._is_followed:
            command.run(self)
            return Event(self._clock.read())
        start = self._clock.read()
        try:
            command.run(self)
        except KernelFault:
            if command.footprints and self._order.client.outlives_errors:
                self._enter(command, self._clock.read() - start)
            raise
        end = self._clock.read()
        return Event(end, None, self._enter(command, end - start), self._order)

    @property
    def _is_followed(self) -> bool:
        """Whether its work needs a place in the order."""
        return bool(self._track.gpu.unawaited) or (self._order.is_needed and not self._waits)

    def _enter(self, command: Command, seconds: float) -> Work | None:
        """Gives it its place in the order, and reports what it collides with."""
        order, track, hold = self._order, self._track, command.hold
        if not (command.engine or hold.awaits):
            return None
        others: Sequence[Work] = ()
        if self._waits:
            lasts = [chain.last for chain in tuple(track.gpu.unawaited) if chain.last]
            others, hold = [last for last in lasts if not last.track.is_blocking], WAITS if command.engine else hold
        work = command.work = order.add(track, others)
        title, work.site = (command.title, command.site) if command.site else order.client.call()
        work.title, work.engine, work.hold = command.title or title, command.engine, hold
        work.seconds = seconds if command.seconds is None else command.seconds
        work.threads, work.is_checked = command.threads, command.is_checked
        if command.footprints or hold is not RETURNS:
            order.touch(work, command.footprints)
        return work

    def record(self) -> Event:
        """An event after all that has been submitted so far."""
        marker = self._queue.record() if self._queue else None
        return Event(self._clock.read(), marker, self._order.mark(self._track), self._order)

    def wait(self, event: Event) -> None:
        """What is submitted from now on comes after `event`, which may be another stream's."""
        if (marker := _checked_event("wait", event)._marker) and self._queue:
            self._queue.wait(marker)
        elif marker:
            marker.synchronize()
        if event._work and event._order is self._order:
            self._order.add(self._track, [event._work])

    def synchronize(self) -> None:
        """Waits for all that has been submitted."""
        (self._queue or self._device.memory).synchronize()
        self._order.wait_for_stream(self._track)

    def query(self) -> bool:
        """Whether all that has been submitted has ended."""
        if has_ended := self._queue is None or self._queue.query():
            self._order.wait_for_stream(self._track)
        return has_ended

    def _queue_on(self, device: Device) -> Queue | None:
        """Another device's work on this stream is done in its turn, and waited for."""
        return self._queue if self._queue and device.memory is self._device.memory else None

    def __repr__(self) -> str:
        return f"<Stream on {self.device}>"


class _DefaultStream(Stream):
    """Its work comes after that of the device's other streams."""

    _overlaps = False

    def __init__(self, device: Device, waits: bool) -> None:
        super().__init__(device)
        self._waits = self._pins_launches = waits

    def _place_in_order(self, is_default: bool = True, is_blocking: bool = True) -> tuple[Order, Track]:
        return super()._place_in_order(is_default)

    @functools.cached_property
    def _timer(self) -> Queue | None:
        return self._device.memory.open_queue()

    def record(self) -> Event:
        """By the same clock as the events of the device's other streams."""
        self._device.memory.synchronize()
        marker = self._timer.record() if self._timer else None
        return Event(self._clock.read(), marker, self._order.mark(self._track), self._order)


def default_stream(device: Device, waits: bool = True) -> Stream:
    """Where work goes that names no stream. Ours `waits`. That of other libraries is CUDA's legacy default stream."""
    streams, key = context.current().default_streams, (device, waits)
    stream: Stream = streams.get(key) or streams.setdefault(key, _DefaultStream(device, waits))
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
