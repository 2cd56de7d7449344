"""A device's own streams and events. They are optional: without them all work has ended when its call returns."""

from __future__ import annotations

import abc
from collections.abc import Callable

from nbgpu.backends.buffers import Buffer, HostArray
from nbgpu.errors import Error


class Marker(abc.ABC):
    """A point in a queue's work."""

    is_passed = False
    """The device is known to have come to it."""

    @abc.abstractmethod
    def query(self) -> bool:
        """Whether the device has come to it."""

    @abc.abstractmethod
    def synchronize(self) -> None:
        """It can be interrupted, and raises the fault or the timeout of any launch that has one meanwhile."""

    @abc.abstractmethod
    def seconds_since(self, start: Marker) -> float | None:
        """By the device's clock, once it has come to both. None if `start` is another device's."""


class QueuedLaunch(Marker):
    """A kernel that has been put on a queue, and the point at its end."""

    seconds: float | None = None
    """The kernel alone, once it is known to have ended well."""
    error: Error | None = None
    """Why it has not."""
    poll: Callable[[], None]
    """Learns which of its device's launches have ended, if that takes no waiting. It raises nothing."""

    def __init__(self) -> None:
        self.restatements: list[Callable[[Error], Error]] = []
        """Its fault passes through each, as one in a port does to get the lines that the user wrote."""

    @abc.abstractmethod
    def then(self, callback: Callable[[], None]) -> None:
        """Calls `callback` once it has ended, well or not: on any thread, or at once."""


class Queue(abc.ABC):
    """Work that a device does in order while Python goes on.

    Work that names no queue comes after all that the queues have been given, as on CUDA's legacy default stream.
    """

    @abc.abstractmethod
    def record(self) -> Marker: ...

    @abc.abstractmethod
    def wait(self, marker: Marker) -> None:
        """What it is given from now on comes after `marker`."""

    @abc.abstractmethod
    def synchronize(self) -> None: ...

    @abc.abstractmethod
    def query(self) -> bool:
        """Whether all that it has been given has ended."""

    @abc.abstractmethod
    def write(self, buffer: Buffer, source: HostArray) -> None:
        """As `Memory.write`, but it waits only for this queue."""

    @abc.abstractmethod
    def read(self, buffer: Buffer, target: HostArray) -> None: ...
