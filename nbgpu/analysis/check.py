"""`.check()`: a launch under the checker."""

from __future__ import annotations

from nbgpu.analysis.check_report import Report
from nbgpu.analysis.instrumented import InstrumentedLaunch, stand_in
from nbgpu.backends.cpu import checking
from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.device import Call
from nbgpu.backends.footprints import Footprint
from nbgpu.diagnostics import Finding
from nbgpu.runtime import context
from nbgpu.runtime.ordering.order import causes
from nbgpu.runtime.streams import Stream


def check(launch: InstrumentedLaunch) -> Report:
    printed: list[str] = []
    footprints: list[Footprint] = []
    stream = _stream_with_company(launch)
    touched = footprints.extend if stream else None

    def observe(build: CpuBuild, call: Call) -> checking.Checked:
        checked = checking.check(build, call._replace(touched=touched), printed.append, discard_writes=True)
        return checked._replace(findings=build.with_variables(call, checked.findings, has_run=False))

    call, checked = launch.observe(observe)
    findings = [*(_unsynchronized(stream, call.kernel.name, footprints) if stream else ()), *checked.findings]
    engine, (grid, block, *_) = stand_in(launch.request.device), call.geometry
    return Report(
        call.kernel.name,
        engine.id,
        engine.warp_size,
        grid,
        block,
        findings,
        "".join(printed),
        checked.memory_bytes,
    )


def _stream_with_company(launch: InstrumentedLaunch) -> Stream | None:
    """Its stream, if there is work that it might not wait for."""
    order, request = context.current().order, launch.request
    if order.pending.chains and request.shape and order.watches(request.device.memory) and not request.stream._waits:
        return request.stream
    return None


def _unsynchronized(stream: Stream, kernel: str, footprints: list[Footprint]) -> list[Finding]:
    work = stream._order.if_added(stream._track)
    work.title, work.is_checked = kernel, True
    return context.current().python.findings(causes(stream._order.hazards(work, footprints)))


def require_clean(launch: InstrumentedLaunch) -> None:
    """What `check=True` does before a launch on a device that cannot check."""
    checking.announce(check(launch).findings)
