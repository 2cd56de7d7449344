"""Drivers write what a kernel prints to the C library's stdout, and failed assertions to its stderr."""

from __future__ import annotations

import codecs
import contextlib
import ctypes
import functools
import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator

_MOST_CHARACTERS = 1_000_000
_PIECE = 1 << 20

_redirecting = threading.RLock()
_targets: dict[int, list[int]] = {}
"""For each descriptor that is redirected: a copy of what it was, and then the spools that want it, latest last."""


class Spool:
    """A file that a driver appends to. Unlike a pipe it never fills up, and it outlives a crash."""

    def __init__(self) -> None:
        self._reader, self.path = tempfile.mkstemp(prefix="nbgpu-")
        self.writer = os.open(self.path, os.O_WRONLY | os.O_APPEND)
        weakref.finalize(self, _discard, self.path, self._reader, self.writer)

    def hide(self) -> None:
        """Once everyone has opened it. Then even a killed process leaves nothing behind."""
        with contextlib.suppress(OSError):
            os.unlink(self.path)

    def take(self) -> bytes:
        return os.read(self._reader, _PIECE)

    def last_words(self) -> str:
        os.lseek(self._reader, max(os.fstat(self._reader).st_size - _PIECE, 0), os.SEEK_SET)
        return self.take().decode(errors="replace")

    def clear(self) -> None:
        if os.fstat(self._reader).st_size:
            os.ftruncate(self._reader, 0)
            os.lseek(self._reader, 0, os.SEEK_SET)


def _discard(path: str, *descriptors: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
    with contextlib.suppress(OSError):
        os.unlink(path)


class Relay:
    """Passes on what one launch prints, up to a limit."""

    def __init__(self, spool: Spool, output: Callable[[str], None]) -> None:
        self._spool, self._output = spool, output
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._room = _MOST_CHARACTERS

    def drain(self) -> None:
        while self._room >= 0 and (content := self._spool.take()):
            text = self._decoder.decode(content)
            self._output(text[: self._room])
            self._room -= len(text)
            if self._room < 0:
                self._output(f"\n[output cut: a launch shows its first {_MOST_CHARACTERS:,} characters]\n")
        if self._room < 0:
            self._spool.clear()


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)


def flush() -> None:
    _libc().fflush(None)


@contextlib.contextmanager
def redirected(descriptor: int, spool: Spool) -> Iterator[None]:
    """Threads that use different devices may end their turns in any order."""
    flush()
    with _redirecting:
        targets = _targets.get(descriptor) or _targets.setdefault(descriptor, [os.dup(descriptor)])
        targets.append(spool.writer)
    try:
        os.dup2(spool.writer, descriptor)
        yield
    finally:
        flush()
        with _redirecting:
            targets.remove(spool.writer)
            os.dup2(targets[-1], descriptor)
            if len(targets) == 1:
                os.close(_targets.pop(descriptor)[0])
