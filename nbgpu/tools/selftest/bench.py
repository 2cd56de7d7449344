"""What a case is, and what it has to work with."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nbgpu.api import compiling
from nbgpu.api.kernel import Kernel
from nbgpu.api.module import Module
from nbgpu.backends.device import Device, HostArray
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source

KERNELS = Path(__file__).with_name("kernels")
LAUNCH_TIMEOUT = 10.0

_LANGUAGES = {".cu": "cuda", ".hip": "hip", ".cl": "opencl", ".numba": "numba"}
_MOST_SHOWN = 3


class Differs(Exception):
    """The device's answer is not the right one."""


class NotApplicable(Exception):
    """The device need not do this. Its text says why."""


class Bench:
    """One device, for the length of one case."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.random = np.random.default_rng(7)
        self.threads = min(device.limits.threads, device.limits.block[0], 128)
        """A block that any kernel here may have."""

    def module(self, file: str, language: str = "", spot_check: bool = False, **more: Any) -> Module:
        """Of a file in `kernels/`. It is given as text, so that no message has its path."""
        path = KERNELS / file
        options = Options().changed(device=self.device.id, timeout=LAUNCH_TIMEOUT, spot_check=spot_check, **more)
        source = Source.from_text(path.read_text("utf-8"))
        return compiling.create(source, language or _LANGUAGES[path.suffix], options)

    def kernel(self, file: str, **more: Any) -> Kernel:
        """Each file has one."""
        [kernel] = self.module(file, **more).kernels.values()
        return kernel

    def integers(self, *shape: int, dtype: Any = np.int32) -> HostArray:
        """Small enough for sums and products of them to be exact in any type."""
        return self.random.integers(1, 1000, shape).astype(dtype)


class Case(NamedTuple):
    name: str
    run: Callable[[Bench], str | None]
    """May give a measurement for the report. Raises Differs, NotApplicable or any error."""


def expect(what: str, found: Any, wanted: Any) -> None:
    """Element for element, and exactly."""
    found, wanted = np.asarray(found), np.asarray(wanted)
    if np.all(found == wanted):
        return
    if not found.ndim:
        raise Differs(f"{what} is {found}, and should be {wanted}")
    wanted, wrong = np.broadcast_to(wanted, found.shape), np.argwhere(found != wanted)
    rows = [
        f"  {list(map(int, index))} is {found[index]!s}, and should be {wanted[index]!s}"
        for index in map(tuple, wrong[:_MOST_SHOWN])
    ]
    raise Differs("\n".join([f"{what}: {len(wrong)} of {found.size} differ", *rows]))
