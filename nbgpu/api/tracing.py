"""Sets a launch apart to be traced, with builds and variables of its own."""

from __future__ import annotations

import contextlib
import functools
import weakref

from nbgpu.analysis.instrumented import InstrumentedLaunch, stand_in
from nbgpu.analysis.trace.result import Trace
from nbgpu.analysis.trace.subject import Subject
from nbgpu.api.symbols import Symbols
from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.device import Build, Call, Device
from nbgpu.frontends.options import Observer


def of_launch(launch: InstrumentedLaunch, symbols: Symbols) -> Trace:
    engine = stand_in(launch.request.device)
    with contextlib.ExitStack() as stack:
        build, call = stack.enter_context(launch.bound(copies_all=True))
        return of_call(engine, build, call, symbols._seen_in(engine, build), stack)


def of_call(engine: Device, build: Build, call: Call, symbols: Symbols, memory: contextlib.ExitStack) -> Trace:
    """`symbols` are those of `build`. The trace takes over `memory`, which frees the call's buffers."""
    assert isinstance(build, CpuBuild)
    twin = build.twin
    assert twin

    @functools.cache
    def built_for(observer: Observer) -> CpuBuild:
        own = twin(observer)
        symbols._move_to(engine, own)
        return own

    built_for("tracer")
    subject = Subject(engine, call._replace(originals=(), queue=None), built_for)
    weakref.finalize(subject, memory.pop_all().close).atexit = False
    return Trace(subject)
