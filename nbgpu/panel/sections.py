"""What the panel shows."""

from __future__ import annotations

from collections.abc import Sequence

from nbgpu.analysis.history import history
from nbgpu.analysis.memory import memory
from nbgpu.analysis.memory_use import COLOUR
from nbgpu.backends.device import Device
from nbgpu.backends.registry import TITLES, VENDORS
from nbgpu.backends.vendor.remedies import Problem
from nbgpu.diagnostics import format_bytes
from nbgpu.display.markup import (
    FAILED,
    Html,
    block,
    remark,
    tag,
)
from nbgpu.display.tables import Cell, Table
from nbgpu.display.units import NO_VALUE
from nbgpu.errors import Error
from nbgpu.runtime import context
from nbgpu.runtime.activity import Total
from nbgpu.tools.diagnosis import problem_html

_MOST_KERNELS = 10


def current_device() -> Device | str:
    """Or why there is none."""
    try:
        return context.current_device()
    except Error as error:
        return error.headline


def problems() -> list[tuple[str, Problem]]:
    """Each with the title of its backend."""
    return [
        (TITLES[backend], problem) for backend in VENDORS for problem in context.current().registry.problems(backend)
    ]


def contents(current: Device | str) -> dict[str, Html]:
    latest = history()
    kernels = block(_kernels(latest.totals).html()) if latest.totals else ""
    return {"Devices": _devices(current), "Timing": latest._html(), "Memory": memory()._html() + kernels}


def _devices(current: Device | str) -> Html:
    rows: list[list[str | Cell]] = []
    for device in context.devices():
        limits, is_current = device.limits, device is current
        about = device.name if device.is_engine else f"{device.name} · {TITLES.get(device.backend, device.backend)}"
        sizes = format_bytes(device.total_memory), str(device.warp_size), str(limits.threads)
        name = Cell(device.id + " (in use)" * is_current, about, COLOUR * is_current)
        rows.append([name, *sizes, format_bytes(limits.shared_bytes)])
    parts = [] if isinstance(current, Device) else [remark(current, FAILED)]
    parts.append(Table(["device", "memory", "warp", "block limit", "shared limit"], rows).html())
    for title, problem in problems():
        summary, remedy = tag("summary", f"{title}: {problem.reason}"), problem_html(problem._replace(reason=""))
        parts.append(tag("details", summary, remedy, style="font-size:12px;margin:4px 0;overflow-wrap:anywhere"))
    return block(*parts)


def _kernels(totals: Sequence[Total]) -> Table:
    """As of each one's latest launch."""
    rows: list[list[str | Cell]] = [
        [Cell(total.name, total.device), format_bytes(total.shared_bytes), str(total.registers or NO_VALUE)]
        for total in reversed(totals[-_MOST_KERNELS:])
    ]
    return Table(["kernel", "shared, a block", "registers, a thread"], rows)
