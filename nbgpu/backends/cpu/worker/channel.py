"""Messages of plain values over a socket, for both ends."""

from __future__ import annotations

import marshal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from typing import Any

_HEADER = 8


class Channel:
    def __init__(self, connection: socket) -> None:
        self._connection = connection
        self._received = bytearray()

    def send(self, message: Any) -> None:
        body = marshal.dumps(message)
        rest = memoryview(len(body).to_bytes(_HEADER, "little") + body)
        while rest:
            try:
                rest = rest[self._connection.send(rest) :]
            except TimeoutError:  # The other end is still starting.
                continue

    def receive(self) -> Any:
        """Raises EOFError when the other end has gone. After a TimeoutError it can be called again."""
        data = self._received
        while len(data) < _HEADER or len(data) < _HEADER + int.from_bytes(data[:_HEADER], "little"):
            if not (more := self._connection.recv(1 << 16)):
                raise EOFError
            data += more
        message = marshal.loads(data[_HEADER:])
        data.clear()  # Each message is answered before the next is sent.
        return message
