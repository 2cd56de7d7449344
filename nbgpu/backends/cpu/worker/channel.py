"""Messages of plain values over a socket, for both ends."""

from __future__ import annotations

import marshal
import os
import select
import sys
from time import perf_counter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from typing import Any

_HEADER = 8
_SOON = 150e-6
"""Waking a core that has gone to sleep takes longer than a small kernel does. So while messages come within this
many seconds, an end stays awake for that long."""


class Channel:
    def __init__(self, connection: socket, soon: float = _SOON) -> None:
        connection.setblocking(True)
        self._connection, self._soon = connection, soon
        self._is_brisk = False
        if sys.platform != "win32":
            self._poller = select.poll()
            self._poller.register(connection, select.POLLIN)

    def send(self, message: Any) -> None:
        body = marshal.dumps(message)
        self._connection.sendall(len(body).to_bytes(_HEADER, "little") + body)

    def is_readable(self, within: float = 0.0) -> bool:
        """Whether a message comes, or the other end goes, in that many seconds."""
        if sys.platform == "win32":
            return bool(select.select([self._connection], [], [], within)[0])
        return bool(self._poller.poll(within * 1000))

    def receive(self, within: float | None = None) -> Any:
        """Raises EOFError when the other end has gone. After a TimeoutError it can be called again."""
        deadline, has_come = perf_counter() + self._soon, False
        if sys.platform != "win32" and self._is_brisk:
            while not (has_come := bool(self._poller.poll(0))) and perf_counter() < deadline:
                os.sched_yield()
        self._is_brisk = False
        if not (has_come or within is None or self.is_readable(within)):
            raise TimeoutError
        data = self._more()
        while len(data) < _HEADER + int.from_bytes(data[:_HEADER], "little"):
            data += self._more()
        self._is_brisk = has_come or perf_counter() < deadline
        return marshal.loads(data[_HEADER:])  # Each message is answered before the next is sent.

    def _more(self) -> bytes:
        if not (data := self._connection.recv(1 << 14)):
            raise EOFError
        return data
