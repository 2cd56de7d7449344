"""Work on an engine, in a thread of its own, so that the engine keeps answering and the work can be stopped."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from typing import Any


class Job:
    value: Any = None
    error: BaseException | None = None

    def __init__(self, work: Callable[[], Any]) -> None:
        self.ended = threading.Event()
        self._lock = threading.Lock()
        self._stoppable: int | None = None
        threading.Thread(target=self._run, args=(work,), name="nbgpu job", daemon=True).start()

    def _run(self, work: Callable[[], Any]) -> None:
        try:
            try:
                self._stoppable = threading.get_ident()
                self.value = work()
            finally:
                with self._lock:
                    self._stoppable = None
        except BaseException as error:
            self.error = error
        finally:
            self.ended.set()

    def stop(self) -> None:
        """As the stop button does in a notebook, so each device stops its kernel in the way that it does there."""
        with self._lock:
            thread, self._stoppable = self._stoppable, None
            if thread is not None:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt))
