"""A mock of ROCm with two GPUs, on which CuPy's unchanged ROCm wheel runs.

The real hipRTC compiles. The library in the C files passes each call on to a process of its own, `serve.py`, where
launches go to the CPU engine, with 64 lanes, as late as HIP's rules allow. `building.py` makes it.
"""

import ctypes
import json
import os
from typing import NamedTuple

DEVICES, MEMORY, SHARED_BYTES = 2, 1 << 30, 64 << 10
ARCHITECTURE = "gfx90a:sramecc+:xnack-"
KERNEL_SECONDS = 0.001
"""What every kernel takes, by the card's clock."""

FOLDER = os.environ.get("MOCK_HIP")
"""Where it was built, if this process runs on it."""


class Log(NamedTuple):
    calls: list
    """The names of HIP's functions."""
    kernels: list
    """The names of those that the card has run."""
    device_waits: int
    """The calls that waited for a whole device, as `hipFree` does too."""
    contexts: list
    """The devices that the process has ever made current or used."""


def take_log():
    """What has happened since the last time."""
    text = ctypes.create_string_buffer(16 << 20)
    assert ctypes.CDLL("libamdhip64.so.7").mockHipTakeLog(text, ctypes.c_size_t(len(text))) == 0
    return Log(**json.loads(text.value))
