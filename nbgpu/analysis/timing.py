"""`.time()`: a kernel's own time, over several runs."""

from __future__ import annotations

import contextlib
import time

from nbgpu.analysis.timing_result import Timing
from nbgpu.errors import ArgumentError
from nbgpu.runtime.arguments import Binding
from nbgpu.runtime.commands import RunKernel
from nbgpu.runtime.launch import LaunchRequest

_FEWEST, _MOST, _BUDGET = 5, 100, 0.3


def measure(request: LaunchRequest, repeats: int | None, warmup: int) -> Timing:
    """Its arguments are on the host. Each run starts from their values, so a sort is never timed on sorted data."""
    device, kernel, stream = request.device, request.kernel, request.stream
    for name, count, least in (("repeats", 1 if repeats is None else repeats, 1), ("warmup", warmup, 0)):
        if not isinstance(count, int) or count < least:
            raise ArgumentError(f"`{name}` wants an integer of at least {least}, but got {count!r}")
    with contextlib.closing(Binding(device, stream)) as binding:
        call = request.bind(binding, device.limits)
        binding.copy_in()

        def run_once() -> float:
            stream.submit(command := RunKernel(request.build, call, lambda text: None))
            binding.copy_in(only_written=True)
            return command.seconds

        for _ in range(warmup):
            run_once()
        samples: list[float] = []
        deadline = time.perf_counter() + _BUDGET
        while len(samples) < (repeats or (_MOST if time.perf_counter() < deadline else _FEWEST)):
            samples.append(run_once())
    return Timing(kernel.name, device.id, device.kind == "cpu", call.geometry.grid, call.geometry.block, samples)
