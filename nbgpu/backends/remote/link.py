"""The notebook's side of a session with one engine. Every message is a call through the user's ipyparallel client."""

from __future__ import annotations

import atexit
import collections
import contextlib
import contextvars
import functools
import itertools
import os
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import ipyparallel

from nbgpu import errors
from nbgpu.backends.remote import parallel, protocol
from nbgpu.backends.remote.protocol import Channel, Reply, Request, Verb, Work
from nbgpu.errors import DeviceError

PIECE = 8 << 20
"""Arrays travel in pieces of this size, so that a slow line is not taken for a silent engine."""

_PIECES_UNDER_WAY = 4
_TICK = 0.05
_BEAT = 1.0
_BEATS_IN_A_LEASE = 12
_LONGEST_STOP = 3.0
_LONGEST_FAREWELL = 1.0
_RECONNECT = "`nbgpu.connect(client)` takes it up again once it answers; arrays that were on it are lost"

Listener = Callable[[Channel, str], None]


def reference(module: str, name: str) -> Any:
    """ipyparallel would send a function as its bytecode, which only the same Python can run."""
    return ipyparallel.Reference(f"__import__('importlib').import_module('{module}').{name}")


_SERVE = reference("nbgpu.backends.remote.host", "serve")


class Link:
    """One thread at a time has it. Once it is lost it stays so, as a late request could yet change the arrays."""

    def __init__(self, view: Any, name: str, timeout: float) -> None:
        self.name, self.numbers = name, itertools.count(1)
        self.lost_arrays: frozenset[int] = frozenset()
        self.usage: dict[int, tuple[int, int] | None] = {}
        self._view, self._timeout, self._session = view, timeout, uuid.uuid4().hex
        self._lock = threading.RLock()
        self._posted: collections.deque[Work] = collections.deque()
        self._is_working = self._is_open = False
        self._last_sent = self._last_beat = 0.0
        self._loss, self._ended, self._process_id = "", threading.Event(), os.getpid()

    @property
    def loss(self) -> DeviceError | None:
        reason = self._loss if os.getpid() == self._process_id else "belongs to the process that this one is a fork of"
        return DeviceError(f"{self.name} {reason}", _RECONNECT, code="lost") if reason else None

    def ask(self, function: Any) -> Any:
        """Calls what needs no session. Raises ipyparallel's RemoteError if that raises."""
        return self._result(self._apply(function))

    def open(self) -> None:
        self._is_open = True
        atexit.register(self.close, "was disconnected")
        self._reply(self._send("open"))
        keep_alive = functools.partial(contextvars.Context().run, self._keep_alive)  # No caller's stop is for it.
        threading.Thread(target=keep_alive, name=f"nbgpu {self.name}", daemon=True).start()

    def close(self, reason: str, waits: bool = True) -> None:
        """The engine frees all that it holds for us, if it hears."""
        if self.loss:
            return
        self._loss = reason
        self._ended.set()
        atexit.unregister(self.close)
        with contextlib.suppress(Exception):
            if self._is_open:
                farewell = self._view.apply_async(_SERVE, pickle.dumps(Request(self._session, "close")), b"")
                farewell.wait(_LONGEST_FAREWELL if waits else 0)

    def post(self, function: Callable[..., object], *arguments: Any) -> None:
        """It goes with the next message. May be called by the garbage collector, at any moment and on any thread."""
        if not self._loss:
            self._posted.append(Work(function, arguments))

    def call(self, function: Callable[..., Any], *arguments: Any, listener: Listener | None = None) -> Any:
        """Runs `function` on the engine for as long as it takes, passing on its output. An interrupt stops it."""
        with self._turn():
            self._is_working = True
            try:
                reply = self._heard(self._send("start", Work(function, arguments)), listener)
                while not reply.has_ended:
                    reply = self._heard(self._send("wait"), listener)
            except KeyboardInterrupt as interrupt:
                with contextlib.suppress(DeviceError, TimeoutError), parallel.unstoppable():
                    errors.note_running(interrupt, self._stop(listener, time.monotonic() + _LONGEST_STOP).stopped_at)
                raise
            self._is_working = False
        return self._checked(reply).value

    def copy(
        self,
        function: Callable[..., Any],
        parts: Iterable[tuple[tuple[Any, ...], Any]],
        receive: Callable[[Any], object] = len,
    ) -> None:
        """Calls `function` for each part, with its arguments and its piece. `receive` gets those that come back."""
        under_way: collections.deque[Any] = collections.deque()

        def take() -> None:
            reply, piece = self._reply(under_way.popleft())
            self._checked(reply)
            receive(piece)

        with self._turn():
            for arguments, piece in parts:
                under_way.append(self._send("copy", Work(function, arguments), piece))
                if len(under_way) == _PIECES_UNDER_WAY:
                    take()
            while under_way:
                take()

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """First ends a job whose caller did not stay to see it end."""
        with self._lock:
            if self._is_working:
                self._stop(None, float("inf"))
            yield

    def _stop(self, listener: Listener | None, deadline: float) -> Reply:
        while not (reply := self._heard(self._send("stop"), listener, deadline)).has_ended:
            pass
        self._is_working = False
        return reply

    def _heard(self, sent: Any, listener: Listener | None, deadline: float = float("inf")) -> Reply:
        reply, _ = self._reply(sent, deadline)
        for channel, text in reply.output:
            if channel == "warning":
                errors.warn_user(text)
            elif listener:
                listener(channel, text)
        return reply

    def _checked(self, reply: Reply) -> Reply:
        error = reply.error
        if isinstance(error, DeviceError) and self.name not in error.message:
            raise type(error)(f"on {self.name}, {error.message}", error.help, code=error.code)
        if error:
            raise error
        return reply

    def _send(self, verb: Verb, work: Work | None = None, piece: Any = b"") -> Any:
        posted = [self._posted.popleft() for _ in range(len(self._posted))]
        self._last_sent = time.monotonic()
        return self._apply(_SERVE, pickle.dumps(Request(self._session, verb, work, posted, protocol.LEASE), 5), piece)

    def _apply(self, function: Any, *arguments: Any) -> Any:
        if loss := self.loss:
            raise loss
        try:
            return self._view.apply_async(function, *arguments)
        except (IndexError, OSError, RuntimeError, ipyparallel.error.IPythonError):
            raise self._lose("has left its cluster, or the client was closed") from None
        finally:
            self._view.history.clear()

    def _reply(self, sent: Any, deadline: float = float("inf")) -> tuple[Reply, Any]:
        try:
            message, piece = self._result(sent, deadline)
        except ipyparallel.RemoteError as error:
            raise self._lose(f"failed with {error.ename}: {error.evalue}") from None
        reply: Reply = pickle.loads(message)
        if reply.is_forgotten:
            raise self._lose(f"has freed this notebook's memory, after {protocol.LEASE:g} s without a word from it")
        self.lost_arrays |= reply.lost
        self.usage.update(reply.usage or {})
        return reply, piece

    def _result(self, sent: Any, deadline: float = float("inf")) -> Any:
        silent_at = time.monotonic() + self._timeout
        while True:
            parallel.stop_if_wanted()
            if time.monotonic() > deadline:
                raise TimeoutError
            if sent.wait(_TICK):
                break
            if loss := self.loss:
                raise loss
            if time.monotonic() > silent_at:
                raise self._lose(f"did not answer in {self._timeout:g} s: it is down, cut off, or busy with other work")
        try:
            return sent.get()
        except ipyparallel.error.TaskAborted:
            raise self._lose("dropped a request, as it does after `client.abort()` or a failed `%px`") from None
        except ipyparallel.RemoteError as error:
            if error.ename != "EngineError":
                raise
            raise self._lose("has died") from None

    def _lose(self, reason: str) -> DeviceError:
        self.close(reason, waits=False)
        assert self.loss
        return self.loss

    def _keep_alive(self) -> None:
        """Renews the lease, and takes frees there and the use of memory back. No answer is no loss: nobody waits."""
        sent = None
        while not self._ended.wait(_BEAT):
            if not self._lock.acquire(blocking=False):
                continue
            try:
                if sent is not None and sent.ready():
                    if not isinstance(sent.exception(), ipyparallel.error.TaskAborted):
                        self._reply(sent)
                    sent = None
                is_due = time.monotonic() - self._last_sent > protocol.LEASE / _BEATS_IN_A_LEASE
                if sent is None and (is_due or self._posted or self._last_sent > self._last_beat):
                    sent, self._last_beat = self._send("beat"), time.monotonic()
            except DeviceError:
                return
            finally:
                self._lock.release()
