"""The commands that a stream takes: launches, copies and fills."""

from __future__ import annotations

import abc
import time
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from nbgpu.backends.device import Buffer, Build, Call, Device, HostArray, Plan
from nbgpu.backends.footprints import Footprint, Use, of_buffer
from nbgpu.backends.queues import Queue, QueuedLaunch
from nbgpu.runtime import activity
from nbgpu.runtime.ordering.work import WAITS, WAITS_FOR_PAGEABLE, WAITS_UNSEEN, Engine
from nbgpu.runtime.streams import Command, Stream, default_stream

Direction = Literal["to the device", "to the host", "within the device"]
_ENGINES: dict[Direction | None, Engine] = {
    "to the device": "copy in",
    "to the host": "copy out",
    "within the device": "copy",
}


class RunKernel(Command):
    """A launch whose arrays are on the device."""

    plan = Plan()
    compile_seconds = 0.0
    """Of what had to wait for the geometry."""
    seconds: float = 0.0
    """The kernel alone, by the device's clock."""
    queued: QueuedLaunch | None = None
    """If it was not waited for. Then that has its time."""

    def __init__(self, build: Build, call: Call, output: Callable[[str], None], may_queue: bool = False) -> None:
        self.build, self.call, self.output, self._may_queue = build, call, output, may_queue

    def start(self, stream: Stream) -> QueuedLaunch | None:
        if self._may_queue and self.call.queue:
            self.plan = self.build.plan(self.call)
            self.queued = self.build.start(self.call, self.plan)
        return self.queued

    def run(self, stream: Stream) -> None:
        start = time.perf_counter()
        self.plan = self.build.plan(self.call)
        self.compile_seconds = time.perf_counter() - start
        stream._clock.compile_seconds += self.compile_seconds
        self.execute()

    def execute(self) -> None:
        call = self.call._replace(touched=self._take_footprints) if self.is_checked else self.call
        self.seconds = self.build.launch(call, self.plan, self.output)

    def _take_footprints(self, footprints: Sequence[Footprint]) -> None:
        self.footprints = footprints


class Copy(Command):
    """With a direction it is an entry of its own in the history. The copies around a launch are part of that."""

    _queue: Queue | None = None

    def __init__(self, device: Device, nbytes: int, direction: Direction | None, language: str = "") -> None:
        self.device, self.nbytes, self.direction, self.language = device, nbytes, direction, language
        self.engine = _ENGINES.get(direction, "")

    @abc.abstractmethod
    def transfer(self) -> None: ...

    def run(self, stream: Stream) -> None:
        start, self._queue = activity.now(), stream._queue_on(self.device)
        self.transfer()
        if self.direction:
            device, seconds = self.device, activity.now() - start
            record = activity.Record("copy", self.direction, self.language, device.id, device.kind == "cpu", start)
            if self.direction == "to the host":
                stream._log.record(record._replace(copy_out_seconds=seconds, bytes_out=self.nbytes))
            else:
                stream._log.record(record._replace(copy_in_seconds=seconds, bytes_in=self.nbytes))


class Upload(Copy):
    def __init__(self, device: Device, buffer: Buffer, source: HostArray, logged: bool = False) -> None:
        super().__init__(device, source.nbytes, "to the device" if logged else None)
        self.buffer, self.source, self.hold = buffer, source, WAITS_FOR_PAGEABLE if logged else WAITS_UNSEEN

    def run(self, stream: Stream) -> None:
        self.footprints = _in_buffer(self, stream, Use.WRITE)
        super().run(stream)

    def transfer(self) -> None:
        (self._queue or self.device.memory).write(self.buffer, self.source)


class Download(Copy):
    def __init__(self, device: Device, buffer: Buffer, target: HostArray, logged: bool = False) -> None:
        super().__init__(device, target.nbytes, "to the host" if logged else None)
        self.buffer, self.target, self.hold = buffer, target, WAITS_FOR_PAGEABLE if logged else WAITS_UNSEEN

    def run(self, stream: Stream) -> None:
        self.footprints = _in_buffer(self, stream, Use.READ)
        super().run(stream)

    def transfer(self) -> None:
        (self._queue or self.device.memory).read(self.buffer, self.target)


class Fill(Command):
    engine, hold = "copy", WAITS

    def __init__(self, device: Device, buffer: Buffer, element: HostArray) -> None:
        """`element` has no dimensions."""
        self.device, self.buffer, self.element = device, buffer, element

    def run(self, stream: Stream) -> None:
        self.footprints = _in_buffer(self, stream, Use.WRITE)
        count = self.buffer.nbytes // max(self.element.itemsize, 1)
        (stream._queue_on(self.device) or self.device.memory).write(
            self.buffer, np.broadcast_to(self.element, (count,))
        )


def _in_buffer(command: Upload | Download | Fill, stream: Stream, use: Use) -> Sequence[Footprint]:
    """Unless it has been given others."""
    if command.footprints or not (command.engine and stream._order.is_needed):
        return command.footprints
    return [of_buffer(use, command.buffer)] if stream._order.watches(command.device.memory) else ()


class HostWork(Command):
    """A function of the user's that is called in its turn. It may tell the host so, in ways that we cannot see."""

    def __init__(self, function: Callable[[], object]) -> None:
        self._function = function

    def run(self, stream: Stream) -> None:
        work = stream._order.mark(stream._track)
        work.engine, start = "host", time.perf_counter()
        stream._order.excuse(work)
        self._function()
        work.seconds = time.perf_counter() - start


def read_bytes(device: Device, buffer: Buffer, logged: bool = False) -> HostArray:
    content = np.empty(buffer.nbytes, np.uint8)
    default_stream(device).submit(Download(device, buffer, content, logged))
    return content


def write_bytes(device: Device, buffer: Buffer, content: HostArray, logged: bool = False) -> None:
    default_stream(device).submit(Upload(device, buffer, content, logged))
