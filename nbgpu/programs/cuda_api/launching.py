"""One launch of a program's, whichever interface it came through."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

from nbgpu.backends.device import Build, Call
from nbgpu.backends.footprints import Footprint
from nbgpu.diagnostics import Finding, paragraphs
from nbgpu.errors import KernelFault, KernelTimeout, running_of
from nbgpu.programs.cuda_api.agent import Site
from nbgpu.programs.cuda_api.state import ProgramState
from nbgpu.programs.spot_check import SpotCheck
from nbgpu.runtime import launch
from nbgpu.runtime.streams import Stream


def submit(
    state: ProgramState,
    stream: Stream,
    build: Build,
    call: Call,
    spot_check: SpotCheck,
    site: Site,
    report: Callable[[Sequence[Finding]], None],
    language: str,
    known: Sequence[Footprint] = (),
) -> launch.Launch | None:
    """None if it faults. `report` is given that, and the races that are found before it.

    `known` are its footprints, as far as its arguments tell.
    """
    name, footprints = call.kernel.name, list(known)

    def output(text: str) -> None:
        state.last_printer = name, site
        state.hold_output(text)

    if races := spot_check.races(build, call, stream._track, footprints.extend):
        state.agent.flush()
        report(races)
    recorded: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
    if state.recorder:
        recorded = state.recorder.around(build, call, lambda: next(iter(state.spans(site)), None), state.launches)
    try:
        with recorded:
            state.launches.append(launch.submit(stream, state.device, build, call, language, output, None, footprints))
    except KernelTimeout as stop:
        where = paragraphs(f", in `{name}`, launched at {state.place(site)}", str(running_of(stop) or ""))
        raise state.child.timed_out(where) from None
    except KernelFault as fault:
        state.release_output()
        state.agent.flush()
        report(fault.findings)
        return None
    return state.launches[-1]
