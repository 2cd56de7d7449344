"""A kernel's arithmetic intensity under a device's two ceilings. It counts each byte once, so it is a bound."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.ticker import FuncFormatter, NullFormatter

from nbgpu.analysis.profile.counts import LaunchCounts
from nbgpu.backends.specs import Peaks
from nbgpu.display import pictures

_GIGA = 1e9


def _figure(value: float, _position: object = None) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def draw(profile: LaunchCounts, found: Peaks) -> pictures.Picture:
    doubles = found.double_flops if profile.double_flops > profile.flops / 2 else None
    top, slope = (doubles or found.flops) / _GIGA, found.bandwidth / _GIGA
    ridge = top / slope
    # A kernel with no arithmetic, or no global access, lies beyond an edge of any logarithmic scale.
    on_scale = 0 < profile.intensity < np.inf
    place = profile.flops / max(profile.least_bytes, 1) if on_scale else ridge * 20 if profile.flops else ridge / 200
    uncached = profile.intensity if on_scale else place
    x = np.array([min(place, uncached, ridge / 16) / 4, ridge, max(place, ridge * 4) * 4])

    figure = pictures.figure(3.3, 6.6)
    axes = figure.add_subplot(xscale="log", yscale="log", xlim=(x[0], x[-1]), ylim=(x[0] * slope, top * 4))
    axes.plot(x, np.minimum(x * slope, top), color=pictures.INK, linewidth=1.6)
    axes.fill_between(x, np.minimum(x * slope, top), color=pictures.FAINT, alpha=0.6, linewidth=0)
    small: dict[str, Any] = {"fontsize": 8.5, "color": pictures.INK, "textcoords": "offset points"}
    precision = "double" if doubles else "single"
    axes.annotate(f"{_figure(top)} GFLOP/s, {precision}", (x[-1], top), (-4, 5), ha="right", **small)
    middle = float(np.sqrt(x[0] * ridge))
    axes.annotate(f"{_figure(slope)} GB/s", (middle, middle * slope), (-8, 4), ha="right", **small)

    ceiling, limit = min(place * slope, top), "memory" if place < ridge else "arithmetic"
    if on_scale:
        axes.plot([place, place], [x[0] * slope, ceiling], ":", color=pictures.BAD)
        axes.plot(place, ceiling, "o", color=pictures.BAD, markersize=7)
        if uncached < place / 1.5:
            point = uncached, min(uncached * slope, top)
            axes.plot(*point, "o", color=pictures.BAD, markerfacecolor="white", markersize=7)
            axes.annotate("with no cache", point, (7, -11), **small)
        verdict = (
            f"{profile.kernel}: {_figure(place)} FLOP a byte, so {limit}\nallows at most {_figure(ceiling)} GFLOP/s"
        )
        if limit == "memory":
            verdict += ",\nunless a cache holds the data"
        if profile.tensor_flops and place * slope > top:
            verdict = (
                f"{profile.kernel}: {_figure(place)} FLOP a byte. It uses tensor\ncores, whose roof is higher than this"
            )
    else:
        verdict = f"{profile.kernel} has no {'global accesses' if profile.flops else 'floating-point work'}"
    axes.text(
        0.98, 0.05, verdict, transform=axes.transAxes, ha="right", fontsize=9, color=pictures.BAD, parse_math=False
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(_figure))
        axis.set_minor_formatter(NullFormatter())
    title = f"Roofline of {found.name}, {found.origin}"
    pictures.tidy(axes, title, "FLOP for each byte that must be moved", "GFLOP/s")
    return pictures.Picture(figure, f"{title}. {' '.join(verdict.split())}")
