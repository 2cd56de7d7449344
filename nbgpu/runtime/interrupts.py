"""Holds back an interrupt that comes once a launch has begun to change the caller's arrays, so that it succeeds.

Only the main thread gets interrupts, so this state is that thread's.
"""

from __future__ import annotations

import signal
import sys
import threading
import time
from typing import Any

_STILL_WANTED = 1.0
"""For so many seconds it stops the next launch from the same place, which is a loop's next pass."""

_handler: Any = None
_is_held = False
_late: tuple[object, float] | None = None


def hold() -> None:
    global _handler
    if threading.current_thread() is threading.main_thread() and callable(signal.getsignal(signal.SIGINT)):
        _handler = signal.signal(signal.SIGINT, note)


def note(*_: object) -> None:
    global _is_held
    _is_held = True


def stop_if_wanted() -> None:
    """For the start of a launch, called directly from the function that the user called."""
    global _late
    if _late and threading.current_thread() is threading.main_thread():
        (place, when), _late = _late, None
        if place == _users_place() and time.monotonic() - when < _STILL_WANTED:
            raise KeyboardInterrupt


def release(name: str) -> None:
    """For its end, likewise."""
    global _handler, _is_held, _late
    if _handler is not None and threading.current_thread() is threading.main_thread():
        handler, _handler = _handler, None
        if _is_held:
            print(f"`{name}` had finished when it was interrupted, so its results stand", file=sys.stderr)
            _late = _users_place(), time.monotonic()
        signal.signal(signal.SIGINT, handler)
        _is_held = False


def _users_place() -> object:
    frame = sys._getframe(2).f_back
    return frame and (frame.f_code, frame.f_lasti)
