"""`nbgpu.trace`."""

from __future__ import annotations

import contextlib

from nbgpu.analysis.instrumented import stand_in
from nbgpu.analysis.trace.result import Trace
from nbgpu.api import tracing
from nbgpu.api.symbols import Symbols
from nbgpu.errors import ArgumentError
from nbgpu.frontends.ctype import bare_name
from nbgpu.programs.result import Run
from nbgpu.runtime import context
from nbgpu.tools.replay import entry, rerun


def trace(run: Run, launch: int | str | None = None) -> Trace:
    """Traces a launch of a program that was run with `record=True`, on the memory that it started with.

    `launch` is its number, as in `run.recording.rows`, or a kernel's name for its first. By default it is the first.
    """
    recording = entry.recording_of(run, "trace(run, launch)")
    kept = (
        each
        for each in recording.launches
        if launch in (None, each.number, each.kernel.name, bare_name(each.kernel.name))
    )
    if (found := next(kept, None)) is None:
        listed = ", ".join(f"{each.number} (`{each.kernel.name}`)" for each in recording.launches)
        help = "; ".join([f"it has {listed}"] * bool(listed) + [f"it {text}" for text in recording._omissions])
        raise ArgumentError(f"the recording has no launch{'' if launch is None else f' {launch!r}'}", help)
    engine, unit = stand_in(context.find_device(run.device)), found.code.unit
    build = engine.build(unit._replace(options=unit.options.observed_by("tracer")))
    with contextlib.ExitStack() as memory, context.current().log.muted():
        call = rerun.laid_out(found, build, engine, memory)._replace(timeout=None)
        return tracing.of_call(engine, build, call, Symbols((engine, build)), memory)
