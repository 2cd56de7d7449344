"""A program's process: its input, its output as it comes, and its end, with all its children."""

from __future__ import annotations

import codecs
import contextlib
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nbgpu.diagnostics import format_bytes
from nbgpu.errors import DeviceError
from nbgpu.toolchain import cache

TICK = 0.02
MOST_SHOWN = 1_000_000
MOST_OUTPUT = 64 << 20

_LONGEST_EXIT = 10


def _print(channel: str, text: str) -> None:
    stream = getattr(sys, channel)
    encoding = getattr(stream, "encoding", None) or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding), end="", file=stream, flush=True)


class Invocation(NamedTuple):
    """How a program is to be run."""

    args: Sequence[str] = ()
    stdin: bytes | None = b""
    """None gives it this process's own."""
    timeout: float | None = None
    name: str = "./program"
    """What it finds in `argv[0]`."""
    is_attached: bool = False
    """It writes straight to this process's own streams, as from a shell, and its output is not kept."""
    is_shown: bool = True
    show: Callable[[Any, str], None] = _print
    """Is given "stdout" or "stderr", and what the program wrote there."""
    folder: Path | None = None
    """Where it runs, if not in the current folder."""
    recorded_bytes: int = 0
    """The room for a recording of its launches."""


class TimedOut(Exception):
    """Its text goes on from "the program was stopped"."""


class Flooded(Exception):
    pass


class OutputStream:
    """A file that the program appends to. Unlike a pipe it never makes the program wait, on any system."""

    def __init__(self, name: str, folder: Path, invocation: Invocation) -> None:
        self._name, self.path, self._is_shown, self._show = name, folder / name, invocation.is_shown, invocation.show
        self.path.touch()
        self._file = self.path.open("rb", buffering=0)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._pieces: list[str] = []
        self._size = 0

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    @property
    def is_full(self) -> bool:
        return self._size > MOST_OUTPUT

    def drain(self, is_last: bool = False) -> None:
        data = b"" if self.is_full else self._file.read()
        if data or is_last:
            self.add(self._decoder.decode(data[: MOST_OUTPUT + 1], is_last))

    def add(self, text: str, show: bool = True) -> None:
        room = MOST_SHOWN - self._size
        self._pieces += [text] if text else []
        self._size += len(text)
        if show and self._is_shown and text and room >= 0:
            notice = "\n[output cut: the program printed too much to show]\n" if len(text) > room else ""
            self._show(self._name, text[:room] + notice)

    def forget(self) -> None:
        """The limits on output then count from here."""
        self._pieces, self._size = [], 0

    def close(self) -> None:
        self._file.close()


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """One that programs may run from, which some machines forbid in the temporary folder."""

    def allows_running(path: str) -> bool:
        return os.path.isdir(path) and (sys.platform != "linux" or not os.statvfs(path).f_flag & os.ST_NOEXEC)

    parent = next(filter(allows_running, (tempfile.gettempdir(), str(cache.folder()))), os.curdir)
    with tempfile.TemporaryDirectory(prefix="nbgpu-", dir=os.path.abspath(parent), ignore_cleanup_errors=True) as name:
        yield Path(name)


class Child:
    """In a `with` statement. It has a process group of its own, which ends with the statement."""

    def __init__(
        self,
        executable: Path,
        invocation: Invocation,
        folder: Path,
        environment: Mapping[str, str],
        descriptors: Sequence[int] = (),
    ) -> None:
        self.stdout, self.stderr = (OutputStream(name, folder, invocation) for name in ("stdout", "stderr"))
        self._timeout = invocation.timeout
        self.restart_clock()
        self.seconds = 0.0
        settings: dict[str, Any] = {"executable": executable, "env": os.environ | dict(environment)}
        settings["cwd"] = invocation.folder
        if sys.platform == "win32":
            settings["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
        else:
            settings |= {"start_new_session": True, "pass_fds": descriptors}
        with contextlib.ExitStack() as files:
            if invocation.stdin is not None:
                (folder / "stdin").write_bytes(invocation.stdin)
                settings["stdin"] = files.enter_context((folder / "stdin").open("rb"))
            for name in () if invocation.is_attached else ("stdout", "stderr"):
                settings[name] = files.enter_context((folder / name).open("ab"))
            try:
                self._process = subprocess.Popen([invocation.name, *invocation.args], **settings)
            except OSError as error:
                self.stdout.close()
                self.stderr.close()
                raise DeviceError(f"the program could not be started: {error}") from None
        self.pid = self._process.pid

    def restart_clock(self) -> None:
        self._start = time.monotonic()
        self._deadline = self._start + (self._timeout or math.inf)

    @property
    def time_left(self) -> float | None:
        return None if self._deadline == math.inf else max(self._deadline - time.monotonic(), 1e-3)

    @property
    def returncode(self) -> int:
        return self._process.returncode or 0

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def tick(self) -> None:
        """Passes on new output. Raises if the program has to be stopped."""
        self.stdout.drain()
        self.stderr.drain()
        if self.stdout.is_full or self.stderr.is_full:
            raise Flooded(f"it printed more than {format_bytes(MOST_OUTPUT)}")
        if time.monotonic() > self._deadline:
            raise self.timed_out()

    def timed_out(self, where: str = "") -> TimedOut:
        return TimedOut(f"at its timeout of {self._timeout:g} s{where}")

    def wait(self) -> None:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(TICK)
                return
            self.tick()

    def __enter__(self) -> Child:
        return self

    def __exit__(self, *exception: object) -> None:
        if sys.platform == "win32":
            if self._process.returncode is None:
                subprocess.run(["taskkill", "/F", "/T", "/PID", str(self.pid)], capture_output=True, check=False)
        else:
            with contextlib.suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_LONGEST_EXIT)
        self.seconds = time.monotonic() - self._start
        for stream in (self.stdout, self.stderr):
            with contextlib.closing(stream):
                stream.drain(is_last=True)
