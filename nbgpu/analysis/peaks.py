"""The ceilings of a roofline: measured on a device, or as a GPU's maker publishes them."""

from __future__ import annotations

import functools
from pathlib import Path

import numpy as np

from nbgpu.analysis import cards, timing
from nbgpu.backends.device import Device
from nbgpu.backends.specs import Peaks
from nbgpu.errors import ArgumentError
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.runtime import context
from nbgpu.runtime.geometry import Threads
from nbgpu.runtime.launch import LaunchRequest

_KERNELS = Path(__file__).with_name("peaks.c")
_CHAINS, _CHAINS_OF_LANES = 64, 3
"""In the engine each takes several registers, and more would be spilled."""
_RUNS = 3
_LONG_ENOUGH = 0.01
_LARGEST_ARRAY = 256 << 20


def find(gpu: str | Peaks) -> Peaks:
    """By a GPU's name, or by the id of a device to measure."""
    if isinstance(gpu, Peaks):
        return gpu
    if context.current().registry.knows(str(gpu)):
        return _measure(context.find_device(gpu))
    if card := cards.named(gpu):
        return card.peaks
    help = f"choose one of {', '.join(cards.CARDS)}; or pass `nbgpu.Peaks(name, flops, bandwidth)`"
    raise ArgumentError(f"there are no published peaks for {gpu!r}", help)


@functools.lru_cache(maxsize=16)
def _measure(device: Device) -> Peaks:
    """What two small kernels reach, which a GPU's best code may exceed a little."""
    language, on_cpu = device.spec.languages[0], device.kind == "cpu"
    chains = _CHAINS_OF_LANES if device.spec.backend == "cpu" else _CHAINS
    options = Options().changed(defines={"CHAINS": chains}, bounds=False)
    build = device.build(Unit(Source.from_text(_KERNELS.read_text()), {}, language, options))
    kernels = {kernel.name: kernel for kernel in build.kernels}
    count = min(_LARGEST_ARRAY // (4 if on_cpu else 1), device.total_memory // 16) >> 20 << 18
    source, target = np.zeros(count, np.float32), np.zeros(count, np.float32)

    def best(name: str, threads: int, *args: object) -> float:
        shape = Threads((threads, 1, 1), block=None, exact=None, shared_bytes=0, stream=None)
        request = LaunchRequest(device, build, kernels[name], shape, args, language, timeout=None)
        return max(timing.measure(request, _RUNS, warmup=1).min, 1e-9)

    bandwidth = 2 * source.nbytes / best("move", count // 4, source, target)
    threads, rounds = min(count, 1 << (12 if on_cpu else 20)), 16
    while (seconds := best("multiply_add", threads, target[:threads], rounds)) < _LONG_ENOUGH and rounds < 1 << 20:
        rounds *= 4
    origin = "measured on the CPU" if on_cpu else "measured"
    return Peaks(f"{device.id} ({device.name})", 2 * chains * threads * rounds / seconds, bandwidth, None, origin)
