"""The process that holds a driver which may crash or hang. It answers pickled requests on its standard streams."""

from __future__ import annotations

import os
import pickle
import sys
import threading
import time
from typing import Any

from nbgpu.backends import driver
from nbgpu.backends.driver import DeviceInfo, Driver, DriverError, Survey
from nbgpu.backends.ipc import capture

GREETING = b"nbgpu worker\n"


class _Host:
    driver: Driver

    def survey(self, library: str) -> Survey:
        return driver.survey(library)

    def connect(self, info: DeviceInfo) -> None:
        self.driver = driver.connect(info)

    def answer(self, method: str, arguments: tuple[Any, ...]) -> tuple[DriverError | None, Any]:
        try:
            return None, getattr(self if hasattr(self, method) else self.driver, method)(*arguments)
        except DriverError as error:
            return error, None
        except Exception as error:
            kind = "memory" if isinstance(error, MemoryError) else "other"
            return DriverError(kind, f"{type(error).__name__}: {error}"), None
        finally:
            capture.flush()


def serve(stdout_path: str, parent: int) -> None:
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(stdout_path, os.O_WRONLY | os.O_APPEND), 1)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        threading.Thread(target=_outlive_nobody, args=(parent,), daemon=True).start()
    host = _Host()
    try:
        replies.write(b"\n" + GREETING)  # Whatever Python's start-up printed comes before it.
        while True:
            replies.flush()
            pickle.dump(host.answer(*pickle.load(requests)), replies, 5)
    finally:
        os._exit(0)  # A driver's own clean-up would wait for a kernel that never ends.


def _outlive_nobody(parent: int) -> None:
    """The end of the requests does not show if a driver is stuck, or if a fork of the parent holds the pipe."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)
