"""The engine's side: a session for each notebook. ipyparallel calls `serve`, always on the engine's main thread."""

from __future__ import annotations

import asyncio
import collections
import contextlib
import functools
import pickle
import shutil
import tempfile
import threading
import uuid
from pathlib import Path
from typing import Any, NamedTuple

from nbgpu import errors
from nbgpu.backends.device import Buffer, Device, Memory
from nbgpu.backends.remote.jobs import Job
from nbgpu.backends.remote.protocol import Channel, Reply, Request, Work
from nbgpu.errors import DeviceError, Error

IDENTITY = uuid.uuid4().hex
"""Tells this engine when another client shows it again."""

_PATIENCE = 0.2
"""For so long a request waits for the job, before it answers that this still runs."""
_TICK = 1.0
_LONGEST_STOP = 60


class Allocation(NamedTuple):
    memory: Memory
    buffer: Buffer


class Session:
    """All that one notebook has on this engine. The notebook numbers the things in `held`."""

    def __init__(self) -> None:
        self.devices: list[Device] = []
        self.held: dict[int, Any] = {}
        self.silence = 0.0
        self._output: collections.deque[tuple[Channel, str]] = collections.deque()
        self._job: Job | None = None

    @functools.cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="nbgpu-", ignore_cleanup_errors=True)

    @property
    def folder(self) -> Path:
        """For its sources and its programs' files."""
        return Path(self._scratch.name).resolve()

    def say(self, channel: Channel, text: str) -> None:
        self._output.append((channel, text))

    def release(self, number: int) -> None:
        held = self.held.pop(number, None)
        if isinstance(held, Allocation):
            held.memory.free(held.buffer)
        elif isinstance(held, Path):
            shutil.rmtree(held, ignore_errors=True)

    def start(self, work: Work) -> None:
        def run() -> Any:
            with errors.warnings_to(functools.partial(self.say, "warning")):
                return work.function(self, *work.arguments)

        self._output.clear()
        self._job = Job(run)

    def stop(self) -> None:
        if self._job:
            self._job.stop()

    def report(self) -> Reply:
        job = self._job
        has_ended = job is None or job.ended.wait(_PATIENCE)
        reply = Reply(has_ended, output=[self._output.popleft() for _ in range(len(self._output))])
        if job is None or not has_ended:
            return reply
        return self.failed(reply, job.error) if job.error else reply._replace(value=job.value)

    def failed(self, reply: Reply, error: BaseException) -> Reply:
        held = list(self.held.items())
        lost = frozenset(key for key, each in held if isinstance(each, Allocation) and each.memory.is_lost(each.buffer))
        if isinstance(error, KeyboardInterrupt):
            return reply._replace(stopped_at=errors.running_of(error), error=DeviceError("it was stopped"), lost=lost)
        own = error if isinstance(error, Error) else DeviceError(f"{type(error).__name__}: {error}")
        return reply._replace(error=own, lost=lost)

    def close(self) -> None:
        """Takes a while if a compiler has to end first."""
        self.stop()
        if self._job:
            self._job.ended.wait(_LONGEST_STOP)
        self._job = None
        for number in list(self.held):
            self.release(number)
        for device in self.devices:
            device.memory.rest()
        self._scratch.cleanup()


_sessions: dict[str, Session] = {}


def serve(message: bytes, piece: Any) -> tuple[bytes, Any]:
    """A `piece` of an array travels beside the pickle, where ipyparallel sends it without a copy."""
    request: Request = pickle.loads(message)
    if request.verb == "open":
        _sessions[request.session] = Session()
        _watch(request.session, request.lease)
    if (session := _sessions.get(request.session)) is None:
        return pickle.dumps(Reply(is_forgotten=True)), b""
    session.silence = 0
    for work in request.posted:
        with contextlib.suppress(Error):
            work.function(session, *work.arguments)
    try:
        reply, piece = _answer(session, request, piece)
    except Exception as error:
        reply, piece = session.failed(Reply(), error), b""
    return pickle.dumps(reply, 5), piece


def _answer(session: Session, request: Request, piece: Any) -> tuple[Reply, Any]:
    match request.verb, request.work:
        case "copy", Work(function, arguments):
            return Reply(), function(session, *arguments, piece)
        case "beat", _:
            return Reply(usage={number: device.memory.usage() for number, device in enumerate(session.devices)}), b""
        case "close", _:
            _close(request.session)
            return Reply(), b""
        case "start", Work() as work:
            session.start(work)
        case "stop", _:
            session.stop()
    return session.report(), b""


def _watch(name: str, lease: float) -> None:
    """On the engine's own loop, so no time counts in which it is busy with another task and could hear nobody."""
    if session := _sessions.get(name):
        session.silence += _TICK
        if session.silence > lease + _TICK:
            _close(name)
        else:
            asyncio.get_running_loop().call_later(_TICK, _watch, name, lease)


def _close(name: str) -> None:
    threading.Thread(target=_sessions.pop(name).close, name="nbgpu closing", daemon=True).start()
