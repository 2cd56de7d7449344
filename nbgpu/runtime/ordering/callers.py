"""Who calls from Python: the user's frame, and the library that it goes through."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any, NamedTuple

_NOT_THE_USERS = ("nbgpu", "numpy.", "torch.", "contextlib")


class Library(NamedTuple):
    """How a library's users write a wait. `{first}` and `{second}` are streams."""

    default_stream: str
    device_wait: str
    stream_wait: str


NBGPU = Library("None", "stream.synchronize()", "{second}.wait({first}.record())")
NUMBA = Library(
    "cuda.default_stream()", "cuda.synchronize()", "done = cuda.event(); done.record({first}); done.wait({second})"
)
CUPY = Library("cupy.cuda.Stream.null", "cupy.cuda.Device().synchronize()", "{second}.wait_event({first}.record())")
PYCUDA = Library("None", "pycuda.driver.Context.synchronize()", "{second}.wait_for_event(cuda.Event().record({first}))")
TORCH = Library("torch.cuda.default_stream()", "torch.cuda.synchronize()", "{second}.wait_stream({first})")


class Origin(NamedTuple):
    """Of a stream."""

    library: Library
    stream: Any
    """A weak reference."""


def users_frame() -> tuple[FrameType, str]:
    """And the name of the function that it has called."""
    frame = called = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_NOT_THE_USERS):
        frame, called = frame.f_back, frame
    return frame, called.f_code.co_name
