"""Calls made with our device current, while the user's thread keeps its own choice of one.

Setting a device and setting the old one back would make a context on the old one, which takes some hundreds of
megabytes of a card that may be someone else's. So a thread of ours makes the calls instead.
"""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


class CurrentDevice:
    def __init__(self, runtime: Any, number: int) -> None:
        self._runtime, self._number = runtime, number
        self._tasks: queue.SimpleQueue[Callable[[], None]] | None = None

    def run(self, work: Callable[[], T]) -> T:
        """One thread at a time."""
        if self._runtime.getDevice() == self._number:
            return self._here(work)
        results: list[T] = []
        errors: list[BaseException] = []
        done = threading.Event()

        def task() -> None:
            try:
                results.append(self._here(work))
            except BaseException as error:
                errors.append(error)
            done.set()

        if self._tasks is None:
            self._tasks = queue.SimpleQueue()
            threading.Thread(target=_serve, args=(self._tasks,), name="nbgpu device", daemon=True).start()
        self._tasks.put(task)
        while not done.is_set():
            try:
                done.wait()
            except KeyboardInterrupt as interrupt:  # It comes after the call, as it does on the user's own thread.
                errors.insert(0, interrupt)
        if errors:
            raise errors.pop(0)
        return results.pop()

    def _here(self, work: Callable[[], T]) -> T:
        self._runtime.setDevice(self._number)  # A new thread has no context until then, whatever its device.
        return work()


def _serve(tasks: queue.SimpleQueue[Callable[[], None]]) -> None:
    while True:
        tasks.get()()
