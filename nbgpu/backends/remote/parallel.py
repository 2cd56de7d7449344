"""Waiting for several engines at once. Only the main thread gets an interrupt, so it is passed on to the others."""

from __future__ import annotations

import concurrent.futures
import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

_TICK = 0.05
_stop: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar("nbgpu stop", default=None)


def at_once(own: Callable[[], T], others: Sequence[Callable[[], T]]) -> list[T]:
    """The result of `own`, which runs in this thread, and those of the others. If one raises, all are stopped."""
    stop = threading.Event()

    def run(work: Callable[[], T]) -> T:
        _stop.set(stop)
        return work()

    with concurrent.futures.ThreadPoolExecutor(len(others) or 1, "nbgpu") as threads:
        try:
            futures = [threads.submit(contextvars.copy_context().run, run, work) for work in others]
            first, pending = own(), set(futures)
            while pending:  # In ticks, as Windows cannot interrupt a longer wait.
                ended, pending = concurrent.futures.wait(pending, _TICK)
                for future in ended:
                    future.result()
            return [first, *(future.result() for future in futures)]
        finally:
            stop.set()


def stop_if_wanted() -> None:
    if (stop := _stop.get()) and stop.is_set():
        raise KeyboardInterrupt


@contextlib.contextmanager
def unstoppable() -> Iterator[None]:
    """For the messages that stop an engine."""
    token = _stop.set(None)
    try:
        yield
    finally:
        _stop.reset(token)
