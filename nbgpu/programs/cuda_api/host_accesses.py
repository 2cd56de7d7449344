"""The host's own reads and writes in a checked program. native/watch.h is the other end."""

from __future__ import annotations

import bisect
import struct

from nbgpu.backends.footprints import Footprint, Use
from nbgpu.diagnostics import Span
from nbgpu.programs.cuda_api.memory import Allocator
from nbgpu.programs.cuda_api.state import ProgramState, serves

_WRITES, _POLLS, _FREES = 1, 2, 4
_LARGEST_WINDOW_BITS = 44
"""So none reaches from the host's own memory to the device's."""
_EVERYWHERE = Use.WRITE, 0, 1 << 62
_MOST_WINDOWS = 256
_TRACE = struct.Struct("4Q")


class HostAccesses:
    def __init__(self, state: ProgramState, memory: Allocator) -> None:
        self._state, self._memory, self._order = state, memory, state.order
        self._windows: set[tuple[Use, int, int]] = {_EVERYWHERE}
        """Those that the program has been given."""
        self._touches_seen = 0

    @serves("HostAccess")
    def access(self, address: int, size: int, how: int, result: int) -> None:
        use = Use.WRITE if how & _WRITES else Use.READ
        own = Footprint(use, 0, address, address + size, verb="frees" * bool(how & _FREES))
        allocation = self._memory.find(address)
        if allocation and allocation.space not in ("managed", "pinned"):  # It is about to crash.
            return
        if not how & _POLLS:
            self._order.host_uses([own])
        else:  # It may be waiting for a kernel's flag, or setting one.
            for hazard in self._order.hazards(None, [own]):
                self._order.excuse(hazard.earlier.work)
        if window := self._window(use, address):
            start, end = window
            use = Use.WRITE if self._order.is_free_for_host(Use.WRITE, start, end) else use
            self._windows.add((use, start, end))
            self._state.give(result, "3Q", start, end - start, use is Use.WRITE)

    def _window(self, use: Use, address: int) -> tuple[int, int] | None:
        """The largest aligned one around the address."""

        def around(bits: int) -> tuple[int, int]:
            return address >> bits << bits, (address >> bits) + 1 << bits

        def is_taken(bits: int) -> bool:
            return not self._order.is_free_for_host(use, *around(bits))

        most = _LARGEST_WINDOW_BITS
        bits = bisect.bisect_left(range(most), True, key=is_taken) - 1 if is_taken(most) else most
        return around(bits) if bits >= 0 and address >= 0 else None

    def after_call(self) -> None:
        """Withdraws the windows if new work has come into one."""
        order, windows = self._order, self._windows
        is_changed, self._touches_seen = order.pending.added != self._touches_seen, order.pending.added
        if len(windows) > _MOST_WINDOWS or (is_changed and not all(order.is_free_for_host(*each) for each in windows)):
            self._state.agent.withdraw_windows()
            windows.clear()

    def of_callback(self, log: int) -> tuple[list[Footprint], bool]:
        """What the callback that has just run did, and whether it may have told the host that it has.

        Callbacks run one at a time in practice, so in ordinary memory they collide only with the host.
        """
        count, has_signalled = self._state.agent.read_words(log, 2)
        found: list[Footprint] = []
        for start, end, how, place in _TRACE.iter_unpack(self._state.agent.read((log + 16, count * _TRACE.size))[0]):
            is_shared = bool(self._memory.find(start) or self._memory.mirror_at(start))
            if how & _FREES:
                found = [each for each in found if each.end <= start or each.start >= end]
                self._order.forget(start, end - start)
            elif (line := self._state.span((place,))) or is_shared:
                use = Use.WRITE if how & _WRITES else Use.READ
                found.append(Footprint(use, 0, start, end, line_at=_Always(line), is_the_hosts=not is_shared))
        return found, bool(has_signalled)


class _Always:
    def __init__(self, line: Span | None) -> None:
        self._line = line

    def __call__(self, offset: int) -> Span | None:
        return self._line
