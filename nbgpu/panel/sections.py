"""What the panel shows."""

from __future__ import annotations

from collections.abc import Sequence

from nbgpu.analysis.history import history
from nbgpu.analysis.memory import memory
from nbgpu.analysis.memory_use import COLOUR
from nbgpu.backends import registry
from nbgpu.backends.device import Device
from nbgpu.backends.vendor.remedies import Problem
from nbgpu.diagnostics import format_bytes
from nbgpu.display.markup import FAILED, MUTED, Html, block, bold, join, prose, remark, tag
from nbgpu.display.tables import Cell, Table
from nbgpu.display.units import NO_VALUE
from nbgpu.errors import Error
from nbgpu.runtime import context
from nbgpu.runtime.activity import Total
from nbgpu.tools.diagnosis import problem_html

TITLES = "Device", "Timing", "Memory"

_MOST_KERNELS = 10
_STILL = "This is the panel as it last stood. Run `%nbgpu` in a notebook for a live one."


def current_device() -> Device | str:
    """Or why there is none."""
    try:
        return context.current_device()
    except Error as error:
        return error.headline


def problems() -> list[tuple[str, Problem]]:
    """Each with the title of its backend."""
    found = context.current().registry
    own = [(registry.TITLES[backend], problem) for backend in registry.VENDORS for problem in found.problems(backend)]
    return own + [("Lost", Problem(loss.message, loss.help)) for loss in found.losses().values()]


def contents(current: Device | str) -> tuple[dict[str, Html], Html]:
    """The live sections by title; and all as one piece that keeps to what a sanitised export allows."""
    latest, devices, missing = history(), _devices(current), problems()
    kernels = block(_kernels(latest.totals).html()) if latest.totals else ""
    timing, usage = latest._html(), memory()._html() + kernels
    live = block(devices, *(_problem(*pair) for pair in missing)), timing, usage
    still = block(devices, *(remark(f"{title}: {problem.reason}") for title, problem in missing)), timing, usage
    headings = (tag("div", bold(title), style="margin-top:10px;font-size:15px") for title in TITLES)
    whole = tag("div", prose(_STILL), style=MUTED) + join(map(join, zip(headings, still, strict=True)))
    return dict(zip(TITLES, live, strict=True)), whole


def _devices(current: Device | str) -> Html:
    rows: list[list[str | Cell]] = []
    for device in context.devices():
        limits, is_current = device.limits, device is current
        backend = registry.TITLES.get(device.backend, device.backend)
        about = device.name if device.backend == "cpu" else f"{device.name} · {backend}"
        sizes = format_bytes(device.total_memory), str(device.warp_size), str(limits.threads)
        name = Cell(device.id + " (in use)" * is_current, about, COLOUR * is_current)
        rows.append([name, *sizes, format_bytes(limits.shared_bytes)])
    table = Table(["device", "memory", "warp", "block limit", "shared limit"], rows).html()
    return table if isinstance(current, Device) else remark(current, FAILED) + table


def _problem(title: str, problem: Problem) -> Html:
    summary, remedy = tag("summary", f"{title}: {problem.reason}"), problem_html(problem._replace(reason=""))
    return tag("details", summary, remedy, style="font-size:12px;margin:4px 0;overflow-wrap:anywhere")


def _kernels(totals: Sequence[Total]) -> Table:
    """As of each one's latest launch."""
    rows: list[list[str | Cell]] = [
        [Cell(total.name, total.device), format_bytes(total.shared_bytes), str(total.registers or NO_VALUE)]
        for total in reversed(totals[-_MOST_KERNELS:])
    ]
    return Table(["kernel", "shared, a block", "registers, a thread"], rows)
