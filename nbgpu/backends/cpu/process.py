"""Starts, talks to and stops the worker process."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from nbgpu.backends.cpu.worker.channel import Channel
from nbgpu.errors import DeviceError

if sys.platform == "win32":
    from socket import socket, socketpair
else:
    from _socket import socket, socketpair  # The wrapper around these takes 4 ms to import.

TICK = 0.02
_LONGEST_EXIT = 10

# Imports the worker's folder as a package of its own, without the packages above it.
_BOOTSTRAP = (
    "import sys; package = sys.modules['nbgpu_worker'] = type(sys)('nbgpu_worker'); package.__path__ = [sys.argv[1]]; "
    "from nbgpu_worker.main import serve; serve(*map(int, sys.argv[2:]))"
)


class WorkerDied(Exception):
    def __init__(self, status: int) -> None:
        self.status = status

    def outside_a_kernel(self) -> DeviceError:
        return DeviceError(f"the cpu device's worker ended with status {self.status}", "try again; it will be replaced")


class WorkerRefused(Exception):
    """The system would not give the worker what it asked for."""


class WorkerProcess:
    def __init__(self, file: int) -> None:
        """Does not wait for the process to be ready."""
        self._socket, theirs = socketpair()
        with contextlib.closing(theirs):
            try:
                self._process = _spawn(theirs, file)
            except OSError as error:
                self._socket.close()
                raise DeviceError(f"the cpu device's worker process could not be started: {error}") from None
        self._channel = Channel(self._socket)
        self._held_files: list[str] = []

    def delete(self, *files: str) -> None:
        """Windows does not delete a library that is loaded. Such files are tried again at each call, and at the end."""
        held, self._held_files = [*self._held_files, *files], []
        for file in held:
            try:
                os.unlink(file)
            except FileNotFoundError:
                pass
            except OSError:
                self._held_files.append(file)

    @property
    def alive(self) -> bool:
        """An idle worker's socket is readable only once it has gone.

        Not `Popen.poll`: an interrupt inside that leaves its lock held, and the next `wait` would hang.
        """
        return self._socket.fileno() >= 0 and not self._channel.is_readable()

    def request(self, method: str, *arguments: Any, on_tick: Callable[[], None] | None = None) -> Any:
        """Whatever stops the wait, an interrupt or an error from `on_tick`, stops the process too."""
        try:
            try:  # noqa: SIM105
                self._channel.send((method, arguments))
            except ConnectionError:  # Waiting for the reply finds out how it ended.
                pass
            error, result = self._wait(on_tick)
        except BaseException:
            self.stop()
            raise
        if error is not None:
            raise WorkerRefused(error)
        return result

    def _wait(self, on_tick: Callable[[], None] | None) -> Any:
        while True:
            try:
                return self._channel.receive(TICK)
            except TimeoutError:
                pass
            except (EOFError, ConnectionError):
                raise WorkerDied(self._reap()) from None
            if on_tick:
                on_tick()

    def stop(self) -> None:
        self._process.kill()
        self.disown()
        self._reap()
        self.delete()

    def _reap(self) -> int:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_LONGEST_EXIT)
        return self._process.returncode or 0

    def disown(self) -> None:
        """Closes our ends. A forked child must, or the worker would not notice its parent's death."""
        self._socket.close()
        if self._process.stdin:
            self._process.stdin.close()


def _spawn(theirs: socket, file: int) -> subprocess.Popen[bytes]:
    """The process is in a group of its own, so an interrupt reaches only its parent."""
    isolation = "-s" if "PYTHONHOME" in os.environ else "-I"  # Some Pythons cannot start without that variable.
    arguments = [isolation, "-S", "-c", _BOOTSTRAP, os.path.join(os.path.dirname(os.path.abspath(__file__)), "worker")]
    streams: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "bufsize": 0, "cwd": os.sep}
    if sys.platform == "win32":
        # In a virtual environment python.exe only launches the real one, which would outlive a kill.
        python = getattr(sys, "_base_executable", sys.executable)
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
        process = subprocess.Popen([python, *arguments, "0", str(file)], creationflags=flags, **streams)
        assert process.stdin
        process.stdin.write(theirs.share(process.pid).hex().encode() + b"\n")
        return process
    import fcntl

    with contextlib.ExitStack() as cleanup:
        # In a process whose standard streams are closed, ours may have taken their numbers.
        passed = [fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3) for descriptor in (theirs.fileno(), file)]
        for duplicate in passed:
            cleanup.callback(os.close, duplicate)
        command = [sys.executable, *arguments, *map(str, passed)]
        return subprocess.Popen(command, pass_fds=passed, start_new_session=True, **streams)
