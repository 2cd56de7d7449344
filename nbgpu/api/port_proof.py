"""Holds a port that the user never sees against its original: a few blocks of each, on the engine, on copies."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

from nbgpu.analysis import agreement, copies
from nbgpu.api import outputs
from nbgpu.api.symbols import Symbols
from nbgpu.backends.device import Build, Device, HostArray
from nbgpu.errors import Error, KernelFault, warn_user
from nbgpu.frontends.languages import TITLES
from nbgpu.frontends.unit import Unit
from nbgpu.runtime import context
from nbgpu.runtime.arguments import Binding
from nbgpu.runtime.launch import LaunchRequest
from nbgpu.runtime.ported import PortedBuild
from nbgpu.runtime.streams import default_stream

MOST_BYTES = 64 << 20
"""A launch with more is not copied, and the proof waits for a smaller one."""
MOST_SECONDS = 0.5
"""For each block."""

_Results = dict[outputs.Place, HostArray]


def prove(request: LaunchRequest, symbols: Symbols) -> None:
    """Warns if they differ. If the original cannot run here, or takes too long, there is nothing to hold it against."""
    build = request.build
    assert isinstance(build, PortedBuild)
    if _size(request.args) > MOST_BYTES:
        return
    build.unproved.discard(request.kernel.symbol)
    unit = build.unit._replace(options=build.unit.options.changed(lowering="threads", bounds=True, check=False))
    # CUDA is written for 32 lanes, and a port to OpenCL exchanges among as many.
    is_wide = request.device.warp_size >= 64 and build.target != "opencl"
    engine = context.find_device("cpu:wave64" if is_wide else "cpu")
    narrow = engine if unit.language == "opencl" else context.find_device("cpu")  # A sub-group has any device's size.
    try:
        wanted = _run(request, symbols, narrow, lambda: narrow.build(unit), MOST_SECONDS)
    except Error:
        return
    try:
        port = _run(
            request, symbols, engine, lambda: PortedBuild(engine, unit, build.target, engine.build), 4 * MOST_SECONDS
        )
        problem = next(_differences(request, unit, port, wanted), "")
    except KernelFault as fault:
        first = fault.findings[0]
        # An atomic on 16 bits takes the whole word, which may reach past an array of odd length.
        if unit.mentions(r"\batomic") and first.index is not None and 0 <= first.index < (first.size or 0):
            return
        problem = f"the port {first.message.split(' ', 1)[-1]}"
    except Error:
        return
    if problem:
        name, title = request.kernel.name, TITLES[build.target]
        warn_user(
            f"`{name}` runs on {request.device.id} through a port to {title}, which differs from the original when "
            f"a few blocks of each run on the CPU: {problem}\n\n"
            f"help: `.check(...)` looks for a race, and `nbgpu.port({name}, {build.target!r})` shows the port; "
            "`spot_check=False` (`--no-spot-check`) turns this off"
        )


def _run(
    request: LaunchRequest, symbols: Symbols, engine: Device, make: Callable[[], Build], seconds: float
) -> _Results:
    """The first block, the middle one and the last. They run one at a time, so that atomics come in one order."""
    build, args = make(), copies.of(list(request.args))
    kernel = next((kernel for kernel in build.kernels if kernel.symbol == request.kernel.symbol), None)
    if kernel is None:
        raise Error("the engine's build has another kernel")
    with symbols._preserved(), contextlib.closing(Binding(engine, default_stream(engine))) as binding:
        symbols._move_to(engine, build)
        own = request._replace(device=engine, build=build, kernel=kernel, args=args, timeout=seconds)
        call = own.bind(binding, engine.limits)
        binding.copy_in()
        count = math.prod(call.geometry.grid)
        for number in sorted({0, count // 2, count - 1}):
            sample = call._replace(blocks=range(number, number + 1))
            build.launch(sample, build.plan(sample), lambda text: None)
        binding.copy_back()
        return outputs.in_arguments(args) | outputs.in_symbols(symbols)


def _differences(request: LaunchRequest, unit: Unit, port: _Results, wanted: _Results) -> Iterator[str]:
    has_atomics = unit.mentions(r"\b\w*[aA]tom(ic|_)")
    for place, array in wanted.items():
        for name, ours, theirs in agreement.parts(outputs.name(place, request.kernel.parameters), port[place], array):
            found = agreement.difference(ours, theirs, None, None)
            if found.mismatches and not (has_atomics and agreement.agree_in_any_order(ours, theirs, None, None)):
                yield f"`{name}{list(found.place or ()) or ''}` is {found.got!r}, and should be {found.wanted!r}"


def _size(value: Any) -> int:
    if isinstance(value, tuple | list | dict):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return int(getattr(value, "nbytes", 0))
