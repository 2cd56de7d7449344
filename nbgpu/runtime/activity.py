"""The log of compiles, copies and launches. It holds numbers and names, and never an array."""

from __future__ import annotations

import collections
import contextlib
import contextvars
import threading
import time
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from nbgpu.diagnostics import Index3

MOST_EVENTS = 10_000
MOST_TOTALS = 1_000

_ORIGIN = time.perf_counter()
_is_muted = contextvars.ContextVar("muted", default=False)


def now() -> float:
    """Seconds since nbgpu was imported."""
    return time.perf_counter() - _ORIGIN


class Clock:
    """Times events. Compiles that wait for a launch are left out, as on a GPU they would be over by then."""

    def __init__(self) -> None:
        self.compile_seconds = 0.0
        self._latest = 0.0

    def read(self) -> float:
        """It never goes back, though one thread may have read it while another was compiling."""
        if (reading := time.perf_counter() - self.compile_seconds) > self._latest:
            self._latest = reading
        return self._latest


class Record(NamedTuple):
    """Times are in seconds, and are zero for a phase that the event does not have."""

    kind: Literal["compile", "copy", "launch"]
    name: str
    language: str
    device: str
    on_cpu: bool
    start: float
    compile_seconds: float = 0.0
    """A launch carries the time of the compile whose code it is the first to run."""
    copy_in_seconds: float = 0.0
    kernel_seconds: float = 0.0
    copy_out_seconds: float = 0.0
    bytes_in: int = 0
    bytes_out: int = 0
    grid: Index3 | None = None
    block: Index3 | None = None
    shared_bytes: int = 0
    """Static and dynamic, for each block."""
    registers: int | None = None
    error: str = ""
    """The name of the exception that ended it."""
    late_compile_seconds: float = 0.0
    """The part of `compile_seconds` that waited for this launch's geometry, and ended at `start`."""

    @property
    def copy_seconds(self) -> float:
        return self.copy_in_seconds + self.copy_out_seconds


class Total(NamedTuple):
    """All the launches of one kernel on one device, also those that the log no longer holds.

    One that failed has no kernel time, so its copies are left out too.
    """

    name: str
    language: str
    device: str
    on_cpu: bool
    launches: int
    compile_seconds: float
    copy_in_seconds: float
    kernel_seconds: float
    copy_out_seconds: float
    shared_bytes: int
    registers: int | None
    failures: int = 0

    @property
    def copy_seconds(self) -> float:
        return self.copy_in_seconds + self.copy_out_seconds


class Snapshot(NamedTuple):
    """The log at one moment, latest last."""

    records: list[Record]
    totals: list[Total]
    dropped: int


class Log:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._events: collections.deque[Record] = collections.deque(maxlen=MOST_EVENTS)
        self._sums: dict[tuple[str, str, str], tuple[Record, int, float, float, float, float, int]] = {}
        self._count = 0
        self._awaited: dict[object, Callable[[], None]] = {}
        """For each launch that is still on a stream, what makes it enter its record if it has ended."""

    @property
    def count(self) -> int:
        """Events since it was last cleared."""
        self.catch_up()
        return self._count

    def expect(self, poll: Callable[[], None]) -> Callable[[Record], None]:
        """For an event that ends later. Gives the function to record it with, which `poll` calls if it has ended."""
        key, asked_in = object(), contextvars.copy_context()
        self._awaited[key] = poll

        def record(event: Record) -> None:
            del self._awaited[key]
            asked_in.run(self.record, event)

        return record

    def catch_up(self) -> None:
        """Enters the launches that have ended on their streams. It does not wait."""
        for poll in set(self._awaited.copy().values()):
            poll()

    @contextlib.contextmanager
    def muted(self) -> Iterator[None]:
        """For a tool's own launches, which are not the user's work."""
        token = _is_muted.set(True)
        try:
            yield
        finally:
            _is_muted.reset(token)

    def record(self, event: Record) -> None:
        if _is_muted.get():
            return
        with self._lock:
            self._events.append(event)
            self._count += 1
            if event.kind == "launch":
                key = event[1:4]
                _, launches, a, b, c, d, failures = self._sums.pop(key, (event, 0, 0.0, 0.0, 0.0, 0.0, 0))
                if event.error:
                    failures += 1
                else:
                    b, c, d = b + event[7], c + event[8], d + event[9]
                self._sums[key] = event, launches + 1, a + event[6], b, c, d, failures
                if len(self._sums) > MOST_TOTALS:
                    del self._sums[next(iter(self._sums))]

    def snapshot(self) -> Snapshot:
        self.catch_up()
        with self._lock:
            events, sums, count = list(self._events), list(self._sums.values()), self._count
        totals = [
            Total._make((*last[1:5], *summed, last.shared_bytes, last.registers, failures))
            for last, *summed, failures in sums
        ]
        return Snapshot(events, totals, count - len(events))

    def clear(self) -> None:
        self.catch_up()
        with self._lock:
            self._events.clear()
            self._sums.clear()
            self._count = 0
