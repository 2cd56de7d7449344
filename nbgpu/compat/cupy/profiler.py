"""`cupyx.profiler`."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.compat.cupy import cuda
from nbgpu.runtime import context


@dataclasses.dataclass(repr=False)
class Benchmark:
    """Times are in seconds. `gpu_times` has one row, between events on nbgpu's device."""

    name: str
    cpu_times: HostArray
    gpu_times: HostArray
    _device: str

    def to_str(self, show_gpu: bool = False) -> str:
        rows = {"CPU": self.cpu_times, **({self._device: self.gpu_times[0]} if show_gpu else {})}
        figures = (
            f"{label}: {us.mean():9.3f} us   +/- {us.std():6.3f} (min: {us.min():9.3f} / max: {us.max():9.3f}) us"
            for label, us in ((label, seconds * 1e6) for label, seconds in rows.items())
        )
        return f"{self.name:<20}:    {'     '.join(figures)}"

    def __repr__(self) -> str:
        return self.to_str(show_gpu=True)


def benchmark(
    func: Callable[..., Any],
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] = {},
    n_repeat: int = 10000,
    *,
    name: str | None = None,
    n_warmup: int = 10,
    max_duration: float = math.inf,
    devices: Any = None,
) -> Benchmark:
    for _ in range(n_warmup):
        func(*args, **kwargs)
    host: list[float] = []
    device, spent = [], 0.0
    start, end = cuda.Event(), cuda.Event()
    while len(host) < n_repeat and spent <= max_duration:
        start.record()
        began = time.perf_counter()
        func(*args, **kwargs)
        host.append(time.perf_counter() - began)
        end.record()
        end.synchronize()
        device.append(cuda.get_elapsed_time(start, end) / 1e3)
        spent += host[-1]
    where = context.current_device()
    label = "device (a CPU's time, not a GPU's)" if where.kind == "cpu" else f"{where.id} (by the CPU's clock)"
    return Benchmark(name or getattr(func, "__name__", repr(func)), np.array(host), np.array([device]), label)


@contextlib.contextmanager
def time_range(message: Any = None, color_id: Any = None, argb_color: Any = None, sync: bool = False) -> Iterator[None]:
    """A mark for NVIDIA's profilers, which do not run here."""
    yield


@contextlib.contextmanager
def profile() -> Iterator[None]:
    """The same."""
    yield
