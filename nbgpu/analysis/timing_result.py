"""What `.time()` gives, and how that looks."""

from __future__ import annotations

import statistics
from dataclasses import dataclass
from typing import Any

from nbgpu.diagnostics import Index3
from nbgpu.display import pictures
from nbgpu.display.markup import Html, block, remark
from nbgpu.display.pictures import GOOD, INK, Picture
from nbgpu.display.tables import Cell, Table
from nbgpu.display.units import NO_FORECAST, duration, extent
from nbgpu.display.view import View


@dataclass(frozen=True, repr=False)
class Timing(View):
    """Times are in seconds, of the kernel alone. The warm-up is not among them."""

    kernel: str
    device: str
    on_cpu: bool
    grid: Index3
    block: Index3
    samples: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def min(self) -> float:
        return min(self.samples)

    @property
    def max(self) -> float:
        return max(self.samples)

    @property
    def spread(self) -> float:
        """The width of the range that holds the middle half of the samples."""
        low, _, high = statistics.quantiles(self.samples * 2, method="inclusive")
        return high - low

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [
            {"kernel": self.kernel, "device": self.device, "run": run, "seconds": seconds}
            for run, seconds in enumerate(self.samples, 1)
        ]

    def plot(self) -> Picture:
        return _plot(self)

    def _text(self) -> str:
        return _text(self)

    def _html(self) -> Html:
        return _html(self)


def _facts(timing: Timing) -> list[str]:
    runs = f"median of {len(timing.samples)} runs" if len(timing.samples) > 1 else "one run"
    return [runs, f"fastest {duration(timing.min)}", f"spread {duration(timing.spread)}"]


def _text(timing: Timing) -> str:
    facts = f"{duration(timing.median)} ({', '.join(_facts(timing))})"
    return f"{timing.kernel} on {timing.device}: {facts}" + f". {NO_FORECAST}" * timing.on_cpu


def _html(timing: Timing) -> Html:
    who = Cell(timing.kernel, f"{timing.device} · grid {extent(timing.grid)} · block {extent(timing.block)}")
    times = map(duration, (timing.median, timing.spread, timing.min, timing.max))
    table = Table(
        ["kernel", "median", "spread", "fastest", "slowest", "runs"], [[who, *times, str(len(timing.samples))]]
    )
    return block(table.html(), remark(NO_FORECAST) if timing.on_cpu else "")


def _plot(result: Timing) -> Picture:
    figure = pictures.figure(2.4, 6.5)
    axes = figure.subplots()
    axes.plot(
        range(1, len(result.samples) + 1), [sample * 1e3 for sample in result.samples], "o", color=GOOD, markersize=3
    )
    axes.axhline(result.median * 1e3, color=INK, linewidth=0.8)
    axes.set_ylim(0, result.max * 1.1e3 or 1)
    title = f"{result.kernel} on {result.device}: median {duration(result.median)}"
    pictures.tidy(axes, title, "run" + pictures.whose_times([result.on_cpu]), "ms")
    return Picture(figure, title)
