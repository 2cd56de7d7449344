"""Two ways to reach a driver: in this process, or in a worker that can be lost and replaced."""

from __future__ import annotations

import abc
import collections
import contextlib
import os
import pickle
import queue
import signal
import site
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import IO, Any

from nbgpu.backends import driver
from nbgpu.backends.driver import DeviceInfo, DriverError
from nbgpu.backends.ipc import capture
from nbgpu.backends.ipc.driver_host import GREETING

_TICK = 0.02
_LONGEST_EXIT = 10
# Libraries look for their files under `site.getsitepackages()`, which the base interpreter has other prefixes for.
_BOOTSTRAP = (
    "import os, site, sys; site.PREFIXES[:] = sys.argv[3].split(os.pathsep); sys.prefix = sys.argv[4]; "
    "sys.path[:] = sys.argv[5:]; "
    "from nbgpu.backends.ipc.driver_host import serve; serve(sys.argv[1], int(sys.argv[2]))"
)
# An interrupt lets these end, as stopping the worker would lose every array on the device.
_BRIEF = frozenset({"allocate", "write", "read", "usage", "open_stream", "record", "progress_of", "seconds_between"})

Watch = Callable[[], None] | None


class DriverTransport(abc.ABC):
    """One thread at a time may `call`."""

    def __init__(self) -> None:
        self.stdout, self.stderr = capture.Spool(), capture.Spool()
        self._process_id = os.getpid()
        self._loss = ""

    @property
    def loss(self) -> str:
        """Why all that the driver held is gone, if it is."""
        return self._loss if os.getpid() == self._process_id else "this process is a fork of the one that had it"

    @abc.abstractmethod
    def call(self, method: str, *arguments: Any, watch: Watch = None) -> Any:
        """`watch` is called now and then while waiting, and may raise."""

    @abc.abstractmethod
    def post(self, method: str, *arguments: Any) -> None:
        """For giving something back. May be called by the garbage collector, at any moment and on any thread."""

    @abc.abstractmethod
    def abandon(self, reason: str) -> None:
        """Gives up on the running kernel."""

    @contextlib.contextmanager
    def capturing(self, prints: bool) -> Iterator[None]:
        """Meanwhile what the driver writes goes to `stdout` and `stderr`."""
        yield

    @contextlib.contextmanager
    def overhearing(self) -> Iterator[None]:
        """If the driver reports an error meanwhile, what it wrote about that is in `stderr`."""
        yield


class InProcessTransport(DriverTransport):
    def __init__(self, info: DeviceInfo) -> None:
        super().__init__()
        self.stdout.hide()
        self.stderr.hide()
        self._driver = driver.connect(info)
        self._busy = threading.Lock()
        self._posted: collections.deque[tuple[str, tuple[Any, ...]]] = collections.deque()
        self._abandoned = ""

    def call(self, method: str, *arguments: Any, watch: Watch = None) -> Any:
        with self._busy:
            try:
                if self._abandoned and self._driver.is_busy():
                    raise DriverError("busy", self._abandoned)
                self._abandoned = ""
                self._deliver()
                return getattr(self._driver, method)(*arguments)
            except DriverError as error:
                self._loss = error.text if error.fatal else ""
                raise

    def post(self, method: str, *arguments: Any) -> None:
        self._posted.append((method, arguments))
        if not self.loss and not self._abandoned and self._busy.acquire(blocking=False):
            try:
                self._deliver()
            finally:
                self._busy.release()

    def _deliver(self) -> None:
        while self._posted:
            method, arguments = self._posted.popleft()
            with contextlib.suppress(DriverError):
                getattr(self._driver, method)(*arguments)

    def abandon(self, reason: str) -> None:
        self._abandoned = reason

    @contextlib.contextmanager
    def capturing(self, prints: bool) -> Iterator[None]:
        """Only on need, as it also catches what other threads write meanwhile."""
        with contextlib.ExitStack() as streams:
            for descriptor, spool in ((1, self.stdout), (2, self.stderr)) if prints else ():
                with contextlib.suppress(OSError):  # A closed stream stays closed.
                    streams.enter_context(capture.redirected(descriptor, spool))
            yield

    @contextlib.contextmanager
    def overhearing(self) -> Iterator[None]:
        """Without an error, what was written is another thread's, and is passed on."""
        self.stderr.clear()
        with contextlib.ExitStack() as stream:
            with contextlib.suppress(OSError):
                stream.enter_context(capture.redirected(2, self.stderr))
            yield
        while content := self.stderr.take():
            os.write(2, content)


class WorkerTransport(DriverTransport):
    """A thread carries the messages, so an interrupt never leaves half of one in a pipe."""

    def __init__(self) -> None:
        super().__init__()
        self._requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        try:
            self._process = _spawn(self.stdout, self.stderr)
        except OSError as error:
            raise DriverError("other", f"its worker process could not be started: {error}") from None
        self._stop = weakref.finalize(self, _stop, self._process, self._requests, os.getpid())
        arguments = self._process.stdin, self._process.stdout, self._requests, (self.stdout, self.stderr)
        threading.Thread(target=_carry, args=arguments, name="nbgpu worker", daemon=True).start()

    def call(self, method: str, *arguments: Any, watch: Watch = None) -> Any:
        reply: queue.SimpleQueue[Any] = queue.SimpleQueue()
        try:
            self._requests.put(((method, arguments), reply))
            while True:
                try:
                    answer = reply.get(timeout=_TICK)
                    break
                except queue.Empty:
                    pass
                if watch:
                    watch()
        except BaseException:
            if method not in _BRIEF:
                self.abandon("its worker process was stopped")
            raise
        error, result = answer or (DriverError("crash", self._cause_of_death(), fatal=True), None)
        if error and error.fatal:
            self.abandon(error.text)
        if error:
            raise error
        return result

    def post(self, method: str, *arguments: Any) -> None:
        if not self.loss:
            self._requests.put(((method, arguments), None))

    def abandon(self, reason: str) -> None:
        self._loss = self._loss or reason
        self._stop()

    def _cause_of_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_LONGEST_EXIT)
        status = self._process.returncode or 0
        name = next((known.name for known in signal.Signals if known == -status), f"status {status}")
        return f"its worker process ended with {name}"


def _spawn(stdout: capture.Spool, stderr: capture.Spool) -> subprocess.Popen[bytes]:
    """The process is in a group of its own, so an interrupt reaches only its parent."""
    # Not the notebook's folder, where a student's `random.py` may lie.
    path = [folder for folder in sys.path if folder and os.path.abspath(folder) != os.getcwd()]
    path.append(os.path.abspath(os.path.join(os.path.dirname(__file__), *[os.pardir] * 3)))
    prefixes = os.pathsep.join(site.PREFIXES), sys.prefix
    command = [_interpreter(), "-c", _BOOTSTRAP, stdout.path, str(os.getpid()), *prefixes, *path]
    options: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr.writer}
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    return subprocess.Popen(command, start_new_session=True, **options)


def _interpreter() -> str:
    """In a virtual environment on Windows, python.exe only launches the real one, which would outlive a kill."""
    return getattr(sys, "_base_executable", sys.executable) if sys.platform == "win32" else sys.executable


def _carry(
    there: IO[bytes], back: IO[bytes], requests: queue.SimpleQueue[Any], spools: tuple[capture.Spool, ...]
) -> None:
    """Answers None for a worker that has gone."""
    alive = GREETING in iter(back.readline, b"")
    for spool in spools:
        spool.hide()
    for request, reply in iter(requests.get, None):
        answer = None
        try:
            if alive:
                pickle.dump(request, there, 5)
                there.flush()
                answer = pickle.load(back)
        except Exception:
            alive = False
        if reply:
            reply.put(answer)
        del request, answer  # Either may hold a large array.
    for pipe in (there, back):
        with contextlib.suppress(OSError):
            pipe.close()


def _stop(process: subprocess.Popen[bytes], requests: queue.SimpleQueue[Any], owner: int) -> None:
    if os.getpid() == owner:
        process.kill()
        requests.put(None)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_LONGEST_EXIT)
