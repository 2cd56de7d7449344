"""`.check()`: a launch under the checker."""

from __future__ import annotations

from nbgpu.analysis.check_report import Report
from nbgpu.analysis.instrumented import InstrumentedLaunch, stand_in
from nbgpu.backends.cpu import checking


def check(launch: InstrumentedLaunch) -> Report:
    printed: list[str] = []
    call, checked = launch.observe(lambda build, call: checking.check(build, call, printed.append, discard_writes=True))
    engine, (grid, block, *_) = stand_in(launch.request.device), call.geometry
    return Report(
        call.kernel.name,
        engine.id,
        engine.warp_size,
        grid,
        block,
        checked.findings,
        "".join(printed),
        checked.memory_bytes,
    )


def require_clean(launch: InstrumentedLaunch) -> None:
    """What `check=True` does before a launch on a device that cannot check."""
    checking.announce(check(launch).findings)
