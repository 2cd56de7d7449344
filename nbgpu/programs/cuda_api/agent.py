"""Our end of native/agent.c: takes a program's calls, and reaches into its memory."""

from __future__ import annotations

import collections
import enum
import socket
import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

from nbgpu.programs.process import TICK

QUEUED = "QueuedLaunch"

_LARGEST_READ = 1 << 14
_MOST_ARGUMENTS = 32
_REQUEST = struct.Struct(f"56sq{_MOST_ARGUMENTS}q64qq")
_LAYOUT = struct.Struct(f"10q{_MOST_ARGUMENTS}H")
_MOST_BROUGHT_BYTES = 1024
_ORDER = struct.Struct("7q")

Site = tuple[int, ...]
"""The chain of calls that led somewhere, as places in the executable."""


class _Order(enum.IntEnum):
    RETURN, PEEK, POKE, PRINT, FLUSH, LOAD, STORE, MOVE, MAP, UNMAP, CALL, DELIVER, LAYOUT, WITHDRAW = range(14)


class ApiCall(NamedTuple):
    name: str
    arguments: Sequence[int]
    site: Site
    thread: int = 0

    @classmethod
    def unpack(cls, data: bytes, more: Callable[[int], bytes] = bytes) -> ApiCall | None:
        """`more` gives the bytes that follow, for a call with many arguments."""
        if len(data) != _REQUEST.size:
            return None
        words = _REQUEST.unpack(data)
        name, count, frames = words[0], words[1], (*words[2 + _MOST_ARGUMENTS : -1], 0)
        site, arguments = frames[: frames.index(0)], words[2 : 2 + min(count, _MOST_ARGUMENTS)]
        if count > _MOST_ARGUMENTS:
            arguments += struct.unpack(f"{count - _MOST_ARGUMENTS}q", more(8 * (count - _MOST_ARGUMENTS)))
        return cls(name.rstrip(b"\0").decode(errors="replace"), arguments, site, words[-1])


class Rows(NamedTuple):
    """Where each row of a copy starts: an address in the program, or an offset in the device's file."""

    start: int
    pitch: int


class Ended(Exception):
    """The program has closed its end."""


class Agent:
    def __init__(self, connection: socket.socket, tick: Callable[[], None]) -> None:
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):  # Python's own timeout costs a second system call.
            connection.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", 0, int(TICK * 1e6)))
        connection.setblocking(True)
        self._connection, self._tick = connection, tick
        self._unsent = bytearray()
        """Orders wait here until one needs an answer, since each message costs a switch of processes."""
        self._unread = bytearray()
        self._requests: collections.deque[ApiCall] = collections.deque()

    def next_request(self) -> ApiCall:
        """Launches that were queued come with the next call, whose thread takes the orders for them too."""
        if not self._requests:
            while not self._requests or self._requests[-1].name == QUEUED:
                request = ApiCall.unpack(self._receive(_REQUEST.size), self._receive)
                assert request
                self._requests.append(request)
            self._tick()  # Before every call, since any may be a launch that never ends.
        return self._requests.popleft()

    def finish(self, result: int, sticky_error: int) -> None:
        if not self._requests:
            self._order(_Order.RETURN, result, sticky_error)

    def read(self, *ranges: tuple[int, int]) -> list[bytes]:
        for address, size in ranges:
            self._order(_Order.PEEK, address, size)
        return [self._receive(size) for _, size in ranges]

    def read_words(self, address: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"{count}q", self.read((address, 8 * count))[0])

    def write(self, address: int, data: bytes) -> None:
        self._order(_Order.POKE, address, len(data))
        self._unsent += data

    def tell_layout(self, kernel: int, sizes: Sequence[int], approved: Sequence[int] = (0,) * 8) -> None:
        """Its later launches then bring their arguments along, which saves asking for them.

        Those with the `approved` shared size, stream, grid and block are queued, and wait for no answer.
        """
        if len(sizes) <= _MOST_ARGUMENTS and sum(sizes) <= _MOST_BROUGHT_BYTES:
            self._order(_Order.LAYOUT, kernel)
            self._unsent += _LAYOUT.pack(kernel, len(sizes), *approved, *sizes, *[0] * (_MOST_ARGUMENTS - len(sizes)))

    def deliver(self, data: bytes) -> None:
        """The reply to a message."""
        self._order(_Order.DELIVER, 0, len(data))
        self._unsent += data

    def print(self, text: str) -> None:
        """Through the program's own `stdout`, so that it keeps its place among what the host prints."""
        data = text.encode()
        self._order(_Order.PRINT, 0, len(data))
        self._unsent += data
        self.flush()

    def flush(self) -> None:
        self._ask(_Order.FLUSH)
        self._tick()

    # These three give an errno.

    def load(self, host: Rows, file: Rows, width: int, count: int) -> int:
        return self._ask(_Order.LOAD, *host, *file, width, count)

    def store(self, host: Rows, file: Rows, width: int, count: int) -> int:
        return self._ask(_Order.STORE, *host, *file, width, count)

    def move(self, target: Rows, source: Rows, width: int, count: int) -> int:
        return self._ask(_Order.MOVE, *target, *source, width, count)

    def map(self, address: int, size: int, offset: int) -> int:
        """Gives the address, which for 0 the program chooses; or 0 if it cannot be done."""
        return self._ask(_Order.MAP, address, size, offset)

    def unmap(self, address: int, size: int) -> None:
        self._order(_Order.UNMAP, address, size)

    def call(self, function: int, *arguments: int) -> int:
        """Gives the address of the log of what it did."""
        return self._ask(_Order.CALL, function, *arguments)

    def withdraw_windows(self) -> None:
        self._order(_Order.WITHDRAW)

    def _order(self, kind: _Order, *words: int) -> None:
        self._unsent += _ORDER.pack(kind, *words, *[0] * (6 - len(words)))

    def _ask(self, kind: _Order, *words: int) -> int:
        self._order(kind, *words)
        return int(struct.unpack("q", self._receive(8))[0])

    def _receive(self, size: int) -> bytes:
        while self._unsent or len(self._unread) < size:
            try:
                if self._unsent:
                    del self._unsent[: self._connection.send(self._unsent)]
                elif more := self._connection.recv(_LARGEST_READ):
                    self._unread += more
                else:
                    raise Ended
            except BlockingIOError:
                self._tick()
            except ConnectionError:
                raise Ended from None
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data
